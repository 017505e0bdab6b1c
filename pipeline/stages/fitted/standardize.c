/* The stage that shifts and scales each column. It works in doubles, and rounds to f32 only at the
 * end, so a large offset such as a timestamp's costs no precision. */
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/fingerprint.h"
#include "pipeline/stages/fitted/columns.h"

typedef struct scale {
    double mean;
    double stddev;
} scale;

typedef struct scaler {
    int64_t count;
    bool is_sparse;
    scale columns[];
} scaler;

static stk_status check_indices(stk_call *call, const scaler *self, int64_t count)
{
    const stki_value *indices = stki_call_value(call, 1);
    if (indices->shape[0] != count) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "it has %" PRId64 " values, but %" PRId64 " indices", count,
                         indices->shape[0]);
    }
    for (int64_t at = 0; at < count; at++) {
        int32_t index = ((const int32_t *)indices->data)[at];
        if (index < 0 || index >= self->count) {
            return stki_fail(stki_call_failure(call), STK_E_DATA,
                             "it has the index %d, but stddev has %" PRId64 " numbers", index,
                             self->count);
        }
    }
    return STK_OK;
}

static stk_status run(stk_call *call, void *state)
{
    const scaler *self = state;
    const stk_tensor *input = stk_call_input(call, 0);
    const int64_t count = self->is_sparse ? input->shape[0] : self->count;
    STKI_TRY(self->is_sparse ? check_indices(call, self, count) : STK_OK);
    const int32_t *indices = self->is_sparse ? stki_call_value(call, 1)->data : NULL;
    float *output = stk_call_output(call, 0, input->shape);
    if (!output) {
        return STK_E_NOMEM;
    }
    for (int64_t at = 0; at < count; at++) {
        const scale column = self->columns[indices ? indices[at] : at];
        double value = stki_column_value(input->data, at, input->dtype);
        output[at] = column.stddev == 0 ? 0 : (float)((value - column.mean) / column.stddev);
        if (isinf(output[at]) && isfinite(value)) {
            return stki_fail(stki_call_failure(call), STK_E_DATA,
                             "field \"%s\" has %g, which is too far from the mean of %g for f32",
                             input->name, value, column.mean);
        }
    }
    return STK_OK;
}

typedef struct standardize_arguments {
    const char *field;
    stki_list mean;
    stki_list stddev;
    const char *indices;
    int32_t if_present;
    const char *const *columns;
} standardize_arguments;

static stk_status check(const stk_dataset *dataset, const standardize_arguments *given,
                        stki_failure *failure)
{
    const stk_field *field;
    int64_t count = given->stddev.count;
    if (given->indices && given->mean.items) {
        return stki_fail(failure, STK_E_INVALID,
                         "sparse rows take no mean, as taking it off would fill them");
    }
    STKI_TRY(given->indices ? stki_need_sparse(dataset, given->field, given->indices, failure)
                            : stki_need_dense(dataset, given->field, &field, &count, failure));
    STKI_TRY(stki_check_column_names(dataset, given->field, given->columns, failure));
    if (given->mean.items) {
        STKI_TRY(stki_check_column_values(&given->mean, "mean", given->field, count, failure));
    }
    STKI_TRY(stki_check_column_values(&given->stddev, "stddev", given->field, count, failure));
    for (int64_t index = 0; index < count; index++) {
        if (((const double *)given->stddev.items)[index] < 0) {
            return stki_fail(failure, STK_E_INVALID, "number %" PRId64 " of stddev is negative",
                             index);
        }
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const standardize_arguments *given = arguments;
    if (given->if_present && !stk_ds_field(*dataset, given->field)) {
        /* A node that changes nothing, so that the chain can still be described. */
        return stki_node_push(dataset, STKI_NODE_SCHEDULE, failure);
    }
    STKI_TRY(check(*dataset, given, failure));
    const size_t size = (size_t)given->stddev.count * sizeof(scale);
    scaler *self = malloc(sizeof *self + size);
    if (!self) {
        return stki_fail_memory(failure);
    }
    *self = (scaler){given->stddev.count, given->indices != NULL};
    const double *mean = given->mean.items;
    const double *stddev = given->stddev.items;
    for (int64_t index = 0; index < self->count; index++) {
        self->columns[index] = (scale){mean ? mean[index] : 0, stddev[index]};
    }
    stk_field output = *stk_ds_field(*dataset, given->field);
    output.dtype = STK_F32;
    const stki_stage stage = {
        .kind = "standardize",
        .name = "prepare",
        .settings = stki_fingerprint_bytes(0, self->columns, size),
        .inputs = (const char *const[]){given->field, given->indices, NULL},
        .outputs = (const stk_field *const[]){&output, NULL},
        .state = self,
        .run = run,
        .destroy = free,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_standardize = {
    "standardize",
    "Gives (x - mean) / stddev for each column, as f32",
    (const stki_param[]){
        {STKI_PARAM(standardize_arguments, field, TEXT), "The field of numbers",
         .is_required = true},
        {STKI_PARAM(standardize_arguments, mean, NUMBERS),
         "What to take off each of its numbers; by default, nothing"},
        {STKI_PARAM(standardize_arguments, stddev, NUMBERS),
         "What to divide each by; 0 makes the column 0", .is_required = true},
        {STKI_PARAM(standardize_arguments, indices, TEXT),
         "For sparse rows, which take no mean: the field with the column of each value"},
        {STKI_PARAM(standardize_arguments, if_present, BOOLEAN),
         "Do nothing if there is no such field, as for targets when predicting"},
        STKI_COLUMNS_PARAM(standardize_arguments),
        {0},
    },
    STKI_ARGUMENTS(standardize_arguments),
    .build = build,
};
