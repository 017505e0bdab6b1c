/* Our own decoding of progressive JPEGs, against libjpeg's. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/stages/decode/jpeg_scans.h"
#include "tests/images/random_jpeg.h"

enum {
    SCAN_MARKER = 0xda,
    LAST = STKI_BLOCK_SIZE - 1,
    UNSENT = -1
};

typedef struct script {
    jpeg_scan_info scans[2 * STKI_MOST_SCANS];
    int count;
    int components;
    int shifts[STKI_MOST_COMPONENTS][STKI_BLOCK_SIZE]; /* the lowest bit sent so far */
} script;

/* Adds a scan that may come next, unless the draw falls on a coefficient that is complete. */
static void try_a_scan(script *plan)
{
    int component = below(plan->components);
    int *shifts = plan->shifts[component];
    int start = shifts[0] == UNSENT || below(8) == 0 ? 0 : 1 + below(LAST);
    int before = shifts[start];
    if (before == 0) {
        return;
    }
    jpeg_scan_info scan = {.Ss = start, .Se = start, .Ah = before == UNSENT ? 0 : before};
    scan.Al = before == UNSENT ? below(below(4) ? 3 : 6) : before - 1;
    for (bool all = below(4); scan.Ss > 1 && shifts[scan.Ss - 1] == before && (all || below(8));) {
        scan.Ss--;
    }
    for (bool all = below(4);
         start > 0 && scan.Se < LAST && shifts[scan.Se + 1] == before && (all || below(8));) {
        scan.Se++;
    }
    for (int index = 0; index < plan->components; index++) {
        if (index == component || (start == 0 && plan->shifts[index][0] == before && below(3))) {
            scan.component_index[scan.comps_in_scan++] = index;
            for (int at = scan.Ss; at <= scan.Se; at++) {
                plan->shifts[index][at] = scan.Al;
            }
        }
    }
    plan->scans[plan->count++] = scan;
}

static void random_script(script *plan, jpeg_colors colors)
{
    static const int complete[STKI_MOST_COMPONENTS][STKI_BLOCK_SIZE];
    plan->components = colors == COLORS_GREY ? 1 : colors < COLORS_CMYK ? 3 : 4;
    do {
        plan->count = 0;
        memset(plan->shifts, UNSENT, sizeof plan->shifts);
        while (plan->count <= STKI_MOST_SCANS &&
               memcmp(plan->shifts, complete, (size_t)plan->components * sizeof *complete) != 0) {
            try_a_scan(plan);
        }
    } while (plan->count > STKI_MOST_SCANS);
}

/* With libjpeg's usual script, or with a random one. */
static blob random_progressive_file(int most_height, int most_width)
{
    jpeg_style style = random_style();
    style.progressive = true;
    style.restart_rows = below(6) ? 0 : 1 + below(2);
    script plan;
    if (below(4)) {
        random_script(&plan, style.colors);
        style.script = plan.scans;
        style.scan_count = plan.count;
    }
    return random_file(most_height, most_width, style);
}

/* The place of the scan's marker. */
static size_t find_scan(blob file, int number)
{
    for (size_t at = 0; at + 1 < file.size; at++) {
        if (file.data[at] == 0xff && file.data[at + 1] == SCAN_MARKER && number-- == 0) {
            return at;
        }
    }
    return 0;
}

static void assert_route(blob file, stk_status status, bool is_ours)
{
    route_report report = check_some_region(file, "the file");
    assert_int_equal(report.status, status);
    assert_int_equal(report.was_progressive, is_ours);
    free(file.data);
}

static void every_complete_script_gives_the_same_pixels(void **state)
{
    (void)state;
    draws = (stki_random){1};
    for (int round = 0; round < 500; round++) {
        assert_route(random_progressive_file(70, round % 4 ? 90 : 400), STK_OK, true);
    }
}

static void the_script_of_mozjpeg_is_ours(void **state)
{
    (void)state;
    static const jpeg_scan_info scans[] = {{1, {0}, 0, 0, 0, 0},  {2, {1, 2}, 0, 0, 0, 0},
                                           {1, {0}, 1, 8, 0, 2},  {1, {1}, 1, 8, 0, 0},
                                           {1, {2}, 1, 8, 0, 0},  {1, {0}, 9, 63, 0, 2},
                                           {1, {0}, 1, 63, 2, 1}, {1, {0}, 1, 63, 1, 0},
                                           {1, {1}, 9, 63, 0, 0}, {1, {2}, 9, 63, 0, 0}};
    draws = (stki_random){2};
    assert_route(jpeg_blob(99, 131, &(jpeg_style){.script = scans, .scan_count = COUNT(scans)}),
                 STK_OK, true);
}

/* More blocks without codes than one run can hold. */
static void the_longest_runs_are_passed_over(void **state)
{
    (void)state;
    const int side = 1500;
    uint8_t *pixels = calloc((size_t)side * side, 3);
    REQUIRE(pixels);
    memset(pixels + (size_t)side * (side - 3) * 3, 200, 100);
    blob file = {0};
    const jpeg_style style = {.colors = COLORS_GREY, .progressive = true};
    file.data = encode_jpeg(pixels, side, side, &style, &file.size);
    stki_image_file image;
    stki_failure failure;
    assert_int_equal(stki_image_file_open(&image, file.data, file.size, &failure), STK_OK);
    route_report report = compare_routes(&image, 2, (stki_region){side / 2 - 9, 0, 9, 40});
    assert_null(report.fault);
    assert_true(report.status == STK_OK && report.was_progressive);
    free(file.data);
    free(pixels);
}

static void incomplete_and_long_scripts_are_left_to_libjpeg(void **state)
{
    (void)state;
    draws = (stki_random){3};
    for (int round = 0; round < 40; round++) {
        script plan;
        random_script(&plan, COLORS_GREY);
        const jpeg_style style = {
            .colors = COLORS_GREY, .script = plan.scans, .scan_count = 1 + below(plan.count - 1)};
        assert_route(random_file(40, 40, style), STK_OK, false);
    }
    jpeg_scan_info scans[STKI_BLOCK_SIZE + 1];
    for (int extra = 0; extra < 2; extra++) {
        for (int index = 0; index < STKI_BLOCK_SIZE; index++) {
            scans[index] = (jpeg_scan_info){1, {0}, index, index, 0, index == 0 && extra};
        }
        scans[STKI_BLOCK_SIZE] = (jpeg_scan_info){1, {0}, 0, 0, 1, 0};
        const jpeg_style style = {
            .colors = COLORS_GREY, .script = scans, .scan_count = STKI_MOST_SCANS + extra};
        assert_route(jpeg_blob(30, 30, &style), STK_OK, !extra);
    }
}

static blob with_segment(const void *bytes, size_t size)
{
    blob file = jpeg_blob(40, 50, &(jpeg_style){.progressive = true});
    size_t at = find_scan(file, 3);
    file.data = realloc(file.data, file.size + size);
    REQUIRE(file.data);
    memmove(file.data + at + size, file.data + at, file.size - at);
    memcpy(file.data + at, bytes, size);
    file.size += size;
    return file;
}

static void segments_between_scans_are_passed_or_declined(void **state)
{
    (void)state;
    draws = (stki_random){4};
    assert_route(with_segment("\xff\xfe\0\4\xff\xd9", 6), STK_OK, true);
    assert_route(with_segment("\xff\xe1\0\2", 4), STK_OK, true);
    assert_route(with_segment("stray", 5), STK_OK, false);
    assert_route(with_segment("\xff\xdd\0\4\0\1", 6), STK_E_DATA, false);
    assert_route(with_segment("\xff\xd8", 2), STK_E_DATA, false);
    uint8_t quantizer[5 + STKI_BLOCK_SIZE] = {0xff, 0xdb, 0, 3 + STKI_BLOCK_SIZE, 1};
    memset(quantizer + 5, 7, STKI_BLOCK_SIZE);
    assert_route(with_segment(quantizer, sizeof quantizer), STK_OK, false);
}

static void damaged_files_get_the_same_verdicts_and_pixels(void **state)
{
    (void)state;
    draws = (stki_random){5};
    int counts[2][2] = {0};
    for (int round = 0; round < 1500; round++) {
        blob file = random_progressive_file(60, 40);
        if (round % 4) {
            damage(&file);
        } else {
            /* Few random bytes belong to a scan's header. */
            file.data[find_scan(file, below(8)) + 3 + (size_t)below(7)] ^= (uint8_t)(1 << below(6));
        }
        route_report report = check_some_region(file, "a damaged file");
        counts[report.status == STK_OK][report.was_progressive]++;
        free(file.data);
    }
    assert_true(counts[false][false] > 100 && counts[true][true] > 100);
    assert_true(counts[false][true] == 0 && counts[true][false] > 10);
}

static void damage_below_a_region_is_noticed(void **state)
{
    (void)state;
    /* With an index, the direct route is taken on any CPU. */
    stk_decode_opts opts = {0};
    assert_int_equal(stk_seek_index_create(NULL, &opts.seek_index, NULL), STK_OK);
    const stki_region region = {5, 5, 40, 40};
    blob file = jpeg_blob(200, 60, &(jpeg_style){.progressive = true});
    file.size -= 100;
    memcpy(file.data + file.size - 2, (const uint8_t[]){0xff, JPEG_EOI}, 2);
    blob pixels;
    stki_failure failure;
    assert_int_equal(decode_part(file, file.size, &region, &opts, &pixels, &failure), STK_E_DATA);
    stk_seek_index_release(opts.seek_index);
    free(file.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_complete_script_gives_the_same_pixels),
        cmocka_unit_test(the_script_of_mozjpeg_is_ours),
        cmocka_unit_test(the_longest_runs_are_passed_over),
        cmocka_unit_test(incomplete_and_long_scripts_are_left_to_libjpeg),
        cmocka_unit_test(segments_between_scans_are_passed_or_declined),
        cmocka_unit_test(damaged_files_get_the_same_verdicts_and_pixels),
        cmocka_unit_test(damage_below_a_region_is_noticed),
    };
    return cmocka_run_group_tests(tests, open_decoder, close_decoder);
}
