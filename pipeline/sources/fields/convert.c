#include "pipeline/sources/fields/convert.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/text/encoding.h"
#include "pipeline/sources/arrays/array.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/labels/class_map.h"

static stki_span string_at(const stki_stored *value, int64_t index)
{
    return ((const stki_span *)value->items)[index];
}

static bool is_one_string(const stki_stored *value)
{
    return value->dtype == 0 && value->count == 1;
}

/* Without a byte-order mark, and the spaces and line ends around it. */
static stki_span trim(stki_span text)
{
    if (stki_span_starts_with(text, STKI_UTF8_MARK)) {
        text = stki_span_after(text, strlen(STKI_UTF8_MARK));
    }
    while (text.size > 0 && strchr(" \t\r\n", text.data[text.size - 1])) {
        text.size--;
    }
    return stki_span_trim(text);
}

/* ---- Classes ---- */

static stk_status append_name(stki_span name, char *names, size_t *used, stki_failure *failure)
{
    bool is_name = name.size > 0 && name.size <= STKI_LONGEST_CLASS;
    for (size_t at = 0; is_name && at < name.size; at++) {
        is_name = (uint8_t)name.data[at] >= ' ';
    }
    if (!is_name) {
        return stki_fail(failure, STK_E_DATA, "the label is not a line of text of 1 to %d bytes",
                         STKI_LONGEST_CLASS);
    }
    if (*used + name.size + 2 > STKI_NAMES_SIZE) {
        return stki_fail(failure, STK_E_DATA, "its classes take over %d bytes", STKI_NAMES_SIZE);
    }
    if (*used > 0) {
        names[(*used)++] = '\n';
    }
    memcpy(names + *used, name.data, name.size);
    *used += name.size;
    names[*used] = '\0';
    return STK_OK;
}

static stk_status append_names(stki_span text, char *names, size_t *used, stki_failure *failure)
{
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && text.data[end] != '|' && text.data[end] != '\n') {
            end++;
        }
        stki_span name = trim((stki_span){text.data + start, end - start});
        STKI_TRY(name.size > 0 ? append_name(name, names, used, failure) : STK_OK);
    }
    return STK_OK;
}

static stk_status append_number(long double number, char *names, size_t *used,
                                stki_failure *failure)
{
    int64_t whole;
    if (!stki_element_store(&whole, 0, STK_I64, number)) {
        return stki_fail(failure, STK_E_DATA, "the label is not a whole number");
    }
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, whole);
    return append_name(stki_span_of(text), names, used, failure);
}

stk_status stki_field_spell(const stki_source_field *field, const stki_stored *value,
                            char names[STKI_NAMES_SIZE], stki_failure *failure)
{
    bool is_multi = field->type == STKI_TYPE_MULTI;
    if (!is_multi && value->count != 1) {
        return stki_fail(failure, STK_E_DATA, "the label does not have exactly one value");
    }
    size_t used = 0;
    *names = '\0';
    for (int64_t at = 0; at < value->count; at++) {
        if (value->dtype) {
            long double number = stki_element_load(value->items, (size_t)at, value->dtype);
            STKI_TRY(append_number(number, names, &used, failure));
        } else {
            STKI_TRY((is_multi ? append_names : append_name)(string_at(value, at), names, &used,
                                                             failure));
        }
    }
    return STK_OK;
}

static stk_status output_classes(stk_call *call, const stki_field_list *list, int32_t index,
                                 const stki_stored *value)
{
    const stki_source_field *field = &list->items[index];
    stki_failure *failure = stki_call_failure(call);
    void *output = stk_call_output(call, index, field->shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    if (field->type == STKI_TYPE_CLASS && value->dtype == STK_I64 && value->count == 1) {
        return stki_label_from_integer(list->classes, *(const int64_t *)value->items, output,
                                       failure);
    }
    char names[STKI_NAMES_SIZE];
    STKI_TRY(stki_field_spell(field, value, names, failure));
    if (field->type == STKI_TYPE_CLASS) {
        return stki_label_parse(list->classes, names, strlen(names), output, failure);
    }
    memset(output, 0, (size_t)field->shape[0] * sizeof(float));
    for (const char *name = names; *name; name += *name == '\n') {
        size_t length = strcspn(name, "\n");
        int64_t label;
        STKI_TRY(stki_label_parse(list->classes, name, length, &label, failure));
        ((float *)output)[label] = 1;
        name += length;
    }
    return STK_OK;
}

/* ---- Numbers ---- */

const char *stki_number_from_text(stki_span text, stki_number_style style, stk_dtype dtype,
                                  void *numbers, size_t index)
{
    float single;
    double parsed;
    long double number;
    const char *problem =
        stki_number_parse_f32(text, style, dtype == STK_F32 ? (float *)numbers + index : &single);
    if (!problem && dtype == STK_F32) {
        return NULL;
    }
    if (dtype != STK_F32 && stki_number_parse(text, style, &parsed) && isfinite(parsed)) {
        number = parsed;
        /* A double does not hold every 64-bit integer. */
        if (!stki_dtype_is_real(dtype) && fabs(parsed) >= 0x1p53 &&
            !stki_label_number(text.data, text.size, &number)) {
            return "is too large to be read with marks between its digits";
        }
    } else if ((number = stki_span_among(text, (const char *const[]){"false", "true", NULL})) < 0) {
        return problem;
    }
    return stki_element_store(numbers, index, dtype, number) ? NULL : "does not fit the type";
}

/* `value` is an array of `ndim` axes. */
static stk_status check_shape(const stki_source_field *field, int32_t ndim, const int64_t *shape,
                              stki_failure *failure)
{
    if (ndim != field->output.ndim) {
        return stki_fail(failure, STK_E_DATA, "it has %d axes, but the first values have %d%s",
                         ndim, field->output.ndim,
                         field->output.ndim ? ""
                                            : "; for lists, end the type with [], as in f32[]");
    }
    for (int32_t axis = 0; axis < ndim; axis++) {
        if (field->shape[axis] != STK_DIM_ANY && field->shape[axis] != shape[axis]) {
            return stki_fail(failure, STK_E_DATA,
                             "it has %" PRId64 " along axis %d, but the first values have %" PRId64
                             "; to allow that, end the type with [], as in f32[] or npy[]",
                             shape[axis], axis, field->shape[axis]);
        }
    }
    return STK_OK;
}

/* For tokens, which are too many to go through a long double. It gives how many of them fitted. */
static size_t narrow(const stki_stored *value, int32_t *output)
{
    const int64_t *wide = value->items;
    size_t at = 0;
    for (; at < (size_t)value->count && wide[at] >= INT32_MIN && wide[at] <= INT32_MAX; at++) {
        output[at] = (int32_t)wide[at];
    }
    return at;
}

static stk_status convert_numbers(const stki_stored *value, stk_dtype dtype, void *output,
                                  stki_failure *failure)
{
    if (value->dtype == dtype) {
        memcpy(output, value->items, (size_t)value->count * stk_dtype_size(dtype));
        return STK_OK;
    }
    size_t done = value->dtype == STK_I64 && dtype == STK_I32 ? narrow(value, output) : 0;
    for (size_t at = done; at < (size_t)value->count && value->dtype; at++) {
        long double number = stki_element_load(value->items, at, value->dtype);
        if (!stki_element_store(output, at, dtype, number)) {
            return stki_fail(failure, STK_E_DATA, "%.*Lg does not fit the type %s", DECIMAL_DIG - 1,
                             number, stk_dtype_name(dtype));
        }
    }
    for (int64_t at = 0; at < value->count && !value->dtype; at++) {
        stki_span text = trim(string_at(value, at));
        const char *problem =
            stki_number_from_text(text, STKI_PLAIN_NUMBERS, dtype, output, (size_t)at);
        if (problem) {
            return stki_fail(failure, STK_E_DATA, "\"%s\" %s", stki_excerpt_of(text).text, problem);
        }
    }
    return STK_OK;
}

static stk_status output_numbers(stk_call *call, const stki_source_field *field, int32_t index,
                                 const stki_stored *value)
{
    stki_failure *failure = stki_call_failure(call);
    STKI_TRY(
        check_shape(field, field->output.ndim > 0 || value->count != 1, &value->count, failure));
    if (value->may_view && value->dtype == field->output.dtype) {
        return stki_call_output_view(call, index, value->items, &value->count);
    }
    void *output = stk_call_output(call, index, &value->count);
    return output ? convert_numbers(value, field->output.dtype, output, failure) : STK_E_NOMEM;
}

static stk_status output_packed(stk_call *call, const stki_source_field *field, int32_t index,
                                stki_span bytes)
{
    int64_t size = (int64_t)stk_dtype_size(field->output.dtype);
    const int64_t count = (int64_t)bytes.size / size;
    const int64_t *shape = field->shape[0] == STK_DIM_ANY ? &count : field->shape;
    for (int32_t axis = 0; axis < field->output.ndim; axis++) {
        size = stki_multiply_capped(size, shape[axis]);
    }
    if (size != (int64_t)bytes.size) {
        return stki_fail(stki_call_failure(call), STK_E_DATA, "its %zu bytes do not fit %s",
                         bytes.size, field->packed_type);
    }
    void *output = stk_call_output(call, index, shape);
    if (output && size > 0) {
        memcpy(output, bytes.data, bytes.size);
    }
    return output ? STK_OK : STK_E_NOMEM;
}

/* ---- .npy files ---- */

static bool is_array(const stki_source_field *field, const stki_stored *value)
{
    if (!is_one_string(value)) {
        return false;
    }
    stki_span file = string_at(value, 0);
    return field->type == STKI_TYPE_NPY ||
           (field->type == STKI_TYPE_NUMBERS &&
            stki_npy_has_signature((const uint8_t *)file.data, file.size));
}

/* Describes the whole array as one row. */
static stk_status parse_array(stki_span file, stki_array *array, int64_t *header_size,
                              stki_failure *failure)
{
    *array = (stki_array){0};
    if (stki_npy_parse((const uint8_t *)file.data, file.size, array, header_size, failure) !=
        STK_OK) {
        return stki_fail(failure, STK_E_DATA, "%s", failure->cause);
    }
    if (array->dtype < 0 || array->ndim >= STKI_FIELD_MOST_AXES) {
        return stki_fail(failure, STK_E_DATA, "the array holds strings, or has over %d axes",
                         STKI_FIELD_MOST_AXES);
    }
    memmove(array->shape + 1, array->shape, (size_t)array->ndim++ * sizeof *array->shape);
    array->shape[0] = array->rows;
    array->rows = 1;
    array->is_swapped &= array->item_size > 1;
    array->row_bytes = array->item_size;
    for (int32_t axis = 0; axis < array->ndim; axis++) {
        array->row_bytes = stki_multiply_capped(array->row_bytes, array->shape[axis]);
    }
    array->data = (const uint8_t *)file.data + *header_size;
    return STK_OK;
}

static stk_status output_array(stk_call *call, const stki_source_field *field, int32_t index,
                               stki_span file)
{
    stki_failure *failure = stki_call_failure(call);
    stki_array array;
    int64_t header_size;
    STKI_TRY(parse_array(file, &array, &header_size, failure));
    if (array.row_bytes > (int64_t)file.size - header_size) {
        return stki_fail(failure, STK_E_DATA, "the .npy file is cut short");
    }
    STKI_TRY(check_shape(field, array.ndim, array.shape, failure));
    stk_dtype dtype = field->output.dtype;
    void *output = stk_call_output(call, index, array.shape);
    if (!output || array.row_bytes == 0) {
        return output ? STK_OK : STK_E_NOMEM;
    }
    if (array.dtype != dtype && field->type == STKI_TYPE_NPY) {
        return stki_fail(failure, STK_E_DATA,
                         "the array is %s, but the first is %s; to convert them, name the type",
                         stk_dtype_name(array.dtype), stk_dtype_name(dtype));
    }
    void *native = array.dtype == dtype ? output : stk_call_scratch(call, (size_t)array.row_bytes);
    if (!native) {
        return STK_E_NOMEM;
    }
    stki_array_copy_row(&array, 0, native);
    const stki_stored numbers = {array.dtype, native, .count = array.row_bytes / array.item_size};
    return native == output ? STK_OK : convert_numbers(&numbers, dtype, output, failure);
}

/* ---- Strings ---- */

stk_status stki_check_utf8(const stki_field_list *list, stki_span text, stki_failure *failure)
{
    size_t valid = stki_utf8_valid_size(text);
    if (valid < text.size) {
        return stki_fail(failure, STK_E_DATA,
                         "the text is not in the file's encoding, from \"%s\" on%s",
                         stki_excerpt_of(stki_span_after(text, valid)).text,
                         list->are_named ? "; if that is not UTF-8, name it with `encoding`" : "");
    }
    return STK_OK;
}

static stk_status output_string(stk_call *call, const stki_field_list *list, int32_t index,
                                const stki_stored *value)
{
    stki_failure *failure = stki_call_failure(call);
    stki_field_type type = list->items[index].type;
    if (!is_one_string(value) || type == STKI_TYPE_NPY) {
        return stki_fail(failure, STK_E_DATA, "the value is not exactly one byte string");
    }
    stki_span string = string_at(value, 0);
    if (type == STKI_TYPE_PACKED) {
        return output_packed(call, &list->items[index], index, string);
    }
    if (type == STKI_TYPE_DOCUMENT) {
        return stki_call_output_text(call, (const uint8_t *)string.data, string.size);
    }
    if (type == STKI_TYPE_TEXT && list->encoding && !value->is_utf8) {
        char *converted = stk_call_scratch(call, stki_encoding_bound(string.size));
        STKI_TRY(converted ? stki_encoding_convert((stki_encoding){.name = list->encoding}, string,
                                                   converted, &string.size, failure)
                           : STK_E_NOMEM);
        string.data = converted;
    } else if (type == STKI_TYPE_TEXT) {
        STKI_TRY(stki_check_utf8(list, string, failure));
    }
    const int64_t length = (int64_t)string.size;
    const int64_t *shape = value->shape ? value->shape : &length;
    if (value->may_view && type != STKI_TYPE_TEXT) {
        return stki_call_output_view(call, index, string.data, shape);
    }
    void *output = stk_call_output(call, index, shape);
    if (output && string.size > 0) {
        memcpy(output, string.data, string.size);
    }
    return output ? STK_OK : STK_E_NOMEM;
}

/* ---- Any type ---- */

stk_status stki_field_output(stk_call *call, const stki_field_list *list, int32_t index,
                             const stki_stored *value)
{
    const stki_source_field *field = &list->items[index];
    stk_status status;
    if (stki_field_has_classes(field)) {
        status = output_classes(call, list, index, value);
    } else if (is_array(field, value)) {
        status = output_array(call, field, index, string_at(value, 0));
    } else if (field->type == STKI_TYPE_NUMBERS) {
        status = output_numbers(call, field, index, value);
    } else {
        status = output_string(call, list, index, value);
    }
    return status == STK_E_DATA ? stki_field_fail(list, field, stki_call_failure(call)) : status;
}

/* One number among lists is a list of one. Values with other axes are left to fail when read. */
static void observe_shape(stki_source_field *field, int32_t ndim, const int64_t *shape)
{
    stk_field *output = &field->output;
    if (field->observed == 0) {
        output->ndim = ndim;
        memcpy(field->shape, shape, (size_t)stki_max(ndim, 1) * sizeof *shape);
    } else if (ndim + output->ndim == 1) {
        output->ndim = ndim = 1;
    }
    for (int32_t axis = 0; axis < ndim && ndim == output->ndim; axis++) {
        if (field->has_any_shape || field->shape[axis] != shape[axis] || shape[axis] == 0) {
            field->shape[axis] = STK_DIM_ANY;
        }
    }
}

stk_status stki_field_observe(stki_field_list *list, stki_source_field *field,
                              const stki_stored *value, stki_failure *failure)
{
    if (field->type == STKI_TYPE_UNSET && value->dtype == 0 && value->count != 1) {
        return stki_fail(failure, STK_E_DATA, "it is a list that shows no type; name one");
    }
    if (field->type == STKI_TYPE_UNSET) {
        stki_field_type string_type = value->is_utf8 ? STKI_TYPE_TEXT : STKI_TYPE_BYTES;
        stki_field_set_type(list, field, value->dtype ? STKI_TYPE_NUMBERS : string_type,
                            value->dtype);
        field->has_own_type = true;
    }
    /* JSON writes a whole score as it does an integer. */
    if (field->has_own_type && field->output.dtype == STK_I64 && value->dtype == STK_F64) {
        field->output.dtype = STK_F64;
    }
    if (stki_field_has_classes(field)) {
        char names[STKI_NAMES_SIZE];
        STKI_TRY(stki_field_spell(field, value, names, failure));
        list->has_class_names |=
            field->type == STKI_TYPE_MULTI ||
            stki_label_parse(NULL, names, strlen(names), &(int64_t){0}, failure) != STK_OK;
    } else if (is_array(field, value)) {
        stki_array array;
        STKI_TRY(parse_array(string_at(value, 0), &array, &(int64_t){0}, failure));
        field->output.dtype = field->output.dtype ? field->output.dtype : array.dtype;
        observe_shape(field, array.ndim, array.shape);
    } else if (field->type == STKI_TYPE_NUMBERS) {
        observe_shape(field, value->is_list || value->count != 1 || field->has_any_shape,
                      &value->count);
    } else if (!is_one_string(value)) {
        return stki_fail(failure, STK_E_DATA, "the value is not exactly one byte string");
    }
    field->observed++;
    return STK_OK;
}
