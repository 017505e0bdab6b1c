/* A .npy file, alone and as its own labels. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format("npy", data, size);
    const char *path = fuzz_file(data, size);
    fuzz_drain(stk_from_path(path, STK_OPTS(stk_files_opts, .format = "npy", .labels = path)));
    return 0;
}
