/* The seek index as users see it: sharing, limits, and saved files. */
#include <stdlib.h>
#include <string.h>

#include "tests/images/harness.h"

enum {
    FILES = 12,
    EPOCHS = 3,
    HEIGHT = 90,
    WIDTH = 120
};

/* File 0 is progressive, and the others are ordinary, in every orientation. */
static const char *write_photos(const char *name, int count, uint64_t seed)
{
    for (int index = 0; index < count; index++) {
        const jpeg_style style = {.progressive = index == 0, .orientation = 1 + index % 8};
        size_t size;
        uint8_t *file = make_jpeg(HEIGHT, WIDTH, seed + (uint64_t)index, &style, &size);
        write_file(temporary_path("%s/class/%03d.jpg", name, index), file, size);
        free(file);
    }
    return temporary_path("%s", name);
}

static stk_seek_index *new_index(uint64_t max_bytes)
{
    stk_seek_index *index;
    REQUIRE(stk_seek_index_create(STK_OPTS(stk_seek_index_opts, .max_bytes = max_bytes), &index,
                                  NULL) == STK_OK);
    return index;
}

static stk_seek_counts counts_of(stk_seek_index *index)
{
    stk_seek_counts counts = {.struct_size = sizeof counts};
    assert_int_equal(stk_seek_index_counts(index, &counts), STK_OK);
    return counts;
}

static stk_dataset *crops_of(const char *folder, stk_seek_index *index, int64_t epochs)
{
    const stk_decode_opts opts = {sizeof opts, .flags = STK_DECODE_EXIF, .dct_min_side = 24,
                                  .seek_index = index};
    stk_dataset *dataset = stk_from_image_folder(folder, NULL);
    dataset = stk_ds_decode_random_crop(dataset, "image", 24, 24, NULL, &opts);
    return stk_ds_repeat(stk_ds_shuffle(dataset, NULL), epochs);
}

static void assert_changes_nothing(const char *folder, stk_seek_index *index, int64_t epochs)
{
    assert_same(collect(crops_of(folder, index, epochs), 7),
                collect(crops_of(folder, NULL, epochs), 7));
}

static stk_iter *open_batches(stk_dataset *dataset, const stk_iter_opts *opts)
{
    return open_iter(stk_ds_batch(dataset, 2, STK_TAIL_KEEP, NULL), opts);
}

static uint64_t digest_of_rest(stk_iter *iter)
{
    uint64_t digest = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const stk_tensor *images = stk_batch_field(batch, "image");
        for (size_t at = 0; at < images->bytes; at++) {
            digest = digest * 31 + ((const uint8_t *)images->data)[at];
        }
    }
    stk_iter_close(iter);
    return digest;
}

static void it_is_built_in_the_first_epoch(void **state)
{
    (void)state;
    stk_seek_index *index = new_index(0);
    assert_changes_nothing(write_photos("first", FILES, 0), index, EPOCHS);
    stk_seek_counts counts = counts_of(index);
    assert_int_equal(counts.entries, FILES - 1);
    assert_int_equal(counts.sought, (FILES - 1) * (EPOCHS - 1));
    assert_int_equal(counts.sought + counts.not_sought, FILES * EPOCHS);
    assert_int_equal(counts.refused, 0);
    stk_seek_index_release(index);
}

static void threads_share_it_while_it_is_saved_and_released(void **state)
{
    (void)state;
    const char *folder = write_photos("shared", 80, 0);
    const stk_iter_opts *opts = STK_OPTS(stk_iter_opts, .threads = 3);
    stk_seek_index *index = new_index(0);
    stk_iter *first = open_batches(crops_of(folder, index, EPOCHS), opts);
    stk_iter *second = open_batches(crops_of(folder, index, EPOCHS), opts);
    assert_int_equal(stk_seek_index_save(index, temporary_path("shared.seek"), NULL), STK_OK);
    uint64_t digest = digest_of_rest(first);
    assert_int_equal(counts_of(index).entries, 79);
    stk_seek_index_release(index);
    assert_int_equal(digest_of_rest(second), digest);
    assert_int_equal(digest_of_rest(open_batches(crops_of(folder, NULL, EPOCHS), opts)), digest);
}

static void a_state_does_not_depend_on_it(void **state)
{
    (void)state;
    const char *folder = write_photos("state", FILES, 0);
    stk_seek_index *index = new_index(0);
    stk_iter *seeking = open_batches(crops_of(folder, index, EPOCHS), NULL);
    stk_batch_release(next_batch(seeking));
    stk_iter_opts opts = {.struct_size = sizeof opts};
    assert_int_equal(stk_iter_save(seeking, &opts.state, &opts.state_size), STK_OK);
    stk_iter *plain = open_batches(crops_of(folder, NULL, EPOCHS), &opts);
    assert_int_equal(digest_of_rest(plain), digest_of_rest(seeking));
    stk_seek_index_release(index);
}

static void it_stops_admitting_when_full(void **state)
{
    (void)state;
    const int64_t most = 1500;
    stk_seek_index *index = new_index(most);
    assert_changes_nothing(write_photos("full", FILES, 0), index, EPOCHS);
    stk_seek_counts counts = counts_of(index);
    assert_in_range(counts.bytes, most / 2, most);
    assert_int_equal(counts.sought, counts.entries * (EPOCHS - 1));
    assert_int_equal(counts.refused, (FILES - 1 - counts.entries) * EPOCHS);
    assert_true(counts.refused > 0);
    stk_seek_index_release(index);
}

static void it_keeps_to_its_share_of_the_memory_limit(void **state)
{
    (void)state;
    const int64_t limit = 40000;
    stk_seek_index *index = new_index(0);
    digest_of_rest(open_batches(crops_of(write_photos("share", 60, 0), index, 1),
                                STK_OPTS(stk_iter_opts, .memory_limit = limit)));
    stk_seek_counts counts = counts_of(index);
    assert_in_range(counts.bytes, limit / 5, limit / STK_SEEK_PART_OF_LIMIT);
    assert_true(counts.refused > 0);
    stk_seek_index_release(index);
}

static const char *saved_index(const char *folder, const char *name)
{
    stk_seek_index *index = new_index(0);
    free(collect(stk_ds_decode_image(stk_from_image_folder(folder, NULL), "image",
                                     STK_OPTS(stk_decode_opts, .seek_index = index)),
                 0)
             .data);
    assert_int_equal(stk_seek_index_save(index, temporary_path("%s", name), NULL), STK_OK);
    stk_seek_index_release(index);
    return temporary_path("%s", name);
}

static void a_saved_one_serves_only_unchanged_files(void **state)
{
    (void)state;
    const char *folder = write_photos("stale", FILES, 0);
    stk_seek_index *index = new_index(0);
    assert_int_equal(stk_seek_index_load(index, saved_index(folder, "stale.seek"), NULL), STK_OK);
    assert_changes_nothing(folder, index, 1);
    assert_int_equal(counts_of(index).sought, FILES - 1);

    /* Two new pictures, and one of the same size with one quantiser changed. */
    write_photos("stale", 3, 1000);
    size_t size;
    uint8_t *file = read_file(temporary_path("stale/class/005.jpg"), &size);
    uint8_t *table = memmem(file, size, "\xff\xdb", 2);
    REQUIRE(table);
    table[10]++;
    write_file(temporary_path("stale/class/005.jpg"), file, size);
    free(file);
    assert_changes_nothing(folder, index, 1);
    assert_int_equal(counts_of(index).sought, 2 * (FILES - 1) - 3);
    stk_seek_index_release(index);
}

static void assert_load_fails(const char *path, stk_status status, const char *text)
{
    stk_seek_index *index = new_index(0);
    stk_error *error;
    assert_int_equal(stk_seek_index_load(index, path, &error), status);
    assert_error(error, status, path);
    assert_error(error, status, text);
    stk_error_free(error);
    stk_seek_index_release(index);
}

static void any_damage_to_a_saved_one_is_noticed(void **state)
{
    (void)state;
    const size_t signature_size = 8;
    const char *folder = write_photos("damage", 3, 0);
    size_t size;
    uint8_t *bytes = read_file(saved_index(folder, "sound.seek"), &size);
    const char *path = temporary_path("damaged.seek");
    for (size_t at = 0; at < size; at++) {
        stk_status status = at < signature_size ? STK_E_INVALID : STK_E_DATA;
        const char *text = at < signature_size ? "not a seek index" : "damaged";
        assert_load_fails(write_file(path, bytes, at), status, text);
        bytes[at] ^= 1 << at % 8;
        assert_load_fails(write_file(path, bytes, size), status, text);
        bytes[at] ^= 1 << at % 8;
    }
    assert_load_fails(write_file(path, bytes, size + 1), STK_E_DATA, "damaged");
    assert_load_fails(temporary_path("missing"), STK_E_IO, "cannot open");
    assert_load_fails(folder, STK_E_INVALID, "not a seek index");

    stk_seek_index *index = new_index(0);
    bytes[size - 20] ^= 1;
    assert_int_equal(stk_seek_index_load(index, write_file(path, bytes, size), NULL), STK_E_DATA);
    assert_int_equal(counts_of(index).entries, 1);
    assert_changes_nothing(folder, index, 2);
    stk_seek_index_release(index);
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_built_in_the_first_epoch),
        cmocka_unit_test(threads_share_it_while_it_is_saved_and_released),
        cmocka_unit_test(a_state_does_not_depend_on_it),
        cmocka_unit_test(it_stops_admitting_when_full),
        cmocka_unit_test(it_keeps_to_its_share_of_the_memory_limit),
        cmocka_unit_test(a_saved_one_serves_only_unchanged_files),
        cmocka_unit_test(any_damage_to_a_saved_one_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
