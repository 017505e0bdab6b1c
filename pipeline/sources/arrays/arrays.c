/* The source for arrays in the caller's memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/source.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "lib/base/prefetch.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"

typedef struct array {
    const unsigned char *data;
    int64_t row_bytes;
    stk_dtype dtype;
    /* If records have several rows: where each starts, and the shape that the rows make. */
    const int64_t *offsets;
    int32_t ndim;
    const int64_t *shape;
} array;

typedef struct arrays {
    stk_arrays_opts opts;
    stki_arena arena;
    int64_t length;
    const array *labels; /* or NULL */
    int32_t count;
    array items[];
} arrays;

static int64_t count_rows(const arrays *source, const array *item)
{
    return item->offsets ? item->offsets[source->length] : source->length;
}

static stk_status read_rows(stk_call *call, int32_t index, const array *item, int64_t record)
{
    size_t shape_bytes = (size_t)item->ndim * sizeof *item->shape;
    int64_t *shape = stk_call_scratch(call, shape_bytes);
    if (!shape) {
        return STK_E_NOMEM;
    }
    memcpy(shape, item->shape, shape_bytes);
    shape[0] = item->offsets[record + 1] - item->offsets[record];
    const unsigned char *rows =
        item->data ? item->data + item->offsets[record] * item->row_bytes : NULL;
    return stki_call_output_view(call, index, rows, shape);
}

static stk_status read_row(stk_call *call, void *state)
{
    const arrays *source = state;
    int64_t record = stk_call_record(call);
    for (int32_t index = 0; index < source->count; index++) {
        const array *item = &source->items[index];
        if (item->offsets) {
            STKI_TRY(read_rows(call, index, item, record));
            continue;
        }
        const unsigned char *row =
            item->row_bytes > 0 ? item->data + record * item->row_bytes : NULL;
        stki_prefetch_row(row, item->row_bytes);
        STKI_TRY(stki_call_output_view(call, index, row, NULL));
    }
    return STK_OK;
}

static uint64_t fingerprint(void *state)
{
    const arrays *source = state;
    uint64_t hash = 0;
    for (const array *item = source->items; item < source->items + source->count; item++) {
        hash = stki_fingerprint_sampled(hash, item->data,
                                        (size_t)(item->row_bytes * count_rows(source, item)));
        if (item->offsets) {
            hash = stki_fingerprint_sampled(hash, item->offsets,
                                            (size_t)source->length * sizeof *item->offsets);
        }
    }
    return hash;
}

static int64_t label_of(void *state, int64_t record)
{
    const array *labels = ((const arrays *)state)->labels;
    switch (labels->dtype) {
    case STK_I64:
    case STK_U64:
        return ((const int64_t *)labels->data)[record];
    case STK_I32:
    case STK_U32:
        return ((const int32_t *)labels->data)[record];
    case STK_I16:
        return ((const int16_t *)labels->data)[record];
    case STK_U16:
        return ((const uint16_t *)labels->data)[record];
    case STK_I8:
        return labels->data[record] <= INT8_MAX ? labels->data[record] : -1;
    case STK_U8:
    case STK_BOOL:
        return labels->data[record];
    default:
        return -1;
    }
}

static void destroy(void *state)
{
    arrays *source = state;
    if (source->opts.destroy) {
        source->opts.destroy(source->opts.user);
    }
    stki_arena_free(&source->arena);
    free(source);
}

static stk_status check_offsets(const stk_field *field, const int64_t *offsets, int64_t length,
                                stki_failure *failure)
{
    if (field->ndim == 0 || field->shape[0] != STK_DIM_ANY) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" has offsets, so its first dimension must be STK_DIM_ANY",
                         field->name);
    }
    for (int64_t record = 0; record <= length; record++) {
        if (offsets[record] < (record > 0 ? offsets[record - 1] : 0)) {
            return stki_fail(failure, STK_E_INVALID,
                             "the offsets of \"%s\" fall at number %" PRId64, field->name, record);
        }
    }
    return STK_OK;
}

static stk_status add_array(arrays *source, const stk_field *field, const void *data,
                            stki_failure *failure)
{
    const int64_t *offsets =
        source->opts.offsets && source->length >= 0 ? source->opts.offsets[source->count] : NULL;
    stk_field row = *field;
    if (offsets) {
        STKI_TRY(check_offsets(field, offsets, source->length, failure));
        row.shape++;
        row.ndim--;
    }
    if (!stki_field_is_fixed(&row)) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" needs a fixed shape", field->name);
    }
    array *item = &source->items[source->count++];
    *item = (array){
        data, stki_shape_bytes(&row, row.shape), field->dtype, offsets, field->ndim, field->shape};
    int64_t bytes;
    if (!stki_multiply(item->row_bytes, count_rows(source, item), &bytes) || (!data && bytes > 0) ||
        (uintptr_t)data % stk_dtype_size(field->dtype) != 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "the array of \"%s\" is NULL, misaligned or too large", field->name);
    }
    if (field->ndim == 0 && strcmp(field->name, "label") == 0) {
        source->labels = item;
    }
    return STK_OK;
}

static stk_status add_arrays(arrays *source, const stk_field *const *fields,
                             const void *const *data, stki_failure *failure)
{
    if (!fields || !*fields || !data) {
        return stki_fail(failure, STK_E_INVALID, "there must be at least one field, with its data");
    }
    for (size_t index = 0; fields[index]; index++) {
        stk_field field;
        STKI_TRY(stki_field_copy(&field, fields[index], &source->arena, failure));
        STKI_TRY(add_array(source, &field, data[index], failure));
    }
    return STK_OK;
}

stk_dataset *stk_from_arrays(const stk_field *const *fields, const void *const *data,
                             int64_t length, const stk_arrays_opts *given)
{
    stki_failure failure;
    stk_arrays_opts opts;
    stk_status status = STKI_LOAD_OPTIONS(&opts, given, &failure);
    size_t count = 0;
    while (fields && fields[count]) {
        count++;
    }
    arrays *source = calloc(1, sizeof *source + count * sizeof *source->items);
    if (!source) {
        if (opts.destroy) {
            opts.destroy(opts.user);
        }
        (void)stki_fail_memory(&failure);
        return stki_ds_fail(NULL, "arrays", &failure);
    }
    source->opts = opts;
    source->length = length;
    if (status != STK_OK || add_arrays(source, fields, data, &failure) != STK_OK) {
        destroy(source);
        return stki_ds_fail(NULL, "arrays", &failure);
    }
    return stki_ds_source(&(stki_source){
        .stage = {.kind = "arrays",
                  .name = "read",
                  .outputs = fields,
                  .state = source,
                  .run = read_row,
                  .destroy = destroy},
        .length = length,
        .fingerprint = fingerprint,
        .label_of = source->labels ? label_of : NULL,
    });
}
