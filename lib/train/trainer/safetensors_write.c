#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/train/trainer/safetensors.h"

enum {
    /* The header is padded with spaces, so that readers can map the tensors in place. */
    ALIGNMENT = 8
};

static json_t *describe_tensor(const stki_stored_tensor *tensor, json_int_t start)
{
    json_t *shape = json_array();
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        if (json_array_append_new(shape, json_integer(tensor->shape[axis])) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    return json_pack("{ss so s[II]}", "dtype", tensor->dtype, "shape", shape, "data_offsets", start,
                     start + tensor->bytes);
}

/* NULL with no memory. */
static char *format_header(const stki_safetensors *file)
{
    json_t *header = json_object();
    json_t *texts = json_object();
    int failed = json_object_set_new(header, STKI_SAFETENSORS_METADATA, texts);
    for (size_t index = 0; index < file->text_count && !failed; index++) {
        const stki_stored_text *text = &file->texts[index];
        failed = json_object_set_new(texts, text->key, json_string(text->value));
    }
    json_int_t start = 0;
    for (size_t index = 0; index < file->tensor_count && !failed; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        failed = json_object_set_new(header, tensor->name, describe_tensor(tensor, start));
        start += tensor->bytes;
    }
    char *text = failed ? NULL : json_dumps(header, JSON_COMPACT);
    json_decref(header);
    return text;
}

static stk_status write_with_header(const char *path, char *header, const stki_safetensors *file,
                                    stki_failure *failure)
{
    char spaces[ALIGNMENT] = "       ";
    size_t length = strlen(header);
    size_t padded = stki_align_up(length, ALIGNMENT);
    char size[sizeof(uint64_t)];
    stki_store_le64(size, padded);
    const struct iovec start[] = {{size, sizeof size}, {header, length}, {spaces, padded - length}};
    size_t count = STKI_COUNT(start);
    struct iovec *parts = calloc(count + file->tensor_count, sizeof *parts);
    if (!parts) {
        return stki_fail_memory(failure);
    }
    memcpy(parts, start, sizeof start);
    for (size_t index = 0; index < file->tensor_count; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        parts[count++] = (struct iovec){(void *)tensor->data, (size_t)tensor->bytes};
    }
    stk_status status =
        stki_write_parts(path, "the file", parts, count, STKI_WRITE_CHECKPOINT, failure);
    free(parts);
    return status;
}

stk_status stki_safetensors_write(const char *path, const stki_safetensors *file,
                                  stki_failure *failure)
{
    if (stki_exists(path) && !stki_is_file(path)) {
        return stki_fail(failure, STK_E_INVALID, "this is not a regular file");
    }
    char *header = format_header(file);
    stk_status status =
        header ? write_with_header(path, header, file, failure) : stki_fail_memory(failure);
    free(header);
    return status;
}
