/* Zip archives, as image folders and as .npz files. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format("zip", data, size);
    fuzz_format("npz", data, size);
    return 0;
}
