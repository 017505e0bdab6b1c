/* The built-in models, made with the public builders. docs/nets.md lists their shapes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "lib/train/net/net.h"

enum {
    IMAGE_AXES = 3,
    EMBEDDING_WIDTH = 128,
    LRN_SIZE = 5,
    LOSS_FLAGS = STK_MODEL_REGRESSION | STK_MODEL_MULTI_LABEL
};

typedef struct label {
    char text[64];
} label;

static label joined(const char *start, const char *end)
{
    label result;
    snprintf(result.text, sizeof result.text, "%.40s%.20s", start, end);
    return result;
}

static stk_value relu_of(stk_net *net, const char *name, stk_value value)
{
    return stk_net_relu(net, joined(name, ".relu").text, value);
}

static stk_value conv_relu(stk_net *net, const char *name, stk_value input, int64_t filters,
                           int32_t kernel, int32_t stride, int32_t padding)
{
    const stk_conv_opts *opts = STK_OPTS(stk_conv_opts, .stride = stride, .padding = padding);
    return relu_of(net, name, stk_net_conv(net, name, input, filters, kernel, opts));
}

static stk_value linear_relu(stk_net *net, const char *name, stk_value input, int64_t outputs)
{
    return relu_of(net, name, stk_net_linear(net, name, input, outputs, NULL));
}

static stk_value dropout(stk_net *net, const stk_model_opts *opts, const char *name,
                         stk_value input, double probability)
{
    return opts->flags & STK_MODEL_NO_DROPOUT
               ? input
               : stk_net_dropout(net, name, input, probability, NULL);
}

static stk_value dense_input(stk_net *net, const stk_model_opts *opts)
{
    return stk_net_input(net, opts->input_field, (int32_t)opts->ndim, opts->shape, NULL);
}

/* Caffe's pooling, with a stride of 2. */
#define HALVING(pad)                                                                               \
    STK_OPTS(stk_pool_opts, .stride = 2, .padding = (pad), .flags = STK_LAYER_ROUND_UP)

static stk_value mlp(stk_net *net, const stk_model_opts *opts)
{
    stk_value value =
        opts->flags & STK_MODEL_SPARSE
            ? stk_net_sparse_input(net, opts->input_field, opts->shape[0],
                                   STK_OPTS(stk_input_opts, .flags = STK_INPUT_IGNORE_UNKNOWN))
            : dense_input(net, opts);
    value = linear_relu(net, "fc1", value, opts->hidden);
    return stk_net_linear(net, "fc2", value, opts->classes, NULL);
}

static stk_value smallnet(stk_net *net, const stk_model_opts *opts)
{
    stk_value value = conv_relu(net, "conv1", dense_input(net, opts), 32, 5, 1, 2);
    value = stk_net_max_pool(net, "pool1", value, 3, HALVING(1));
    value = conv_relu(net, "conv2", value, 32, 5, 1, 2);
    value = stk_net_average_pool(net, "pool2", value, 3, HALVING(1));
    value = conv_relu(net, "conv3", value, 64, 3, 1, 1);
    value = stk_net_average_pool(net, "pool3", value, 3, HALVING(1));
    value = linear_relu(net, "fc1", value, 64);
    return stk_net_linear(net, "fc2", value, opts->classes, NULL);
}

static stk_value alexnet(stk_net *net, const stk_model_opts *opts)
{
    stk_value value = conv_relu(net, "conv1", dense_input(net, opts), 96, 11, 4, 1);
    value = stk_net_lrn(net, "norm1", value, LRN_SIZE, NULL);
    value = stk_net_max_pool(net, "pool1", value, 3, HALVING(0));
    value = conv_relu(net, "conv2", value, 256, 5, 1, 2);
    value = stk_net_lrn(net, "norm2", value, LRN_SIZE, NULL);
    value = stk_net_max_pool(net, "pool2", value, 3, HALVING(0));
    value = conv_relu(net, "conv3", value, 384, 3, 1, 1);
    value = conv_relu(net, "conv4", value, 384, 3, 1, 1);
    value = conv_relu(net, "conv5", value, 256, 3, 1, 1);
    value = stk_net_max_pool(net, "pool5", value, 3, HALVING(0));
    value = dropout(net, opts, "drop6", linear_relu(net, "fc6", value, 4096), 0.5);
    value = dropout(net, opts, "drop7", linear_relu(net, "fc7", value, 4096), 0.5);
    return stk_net_linear(net, "fc8", value, opts->classes, NULL);
}

typedef struct inception_block {
    const char *name;
    int64_t single, reduce3, filters3, reduce5, filters5, pooled;
    const char *pool_after;
} inception_block;

static stk_value branch(stk_net *net, const inception_block *block, const char *suffix,
                        stk_value input, int64_t filters, int32_t kernel)
{
    return conv_relu(net, joined(block->name, suffix).text, input, filters, kernel, 1, kernel / 2);
}

static stk_value inception(stk_net *net, const inception_block *block, stk_value input)
{
    stk_value branches[4];
    branches[0] = branch(net, block, ".conv1", input, block->single, 1);
    branches[1] = branch(net, block, ".reduce3", input, block->reduce3, 1);
    branches[1] = branch(net, block, ".conv3", branches[1], block->filters3, 3);
    branches[2] = branch(net, block, ".reduce5", input, block->reduce5, 1);
    branches[2] = branch(net, block, ".conv5", branches[2], block->filters5, 5);
    branches[3] = stk_net_max_pool(net, joined(block->name, ".pool").text, input, 3,
                                   STK_OPTS(stk_pool_opts, .stride = 1, .padding = 1));
    branches[3] = branch(net, block, ".project", branches[3], block->pooled, 1);
    return stk_net_concat(net, block->name, STKI_COUNT(branches), branches, NULL);
}

static stk_value googlenet(stk_net *net, const stk_model_opts *opts)
{
    static const inception_block blocks[] = {
        {"inception3a", 64, 96, 128, 16, 32, 32, NULL},
        {"inception3b", 128, 128, 192, 32, 96, 64, "pool3"},
        {"inception4a", 192, 96, 208, 16, 48, 64, NULL},
        {"inception4b", 160, 112, 224, 24, 64, 64, NULL},
        {"inception4c", 128, 128, 256, 24, 64, 64, NULL},
        {"inception4d", 112, 144, 288, 32, 64, 64, NULL},
        {"inception4e", 256, 160, 320, 32, 128, 128, "pool4"},
        {"inception5a", 256, 160, 320, 32, 128, 128, NULL},
        {"inception5b", 384, 192, 384, 48, 128, 128, NULL},
    };
    stk_value value = conv_relu(net, "conv1", dense_input(net, opts), 64, 7, 2, 3);
    value = stk_net_max_pool(net, "pool1", value, 3, HALVING(0));
    value = conv_relu(net, "reduce2", value, 64, 1, 1, 0);
    value = conv_relu(net, "conv2", value, 192, 3, 1, 1);
    value = stk_net_max_pool(net, "pool2", value, 3, HALVING(0));
    for (size_t index = 0; index < STKI_COUNT(blocks); index++) {
        value = inception(net, &blocks[index], value);
        if (blocks[index].pool_after) {
            value = stk_net_max_pool(net, blocks[index].pool_after, value, 3, HALVING(0));
        }
    }
    value = dropout(net, opts, "drop", stk_net_global_average_pool(net, "pool5", value), 0.4);
    return stk_net_linear(net, "fc", value, opts->classes, NULL);
}

static stk_value conv_norm(stk_net *net, label conv, label norm, stk_value input, int64_t filters,
                           int32_t kernel, int32_t stride)
{
    const stk_conv_opts *opts = STK_OPTS(stk_conv_opts, .stride = stride, .padding = kernel / 2,
                                         .flags = STK_LAYER_NO_BIAS);
    stk_value value = stk_net_conv(net, conv.text, input, filters, kernel, opts);
    return stk_net_batch_norm(net, norm.text, value, NULL);
}

static stk_value residual(stk_net *net, const char *name, stk_value input, int64_t filters,
                          int32_t stride)
{
    stk_value value =
        conv_norm(net, joined(name, ".conv1"), joined(name, ".bn1"), input, filters, 3, stride);
    value = stk_net_relu(net, joined(name, ".relu1").text, value);
    value = conv_norm(net, joined(name, ".conv2"), joined(name, ".bn2"), value, filters, 3, 1);
    if (stride != 1) {
        input = conv_norm(net, joined(name, ".downsample.0"), joined(name, ".downsample.1"), input,
                          filters, 1, stride);
    }
    value = stk_net_add(net, joined(name, ".add").text, value, input);
    return stk_net_relu(net, joined(name, ".relu2").text, value);
}

static stk_value resnet18(stk_net *net, const stk_model_opts *opts)
{
    static const char *const stages[] = {"layer1", "layer2", "layer3", "layer4"};
    int64_t filters = 64;
    stk_value value =
        conv_norm(net, (label){"conv1"}, (label){"bn1"}, dense_input(net, opts), filters, 7, 2);
    value = stk_net_relu(net, "relu", value);
    value = stk_net_max_pool(net, "maxpool", value, 3,
                             STK_OPTS(stk_pool_opts, .stride = 2, .padding = 1));
    for (size_t stage = 0; stage < STKI_COUNT(stages); stage++, filters *= 2) {
        value = residual(net, joined(stages[stage], ".0").text, value, filters, stage ? 2 : 1);
        value = residual(net, joined(stages[stage], ".1").text, value, filters, 1);
    }
    value = stk_net_global_average_pool(net, "avgpool", value);
    return stk_net_linear(net, "fc", value, opts->classes, NULL);
}

static stk_value two_lstms(stk_net *net, const stk_model_opts *opts, uint64_t input_flags,
                           uint64_t lstm_flags)
{
    const stk_layer_opts *lstm_opts = STK_OPTS(stk_layer_opts, .flags = lstm_flags);
    stk_value value = stk_net_token_input(
        net, opts->input_field, opts->shape[0],
        STK_OPTS(stk_input_opts, .length_field = opts->length_field, .flags = input_flags));
    value = stk_net_embedding(net, "embedding", value, opts->vocabulary, EMBEDDING_WIDTH, NULL);
    value = stk_net_lstm(net, "lstm1", value, opts->hidden, lstm_opts);
    return stk_net_lstm(net, "lstm2", value, opts->hidden, lstm_opts);
}

static stk_value lstm(stk_net *net, const stk_model_opts *opts)
{
    stk_value value = two_lstms(net, opts, 0, STK_LAYER_PEEPHOLES);
    return stk_net_linear(net, "fc", stk_net_last_step(net, "last", value), opts->classes, NULL);
}

static stk_value lstm_lm(stk_net *net, const stk_model_opts *opts)
{
    stk_value value = two_lstms(net, opts, STK_INPUT_SEGMENTS, 0);
    return stk_net_linear(net, "fc", value, opts->vocabulary, NULL);
}

typedef struct recipe {
    const char *name;
    stk_value (*build)(stk_net *net, const stk_model_opts *opts);
    const char *input_field;
    int64_t ndim;
    int64_t shape[IMAGE_AXES];
    int64_t classes;
    int64_t hidden;
    int64_t vocabulary;
} recipe;

static const recipe recipes[] = {
    {"mlp", mlp, "data", 1, {784}, 10, 256, 0},
    {"smallnet", smallnet, "image", IMAGE_AXES, {3, 32, 32}, 10, 0, 0},
    {"alexnet", alexnet, "image", IMAGE_AXES, {3, 227, 227}, 1000, 0, 0},
    {"googlenet", googlenet, "image", IMAGE_AXES, {3, 224, 224}, 1000, 0, 0},
    {"resnet18", resnet18, "image", IMAGE_AXES, {3, 224, 224}, 1000, 0, 0},
    {"lstm", lstm, "tokens", 1, {100}, 2, 256, 30000},
    {"lstm-lm", lstm_lm, "tokens", 1, {128}, 0, 256, 50257},
};

const char *stk_net_model_name(int32_t index)
{
    return index >= 0 && (size_t)index < STKI_COUNT(recipes) ? recipes[index].name : NULL;
}

static stk_status complete(const recipe *model, stk_model_opts *opts, stki_failure *failure)
{
    bool by_step = model->build == lstm_lm;
    uint64_t allowed = STK_MODEL_NO_DROPOUT | (by_step ? 0 : LOSS_FLAGS) |
                       (model->build == mlp ? STK_MODEL_SPARSE : 0);
    if (opts->flags & ~allowed) {
        return stki_fail(failure, STK_E_INVALID, "the flags 0x%" PRIx64 " do not apply to %s",
                         opts->flags & ~allowed, model->name);
    }
    if ((opts->flags & LOSS_FLAGS) == LOSS_FLAGS) {
        return stki_fail(failure, STK_E_INVALID,
                         "STK_MODEL_REGRESSION and STK_MODEL_MULTI_LABEL exclude each other");
    }
    if (!opts->shape && opts->ndim == 0) {
        opts->shape = model->shape;
        opts->ndim = model->ndim;
    }
    bool any_axes = model->build == mlp && !(opts->flags & STK_MODEL_SPARSE);
    if (!opts->shape || opts->ndim != (any_axes ? (int32_t)opts->ndim : model->ndim)) {
        return stki_fail(failure, STK_E_INVALID, "%s needs a shape with %s", model->name,
                         model->ndim == 1 ? "one axis" : "channels, height and width");
    }
    opts->input_field = opts->input_field ? opts->input_field : model->input_field;
    opts->label_field = opts->label_field ? opts->label_field : by_step ? "targets" : "label";
    if (!opts->classes) {
        opts->classes = opts->flags & STK_MODEL_REGRESSION ? 1 : model->classes;
    }
    opts->hidden = opts->hidden ? opts->hidden : model->hidden;
    opts->vocabulary = opts->vocabulary ? opts->vocabulary : model->vocabulary;
    if (by_step && opts->classes && opts->classes != opts->vocabulary) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s predicts its %" PRId64 " tokens, so it cannot have %" PRId64
                         " classes",
                         model->name, opts->vocabulary, opts->classes);
    }
    return STK_OK;
}

static void add_layers(stk_net *net, const recipe *model, const stk_model_opts *opts)
{
    stk_value output = model->build(net, opts);
    if (model->build == lstm_lm) {
        stk_net_token_loss(net, "loss", output, opts->label_field, NULL);
    } else if (opts->flags & STK_MODEL_REGRESSION) {
        stk_net_squared_loss(net, "loss", output, opts->label_field, NULL);
    } else if (opts->flags & STK_MODEL_MULTI_LABEL) {
        stk_net_sigmoid_loss(net, "loss", output, opts->label_field, NULL);
    } else {
        stk_net_softmax_loss(net, "loss", output, opts->label_field, NULL);
    }
}

static stk_status build(stk_net *net, const char *model, const stk_model_opts *given,
                        stki_failure *failure)
{
    stk_model_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    for (size_t index = 0; model && index < STKI_COUNT(recipes); index++) {
        if (strcmp(recipes[index].name, model) == 0) {
            STKI_TRY(complete(&recipes[index], &opts, failure));
            add_layers(net, &recipes[index], &opts);
            return STK_OK;
        }
    }
    return stki_fail(failure, STK_E_INVALID,
                     "there is no model '%s'; there are mlp, smallnet, alexnet, googlenet, "
                     "resnet18, lstm and lstm-lm",
                     model ? model : "");
}

stk_net *stk_net_model(const char *model, const stk_model_opts *opts)
{
    stk_net *net = stk_net_new();
    stki_failure failure;
    if (build(net, model, opts, &failure) != STK_OK) {
        stki_net_report(net, NULL, &failure);
    }
    return net;
}
