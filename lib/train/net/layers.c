/* Builders of the layers between the inputs and the losses: their checks, shapes and tensors. */
#include <inttypes.h>
#include <math.h>

#include "lib/base/arith.h"
#include "lib/train/net/graph.h"

enum {
    /* A place in a window must fit in 16 bits. */
    LARGEST_WINDOW = 256,
    LARGEST_LRN_SIZE = 4095,
    LSTM_GATES = 4,
    LSTM_PEEPHOLES = 3
};

static const float embedding_scale = 0.1F;

static int64_t or_default(int64_t given, int64_t otherwise)
{
    return given != 0 ? given : otherwise;
}

static double or_default_real(double given, double otherwise)
{
    return given != 0 ? given : otherwise;
}

static float scale_for(int64_t inputs)
{
    return 1 / sqrtf((float)stki_max(inputs, 1));
}

static void add_weight_and_bias(stki_draft *draft, int64_t outputs, int64_t inputs, int64_t kernel,
                                uint64_t flags)
{
    stki_draft_flags(draft, flags, STK_LAYER_NO_BIAS);
    int64_t fan_in = stki_multiply_capped(inputs, kernel ? kernel * kernel : 1);
    stki_draft_size(draft, "the weights of one output", fan_in);
    stki_draft_tensor(draft, STKI_WEIGHT,
                      (stki_tensor_spec){.suffix = ".weight",
                                         .shape = {outputs, inputs, kernel, kernel},
                                         .fill = STKI_FILL_UNIFORM,
                                         .scale = scale_for(fan_in)});
    if (!(flags & STK_LAYER_NO_BIAS)) {
        stki_draft_tensor(draft, STKI_BIAS,
                          (stki_tensor_spec){.suffix = ".bias", .shape = {outputs}});
    }
    draft->layer->shape.channels = outputs;
}

/* How many windows fit along a side; 0 if none does. */
static int64_t count_windows(const stki_layer *layer, int64_t side, int64_t window, bool round_up)
{
    int64_t stride = layer->window.stride;
    int64_t padding = layer->window.padding;
    int64_t room = side + 2 * padding - (layer->window.dilation * (window - 1) + 1);
    room += round_up ? stride - 1 : 0;
    if (room < 0) {
        return 0;
    }
    int64_t last = room / stride;
    /* Rounding up must not add a window that starts past the input. */
    return round_up && last * stride >= side + padding ? last : last + 1;
}

static void slide_window(stki_draft *draft, bool round_up)
{
    stki_layer *layer = draft->layer;
    stki_draft_size(draft, "the window", layer->window.height);
    stki_draft_size(draft, "the stride", layer->window.stride);
    stki_draft_size(draft, "the dilation", layer->window.dilation);
    STKI_DEMAND(draft, layer->window.padding >= 0, "the padding must not be negative");
    if (!stki_draft_ok(draft)) {
        return;
    }
    int64_t height = count_windows(layer, layer->shape.height, layer->window.height, round_up);
    int64_t width = count_windows(layer, layer->shape.width, layer->window.width, round_up);
    STKI_DEMAND(draft, height > 0 && width > 0,
                "a window of %" PRId64 " with padding %" PRId64 " does not fit in '%s', %s",
                layer->window.dilation * (layer->window.height - 1) + 1, layer->window.padding,
                layer->inputs[0].from->info.name, stki_describe_shape(&layer->shape).text);
    layer->shape.height = height;
    layer->shape.width = width;
}

stk_value stk_net_conv(stk_net *net, const char *name, stk_value input, int64_t filters,
                       int32_t kernel, const stk_conv_opts *opts)
{
    stki_draft draft;
    stk_conv_opts conv;
    stki_draft_begin(&draft, net, STKI_CONV, name, &input, 1, STKI_IMAGE);
    STKI_DRAFT_OPTIONS(&draft, &conv, opts);
    stki_layer *layer = draft.layer;
    int64_t groups = or_default(conv.groups, 1);
    int64_t channels = layer->shape.channels;
    layer->window.height = layer->window.width = kernel;
    layer->window.stride = or_default(conv.stride, 1);
    layer->window.padding = conv.padding;
    layer->window.dilation = or_default(conv.dilation, 1);
    layer->window.groups = groups;
    stki_draft_size(&draft, "the filters", filters);
    stki_draft_size(&draft, "the groups", groups);
    STKI_DEMAND(&draft, channels % groups == 0 && filters % groups == 0,
                "%" PRId64 " groups do not divide both %" PRId64 " channels and %" PRId64
                " filters",
                groups, channels, filters);
    slide_window(&draft, false);
    if (stki_draft_ok(&draft)) {
        stki_draft_size(&draft, "the filters times their area",
                        stki_multiply_capped(filters, (int64_t)kernel * kernel));
        add_weight_and_bias(&draft, filters, channels / groups, kernel, conv.flags);
    }
    return stki_draft_end(&draft);
}

static stk_value add_pool(stk_net *net, stki_layer_kind kind, const char *name, stk_value input,
                          int32_t window, const stk_pool_opts *opts)
{
    stki_draft draft;
    stk_pool_opts pool;
    stki_draft_begin(&draft, net, kind, name, &input, 1, STKI_IMAGE);
    STKI_DRAFT_OPTIONS(&draft, &pool, opts);
    stki_draft_flags(&draft, pool.flags, STK_LAYER_ROUND_UP);
    STKI_DEMAND(&draft, window >= 1 && window <= LARGEST_WINDOW,
                "the window must be from 1 to %d, not %d", LARGEST_WINDOW, window);
    STKI_DEMAND(&draft, pool.padding < window, "the padding must be less than the window");
    stki_layer *layer = draft.layer;
    layer->window.height = layer->window.width = window;
    layer->window.stride = or_default(pool.stride, window);
    layer->window.padding = pool.padding;
    layer->window.dilation = layer->window.groups = 1;
    slide_window(&draft, pool.flags & STK_LAYER_ROUND_UP);
    return stki_draft_end(&draft);
}

stk_value stk_net_max_pool(stk_net *net, const char *name, stk_value input, int32_t window,
                           const stk_pool_opts *opts)
{
    return add_pool(net, STKI_MAX_POOL, name, input, window, opts);
}

stk_value stk_net_average_pool(stk_net *net, const char *name, stk_value input, int32_t window,
                               const stk_pool_opts *opts)
{
    return add_pool(net, STKI_AVERAGE_POOL, name, input, window, opts);
}

stk_value stk_net_global_average_pool(stk_net *net, const char *name, stk_value input)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_AVERAGE_POOL, name, &input, 1, STKI_IMAGE);
    stki_layer *layer = draft.layer;
    layer->window.height = layer->shape.height;
    layer->window.width = layer->shape.width;
    layer->window.stride = layer->window.dilation = layer->window.groups = 1;
    slide_window(&draft, false);
    return stki_draft_end(&draft);
}

stk_value stk_net_lrn(stk_net *net, const char *name, stk_value input, int32_t size,
                      const stk_lrn_opts *opts)
{
    stki_draft draft;
    stk_lrn_opts lrn;
    stki_draft_begin(&draft, net, STKI_LRN, name, &input, 1, STKI_IMAGE);
    STKI_DRAFT_OPTIONS(&draft, &lrn, opts);
    STKI_DEMAND(&draft, size % 2 == 1 && size <= LARGEST_LRN_SIZE,
                "the size must be odd and from 1 to %d, not %d", LARGEST_LRN_SIZE, size);
    STKI_DEMAND(&draft,
                lrn.alpha >= 0 && lrn.beta >= 0 && lrn.k >= 0 &&
                    isfinite(lrn.alpha + lrn.beta + lrn.k),
                "alpha, beta and k must be positive and finite");
    draft.layer->lrn.size = size;
    draft.layer->lrn.alpha = (float)or_default_real(lrn.alpha, 1e-4);
    draft.layer->lrn.beta = (float)or_default_real(lrn.beta, 0.75);
    draft.layer->lrn.k = (float)or_default_real(lrn.k, 1);
    return stki_draft_end(&draft);
}

stk_value stk_net_batch_norm(stk_net *net, const char *name, stk_value input,
                             const stk_batch_norm_opts *opts)
{
    static const stki_tensor_spec tensors[] = {
        [STKI_WEIGHT] = {.suffix = ".weight", .scale = 1},
        [STKI_BIAS] = {.suffix = ".bias"},
        [STKI_RUNNING_MEAN] = {.suffix = ".running_mean", .is_buffer = true},
        [STKI_RUNNING_VARIANCE] = {.suffix = ".running_var", .scale = 1, .is_buffer = true},
    };
    stki_draft draft;
    stk_batch_norm_opts norm;
    stki_draft_begin(&draft, net, STKI_BATCH_NORM, name, &input, 1, STKI_NUMBERS);
    STKI_DRAFT_OPTIONS(&draft, &norm, opts);
    STKI_DEMAND(&draft, norm.epsilon >= 0 && isfinite(norm.epsilon),
                "epsilon must be positive and finite");
    STKI_DEMAND(&draft, norm.momentum >= 0 && norm.momentum <= 1,
                "the momentum must be between 0 and 1");
    draft.layer->norm.epsilon = or_default_real(norm.epsilon, 1e-5);
    draft.layer->norm.momentum = or_default_real(norm.momentum, 0.1);
    for (int place = 0; place < (int)STKI_COUNT(tensors); place++) {
        stki_tensor_spec spec = tensors[place];
        spec.shape[0] = draft.layer->shape.channels;
        stki_draft_tensor(&draft, place, spec);
    }
    return stki_draft_end(&draft);
}

static stk_value add_activation(stk_net *net, stki_layer_kind kind, const char *name,
                                stk_value input)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, kind, name, &input, 1, STKI_NUMBERS);
    return stki_draft_end(&draft);
}

stk_value stk_net_relu(stk_net *net, const char *name, stk_value input)
{
    stk_value output = add_activation(net, STKI_RELU, name, input);
    const stki_layer *from = output != STK_NO_VALUE ? net->layers[input] : NULL;
    if (from && (from->kind == STKI_CONV || from->kind == STKI_LINEAR ||
                 from->kind == STKI_SPARSE_LINEAR)) {
        /* He's initialisation, which keeps the signal's size through a deep stack of ReLUs. */
        stki_weights *weight = from->tensors[STKI_WEIGHT];
        weight->scale = sqrtf(6) * scale_for(weight->strides[0]);
    }
    return output;
}

stk_value stk_net_sigmoid(stk_net *net, const char *name, stk_value input)
{
    return add_activation(net, STKI_SIGMOID, name, input);
}

stk_value stk_net_tanh(stk_net *net, const char *name, stk_value input)
{
    return add_activation(net, STKI_TANH, name, input);
}

/* For a layer that has none so far. */
static void refuse_options(stki_draft *draft, const stk_layer_opts *opts)
{
    stk_layer_opts loaded;
    STKI_DRAFT_OPTIONS(draft, &loaded, opts);
    stki_draft_flags(draft, loaded.flags, 0);
}

stk_value stk_net_dropout(stk_net *net, const char *name, stk_value input, double probability,
                          const stk_layer_opts *opts)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_DROPOUT, name, &input, 1, STKI_NUMBERS);
    refuse_options(&draft, opts);
    STKI_DEMAND(&draft, probability >= 0 && probability < 1,
                "the probability must be at least 0 and less than 1, not %g", probability);
    draft.layer->drop_probability = probability;
    return stki_draft_end(&draft);
}

stk_value stk_net_linear(stk_net *net, const char *name, stk_value input, int64_t outputs,
                         const stk_layer_opts *opts)
{
    input = stki_net_flattened(net, input, name);
    const stki_layer *from = stki_net_layer(net, input);
    bool sparse = from && from->shape.form == STKI_SPARSE;
    stki_draft draft;
    stk_layer_opts linear;
    stki_draft_begin(&draft, net, sparse ? STKI_SPARSE_LINEAR : STKI_LINEAR, name, &input, 1,
                     STKI_VECTOR | STKI_SEQUENCE | STKI_SPARSE);
    STKI_DRAFT_OPTIONS(&draft, &linear, opts);
    stki_draft_size(&draft, "the outputs", outputs);
    add_weight_and_bias(&draft, outputs, draft.layer->shape.channels, 0, linear.flags);
    if (sparse) {
        draft.layer->shape.form = STKI_VECTOR;
    }
    return stki_draft_end(&draft);
}

/* Demands that the inputs be alike, but perhaps for their channels. Returns the sum of those. */
static int64_t match_inputs(stki_draft *draft, bool same_channels)
{
    const stki_layer *layer = draft->layer;
    int64_t channels = 0;
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_layer *first = layer->inputs[0].from;
        const stki_layer *other = layer->inputs[place].from;
        const stki_shape *left = &first->shape;
        const stki_shape *right = &other->shape;
        STKI_DEMAND(draft,
                    left->form == right->form && left->height == right->height &&
                        left->width == right->width &&
                        (!same_channels || left->channels == right->channels),
                    "'%s' is %s, but '%s' is %s", first->info.name, stki_describe_shape(left).text,
                    other->info.name, stki_describe_shape(right).text);
        STKI_DEMAND(draft, left->packing == right->packing,
                    "'%s' and '%s' come from different inputs, so their lengths may differ",
                    first->info.name, other->info.name);
        channels += right->channels;
    }
    return channels;
}

stk_value stk_net_concat(stk_net *net, const char *name, int32_t count, const stk_value *inputs,
                         const stk_layer_opts *opts)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_CONCAT, name, inputs, inputs ? count : 0, STKI_NUMBERS);
    refuse_options(&draft, opts);
    STKI_DEMAND(&draft, inputs && count > 0, "it needs at least one input");
    draft.layer->shape.channels = match_inputs(&draft, false);
    return stki_draft_end(&draft);
}

stk_value stk_net_add(stk_net *net, const char *name, stk_value left, stk_value right)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_ADD, name, (stk_value[]){left, right}, 2, STKI_NUMBERS);
    match_inputs(&draft, true);
    return stki_draft_end(&draft);
}

stk_value stk_net_embedding(stk_net *net, const char *name, stk_value tokens, int64_t vocabulary,
                            int64_t width, const stk_layer_opts *opts)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_EMBEDDING, name, &tokens, 1, STKI_TOKENS);
    refuse_options(&draft, opts);
    stki_draft_size(&draft, "the vocabulary", vocabulary);
    stki_draft_size(&draft, "the width", width);
    stki_draft_tensor(&draft, STKI_WEIGHT,
                      (stki_tensor_spec){.suffix = ".weight",
                                         .shape = {vocabulary, width},
                                         .fill = STKI_FILL_UNIFORM,
                                         .scale = embedding_scale});
    draft.layer->shape.form = STKI_SEQUENCE;
    draft.layer->shape.channels = width;
    return stki_draft_end(&draft);
}

stk_value stk_net_lstm(stk_net *net, const char *name, stk_value input, int64_t hidden,
                       const stk_layer_opts *opts)
{
    stki_draft draft;
    stk_layer_opts lstm;
    stki_draft_begin(&draft, net, STKI_LSTM, name, &input, 1, STKI_SEQUENCE);
    STKI_DRAFT_OPTIONS(&draft, &lstm, opts);
    stki_draft_flags(&draft, lstm.flags, STK_LAYER_PEEPHOLES);
    stki_draft_size(&draft, "the hidden width", hidden);
    int64_t gates = stki_multiply_capped(hidden, LSTM_GATES);
    stki_draft_size(&draft, "four times the hidden width", gates);
    stki_tensor_spec matrix = {.suffix = ".weight_ih",
                               .shape = {gates, draft.layer->shape.channels},
                               .fill = STKI_FILL_UNIFORM,
                               .scale = scale_for(hidden)};
    stki_draft_tensor(&draft, STKI_WEIGHT, matrix);
    matrix.suffix = ".weight_hh";
    matrix.shape[1] = hidden;
    stki_draft_tensor(&draft, STKI_RECURRENT, matrix);
    /* With its forget gates open at first, the gradient reaches early steps. */
    stki_draft_tensor(
        &draft, STKI_BIAS,
        (stki_tensor_spec){
            .suffix = ".bias", .shape = {gates}, .fill = STKI_FILL_FORGET_GATE, .scale = 1});
    if (lstm.flags & STK_LAYER_PEEPHOLES) {
        stki_draft_tensor(
            &draft, STKI_PEEPHOLE,
            (stki_tensor_spec){.suffix = ".peephole", .shape = {LSTM_PEEPHOLES, hidden}});
    }
    draft.layer->shape.channels = hidden;
    return stki_draft_end(&draft);
}

stk_value stk_net_last_step(stk_net *net, const char *name, stk_value input)
{
    stki_draft draft;
    stki_draft_begin(&draft, net, STKI_LAST_STEP, name, &input, 1, STKI_SEQUENCE);
    draft.layer->shape = (stki_shape){STKI_VECTOR, draft.layer->shape.channels, 1, 1, NULL};
    return stki_draft_end(&draft);
}
