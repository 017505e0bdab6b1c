/* The stage that converts a field's numbers to another type. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "lib/base/half.h"
#include "pipeline/chain/node.h"

/* It holds every value of every type exactly, on x86-64 and on 64-bit Arm. */
typedef long double number;

static number load(const void *data, size_t index, stk_dtype dtype)
{
    switch (dtype) {
    case STK_I8:
        return ((const int8_t *)data)[index];
    case STK_I16:
        return ((const int16_t *)data)[index];
    case STK_U16:
        return ((const uint16_t *)data)[index];
    case STK_I32:
        return ((const int32_t *)data)[index];
    case STK_U32:
        return ((const uint32_t *)data)[index];
    case STK_I64:
        return (number)((const int64_t *)data)[index];
    case STK_U64:
        return (number)((const uint64_t *)data)[index];
    case STK_F16:
        return stki_float_from_f16(((const uint16_t *)data)[index]);
    case STK_BF16:
        return stki_float_from_bf16(((const uint16_t *)data)[index]);
    case STK_F32:
        return ((const float *)data)[index];
    case STK_F64:
        return ((const double *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
}

/* Rounds to odd, so that rounding again to 16 bits gives the value nearest to the original. */
static float narrow(number value)
{
    float nearest = (float)value;
    if (!isfinite(nearest) || nearest == value || (stki_float_bits(nearest) & 1)) {
        return nearest;
    }
    return nextafterf(nearest, value > nearest ? INFINITY : -INFINITY);
}

/* Returns whether the type can hold the value. */
static bool store_real(void *data, size_t index, stk_dtype dtype, number value)
{
    if (dtype == STK_F64) {
        ((double *)data)[index] = (double)value;
    } else if (dtype == STK_F32) {
        ((float *)data)[index] = (float)value;
    } else {
        float single = narrow(value);
        ((uint16_t *)data)[index] =
            dtype == STK_F16 ? stki_f16_from_float(single) : stki_bf16_from_float(single);
    }
    return !isfinite(value) || isfinite(load(data, index, dtype));
}

static bool store_integer(void *data, size_t index, stk_dtype dtype, number value)
{
    if (!(value >= -0x1p63L && value < (dtype == STK_BOOL ? 2 : 0x1p64L))) {
        return false;
    }
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    size_t size = stk_dtype_size(dtype);
    size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;
    memcpy((char *)data + index * size, (const char *)&bits + skipped, size);
    return load(data, index, dtype) == value;
}

/* Pixels are cast by the hundred thousand, and these loops vectorise. */
static bool cast_common(const stk_tensor *input, void *output, stk_dtype dtype, size_t count)
{
    const uint8_t *bytes = input->data;
    if (input->dtype == dtype) {
        memcpy(output, bytes, input->bytes);
    } else if (input->dtype == STK_U8 && dtype == STK_F32) {
        for (size_t index = 0; index < count; index++) {
            ((float *)output)[index] = bytes[index];
        }
    } else if (input->dtype == STK_U8 && dtype == STK_I64) {
        for (size_t index = 0; index < count; index++) {
            ((int64_t *)output)[index] = bytes[index];
        }
    } else {
        return false;
    }
    return true;
}

static stk_status run(stk_call *call, void *state)
{
    stk_dtype dtype = ((const stki_choice *)state)->value;
    const stk_tensor *input = stk_call_input(call, 0);
    void *output = stk_call_output(call, 0, input->shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    size_t count = input->bytes / stk_dtype_size(input->dtype);
    if (cast_common(input, output, dtype, count)) {
        return STK_OK;
    }
    bool is_real = dtype == STK_F16 || dtype == STK_BF16 || dtype == STK_F32 || dtype == STK_F64;
    for (size_t index = 0; index < count; index++) {
        number value = load(input->data, index, input->dtype);
        if (!(is_real ? store_real : store_integer)(output, index, dtype, value)) {
            return stki_fail(stki_call_failure(call), STK_E_DATA,
                             "field \"%s\" has %.*Lg, which %s cannot hold", input->name,
                             DBL_DECIMAL_DIG, value, stk_dtype_name(dtype));
        }
    }
    return STK_OK;
}

typedef struct cast_arguments {
    const char *field;
    stk_dtype dtype;
    stk_cast_opts opts;
} cast_arguments;

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const cast_arguments *given = arguments;
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(*dataset, given->field, &field, failure));
    if (field->content == STK_CONTENT_ENCODED_IMAGE || field->content == STK_CONTENT_TEXT) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" holds %s, not numbers", field->name,
                         field->content == STK_CONTENT_TEXT ? "text" : "image files");
    }
    if (stki_node_collation(*dataset, field->name)) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "put it before pad_to_longest or ragged");
    }
    /* The type's entry among the choices serves as the state, which then needs no memory. */
    const stki_choice *type = stki_dtype_choices;
    while (type->value != given->dtype) {
        type++;
    }
    stk_field output = *field;
    output.dtype = given->dtype;
    const stki_stage stage = {
        .kind = "cast",
        .name = "cast",
        .inputs = (const char *const[]){field->name, NULL},
        .outputs = (const stk_field *const[]){&output, NULL},
        .state = (void *)type,
        .run = run,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_cast = {
    "cast",
    "Converts a field's numbers to another type; one that it cannot hold makes the sample bad",
    (const stki_param[]){
        {STKI_PARAM(cast_arguments, field, TEXT), "The field to convert", .is_required = true},
        {STKI_PARAM(cast_arguments, dtype, CHOICE), "The new type", .is_required = true,
         .choices = stki_dtype_choices},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(cast_arguments),
    .build = build,
};

stk_dataset *stk_ds_cast(stk_dataset *dataset, const char *field, stk_dtype dtype,
                         const stk_cast_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_cast, &(cast_arguments){.field = field, .dtype = dtype},
                         opts);
}
