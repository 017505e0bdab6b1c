/* The finishing kernel against a plain C reference. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/finish.h"
#include "rig.h"

enum {
    HALF_PRECISION = 11,
    HALF_MIN_EXPONENT = -13, /* as frexp() counts */
    HALF_BIAS = 14,
    HALF_INFINITY = 0x7c00,
    SIGN_BIT = 0x8000
};

/* By arithmetic, so that it shares nothing with the bit tricks of the code under test. */
static uint16_t to_half(float value)
{
    int exponent;
    frexpf(value, &exponent);
    exponent = value == 0 || exponent < HALF_MIN_EXPONENT ? HALF_MIN_EXPONENT : exponent;
    long units = lrint(ldexp(fabs((double)value), HALF_PRECISION - exponent));
    long bits = (long)(exponent + HALF_BIAS - 1) * (1 << (HALF_PRECISION - 1)) + units;
    return (uint16_t)((bits < HALF_INFINITY ? bits : HALF_INFINITY) |
                      (signbit(value) ? SIGN_BIT : 0));
}

static uint16_t to_bfloat(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static size_t place(bool planar, int height, int width, int channels, int y, int x, int channel)
{
    return (size_t)(planar ? (channel * height + y) * width + x
                           : (y * width + x) * channels + channel);
}

static void reference_value(const stki_finish *finish, const stki_finish_row *row,
                            const uint8_t *source, int y, int x, int channel, char *target)
{
    int from_y = row->first_y + y * row->step_y;
    int from_x = row->first_x + x * row->step_x;
    int from_channel = finish->swaps_red_and_blue && channel < 3 ? 2 - channel : channel;
    uint8_t pixel = 0;
    if (from_y >= 0 && from_y < finish->source_height && from_x >= 0 &&
        from_x < finish->source_width) {
        pixel = source[place(finish->source_is_planar, finish->source_height, finish->source_width,
                             finish->channels, from_y, from_x, from_channel)];
    }
    float value = ((float)pixel - finish->mean[channel]) * finish->scale[channel];
    uint16_t narrow = finish->dtype == STK_F16 ? to_half(value) : to_bfloat(value);
    size_t size = stk_dtype_size(finish->dtype);
    const void *result = size == 1 ? (void *)&pixel : size == 2 ? (void *)&narrow : (void *)&value;
    size_t at = place(finish->target_is_planar, finish->height, finish->width, finish->channels, y,
                      x, channel);
    memcpy(target + at * size, result, size);
}

static void reference_row(const stki_finish *finish, const stki_finish_row *row,
                          const uint8_t *source, char *target)
{
    for (int y = 0; y < finish->height && row->step_y != 0; y++) {
        for (int x = 0; x < finish->width; x++) {
            for (int channel = 0; channel < finish->channels; channel++) {
                reference_value(finish, row, source, y, x, channel, target);
            }
        }
    }
}

static int draw(unsigned *seed, int lowest, int highest)
{
    return lowest + rand_r(seed) % (highest - lowest + 1);
}

static stki_finish_row draw_row(unsigned *seed, const stki_finish *finish)
{
    if (draw(seed, 0, 4) == 0) {
        return (stki_finish_row){0};
    }
    return (stki_finish_row){draw(seed, -3, finish->source_height + 2),
                             draw(seed, -3, finish->source_width + 2), draw(seed, 0, 1) * 2 - 1,
                             draw(seed, 0, 1) * 2 - 1};
}

static void compare(const stki_finish *finish, size_t count, unsigned *seed)
{
    size_t row_bytes = (size_t)stki_finish_row_bytes(finish);
    size_t target_bytes =
        (size_t)finish->height * finish->width * finish->channels * stk_dtype_size(finish->dtype);
    uint8_t *rows = new_pinned(count * row_bytes);
    char *expected = calloc(count, target_bytes);
    REQUIRE(expected != NULL);
    for (size_t index = 0; index < count * row_bytes; index++) {
        rows[index] = (uint8_t)draw(seed, 0, UINT8_MAX);
    }
    for (size_t index = 0; index < count; index++) {
        stki_finish_row row = draw_row(seed, finish);
        memcpy(rows + index * row_bytes, &row, sizeof row);
        reference_row(finish, &row, rows + index * row_bytes + sizeof row,
                      expected + index * target_bytes);
    }

    cudaStream_t stream = new_stream();
    void *uploaded = new_device_memory(count * row_bytes);
    void *target = new_device_memory(count * target_bytes);
    CUDA(cudaMemcpyAsync(uploaded, rows, count * row_bytes, cudaMemcpyHostToDevice, stream));
    CUDA(stki_finish_launch(finish, uploaded, (int64_t)count, target, stream));
    char *actual = download(target, count * target_bytes, stream);
    assert_memory_equal(actual, expected, count * target_bytes);
    CUDA(cudaFree(target) | cudaFree(uploaded) | cudaFreeHost(rows) | cudaStreamDestroy(stream));
    free(actual);
    free(expected);
}

static void test_every_form_matches_the_reference(void **state)
{
    (void)state;
    need_devices(1);
    static const stk_dtype dtypes[] = {STK_F32, STK_F16, STK_BF16, STK_U8};
    /* The extremes give halves that are subnormal, and that overflow. */
    static const float deviations[] = {58.395F, 1, 255, -57.12F, 3e6F, 1e-3F};
    unsigned seed = 1;
    for (int form = 0; form < 256; form++) {
        stki_finish finish = {.dtype = dtypes[form % 4],
                              .source_is_planar = (form & 4) != 0,
                              .target_is_planar = (form & 8) != 0};
        finish.source_height = draw(&seed, 1, 24);
        finish.source_width = draw(&seed, 1, 24);
        finish.height = draw(&seed, 1, 24);
        finish.width = draw(&seed, 1, 24);
        finish.channels = draw(&seed, 1, STKI_FINISH_MAX_CHANNELS);
        finish.swaps_red_and_blue = (form & 16) != 0 && finish.channels >= 3;
        for (int channel = 0; channel < finish.channels; channel++) {
            finish.mean[channel] = (float)draw(&seed, 0, 2550) / 10;
            finish.scale[channel] = 1.0F / deviations[draw(&seed, 0, COUNT(deviations) - 1)];
        }
        compare(&finish, (size_t)draw(&seed, 1, 5), &seed);
    }
}

static void test_more_rows_than_a_grid_is_high(void **state)
{
    (void)state;
    need_devices(1);
    unsigned seed = 2;
    stki_finish finish = {2, 2, 1, 1, .channels = 1, STK_F32, .mean = {0.5F}, .scale = {2}};
    compare(&finish, 65535 + 3, &seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_every_form_matches_the_reference),
        CUDA_TEST(test_more_rows_than_a_grid_is_high),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
