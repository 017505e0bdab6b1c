/* Huffman decoding of what small, ordinary files do not have: enough blocks for the long skips, and
 * codes that the tables miss. libjpeg is the oracle. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/cpu.h"
#include "pipeline/stages/decode/jpeg_layout.h"
#include "tests/images/random_jpeg.h"

static void assert_sought(blob file, int regions)
{
    for (int region = 0; region < regions; region++) {
        route_report report = check_some_region(file, "a sound file");
        assert_int_equal(report.status, STK_OK);
        assert_true(report.was_sought);
    }
}

static void photo_sized_and_very_wide_files_match(void **state)
{
    (void)state;
    draws = (stki_random){1};
    for (int round = 0; round < 24; round++) {
        blob file = round % 3 ? random_file(700, 900, random_style())
                              : random_file(50, 16000, random_style());
        assert_sought(file, 1);
        free(file.data);
    }
}

static void damage_in_a_large_file_gets_the_same_verdict(void **state)
{
    (void)state;
    draws = (stki_random){2};
    int refused = 0;
    int sought = 0;
    for (int round = 0; round < 60; round++) {
        blob file = random_file(300, 500, random_style());
        damage(&file);
        route_report report = check_some_region(file, "a damaged file");
        refused += report.status != STK_OK;
        sought += report.was_sought;
        free(file.data);
    }
    assert_true(refused > 5 && sought > 5);
}

/* Gives a table's symbols new places, and codes of `shortest` bits or more. Codes may be left over,
 * so that long ones need not begin with ones. */
static void scramble(JHUFF_TBL *table, int shortest)
{
    int count = 0;
    for (int length = 1; length <= STKI_LONGEST_CODE; length++) {
        count += table->bits[length];
        table->bits[length] = 0;
    }
    int spare = (1 << STKI_LONGEST_CODE) - 1 - count;
    for (int index = 0; index < count; index++) {
        int length = shortest + below(STKI_LONGEST_CODE + 1 - shortest);
        while ((1 << (STKI_LONGEST_CODE - length)) - 1 > spare) {
            length++;
        }
        spare -= (1 << (STKI_LONGEST_CODE - length)) - 1;
        table->bits[length]++;
        int other = below(index + 1);
        UINT8 symbol = table->huffval[index];
        table->huffval[index] = table->huffval[other];
        table->huffval[other] = symbol;
    }
}

/* The same coefficients in other codes, with any pairing of DC and AC tables. */
static blob recode(blob file)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct reader = {.err = jpeg_std_error(&errors)};
    struct jpeg_compress_struct writer = {.err = &errors};
    jpeg_create_decompress(&reader);
    jpeg_create_compress(&writer);
    jpeg_mem_src(&reader, file.data, file.size);
    jpeg_read_header(&reader, TRUE);
    jvirt_barray_ptr *coefficients = jpeg_read_coefficients(&reader);
    jpeg_copy_critical_parameters(&reader, &writer);
    writer.restart_interval = reader.restart_interval;
    for (int number = 0; number < 2; number++) {
        scramble(writer.dc_huff_tbl_ptrs[number], 1 + below(below(2) ? 3 : 16));
        scramble(writer.ac_huff_tbl_ptrs[number], 1 + below(below(2) ? 8 : 16));
    }
    for (int index = 0; index < writer.num_components; index++) {
        writer.comp_info[index].dc_tbl_no = below(2);
        writer.comp_info[index].ac_tbl_no = below(2);
    }
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&writer, &bytes, &size);
    jpeg_write_coefficients(&writer, coefficients);
    jpeg_finish_compress(&writer);
    jpeg_destroy_compress(&writer);
    jpeg_destroy_decompress(&reader);
    free(file.data);
    return (blob){.data = bytes, .size = size};
}

static void any_valid_codes_are_decoded(void **state)
{
    (void)state;
    draws = (stki_random){3};
    for (int round = 0; round < 150; round++) {
        blob file = recode(random_file(80, 120, random_style()));
        assert_sought(file, 1);
        damage(&file);
        check_some_region(file, "a damaged file");
        free(file.data);
    }
}

static void stuffed_bytes_are_removed_as_in_the_reference(void **state)
{
    (void)state;
    draws = (stki_random){4};
    for (int round = 0; round < 3000; round++) {
        size_t size = 1 + (size_t)below(400);
        uint8_t *source = malloc(size);
        uint8_t *actual = malloc(size);
        REQUIRE(source && actual);
        int rarity = 2 << below(7);
        for (size_t at = 0; at < size; at++) {
            bool is_stuffed = at > 0 && source[at - 1] == 0xff && below(40) > 0;
            source[at] = (uint8_t)(is_stuffed ? 0 : below(rarity) == 0 ? 0xff : below(4));
        }
        uint8_t expected[400];
        const uint8_t *expected_end = source;
        size_t count = stki_unstuff_c(expected, &expected_end, source + size);
        for (int level = 0; stki_cpu_limit(level); level++) {
            const uint8_t *end = source;
            assert_int_equal(stki_jpeg_kernels_choose().unstuff(actual, &end, source + size),
                             count);
            assert_ptr_equal(end, expected_end);
            assert_memory_equal(actual, expected, count);
        }
        free(source);
        free(actual);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(photo_sized_and_very_wide_files_match),
        cmocka_unit_test(damage_in_a_large_file_gets_the_same_verdict),
        cmocka_unit_test(any_valid_codes_are_decoded),
        cmocka_unit_test(stuffed_bytes_are_removed_as_in_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
