#include "lib/train/net/bind.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/train/net/graph.h"
#include "lib/train/net/numbers.h"

typedef struct binder {
    stk_net *net;
    stki_layer *layer;
    const stki_feed *feed;
    stki_failure *failure;
    const stk_tensor *tensor; /* the last one bound */
} binder;

static const stk_tensor *look_up(const stki_feed *feed, const char *name)
{
    if (feed->batch) {
        return stk_batch_field(feed->batch, name);
    }
    for (const stk_tensor *const *tensor = feed->tensors; *tensor; tensor++) {
        if ((*tensor)->name && strcmp((*tensor)->name, name) == 0) {
            return *tensor;
        }
    }
    return NULL;
}

/* Counts the numbers in `field`. Returns false unless the tensor is dense and row-major. */
static bool measure(const stk_tensor *tensor, stki_field *field)
{
    field->count = 1;
    bool dense = true;
    for (int32_t axis = tensor->ndim - 1; axis >= 0; axis--) {
        int64_t size = tensor->shape[axis];
        dense &= size >= 0 && (!tensor->strides || size <= 1 || field->count == 0 ||
                               tensor->strides[axis] == field->count);
        field->row_count = field->count;
        field->count = stki_multiply_capped(field->count, size);
    }
    return dense;
}

static stk_status bind_field(binder *self, int place, int64_t rows)
{
    stki_field *field = &self->layer->fields[place];
    const stk_tensor *tensor = look_up(self->feed, field->name);
    if (!tensor) {
        return stki_fail(self->failure, STK_E_INVALID, "the batch has no field '%s'", field->name);
    }
    if (tensor->struct_size < sizeof(stk_tensor) || stk_dtype_size(tensor->dtype) == 0 ||
        tensor->ndim < 1 || !tensor->shape || !measure(tensor, field) ||
        (!tensor->data && field->count > 0)) {
        return stki_fail(self->failure, STK_E_INVALID,
                         "the field '%s' must be a dense tensor with its struct_size, data, type "
                         "and shape, the rows first",
                         field->name);
    }
    if ((tensor->device == STK_DEVICE_CUDA) != (self->net->plan.device == STK_DEVICE_CUDA)) {
        return stki_fail(self->failure, STK_E_INVALID,
                         "the field '%s' is not on the device that the net runs on", field->name);
    }
    if (tensor->shape[0] < rows) {
        return stki_fail(self->failure, STK_E_INVALID,
                         "the field '%s' has %" PRId64 " rows, and %" PRId64 " are needed",
                         field->name, tensor->shape[0], rows);
    }
    field->data = tensor->data;
    field->dtype = tensor->dtype;
    self->tensor = tensor;
    const stki_backend *backend = self->net->backend;
    return backend->adopt ? backend->adopt(self->net, self->layer, place, self->feed->batch, tensor,
                                           self->failure)
                          : STK_OK;
}

static stk_status refuse_shape(const binder *self, const char *expected, const char *hint)
{
    const stk_tensor *tensor = self->tensor;
    char axes[128] = "1";
    size_t used = 0;
    for (int32_t axis = 1; axis < tensor->ndim && used < sizeof axes; axis++) {
        used += (size_t)snprintf(axes + used, sizeof axes - used, "%s%" PRId64, used ? "x" : "",
                                 tensor->shape[axis]);
    }
    return stki_fail(self->failure, STK_E_INVALID,
                     "a row of the field '%s' has the shape %s, but the layer takes %s%s",
                     tensor->name, axes, expected, hint);
}

static stk_status bind_scalars(binder *self, int place)
{
    STKI_TRY(bind_field(self, place, self->net->rows));
    return self->layer->fields[place].row_count == 1 ? STK_OK
                                                     : refuse_shape(self, "one number", "");
}

static stk_status bind_dense(binder *self)
{
    STKI_TRY(bind_field(self, STKI_FIELD_DATA, self->net->rows));
    const stki_shape *shape = &self->layer->shape;
    const int64_t *axes = self->tensor->shape + 1;
    bool same_count = self->layer->fields[STKI_FIELD_DATA].row_count == stki_row_size(shape);
    bool same_axes = shape->form != STKI_IMAGE || self->tensor->ndim != 4 ||
                     (axes[0] == shape->channels && axes[1] == shape->height);
    if (same_count && same_axes) {
        return STK_OK;
    }
    return refuse_shape(self, stki_describe_shape(shape).text,
                        same_count ? ", with the channels first" : "");
}

static stk_status bind_sparse(binder *self)
{
    const stki_field *fields = self->layer->fields;
    STKI_TRY(bind_field(self, STKI_FIELD_DATA, 0));
    STKI_TRY(bind_field(self, STKI_FIELD_INDICES, 0));
    STKI_TRY(bind_field(self, STKI_FIELD_OFFSETS, self->net->rows + 1));
    if (fields[STKI_FIELD_DATA].dtype != STK_F32 || fields[STKI_FIELD_INDICES].dtype != STK_I32 ||
        fields[STKI_FIELD_OFFSETS].dtype != STK_I64 ||
        fields[STKI_FIELD_DATA].count != fields[STKI_FIELD_INDICES].count) {
        return stki_fail(self->failure, STK_E_INVALID,
                         "sparse rows need f32 values, as many i32 indices, and i64 offsets");
    }
    return STK_OK;
}

/* A counting sort of the rows, longest first, which leaves each step's start behind. */
static void pack(stki_packing *packing, int64_t rows)
{
    int64_t *starts = packing->starts;
    memset(starts, 0, (size_t)(packing->longest + 1) * sizeof *starts);
    for (int64_t row = 0; row < rows; row++) {
        starts[packing->lengths[row]]++;
    }
    int64_t longer = 0;
    for (int64_t length = packing->longest; length >= 0; length--) {
        int64_t equal = starts[length];
        starts[length] = longer;
        longer += equal;
    }
    for (int64_t row = 0; row < rows; row++) {
        packing->rows[starts[packing->lengths[row]]++] = row;
    }
    /* Now starts[n] counts the rows with at least n steps. */
    starts[0] = 0;
    for (int64_t step = 1; step <= packing->longest; step++) {
        starts[step] += starts[step - 1];
    }
}

/* Leaves the field's data NULL if the layer or the batch has no segments. */
static stk_status bind_segments(binder *self, int64_t steps)
{
    stki_field *segments = &self->layer->fields[STKI_FIELD_SEGMENTS];
    segments->data = NULL;
    if (!segments->name || !look_up(self->feed, segments->name)) {
        return STK_OK;
    }
    STKI_TRY(bind_field(self, STKI_FIELD_SEGMENTS, self->net->rows));
    return segments->row_count == steps ? STK_OK : refuse_shape(self, "a number for each step", "");
}

static double segment_at(const stki_field *segments, int64_t row, int64_t step)
{
    return stki_number_at(segments, row * segments->row_count + step);
}

static stk_status drop_padding(const binder *self, int64_t row, int64_t *length)
{
    const stki_field *segments = &self->layer->fields[STKI_FIELD_SEGMENTS];
    while (*length > 0 && segment_at(segments, row, *length - 1) == 0) {
        --*length;
    }
    for (int64_t step = 0; step < *length; step++) {
        if (!(segment_at(segments, row, step) > 0)) {
            return stki_fail(self->failure, STK_E_DATA,
                             "row %" PRId64 " has the segment %.17g at step %" PRId64
                             ", but segments count from 1, and only a row's end may be padding",
                             row, segment_at(segments, row, step), step);
        }
    }
    return STK_OK;
}

static void mark_resets(const binder *self, stki_packing *packing)
{
    const stki_field *segments = &self->layer->fields[STKI_FIELD_SEGMENTS];
    for (int64_t place = 0; place < self->net->rows; place++) {
        int64_t row = packing->rows[place];
        for (int64_t step = 1; step < packing->lengths[row]; step++) {
            packing->resets[packing->starts[step] + place] =
                segments->data &&
                segment_at(segments, row, step) != segment_at(segments, row, step - 1);
        }
    }
}

static stk_status bind_steps(binder *self)
{
    const stki_shape *shape = &self->layer->shape;
    const stki_field *lengths = &self->layer->fields[STKI_FIELD_LENGTH];
    STKI_TRY(bind_field(self, STKI_FIELD_DATA, self->net->rows));
    int64_t steps = self->tensor->ndim >= 2 ? self->tensor->shape[1] : 1;
    if (self->layer->fields[STKI_FIELD_DATA].row_count !=
            stki_multiply_capped(steps, shape->channels) ||
        (!lengths->name && steps > shape->height)) {
        return refuse_shape(self, stki_describe_shape(shape).text,
                            shape->form == STKI_SEQUENCE ? " and limited length" : "");
    }
    if (lengths->name) {
        STKI_TRY(bind_scalars(self, STKI_FIELD_LENGTH));
    }
    STKI_TRY(bind_segments(self, steps));
    stki_packing *packing = shape->packing;
    int64_t most = stki_min(steps, shape->height);
    packing->longest = 0;
    for (int64_t row = 0; row < self->net->rows; row++) {
        double length = lengths->name ? stki_number_at(lengths, row) : (double)steps;
        if (!stki_is_index(length, most + 1)) {
            return stki_fail(self->failure, STK_E_DATA,
                             "row %" PRId64
                             " has the length %.17g, which is not from 0 to %" PRId64,
                             row, length, most);
        }
        packing->lengths[row] = (int64_t)length;
        if (self->layer->fields[STKI_FIELD_SEGMENTS].data) {
            STKI_TRY(drop_padding(self, row, &packing->lengths[row]));
        }
        packing->longest = stki_max(packing->longest, packing->lengths[row]);
    }
    pack(packing, self->net->rows);
    if (packing->resets) {
        mark_resets(self, packing);
    }
    return STK_OK;
}

static stk_status bind_step_targets(binder *self)
{
    const stki_layer *input = self->layer;
    while (input->input_count > 0) {
        input = input->inputs[0].from;
    }
    int64_t steps = input->fields[STKI_FIELD_DATA].row_count / input->shape.channels;
    STKI_TRY(bind_field(self, STKI_FIELD_DATA, self->net->rows));
    return self->layer->fields[STKI_FIELD_DATA].row_count == steps
               ? STK_OK
               : refuse_shape(self, "a target for each step of ", input->info.name);
}

static stk_status bind_loss(binder *self)
{
    stki_field *fields = self->layer->fields;
    const stki_shape *scores = &self->layer->inputs[0].from->shape;
    bool softmax = self->layer->kind == STKI_SOFTMAX_LOSS;
    fields[STKI_FIELD_OTHER_LABEL].data = NULL;
    STKI_TRY(bind_field(self, STKI_FIELD_DATA, self->net->rows));
    if (fields[STKI_FIELD_DATA].row_count == scores->channels) {
        return STK_OK;
    }
    if (!softmax || fields[STKI_FIELD_DATA].row_count != 1) {
        return refuse_shape(self, stki_describe_shape(scores).text, softmax ? ", or a class" : "");
    }
    if (look_up(self->feed, fields[STKI_FIELD_OTHER_LABEL].name)) {
        STKI_TRY(bind_scalars(self, STKI_FIELD_OTHER_LABEL));
        STKI_TRY(bind_scalars(self, STKI_FIELD_LABEL_WEIGHT));
    }
    return STK_OK;
}

stk_status stki_bind(stk_net *net, stki_layer *layer, const stki_feed *feed, stki_failure *failure)
{
    binder self = {.net = net, .layer = layer, .feed = feed, .failure = failure};
    switch (layer->kind) {
    case STKI_DENSE_INPUT:
        return bind_dense(&self);
    case STKI_SPARSE_INPUT:
        return bind_sparse(&self);
    case STKI_TOKEN_INPUT:
    case STKI_SEQUENCE_INPUT:
        return bind_steps(&self);
    case STKI_TOKEN_LOSS:
        return bind_step_targets(&self);
    default:
        return stki_is_loss(layer) ? bind_loss(&self) : STK_OK;
    }
}
