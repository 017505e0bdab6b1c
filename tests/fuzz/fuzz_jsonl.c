/* JSON Lines as a file and through a pipe, with and without named fields. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const fields[] = {"text=a.b",     "ids=c:i32", "any=d.0",
                                         "tags=e:multi", "label=f",   NULL};
    fuzz_format("jsonl", data, size);
    fuzz_format_in_pipe("jsonl", data, size);
    fuzz_fields("jsonl", fields, data, size);
    return 0;
}
