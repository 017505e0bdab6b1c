/* Lists of fields with the sheet that they are read from, and values inside JSON. An input is the
 * fields, each with a zero after it, a further zero, and the file. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/sources/fields/json_value.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_FIELDS = 8
};

static void fuzz_json(const char *path, stki_span text)
{
    stki_json_document document = {0};
    stki_failure failure = {0};
    stki_stored value;
    if ((stki_json_document_parse(&document, text, &failure) != STK_OK ||
         stki_json_document_find(&document, path, &value, &failure) != STK_OK) &&
        !*failure.cause) {
        abort();
    }
    stki_json_document_free(&document);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *fields[MOST_FIELDS + 1] = {0};
    const char *end = memmem(data, size, "\0", 2);
    if (!end) {
        return 0;
    }
    bool names_files = false;
    const char *field = (const char *)data;
    for (int count = 0; field <= end && count < MOST_FIELDS; field += strlen(field) + 1) {
        fields[count++] = field;
        names_files |= strstr(field, "image") || strstr(field, "mask") || strstr(field, "npy");
    }
    stki_span file = {end + 2, size - (size_t)(end + 2 - (const char *)data)};
    fuzz_json(fields[0], file);
    /* Cells must not name files outside this process. */
    if (!names_files) {
        fuzz_fields("table", fields, (const uint8_t *)file.data, file.size);
    }
    return 0;
}
