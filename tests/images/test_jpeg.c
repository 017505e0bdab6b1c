/* JPEG: regions, damage, limits and orientation. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/cpu.h"
#include "tests/images/harness.h"

enum {
    HEIGHT = 53,
    WIDTH = 67
};

static const jpeg_style styles[] = {
    {.across = 2, .down = 2},
    {.across = 1, .down = 1},
    {.across = 2, .down = 1},
    {.across = 1, .down = 2},
    {.across = 4, .down = 1},
    {.across = 4, .down = 2},
    {.across = 2, .down = 4},
    {.across = 3, .down = 1},
    {.colors = COLORS_GREY},
    {.colors = COLORS_GREY, .across = 2, .down = 2},
    {.colors = COLORS_RGB},
    {.colors = COLORS_CMYK},
    {.colors = COLORS_CMYK, .across = 2, .down = 2},
    {.colors = COLORS_YCCK},
    {.restart_interval = 2},
    {.arithmetic = true},
    {.scan_each_component = true},
};

/* The place of the `nth` marker of a kind, counting from 0. */
static size_t find_marker(blob file, uint8_t marker, int nth)
{
    for (size_t at = 0; at + 1 < file.size; at++) {
        if (file.data[at] == 0xff && file.data[at + 1] == marker && nth-- == 0) {
            return at;
        }
    }
    fail_msg("no marker %#x", marker);
    return 0;
}

/* Ends the file with its marker at `at`. */
static blob ended_at(blob file, size_t at)
{
    file.data[at] = 0xff;
    file.data[at + 1] = 0xd9;
    file.size = at + 2;
    return file;
}

static void check_regions(blob file, int64_t height, int64_t width)
{
    blob whole = decoded(file, NULL, NULL);
    stki_random random = {file.size};
    for (int64_t offset = 0; offset < 50; offset++) {
        stki_region region = {
            .top = offset < 18 ? (17 - offset) % height : stki_random_below(&random, height),
            .left = offset < 18 ? offset % width : stki_random_below(&random, width)};
        region.height = 1 + stki_random_below(&random, height - region.top);
        region.width = offset % 5 ? 1 + stki_random_below(&random, width - region.left) : 1;
        assert_same(decoded(file, &region, NULL), cropped(whole, region));
    }
    free(whole.data);
}

static void a_region_equals_a_crop_of_the_whole(void **state)
{
    (void)state;
    for (size_t index = 0; index < 2 * COUNT(styles); index++) {
        jpeg_style style = styles[index / 2];
        style.progressive = index % 2;
        blob file = jpeg_blob(HEIGHT, WIDTH, &style);
        check_regions(file, HEIGHT, WIDTH);
        if (style.progressive) {
            check_regions(ended_at(file, find_marker(file, 0xda, 2)), HEIGHT, WIDTH);
        }
        free(file.data);
    }
    for (int side = 1; side < 20; side++) {
        blob file = jpeg_blob(20 - side, side, NULL);
        check_regions(file, 20 - side, side);
        free(file.data);
    }
}

static void a_scaled_region_equals_a_crop_of_the_scaled_whole(void **state)
{
    (void)state;
    for (size_t index = 0; index < 3 * COUNT(styles); index++) {
        int64_t divisor = 2 << index % 3;
        blob file = jpeg_blob(128, 150, &styles[index / 3]);
        blob whole = decoded(file, NULL, &(stk_decode_opts){.dct_min_side = 128 / divisor});
        assert_int_equal(whole.shape[0], 128 / divisor);
        assert_int_equal(whole.shape[1], (150 + divisor - 1) / divisor);
        for (int64_t offset = 0; offset < 11; offset += 2) {
            stki_region region = {offset * divisor, (11 - offset) * divisor, 5 * divisor,
                                  6 * divisor};
            assert_same(decoded(file, &region, &(stk_decode_opts){.dct_min_side = 5}),
                        cropped(whole, (stki_region){offset, 11 - offset, 5, 6}));
        }
        free(whole.data);
        free(file.data);
    }
}

static void every_colour_space_gives_rgb(void **state)
{
    (void)state;
    uint8_t flat[16 * 16 * 3];
    for (jpeg_colors colors = COLORS_YCBCR; colors <= COLORS_YCCK; colors++) {
        const uint8_t *color =
            colors == COLORS_GREY ? (const uint8_t[]){90, 90, 90} : (const uint8_t[]){200, 90, 30};
        for (size_t index = 0; index < sizeof flat; index++) {
            flat[index] = color[index % 3];
        }
        blob file = {0};
        file.data = encode_jpeg(flat, 16, 16, &(jpeg_style){colors, .quality = 100}, &file.size);
        blob pixels = decoded(file, NULL, NULL);
        assert_int_equal(pixels.size, sizeof flat);
        for (size_t index = 0; index < sizeof flat; index++) {
            assert_in_range(pixels.data[index], flat[index] - 2, flat[index] + 2);
        }
        free(pixels.data);
        free(file.data);
    }
}

static void a_cut_file_fails_whatever_the_region(void **state)
{
    (void)state;
    const jpeg_style kinds[] = {{.quality = 75},
                                {.progressive = true},
                                {.restart_interval = 1},
                                {.scan_each_component = true},
                                {.arithmetic = true}};
    const stki_region corner = {0, 0, 2, 2};
    size_t failures = 0;
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        blob file = jpeg_blob(50, 33, &kinds[kind]);
        for (size_t size = 0; size <= file.size; size++) {
            bool whole = size + (kinds[kind].arithmetic ? 0 : 2) >= file.size;
            for (int partly = 0; partly < 2; partly++) {
                const stki_region *region = partly ? &corner : NULL;
                blob pixels;
                stki_failure failure;
                stk_status status = decode_part(file, size, region, NULL, &pixels, &failure);
                assert_int_equal(status, whole ? STK_OK : STK_E_DATA);
                if (status == STK_OK) {
                    assert_same(pixels, decoded(file, region, NULL));
                } else {
                    assert_true(size < 2 || strstr(failure.cause, "truncated"));
                    failures++;
                }
            }
        }
        free(file.data);
    }
    assert_true(failures >= 10000);
}

static void a_cut_file_is_named_in_the_error(void **state)
{
    (void)state;
    blob file = jpeg_blob(HEIGHT, WIDTH, NULL);
    write_file(temporary_path("photos/cat/cut.jpg"), file.data, file.size - 40);
    stk_dataset *dataset = stk_from_image_folder(temporary_path("photos"), NULL);
    assert_sample_fails(stk_ds_decode_random_crop(dataset, "image", 8, 8, NULL, NULL), STK_E_DATA,
                        "cut.jpg: decode: the JPEG is truncated");
    free(file.data);
}

/* `count` copies of `byte` put in at `at`. */
static blob with_bytes(blob file, size_t at, int byte, size_t count)
{
    blob longer = {.data = malloc(file.size + count), .size = file.size + count};
    REQUIRE(longer.data);
    memcpy(longer.data, file.data, at);
    memset(longer.data + at, byte, count);
    memcpy(longer.data + at + count, file.data + at, file.size - at);
    return longer;
}

static void stray_bytes_are_harmless(void **state)
{
    (void)state;
    const stki_region region = {3, 5, 10, 20};
    for (size_t index = 0; index < COUNT(styles); index++) {
        blob file = jpeg_blob(HEIGHT, WIDTH, &styles[index]);
        const size_t places[] = {find_marker(file, 0xdb, 0), file.size - 2, file.size};
        for (size_t place = 0; place < COUNT(places); place++) {
            blob untidy = with_bytes(file, places[place], 0, 30);
            assert_same(decoded(untidy, NULL, NULL), decoded(file, NULL, NULL));
            assert_same(decoded(untidy, &region, NULL), decoded(file, &region, NULL));
            free(untidy.data);
        }
        free(file.data);
    }
}

static void damaged_entropy_data_is_an_error(void **state)
{
    (void)state;
    blob file = jpeg_blob(HEIGHT, WIDTH, NULL);
    assert_bad_file(ended_at(file, file.size - 200), NULL, "premature end");
    free(file.data);

    file = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.restart_interval = 1});
    file.data[find_marker(file, 0xd2, 0) + 1] = 0xd6;
    assert_bad_file(file, NULL, "instead of RST");
    free(file.data);

    file = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.scan_each_component = true});
    assert_bad_file(ended_at(file, find_marker(file, 0xda, 2)), NULL, "truncated");
    free(file.data);

    /* A download that stopped in a file of the full size. Zeros are valid codes. */
    file = jpeg_blob(HEIGHT, WIDTH, NULL);
    file.size -= 200;
    blob padded = with_bytes(file, file.size, 0, 5000);
    assert_bad_file(padded, NULL, "truncated");
    free(padded.data);
    free(file.data);
}

static stk_dataset *middle_of(blob file, uint64_t flags)
{
    stk_dataset *images = stk_ds_decode_image(copies_of_file(file, 1), "image",
                                              STK_OPTS(stk_decode_opts, .flags = flags));
    return stk_ds_center_crop(images, "image", 16, 16, NULL);
}

static void damage_below_a_later_crop_counts_unless_decoding_is_partial(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        blob file = jpeg_blob(200, 64, NULL);
        blob whole = decoded(file, NULL, NULL);
        const stki_region middle = {92, 24, 16, 16};
        assert_same(collect(middle_of(file, 0), 0), cropped(whole, middle));
        blob cut = ended_at(file, file.size - 200);
        assert_sample_fails(middle_of(cut, 0), STK_E_DATA, "premature end");
        assert_same(collect(middle_of(cut, STK_DECODE_PARTIAL), 0), cropped(whole, middle));
        free(whole.data);
        free(file.data);
    }
}

static void tables_do_not_carry_over_to_the_next_file(void **state)
{
    (void)state;
    blob file = jpeg_blob(HEIGHT, WIDTH, NULL);
    blob expected = decoded(file, NULL, NULL);
    blob other = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.progressive = true, .quality = 20});
    /* As comments, the Huffman tables are gone, and the standard ones apply, as in motion JPEG. */
    for (int table = 0; table < 4; table++) {
        file.data[find_marker(file, 0xc4, 0) + 1] = 0xfe;
    }
    free(decoded(other, NULL, NULL).data);
    assert_same(decoded(file, NULL, NULL), expected);
    file.data[find_marker(file, 0xdb, 0) + 1] = 0xfe;
    assert_bad_file(file, NULL, "Quantization table");
    free(other.data);
    free(file.data);
}

static void claim_side(blob file, uint8_t frame, int side)
{
    const uint8_t sides[] = {side >> 8, side & 0xff, side >> 8, side & 0xff};
    memcpy(file.data + find_marker(file, frame, 0) + 5, sides, sizeof sides);
}

static void a_bomb_is_refused_from_its_header(void **state)
{
    (void)state;
    const jpeg_style kinds[] = {{0}, {.progressive = true}, {.arithmetic = true}};
    const uint8_t frames[] = {0xc0, 0xc2, 0xc9};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        blob file = jpeg_blob(100, 100, &kinds[kind]);
        claim_side(file, frames[kind], 13000);
        stki_decode_plan plan;
        stki_failure failure;
        assert_int_equal(
            stki_decode_plan_open(&plan, file.data, file.size, &(stk_decode_opts){0}, &failure),
            STK_E_DATA);
        assert_non_null(strstr(failure.cause, "13000x13000"));
        /* Only the arithmetic-coded one could be real, and an explicit limit lets it in. */
        const stk_decode_opts lenient = {.max_pixels = 13000 * 13000};
        assert_int_equal(stki_decode_plan_open(&plan, file.data, file.size, &lenient, &failure),
                         kinds[kind].arithmetic ? STK_OK : STK_E_DATA);
        free(file.data);
    }
}

static void limits_admit_real_photographs_and_can_be_set(void **state)
{
    (void)state;
    blob file = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.progressive = true});
    assert_bad_file(file, &(stk_decode_opts){.max_pixels = HEIGHT * WIDTH - 1}, "max_pixels");
    assert_bad_file(file, &(stk_decode_opts){.max_scans = 9}, "max_scans");
    free(decoded(file, NULL, &(stk_decode_opts){.max_pixels = HEIGHT * WIDTH, .max_scans = 10})
             .data);

    /* The header of 200 megapixels in 2 MB. */
    blob large = with_bytes(file, file.size, 0, 2 << 20);
    claim_side(large, 0xc2, 14200);
    stki_decode_plan plan;
    stki_failure failure;
    assert_int_equal(
        stki_decode_plan_open(&plan, large.data, large.size, &(stk_decode_opts){0}, &failure),
        STK_OK);
    claim_side(large, 0xc2, 16400);
    assert_bad_file(large, NULL, "max_pixels");
    free(large.data);
    free(file.data);
}

static void other_kinds_are_refused_by_name(void **state)
{
    (void)state;
    blob file = jpeg_blob(8, 8, NULL);
    uint8_t *frame = file.data + find_marker(file, 0xc0, 0);
    frame[1] = 0xc3;
    assert_bad_file(file, NULL, "lossless");
    frame[1] = 0xc1;
    frame[4] = 12;
    assert_bad_file(file, NULL, "12-bit");
    free(file.data);
}

/* From EXIF's table of which side of the picture the first stored row and column are. */
static const uint8_t *stored_pixel(blob stored, int orientation, int64_t y, int64_t x)
{
    int64_t bottom = stored.shape[0] - 1;
    int64_t right = stored.shape[1] - 1;
    const int64_t places[][2] = {{y, x}, {y, right - x},  {bottom - y, right - x}, {bottom - y, x},
                                 {x, y}, {bottom - x, y}, {bottom - x, right - y}, {x, right - y}};
    const int64_t *place = places[orientation - 1];
    return stored.data + (place[0] * stored.shape[1] + place[1]) * 3;
}

static void orientation_applies_only_when_asked(void **state)
{
    (void)state;
    const stk_decode_opts *exif = STK_OPTS(stk_decode_opts, .flags = STK_DECODE_EXIF);
    blob plain = jpeg_blob(HEIGHT, WIDTH, NULL);
    blob stored = decoded(plain, NULL, NULL);
    for (int orientation = 1; orientation <= 8; orientation++) {
        blob file = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.orientation = orientation});
        stk_image_info info = {.struct_size = sizeof info};
        assert_int_equal(stk_image_probe(file.data, file.size, &info), STK_OK);
        assert_true(info.orientation == orientation && info.height == HEIGHT &&
                    info.width == WIDTH);
        assert_same(decoded(file, NULL, NULL), decoded(plain, NULL, exif));

        blob upright = decoded(file, NULL, exif);
        assert_int_equal(upright.shape[0], orientation < 5 ? HEIGHT : WIDTH);
        for (int64_t index = 0; index < HEIGHT * WIDTH; index++) {
            int64_t width = upright.shape[1];
            assert_memory_equal(upright.data + index * 3,
                                stored_pixel(stored, orientation, index / width, index % width), 3);
        }
        for (int64_t offset = 0; offset < 18; offset++) {
            stki_region region = {offset, 17 - offset, 30, 11 + offset};
            assert_same(decoded(file, &region, exif), cropped(upright, region));
        }
        free(upright.data);
        free(file.data);
    }
    free(stored.data);
    free(plain.data);
}

static void cropping_while_decoding_equals_cropping_afterwards(void **state)
{
    (void)state;
    const stk_decode_opts *exif = STK_OPTS(stk_decode_opts, .flags = STK_DECODE_EXIF);
    for (int orientation = 1; orientation <= 8; orientation++) {
        blob file = jpeg_blob(HEIGHT, WIDTH, &(jpeg_style){.orientation = orientation});
        stk_dataset *source = copies_of_file(file, 12);
        stk_dataset *chains[] = {
            stk_ds_decode_random_crop(stk_ds_ref(source), "image", 24, 31, NULL, exif),
            stk_ds_random_resized_crop(stk_ds_decode_image(source, "image", exif), "image", 24, 31,
                                       NULL)};
        /* The stages that follow must draw the same too. */
        for (size_t index = 0; index < COUNT(chains); index++) {
            chains[index] =
                stk_ds_random_flip(chains[index], "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
            chains[index] = stk_ds_random_resized_crop(chains[index], "image", 20, 20, NULL);
        }
        assert_same(collect(chains[0], 5), collect(chains[1], 5));
        free(file.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_equals_a_crop_of_the_whole),
        cmocka_unit_test(a_scaled_region_equals_a_crop_of_the_scaled_whole),
        cmocka_unit_test(every_colour_space_gives_rgb),
        cmocka_unit_test(a_cut_file_fails_whatever_the_region),
        cmocka_unit_test(a_cut_file_is_named_in_the_error),
        cmocka_unit_test(stray_bytes_are_harmless),
        cmocka_unit_test(damaged_entropy_data_is_an_error),
        cmocka_unit_test(damage_below_a_later_crop_counts_unless_decoding_is_partial),
        cmocka_unit_test(tables_do_not_carry_over_to_the_next_file),
        cmocka_unit_test(a_bomb_is_refused_from_its_header),
        cmocka_unit_test(limits_admit_real_photographs_and_can_be_set),
        cmocka_unit_test(other_kinds_are_refused_by_name),
        cmocka_unit_test(orientation_applies_only_when_asked),
        cmocka_unit_test(cropping_while_decoding_equals_cropping_afterwards),
    };
    return cmocka_run_group_tests(tests, open_decoder, close_decoder);
}
