/* Building and planning: shapes, the models, and what wrong use is told. */
#include <string.h>

#include "tests/train/rig.h"

#define NO_TRAINING STK_OPTS(stk_plan_opts, .flags = STK_PLAN_NO_TRAINING, .threads = 1)

static void expect_parameters(const char *model, int64_t hidden, int64_t expected)
{
    stk_net *net = stk_net_model(model, STK_OPTS(stk_model_opts, .hidden = hidden));
    assert_null(stk_net_error(net));
    assert_int_equal(stk_net_describe(net)->parameters, expected);
    stk_net_free(net);
}

static void the_models_have_the_published_parameter_counts(void **state)
{
    (void)state;
    expect_parameters("mlp", 0, 785 * 256 + 257 * 10);
    expect_parameters("smallnet", 0, 149674);
    expect_parameters("alexnet", 0, 62378344);
    expect_parameters("googlenet", 0, 6998552);
    expect_parameters("resnet18", 0, 11689512);
    expect_parameters("lstm", 0, 4761602);
    expect_parameters("lstm", 512, 7256066);
    expect_parameters("lstm", 1280, 24176642);
    expect_parameters("lstm-lm", 0, 50257 * (128 + 257) + 1024 * (128 + 257 + 256 + 257));
    assert_string_equal(stk_net_model_name(5), "lstm");
    assert_string_equal(stk_net_model_name(6), "lstm-lm");
    assert_null(stk_net_model_name(7));
}

static void expect_image(const char *model, const char *layer, int64_t channels, int64_t side)
{
    stk_net *net = stk_net_model(model, NULL);
    const int64_t *shape;
    assert_int_equal(stk_net_shape(net, stk_net_find(net, layer), &shape), 3);
    assert_memory_equal(shape, SHAPE(channels, side, side), 3 * sizeof *shape);
    stk_net_free(net);
}

static int64_t pooled_side(int64_t side, int32_t window, int32_t stride, int32_t padding,
                           uint64_t flags)
{
    stk_net *net = stk_net_new();
    stk_value value = stk_net_max_pool(
        net, NULL, stk_net_input(net, "x", 3, SHAPE(1, side, side), NULL), window,
        STK_OPTS(stk_pool_opts, .stride = stride, .padding = padding, .flags = flags));
    int64_t pooled = value == STK_NO_VALUE ? 0 : stk_net_layer_at(net, value)->shape[1];
    stk_net_free(net);
    return pooled;
}

static void windows_give_the_published_sizes(void **state)
{
    (void)state;
    expect_image("smallnet", "pool1", 32, 17);
    expect_image("smallnet", "pool3", 64, 5);
    expect_image("alexnet", "conv1", 96, 55);
    expect_image("alexnet", "pool5", 256, 6);
    expect_image("googlenet", "pool1", 64, 56);
    expect_image("googlenet", "inception4e", 832, 14);
    expect_image("resnet18", "layer4.0.downsample.1", 512, 7);
    assert_int_equal(pooled_side(112, 3, 2, 0, 0), 55);
    assert_int_equal(pooled_side(112, 3, 2, 0, STK_LAYER_ROUND_UP), 56);
    assert_int_equal(pooled_side(3, 2, 2, 1, STK_LAYER_ROUND_UP), 2);
    assert_int_equal(pooled_side(2, 3, 2, 0, STK_LAYER_ROUND_UP), 1);
    assert_int_equal(pooled_side(2, 3, 2, 0, 0), 0);
}

/* The values of a net to make mistakes on. */
enum {
    IMAGE,
    VECTOR,
    TOKENS,
    SEQUENCE,
    OTHER_SEQUENCE
};

static stk_net *playground(void)
{
    stk_net *net = stk_net_new();
    stk_net_input(net, "image", 3, SHAPE(6, 8, 8), NULL);
    stk_net_input(net, "vector", 1, SHAPE(5), NULL);
    stk_net_token_input(net, "tokens", 9, NULL);
    stk_net_sequence_input(net, "steps", 9, 4, NULL);
    assert_int_equal(stk_net_sequence_input(net, "others", 9, 4, NULL), OTHER_SEQUENCE);
    return net;
}

/* The first error must stay, through later builders and planning. */
static void expect_failed(stk_net *net, stk_status status, const char *text)
{
    assert_int_equal(stk_net_relu(net, "later", IMAGE), STK_NO_VALUE);
    assert_int_equal(stk_net_plan(net, 1, NO_TRAINING), status);
    assert_int_equal(stk_net_backward(net, 0), status);
    assert_error(stk_net_error(net), status, text);
    assert_null(stk_net_parameters(net));
    stk_net_free(net);
}

#define EXPECT_MISTAKE(call, text)                                                                 \
    do {                                                                                           \
        stk_net *net = playground();                                                               \
        call;                                                                                      \
        expect_failed(net, STK_E_INVALID, text);                                                   \
    } while (0)

static void a_wrong_shape_names_the_layer(void **state)
{
    (void)state;
    EXPECT_MISTAKE(stk_net_conv(net, "c", IMAGE, 4, 9, NULL),
                   "c: a window of 9 with padding 0 does not fit in 'image', an image of 6x8x8");
    EXPECT_MISTAKE(stk_net_conv(net, "c", VECTOR, 4, 1, NULL),
                   "c: a layer of kind conv cannot take");
    EXPECT_MISTAKE(stk_net_conv(net, NULL, IMAGE, 4, 3, STK_OPTS(stk_conv_opts, .groups = 3)),
                   "conv1: 3 groups do not divide");
    EXPECT_MISTAKE(stk_net_add(net, "sum", IMAGE, VECTOR),
                   "sum: 'image' is an image of 6x8x8, but 'vector' is a vector of width 5");
    EXPECT_MISTAKE(stk_net_add(net, "sum", SEQUENCE, OTHER_SEQUENCE), "their lengths may differ");
    EXPECT_MISTAKE(stk_net_concat(net, "both", 2,
                                  (stk_value[]){IMAGE, stk_net_max_pool(net, "p", IMAGE, 2, NULL)},
                                  NULL),
                   "both: 'image' is an image of 6x8x8, but 'p' is an image of 6x4x4");
    EXPECT_MISTAKE(stk_net_lstm(net, "l", TOKENS, 4, NULL), "'tokens', a row of up to 9 tokens");
    EXPECT_MISTAKE(stk_net_softmax_loss(net, "loss", SEQUENCE, "label", NULL), "loss: ");
    EXPECT_MISTAKE(
        stk_net_softmax_loss(net, NULL, stk_net_linear(net, NULL, VECTOR, 1, NULL), "label", NULL),
        "at least two classes");
    expect_failed(
        stk_net_model("alexnet", STK_OPTS(stk_model_opts, .shape = SHAPE(1, 28, 28), .ndim = 3)),
        STK_E_INVALID, "pool5: a window of 3");
}

static void a_wrong_setting_names_the_layer(void **state)
{
    (void)state;
    EXPECT_MISTAKE(stk_net_relu(net, "image", IMAGE), "image: another layer has this name");
    EXPECT_MISTAKE(stk_net_relu(net, "r", 77), "r: its input, 77, is not a value");
    EXPECT_MISTAKE(stk_net_conv(net, "c", IMAGE, 0, 3, NULL), "c: the filters must be from 1");
    EXPECT_MISTAKE(stk_net_conv(net, "c", IMAGE, 1, 3, STK_OPTS(stk_conv_opts, .stride = -1)),
                   "c: the stride");
    EXPECT_MISTAKE(
        stk_net_conv(net, "c", IMAGE, 1, 1, STK_OPTS(stk_conv_opts, .padding = INT32_MAX)),
        "is too large");
    EXPECT_MISTAKE(stk_net_max_pool(net, "p", IMAGE, 2, STK_OPTS(stk_pool_opts, .padding = 2)),
                   "p: the padding must be less");
    EXPECT_MISTAKE(stk_net_lrn(net, "n", IMAGE, 4, NULL), "n: the size must be odd");
    EXPECT_MISTAKE(stk_net_dropout(net, "d", IMAGE, 1, NULL), "d: the probability");
    EXPECT_MISTAKE(stk_net_linear(net, "f", IMAGE, 2, STK_OPTS(stk_layer_opts, .flags = 4)),
                   "f: the flags 0x4");
    EXPECT_MISTAKE(stk_net_linear(net, "f", VECTOR, INT64_MAX, NULL), "f: the outputs");
    EXPECT_MISTAKE(stk_net_lstm(net, "l", SEQUENCE, INT64_MIN, NULL), "l: the hidden width");
    EXPECT_MISTAKE(stk_net_embedding(net, "e", TOKENS, INT32_MAX, INT32_MAX, NULL),
                   "too many parameters");
    EXPECT_MISTAKE(stk_net_concat(net, "none", 0, NULL, NULL), "none: it needs at least one input");
    const stk_layer_opts no_bias = {sizeof no_bias, STK_LAYER_NO_BIAS};
    EXPECT_MISTAKE(stk_net_dropout(net, "d", IMAGE, 0.5, &no_bias), "flags");
    EXPECT_MISTAKE(stk_net_concat(net, "c", 1, (stk_value[]){IMAGE}, &no_bias), "flags");
    EXPECT_MISTAKE(stk_net_embedding(net, "e", TOKENS, 2, 2, &no_bias), "flags");
    EXPECT_MISTAKE(stk_net_input(net, NULL, 0, NULL, NULL), "the name of a field");
    EXPECT_MISTAKE(stk_net_input(net, "x", 3, NULL, NULL), "x: it needs a shape");
    EXPECT_MISTAKE(stk_net_keep(net, TOKENS), "tokens: only a vector, image or sequence");
    expect_failed(stk_net_model("vgg", NULL), STK_E_INVALID, "no model 'vgg'; there are mlp");
    expect_failed(stk_net_model("smallnet", STK_OPTS(stk_model_opts, .shape = SHAPE(9), .ndim = 1)),
                  STK_E_INVALID, "channels, height and width");
}

static void expect_unplanned(stk_net *net, int64_t rows, const stk_plan_opts *opts,
                             stk_status status, const char *text)
{
    assert_int_equal(stk_net_plan(net, rows, opts), status);
    expect_failed(net, status, text);
}

static void a_wrong_plan_says_why(void **state)
{
    (void)state;
    expect_unplanned(stk_net_new(), 1, NULL, STK_E_INVALID, "no layers");
    expect_unplanned(playground(), 1, NULL, STK_E_INVALID, "no loss");
    expect_unplanned(playground(), 0, NO_TRAINING, STK_E_INVALID, "rows of a batch");
    expect_unplanned(playground(), INT64_MAX, NO_TRAINING, STK_E_INVALID, "rows of a batch");
    expect_unplanned(playground(), 1, STK_OPTS(stk_plan_opts, .threads = -1), STK_E_INVALID,
                     "threads");
    expect_unplanned(playground(), 1, STK_OPTS(stk_plan_opts, .flags = 64), STK_E_INVALID, "flags");
    expect_unplanned(stk_net_model("mlp", STK_OPTS(stk_model_opts, .hidden = 1 << 24)), 1 << 30,
                     NULL, STK_E_NOMEM, "MB at a batch of 1073741824");
}

static void expect_refusal(stk_net *net, stk_status status, const char *text)
{
    assert_int_equal(status, STK_E_INVALID);
    assert_error(stk_net_error(net), STK_E_INVALID, text);
}

static void a_wrong_call_is_refused_and_the_net_goes_on(void **state)
{
    (void)state;
    static float numbers[48];
    stk_tensor image = {.struct_size = sizeof image,
                        .name = "x",
                        .data = numbers,
                        .shape = SHAPE(2, 4, 2, 3),
                        .ndim = 4,
                        .dtype = STK_F32};
    const stk_tensor *const fields[] = {&image, NULL};
    stk_net *net = stk_net_new();
    stk_value input = stk_net_input(net, "x", 3, SHAPE(3, 4, 2), NULL);
    stk_net_softmax_loss(net, "loss", stk_net_linear(net, "fc", input, 3, NULL), "label", NULL);
    assert_int_equal(stk_net_plan(net, 3, NULL), STK_OK);
#define FORWARD(rows, mode) stk_net_forward_tensors(net, fields, rows, mode, NULL)
    expect_refusal(net, stk_net_plan(net, 3, NULL), "planned already");
    assert_int_equal(stk_net_relu(net, "late", input), STK_NO_VALUE);
    assert_error(stk_net_error(net), STK_E_INVALID, "late: no layer can be added after planning");
    expect_refusal(net, stk_net_forward(net, NULL, STK_PASS_TRAIN, NULL), "NULL");
    expect_refusal(net, FORWARD(2, 0), "the mode");
    expect_refusal(net, FORWARD(4, STK_PASS_TRAIN), "4 rows, but the net was planned for 3");
    expect_refusal(net, FORWARD(3, STK_PASS_TRAIN), "x: the field 'x' has 2 rows");
    expect_refusal(net, FORWARD(2, STK_PASS_TRAIN),
                   "4x2x3, but the layer takes an image of 3x4x2, with the channels first");
    image.shape = SHAPE(2, 3, 4, 2);
    image.strides = SHAPE(24, 1, 6, 3);
    expect_refusal(net, FORWARD(2, STK_PASS_TRAIN), "must be a dense tensor");
    image.strides = NULL;
    image.device = STK_DEVICE_CUDA;
    expect_refusal(net, FORWARD(2, STK_PASS_TRAIN), "not on the device");
    image.device = STK_DEVICE_PINNED;
    expect_refusal(net, FORWARD(2, STK_PASS_EVALUATE), "loss: the batch has no field 'label'");
    stk_value scores = stk_net_output(net);
    expect_refusal(net, stk_net_read(net, scores, numbers, 6), "no forward pass");
    assert_int_equal(FORWARD(2, STK_PASS_PREDICT), STK_OK);
    expect_refusal(net, stk_net_backward(net, 0), "must follow a forward pass of STK_PASS_TRAIN");
    expect_refusal(net, stk_net_read(net, input, numbers, 48), "x: its value was not kept");
    expect_refusal(net, stk_net_read(net, scores, numbers, 5),
                   "6 numbers, and there is room for 5");
    expect_refusal(net, stk_net_read_gradient(net, scores, numbers, 6), "only an input");
    assert_int_equal(stk_net_read(net, scores, numbers, 6), STK_OK);
    assert_null(stk_net_error(net));
    stk_net_free(net);
}

static void tensors_are_named_parts_of_the_flat_arrays(void **state)
{
    (void)state;
    stk_net *net = build_case(find_case("residual"));
    assert_null(stk_net_tensor(net, "conv1.weight"));
    assert_int_equal(stk_net_plan(net, 1, NULL), STK_OK);
    int64_t parameters = 0;
    for (int32_t index = 0; index < stk_net_tensor_count(net); index++) {
        const stk_tensor *tensor = stk_net_tensor_at(net, index);
        const stk_tensor *gradient = stk_net_gradient(net, tensor->name);
        const stk_tensor *flat = gradient ? stk_net_parameters(net) : stk_net_buffers(net);
        size_t offset = (size_t)((char *)tensor->data - (char *)flat->data);
        assert_ptr_equal(stk_net_tensor(net, tensor->name), tensor);
        assert_int_equal(!gradient, strstr(tensor->name, "running") != NULL);
        assert_true(offset % 64 == 0 && offset + tensor->bytes <= flat->bytes);
        assert_true(!gradient || gradient->data == (char *)stk_net_gradients(net)->data + offset);
        parameters += gradient ? (int64_t)(tensor->bytes / sizeof(float)) : 0;
    }
    assert_int_equal(parameters, stk_net_describe(net)->parameters);
    assert_memory_equal(stk_net_tensor(net, "conv1.weight")->shape, SHAPE(4, 2, 3, 3),
                        4 * sizeof(int64_t));
    assert_true(*(float *)stk_net_tensor(net, "batch_norm1.running_var")->data == 1);
    stk_net_free(net);
}

static void the_seed_decides_the_first_weights(void **state)
{
    (void)state;
    const uint64_t seeds[] = {5, 5, 6};
    stk_net *nets[COUNT(seeds)];
    for (size_t index = 0; index < COUNT(seeds); index++) {
        nets[index] = stk_net_model("smallnet", NULL);
        assert_int_equal(stk_net_plan(nets[index], 1 + (int64_t)index,
                                      STK_OPTS(stk_plan_opts, .seed = seeds[index])),
                         STK_OK);
    }
    const stk_tensor *first = stk_net_parameters(nets[0]);
    assert_memory_equal(first->data, stk_net_parameters(nets[1])->data, first->bytes);
    assert_memory_not_equal(first->data, stk_net_parameters(nets[2])->data, first->bytes);
    for (size_t index = 0; index < COUNT(seeds); index++) {
        stk_net_free(nets[index]);
    }
}

static void layers_are_timed_on_request(void **state)
{
    (void)state;
    const net_case *self = find_case("conv, many tiles");
    sample_batch batch = make_batch(self, 0);
    stk_net *net =
        plan_case(self, self->rows, STK_OPTS(stk_plan_opts, .flags = STK_PLAN_TIME_LAYERS));
    outcome run = run_net(net, &batch, STK_PASS_TRAIN, 0);
    const stk_layer_info *conv = stk_net_layer_at(net, stk_net_find(net, "conv1"));
    assert_true(conv->forward_seconds > 0 && conv->backward_seconds > 0);
    stk_net_reset_times(net);
    assert_true(conv->forward_seconds == 0 && conv->backward_seconds == 0);
    assert_null(stk_net_layer_at(net, stk_net_layer_count(net)));
    stk_net_free(net);
    stki_arena_free(&run.arena);
    stki_arena_free(&batch.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_models_have_the_published_parameter_counts),
        cmocka_unit_test(windows_give_the_published_sizes),
        cmocka_unit_test(a_wrong_shape_names_the_layer),
        cmocka_unit_test(a_wrong_setting_names_the_layer),
        cmocka_unit_test(a_wrong_plan_says_why),
        cmocka_unit_test(a_wrong_call_is_refused_and_the_net_goes_on),
        cmocka_unit_test(tensors_are_named_parts_of_the_flat_arrays),
        cmocka_unit_test(the_seed_decides_the_first_weights),
        cmocka_unit_test(layers_are_timed_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
