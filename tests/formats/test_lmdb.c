/* What is read from Caffe LMDB databases, sound or damaged. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/formats/databases.h"

/* ---- Content ---- */

static size_t encoded_size(size_t record)
{
    return 1 + record * 1500;
}

/* In another order, and with an unknown field. */
static void make_encoded(message *datum, size_t record)
{
    put_number(datum, 7, 1);
    put_number(datum, 5, (int64_t)record);
    put_number(datum, 99, -5);
    put_data(datum, record, encoded_size(record));
}

static void assert_pixels(const sample *item, size_t record, size_t size)
{
    assert_int_equal(item->size, size);
    for (size_t offset = 0; offset < size; offset++) {
        REQUIRE(item->bytes[offset] == pixel(record, offset));
    }
}

static void test_raw_pixels(void **state)
{
    (void)state;
    const size_t count = 700;
    stk_dataset *dataset = stk_from_path(write_database("raw", count, make_raw), NULL);
    const stk_field *field = assert_field(dataset, "image", STK_U8, STK_CONTENT_IMAGE_CHW);
    assert_memory_equal(field->shape, SHAPE(3, STK_DIM_ANY, STK_DIM_ANY), 3 * sizeof(int64_t));
    assert_int_equal(field->flags, STK_FIELD_BGR);
    assert_note(dataset, "BGR");
    assert_string_equal(stk_ds_format(dataset), "lmdb");
    sample_set samples = read_samples(dataset);
    REQUIRE(samples.count == count);
    for (size_t record = 0; record < count; record++) {
        assert_pixels(&samples.items[record], record, 3 * (2 + record % 3) * 5);
        assert_int_equal(samples.items[record].shape[2], 5);
        assert_int_equal(samples.items[record].label, record % 4);
    }
    free_samples(&samples);
}

static void test_encoded_images_from_several_databases(void **state)
{
    (void)state;
    write_database("part1", 5, make_encoded);
    write_database("part2", 0, make_encoded);
    write_database("part3", 2, make_encoded);
    stk_dataset *dataset = stk_from_path(temporary_path("part{1..3}"), NULL);
    assert_field(dataset, "image", STK_U8, STK_CONTENT_ENCODED_IMAGE);
    sample_set samples = read_samples(stk_ds_ref(dataset));
    for (size_t index = 0; index < samples.count; index++) {
        assert_pixels(&samples.items[index], index % 5, encoded_size(index % 5));
    }
    free_samples(&samples);
    ASSERT_LABELS(dataset, 0, 1, 2, 3, 4, 0, 1);
    assert_refused(stk_from_path(temporary_path("part2"), NULL), STK_E_DATA, "part2 is empty");
}

static const float floats[] = {1.5F, -2, 3e9F};

/* One float with a tag of its own, then two packed; no label. */
static void make_floats(message *datum, size_t record)
{
    put_varint(datum, 0x35);
    put_raw(datum, floats, sizeof(float));
    put_raw(datum, "\x32\x08", 2);
    put_raw(datum, floats + 1, 2 * sizeof(float));
    for (int field = 1; field <= 3 && record == 0; field++) {
        put_number(datum, field, field == 1 ? 3 : 1);
    }
}

static void test_floats(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(write_database("floats", 2, make_floats), NULL);
    assert_int_equal(assert_field(dataset, "data", STK_F32, STK_CONTENT_PLAIN)->flags, 0);
    assert_null(stk_ds_field(dataset, "label"));
    sample_set samples = read_samples(dataset);
    REQUIRE(samples.count == 2);
    assert_memory_equal(samples.items[0].bytes, floats, sizeof floats);
    assert_memory_equal(samples.items[1].bytes, floats, sizeof floats);
    free_samples(&samples);
}

static void make_signed(message *datum, size_t record)
{
    put_pixels(datum, record, 1, 1, 1);
    put_number(datum, 5, record == 1 ? -1 : 1);
}

static void test_class_maps(void **state)
{
    (void)state;
    const char *path = write_database("signed", 3, make_signed);
    ASSERT_LABELS(stk_from_path(path, NULL), 1, 0, 1);
    stk_classes *classes = make_classes(NAMES("+1", "0", "-1"));
    ASSERT_LABELS(stk_from_path(path, FILES_OPTS(.classes = classes)), 0, 2, 0);
    assert_refused(
        stk_from_path(write_database("four", 4, make_raw), FILES_OPTS(.classes = classes)),
        STK_E_DATA, "four: the class \"3\"");
    stk_classes_free(classes);
}

static void test_fingerprint(void **state)
{
    (void)state;
    uint64_t original = fingerprint_of(stk_from_path(write_database("same", 9, make_raw), NULL));
    /* Writing the records again moves every page. */
    assert_int_equal(fingerprint_of(stk_from_path(write_database("same", 9, make_raw), NULL)),
                     original);
    assert_int_not_equal(
        fingerprint_of(stk_from_path(write_database("same", 1, make_signed), NULL)), original);
}

static void make_image_file(message *value, size_t record)
{
    put_raw(value, "\xff\xd8\xff\xe0", 4);
    put_varint(value, record);
}

static void test_plain_image_files(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(write_database("plain", 3, make_image_file), NULL);
    assert_null(stk_ds_field(dataset, "label"));
    assert_int_equal(stk_ds_field(dataset, "image")->content, STK_CONTENT_ENCODED_IMAGE);
    sample_set samples = read_samples(dataset);
    assert_int_equal(samples.count, 3);
    assert_int_equal(samples.items[2].size, 5);
    assert_memory_equal(samples.items[2].bytes, "\xff\xd8\xff\xe0\2", 5);
    free_samples(&samples);
}

static const char *foreign_value;

static void make_from_text(message *value, size_t record)
{
    (void)record;
    put_raw(value, foreign_value, strlen(foreign_value));
}

static void test_other_writers_are_named(void **state)
{
    (void)state;
    static const char *const values[][2] = {
        {"\x80\4\x95\5", "pickle"},
        {"\x93NUMPY\1", ".npy"},
        {"\x0a\5\x22\1x\x38\1\x10\1", "AnnotatedDatum"},
        {"\x0a\7\x08\1\x10\4\x32\1x", "Caffe2"},
    };
    for (size_t row = 0; row < sizeof values / sizeof *values; row++) {
        foreign_value = values[row][0];
        stk_dataset *dataset =
            stk_from_path(write_database(values[row][1] + 1, 2, make_from_text), NULL);
        assert_int_equal(stk_ds_error(dataset)->status, STK_E_DATA);
        assert_non_null(strstr(stk_ds_error(dataset)->message, values[row][1]));
        stk_ds_release(dataset);
    }
}

static void make_untransposed(message *datum, size_t record)
{
    put_pixels(datum, record, 8, 6, 3);
}

static void test_untransposed_pixels(void **state)
{
    (void)state;
    const char *path = write_database("untransposed", 2, make_untransposed);
    stk_dataset *dataset = stk_from_path(path, NULL);
    assert_non_null(strstr(stk_ds_warning(dataset, 0), "pass --datum-layout hwc"));
    assert_int_equal(stk_ds_field(dataset, "image")->shape[0], 8);
    stk_ds_release(dataset);

    dataset = stk_from_path(path, STK_OPTS(stk_files_opts, .datum_layout = "hwc", .strict = 1));
    const stk_field *image = stk_ds_field(dataset, "image");
    assert_int_equal(image->content, STK_CONTENT_IMAGE_HWC);
    assert_int_equal(image->shape[2], 3);
    assert_int_equal(image->flags & STK_FIELD_BGR, 0);
    sample_set samples = read_samples(dataset);
    assert_pixels(&samples.items[1], 1, 8 * 6 * 3);
    free_samples(&samples);
}

/* ---- Damage ---- */

static void make_some_bad(message *datum, size_t record)
{
    if (record == 0) {
        put_pixels(datum, record, 1, 2, 2);
    } else if (record == 2) {
        make_encoded(datum, record);
    } else if (record != 4) {
        make_raw(datum, record);
    }
    if (record == 6) {
        put_number(datum, 3, 6);
    }
    datum->size -= record == 8 ? 5 : 0;
}

static void test_bad_records_name_their_key(void **state)
{
    (void)state;
    sample_set samples =
        read_samples(stk_from_path(write_database("bad", 10, make_some_bad), NULL));
    assert_int_equal(samples.count, 5);
    assert_contains(samples.bad, "bad, key 00000000_x.jpg: read: the Datum has 1 channels");
    assert_contains(samples.bad, "00000002_x.jpg: read: the Datum holds an encoded image");
    assert_contains(samples.bad, "00000004_x.jpg: read: the Datum holds no data");
    assert_contains(samples.bad, "00000006_x.jpg: read: the Datum declares 3x2x6");
    assert_contains(samples.bad, "00000008_x.jpg: read: the value is damaged");
    free_samples(&samples);

    const char *path = write_database("large", 3, make_encoded);
    samples = read_samples(stk_from_path(path, FILES_OPTS(.max_record_bytes = 2000)));
    assert_contains(samples.bad, "00000002_x.jpg: read: the value has 3");
    free_samples(&samples);
}

static void make_foreign(message *datum, size_t record)
{
    (void)record;
    put_raw(datum, "\x80\4\x95pickle", 9);
}

static void test_other_databases_are_refused(void **state)
{
    (void)state;
    assert_refused(stk_from_path(write_database("foreign", 3, make_foreign), NULL), STK_E_DATA,
                   "no usable Caffe Datum");
}

static void test_cut_or_zeroed_file(void **state)
{
    (void)state;
    const char *folder = write_database("cut", 300, make_raw);
    const char *path = temporary_path("cut/data.mdb");
    size_t size;
    uint8_t *bytes = read_file(path, &size);
    size_t page = (size_t)getpagesize();
    for (size_t cut = 0; cut < size; cut += page / 2 - 1) {
        write_file(path, bytes, cut);
        assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "cut short");
    }
    for (size_t hole = 0; hole < size; hole += page) {
        int descriptor = open(write_file(path, bytes, size), O_WRONLY);
        void *zeros = calloc(1, page);
        REQUIRE(pwrite(descriptor, zeros, page, (off_t)hole) == (ssize_t)page);
        free(zeros);
        close(descriptor);
        assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "cut/data.mdb");
    }
    free(bytes);
}

static void test_cut_in_a_value(void **state)
{
    (void)state;
    const char *folder = write_database("cut_value", 5, make_encoded);
    const char *path = temporary_path("cut_value/data.mdb");
    struct stat status;
    REQUIRE(stat(path, &status) == 0 && truncate(path, status.st_size - getpagesize()) == 0);
    assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "cut short");
}

/* Pages that one transaction both takes and frees are counted, but never written. */
static void test_file_may_end_before_its_last_page(void **state)
{
    (void)state;
    const char *folder = write_database("deleted", 300, make_raw);
    const off_t last_page_field = 136;
    int descriptor = open(temporary_path("deleted/data.mdb"), O_WRONLY);
    uint64_t last_page = (uint64_t)lseek(descriptor, 0, SEEK_END) / getpagesize() + 2;
    REQUIRE(pwrite(descriptor, &last_page, sizeof last_page, getpagesize() + last_page_field) > 0);
    close(descriptor);
    assert_true(reads(folder, 300));
}

static void test_unknown_formats_are_named(void **state)
{
    (void)state;
    const char *folder = write_database("future", 3, make_raw);
    const char *path = temporary_path("future/data.mdb");
    const size_t version_field = 20;
    size_t size;
    uint8_t *bytes = read_file(path, &size);
    bytes[version_field] = 4;
    write_file(path, bytes, size);
    free(bytes);
    assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "has LMDB's data format 4");
}

static void test_damaged_entries_fail_alone(void **state)
{
    (void)state;
    const char *folder = write_database("entries", 5, make_encoded);
    const char *path = temporary_path("entries/data.mdb");
    size_t size;
    uint8_t *bytes = read_file(path, &size);
    uint8_t *first = memmem(bytes, size, "00000000_x.jpg", 14);
    uint8_t *last = memmem(bytes, size, "00000004_x.jpg", 14);
    REQUIRE(first && last);
    /* The value's size comes eight bytes before the key; a large value's page follows the key. */
    memset(first - 8, 0xff, 4);
    memset(last + 14, 0x7f, 8);
    write_file(path, bytes, size);
    free(bytes);
    sample_set samples = read_samples(stk_from_path(folder, NULL));
    assert_int_equal(samples.count, 3);
    assert_contains(samples.bad, "00000000_x.jpg: read: the value lies outside the file");
    assert_contains(samples.bad, "00000004_x.jpg: read: the value lies outside the file");
    free_samples(&samples);
}

/* ---- Real databases ---- */

static void test_real_databases(void **state)
{
    (void)state;
    const char *minecraft = real_data_path("records/caffe_minecraft_lmdb");
    assert_reads_in_little_address_space(minecraft, 32);
    sample_set samples = read_samples(stk_from_path(minecraft, NULL));
    for (size_t index = 0; index < samples.count; index++) {
        assert_memory_equal(samples.items[index].shape, SHAPE(3, 84, 84), 3 * sizeof(int64_t));
        assert_int_equal(samples.items[index].label, 1);
    }
    free_samples(&samples);

    samples = read_samples(stk_from_path(real_data_path("records/caffe_coiss_lmdb"), NULL));
    assert_int_equal(samples.count, 380);
    for (size_t index = 0; index < samples.count; index++) {
        assert_memory_equal(samples.items[index].shape, SHAPE(3, 32, 32), 3 * sizeof(int64_t));
        assert_in_range(samples.items[index].label, 0, 1);
    }
    free_samples(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_raw_pixels),
        cmocka_unit_test(test_encoded_images_from_several_databases),
        cmocka_unit_test(test_floats),
        cmocka_unit_test(test_plain_image_files),
        cmocka_unit_test(test_other_writers_are_named),
        cmocka_unit_test(test_untransposed_pixels),
        cmocka_unit_test(test_class_maps),
        cmocka_unit_test(test_fingerprint),
        cmocka_unit_test(test_bad_records_name_their_key),
        cmocka_unit_test(test_other_databases_are_refused),
        cmocka_unit_test(test_cut_or_zeroed_file),
        cmocka_unit_test(test_cut_in_a_value),
        cmocka_unit_test(test_file_may_end_before_its_last_page),
        cmocka_unit_test(test_unknown_formats_are_named),
        cmocka_unit_test(test_damaged_entries_fail_alone),
        cmocka_unit_test(test_real_databases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
