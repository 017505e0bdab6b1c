/* Puts samples into their rows: the part of layout.h that workers run. */
#include <string.h>

#include "lib/base/fill.h"
#include "lib/base/prefetch.h"
#include "pipeline/chain/schema.h"
#include "pipeline/exec/layout.h"

/* A batch has left the cache since it was last written, and short copies would each wait for it. */
static inline __attribute__((always_inline)) void prefetch_later_rows(const unsigned char *row,
                                                                      int64_t bytes)
{
    const int64_t distance = 1024;
    for (int64_t offset = 0; offset < bytes && bytes <= distance; offset += STKI_CACHE_LINE) {
        __builtin_prefetch(row + distance + offset, 1);
    }
}

static int64_t store_fixed(const stki_plan *plan, const stk_batch *batch, int32_t column,
                           const stki_sample *samples, int64_t count)
{
    const int64_t bytes = plan->columns[column].row_bytes;
    int64_t copied = 0;
    for (const stki_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->outcome != STKI_ALIVE) {
            continue;
        }
        unsigned char *row = batch->columns[column] + sample->row * bytes;
        const void *data = stki_sample_column(plan, sample, column)->data;
        if (data == row) {
            continue;
        }
        /* Labels and indexes are on every row, and a call would cost more than the copy. */
        if (bytes == sizeof(int64_t)) {
            memcpy(row, data, sizeof(int64_t));
        } else {
            prefetch_later_rows(row, bytes);
            memcpy(row, data, (size_t)bytes);
        }
        copied += bytes;
    }
    return copied;
}

/* Copies `*source` into the corner of a larger block, and fills the rest. Both pointers advance. */
static void store_padded(const stki_column *column, int32_t axis, const int64_t *shape,
                         const int64_t *extent, const unsigned char **source,
                         unsigned char **target)
{
    size_t element = stk_dtype_size(column->field.dtype);
    int64_t inner = 1;
    for (int32_t later = axis + 1; later < column->field.ndim; later++) {
        inner *= extent[later];
    }
    if (axis + 1 == column->field.ndim) {
        size_t bytes = (size_t)shape[axis] * element;
        *target = mempcpy(*target, *source, bytes);
        *source += bytes;
    } else {
        for (int64_t index = 0; index < shape[axis]; index++) {
            store_padded(column, axis + 1, shape, extent, source, target);
        }
    }
    size_t missing = (size_t)((extent[axis] - shape[axis]) * inner);
    stki_fill(*target, column->collation.fill, element, missing);
    *target += missing * element;
}

static int64_t store_varying(const stki_plan *plan, const stk_batch *batch, int32_t index,
                             const stki_sample *sample)
{
    const stki_column *column = &plan->columns[index];
    const stk_tensor *tensor = &batch->tensors[index];
    const stki_value *value = stki_sample_column(plan, sample, index);
    int64_t bytes = stki_shape_bytes(&column->field, value->shape);
    if (tensor->bytes == 0) {
        return 0;
    }
    int64_t place = sample->row;
    if (column->kind == STKI_COLUMN_RAGGED) {
        place = ((const int64_t *)batch->columns[column->partner])[sample->row];
    }
    unsigned char *target =
        batch->columns[index] + place * ((int64_t)tensor->bytes / tensor->shape[0]);
    if (column->kind == STKI_COLUMN_PADDED) {
        const unsigned char *source = value->data;
        store_padded(column, 0, value->shape, tensor->shape + 1, &source, &target);
    } else {
        memcpy(target, value->data, (size_t)bytes);
    }
    return bytes;
}

int64_t stki_layout_store(const stki_plan *plan, stk_batch *batch, const stki_sample *samples,
                          int64_t count)
{
    int64_t copied = 0;
    for (int32_t column = 0; column < plan->field_count; column++) {
        if (plan->columns[column].kind == STKI_COLUMN_FIXED) {
            copied += store_fixed(plan, batch, column, samples, count);
            continue;
        }
        for (int64_t index = 0; index < count; index++) {
            if (samples[index].outcome == STKI_ALIVE) {
                copied += store_varying(plan, batch, column, &samples[index]);
            }
        }
    }
    return copied;
}

void stki_layout_store_padding(const stki_plan *plan, stk_batch *batch, int64_t row, int64_t count)
{
    for (int32_t column = 0; column < plan->field_count; column++) {
        if (plan->columns[column].kind == STKI_COLUMN_RAGGED) {
            continue;
        }
        const stki_column *planned = &plan->columns[column];
        int64_t bytes = planned->kind == STKI_COLUMN_FIXED
                            ? planned->row_bytes
                            : (int64_t)batch->tensors[column].bytes / batch->rows;
        /* `index` is the last field, and all ones make -1. */
        int byte = column + 1 == plan->field_count ? 0xff : 0;
        memset(batch->columns[column] + row * bytes, byte, (size_t)(count * bytes));
    }
}
