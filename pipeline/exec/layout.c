#include "pipeline/exec/layout.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/chain/schema.h"

/* The rows that are being laid out. */
typedef struct contents {
    const stki_plan *plan;
    stki_sample *const *samples;
    int64_t valid_rows;
    int64_t rows;
    const stki_sample **misfit;
} contents;

bool stki_layout_init(stki_layout *layout, const stki_plan *plan, stki_arena *arena)
{
    layout->shapes = stki_arena_zeroed(arena, (size_t)plan->axis_count, sizeof(int64_t));
    layout->offsets = stki_arena_zeroed(arena, (size_t)plan->column_count, sizeof(int64_t));
    layout->sizes = stki_arena_zeroed(arena, (size_t)plan->column_count, sizeof(int64_t));
    return layout->shapes && layout->offsets && layout->sizes;
}

/* The column as a field of the whole batch, which is enough to size it. */
static stk_field whole_field(const stki_column *column)
{
    stk_field field = column->field;
    field.ndim += column->kind != STKI_COLUMN_RAGGED;
    return field;
}

static const int64_t *shape_of(const contents *batch, int64_t row, int32_t column)
{
    return stki_sample_column(batch->plan, batch->samples[row], column)->shape;
}

/* Sets `extent` to the largest size on each axis. Axes from `first_rigid` on must not vary. */
static stk_status measure_extent(const contents *batch, int32_t column, int32_t first_rigid,
                                 int64_t *extent, stki_failure *failure)
{
    const stk_field *field = &batch->plan->columns[column].field;
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        extent[axis] = stki_max(field->shape[axis], 0);
    }
    for (int64_t row = 0; row < batch->valid_rows && !stki_field_is_fixed(field); row++) {
        const int64_t *shape = shape_of(batch, row, column);
        for (int32_t axis = 0; axis < field->ndim; axis++) {
            if (row > 0 && axis >= first_rigid && shape[axis] != extent[axis]) {
                char ours[STKI_SHAPE_TEXT_SIZE];
                char theirs[STKI_SHAPE_TEXT_SIZE];
                *batch->misfit = batch->samples[row];
                return stki_fail(failure, STK_E_DATA,
                                 "field \"%s\" has shape %s, and the first in its batch has %s; "
                                 "crop, resize or pad them, or use batches of one",
                                 field->name, stki_shape_text(shape, field->ndim, ours),
                                 stki_shape_text(shape_of(batch, 0, column), field->ndim, theirs));
            }
            extent[axis] = stki_max(extent[axis], shape[axis]);
        }
    }
    return STK_OK;
}

static stk_status measure_ragged(const contents *batch, int32_t column, int64_t *shape,
                                 stki_failure *failure)
{
    const stki_column *columns = batch->plan->columns;
    int32_t leader = columns[columns[column].partner].partner;
    STKI_TRY(measure_extent(batch, column, 1, shape, failure));
    shape[0] = 0;
    for (int64_t row = 0; row < batch->valid_rows; row++) {
        int64_t length = shape_of(batch, row, column)[0];
        if (length != shape_of(batch, row, leader)[0]) {
            *batch->misfit = batch->samples[row];
            return stki_fail(failure, STK_E_DATA,
                             "fields \"%s\" and \"%s\" share offsets, but differ in length",
                             columns[leader].field.name, columns[column].field.name);
        }
        shape[0] = stki_add_capped(shape[0], length);
    }
    return STK_OK;
}

static stk_status measure_column(const contents *batch, int32_t index, int64_t *shape,
                                 stki_failure *failure)
{
    const stki_column *column = &batch->plan->columns[index];
    if (column->kind == STKI_COLUMN_RAGGED) {
        return measure_ragged(batch, index, shape, failure);
    }
    shape[0] = batch->rows + (column->kind == STKI_COLUMN_OFFSETS);
    bool is_padded = column->kind == STKI_COLUMN_PADDED;
    STKI_TRY(measure_extent(batch, index, is_padded ? column->field.ndim : 0, shape + 1, failure));
    if (is_padded) {
        int64_t multiple = column->collation.multiple;
        shape[1] = stki_multiply_capped(stki_divide_up(shape[1], multiple), multiple);
    }
    return STK_OK;
}

stk_status stki_layout_measure(stki_layout *layout, const stki_plan *plan,
                               stki_sample *const *samples, int64_t valid_rows, int64_t rows,
                               const stki_sample **misfit, stki_failure *failure)
{
    const contents batch = {plan, samples, valid_rows, rows, misfit};
    layout->bytes = 0;
    for (int32_t index = 0; index < plan->column_count; index++) {
        const stki_column *column = &plan->columns[index];
        int64_t *shape = layout->shapes + column->first_axis;
        STKI_TRY(measure_column(&batch, index, shape, failure));
        const stk_field whole = whole_field(column);
        int64_t size = stki_shape_bytes(&whole, shape);
        if (size < 0) {
            return stki_fail(failure, STK_E_NOMEM,
                             "field \"%s\" is too large for a batch of %" PRId64, whole.name, rows);
        }
        int64_t room = plan->is_fixed ? column->row_bytes * plan->schedule.batch_size : size;
        layout->offsets[index] = layout->bytes;
        layout->sizes[index] = size;
        layout->bytes += (int64_t)stki_align_up((size_t)room, STKI_COLUMN_ALIGNMENT);
    }
    return STK_OK;
}

static void write_offsets(const stki_plan *plan, stk_batch *batch, int32_t column)
{
    int64_t *offsets = (int64_t *)batch->columns[column];
    int32_t leader = plan->columns[column].partner;
    offsets[0] = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        bool is_valid = row < batch->valid_rows;
        int64_t length =
            is_valid ? stki_sample_column(plan, batch->samples[row], leader)->shape[0] : 0;
        offsets[row + 1] = offsets[row] + length;
    }
}

void stki_layout_apply(const stki_layout *layout, const stki_plan *plan, stk_batch *batch,
                       unsigned char *memory)
{
    memcpy(batch->shapes, layout->shapes, (size_t)plan->axis_count * sizeof *batch->shapes);
    for (int32_t index = 0; index < plan->column_count; index++) {
        const stki_column *column = &plan->columns[index];
        stk_tensor *tensor = &batch->tensors[index];
        batch->columns[index] = memory + layout->offsets[index];
        *tensor = (stk_tensor){
            .struct_size = sizeof *tensor,
            .name = column->field.name,
            .data = batch->columns[index],
            .shape = batch->shapes + column->first_axis,
            .strides = batch->strides + column->first_axis,
            .bytes = (size_t)layout->sizes[index],
            .ndim = whole_field(column).ndim,
            .dtype = column->field.dtype,
        };
        stki_shape_strides(tensor->shape, tensor->ndim, batch->strides + column->first_axis);
        if (column->kind == STKI_COLUMN_OFFSETS) {
            write_offsets(plan, batch, index);
        }
    }
    batch->laid_out_rows = batch->rows;
}
