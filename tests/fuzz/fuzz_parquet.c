/* Parquet files, with and without named fields. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const named[] = {"text=a.b",    "pair=x..y:f32", "tags=tags:multi",
                                        "label=label", "row=row",       "flag=flag",
                                        NULL};
    static const char *const first[] = {"first=0", NULL};
    fuzz_format("parquet", data, size);
    fuzz_fields("parquet", named, data, size);
    fuzz_fields("parquet", first, data, size);
    fuzz_fitted("parquet", data, size);
    return 0;
}
