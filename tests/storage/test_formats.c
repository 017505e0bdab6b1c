/* Every format gives the same from a storage that can only stat, list and read ranges. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/storage/data_sets.h"
#include "tests/storage/far.h"

enum {
    SAMPLES = 90
};

static stk_dataset *batches_of(const char *path, const char *format)
{
    stk_dataset *samples = stk_from_path(path, NULL);
    assert_null(stk_ds_error(samples));
    assert_string_equal(stk_ds_format(samples), format);
    return stk_ds_is_indexed(samples) ? shuffled(samples, 1)
                                      : stk_ds_batch(samples, 1, STK_TAIL_KEEP, NULL);
}

/* The first batch comes from the disk, and the rest from afar by way of the saved state. */
static void assert_same_from_afar(const char *path, const char *format)
{
    uint64_t expected = digest_of(batches_of(path, format), NULL);
    far_reset(0);
    assert_int_equal(digest_of(batches_of(far_path(path), format), NULL), expected);
    assert_true(far.requests > 0);

    stk_iter *near = open_iter(batches_of(path, format), NULL);
    uint64_t digest = digest_batches(near, 1, 0);
    stk_iter_opts opts = {sizeof opts, .threads = 2};
    assert_int_equal(stk_iter_save(near, &opts.state, &opts.state_size), STK_OK);
    stk_iter *resumed = open_iter(batches_of(far_path(path), format), &opts);
    assert_int_equal(digest_batches(resumed, INT64_MAX, digest), expected);
    stk_iter_close(resumed);
    stk_iter_close(near);
}

static void folders_and_lists(void **state)
{
    (void)state;
    assert_same_from_afar(make_folder(SAMPLES), "folder");
    assert_same_from_afar(make_list(SAMPLES), "list");
}

static void masks_and_coco(void **state)
{
    (void)state;
    write_text(temporary_path("scans/a.pgm"), "P2 2 2 255 1 2 3 4");
    write_text(temporary_path("masks/a.pgm"), "P2 2 2 255 0 1 1 0");
    assert_same_from_afar(
        write_text(temporary_path("set.json"),
                   "{\"images\": [{\"id\": 1, \"file_name\": \"scans/a.pgm\"}, "
                   "{\"id\": 2, \"file_name\": \"masks/a.pgm\"}], \"annotations\": [{\"image_id\": "
                   "2, \"category_id\": 1, \"bbox\": [0, 0, 1, 1], \"keypoints\": [1, 1, 2]}]}"),
        "coco");
    const char *images = temporary_path("scans");
    const char *masks = temporary_path("masks");
    uint64_t expected = digest_of(
        shuffled(stk_from_path(images, STK_OPTS(stk_files_opts, .masks = masks)), 1), NULL);
    far_reset(0);
    stk_dataset *afar = stk_from_path(images, STK_OPTS(stk_files_opts, .masks = far_path(masks)));
    assert_int_equal(digest_of(shuffled(afar, 1), NULL), expected);
    assert_true(far.requests > 0);
}

static const char *gzip_of(const char *path, const char *name)
{
    blob file = {0};
    file.data = read_file(path, &file.size);
    return save(gzipped(&file), name);
}

static void shards(void **state)
{
    (void)state;
    assert_same_from_afar(make_tar(SAMPLES), "tar");
    assert_same_from_afar(gzip_of(temporary_path("tar%d/0.tar", SAMPLES), "0.tgz"), "tar");
    assert_same_from_afar(make_tfrecord(SAMPLES), "tfrecord");
    assert_same_from_afar(gzip_of(make_tfrecord(SAMPLES), "examples.gz"), "tfrecord");
    assert_same_from_afar(make_jsonl(SAMPLES), "jsonl");
    assert_same_from_afar(gzip_of(make_jsonl(SAMPLES), "texts.gz"), "jsonl");
}

static void zip_archives(void **state)
{
    (void)state;
#ifdef STKI_WITH_ZIP
    make_folder(2);
    assert_same_from_afar(
        zip_of("a.zip", (const char *[]){"folder2/0/000.jpg", "folder2/1/001.jpg", NULL}), "zip");
    make_array(SAMPLES);
    assert_same_from_afar(
        zip_of("a.npz", (const char *[]){"train_images.npy", "train_labels.npy", NULL}), "npz");
#else
    skip();
#endif
}

static void tables_and_text(void **state)
{
    (void)state;
    assert_same_from_afar(write_text(temporary_path("t.csv"), "a,b,label\n1,2,x\n3,4,y\n5,6,x\n"),
                          "table");
    assert_same_from_afar(write_text(temporary_path("t.svm"), "1 1:2 4:1\n0 2:3\n"), "libsvm");
    assert_same_from_afar(
        write_text(temporary_path("t.txt"), "__label__a the first\n__label__b and the last\n"),
        "text");
    write_text(temporary_path("texts/good/1.txt"), "a fine film");
    write_text(temporary_path("texts/bad/2.txt"), "a dull film");
    assert_same_from_afar(temporary_path("texts"), "text");
}

static void arrays(void **state)
{
    (void)state;
    assert_same_from_afar(make_array(SAMPLES), "npy");
    const uint8_t idx[] = {0, 0, 8, 2, 0, 0, 0, 3, 0, 0, 0, 2, 1, 2, 3, 4, 5, 6};
    assert_same_from_afar(write_file(temporary_path("rows.idx"), idx, sizeof idx), "idx");
    static uint8_t cifar[3][3073];
    for (int row = 0; row < 3; row++) {
        memset(cifar[row], 100 + row, sizeof *cifar);
        cifar[row][0] = (uint8_t)row;
    }
    assert_same_from_afar(write_file(temporary_path("batch.bin"), cifar, sizeof cifar), "cifar");
}

static void large_arrays_are_read_by_the_row(void **state)
{
    (void)state;
    const int rows = 1500;
    const char *path = make_array(rows);
    assert_same_from_afar(path, "npy");
    far_reset(0);
    digest_of(stk_ds_take(batches_of(far_path(path), "npy"), 10), NULL);
    assert_in_range(far.bytes, 1, rows * SAMPLE_BYTES / 4);

    /* Of so large a file only some pages enter the fingerprint. */
    REQUIRE(truncate(path, 70 << 20) == 0);
    assert_same_from_afar(path, "npy");
}

static stk_dataset *token_batches(const char *path, int64_t size)
{
    stk_dataset *rows = stk_ds_shuffle(stk_ds_token_rows(stk_from_path(path, NULL), 8, NULL), NULL);
    return stk_ds_repeat(stk_ds_batch(rows, size, STK_TAIL_DROP, NULL), 2);
}

/* The batch changes too, so reading ahead must start within one. */
static void token_files(void **state)
{
    (void)state;
    int32_t shard[256 + 200] = {20240801, 7, 200};
    for (int32_t place = 0; place < 200; place++) {
        shard[256 + place] = place;
    }
    const char *path = write_file(temporary_path("tokens.bin"), shard, sizeof shard);
    assert_same_from_afar(path, "tokens");
    stk_iter *first = open_iter(token_batches(path, 3), NULL);
    digest_batches(first, 1, 0);
    stk_iter_opts opts = {sizeof opts, .threads = 2, .flags = STK_ITER_RESUME_BY_SAMPLE};
    assert_int_equal(stk_iter_save(first, &opts.state, &opts.state_size), STK_OK);
    assert_int_equal(digest_of(token_batches(far_path(path), 5), &opts),
                     digest_of(token_batches(path, 5), &opts));
    stk_iter_close(first);
}

static void a_database_is_refused_by_name(void **state)
{
    (void)state;
    write_text(temporary_path("database/data.mdb"), "");
    assert_refused(stk_from_path(far_path(temporary_path("database")), NULL), STK_E_UNSUPPORTED,
                   "is an LMDB database, which must be mapped");
}

static void a_list_may_name_files_on_any_storage(void **state)
{
    (void)state;
    const char *near = write_text(temporary_path("mixed/a.jpg"), "A");
    char text[2048];
    int length = sprintf(text, "a.jpg 0\n%s 1\n", far_path(near));
    sprintf(text + length, "%s 2\n", far_path(temporary_path("mixed/missing.jpg")));
    assert_samples(stk_from_path(write_text(temporary_path("mixed/list.txt"), text), NULL),
                   "A=0 A=1 ! ");
    assert_reported("it does not exist");
}

static void indexing_takes_few_requests(void **state)
{
    (void)state;
    const int count = 2000;
    const char *path = make_tar(count);
    far_reset(0);
    stk_dataset *dataset = stk_from_path(far_path(path), NULL);
    assert_int_equal(stk_ds_length(dataset), count);
    assert_in_range(far.requests, 1, count / 50);
    stk_ds_release(dataset);
}

static void a_file_that_changes_is_an_error(void **state)
{
    (void)state;
    const char *path = make_tfrecord(SAMPLES);
    stk_iter_opts opts = {sizeof opts, .threads = 1};
    stk_dataset *dataset = shuffled(stk_from_path(far_path(path), NULL), 1);
    make_tfrecord(SAMPLES + 1);
    stk_iter *iter = open_iter(dataset, &opts);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    assert_error(stk_iter_error(iter), STK_E_IO, "examples.tfrecord has changed");
    stk_iter_close(iter);
}

static void class_maps_are_read_but_not_written(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(make_folder(SAMPLES), NULL);
    const char *path = temporary_path("classes");
    assert_int_equal(stk_classes_save(stk_ds_classes(dataset), path, NULL), STK_OK);
    stk_ds_release(dataset);
    stk_classes *classes;
    assert_int_equal(stk_classes_load(far_path(path), &classes, NULL), STK_OK);
    assert_int_equal(stk_classes_count(classes), 3);
    stk_error *error;
    assert_int_equal(stk_classes_save(classes, far_path(path), &error), STK_E_IO);
    assert_error(error, STK_E_IO, "files in far:// can only be read");
    stk_error_free(error);
    stk_classes_free(classes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_and_lists),
        cmocka_unit_test(masks_and_coco),
        cmocka_unit_test(shards),
        cmocka_unit_test(zip_archives),
        cmocka_unit_test(tables_and_text),
        cmocka_unit_test(arrays),
        cmocka_unit_test(large_arrays_are_read_by_the_row),
        cmocka_unit_test(token_files),
        cmocka_unit_test(a_database_is_refused_by_name),
        cmocka_unit_test(a_list_may_name_files_on_any_storage),
        cmocka_unit_test(indexing_takes_few_requests),
        cmocka_unit_test(a_file_that_changes_is_an_error),
        cmocka_unit_test(class_maps_are_read_but_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
