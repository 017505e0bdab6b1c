/* Image folders, and how stk_from_files() tells what a path holds. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/formats/samples.h"

#define JPEG_START "\xff\xd8\xff\xe0"

/* Each file holds its own name. A name that ends with a slash makes an empty folder. */
static const char *make_tree(const char *root, const char *const *names)
{
    for (; *names; names++) {
        const char *path = temporary_path("%s/%s", root, *names);
        if (path[strlen(path) - 1] != '/') {
            write_text(path, *names);
        }
    }
    return temporary_path("%s", root);
}

static void assert_files(stk_dataset *dataset, const char *const *contents)
{
    sample_set samples = read_samples(stk_ds_ref(dataset));
    size_t count = 0;
    for (; contents[count]; count++) {
        REQUIRE(count < samples.count);
        assert_int_equal(samples.items[count].size, strlen(contents[count]));
        assert_memory_equal(samples.items[count].bytes, contents[count], strlen(contents[count]));
    }
    assert_int_equal(samples.count, count);
    free_samples(&samples);
}

static void assert_ignored(const stk_dataset *dataset, const char *const *names)
{
    int64_t index = 0;
    for (; names[index]; index++) {
        assert_contains(stk_ds_ignored_file(dataset, index), names[index]);
    }
    assert_null(stk_ds_ignored_file(dataset, index));
}

static void test_classes_sort_by_bytes(void **state)
{
    (void)state;
    stk_dataset *dataset =
        stk_from_path(make_tree("sorted", NAMES("a/b.PNG", "2/x.gif", "a/a/deep/z.webp", "B/1.JPEG",
                                                "10/x.bmp", "a/B.jpg", "a-/1.jpg")),
                      NULL);
    assert_field(dataset, "image", STK_U8, STK_CONTENT_ENCODED_IMAGE);
    assert_string_equal(stk_ds_format(dataset), "folder");
    assert_files(dataset, NAMES("10/x.bmp", "2/x.gif", "B/1.JPEG", "a/B.jpg", "a/a/deep/z.webp",
                                "a/b.PNG", "a-/1.jpg"));
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 3), "a");
    ASSERT_LABELS(dataset, 0, 1, 2, 3, 3, 3, 4);
}

static void test_clutter_is_left_out(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(
        make_tree("untidy", NAMES(".git/a.jpg", "__MACOSX/cat/a.jpg", "annotations/a.xml",
                                  "cat/._a.jpg", "cat/.cache/a.jpg", "cat/Thumbs.db", "cat/a.jpg",
                                  "cat/a.jpg.txt", "cow/", "dog/jpg", "dog/b.jpg", "logo.png")),
        NULL);
    assert_files(dataset, NAMES("cat/a.jpg", "dog/b.jpg"));
    assert_ignored(dataset, NAMES("untidy/annotations/a.xml", "a.jpg.txt", "dog/jpg", "logo.png"));
    assert_note(dataset, "the class cow");
    assert_note(dataset, "in no class folder");
    assert_int_equal(stk_classes_count(stk_ds_classes(dataset)), 3);
    ASSERT_LABELS(dataset, 0, 2);
}

static void test_root_of_splits_is_pointed_out(void **state)
{
    (void)state;
    stk_dataset *dataset =
        stk_from_path(make_tree("whole", NAMES("train/a/1.jpg", "val/a/1.jpg")), NULL);
    assert_note(dataset, "open the folder \"train\"");
    ASSERT_LABELS(dataset, 0, 1);
}

static void test_flat_folder_and_single_files(void **state)
{
    (void)state;
    const char *root = make_tree("flat", NAMES("b.jpg", "a.png", "empty/"));
    stk_dataset *dataset = stk_from_image_folder(root, NULL);
    assert_files(dataset, NAMES("a.png", "b.jpg"));
    assert_null(stk_ds_field(dataset, "label"));
    assert_null(stk_ds_classes(dataset));
    stk_ds_release(dataset);

    const char *unnamed = write_text(temporary_path("photo"), JPEG_START);
    dataset = stk_from_files(NAMES(unnamed, temporary_path("flat/b.jpg"), root), 3, NULL);
    assert_files(dataset, NAMES(JPEG_START, "b.jpg", "a.png", "b.jpg"));
    assert_null(stk_ds_field(dataset, "label"));
    stk_ds_release(dataset);

    const char *labelled = make_tree("labelled", NAMES("a/a.jpg"));
    assert_refused(stk_from_files(NAMES(root, labelled), 2, NULL), STK_E_DATA, "a/a.jpg: it has a");
}

static void test_links(void **state)
{
    (void)state;
    const char *root = make_tree("links", NAMES("a/1.jpg"));
    const char *outside = make_tree("outside", NAMES("2.jpg"));
    REQUIRE(symlink(outside, temporary_path("links/b")) == 0);
    REQUIRE(symlink("1.jpg", temporary_path("links/a/copy.jpg")) == 0);
    REQUIRE(symlink("nowhere", temporary_path("links/a/gone.jpg")) == 0);
    REQUIRE(mkfifo(temporary_path("links/a/pipe.jpg"), 0600) == 0);
    REQUIRE(symlink("self", temporary_path("links/a/self")) == 0);
    REQUIRE(symlink("..", temporary_path("links/a/up")) == 0);
    stk_dataset *dataset = stk_from_path(root, NULL);
    assert_files(dataset, NAMES("a/1.jpg", "a/1.jpg", "2.jpg"));
    assert_ignored(dataset, NAMES("gone.jpg", "pipe.jpg", "self", "up"));
    assert_note(dataset, "left out: 2");
    ASSERT_LABELS(dataset, 0, 0, 1);
}

static void test_validation_set_follows_the_class_map(void **state)
{
    (void)state;
    stk_dataset *train =
        stk_from_path(make_tree("train", NAMES("a/1.jpg", "b/1.jpg", "c/1.jpg")), NULL);
    const stk_files_opts *opts = FILES_OPTS(.classes = stk_ds_classes(train));
    stk_dataset *valid = stk_from_path(make_tree("valid", NAMES("a/1.jpg", "c/1.jpg", "z/")), opts);
    assert_refused(stk_from_path(make_tree("valid", NAMES("d/1.jpg")), opts), STK_E_DATA,
                   "valid/d/1.jpg: the class \"d\"");
    assert_refused(stk_from_path(temporary_path("valid/a"), opts), STK_E_INVALID, "no labels");
    stk_ds_release(train);
    assert_int_equal(stk_classes_count(stk_ds_classes(valid)), 3);
    ASSERT_LABELS(valid, 0, 2);
}

static void test_read_failures_name_the_file(void **state)
{
    (void)state;
    const char *root = make_tree("failing", NAMES("a.jpg", "large.jpg"));
    write_text(temporary_path("failing/empty.jpg"), "");
    stk_dataset *dataset = stk_from_path(root, FILES_OPTS(.max_record_bytes = 5));
    sample_set samples = read_samples(stk_ds_ref(dataset));
    assert_int_equal(samples.count, 2);
    assert_contains(samples.bad, "failing/large.jpg: read: the file has 9 bytes");
    free_samples(&samples);

    REQUIRE(unlink(temporary_path("failing/a.jpg")) == 0);
    dataset = stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    assert_error(stk_iter_error(iter), STK_E_IO, "failing/a.jpg");
    stk_iter_close(iter);
}

static void test_relative_root_survives_chdir(void **state)
{
    (void)state;
    char before[PATH_MAX];
    REQUIRE(getcwd(before, sizeof before) && chdir(make_tree("moved", NAMES("x/a.jpg"))) == 0);
    stk_dataset *dataset = stk_from_path(".", NULL);
    REQUIRE(chdir(before) == 0);
    assert_files(dataset, NAMES("x/a.jpg"));
    stk_ds_release(dataset);
}

static uint64_t tree_fingerprint(const char *root, const char *const *names)
{
    return fingerprint_of(stk_from_path(make_tree(root, names), NULL));
}

static void test_fingerprint(void **state)
{
    (void)state;
    uint64_t original = tree_fingerprint("one", NAMES("a/1.jpg", "b/1.jpg"));
    assert_int_equal(tree_fingerprint("copy", NAMES("b/1.jpg", "a/1.jpg", "notes.md")), original);
    assert_int_not_equal(tree_fingerprint("renamed", NAMES("a/1.jpg", "b/2.jpg")), original);
    assert_int_not_equal(tree_fingerprint("shifted", NAMES("a/1.jpg", "aa/", "b/1.jpg")), original);
    write_text(temporary_path("one/b/1.jpg"), "resized!");
    assert_int_not_equal(fingerprint_of(stk_from_path(temporary_path("one"), NULL)), original);
}

static void test_unreadable_content_is_named(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"a.zip", "PK\3\4abc", "a zip archive"}, {"a.npz", "PK\3\4abc", "an .npz archive"},
        {"a.rar", "Rar!\x1a\7", "RAR"},          {"a.h5", "\x89HDF\r\n\x1a\n", "HDF5"},
        {"batch", "\x80\2}q\1", "pickle"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        const char *path = write_text(temporary_path("%s", cases[index][0]), cases[index][1]);
        assert_refused(stk_from_path(path, NULL), STK_E_UNSUPPORTED, cases[index][2]);
    }
    const char *noise = write_file(temporary_path("noise"), "\xf1\1\0\0\2\0\0\0\0\3\x99", 11);
    assert_refused(stk_from_path(noise, NULL), STK_E_UNSUPPORTED, "noise is not recognised");
    assert_refused(stk_from_path(write_text(temporary_path("none"), ""), NULL), STK_E_DATA,
                   "none is empty");
    assert_refused(stk_from_path(make_tree("void", NAMES(".keep")), NULL), STK_E_DATA,
                   "void is empty");
    assert_refused(stk_from_path(make_tree("level", NAMES("CURRENT", "MANIFEST-000002")), NULL),
                   STK_E_UNSUPPORTED, "LevelDB");
    assert_refused(stk_from_path(make_tree("other", NAMES("a.bin")), NULL), STK_E_UNSUPPORTED,
                   "pass that file");
    assert_refused(stk_from_image_folder(temporary_path("other"), NULL), STK_E_DATA, ".jpg");
    assert_refused(stk_from_path(temporary_path("absent-{1..2}"), NULL), STK_E_IO, "absent-1");
}

static void test_wrong_arguments(void **state)
{
    (void)state;
    const char *root = make_tree("options", NAMES("a/1.jpg"));
    const stk_files_opts *const unusable[] = {
        FILES_OPTS(.labels = "x"),    FILES_OPTS(.label_column = "x"),
        FILES_OPTS(.root = "x"),      FILES_OPTS(.data_key = "x"),
        FILES_OPTS(.label_key = "x"), FILES_OPTS(.index_cache = "x"),
    };
    for (size_t index = 0; index < COUNT(unusable); index++) {
        assert_refused(stk_from_path(root, unusable[index]), STK_E_INVALID, "does not apply");
    }
    assert_refused(stk_from_path(root, FILES_OPTS(.format = "rar")), STK_E_INVALID, "lmdb, npy");
    assert_refused(stk_from_path(root, FILES_OPTS(.format = "npy")), STK_E_INVALID, "is a folder");
    assert_refused(stk_from_image_folder(root, FILES_OPTS(.format = "npy")), STK_E_INVALID, "npy");
    assert_refused(stk_from_path(root, FILES_OPTS(.max_line_bytes = -1)), STK_E_INVALID,
                   "max_line_bytes must be at least 1");
    assert_refused(stk_from_path(NULL, NULL), STK_E_INVALID, "NULL");
    assert_refused(stk_from_files(NAMES(root), 0, NULL), STK_E_INVALID, "no path");
    const char *array = write_text(temporary_path("array"), "\x93NUMPY");
    assert_refused(stk_from_files(NAMES(root, array), 2, NULL), STK_E_INVALID, "array is \"npy\"");
    assert_non_null(stk_format_name(0));
    assert_null(stk_format_name(-1));
    assert_null(stk_format_name(INT32_MAX));
}

static void test_real_photos(void **state)
{
    (void)state;
    sample_set samples = read_samples(stk_from_path(real_data_path("photos"), NULL));
    REQUIRE(samples.count == 200);
    for (size_t index = 0; index < samples.count; index++) {
        assert_int_equal(samples.items[index].label, index);
        assert_memory_equal(samples.items[index].bytes, JPEG_START, 2);
    }
    free_samples(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_classes_sort_by_bytes),
        cmocka_unit_test(test_clutter_is_left_out),
        cmocka_unit_test(test_root_of_splits_is_pointed_out),
        cmocka_unit_test(test_flat_folder_and_single_files),
        cmocka_unit_test(test_links),
        cmocka_unit_test(test_validation_set_follows_the_class_map),
        cmocka_unit_test(test_read_failures_name_the_file),
        cmocka_unit_test(test_relative_root_survives_chdir),
        cmocka_unit_test(test_fingerprint),
        cmocka_unit_test(test_unreadable_content_is_named),
        cmocka_unit_test(test_wrong_arguments),
        cmocka_unit_test(test_real_photos),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
