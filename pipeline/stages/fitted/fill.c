/* The stage that puts a column's own value in place of a missing one. */
#include <stdlib.h>

#include "pipeline/fingerprint.h"
#include "pipeline/stages/fitted/columns.h"

/* `state` is a sample of the field, with the values to fill in. */
static stk_status run(stk_call *call, void *state)
{
    const stk_tensor *input = stk_call_input(call, 0);
    char *output = stk_call_output(call, 0, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    const size_t size = stk_dtype_size(input->dtype);
    memcpy(output, input->data, input->bytes);
    for (size_t index = 0; index < input->bytes / size; index++) {
        if (!isfinite(stki_column_value(output, (int64_t)index, input->dtype))) {
            memcpy(output + index * size, (const char *)state + index * size, size);
        }
    }
    return STK_OK;
}

typedef struct fill_arguments {
    const char *field;
    stki_list values;
    const char *const *columns;
} fill_arguments;

/* Integers are never missing, so their type need not hold the values. */
static stk_status convert(const stki_list *values, stk_dtype dtype, void *sample,
                          stki_failure *failure)
{
    for (int64_t index = 0; index < values->count && stki_dtype_is_real(dtype); index++) {
        double value = ((const double *)values->items)[index];
        if (!stki_element_store(sample, (size_t)index, dtype, value)) {
            return stki_fail(failure, STK_E_INVALID, "values has %g, which %s cannot hold", value,
                             stk_dtype_name(dtype));
        }
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const fill_arguments *given = arguments;
    const stk_field *field;
    int64_t count;
    STKI_TRY(stki_need_dense(*dataset, given->field, &field, &count, failure));
    STKI_TRY(stki_check_column_names(*dataset, field->name, given->columns, failure));
    STKI_TRY(stki_check_column_values(&given->values, "values", field->name, count, failure));
    void *sample = calloc((size_t)count + 1, stk_dtype_size(field->dtype));
    stk_status status =
        sample ? convert(&given->values, field->dtype, sample, failure) : stki_fail_memory(failure);
    if (status != STK_OK) {
        free(sample);
        return status;
    }
    const stki_stage stage = {
        .kind = "fill_missing",
        .name = "prepare",
        .settings = stki_fingerprint_bytes(0, given->values.items, (size_t)count * sizeof(double)),
        .inputs = (const char *const[]){field->name, NULL},
        .outputs = (const stk_field *const[]){field, NULL},
        .state = sample,
        .run = run,
        .destroy = free,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_fill_missing = {
    "fill_missing",
    "Replaces NaN and infinities by a value for each column",
    (const stki_param[]){
        {STKI_PARAM(fill_arguments, field, TEXT), "The field of numbers", .is_required = true},
        {STKI_PARAM(fill_arguments, values, NUMBERS), "The value for each of its numbers",
         .is_required = true},
        STKI_COLUMNS_PARAM(fill_arguments),
        {0},
    },
    STKI_ARGUMENTS(fill_arguments),
    .build = build,
};
