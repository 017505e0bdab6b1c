/* The saved form of fitted stages, applied to a table and to sparse rows. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

static void apply(const stk_fitted *fitted, const char *format, const char *content)
{
    stk_dataset *rows = stk_from_path(fuzz_file((const uint8_t *)content, strlen(content)),
                                      STK_OPTS(stk_files_opts, .format = format, .raw_cells = 1));
    fuzz_drain(stk_ds_apply_fitted(rows, fitted));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    stk_fitted *fitted;
    if (stk_fitted_from_json(text, &fitted, NULL) == STK_OK) {
        apply(fitted, "table", "a,b,town,label\n1,2,Oslo,0.5\n3,,Rome,1.5\n5,inf,,1\n");
        apply(fitted, "libsvm", "0.5 1:2 3:4\n1.5 2:1\n");
        stk_fitted_free(fitted);
    }
    free(text);
    return 0;
}
