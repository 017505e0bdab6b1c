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

/* Takes over `value`, which is NULL if it could not be made. */
static stk_status put(json_t *object, const char *key, json_t *value, stki_failure *failure)
{
    return json_object_set_new(object, key, value) == 0 ? STK_OK : stki_fail_memory(failure);
}

static stk_status need_utf8(const char *text, stki_failure *failure)
{
    json_error_t error;
    json_decref(json_pack_ex(&error, 0, "s", text));
    return *error.text && json_error_code(&error) == json_error_invalid_utf8
               ? stki_fail(failure, STK_E_INVALID, "\"%.200s\" is not UTF-8", text)
               : STK_OK;
}

static stk_status fill_header(json_t *header, const stki_safetensors *file, stki_failure *failure)
{
    json_t *texts = json_object();
    STKI_TRY(put(header, STKI_SAFETENSORS_METADATA, texts, failure));
    for (size_t index = 0; index < file->text_count; index++) {
        const stki_stored_text *text = &file->texts[index];
        STKI_TRY(need_utf8(text->key, failure));
        STKI_TRY(need_utf8(text->value, failure));
        STKI_TRY(put(texts, text->key, json_string(text->value), failure));
    }
    json_int_t start = 0;
    for (size_t index = 0; index < file->tensor_count; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        STKI_TRY(need_utf8(tensor->name, failure));
        STKI_TRY(put(header, tensor->name, describe_tensor(tensor, start), failure));
        start += tensor->bytes;
    }
    return STK_OK;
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
    json_t *tree = json_object();
    stk_status status = fill_header(tree, file, failure);
    if (status == STK_OK) {
        char *header = json_dumps(tree, JSON_COMPACT);
        status =
            header ? write_with_header(path, header, file, failure) : stki_fail_memory(failure);
        free(header);
    }
    json_decref(tree);
    return status;
}
