/* Turns an array of labels into class numbers. Integers, strings and floats that are all whole are
 * classes; other floats, and rows of several values, are targets that stay as they are. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/text/reader.h"
#include "pipeline/sources/arrays/array_source.h"
#include "pipeline/sources/labels/labels.h"

/* False if the value is not an i64. */
static bool load_whole(const stki_array *array, int64_t row, int64_t *whole)
{
    _Alignas(int64_t) uint8_t item[sizeof(int64_t)];
    stki_array_copy_row(array, row, item);
    long double number = stki_element_load(item, 0, array->dtype);
    *whole = number >= -0x1p63L && number < 0x1p63L ? (int64_t)number : 0;
    return number == *whole;
}

/* `stored` has room for a row. */
static stk_status convert_rows(const stki_array *array, const char *path, stk_dtype dtype,
                               uint8_t *stored, uint8_t *values, stki_failure *failure)
{
    size_t width = (size_t)(array->row_bytes / array->item_size);
    for (int64_t row = 0; row < array->rows; row++) {
        stki_array_copy_row(array, row, stored);
        for (size_t item = 0; item < width; item++) {
            long double value = stki_element_load(stored, item, array->dtype);
            /* What is too large for f32 has always become infinite. */
            if (!stki_element_store(values, (size_t)row * width + item, dtype, value) &&
                dtype == STK_F16) {
                return stki_fail(failure, STK_E_DATA,
                                 "%s, row %" PRId64 ": the target is too large for f16", path, row);
            }
        }
    }
    return STK_OK;
}

static stk_status convert_to_floats(stki_array_part *part, const char *path, stk_dtype dtype,
                                    stki_failure *failure)
{
    stki_array *array = &part->array;
    int64_t width = array->row_bytes / array->item_size;
    int64_t item_size = (int64_t)stk_dtype_size(dtype);
    size_t size = (size_t)(array->rows * width * item_size);
    uint8_t *values = malloc(size + (size_t)item_size);
    uint8_t *stored = malloc(array->rows > 0 ? (size_t)array->row_bytes : 1);
    stk_status status = values && stored ? convert_rows(array, path, dtype, stored, values, failure)
                                         : stki_fail_memory(failure);
    free(stored);
    if (status != STK_OK) {
        free(values);
        return status;
    }
    stki_mapping_free(&array->mapping);
    array->mapping = (stki_mapping){values, size, NULL};
    array->data = array->mapping.bytes;
    array->dtype = dtype;
    array->item_size = item_size;
    array->row_bytes = array->row_stride = stki_multiply_capped(width, item_size);
    array->is_swapped = array->is_column_major = false;
    part->is_native = true;
    return STK_OK;
}

static stk_status make_targets(stki_array_chain *chain, const stk_files_opts *opts,
                               stki_failure *failure)
{
    for (int64_t index = 0; index < chain->paths.count; index++) {
        const char *path = chain->paths.items[index];
        if (opts->classes || chain->parts[index].array.dtype < 0) {
            return stki_fail(failure, STK_E_INVALID,
                             "label_dtype is %s, but the labels in %s are classes",
                             stk_dtype_name(opts->label_dtype), path);
        }
        STKI_TRY(convert_to_floats(&chain->parts[index], path, opts->label_dtype, failure));
    }
    return stki_array_chain_check(chain, failure);
}

/* In place, since no character takes more than four bytes. Returns the length, or -1. */
static int64_t utf32_to_utf8(uint8_t *text, int64_t size)
{
    const uint32_t last_character = 0x10ffff;
    int64_t length = 0;
    for (int64_t offset = 0; offset < size; offset += (int64_t)sizeof(uint32_t)) {
        uint32_t character;
        memcpy(&character, text + offset, sizeof character);
        if (character > last_character) {
            return -1;
        }
        length += utf8proc_encode_char((int32_t)character, text + length);
    }
    return length;
}

/* `text` has room for a row. */
static stk_status add_string(stki_labels *labels, const stki_array *array, int64_t row,
                             uint8_t *text, int32_t *id, stki_failure *failure)
{
    stki_array_copy_row(array, row, text);
    int64_t length = array->row_bytes;
    if (array->dtype == STKI_DTYPE_UTF32_STRING && (length = utf32_to_utf8(text, length)) < 0) {
        return stki_fail(failure, STK_E_DATA, "the label is not valid text");
    }
    while (length > 0 && text[length - 1] == 0) {
        length--;
    }
    return stki_labels_add(labels, (const char *)text, (size_t)length, id, failure);
}

/* Replaces the part's numbers, which for strings are unset, with ids. */
static stk_status add_part(stki_array_source *source, int64_t index, stki_labels *labels,
                           stki_failure *failure)
{
    const stki_array_part *part = &source->labels.parts[index];
    const stki_array *array = &part->array;
    int64_t *numbers = source->label_numbers + part->first_row;
    uint8_t *text = malloc(array->rows > 0 ? (size_t)array->row_bytes : 1);
    stk_status status = text ? STK_OK : stki_fail_memory(failure);
    for (int64_t row = 0; row < array->rows && status == STK_OK; row++) {
        int32_t id = -1;
        if (array->dtype < 0) {
            status = add_string(labels, array, row, text, &id, failure);
        } else if (source->label_limit == 0 || numbers[row] >= 0) {
            status = stki_labels_add_integer(labels, numbers[row], &id, failure);
        }
        if (status == STK_E_DATA) {
            stki_failure_set(failure, status, 0, "%s, row %" PRId64 ": %s",
                             source->labels.paths.items[index], row, failure->cause);
        }
        numbers[row] = id;
    }
    free(text);
    return status;
}

static stk_status apply_rule(stki_array_source *source, stki_labels *labels, stki_label_rule rule,
                             stki_failure *failure)
{
    for (int64_t index = 0; index < source->labels.paths.count; index++) {
        STKI_TRY(add_part(source, index, labels, failure));
    }
    if (stki_labels_finish_by(labels, rule, failure) != STK_OK) {
        return stki_fail_at_line(failure, source->labels.paths.items[0], 0);
    }
    source->remark = stki_labels_remark(labels);
    if (stki_labels_are_absent(source->remark)) {
        free(source->label_numbers);
        source->label_numbers = NULL;
        return STK_OK;
    }
    int64_t *numbers = source->label_numbers;
    for (int64_t row = 0; row < source->labels.rows; row++) {
        numbers[row] = numbers[row] < 0 ? -1 : stki_labels_value(labels, (int32_t)numbers[row]);
    }
    const stk_classes *classes = stki_labels_classes(labels);
    source->classes = classes ? stki_classes_copy(classes) : NULL;
    return classes && !source->classes ? stki_fail_memory(failure) : STK_OK;
}

/* Fills in the numbers as stored. False if one is not whole. */
static bool load_numbers(stki_array_source *source, int64_t *lowest)
{
    int64_t *number = source->label_numbers;
    for (int64_t index = 0; index < source->labels.paths.count; index++) {
        const stki_array *array = &source->labels.parts[index].array;
        for (int64_t row = 0; row < array->rows; row++, number++) {
            if (!load_whole(array, row, number)) {
                return false;
            }
            *lowest = stki_min(*lowest, *number);
            if (source->label_limit > 0 && *number >= source->label_limit) {
                *number = -1;
            }
        }
    }
    return true;
}

static stk_status keep_as_stored(stki_array_source *source, const stk_files_opts *opts,
                                 stki_failure *failure)
{
    const char *path = source->labels.paths.items[0];
    free(source->label_numbers);
    source->label_numbers = NULL;
    STKI_TRY(stki_array_chain_check(&source->labels, failure));
    if (source->labels.parts[0].array.dtype < 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "%s has several strings in a row", path);
    }
    if (opts->classes || opts->label_dtype == STK_I64) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s was given, but %s does not hold one whole number a row",
                         opts->classes ? "a class map" : "label_dtype", path);
    }
    return stki_texts_add(&source->notes, failure,
                          "the labels are not one whole number a row, so they stay as stored");
}

stk_status stki_array_number_labels(stki_array_source *source, const stk_files_opts *opts,
                                    stki_failure *failure)
{
    const stki_array_chain *chain = &source->labels;
    const stk_classes *given = opts->classes;
    if (!chain->parts && (given || opts->label_dtype != 0)) {
        return stki_fail(failure, STK_E_INVALID, "%s was given, but %s has no labels",
                         given ? "a class map" : "label_dtype", source->data.paths.items[0]);
    }
    if (!chain->parts) {
        return STK_OK;
    }
    if (stki_dtype_is_real(opts->label_dtype)) {
        return make_targets(&source->labels, opts, failure);
    }
    bool are_strings = chain->parts[0].array.dtype < 0;
    for (int64_t index = 0; index < chain->paths.count; index++) {
        const stki_array *array = &chain->parts[index].array;
        if (array->row_bytes != array->item_size || (array->dtype < 0) != are_strings) {
            return keep_as_stored(source, opts, failure);
        }
    }
    source->label_numbers = calloc((size_t)chain->rows + 1, sizeof *source->label_numbers);
    if (!source->label_numbers) {
        return stki_fail_memory(failure);
    }
    int64_t lowest = INT64_MAX;
    if (!are_strings && !load_numbers(source, &lowest)) {
        return keep_as_stored(source, opts, failure);
    }
    stki_label_rule rule = stki_label_rule_of(opts);
    rule.may_be_targets = opts->label_dtype == 0;
    if (!are_strings && (lowest == 0 || lowest > 1) && !given && !rule.counts_from_one) {
        return STK_OK;
    }
    stki_labels *labels = stki_labels_new(given, false);
    stk_status status =
        labels ? apply_rule(source, labels, rule, failure) : stki_fail_memory(failure);
    stki_labels_free(labels);
    if (status == STK_OK && lowest < 0 && !given && source->classes && !source->remark) {
        return stki_texts_add(&source->notes, failure,
                              "some labels are negative, so all are numbered anew from 0; "
                              "if they are regression targets, set `label_dtype`");
    }
    return status;
}
