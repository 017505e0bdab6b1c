/* A .npy file, alone and as its own labels. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format("npy", data, size);
    const char *path = fuzz_file(data, size);
    fuzz_drain(stk_from_path(path, STK_OPTS(stk_files_opts, .format = "npy", .labels = path)));
    /* And as a field's value, in the file that a line names. */
    static const char line[] = "{\"row\": \"a.npy\"}\n";
    fuzz_named_file("a.npy", data, size);
    fuzz_drain(stk_from_path(fuzz_named_file("a.jsonl", line, sizeof line - 1),
                             STK_OPTS(stk_files_opts, .max_record_bytes = 1 << 24,
                                      .fields = (const char *const[]){"row=row:npy", NULL})));
    return 0;
}
