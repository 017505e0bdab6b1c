#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/half.h"
#include "lib/train/trainer/safetensors.h"
#include "lib/wording/json_load.h"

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
static bool read_counts(const json_t *list, int64_t *counts)
{
    for (size_t index = 0; index < json_array_size(list); index++) {
        const json_t *item = json_array_get(list, index);
        double number = json_is_number(item) ? json_number_value(item) : NAN;
        if (!(number >= 0 && number < LARGEST_EXACT && number == floor(number))) {
            return false;
        }
        counts[index] = (int64_t)number;
    }
    return json_is_array(list);
}

static stk_status parse_tensor(const char *name, const json_t *entry, stki_arena *arena,
                               stki_stored_tensor *tensor, stki_failure *failure)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *axes = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    tensor->ndim = (int32_t)json_array_size(axes);
    int64_t *shape = stki_arena_zeroed(arena, (size_t)tensor->ndim + 1, sizeof *shape);
    tensor->shape = shape;
    tensor->name = stki_arena_text(arena, name);
    tensor->dtype = stki_arena_text(arena, dtype ? dtype : "");
    if (!shape || !tensor->name || !tensor->dtype) {
        return stki_fail_memory(failure);
    }
    int64_t range[2] = {0};
    if (!dtype || !read_counts(axes, shape) || json_array_size(offsets) != 2 ||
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

static stk_status parse_texts(json_t *entry, stki_arena *arena, stki_safetensors *file,
                              stki_failure *failure)
{
    if (!json_is_object(entry) && !json_is_null(entry)) {
        return stki_fail(failure, STK_E_DATA, "the header's metadata is damaged");
    }
    file->texts = stki_arena_zeroed(arena, json_object_size(entry) + 1, sizeof *file->texts);
    if (!file->texts) {
        return stki_fail_memory(failure);
    }
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value)
    {
        if (!json_is_string(value)) {
            return stki_fail(failure, STK_E_DATA, "the metadata %.200s is not text", key);
        }
        stki_stored_text *text = &file->texts[file->text_count++];
        text->key = stki_arena_text(arena, key);
        text->value = stki_arena_text(arena, json_string_value(value));
        if (!text->key || !text->value) {
            return stki_fail_memory(failure);
        }
    }
    return STK_OK;
}

static stk_status parse_entries(json_t *header, stki_arena *arena, stki_safetensors *file,
                                stki_failure *failure)
{
    file->tensors = stki_arena_zeroed(arena, json_object_size(header) + 1, sizeof *file->tensors);
    if (!file->tensors) {
        return stki_fail_memory(failure);
    }
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry)
    {
        STKI_TRY(
            strcmp(name, STKI_SAFETENSORS_METADATA) == 0
                ? parse_texts(entry, arena, file, failure)
                : parse_tensor(name, entry, arena, &file->tensors[file->tensor_count++], failure));
    }
    return STK_OK;
}

static stk_status explain(const json_error_t *error, const char *text, stki_failure *failure)
{
    if (!*error->text) {
        return stki_fail_memory(failure);
    }
    if (json_error_code(error) != json_error_duplicate_key) {
        return stki_fail(failure, STK_E_DATA, "the header is damaged: it is not JSON (%s)",
                         error->text);
    }
    /* Jansson quotes only short keys itself, but it stops at the quote that closes this one. */
    const char *end = text + error->position - 1;
    const char *key = end;
    while (key[-1] != '"' || key[-2] == '\\') {
        key--;
    }
    return stki_fail(failure, STK_E_DATA, "the header lists %.*s twice",
                     (int)stki_min(end - key, 200), key);
}

static stk_status read_header(size_t size, stki_arena *arena, stki_safetensors *file,
                              stki_failure *failure)
{
    char *text = malloc(size + 1);
    if (!text) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_file_read(&file->source, text, size, SIZE_BYTES, NULL, failure);
    if (status == STK_OK) {
        /* What other writers add is passed over, even a zero byte or an integer past 63 bits. */
        size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
        json_error_t error;
        json_t *header = stki_json_load(text, size, flags, &error);
        status =
            header ? parse_entries(header, arena, file, failure) : explain(&error, text, failure);
        json_decref(header);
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
    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_names);
    if (file->texts) {
        qsort(file->texts, file->text_count, sizeof *file->texts, compare_names);
    }
    return STK_OK;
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
