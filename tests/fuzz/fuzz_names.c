/* The small parsers of names: a class map's file, its names as labels, and brace ranges. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/sources/common/braces.h"
#include "pipeline/sources/labels/labels.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_PATHS = 100
};

static void use_classes(const stk_classes *classes)
{
    stki_failure failure;
    stki_labels *labels = stki_labels_new(NULL, false);
    for (int64_t label = 0; label < stk_classes_count(classes); label++) {
        const char *name = stk_classes_name(classes, label);
        int32_t id;
        if (stk_classes_find(classes, name) != label ||
            stki_labels_add(labels, name, strlen(name), &id, &failure) != STK_OK || id != label) {
            abort();
        }
    }
    if (stki_labels_finish(labels, &failure) != STK_OK) {
        abort();
    }
    stki_labels_free(labels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stk_classes *classes;
    if (stk_classes_load(fuzz_file(data, size), &classes, NULL) == STK_OK) {
        use_classes(classes);
        stk_classes_free(classes);
    }

    stki_failure failure;
    stki_texts paths = {0};
    char *pattern = strndup((const char *)data, size);
    if (stki_expand_braces(pattern, MOST_PATHS, &paths, &failure) == STK_OK &&
        (paths.count < 1 || paths.count > MOST_PATHS)) {
        abort();
    }
    free(pattern);
    stki_texts_free(&paths);
    return 0;
}
