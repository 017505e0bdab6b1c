/* IDX files, such as MNIST's. */
#include <unistd.h>

#include "tests/formats/array_files.h"

static void test_idx(void **state)
{
    (void)state;
    static const char images[] = "\0\0\x08\3\0\0\0\2\0\0\0\2\0\0\0\3abcdefghijkl";
    static const char labels[] = "\0\0\x08\1\0\0\0\2\7\1";
    const char *const pairs[][2] = {
        {"a-images-idx3-ubyte", "a-labels-idx1-ubyte"},
        {"b-images-idx3-ubyte.gz", "b-labels-idx1-ubyte.gz"},
        {"c-images.idx3-ubyte.gz", "c-labels.idx1-ubyte"},
    };
    for (size_t index = 0; index < COUNT(pairs); index++) {
        save(pairs[index][1], labels, sizeof labels - 1);
        stk_dataset *dataset =
            stk_from_path(save(pairs[index][0], images, sizeof images - 1), NULL);
        assert_int_equal(assert_field(dataset, "image", STK_U8, STK_CONTENT_IMAGE_HWC)->ndim, 2);
        assert_true(stk_ds_is_indexed(dataset));
        assert_rows(stk_ds_ref(dataset), 2, (const uint8_t *)"abcdefghijkl", 6);
        ASSERT_LABELS(dataset, 7, 1);
    }
    for (size_t cut = 4; cut < sizeof images - 1; cut++) {
        assert_refused(stk_from_path(save("cut", images, cut), NULL), STK_E_DATA, "cut short");
    }
    static const char floats[] = "\0\0\x0d\1\0\0\0\1\x3f\xc0\0\0";
    stk_dataset *dataset = stk_from_path(save("floats", floats, sizeof floats - 1), NULL);
    assert_field(dataset, "data", STK_F32, STK_CONTENT_PLAIN);
    assert_rows(dataset, 1, (const uint8_t *)&(float){1.5F}, sizeof(float));
}

static void test_fashion_mnist(void **state)
{
    (void)state;
    const char *path = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz";
    if (access(path, R_OK) != 0) {
        print_message("# the package dataset-fashion-mnist is not installed\n");
        skip();
    }
    sample_set samples = read_samples(stk_from_path(path, NULL));
    size_t counts[10] = {0};
    for (size_t index = 0; index < samples.count; index++) {
        REQUIRE(samples.items[index].size == 28 * 28 && samples.items[index].label >= 0 &&
                samples.items[index].label < 10);
        counts[samples.items[index].label]++;
    }
    for (size_t label = 0; label < COUNT(counts); label++) {
        assert_int_equal(counts[label], 1000);
    }
    free_samples(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_idx),
        cmocka_unit_test(test_fashion_mnist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
