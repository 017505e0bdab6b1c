/* The data file of an LMDB database. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format("lmdb", data, size);
    return 0;
}
