/* Pipeline files. Whatever is built must be described again by a text that builds the same. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

/* It stands in for the source "files", so that no input reaches the file system. */
static stk_dataset *build_arrays(stk_dataset *dataset, const void *arguments, void *user)
{
    (void)dataset;
    (void)arguments;
    (void)user;
    static const uint8_t pixels[2][6][6][3];
    static const int64_t labels[2] = {0, 1};
    static const char texts[2][4] = {"a b", "c"};
    const stk_field image = {sizeof image, "image", (int64_t[]){6, 6, 3}, 3, .dtype = STK_U8};
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    const stk_field text = {sizeof text, "text", (int64_t[]){4}, 1, .dtype = STK_U8};
    return stk_from_arrays((const stk_field *[]){&image, &label, &text, NULL},
                           (const void *[]){pixels, labels, texts}, 2, NULL);
}

static char *rebuild(const char *text, const stk_registry *registry)
{
    stk_dataset *dataset = stk_ds_from_json(text, STK_OPTS(stk_json_opts, .registry = registry));
    char *described = NULL;
    if (!stk_ds_error(dataset) && stk_ds_to_json(dataset, &described, NULL) != STK_OK) {
        abort();
    }
    stk_ds_release(dataset);
    return described;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const stk_stage_def files = {sizeof files, "files", .build = build_arrays,
                                 .flags = STK_STAGE_SOURCE};
    stk_registry *registry;
    if (stk_registry_create(&registry, NULL) != STK_OK ||
        stk_registry_add(registry, &files, NULL) != STK_OK) {
        abort();
    }
    char *text = strndup((const char *)data, size);
    char *first =
        strstr(text, "_file") || strstr(text, "tokenizer") ? NULL : rebuild(text, registry);
    char *second = first ? rebuild(first, registry) : NULL;
    if (first && (!second || strcmp(first, second) != 0)) {
        abort();
    }
    stk_json_free(first);
    stk_json_free(second);
    free(text);
    stk_registry_release(registry);
    return 0;
}
