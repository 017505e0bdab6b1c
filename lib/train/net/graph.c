/* A net's life, and the bookkeeping of adding a layer. */
#include "lib/train/net/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/options.h"
#include "lib/train/net/plan.h"

/* Far beyond any machine, and small enough that sums of sizes in bytes cannot overflow. */
#define MOST_NUMBERS (INT64_C(1) << 48)

enum {
    NAME_SIZE = 256
};

static const char *const kind_names[STKI_LAYER_KINDS] = {
    [STKI_DENSE_INPUT] = "input",
    [STKI_SPARSE_INPUT] = "sparse_input",
    [STKI_TOKEN_INPUT] = "token_input",
    [STKI_SEQUENCE_INPUT] = "sequence_input",
    [STKI_CONV] = "conv",
    [STKI_MAX_POOL] = "max_pool",
    [STKI_AVERAGE_POOL] = "average_pool",
    [STKI_LRN] = "lrn",
    [STKI_BATCH_NORM] = "batch_norm",
    [STKI_RELU] = "relu",
    [STKI_SIGMOID] = "sigmoid",
    [STKI_TANH] = "tanh",
    [STKI_DROPOUT] = "dropout",
    [STKI_FLATTEN] = "flatten",
    [STKI_LINEAR] = "linear",
    [STKI_SPARSE_LINEAR] = "sparse_linear",
    [STKI_CONCAT] = "concat",
    [STKI_ADD] = "add",
    [STKI_EMBEDDING] = "embedding",
    [STKI_LSTM] = "lstm",
    [STKI_LAST_STEP] = "last_step",
    [STKI_SOFTMAX_LOSS] = "softmax_loss",
    [STKI_SQUARED_LOSS] = "squared_loss",
    [STKI_SIGMOID_LOSS] = "sigmoid_loss",
    [STKI_TOKEN_LOSS] = "token_loss",
};

/* Nothing writes to a net that has failed. */
static const stk_net no_memory_net = {
    .phase = STKI_FAILED,
    .error = (stk_error *)&stki_error_no_memory,
    .info = {.struct_size = sizeof(stk_net_info), .kernels = ""},
    .result = {.struct_size = sizeof(stk_net_result)},
};

stk_net *stk_net_new(void)
{
    stk_net *net = calloc(1, sizeof *net);
    if (!net) {
        return (stk_net *)&no_memory_net;
    }
    net->info = no_memory_net.info;
    net->result = no_memory_net.result;
    return net;
}

void stk_net_free(stk_net *net)
{
    if (!net || net == &no_memory_net) {
        return;
    }
    stki_plan_release(net);
    stk_error_free(net->error);
    stki_arena_free(&net->arena);
    free(net->layers);
    free(net->tensors);
    free(net);
}

const stk_error *stk_net_error(const stk_net *net)
{
    return net->error;
}

stk_status stki_net_report(stk_net *net, const char *layer_name, const stki_failure *failure)
{
    if (net->phase == STKI_FAILED) {
        return net->error->status;
    }
    stk_error_free(net->error);
    net->error = stki_error_new(failure, layer_name, NULL, -1);
    if (net->phase == STKI_BUILDING) {
        net->phase = STKI_FAILED;
    }
    return net->error->status;
}

stki_layer *stki_net_layer(const stk_net *net, stk_value value)
{
    return value >= 0 && value < net->layer_count ? net->layers[value] : NULL;
}

stk_value stk_net_find(const stk_net *net, const char *name)
{
    for (stk_value value = 0; name && value < net->layer_count; value++) {
        if (strcmp(net->layers[value]->info.name, name) == 0) {
            return value;
        }
    }
    return STK_NO_VALUE;
}

stki_shape_phrase stki_describe_shape(const stki_shape *shape)
{
    stki_shape_phrase described;
    char *text = described.text;
    const size_t size = sizeof described.text;
    if (shape->form == STKI_IMAGE) {
        snprintf(text, size, "an image of %" PRId64 "x%" PRId64 "x%" PRId64, shape->channels,
                 shape->height, shape->width);
    } else if (shape->form == STKI_TOKENS) {
        snprintf(text, size, "a row of up to %" PRId64 " tokens", shape->height);
    } else {
        const char *noun = shape->form == STKI_VECTOR     ? "vector"
                           : shape->form == STKI_SEQUENCE ? "sequence"
                                                          : "sparse row";
        snprintf(text, size, "a %s of width %" PRId64, noun, shape->channels);
    }
    return described;
}

void *stki_draft_take(stki_draft *draft, size_t count, size_t size)
{
    if (!stki_draft_ok(draft)) {
        return NULL;
    }
    void *memory = stki_arena_zeroed(&draft->net->arena, count, size);
    if (!memory) {
        (void)stki_fail_memory(&draft->failure);
    }
    return memory;
}

static const char *join(stki_draft *draft, const char *start, const char *end)
{
    char *text = stki_draft_take(draft, strlen(start) + strlen(end) + 1, 1);
    if (!text) {
        return "";
    }
    stpcpy(stpcpy(text, start), end);
    return text;
}

static void name_layer(stki_draft *draft, const char *name)
{
    stki_layer *layer = draft->layer;
    char picked[NAME_SIZE];
    for (int number = 1; !name; number++) {
        snprintf(picked, sizeof picked, "%s%d", layer->info.kind, number);
        name = stk_net_find(draft->net, picked) == STK_NO_VALUE ? picked : NULL;
    }
    layer->info.name = join(draft, name, "");
    STKI_DEMAND(draft, *name, "the name of a %s layer is empty", layer->info.kind);
    STKI_DEMAND(draft, stk_net_find(draft->net, name) == STK_NO_VALUE,
                "another layer has this name");
}

static void connect(stki_draft *draft, const stk_value *inputs, int32_t count, unsigned forms)
{
    stki_layer *layer = draft->layer;
    layer->inputs = stki_draft_take(draft, (size_t)count, sizeof *layer->inputs);
    for (int32_t place = 0; layer->inputs && place < count; place++) {
        stki_layer *from = stki_net_layer(draft->net, inputs[place]);
        if (!from || from->shape.form == STKI_NOTHING) {
            STKI_DEMAND(draft, false, "its input, %d, is not a value of this net", inputs[place]);
            return;
        }
        STKI_DEMAND(draft, from->shape.form & forms, "a layer of kind %s cannot take '%s', %s",
                    layer->info.kind, from->info.name, stki_describe_shape(&from->shape).text);
        layer->inputs[layer->input_count++].from = from;
        layer->shape = layer->inputs[0].from->shape;
    }
}

void stki_draft_begin(stki_draft *draft, stk_net *net, stki_layer_kind kind, const char *name,
                      const stk_value *inputs, int32_t input_count, unsigned forms)
{
    draft->net = net;
    draft->failure.status = STK_OK;
    draft->spare = (stki_layer){.info.name = name};
    STKI_DEMAND(draft, net->phase == STKI_BUILDING, "no layer can be added after planning");
    stki_layer *layer = stki_draft_take(draft, 1, sizeof *layer);
    draft->layer = layer ? layer : &draft->spare;
    if (!layer) {
        return;
    }
    layer->kind = kind;
    layer->index = net->layer_count;
    layer->info = (stk_layer_info){.struct_size = sizeof layer->info, .kind = kind_names[kind]};
    layer->first_parameter = net->parameters.count;
    name_layer(draft, name);
    if (input_count > 0) {
        connect(draft, inputs, input_count, forms);
    }
}

void stki_draft_options(stki_draft *draft, void *loaded, size_t size, const void *given)
{
    memset(loaded, 0, size);
    if (stki_draft_ok(draft)) {
        stki_load_options(loaded, size, given, &draft->failure);
    }
}

void stki_draft_flags(stki_draft *draft, uint64_t flags, uint64_t allowed)
{
    STKI_DEMAND(draft, !(flags & ~allowed), "the flags 0x%" PRIx64 " do not apply to this layer",
                flags & ~allowed);
}

void stki_draft_size(stki_draft *draft, const char *what, int64_t size)
{
    STKI_DEMAND(draft, size >= 1 && size <= STKI_LARGEST_SIDE,
                "%s must be from 1 to %d, not %" PRId64, what, STKI_LARGEST_SIDE, size);
}

void stki_draft_field(stki_draft *draft, int place, const char *name, const char *suffix)
{
    STKI_DEMAND(draft, name && *name, "it needs the name of a field");
    draft->layer->fields[place].name = join(draft, name ? name : "", suffix);
}

static void shape_tensor(stki_weights *weights, const int64_t *shape)
{
    int32_t ndim = 0;
    while (ndim < STKI_MOST_AXES && shape[ndim] != 0) {
        ndim++;
    }
    weights->count = 1;
    for (int32_t axis = ndim - 1; axis >= 0; axis--) {
        weights->shape[axis] = shape[axis];
        weights->strides[axis] = weights->count;
        weights->count = stki_multiply_capped(weights->count, shape[axis]);
    }
    weights->tensor = (stk_tensor){
        .struct_size = sizeof(stk_tensor),
        .shape = weights->shape,
        .strides = weights->strides,
        .bytes = (size_t)weights->count * sizeof(float),
        .ndim = ndim,
        .dtype = STK_F32,
    };
}

void stki_draft_tensor(stki_draft *draft, int place, stki_tensor_spec spec)
{
    stk_net *net = draft->net;
    stki_weights *weights = stki_draft_take(draft, 1, sizeof *weights);
    if (!weights) {
        return;
    }
    stki_flat *flat = spec.is_buffer ? &net->buffers : &net->parameters;
    *weights = (stki_weights){
        .offset = flat->count, .is_buffer = spec.is_buffer, .fill = spec.fill, .scale = spec.scale};
    shape_tensor(weights, spec.shape);
    weights->tensor.name = join(draft, draft->layer->info.name, spec.suffix);
    STKI_DEMAND(draft, weights->count < MOST_NUMBERS - flat->count, "it has too many parameters");
    if (!STKI_RESERVE(net->tensors, net->tensor_capacity, net->tensor_count + 1)) {
        (void)stki_fail_memory(&draft->failure);
    }
    if (stki_draft_ok(draft)) {
        flat->count += (int64_t)stki_align_up((size_t)weights->count, STKI_TENSOR_ALIGNMENT);
        net->tensors[net->tensor_count++] = weights;
        draft->layer->tensors[place] = weights;
        draft->layer->info.parameters += spec.is_buffer ? 0 : weights->count;
    }
}

static void publish_shape(stki_layer *layer)
{
    const stki_shape *shape = &layer->shape;
    int64_t *axes = layer->public_shape;
    int64_t ndim = 0;
    if (shape->packing) {
        axes[ndim++] = shape->height;
    }
    if (shape->form != STKI_TOKENS && shape->form != STKI_NOTHING) {
        axes[ndim++] = shape->channels;
    }
    if (shape->form == STKI_IMAGE) {
        axes[ndim++] = shape->height;
        axes[ndim++] = shape->width;
    }
    layer->info.shape = axes;
    layer->info.ndim = ndim;
}

stk_value stki_draft_end(stki_draft *draft)
{
    stk_net *net = draft->net;
    stki_layer *layer = draft->layer;
    const stki_shape *shape = &layer->shape;
    STKI_DEMAND(draft,
                stki_multiply_capped(stki_multiply_capped(shape->channels, shape->height),
                                     shape->width) <= STKI_LARGEST_SIDE,
                "its output, %s, is too large", stki_describe_shape(shape).text);
    if (stki_draft_ok(draft) &&
        !STKI_RESERVE(net->layers, net->layer_capacity, net->layer_count + 1)) {
        (void)stki_fail_memory(&draft->failure);
    }
    if (!stki_draft_ok(draft)) {
        stki_net_report(net, layer->info.name, &draft->failure);
        return STK_NO_VALUE;
    }
    publish_shape(layer);
    net->info.parameters += layer->info.parameters;
    net->layers[net->layer_count] = layer;
    return net->layer_count++;
}

stk_value stki_net_flattened(stk_net *net, stk_value input, const char *user)
{
    const stki_layer *from = stki_net_layer(net, input);
    if (!from || from->shape.form != STKI_IMAGE) {
        return input;
    }
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s.flatten", user ? user : "");
    bool usable = user && stk_net_find(net, name) == STK_NO_VALUE;
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_FLATTEN, usable ? name : NULL, &input, 1, STKI_IMAGE);
    draft.layer->shape = (stki_shape){STKI_VECTOR, stki_row_size(&from->shape), 1, 1, NULL};
    return stki_draft_end(&draft);
}

void stk_net_keep(stk_net *net, stk_value value)
{
    stki_layer *layer = stki_net_layer(net, value);
    stki_failure failure;
    if (net->phase != STKI_BUILDING) {
        (void)stki_fail(&failure, STK_E_INVALID, "values must be kept before planning");
    } else if (!layer || !(layer->shape.form & STKI_NUMBERS)) {
        (void)stki_fail(&failure, STK_E_INVALID, "only a vector, image or sequence can be kept");
    } else {
        layer->kept = true;
        return;
    }
    stki_net_report(net, layer ? layer->info.name : NULL, &failure);
}
