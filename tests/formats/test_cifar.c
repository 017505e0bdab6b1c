/* CIFAR's binary files. */
#include <string.h>
#include <unistd.h>

#include "tests/formats/array_files.h"

enum {
    CIFAR_IMAGE = 3072
};

/* Record i has the label i % 10, or the coarse label i % 20 and the fine label 99 - i. */
static size_t build_cifar(size_t records, bool is_hundred)
{
    uint8_t *end = file;
    const uint8_t *pixels = pattern();
    for (size_t record = 0; record < records; record++) {
        *end++ = (uint8_t)(record % (is_hundred ? 20 : 10));
        if (is_hundred) {
            *end++ = (uint8_t)(99 - record);
        }
        end = mempcpy(end, pixels + record * CIFAR_IMAGE, CIFAR_IMAGE);
    }
    return (size_t)(end - file);
}

static void test_cifar(void **state)
{
    (void)state;
    for (int form = 0; form < 4; form++) {
        stk_dataset *dataset = stk_from_path(
            save(form & 2 ? "cifar.gz" : "cifar", file, build_cifar(30, form & 1)), NULL);
        assert_int_equal(assert_field(dataset, "image", STK_U8, STK_CONTENT_IMAGE_CHW)->flags, 0);
        assert_string_equal(stk_ds_format(dataset), "cifar");
        assert_rows(dataset, 30, pattern(), CIFAR_IMAGE);
    }
    const char *ten = save("ten", file, build_cifar(3, false));
    const char *hundred = save("hundred", file, build_cifar(3, true));
    ASSERT_LABELS(stk_from_path(ten, NULL), 0, 1, 2);
    ASSERT_LABELS(stk_from_path(hundred, NULL), 99, 98, 97);
    ASSERT_LABELS(stk_from_path(hundred, FILES_OPTS(.label_key = "coarse")), 0, 1, 2);
    assert_refused(stk_from_path(ten, FILES_OPTS(.label_key = "fine")), STK_E_INVALID, "CIFAR-100");
    assert_refused(stk_from_files(NAMES(ten, hundred), 2, NULL), STK_E_INVALID, "is CIFAR-100");
}

static void test_untidy_cifar(void **state)
{
    (void)state;
    size_t size = build_cifar(30, false);
    assert_refused(stk_from_path(save("cut", file, size - 9), NULL), STK_E_DATA, "cut short");
    /* It now starts like an IDX file. */
    memcpy(file, (const uint8_t[]){0, 0, 8, 1}, 4);
    file[2 * (CIFAR_IMAGE + 1)] = 10;
    sample_set samples = read_samples(stk_from_path(save("damaged", file, size), NULL));
    assert_int_equal(samples.count, 29);
    assert_contains(samples.bad, "damaged, row 2: read: the label is not below 10");
    free_samples(&samples);
}

static void test_folder_of_shards(void **state)
{
    (void)state;
    const char *folder = temporary_path("shards");
    save("shards/data_batch_2.bin", file, build_cifar(1, false));
    save("shards/data_batch_1.bin", file, build_cifar(2, false));
    write_text(temporary_path("shards/batches.meta.txt"), "airplane\n");
    write_text(temporary_path("shards/readme.html"), "<p>");
    ASSERT_LABELS(stk_from_path(folder, NULL), 0, 1, 0);

    const char *image = write_text(temporary_path("shards/preview.png"), "");
    assert_refused(stk_from_path(folder, NULL), STK_E_INVALID, "name the format");
    ASSERT_LABELS(stk_from_path(folder, FILES_OPTS(.format = "cifar")), 0, 1, 0);
    unlink(image);

    const char *damaged = write_text(temporary_path("shards/data_batch_3.bin"), "");
    assert_refused(stk_from_path(folder, NULL), STK_E_DATA, "data_batch_3.bin");
    unlink(damaged);

    save("shards/test_batch.bin", file, build_cifar(1, false));
    assert_refused(stk_from_path(folder, NULL), STK_E_INVALID,
                   "data_batch_1.bin and test_batch.bin");

    write_text(temporary_path("shards/unpacked/1.png"), "x");
    ASSERT_LABELS(stk_from_path(folder, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cifar),
        cmocka_unit_test(test_untidy_cifar),
        cmocka_unit_test(test_folder_of_shards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
