#include <cJSON.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/half.h"
#include "lib/train/trainer/safetensors.h"

#define LARGEST_EXACT 0x1p53

enum {
    SIZE_BYTES = 8,
    LARGEST_HEADER = 100 * 1000 * 1000, /* the format's own limit */
    CONVERSION_BYTES = 16 * 1024
};

/* 0 for a type that this version does not know, whose tensors can still be passed over. */
static int64_t element_size(const char *dtype)
{
    static const struct {
        const char *name;
        int64_t size;
    } known[] = {{"BOOL", 1}, {"U8", 1},   {"I8", 1},  {"U16", 2}, {"I16", 2},
                 {"F16", 2},  {"BF16", 2}, {"U32", 4}, {"I32", 4}, {"F32", 4},
                 {"U64", 8},  {"I64", 8},  {"F64", 8}};
    for (size_t index = 0; index < STKI_COUNT(known); index++) {
        if (strcmp(dtype, known[index].name) == 0) {
            return known[index].size;
        }
    }
    return 0;
}

/* Whether `list` is an array of whole numbers from 0. */
static bool read_counts(const cJSON *list, int64_t *counts)
{
    if (!cJSON_IsArray(list)) {
        return false;
    }
    for (const cJSON *item = list->child; item; item = item->next) {
        double number = cJSON_GetNumberValue(item);
        if (!(number >= 0 && number < LARGEST_EXACT && number == floor(number))) {
            return false;
        }
        *counts++ = (int64_t)number;
    }
    return true;
}

static stk_status parse_tensor(const cJSON *entry, stki_arena *arena, stki_stored_tensor *tensor,
                               stki_failure *failure)
{
    const char *dtype = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    const cJSON *axes = cJSON_GetObjectItemCaseSensitive(entry, "shape");
    const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(entry, "data_offsets");
    tensor->ndim = cJSON_GetArraySize(axes);
    int64_t *shape = stki_arena_zeroed(arena, (size_t)tensor->ndim + 1, sizeof *shape);
    tensor->shape = shape;
    tensor->name = stki_arena_text(arena, entry->string);
    tensor->dtype = stki_arena_text(arena, dtype ? dtype : "");
    if (!shape || !tensor->name || !tensor->dtype) {
        return stki_fail_memory(failure);
    }
    int64_t range[2] = {0};
    if (!dtype || !read_counts(axes, shape) || cJSON_GetArraySize(offsets) != 2 ||
        !read_counts(offsets, range) || range[0] > range[1]) {
        return stki_fail(failure, STK_E_DATA, "the header's entry for %.200s is damaged",
                         tensor->name);
    }
    tensor->offset = range[0];
    tensor->bytes = range[1] - range[0];
    int64_t needed = element_size(dtype);
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        needed = stki_multiply_capped(needed, shape[axis]);
    }
    if (element_size(dtype) != 0 && needed != tensor->bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the shape of %.200s does not fit its %" PRId64 " bytes", tensor->name,
                         tensor->bytes);
    }
    return STK_OK;
}

static stk_status parse_texts(const cJSON *entry, stki_arena *arena, stki_safetensors *file,
                              stki_failure *failure)
{
    if (file->texts || !(cJSON_IsObject(entry) || cJSON_IsNull(entry))) {
        return stki_fail(failure, STK_E_DATA, "the header's metadata is damaged");
    }
    file->texts =
        stki_arena_zeroed(arena, (size_t)cJSON_GetArraySize(entry) + 1, sizeof *file->texts);
    if (!file->texts) {
        return stki_fail_memory(failure);
    }
    for (const cJSON *item = entry->child; item; item = item->next) {
        if (!cJSON_IsString(item)) {
            return stki_fail(failure, STK_E_DATA, "the metadata %.200s is not text", item->string);
        }
        stki_stored_text *text = &file->texts[file->text_count++];
        text->key = stki_arena_text(arena, item->string);
        text->value = stki_arena_text(arena, item->valuestring);
        if (!text->key || !text->value) {
            return stki_fail_memory(failure);
        }
    }
    return STK_OK;
}

static stk_status parse_entries(const cJSON *header, stki_arena *arena, stki_safetensors *file,
                                stki_failure *failure)
{
    file->tensors =
        stki_arena_zeroed(arena, (size_t)cJSON_GetArraySize(header) + 1, sizeof *file->tensors);
    if (!file->tensors) {
        return stki_fail_memory(failure);
    }
    for (const cJSON *entry = header->child; entry; entry = entry->next) {
        STKI_TRY(strcmp(entry->string, STKI_SAFETENSORS_METADATA) == 0
                     ? parse_texts(entry, arena, file, failure)
                     : parse_tensor(entry, arena, &file->tensors[file->tensor_count++], failure));
    }
    return STK_OK;
}

static stk_status read_header(size_t size, stki_arena *arena, stki_safetensors *file,
                              stki_failure *failure)
{
    char *text = calloc(size + 1, 1);
    if (!text) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_file_read(&file->source, text, size, SIZE_BYTES, NULL, failure);
    if (status == STK_OK) {
        cJSON *header = strlen(text) == size ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
        status = header && cJSON_IsObject(header)
                     ? parse_entries(header, arena, file, failure)
                     : stki_fail(failure, STK_E_DATA, "the header is damaged: it is not JSON");
        cJSON_Delete(header);
    }
    free(text);
    return status;
}

static int compare_places(const void *left, const void *right)
{
    const stki_stored_tensor *one = left;
    const stki_stored_tensor *other = right;
    if (one->offset != other->offset) {
        return one->offset < other->offset ? -1 : 1;
    }
    return (one->bytes > other->bytes) - (one->bytes < other->bytes);
}

/* Tensors and texts both start with their name. */
static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The tensors must cover the rest of the file exactly. Makes their offsets absolute. */
static stk_status check_places(stki_safetensors *file, int64_t start, int64_t file_size,
                               stki_failure *failure)
{
    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_places);
    int64_t end = start;
    for (size_t index = 0; index < file->tensor_count; index++) {
        stki_stored_tensor *tensor = &file->tensors[index];
        tensor->offset += start;
        if (tensor->offset != end) {
            return stki_fail(failure, STK_E_DATA,
                             "the header is damaged: %.200s overlaps a tensor or follows a gap",
                             tensor->name);
        }
        end += tensor->bytes;
    }
    if (end != file_size) {
        return stki_fail(failure, STK_E_DATA,
                         "the file is %s: it has %" PRId64 " bytes, and its header says %" PRId64,
                         end > file_size ? "cut short" : "too long", file_size, end);
    }
    return STK_OK;
}

static stk_status sort_by_name(void *items, size_t count, size_t size, stki_failure *failure)
{
    if (count > 0) {
        qsort(items, count, size, compare_names);
    }
    for (size_t index = 1; index < count; index++) {
        const char *item = (const char *)items + index * size;
        if (compare_names(item - size, item) == 0) {
            return stki_fail(failure, STK_E_DATA, "the header lists %.200s twice",
                             *(const char *const *)item);
        }
    }
    return STK_OK;
}

stk_status stki_safetensors_read(const char *path, stki_arena *arena, stki_safetensors *file,
                                 stki_failure *failure)
{
    *file = (stki_safetensors){0};
    STKI_TRY(stki_file_open(&file->source, path, "the file", NULL, failure));
    const stki_file_info info = file->source.info;
    if (info.kind != STKI_ENTRY_FILE) {
        return stki_fail(failure, STK_E_DATA, "this is not a regular file");
    }
    char start[SIZE_BYTES + 1] = {0};
    STKI_TRY(stki_file_read(&file->source, start, (size_t)stki_min(info.size, sizeof start), 0,
                            NULL, failure));
    uint64_t header_size = stki_load_le64(start);
    if (start[SIZE_BYTES] != '{' || header_size > LARGEST_HEADER) {
        return stki_fail(failure, STK_E_DATA, "this is not a safetensors file");
    }
    int64_t data_start = SIZE_BYTES + (int64_t)header_size;
    if (data_start > info.size) {
        return stki_fail(failure, STK_E_DATA, "the file is cut short, within its header");
    }
    STKI_TRY(read_header(header_size, arena, file, failure));
    STKI_TRY(check_places(file, data_start, info.size, failure));
    STKI_TRY(sort_by_name(file->tensors, file->tensor_count, sizeof *file->tensors, failure));
    return sort_by_name(file->texts, file->text_count, sizeof *file->texts, failure);
}

static int compare_joined(const void *wanted, const void *item)
{
    const char *const *parts = wanted;
    const char *name = *(const char *const *)item;
    size_t length = strlen(parts[0]);
    int order = strncmp(parts[0], name, length);
    return order != 0 ? order : strcmp(parts[1], name + length);
}

const stki_stored_tensor *stki_safetensors_tensor(const stki_safetensors *file, const char *prefix,
                                                  const char *name)
{
    const char *parts[] = {prefix, name};
    return bsearch(parts, file->tensors, file->tensor_count, sizeof *file->tensors, compare_joined);
}

const char *stki_safetensors_text(const stki_safetensors *file, const char *prefix,
                                  const char *name)
{
    const char *parts[] = {prefix, name};
    const stki_stored_text *text =
        file->texts ? bsearch(parts, file->texts, file->text_count, sizeof *text, compare_joined)
                    : NULL;
    return text ? text->value : NULL;
}

stk_status stki_safetensors_bytes(const stki_safetensors *file, const stki_stored_tensor *tensor,
                                  int64_t start, size_t size, void *buffer, stki_failure *failure)
{
    return stki_file_read(&file->source, buffer, size, tensor->offset + start, NULL, failure);
}

static float from_f16(const char *bytes)
{
    return stki_float_from_f16(stki_load_le16(bytes));
}

static float from_bf16(const char *bytes)
{
    return stki_float_from_bf16(stki_load_le16(bytes));
}

static float from_f64(const char *bytes)
{
    double value;
    memcpy(&value, bytes, sizeof value);
    return (float)value;
}

typedef float conversion_fn(const char *bytes);

static conversion_fn *find_conversion(const char *dtype)
{
    return strcmp(dtype, "F16") == 0    ? from_f16
           : strcmp(dtype, "BF16") == 0 ? from_bf16
           : strcmp(dtype, "F64") == 0  ? from_f64
                                        : NULL;
}

bool stki_stored_tensor_is_real(const stki_stored_tensor *tensor)
{
    return strcmp(tensor->dtype, "F32") == 0 || find_conversion(tensor->dtype);
}

stk_status stki_safetensors_floats(const stki_safetensors *file, const stki_stored_tensor *tensor,
                                   float *values, stki_failure *failure)
{
    conversion_fn *convert = find_conversion(tensor->dtype);
    if (!convert) {
        return stki_safetensors_bytes(file, tensor, 0, (size_t)tensor->bytes, values, failure);
    }
    int64_t step = element_size(tensor->dtype);
    char buffer[CONVERSION_BYTES];
    for (int64_t start = 0; start < tensor->bytes; start += CONVERSION_BYTES) {
        int64_t size = stki_min(CONVERSION_BYTES, tensor->bytes - start);
        STKI_TRY(stki_safetensors_bytes(file, tensor, start, (size_t)size, buffer, failure));
        for (int64_t at = 0; at < size; at += step) {
            *values++ = convert(buffer + at);
        }
    }
    return STK_OK;
}
