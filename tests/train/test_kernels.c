/* The kernels that the layers' cases cannot take to their edges, against plain loops. Arrays have
 * their exact sizes, so that AddressSanitizer sees any overrun. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/cpu.h"
#include "lib/train/cpu/multiply.h"
#include "lib/train/net/numbers.h"
#include "tests/train/rig.h"

static int64_t draw(stki_random *random, int64_t lowest, int64_t highest)
{
    return lowest + stki_random_below(random, highest - lowest + 1);
}

/* Small whole numbers, so that every sum is exact in any order. */
static float *whole_numbers(stki_random *random, int64_t count)
{
    float *numbers = malloc((size_t)count * sizeof *numbers);
    REQUIRE(numbers);
    for (int64_t index = 0; index < count; index++) {
        numbers[index] = (float)draw(random, -8, 8);
    }
    return numbers;
}

static float *copy_of(const float *numbers, int64_t count)
{
    float *copy = malloc((size_t)count * sizeof *copy);
    REQUIRE(copy);
    return memcpy(copy, numbers, (size_t)count * sizeof *copy);
}

static void expect_same(float *got, float *expected, int64_t count)
{
    for (int64_t index = 0; index < count; index++) {
        REQUIRE(got[index] == expected[index]);
    }
    free(got);
    free(expected);
}

static stki_window draw_window(stki_random *random)
{
    stki_window window = {.channels = draw(random, 1, 21)};
    window.pixel_stride = window.channels * draw(random, 1, 2);
    window.height = window.width = draw(random, 1, 5);
    window.stride = draw(random, 1, 3);
    window.padding = draw(random, -1, 4);
    window.dilation = draw(random, 1, 2);
    int64_t least = window.dilation * (window.height - 1) + 1 - 2 * window.padding;
    window.in_height = stki_max(least, 1) + draw(random, 0, 6);
    window.in_width = stki_max(least, 1) + draw(random, 0, 6);
    window.out_height = (window.in_height - least) / window.stride + 1;
    window.out_width = (window.in_width - least) / window.stride + 1;
    return window;
}

/* Where an element of the matrix of columns comes from; -1 for the padding. */
static int64_t source_of(const stki_window *window, int64_t row, int64_t column)
{
    int64_t tap = column / window->channels;
    int64_t image = row / (window->out_height * window->out_width);
    int64_t y = row / window->out_width % window->out_height * window->stride - window->padding +
                tap / window->width * window->dilation;
    int64_t x = row % window->out_width * window->stride - window->padding +
                tap % window->width * window->dilation;
    if (y < 0 || y >= window->in_height || x < 0 || x >= window->in_width) {
        return -1;
    }
    return ((image * window->in_height + y) * window->in_width + x) * window->pixel_stride +
           column % window->channels;
}

static void check_tile(const stki_nn_kernels *kernels, stki_random *random)
{
    const int64_t batch = 3;
    const stki_window window = draw_window(random);
    int64_t rows = batch * window.out_height * window.out_width;
    int64_t depth = window.height * window.width * window.channels;
    stki_tile tile = {.first_row = draw(random, 0, rows - 1)};
    tile.rows = draw(random, 1, rows - tile.first_row);
    tile.first_column = draw(random, 0, depth - 1);
    tile.columns = draw(random, 1, depth - tile.first_column);
    tile.stride = tile.columns + draw(random, 0, 3);
    int64_t image_count = batch * window.in_height * window.in_width * window.pixel_stride;
    int64_t tile_count = tile.rows * tile.stride;
    float *images = whole_numbers(random, image_count);
    float *columns = whole_numbers(random, tile_count);
    float *gathered = copy_of(columns, tile_count);
    float *expected_images = copy_of(images, image_count);
    float *expected_columns = copy_of(columns, tile_count);
    for (int64_t row = 0; row < tile.rows; row++) {
        for (int64_t column = 0; column < tile.columns; column++) {
            int64_t source = source_of(&window, tile.first_row + row, tile.first_column + column);
            expected_columns[row * tile.stride + column] = source < 0 ? 0 : images[source];
            if (source >= 0) {
                expected_images[source] += columns[row * tile.stride + column];
            }
        }
    }
    kernels->im2col(&window, &tile, images, gathered);
    kernels->col2im(&window, &tile, columns, images);
    expect_same(gathered, expected_columns, tile_count);
    expect_same(images, expected_images, image_count);
    free(columns);
}

static void im2col_and_col2im_move_exactly_their_tile(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        const stki_nn_kernels kernels = stki_nn_kernels_choose();
        stki_random random = {1};
        for (int trial = 0; trial < 400; trial++) {
            check_tile(&kernels, &random);
        }
    }
}

/* Sometimes with a stride that crowds the cache, which makes the kernel take a copy. */
static stki_matrix draw_matrix(stki_random *random, int64_t rows, int64_t columns)
{
    const int64_t crowded_stride = 2048;
    bool transposed = draw(random, 0, 1);
    int64_t length = transposed ? rows : columns;
    int64_t lines = transposed ? columns : rows;
    int64_t stride =
        lines < 100 && draw(random, 0, 3) == 0 ? crowded_stride : length + draw(random, 0, 1);
    return (stki_matrix){whole_numbers(random, (lines - 1) * stride + length), stride, 0,
                         transposed};
}

static stki_matrix pack(const stki_cpu *cpu, const stki_product *product)
{
    float *memory =
        calloc((size_t)stki_packed_size(product->depth, product->columns), sizeof(float));
    REQUIRE(memory);
    stki_matrix packed = stki_packed(cpu, memory, product->depth, product->columns);
    for (int64_t row = 0; row < product->depth; row++) {
        for (int64_t column = 0; column < product->columns; column++) {
            int64_t lane = column % STKI_PANEL;
            ((float *)stki_matrix_at(packed, row, column - lane).data)[lane] =
                *stki_matrix_at(product->right, row, column).data;
        }
    }
    free((void *)product->right.data);
    packed.data = memory;
    return packed;
}

static void multiply_plainly(const stki_product *product, float *out)
{
    for (int64_t row = 0; row < product->rows; row++) {
        for (int64_t column = 0; column < product->columns; column++) {
            float *target = &out[row * product->out_stride + column];
            float sum =
                (product->accumulate ? *target : 0) + (product->bias ? product->bias[column] : 0);
            for (int64_t step = 0; step < product->depth; step++) {
                sum += *stki_matrix_at(product->left, row, step).data *
                       *stki_matrix_at(product->right, step, column).data;
            }
            *target = product->relu && sum < 0 ? 0 : sum;
        }
    }
}

static void check_product(const stki_cpu *cpu, stki_random *random, int trial)
{
    /* One side at a time is long enough to be cut up. */
    stki_product product = {.rows = draw(random, 1, trial % 4 == 0 ? 500 : 19)};
    product.columns = draw(random, 1, trial % 4 == 1 ? 700 : 70);
    product.depth = draw(random, 1, trial % 4 == 2 ? 900 : 19);
    product.left = draw_matrix(random, product.rows, product.depth);
    product.right = draw_matrix(random, product.depth, product.columns);
    product.out_stride = product.columns + draw(random, 0, 2);
    product.out = whole_numbers(random, product.rows * product.out_stride);
    product.bias = draw(random, 0, 1) ? whole_numbers(random, product.columns) : NULL;
    product.accumulate = draw(random, 0, 1);
    product.relu = draw(random, 0, 1);
    float *expected = copy_of(product.out, product.rows * product.out_stride);
    multiply_plainly(&product, expected);
    if (draw(random, 0, 2) == 0) {
        product.right = pack(cpu, &product);
    }
    stki_multiply_shared(cpu, &product);
    expect_same(product.out, expected, product.rows * product.out_stride);
    free((void *)product.left.data);
    free((void *)product.right.data);
    free((void *)product.bias);
}

static void check_products(uint64_t flags)
{
    stk_net *net =
        plan_case(find_case("relu"), 1, STK_OPTS(stk_plan_opts, .flags = flags, .threads = 3));
    stki_random random = {2};
    for (int trial = 0; trial < 240; trial++) {
        check_product(stki_cpu_of(net), &random, trial);
    }
    stk_net_free(net);
}

static void openblas_multiplies_as_a_plain_loop_does(void **state)
{
    (void)state;
    check_products(STK_PLAN_BLAS_ONLY);
}

static void the_avx512_kernel_multiplies_as_a_plain_loop_does(void **state)
{
    (void)state;
    if (!(stki_cpu_flags() & STKI_CPU_AVX512)) {
        skip();
    }
    check_products(0);
}

static void check_activation(const stki_nn_kernels *kernels, float x)
{
    float sigmoid;
    float squashed;
    kernels->activate(STKI_ACTIVATE_SIGMOID, &x, &sigmoid, 1);
    kernels->activate(STKI_ACTIVATE_TANH, &x, &squashed, 1);
    double expected = 1 / (1 + exp(-(double)x));
    assert_true(fabs(sigmoid - expected) <= 5e-7 * expected + 1e-30);
    assert_true(fabs(squashed - tanh((double)x)) <= 5e-7 * fabs(tanh((double)x)));
}

static void activations_are_precise_everywhere_and_keep_nan(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        const stki_nn_kernels kernels = stki_nn_kernels_choose();
        for (int step = -3000; step < 3000; step++) {
            check_activation(&kernels, copysignf(powf(1.02F, (float)step), step % 2 ? -1.0F : 1));
            check_activation(&kernels, (float)step / 100);
        }
        check_activation(&kernels, INFINITY);
        check_activation(&kernels, -INFINITY);
        for (int kind = STKI_ACTIVATE_RELU; kind <= STKI_ACTIVATE_TANH; kind++) {
            float output;
            kernels.activate((stki_activation)kind, &(float){NAN}, &output, 1);
            assert_true(isnan(output));
        }
    }
}

static void max_pooling_favours_the_first_maximum_and_nan(void **state)
{
    (void)state;
    const stki_window window = {1, 1, 2, 2, 1, 1, 2, 2, 1, 0, 1};
    for (int level = 0; stki_cpu_limit(level); level++) {
        const stki_nn_kernels kernels = stki_nn_kernels_choose();
        uint16_t winners[STKI_LINE];
        float output;
        float gradient[4];
        kernels.max_pool(&window, (float[]){-3, -1, -1, -2}, &output, winners);
        kernels.max_pool_backward(&window, winners, &(float){5}, gradient, false);
        assert_true(output == -1);
        assert_memory_equal(gradient, ((float[]){0, 5, 0, 0}), sizeof gradient);
        kernels.max_pool(&window, (float[]){1, NAN, 7, 2}, &output, winners);
        assert_true(isnan(output));
    }
}

/* The scores are few whole numbers, so that many tie, and far from zero. */
static void check_softmax(const stki_nn_kernels *kernels, stki_random *random, int64_t classes)
{
    float *scores = whole_numbers(random, classes);
    scores[draw(random, 0, classes - 1)] += (float)draw(random, 0, 15);
    int64_t label = draw(random, -classes, 2 * classes);
    float offset = 1000 * (float)draw(random, -1, 1);
    float own = offset + (float)draw(random, -8, 8);
    float highest = -INFINITY;
    int64_t better = 0;
    for (int64_t index = 0; index < classes; index++) {
        scores[index] += offset;
        highest = fmaxf(highest, scores[index]);
        better += scores[index] > own || (scores[index] == own && index < label);
    }
    float *powers = copy_of(scores, classes);
    stki_softmax_part got = kernels->exponentiate(powers, classes, label, own, powers);
    kernels->scale(powers, classes, 3);
    double total = 0;
    for (int64_t index = 0; index < classes; index++) {
        double power = exp((double)scores[index] - highest);
        total += power;
        REQUIRE(fabs(powers[index] - 3 * power) <= 3e-6 * power);
    }
    REQUIRE(got.better == better && got.highest == highest && fabs(got.total / total - 1) < 1e-5);
    scores[draw(random, 0, classes - 1)] = classes % 2 ? NAN : INFINITY;
    REQUIRE(isnan(kernels->exponentiate(scores, classes, label, own, powers).total));
    free(scores);
    free(powers);
}

static void the_parts_of_a_softmax_match_a_plain_loop(void **state)
{
    (void)state;
    stki_random random = {6};
    bool has_more = true;
    for (int level = 0; has_more; level++) {
        has_more = stki_cpu_limit(level);
        const stki_nn_kernels kernels = stki_nn_kernels_choose();
        for (int64_t classes = 1; classes < 100; classes++) {
            check_softmax(&kernels, &random, classes % 20 ? classes : 50257);
        }
    }
}

static void fields_of_every_type_are_read(void **state)
{
    (void)state;
    const struct {
        stk_dtype dtype;
        const void *data;
        double expected;
    } samples[] = {
        {STK_U8, &(uint8_t){200}, 200},
        {STK_BOOL, &(uint8_t){1}, 1},
        {STK_I8, &(int8_t){-100}, -100},
        {STK_U16, &(uint16_t){60000}, 60000},
        {STK_I16, &(int16_t){-30000}, -30000},
        {STK_U32, &(uint32_t){1U << 31}, 0x1p31},
        {STK_I32, &(int32_t){-70000}, -70000},
        {STK_U64, &(uint64_t){UINT64_C(1) << 63}, 0x1p63},
        {STK_I64, &(int64_t){-(INT64_C(1) << 40)}, -0x1p40},
        {STK_F32, &(float){0.25F}, 0.25},
        {STK_F64, &(double){-1.5}, -1.5},
        {STK_BF16, &(uint16_t){0xc049}, -3.140625},
        {STK_F16, &(uint16_t){0x7bff}, 65504},
        {STK_F16, &(uint16_t){0x0400}, 0x1p-14},
        {STK_F16, &(uint16_t){0x8003}, -0x3p-24},
        {STK_F16, &(uint16_t){0xfc00}, -INFINITY},
    };
    for (size_t index = 0; index < COUNT(samples); index++) {
        const stki_field field = {.data = samples[index].data, .dtype = samples[index].dtype};
        float converted;
        stki_numbers_to_floats(&field, 0, 1, &converted);
        assert_true(converted == samples[index].expected);
        assert_true(stki_number_at(&field, 0) == samples[index].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(im2col_and_col2im_move_exactly_their_tile),
        cmocka_unit_test(openblas_multiplies_as_a_plain_loop_does),
        cmocka_unit_test(the_avx512_kernel_multiplies_as_a_plain_loop_does),
        cmocka_unit_test(activations_are_precise_everywhere_and_keep_nan),
        cmocka_unit_test(max_pooling_favours_the_first_maximum_and_nan),
        cmocka_unit_test(the_parts_of_a_softmax_match_a_plain_loop),
        cmocka_unit_test(fields_of_every_type_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
