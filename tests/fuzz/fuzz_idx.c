/* An IDX file, which has to be recognised. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format(NULL, data, size);
    return 0;
}
