/* The random draws of the image stages. The fixed vectors follow from the formulas in
 * docs/images.md, and may never change: users' runs depend on them. */
#include <math.h>
#include <stdlib.h>

#include "tests/images/harness.h"

enum {
    SIDE = 16,
    PIXELS = SIDE * SIDE,
    SEED = 42
};

/* Each pixel holds its own place. */
static stk_dataset *numbered(int64_t copies)
{
    uint8_t pixels[PIXELS];
    for (size_t index = 0; index < PIXELS; index++) {
        pixels[index] = (uint8_t)index;
    }
    return copies_of(STK_OPTS(stk_field, .name = "image", .shape = SHAPE(SIDE, SIDE), .ndim = 2,
                              .dtype = STK_U8),
                     (blob){pixels, PIXELS, {SIDE, SIDE}}, copies);
}

static void assert_bytes(stk_dataset *dataset, const uint8_t *expected, size_t size)
{
    blob all = collect(dataset, SEED);
    assert_int_equal(all.size, size);
    assert_memory_equal(all.data, expected, size);
    free(all.data);
}

static void regions_are_pinned(void **state)
{
    (void)state;
    static const struct {
        int64_t height;
        int64_t width;
        stki_region crop;
        stki_region erasure;
    } cases[] = {
        {375, 500, {61, 62, 313, 360}, {115, 159, 257, 143}},
        {500, 333, {176, 72, 258, 236}, {151, 150, 247, 137}},
        {4000, 6000, {1235, 274, 1986, 2228}, {1558, 371, 1459, 907}},
        {32, 32, {11, 3, 20, 25}, {11, 12, 20, 8}},
        {10, 1000, {0, 493, 10, 13}, {0, 0, 0, 0}},
        {999, 7, {495, 0, 9, 7}, {0, 0, 0, 0}},
        {1, 1, {0, 0, 1, 1}, {0, 1, 0, 0}},
    };
    const stki_region_limits crops = {0.08, 1, 3.0 / 4, 4.0 / 3};
    const stki_region_limits erasures = {0.02, 0.33, 0.3, 3.3};
    for (size_t index = 0; index < COUNT(cases); index++) {
        int64_t height = cases[index].height;
        int64_t width = cases[index].width;
        stki_region crop = stki_draw_crop(&(stki_random){index + 1}, &crops, height, width);
        stki_region erasure =
            stki_draw_erasure(&(stki_random){index + 1}, &erasures, height, width);
        assert_memory_equal(&crop, &cases[index].crop, sizeof crop);
        assert_memory_equal(&erasure, &cases[index].erasure, sizeof erasure);
    }
}

static void crops_and_flips_are_pinned(void **state)
{
    (void)state;
    const uint8_t places[] = {14, 67, 127, 244, 182, 74, 246, 86};
    assert_bytes(stk_ds_random_crop(numbered(8), "image", 1, 1, NULL), places, sizeof places);

    /* The centre pixel is 136, or 135 when flipped. */
    const uint8_t centers[] = {135, 135, 136, 136, 136, 135, 136, 136,
                               135, 135, 135, 136, 135, 135, 135, 136};
    stk_dataset *flipped =
        stk_ds_random_flip(numbered(16), "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    assert_bytes(stk_ds_center_crop(flipped, "image", 1, 1, NULL), centers, sizeof centers);

    /* The first crop is 8 by 6 at row 0, column 3, so this size shows it as it is. */
    uint8_t crop[8 * 6];
    for (size_t index = 0; index < sizeof crop; index++) {
        crop[index] = (uint8_t)(index / 6 * SIDE + 3 + index % 6);
    }
    assert_bytes(stk_ds_random_resized_crop(numbered(1), "image", 8, 6, NULL), crop, sizeof crop);
}

static void erasing_and_jitter_are_pinned(void **state)
{
    (void)state;
    const stki_region patches[] = {{1, 9, 4, 7}, {1, 1, 13, 5}};
    uint8_t erased[2 * PIXELS];
    for (int64_t index = 0; index < 2 * PIXELS; index++) {
        stki_region patch = patches[index / PIXELS];
        int64_t row = index % PIXELS / SIDE - patch.top;
        int64_t column = index % SIDE - patch.left;
        bool inside = row >= 0 && row < patch.height && column >= 0 && column < patch.width;
        erased[index] = inside ? 0 : (uint8_t)index;
    }
    assert_bytes(stk_ds_random_erase(numbered(2), "image", 1, NULL), erased, sizeof erased);

    const uint8_t jittered[] = {76, 248, 81, 181, 94, 179, 77, 244, 58, 190, 81, 255};
    stk_dataset *greys = copies_of(
        STK_OPTS(stk_field, .name = "image", .shape = SHAPE(1, 2), .ndim = 2, .dtype = STK_U8),
        (blob){(uint8_t[]){100, 250}, 2, {1, 2}}, 6);
    assert_bytes(stk_ds_color_jitter(greys, "image", 0.4, 0.4, 0.4, 0.1, NULL), jittered,
                 sizeof jittered);
}

static void areas_are_uniform_and_ratios_log_uniform(void **state)
{
    (void)state;
    enum {
        DRAWS = 8000,
        BINS = 8,
        EACH = DRAWS / BINS
    };
    /* Every attempt fits, so none is rejected. */
    const stki_region_limits limits = {0.1, 0.2, 0.25, 4};
    const int64_t side = 1000000;
    int areas[BINS + 1] = {0};
    int ratios[BINS + 1] = {0};
    stki_random random = {1};
    for (int draw = 0; draw < DRAWS; draw++) {
        stki_region crop = stki_draw_crop(&random, &limits, side, side);
        REQUIRE(crop.top + crop.height <= side && crop.left + crop.width <= side);
        double area = (double)(crop.height * crop.width) / (double)(side * side);
        areas[(int)((area - 0.1) / 0.1 * BINS)]++;
        ratios[(int)((log2((double)crop.width / (double)crop.height) + 2) / 4 * BINS)]++;
    }
    for (int bin = 0; bin < BINS; bin++) {
        assert_in_range(areas[bin], EACH - 120, EACH + 120);
        assert_in_range(ratios[bin], EACH - 120, EACH + 120);
    }
}

/* Counts the outcomes, each a corner of the crop and whether it was flipped. */
static void count_outcomes(int64_t rank, int counts[PIXELS][2], int *repeats)
{
    enum {
        COPIES = 1000
    };
    stk_dataset *dataset = stk_ds_random_crop(numbered(COPIES), "image", 1, 2, NULL);
    dataset = stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    dataset = stk_ds_shard(stk_ds_repeat(dataset, 3), rank, 2, STK_TAIL_DROP, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 50, STK_TAIL_DROP, NULL),
                               STK_OPTS(stk_iter_opts, .seed = SEED, .threads = 8));
    int last_outcomes[COPIES] = {0};
    for (stk_batch *batch; (batch = next_batch(iter));) {
        const uint8_t *pair = batch_data(batch, "image");
        const int64_t *records = batch_data(batch, "index");
        for (int64_t row = 0; row < stk_batch_rows(batch); row++, pair += 2) {
            int flipped = pair[0] > pair[1];
            counts[pair[flipped]][flipped]++;
            int outcome = pair[0] * PIXELS + pair[1];
            *repeats += last_outcomes[records[row]] == outcome;
            last_outcomes[records[row]] = outcome;
        }
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

/* 3,000 visits over 480 outcomes. The bounds are about four standard deviations. */
static void augmentations_repeat_only_by_chance(void **state)
{
    (void)state;
    int counts[PIXELS][2] = {{0}};
    int repeats = 0;
    count_outcomes(0, counts, &repeats);
    count_outcomes(1, counts, &repeats);
    assert_in_range(repeats, 0, 13);

    const double expected = 3000.0 / 480;
    double chi_square = 0;
    int total = 0;
    int agreements[2] = {0}; /* of the flip with the crop's being low, and with its being right */
    for (int place = 0; place < PIXELS; place++) {
        for (int flipped = 0; flipped < 2 && place % SIDE < SIDE - 1; flipped++) {
            int count = counts[place][flipped];
            chi_square += (count - expected) * (count - expected) / expected;
            total += count;
            agreements[0] += flipped == (place / SIDE >= SIDE / 2) ? count : 0;
            agreements[1] += flipped == (place % SIDE >= SIDE / 2) ? count : 0;
        }
    }
    assert_int_equal(total, 3000);
    assert_in_range((int)chi_square, 479 - 125, 479 + 125);
    assert_in_range(agreements[0], 1500 - 110, 1500 + 110);
    assert_in_range(agreements[1], 1500 - 110, 1500 + 110);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_are_pinned),
        cmocka_unit_test(crops_and_flips_are_pinned),
        cmocka_unit_test(erasing_and_jitter_are_pinned),
        cmocka_unit_test(areas_are_uniform_and_ratios_log_uniform),
        cmocka_unit_test(augmentations_repeat_only_by_chance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
