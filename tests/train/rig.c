#include "tests/train/rig.h"

#include <math.h>
#include <string.h>

const stk_pass_opts rig_pass = {sizeof rig_pass, .step = 7, .first_row = 1, .row_stride = 3};

float random_float(stki_random *random)
{
    return (float)(2 * stki_random_uniform(random) - 1);
}

static void *take(stki_arena *arena, int64_t count, size_t size)
{
    void *memory = stki_arena_zeroed(arena, (size_t)count + 1, size);
    REQUIRE(memory);
    return memory;
}

/* Filled with ones, which make NaN of a float and -1 of an integer. */
static void *add_field(sample_batch *batch, const char *name, stk_dtype dtype, int64_t rows,
                       int64_t ndim, const int64_t *row_shape)
{
    int64_t *shape = take(&batch->arena, ndim + 1, sizeof *shape);
    int64_t count = shape[0] = rows;
    for (int64_t axis = 0; axis < ndim; axis++) {
        count *= shape[axis + 1] = row_shape[axis];
    }
    stk_tensor *tensor = take(&batch->arena, 1, sizeof *tensor);
    *tensor = (stk_tensor){.struct_size = sizeof *tensor,
                           .name = stki_arena_text(&batch->arena, name),
                           .data = take(&batch->arena, count, stk_dtype_size(dtype)),
                           .shape = shape,
                           .bytes = (size_t)count * stk_dtype_size(dtype),
                           .ndim = (int32_t)ndim + 1,
                           .dtype = dtype};
    REQUIRE(batch->count < MOST_FIELDS);
    batch->fields[batch->count++] = tensor;
    return memset(tensor->data, 0xff, tensor->bytes);
}

static void add_floats(sample_batch *batch, const char *name, const stki_layer *like, bool positive,
                       stki_random *random)
{
    int64_t ndim = like ? like->info.ndim : 0;
    float *numbers = add_field(batch, name, STK_F32, batch->rows + batch->padding, ndim,
                               like ? like->info.shape : NULL);
    for (int64_t index = 0; index < batch->rows * (like ? stki_row_size(&like->shape) : 1);
         index++) {
        numbers[index] = positive ? fabsf(random_float(random)) : 2 * random_float(random);
    }
}

static int64_t *add_indices(sample_batch *batch, const char *name, int64_t limit,
                            stki_random *random)
{
    int64_t *numbers = add_field(batch, name, STK_I64, batch->rows + batch->padding, 0, NULL);
    for (int64_t row = 0; row < batch->rows; row++) {
        numbers[row] = stki_random_below(random, limit);
    }
    return numbers;
}

/* Short documents, and padding at the end of some rows. */
static void add_segments(sample_batch *batch, const stki_layer *layer, stki_random *random)
{
    int64_t steps = layer->shape.height;
    int32_t *segments =
        add_field(batch, "segments", STK_I32, batch->rows + batch->padding, 1, &steps);
    for (int64_t row = 0; row < batch->rows; row++) {
        int64_t used = row % 2 ? steps : stki_random_below(random, steps);
        for (int32_t step = 0, segment = 1; step < steps; step++) {
            segments[row * steps + step] = step < used ? segment : 0;
            segment += stki_random_below(random, 3) == 0;
        }
    }
}

static void add_steps(sample_batch *batch, const stk_net *net, const stki_layer *layer,
                      stki_random *random)
{
    const stki_shape *shape = &layer->shape;
    int64_t *lengths = NULL;
    if (layer->fields[STKI_FIELD_LENGTH].name) {
        lengths =
            add_indices(batch, layer->fields[STKI_FIELD_LENGTH].name, shape->height + 1, random);
        lengths[0] = 0;
        lengths[batch->rows - 1] = shape->height;
    }
    if (layer->fields[STKI_FIELD_SEGMENTS].name) {
        add_segments(batch, layer, random);
    }
    bool tokens = layer->kind == STKI_TOKEN_INPUT;
    int64_t vocabulary = tokens ? net->layers[layer->index + 1]->tensors[STKI_WEIGHT]->shape[0] : 0;
    void *data = add_field(batch, layer->info.name, tokens ? STK_I32 : STK_F32,
                           batch->rows + batch->padding, layer->info.ndim, layer->info.shape);
    for (int64_t row = 0; row < batch->rows; row++) {
        int64_t start = row * stki_row_size(shape);
        int64_t count = (lengths ? lengths[row] : shape->height) * shape->channels;
        for (int64_t index = start; index < start + count; index++) {
            if (tokens) {
                ((int32_t *)data)[index] = (int32_t)stki_random_below(random, vocabulary);
            } else {
                ((float *)data)[index] = 2 * random_float(random);
            }
        }
    }
}

static void add_sparse(sample_batch *batch, const stki_layer *layer, stki_random *random)
{
    const int64_t most_entries = 12;
    const stki_field *fields = layer->fields;
    int64_t rows = batch->rows + batch->padding;
    int64_t columns = layer->shape.channels * (layer->ignores_unknown ? 2 : 1);
    float *values =
        add_field(batch, fields[STKI_FIELD_DATA].name, STK_F32, rows * most_entries, 0, NULL);
    int32_t *indices =
        add_field(batch, fields[STKI_FIELD_INDICES].name, STK_I32, rows * most_entries, 0, NULL);
    int64_t *offsets =
        add_field(batch, fields[STKI_FIELD_OFFSETS].name, STK_I64, rows + 1, 0, NULL);
    offsets[0] = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        offsets[row + 1] = offsets[row] + (row == 1 ? 0 : stki_random_below(random, most_entries));
        for (int64_t entry = offsets[row]; entry < offsets[row + 1]; entry++) {
            values[entry] = random_float(random);
            indices[entry] = (int32_t)stki_random_below(random, columns);
        }
    }
}

static void add_targets(sample_batch *batch, const stki_layer *layer, stki_random *random)
{
    const char *name = layer->fields[STKI_FIELD_DATA].name;
    const stki_layer *scores = layer->inputs[0].from;
    if (layer->kind == STKI_TOKEN_LOSS) {
        const stki_shape *shape = &scores->shape;
        int32_t *targets =
            add_field(batch, name, STK_I32, batch->rows + batch->padding, 1, &shape->height);
        for (int64_t index = 0; index < batch->rows * shape->height; index++) {
            targets[index] = index % 5 == 3 ? STK_IGNORED_TARGET
                                            : (int32_t)stki_random_below(random, shape->channels);
        }
        return;
    }
    if (layer->kind != STKI_SOFTMAX_LOSS || strcmp(name, SOFT_LABELS) == 0) {
        add_floats(batch, name, scores, layer->kind != STKI_SQUARED_LOSS, random);
        return;
    }
    add_indices(batch, name, scores->shape.channels, random);
    if (strcmp(name, MIXED_LABELS) == 0) {
        add_indices(batch, "other_label", scores->shape.channels, random);
        add_floats(batch, "label_weight", NULL, true, random);
    }
}

static stk_net *build_well(const net_case *self)
{
    stk_net *net = build_case(self);
    if (stk_net_error(net)) {
        fail_msg("%s: %s", self->name, stk_net_error(net)->message);
    }
    return net;
}

sample_batch make_batch(const net_case *self, int64_t padding)
{
    sample_batch batch = {.rows = self->rows, .padding = padding};
    stki_random random = {stki_combine_text(1, self->name)};
    stk_net *net = build_well(self);
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        if (layer->kind == STKI_DENSE_INPUT) {
            add_floats(&batch, layer->info.name, layer, false, &random);
        } else if (layer->kind == STKI_SPARSE_INPUT) {
            add_sparse(&batch, layer, &random);
        } else if (layer->input_count == 0) {
            add_steps(&batch, net, layer, &random);
        } else if (stki_is_loss(layer)) {
            add_targets(&batch, layer, &random);
        }
    }
    stk_net_free(net);
    return batch;
}

const stk_tensor *field_of(const sample_batch *batch, const char *name)
{
    for (int index = 0; name && index < batch->count; index++) {
        if (strcmp(batch->fields[index]->name, name) == 0) {
            return batch->fields[index];
        }
    }
    return NULL;
}

stk_net *plan_case(const net_case *self, int64_t max_rows, const stk_plan_opts *opts)
{
    stk_net *net = build_well(self);
    assert_int_equal(stk_net_plan(net, max_rows, opts), STK_OK);
    stki_arena arena = {0};
    for (int32_t index = 0; index < net->tensor_count; index++) {
        const stki_weights *weights = net->tensors[index];
        stki_random random = {stki_combine_text(2, weights->tensor.name)};
        float *numbers = take(&arena, weights->count, sizeof *numbers);
        float scale = fminf(0.7F, 2 / sqrtf((float)weights->strides[0]));
        for (int64_t place = 0; place < weights->count; place++) {
            numbers[place] = scale * random_float(&random) + (weights->is_buffer ? 1.0F : 0);
        }
        net->backend->upload(net, weights->tensor.data, numbers, weights->tensor.bytes);
    }
    stki_arena_free(&arena);
    return net;
}

static void poison(stk_net *net, void *memory, size_t bytes)
{
    stki_arena arena = {0};
    net->backend->upload(net, memory, memset(take(&arena, (int64_t)bytes, 1), 0xff, bytes), bytes);
    stki_arena_free(&arena);
}

/* By what the layers have told the plan. */
static bool is_read_after(const stk_net *net, const stki_layer *value, const stki_layer *last_run)
{
    bool read = value->kept || value->applies_relu || value->needs.backward_reads_output;
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *user = net->layers[index];
        for (int32_t place = 0; place < user->input_count; place++) {
            read |= user->inputs[place].from == value &&
                    (index > last_run->index || user->needs.backward_reads_inputs);
        }
    }
    return read;
}

static _Thread_local const stki_backend *real_backend;

static void forward_and_poison(stk_net *net, const stki_layer *layer)
{
    real_backend->forward(net, layer);
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_layer *input = layer->inputs[place].from;
        if (input->output && !is_read_after(net, input, layer)) {
            poison(net, input->output,
                   (size_t)(net->rows * stki_row_size(&input->shape)) * sizeof(float));
        }
    }
}

static float *add_result(outcome *run, result_kind kind, int32_t index, const char *name,
                         int64_t count)
{
    REQUIRE(run->count < MOST_RESULTS);
    float *numbers = take(&run->arena, count, sizeof *numbers);
    run->results[run->count++] =
        (result){kind, index, stki_arena_text(&run->arena, name), count, numbers};
    return numbers;
}

static void collect(stk_net *net, outcome *run, bool trained)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        int64_t count = net->rows * stki_row_size(&layer->shape);
        if (layer->kept && !layer->applies_relu) {
            float *numbers = add_result(run, KEPT_VALUE, index, layer->info.name, count);
            assert_int_equal(stk_net_read(net, index, numbers, (size_t)count), STK_OK);
        }
        if (layer->kept && layer->input_count == 0 && trained) {
            float *numbers = add_result(run, INPUT_GRADIENT, index, layer->info.name, count);
            assert_int_equal(stk_net_read_gradient(net, index, numbers, (size_t)count), STK_OK);
        }
    }
    for (int32_t index = 0; index < net->tensor_count; index++) {
        const stki_weights *weights = net->tensors[index];
        const stk_tensor *tensor = weights->is_buffer ? &weights->tensor : &weights->gradient;
        if (weights->is_buffer || trained) {
            float *numbers = add_result(run, weights->is_buffer ? BUFFER : WEIGHT_GRADIENT, index,
                                        tensor->name, weights->count);
            net->backend->download(net, numbers, tensor->data, tensor->bytes);
        }
    }
}

outcome run_net(stk_net *net, const sample_batch *batch, int32_t mode, uint64_t flags)
{
    outcome run = {0};
    bool trains = mode == STK_PASS_TRAIN;
    poison(net, net->values, net->info.value_bytes);
    for (int32_t index = 0; trains && !flags && index < net->tensor_count; index++) {
        const stk_tensor *gradient = &net->tensors[index]->gradient;
        if (gradient->data) {
            poison(net, gradient->data, gradient->bytes);
        }
    }
    real_backend = net->backend;
    stki_backend poisoning = *real_backend;
    poisoning.forward = forward_and_poison;
    net->backend = &poisoning;
    if (stk_net_forward_tensors(net, batch->fields, batch->rows, mode, &rig_pass) != STK_OK ||
        (trains && stk_net_backward(net, flags) != STK_OK)) {
        fail_msg("%s", stk_net_error(net)->message);
    }
    net->backend = real_backend;
    run.totals = *stk_net_last_result(net);
    collect(net, &run, trains);
    return run;
}
