#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/crc32c.h"
#include "lib/base/random.h"
#include "pipeline/source.h"
#include "tests/records/fixtures.h"

#define JPEG "\xff\xd8\xff"

static blob file;
static blob features;

static void end_record(void)
{
    tfrecord_example(&file, &features);
}

static stk_dataset *open_file(void)
{
    return stk_from_path(save(&file, "records"), NULL);
}

/* Adds "A=0 B=1 C=2 ", and returns the size of each record. */
static size_t add_photos(void)
{
    size_t start = file.size;
    for (int index = 0; index < 3; index++) {
        char image[] = JPEG "A";
        image[3] = (char)(image[3] + index);
        text_feature(&features, "image/format", "jpeg");
        text_feature(&features, "image/encoded", image);
        integer_feature(&features, "image/class/label", index);
        end_record();
    }
    return (file.size - start) / 3;
}

/* As a pipe, a gzip file and a file. */
static void assert_every_way(const char *expected)
{
    blob copy = {0};
    append(&copy, file.data, file.size);
    assert_samples(stk_from_path(save_to_pipe(&copy), NULL), expected);
    append_gzip(&copy, file.data, file.size);
    assert_samples(stk_from_path(save(&copy, "records.gz"), NULL), expected);
    assert_samples(open_file(), expected);
}

static void the_fast_checksum_equals_the_plain_one(void **state)
{
    (void)state;
    assert_int_equal(stki_crc32c_plain((const uint8_t *)"123456789", 9), 0xe3069283);
    static uint8_t data[40000];
    for (size_t index = 0; index < sizeof data; index++) {
        data[index] = (uint8_t)stki_mix(index);
    }
    for (size_t lanes = 0; lanes < 10; lanes++) {
        for (size_t extra = 0; extra < 20; extra++) {
            size_t size = lanes * 4096 + extra - (lanes ? 10 : 0);
            assert_int_equal(stki_crc32c(data + extra % 7, size),
                             stki_crc32c_plain(data + extra % 7, size));
        }
    }
}

static void a_plain_file_is_indexed_and_others_are_streams(void **state)
{
    (void)state;
    add_photos();
    stk_dataset *dataset = open_file();
    assert_string_equal(stk_ds_format(dataset), "tfrecord");
    assert_int_equal(stk_ds_length(dataset), 3);
    assert_int_equal(stk_ds_field(dataset, "image")->content, STK_CONTENT_ENCODED_IMAGE);
    const stki_source *source = stki_ds_first_source(dataset);
    assert_int_equal(source->label_of(source->stage.state, 1), 1);
    assert_resumes(dataset, "A=0 B=1 C=2 ");

    const char *paths[3] = {save(&file, "empty.tfrecord")};
    size_t size = add_photos();
    file.data[size + 20] ^= 1;
    paths[1] = save(gzipped(&file), "second");
    add_photos();
    paths[2] = save(&file, "third");
    dataset = stk_from_files(paths, 3, NULL);
    assert_false(stk_ds_is_indexed(dataset));
    assert_resumes(dataset, "A=0 C=2 A=0 B=1 C=2 ");
}

static void zlib_files_are_streams(void **state)
{
    (void)state;
    add_photos();
    blob packed = {0};
    append_zlib(&packed, file.data, file.size);
    assert_samples(stk_from_path(save_to_pipe(&packed), NULL), "A=0 B=1 C=2 ");

    append_zlib(&packed, file.data, file.size);
    save(&packed, "zlib/0");
    append_zlib(&packed, "", 0);
    save(&packed, "zlib/1");
    append_zlib(&packed, file.data, file.size);
    packed.size--;
    save(&packed, "zlib/2");
    save(&file, "zlib/3");
    stk_dataset *dataset = stk_from_path(temporary_path("zlib"), NULL);
    assert_samples(stk_ds_ref(dataset), "A=0 B=1 C=2 A=0 B=1 C=2 ! A=0 B=1 C=2 ");
    assert_reported("damaged zlib data");
    assert_resumes(dataset, "A=0 B=1 C=2 A=0 B=1 C=2 A=0 B=1 C=2 ");
}

static void what_only_starts_like_zlib_is_not_taken_for_it(void **state)
{
    (void)state;
    assert_samples(OPEN(write_text(temporary_path("a"), "HK is a city\n"), .format = "text"),
                   "HK is a city ");
    /* The length's low bytes are the usual zlib header. */
    static const uint8_t filling[0x9c78];
    tfrecord_frame(&file, filling, sizeof filling);
    add_photos();
    stk_dataset *dataset = open_file();
    assert_true(stk_ds_is_indexed(dataset));
    assert_samples(dataset, "! A=0 B=1 C=2 ");
}

static void features_are_found_or_named_or_listed(void **state)
{
    (void)state;
    text_feature(&features, "left", JPEG "L");
    text_feature(&features, "right", JPEG "R");
    integer_feature(&features, "fine_label", 7);
    integer_feature(&features, "coarse_label", 2);
    end_record();
    const char *path = save(&file, "two");
    assert_refused(OPEN(path, .data_key = "left"), STK_E_INVALID, "label_key");
    assert_refused(
        OPEN(path, .label_key = "fine_label"), STK_E_INVALID,
        "--data-key; the features are left (1 bytes), right (1 bytes), fine_label (1 int64)");
    assert_refused(OPEN(path, .data_key = "up"), STK_E_INVALID, "no feature \"up\"");
    assert_samples(OPEN(path, .data_key = "right", .label_key = "coarse_label"), "R=2 ");
    assert_samples(OPEN(path, .data_key = "left", .label_key = "none"), "L ");

    text_feature(&features, "id", "17");
    text_feature(&features, "photo", "\x89PNG");
    integer_feature(&features, "image/object/class/label", 7);
    end_record();
    assert_every_way("PNG ");

    text_feature(&features, "text", "good");
    floats_feature(&features, "label", (float[]){3}, 1, true);
    end_record();
    stk_dataset *dataset = open_file();
    assert_non_null(stk_ds_field(dataset, "text"));
    assert_samples(dataset, "good=3 ");

    tfrecord_frame(&file, "just some text", 14);
    assert_refused(open_file(), STK_E_DATA, "not a tf.Example");
}

static void add_raw(const char *pixels, int64_t height, int64_t width, int64_t depth)
{
    text_feature(&features, "image_raw", pixels);
    integer_feature(&features, "height", height);
    integer_feature(&features, "width", width);
    integer_feature(&features, "depth", depth);
    end_record();
}

static void raw_images_take_their_shape_from_features(void **state)
{
    (void)state;
    add_raw("BMcdef", 1, 2, 3);
    stk_iter *iter = open_iter(stk_ds_batch(open_file(), 1, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(stk_batch_field(batch, "image")->shape, SHAPE(1, 1, 2, 3), 32);
    stk_batch_release(batch);
    stk_iter_close(iter);

    add_raw("abcdef", 1, 2, 3);
    add_raw("abcde", 1, 2, 3);
    add_raw("abcdef", 3, 2, 1);
    add_raw("abcdef", -1, -2, 3);
    add_raw("ghi", 1, 1, 3);
    assert_every_way("abcdef ! ! ! ghi ");

    add_raw(JPEG "A", 100, 100, 3);
    stk_dataset *dataset = open_file();
    assert_int_equal(stk_ds_field(dataset, "image")->content, STK_CONTENT_ENCODED_IMAGE);
    stk_ds_release(dataset);
}

static void lists_are_read_packed_or_not(void **state)
{
    (void)state;
    for (int packed = 0; packed < 2; packed++) {
        floats_feature(&features, "pixels", (float[]){0.5F, -2, 1e9F}, 3 - packed, packed);
        integers_feature(&features, "image_class", SHAPE(4 + packed), 1, packed);
        end_record();
    }
    integers_feature(&features, "pixels", SHAPE(1, 2), 2, true);
    integer_feature(&features, "image_class", 0);
    end_record();
    assert_every_way("0.5,-2,1e+09,=4 0.5,-2,=5 ! ");
    assert_reported("is int64, but float");

    for (int packed = 0; packed < 2; packed++) {
        integers_feature(&features, "tokens", SHAPE(300, -1, INT64_MAX), 3, packed);
        end_record();
    }
    assert_every_way("300,-1,9223372036854775807, 300,-1,9223372036854775807, ");
}

static void add_named(const char *label)
{
    bytes_feature(&features, "blob", NULL, 70000);
    text_feature(&features, "label", label);
    end_record();
}

static void names_become_classes_and_a_damaged_one_does_not(void **state)
{
    (void)state;
    for (int gzip = 0; gzip < 2; gzip++) {
        add_named("dog");
        add_named("cat");
        assert_samples(stk_from_path(save(gzip ? gzipped(&file) : &file, "names"), NULL), "=1 =0 ");
    }
    add_named("dog");
    add_named("cat");
    file.data[file.size - 7] = 'b';
    add_named("cat");
    const char *path = save(&file, "damaged");
    stk_dataset *dataset = stk_from_path(path, NULL);
    assert_samples(OPEN(path, .classes = stk_ds_classes(dataset)), "=1 ! =0 ");
    assert_samples(dataset, "=1 ! =0 ");
    assert_reported("checksum");
}

static void a_change_to_any_byte_costs_one_record(void **state)
{
    (void)state;
    size_t size = add_photos();
    for (size_t at = size; at < 2 * size; at += at < size + 16 ? 1 : 3) {
        file.size = 0;
        add_photos();
        file.data[at] ^= 0x10;
        assert_every_way("A=0 ! C=2 ");
        char text[64];
        snprintf(text, sizeof text, "records, byte %zu", size);
        assert_reported(text);
    }
}

static void a_cut_at_any_place_is_reported(void **state)
{
    (void)state;
    const size_t kept[] = {1, 11, 12, 13, 60};
    for (size_t index = 0; index <= COUNT(kept); index++) {
        size_t size = add_photos();
        file.size = 2 * size + (index < COUNT(kept) ? kept[index] : size - 1);
        assert_every_way("A=0 B=1 ! ");
        assert_reported("truncated");
    }
}

static void a_first_length_may_look_like_gzip(void **state)
{
    (void)state;
    bytes_feature(&features, "data", NULL, 0x088b1f - 26);
    end_record();
    assert_memory_equal(file.data, "\x1f\x8b\x08\0", 4);
    const char *path = save(&file, "lookalike");
    assert_samples(stk_from_path(path, NULL), " ");
    assert_refused(OPEN(path, .max_record_bytes = 1000), STK_E_DATA, "max_record_bytes");
}

static void assert_real_file(const char *name, int64_t count, const char *field, int32_t content)
{
    stk_dataset *dataset = stk_from_path(real_data_path(name), NULL);
    assert_int_equal(stk_ds_length(dataset), count);
    assert_int_equal(stk_ds_field(dataset, field)->content, content);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), NULL);
    for (stk_batch *batch; (batch = next_batch(iter)); count--) {
        assert_in_range(*(const int64_t *)batch_data(batch, "label"), 0, 9);
        const stk_tensor *sample = stk_batch_field(batch, field);
        assert_true(sample->dtype == STK_U8 || sample->shape[1] == 784);
        stk_batch_release(batch);
    }
    assert_int_equal(count, 0);
    stk_iter_close(iter);
}

static void real_files_are_read(void **state)
{
    (void)state;
    assert_real_file("records/cifar10_test.tfrecord", 128, "image", STK_CONTENT_ENCODED_IMAGE);
    assert_real_file("records/flowers_first3.tfrecord", 3, "image", STK_CONTENT_ENCODED_IMAGE);
    assert_real_file("records/mnist_first20.tfrecord", 20, "data", STK_CONTENT_PLAIN);
}

static void a_second_file_is_read_by_the_features_of_the_first(void **state)
{
    (void)state;
    text_feature(&features, "sentence", "A");
    integer_feature(&features, "target", 1);
    end_record();
    stk_dataset *first = stk_from_path(save(&file, "first"), NULL);
    const stk_files_opts *like = stk_ds_files_opts(first);
    text_feature(&features, "text", "other");
    text_feature(&features, "sentence", "B");
    integer_feature(&features, "label", 7);
    integer_feature(&features, "target", 0);
    end_record();
    assert_samples(OPEN(save(&file, "second"), .like = like), "B=0 ");
    add_photos();
    assert_refused(OPEN(save(&file, "third"), .like = like), STK_E_INVALID,
                   "no feature \"sentence\"");
    stk_ds_release(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_checksum_equals_the_plain_one),
        cmocka_unit_test(a_plain_file_is_indexed_and_others_are_streams),
        cmocka_unit_test(zlib_files_are_streams),
        cmocka_unit_test(what_only_starts_like_zlib_is_not_taken_for_it),
        cmocka_unit_test(features_are_found_or_named_or_listed),
        cmocka_unit_test(raw_images_take_their_shape_from_features),
        cmocka_unit_test(lists_are_read_packed_or_not),
        cmocka_unit_test(names_become_classes_and_a_damaged_one_does_not),
        cmocka_unit_test(a_change_to_any_byte_costs_one_record),
        cmocka_unit_test(a_cut_at_any_place_is_reported),
        cmocka_unit_test(a_first_length_may_look_like_gzip),
        cmocka_unit_test(real_files_are_read),
        cmocka_unit_test(a_second_file_is_read_by_the_features_of_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
