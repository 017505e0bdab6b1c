/* The cache of whole images in decode-and-crop. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/images/harness.h"

enum {
    AMPLE = 1 << 24,
    SIDE = 9,
    VISITS = 24
};

static stk_dataset *crops_of(stk_dataset *files, stk_decode_opts opts, uint64_t cache_bytes)
{
    opts.struct_size = sizeof opts;
    opts.cache_bytes = cache_bytes;
    return stk_ds_decode_random_crop(files, "image", SIDE, SIDE, NULL, &opts);
}

static blob visits_to(blob file, stk_decode_opts opts, uint64_t cache_bytes)
{
    stk_dataset *crops = crops_of(copies_of_file(file, 1), opts, cache_bytes);
    return collect(stk_ds_repeat(stk_ds_on_bad_sample(crops, STK_BAD_SKIP, NULL), VISITS), 1);
}

static void crops_are_the_same_at_every_scale_and_orientation(void **unused)
{
    (void)unused;
    jpeg_style styles[] = {{0},
                           {.across = 1, .down = 1},
                           {.across = 2, .down = 4},
                           {.progressive = true},
                           {.colors = COLORS_CMYK}};
    for (jpeg_style *style = styles; style < styles + COUNT(styles); style++) {
        for (style->orientation = 1; style->orientation <= 8; style->orientation++) {
            blob file = jpeg_blob(53, 67, style);
            for (int64_t least = 0; least <= 16; least += least ? 11 : 5) {
                const stk_decode_opts opts = {.flags = STK_DECODE_EXIF, .dct_min_side = least};
                assert_same(visits_to(file, opts, AMPLE), visits_to(file, opts, 0));
            }
            free(file.data);
        }
    }
}

static void damage_outside_the_crop_is_judged_as_without_it(void **unused)
{
    (void)unused;
    blob file = jpeg_blob(160, 160, NULL);
    memcpy(file.data + file.size * 4 / 5, (const uint8_t[]){0xff, 0xd9}, 2);
    blob plain = visits_to(file, (stk_decode_opts){0}, 0);
    assert_in_range(plain.size / (SIDE * SIDE * 3), 1, VISITS - 1);
    assert_same(visits_to(file, (stk_decode_opts){0}, AMPLE), plain);
    free(file.data);
}

static void a_hit_needs_no_file_and_keeps_its_label(void **unused)
{
    (void)unused;
    blob file = jpeg_blob(20, 30, NULL);
    const char *paths[] = {temporary_path("pets/cat/1.jpg"), temporary_path("pets/dog/1.jpg")};
    for (size_t index = 0; index < COUNT(paths); index++) {
        write_file(paths[index], file.data, file.size);
    }
    free(file.data);
    stk_dataset *files = stk_ds_shuffle(stk_from_image_folder(temporary_path("pets"), NULL), NULL);
    stk_dataset *crops = crops_of(files, (stk_decode_opts){0}, AMPLE);
    free(collect(stk_ds_ref(crops), 0).data);
    for (size_t index = 0; index < COUNT(paths); index++) {
        assert_int_equal(unlink(paths[index]), 0);
    }
    stk_iter *iter = open_iter(stk_ds_batch(crops, 2, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(batch_data(batch, "label"), batch_data(batch, "index"),
                        2 * sizeof(int64_t));
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void it_is_refused_without_a_crop(void **unused)
{
    (void)unused;
    blob file = jpeg_blob(8, 8, NULL);
    assert_refused(stk_ds_decode_image(copies_of_file(file, 1), "image",
                                       STK_OPTS(stk_decode_opts, .cache_bytes = AMPLE)),
                   STK_E_INVALID, "stk_ds_cache");
    free(file.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crops_are_the_same_at_every_scale_and_orientation),
        cmocka_unit_test(damage_outside_the_crop_is_judged_as_without_it),
        cmocka_unit_test(a_hit_needs_no_file_and_keeps_its_label),
        cmocka_unit_test(it_is_refused_without_a_crop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
