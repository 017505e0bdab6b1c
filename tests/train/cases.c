#include "tests/train/cases.h"

#include <string.h>

#include "lib/base/random.h"
#include "tests/support/support.h"

enum {
    VOCABULARY = 23
};

/* A kept value lives through the whole step, which would hide a layer that reads its input or its
 * output after the plan has given that memory away. So the layers under test work on copies. */
static stk_value copied(stk_net *net, stk_value value)
{
    return stk_net_concat(net, NULL, 1, &value, NULL);
}

static stk_value kept(stk_net *net, stk_value value)
{
    stk_net_keep(net, value);
    return copied(net, value);
}

static stk_value dense(stk_net *net, const net_case *self)
{
    return kept(net, stk_net_input(net, "x", self->shape[2] ? 3 : 1, self->shape, NULL));
}

#define LENGTHS(self)                                                                              \
    STK_OPTS(stk_input_opts, .length_field = (self)->fixed_length ? NULL : "length",               \
             .flags = (self)->packed ? STK_INPUT_SEGMENTS : 0)

static stk_value sequence(stk_net *net, const net_case *self)
{
    return kept(net,
                stk_net_sequence_input(net, "x", self->shape[0], self->shape[1], LENGTHS(self)));
}

static stk_value conv_of(stk_net *net, const net_case *self, stk_value input)
{
    return stk_net_conv(net, NULL, input, self->outputs, self->window,
                        STK_OPTS(stk_conv_opts, .stride = self->stride, .padding = self->padding,
                                 .dilation = self->dilation, .groups = self->groups,
                                 .flags = self->flags));
}

static stk_value conv(stk_net *net, const net_case *self)
{
    return conv_of(net, self, dense(net, self));
}

#define POOLING(self)                                                                              \
    STK_OPTS(stk_pool_opts, .stride = (self)->stride, .padding = (self)->padding,                  \
             .flags = (self)->flags)

static stk_value max_pool(stk_net *net, const net_case *self)
{
    return stk_net_max_pool(net, NULL, dense(net, self), self->window, POOLING(self));
}

static stk_value average_pool(stk_net *net, const net_case *self)
{
    return stk_net_average_pool(net, NULL, dense(net, self), self->window, POOLING(self));
}

static stk_value global_pool(stk_net *net, const net_case *self)
{
    return stk_net_global_average_pool(net, NULL, dense(net, self));
}

static stk_value lrn(stk_net *net, const net_case *self)
{
    return stk_net_lrn(net, NULL, dense(net, self), self->window,
                       STK_OPTS(stk_lrn_opts, .alpha = 1.5, .beta = self->setting, .k = 0.8));
}

static stk_value batch_norm(stk_net *net, const net_case *self)
{
    return stk_net_batch_norm(net, NULL, dense(net, self),
                              STK_OPTS(stk_batch_norm_opts, .momentum = self->setting));
}

static stk_value sigmoid_case(stk_net *net, const net_case *self)
{
    return stk_net_sigmoid(net, NULL, dense(net, self));
}

static stk_value tanh_case(stk_net *net, const net_case *self)
{
    return stk_net_tanh(net, NULL, dense(net, self));
}

static stk_value dropout(stk_net *net, const net_case *self)
{
    return stk_net_dropout(net, NULL, dense(net, self), self->setting, NULL);
}

static stk_value linear(stk_net *net, const net_case *self)
{
    return stk_net_linear(net, NULL, dense(net, self), self->outputs,
                          STK_OPTS(stk_layer_opts, .flags = self->flags));
}

static stk_value sparse_linear(stk_net *net, const net_case *self)
{
    stk_value input = stk_net_sparse_input(net, "x", self->shape[0],
                                           STK_OPTS(stk_input_opts, .flags = self->flags));
    return stk_net_linear(net, NULL, input, self->outputs, NULL);
}

static stk_value concat(stk_net *net, const net_case *self)
{
    stk_value input = dense(net, self);
    stk_value other =
        stk_net_input(net, "other", 3, SHAPE(2, self->shape[1], self->shape[2]), NULL);
    return stk_net_concat(net, NULL, 4,
                          (stk_value[]){input, other, conv_of(net, self, input), input}, NULL);
}

static stk_value add(stk_net *net, const net_case *self)
{
    stk_value input = dense(net, self);
    return stk_net_add(net, NULL, stk_net_add(net, NULL, input, input),
                       stk_net_tanh(net, NULL, input));
}

static stk_value lstm_of(stk_net *net, const net_case *self, stk_value input)
{
    return stk_net_lstm(net, NULL, input, self->outputs,
                        STK_OPTS(stk_layer_opts, .flags = self->flags));
}

static stk_value lstm(stk_net *net, const net_case *self)
{
    return stk_net_last_step(net, NULL,
                             kept(net, copied(net, lstm_of(net, self, sequence(net, self)))));
}

static stk_value text_classifier(stk_net *net, const net_case *self)
{
    stk_value value = stk_net_token_input(net, "x", self->shape[0], LENGTHS(self));
    value = stk_net_embedding(net, NULL, value, VOCABULARY, self->shape[1], NULL);
    value = stk_net_last_step(net, NULL, lstm_of(net, self, lstm_of(net, self, value)));
    stk_net_softmax_loss(net, NULL, stk_net_linear(net, NULL, value, 3, NULL), CLASS_LABELS, NULL);
    return STK_NO_VALUE;
}

static stk_value language_model(stk_net *net, const net_case *self)
{
    stk_value value = stk_net_token_input(net, "x", self->shape[0], LENGTHS(self));
    value = stk_net_embedding(net, NULL, value, VOCABULARY, self->shape[1], NULL);
    value =
        stk_net_linear(net, NULL, lstm_of(net, self, lstm_of(net, self, value)), VOCABULARY, NULL);
    if (self->keeps_scores) {
        stk_net_keep(net, value);
    }
    stk_net_token_loss(net, NULL, value, "targets", STK_OPTS(stk_loss_opts, .weight = 1.5));
    return STK_NO_VALUE;
}

static stk_value tagger(stk_net *net, const net_case *self)
{
    stk_value value = stk_net_linear(net, NULL, sequence(net, self), self->outputs,
                                     STK_OPTS(stk_layer_opts, .flags = self->flags));
    stk_net_token_loss(net, NULL, value, "targets", NULL);
    return STK_NO_VALUE;
}

/* Every layer that takes sequences, with most of them sharing their input. */
static stk_value sequence_graph(stk_net *net, const net_case *self)
{
    stk_value input = sequence(net, self);
    stk_value early = stk_net_last_step(net, NULL, input);
    stk_value parts[] = {lstm_of(net, self, input), stk_net_dropout(net, NULL, input, 0.3, NULL),
                         stk_net_batch_norm(net, NULL, input, NULL),
                         stk_net_relu(net, NULL, stk_net_linear(net, NULL, input, 4, NULL))};
    stk_value value = lstm_of(net, self, stk_net_concat(net, NULL, COUNT(parts), parts, NULL));
    value = stk_net_last_step(net, NULL, stk_net_add(net, NULL, value, parts[0]));
    return stk_net_concat(net, NULL, 2, (stk_value[]){value, early}, NULL);
}

/* Each layer finds its input's gradient already written, by the concatenation. */
static stk_value fan_out(stk_net *net, const net_case *self)
{
    const stk_pool_opts *same = STK_OPTS(stk_pool_opts, .stride = 1, .padding = 1);
    stk_value input = dense(net, self);
    stk_value strided = stk_net_conv(net, NULL, input, 3, 2, STK_OPTS(stk_conv_opts, .stride = 2));
    stk_net_squared_loss(net, NULL, stk_net_relu(net, NULL, strided), "strided",
                         STK_OPTS(stk_loss_opts, .weight = 0.5));
    stk_net_squared_loss(net, NULL, input, "flat", NULL);
    stk_value parts[] = {
        conv_of(net, self, input),
        stk_net_max_pool(net, NULL, input, 3, same),
        stk_net_average_pool(net, NULL, input, 3, same),
        stk_net_lrn(net, NULL, input, 3, STK_OPTS(stk_lrn_opts, .alpha = 1)),
        stk_net_batch_norm(net, NULL, input, NULL),
        stk_net_relu(net, NULL, input),
        stk_net_dropout(net, NULL, input, 0.5, NULL),
        input,
    };
    return stk_net_concat(net, NULL, COUNT(parts), parts, NULL);
}

/* No input gradient, a ReLU that cannot be fused, one after another, and a branch with no loss. */
static stk_value residual(stk_net *net, const net_case *self)
{
    stk_value first = conv_of(net, self, stk_net_input(net, "x", 3, self->shape, NULL));
    stk_value value = conv_of(net, self, stk_net_relu(net, NULL, first));
    stk_net_linear(net, "unused", value, 2, NULL);
    value = stk_net_relu(net, NULL, stk_net_batch_norm(net, NULL, value, NULL));
    value = stk_net_add(net, NULL, stk_net_relu(net, NULL, value), first);
    return stk_net_global_average_pool(net, NULL, stk_net_relu(net, NULL, value));
}

static stk_value softmax_on(stk_net *net, const net_case *self, const char *labels)
{
    stk_value scores = dense(net, self);
    stk_net_squared_loss(net, NULL, scores, "y", STK_OPTS(stk_loss_opts, .weight = 0.01));
    stk_net_softmax_loss(net, NULL, scores, labels, STK_OPTS(stk_loss_opts, .weight = 1.5));
    return STK_NO_VALUE;
}

static stk_value softmax(stk_net *net, const net_case *self)
{
    return softmax_on(net, self, CLASS_LABELS);
}

static stk_value mixed_softmax(stk_net *net, const net_case *self)
{
    return softmax_on(net, self, MIXED_LABELS);
}

static stk_value soft_softmax(stk_net *net, const net_case *self)
{
    return softmax_on(net, self, SOFT_LABELS);
}

static stk_value several_labels(stk_net *net, const net_case *self)
{
    stk_value scores = dense(net, self);
    stk_net_sigmoid_loss(net, NULL, scores, "labels", STK_OPTS(stk_loss_opts, .weight = 1.5));
    stk_net_squared_loss(net, NULL, scores, "y", STK_OPTS(stk_loss_opts, .weight = 0.01));
    return STK_NO_VALUE;
}

#define PEEPHOLES .flags = STK_LAYER_PEEPHOLES
#define PACKED .packed = true, .cpu_only = true

const net_case net_cases[] = {
    {"conv", conv, 3, {3, 7, 6}, .outputs = 5, .window = 3, .padding = 1},
    {"conv, relu", conv, 2, {5, 6, 7}, .outputs = 19, .window = 5, .padding = 2, .relu = true},
    {"conv, pointwise", conv, 3, {21, 4, 3}, .outputs = 37, .window = 1, .relu = true},
    {"conv, pointwise and deep", conv, 1, {512, 2, 3}, .outputs = 3, .window = 1},
    {"conv, pointwise groups", conv, 2, {6, 3, 3}, .outputs = 4, .window = 1, .groups = 2},
    {"conv, strided", conv, 2, {3, 15, 13}, .outputs = 7, .window = 7, .stride = 3, .padding = 2},
    {"conv, dilated groups",
     conv,
     2,
     {6, 9, 8},
     .outputs = 9,
     .window = 3,
     .padding = 1,
     .dilation = 2,
     .groups = 3,
     .flags = STK_LAYER_NO_BIAS,
     .relu = true},
    {"conv, deep and wide", conv, 1, {67, 3, 4}, .outputs = 70, .window = 3, .relu = true},
    {"conv, deep and strided", conv, 2, {45, 3, 5}, .outputs = 4, .window = 3, .stride = 2},
    {"conv, many tiles", conv, 5, {1, 38, 37}, .outputs = 3, .window = 2},
    {"conv, many strided tiles", conv, 9, {2, 33, 35}, .outputs = 1, .window = 3, .stride = 2},
    {"max pool", max_pool, 2, {19, 7, 8}, .window = 3, .stride = 2},
    {"max pool, rounded up",
     max_pool,
     3,
     {5, 8, 6},
     .window = 3,
     .stride = 2,
     .padding = 1,
     .flags = STK_LAYER_ROUND_UP},
    {"average pool", average_pool, 2, {19, 7, 8}, .window = 2},
    {"average pool, rounded up",
     average_pool,
     3,
     {5, 8, 6},
     .window = 3,
     .stride = 2,
     .padding = 1,
     .flags = STK_LAYER_ROUND_UP},
    {"global average pool", global_pool, 3, {18, 4, 5}, .relu = true},
    {"lrn", lrn, 2, {35, 6, 5}, .window = 5, .setting = 0.75},
    {"lrn, wider than its input", lrn, 2, {3, 2, 3}, .window = 9, .setting = 0.4},
    {"batch norm", batch_norm, 3, {19, 3, 4}, .setting = 0.3},
    {"batch norm, many chunks", batch_norm, 5, {7, 31, 33}, .relu = true},
    {"batch norm, vectors", batch_norm, 6, {5}, .relu = true},
    {"relu", dense, 3, {37}, .relu = true},
    {"sigmoid", sigmoid_case, 3, {37}, .relu = false},
    {"tanh", tanh_case, 2, {3, 4, 5}, .relu = false},
    {"dropout", dropout, 4, {3, 4, 5}, .setting = 0.4},
    {"linear", linear, 5, {3, 4, 2}, .outputs = 7, .relu = true},
    {"linear, deep and wide", linear, 2, {397}, .outputs = 131, .flags = STK_LAYER_NO_BIAS},
    {"linear, many rows", linear, 403, {5}, .outputs = 3, .relu = true},
    {"sparse linear", sparse_linear, 6, {31}, .outputs = 5, .relu = true},
    {"sparse linear, unknown columns",
     sparse_linear,
     9,
     {9000},
     .outputs = 3,
     .flags = STK_INPUT_IGNORE_UNKNOWN},
    {"concat", concat, 2, {3, 4, 5}, .outputs = 17, .window = 1},
    {"add", add, 2, {19, 2, 3}, .relu = true},
    {"lstm, fixed length", lstm, 3, {4, 5}, .outputs = 6, .fixed_length = true},
    {"lstm, one step", lstm, 3, {1, 5}, .outputs = 3, PEEPHOLES, .fixed_length = true},
    {"lstm, peepholes", lstm, 7, {6, 3}, .outputs = 19, PEEPHOLES},
    {"lstm, wide", lstm, 3, {3, 2}, .outputs = 67, PEEPHOLES},
    {"lstm, many rows", lstm, 270, {4, 2}, .outputs = 3, PEEPHOLES},
    {"text classifier", text_classifier, 6, {7, 5}, .outputs = 4, PEEPHOLES},
    {"sequence graph", sequence_graph, 5, {5, 3}, .outputs = 4},
    {"fan out", fan_out, 2, {4, 5, 4}, .outputs = 3, .window = 3, .padding = 1},
    {"residual", residual, 3, {2, 5, 4}, .outputs = 4, .window = 3, .padding = 1},
    {"softmax", softmax, 40, {11}, .relu = false},
    {"softmax, mixed labels", mixed_softmax, 30, {7}, .relu = false},
    {"softmax, soft labels", soft_softmax, 30, {9}, .relu = false},
    {"sigmoid loss", several_labels, 40, {2}, .relu = false},
    {"sigmoid loss, many labels", several_labels, 3, {75}, .relu = false},
    {"lstm, packed", lstm, 9, {7, 3}, .outputs = 19, PEEPHOLES, PACKED},
    {"lstm, many packed rows", lstm, 200, {4, 2}, .outputs = 3, PACKED, .fixed_length = true},
    {"language model", language_model, 6, {7, 5}, .outputs = 4, PACKED, .fixed_length = true},
    {"language model, kept", language_model, 6, {7, 5}, .outputs = 4, PACKED, .keeps_scores = true},
    {"token loss, wide input",
     tagger,
     3,
     {4, 70},
     .outputs = 5,
     .flags = STK_LAYER_NO_BIAS,
     .cpu_only = true},
    {"token loss, many steps", tagger, 120, {9, 3}, .outputs = 7, .cpu_only = true},
    {"token loss, many words", tagger, 2, {3, 2}, .outputs = 8501, .cpu_only = true},
};

const size_t net_case_count = COUNT(net_cases);

const net_case *find_case(const char *name)
{
    size_t index = 0;
    while (strcmp(net_cases[index].name, name) != 0) {
        index++;
        REQUIRE(index < net_case_count);
    }
    return &net_cases[index];
}

stk_net *build_case(const net_case *self)
{
    stk_net *net = stk_net_new();
    stk_value value = self->build(net, self);
    if (value != STK_NO_VALUE) {
        value = self->relu ? stk_net_relu(net, NULL, value) : value;
        stk_net_squared_loss(net, NULL, copied(net, value), "y", NULL);
    }
    return net;
}

static int32_t draw(stki_random *random, int32_t lowest, int32_t highest)
{
    return lowest + (int32_t)stki_random_below(random, highest - lowest + 1);
}

static void draw_images(stki_random *random, net_case *drawn, int64_t channels)
{
    int32_t span = drawn->dilation * (drawn->window - 1) + 1;
    int32_t least = span > 2 * drawn->padding ? span - 2 * drawn->padding : 1;
    drawn->rows = draw(random, 1, 3);
    drawn->shape[0] = channels;
    drawn->shape[1] = least + draw(random, 0, 5);
    drawn->shape[2] = least + draw(random, 0, 5);
}

net_case random_conv_case(uint64_t seed)
{
    stki_random random = {stki_mix(seed)};
    net_case drawn = {.name = "a random convolution", .build = conv};
    drawn.window = draw(&random, 1, 4);
    drawn.stride = draw(&random, 1, 3);
    drawn.padding = draw(&random, 0, 3);
    drawn.dilation = draw(&random, 1, 2);
    drawn.groups = draw(&random, 1, 2);
    drawn.outputs = drawn.groups * draw(&random, 1, 4);
    draw_images(&random, &drawn, drawn.groups * draw(&random, 1, 6));
    return drawn;
}

net_case random_pool_case(uint64_t seed)
{
    stki_random random = {stki_mix(seed)};
    net_case drawn = {
        .name = "a random pooling", .build = seed % 2 ? max_pool : average_pool, .dilation = 1};
    drawn.window = draw(&random, 1, 4);
    drawn.stride = draw(&random, 1, 4);
    drawn.padding = draw(&random, 0, drawn.window - 1);
    drawn.flags = draw(&random, 0, 1) ? STK_LAYER_ROUND_UP : 0;
    draw_images(&random, &drawn, draw(&random, 1, 20));
    return drawn;
}
