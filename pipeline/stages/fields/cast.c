/* The stage that converts a field's numbers to another type. */
#include <float.h>
#include <string.h>

#include "lib/base/element.h"
#include "pipeline/chain/node.h"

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
    for (size_t index = 0; index < count; index++) {
        long double value = stki_element_load(input->data, index, input->dtype);
        if (!stki_element_store(output, index, dtype, value)) {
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
    if (field->content == STK_CONTENT_ENCODED_IMAGE || field->content == STK_CONTENT_ENCODED_MASK ||
        field->content == STK_CONTENT_TEXT) {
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
