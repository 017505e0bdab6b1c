#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/train/trainer/safetensors.h"

enum {
    /* The header is padded with spaces, so that readers can map the tensors in place. */
    ALIGNMENT = 8
};

static bool add_counts(cJSON *object, const char *key, const int64_t *counts, int32_t count)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    bool is_added = list != NULL;
    for (int32_t index = 0; index < count && is_added; index++) {
        is_added = cJSON_AddItemToArray(list, cJSON_CreateNumber((double)counts[index]));
    }
    return is_added;
}

static bool add_entries(cJSON *header, const stki_safetensors *file)
{
    cJSON *texts = cJSON_AddObjectToObject(header, STKI_SAFETENSORS_METADATA);
    bool is_added = texts != NULL;
    for (size_t index = 0; index < file->text_count && is_added; index++) {
        is_added = cJSON_AddStringToObject(texts, file->texts[index].key, file->texts[index].value);
    }
    int64_t end = 0;
    for (size_t index = 0; index < file->tensor_count && is_added; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        const int64_t range[] = {end, end + tensor->bytes};
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
        is_added = entry && cJSON_AddStringToObject(entry, "dtype", tensor->dtype) &&
                   add_counts(entry, "shape", tensor->shape, tensor->ndim) &&
                   add_counts(entry, "data_offsets", range, 2);
        end = range[1];
    }
    return is_added;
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
    cJSON *tree = cJSON_CreateObject();
    char *header = tree && add_entries(tree, file) ? cJSON_PrintUnformatted(tree) : NULL;
    cJSON_Delete(tree);
    stk_status status =
        header ? write_with_header(path, header, file, failure) : stki_fail_memory(failure);
    cJSON_free(header);
    return status;
}
