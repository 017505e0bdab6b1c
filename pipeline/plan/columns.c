/* Plans the columns of a batch from the dataset's fields and collations. */
#include <string.h>

#include "pipeline/chain/schema.h"
#include "pipeline/plan/plan.h"

static stk_status add_column(stki_plan *plan, const stk_field *field, stki_column_kind kind,
                             stki_failure *failure)
{
    stki_column *column = &plan->columns[plan->column_count++];
    column->field = *field;
    column->field.name = stki_arena_text(&plan->arena, field->name);
    column->field.shape =
        stki_arena_copy(&plan->arena, field->shape, (size_t)field->ndim * sizeof *field->shape);
    column->kind = kind;
    column->row_bytes = kind == STKI_COLUMN_FIXED ? stki_shape_bytes(field, field->shape) : -1;
    column->first_axis = plan->axis_count;
    plan->axis_count += field->ndim + 1;
    plan->is_fixed &= kind == STKI_COLUMN_FIXED;
    return column->field.name && column->field.shape ? STK_OK : stki_fail_memory(failure);
}

static stk_status add_field(stki_plan *plan, const stk_field *field, stki_failure *failure)
{
    const stki_collation *collation = stki_node_collation(plan->dataset, field->name);
    stki_column_kind kind = stki_field_is_fixed(field) ? STKI_COLUMN_FIXED : STKI_COLUMN_STACKED;
    if (collation && field->ndim > 0 &&
        (collation->offsets_field || collation->multiple > 1 || kind != STKI_COLUMN_FIXED)) {
        kind = collation->offsets_field ? STKI_COLUMN_RAGGED : STKI_COLUMN_PADDED;
        plan->columns[plan->column_count].collation = *collation;
    }
    return add_column(plan, field, kind, failure);
}

/* Ragged columns that name the same offsets share one column of them. */
static stk_status add_offsets(stki_plan *plan, int32_t ragged, stki_failure *failure)
{
    const char *name = plan->columns[ragged].collation.offsets_field;
    int32_t offsets = 0;
    while (offsets < plan->column_count && strcmp(plan->columns[offsets].field.name, name) != 0) {
        offsets++;
    }
    plan->columns[ragged].partner = offsets;
    if (offsets < plan->field_count) {
        return stki_fail(failure, STK_E_INVALID, "the offsets \"%s\" have the name of a field",
                         name);
    }
    if (offsets < plan->column_count) {
        return STK_OK;
    }
    plan->columns[offsets].partner = ragged;
    const stk_field field = {.struct_size = sizeof field, .name = name, .dtype = STK_I64};
    return add_column(plan, &field, STKI_COLUMN_OFFSETS, failure);
}

stk_status stki_plan_columns(stki_plan *plan, stki_failure *failure)
{
    const stk_dataset *dataset = plan->dataset;
    plan->field_count = dataset->field_count;
    plan->columns =
        stki_arena_zeroed(&plan->arena, 2 * (size_t)dataset->field_count, sizeof *plan->columns);
    if (!plan->columns) {
        return stki_fail_memory(failure);
    }
    plan->is_fixed = true;
    for (int32_t index = 0; index < dataset->field_count; index++) {
        STKI_TRY(add_field(plan, &dataset->fields[index], failure));
    }
    for (int32_t index = 0; index < dataset->field_count; index++) {
        if (plan->columns[index].kind == STKI_COLUMN_RAGGED) {
            STKI_TRY(add_offsets(plan, index, failure));
        }
    }
    const char *bucket_field = plan->schedule.bucket_field;
    plan->bucket_column = bucket_field ? stki_schema_find(dataset, bucket_field) : -1;
    return STK_OK;
}
