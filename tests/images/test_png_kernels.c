/* The kernels that undo a PNG's filters, against the plain C. */
#include <stdlib.h>
#include <string.h>

#include "kernels/png/kernels.h"
#include "lib/base/cpu.h"
#include "lib/base/random.h"
#include "tests/support/support.h"

enum {
    FILTERS = STKI_PNG_PAETH + 1,
    MIXES = FILTERS * FILTERS * FILTERS * FILTERS
};

static uint8_t *noise(size_t size, uint64_t seed)
{
    uint8_t *bytes = malloc(size);
    REQUIRE(bytes);
    for (size_t place = 0; place < size; place++) {
        bytes[place] = (uint8_t)stki_combine(seed, place);
    }
    return bytes;
}

/* Each buffer has just the margins that are promised, so that ASan sees any more being used. */
static void compare_band(stki_unfilter_fn *fast, stki_png_band band, int mix)
{
    size_t size = band.width * stki_png_without_alpha(band.channels);
    uint8_t *rows = noise(band.count * band.stride + STKI_PNG_MARGIN, mix);
    band.filtered = rows;
    band.above = noise(size + STKI_PNG_MARGIN, MIXES + mix);
    stki_png_band plain = band;
    for (int row = 0; row < band.count; row++, mix /= FILTERS) {
        rows[row * band.stride] = (uint8_t)(mix % FILTERS);
        band.lines[row] = noise(size + 2 * STKI_PNG_MARGIN, 1) + STKI_PNG_MARGIN;
        plain.lines[row] = noise(size, 2);
    }
    fast(&band);
    stki_unfilter_c(&plain);
    for (int row = 0; row < band.count; row++) {
        assert_memory_equal(band.lines[row], plain.lines[row], size);
        free(band.lines[row] - STKI_PNG_MARGIN);
        free(plain.lines[row]);
    }
    free(band.above);
    free(rows);
}

static void every_mix_of_filters_agrees(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        for (int round = 0; round < 8 * MIXES; round++) {
            stki_png_band band = {.channels = 1 + round / MIXES % 4, .width = 1 + round % 37};
            band.count = round < 4 * MIXES ? STKI_PNG_BAND_ROWS : 1 + round % STKI_PNG_BAND_ROWS;
            band.stride = 1 + (band.width + round % 3) * band.channels;
            compare_band(stki_png_kernels_choose().unfilter, band, round % MIXES);
        }
    }
}

/* As the standard words it. */
static int paeth(int left, int up, int corner)
{
    int to_left = abs(up - corner);
    int to_up = abs(left - corner);
    int to_corner = abs(left + up - 2 * corner);
    return to_left <= to_up && to_left <= to_corner ? left : to_up <= to_corner ? up : corner;
}

/* The row above alternates between two values, and the filtered row climbs through all. */
static void paeth_is_right_for_all_neighbours(void **state)
{
    (void)state;
    enum {
        WIDTH = 256 + 1,
        STRIDE = 1 + WIDTH,
        LINE = WIDTH + 2 * STKI_PNG_MARGIN
    };
    stki_unfilter_fn *fast = stki_png_kernels_choose().unfilter;
    uint8_t rows[STKI_PNG_BAND_ROWS * STRIDE + STKI_PNG_MARGIN] = {STKI_PNG_PAETH};
    uint8_t above[LINE] = {0};
    uint8_t expected[LINE] = {0};
    uint8_t lines[STKI_PNG_BAND_ROWS][LINE];
    stki_png_band band = {rows, STRIDE, 1, WIDTH, STKI_PNG_BAND_ROWS, above, {0}};
    for (int row = 0; row < STKI_PNG_BAND_ROWS; row++) {
        band.lines[row] = lines[row] + STKI_PNG_MARGIN;
    }
    for (int pair = 0; pair < 256 * 256; pair++) {
        int left = 0;
        for (int x = 0; x < WIDTH; x++) {
            above[x] = (uint8_t)(x % 2 ? pair % 256 : pair / 256);
            expected[x] = (uint8_t)x;
            rows[1 + x] = (uint8_t)(expected[x] - paeth(left, above[x], x ? above[x - 1] : 0));
            left = expected[x];
        }
        fast(&band);
        REQUIRE(memcmp(band.lines[0], expected, WIDTH) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_filters_agrees),
        cmocka_unit_test(paeth_is_right_for_all_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
