/* Folders of masks, and COCO files. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "tests/formats/samples.h"
#include "tests/support/jpeg.h"

#define IMAGE(id) "{\"id\": " #id ", \"file_name\": \"a.bmp\", \"height\": 4, \"width\": 6}"
#define OBJECT(members)                                                                            \
    "{\"id\": 91, \"image_id\": 7, \"category_id\": 3, \"bbox\": [1, 0.5, 2, 3], " members "}"
#define FILE_OF(images, objects) "{\"images\": [" images "], \"annotations\": [" objects "]}"
#define MASKS NAMES("image=file_name", "masks=segmentation")

enum {
    HEIGHT = 4,
    WIDTH = 6,
    BMP_HEADER_SIZE = 54
};

/* A black BMP. `tag` ends it, and tells the files apart. */
static void write_image(const char *name, uint8_t height, uint8_t width, char tag)
{
    uint8_t bytes[BMP_HEADER_SIZE + 256] = {
        'B',      'M',      [10] = BMP_HEADER_SIZE, [14] = 40, [18] = width, [22] = height,
        [26] = 1, [28] = 24};
    bytes[sizeof bytes - 1] = (uint8_t)tag;
    write_file(temporary_path("%s", name), bytes, sizeof bytes);
}

static stk_dataset *open_coco(const char *text, const char *const *fields)
{
    write_image("coco/a.bmp", HEIGHT, WIDTH, 0);
    return stk_from_path(write_text(temporary_path("coco/set.json"), text),
                         FILES_OPTS(.fields = fields));
}

/* Releases `dataset`. The batch holds one record. */
static stk_batch *read_record(stk_dataset *dataset, int64_t record)
{
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), NULL);
    while (record-- > 0) {
        stk_batch_release(next_batch(iter));
    }
    stk_batch *batch = next_batch(iter);
    stk_iter_close(iter);
    REQUIRE(batch);
    return batch;
}

/* Releases `dataset`. */
static void assert_bad(stk_dataset *dataset, size_t sound, const char *const *causes)
{
    sample_set samples = read_samples(stk_ds_select(dataset, NAMES("image")));
    size_t count = 0;
    for (; causes[count]; count++) {
        assert_contains(samples.bad, causes[count]);
    }
    assert_int_equal(samples.bad_count, count);
    assert_int_equal(samples.count, sound);
    free_samples(&samples);
}

/* `picture` has a digit for each pixel. Releases `dataset`. */
static void assert_picture(stk_dataset *dataset, const char *field, const char *picture)
{
    stk_batch *batch = read_record(dataset, 0);
    const stk_tensor *tensor = stk_batch_field(batch, field);
    char drawn[2 * HEIGHT * WIDTH + 1] = "";
    REQUIRE(tensor && tensor->bytes < sizeof drawn);
    for (size_t at = 0; at < tensor->bytes; at++) {
        drawn[at] = (char)('0' + ((const uint8_t *)tensor->data)[at]);
    }
    assert_string_equal(drawn, picture);
    stk_batch_release(batch);
}

/* ---- Folders of masks ---- */

static stk_dataset *open_pairs(const char *root)
{
    return stk_from_path(temporary_path("%s/images", root),
                         FILES_OPTS(.masks = temporary_path("%s/masks", root)));
}

static void test_masks_pair_by_stem(void **state)
{
    (void)state;
    static const char *const names[][2] = {{"pairs/images/x/a.1.jpg", "pairs/masks/x/a.1.png"},
                                           {"pairs/images/x/b.jpg", "pairs/masks/b.PNG"},
                                           {"pairs/images/y/a.1.jpg", "pairs/masks/y/a.1.png"}};
    for (size_t index = 0; index < COUNT(names); index++) {
        write_image(names[index][0], HEIGHT, WIDTH, 0);
        write_image(names[index][1], HEIGHT, WIDTH, (char)('A' + index));
    }
    stk_dataset *dataset = open_pairs("pairs");
    assert_field(dataset, "mask", STK_U8, STK_CONTENT_ENCODED_MASK);
    assert_null(stk_ds_warning(dataset, 0));
    for (int64_t record = 0; record < (int64_t)COUNT(names); record++) {
        stk_batch *batch = read_record(stk_ds_ref(dataset), record);
        const stk_tensor *mask = stk_batch_field(batch, "mask");
        assert_int_equal(((const char *)mask->data)[mask->bytes - 1], 'A' + record);
        assert_int_equal(*(int64_t *)batch_data(batch, "label"), record / 2);
        stk_batch_release(batch);
    }
    assert_int_not_equal(fingerprint_of(dataset),
                         fingerprint_of(stk_from_path(temporary_path("pairs/images"), NULL)));
}

static void test_masks_that_do_not_fit_are_named(void **state)
{
    (void)state;
    for (const char *const *name =
             NAMES("odd/images/x/good.jpg", "odd/masks/good.png", "odd/images/x/lone.jpg",
                   "odd/masks/spare.png", "odd/images/x/small.jpg", "odd/images/x/two.jpg",
                   "odd/masks/two.png", "odd/masks/two.tif", "odd/images/x/same.jpg",
                   "odd/images/y/same.jpg", "odd/masks/same.png");
         *name; name++) {
        write_image(*name, HEIGHT, WIDTH, 0);
    }
    write_image("odd/masks/small.png", 2, 3, 0);
    stk_dataset *dataset = open_pairs("odd");
    assert_contains(stk_ds_warning(dataset, 0), "1 of 6, such as x/lone.jpg");
    assert_contains(stk_ds_warning(dataset, 1), "belong to no image: 1, such as spare.png");
    assert_contains(stk_ds_ignored_file(dataset, 0), "masks/spare.png");
    assert_bad(dataset, 1,
               NAMES("no mask of the same stem", "masks/small.png is 3x2", "two.png or two.tif",
                     "x/same.jpg", "2 images have the stem"));
}

static void test_wrong_folders_of_masks_are_refused(void **state)
{
    (void)state;
    write_image("wrong/images/a.jpg", HEIGHT, WIDTH, 0);
    assert_refused(open_pairs("wrong"), STK_E_IO, "wrong/masks");
    write_image("wrong/masks/a_mask.png", HEIGHT, WIDTH, 0);
    assert_refused(open_pairs("wrong"), STK_E_DATA, "a.jpg, and masks such as a_mask.png");
    assert_refused(
        stk_from_path(temporary_path("wrong"), FILES_OPTS(.masks = temporary_path("wrong/masks"))),
        STK_E_INVALID, "lie among the images");
}

/* ---- COCO ---- */

static void test_objects_go_to_their_images(void **state)
{
    (void)state;
    stk_dataset *dataset = open_coco(
        "\xef\xbb\xbf{\"info\": {\"note\": \"]}\\\"\"},\r\n\"annotations\": [" OBJECT(
            "\"score\": NaN") ",\n"
                              "{\"image_id\": \"7\", \"category_id\": 90, \"iscrowd\": 1, "
                              "\"bbox\": [0, 0, 6e0, 4], \"keypoints\": [1, 2, 2, 3, 4, 1]}],\n"
                              "\"images\": [" IMAGE(8) ", " IMAGE(7.0) "]}\n",
        NULL);
    assert_string_equal(stk_ds_format(dataset), "coco");
    assert_field(dataset, "boxes", STK_F32, STK_CONTENT_BOXES);
    assert_int_equal(stk_ds_field(dataset, "labels")->flags, STK_FIELD_PER_BOX);
    assert_note(dataset, "crowds among them: 1; images with none: 1");
    stk_batch *batch = read_record(stk_ds_ref(dataset), 0);
    assert_int_equal(stk_batch_field(batch, "boxes")->shape[1], 0);
    stk_batch_release(batch);

    batch = read_record(dataset, 1);
    static const float boxes[] = {1, 0.5F, 3, 3.5F, 0, 0, 6, 4};
    static const float keypoints[] = {0, 0, 0, 0, 0, 0, 1, 2, 2, 3, 4, 1};
    assert_memory_equal(batch_data(batch, "boxes"), boxes, sizeof boxes);
    assert_memory_equal(batch_data(batch, "labels"), SHAPE(3, 90), 2 * sizeof(int64_t));
    assert_memory_equal(batch_data(batch, "crowd"), "\0\1", 2);
    assert_memory_equal(batch_data(batch, "keypoints"), keypoints, sizeof keypoints);
    stk_batch_release(batch);
}

#define SHAPED(segmentation) FILE_OF(IMAGE(7), OBJECT("\"segmentation\": " segmentation))

/* The pictures are those that pycocotools gives. */
static void test_segmentations_are_painted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {SHAPED("[[1, 1, 4, 1, 4, 3, 1, 3]]"), "000000011100011100000000"},
        {SHAPED("[[0.5, 0.5, 5, 1, 3, 3.9]]"), "000000011110001100000000"},
        {SHAPED("[[-4, -2, 2.2, 1.4, 1, 40], [1, 0, 9, 0.7, 4, 2.5]]"), "101111110111110000110000"},
        {SHAPED("[[0, 0, 6, 4, 6, 0, 0, 4]]"), "100001110011110011100001"},
        {SHAPED("{\"size\": [4, 6], \"counts\": [0, 1, 5, 4, 13, 1]}"), "101000001000010000010001"},
        {SHAPED("{\"size\": [4, 6], \"counts\": \"01538M\"}"), "101000001000010000010001"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_picture(open_coco(cases[index][0], MASKS), "masks", cases[index][1]);
    }
}

static void test_later_objects_cover_earlier_ones(void **state)
{
    (void)state;
    static const char text[] =
        FILE_OF(IMAGE(7), OBJECT("\"segmentation\": [[0, 0, 4, 0, 4, 2, 0, 2]]") ", " OBJECT(
                              "\"category_id\": 5, \"segmentation\": [[3, 1, 6, 1, 6, 4, 3, 4]]"));
    static const char *const fields[] = {"image=file_name", "mask=category_map", NULL};
    static const char picture[] = "333300333555000555000555";
    assert_picture(open_coco(text, fields), "mask", picture);

    const char *path = temporary_path("elsewhere/set.json.gz");
    gzFile file = gzopen(path, "wb");
    gzputs(file, text);
    assert_int_equal(gzclose(file), Z_OK);
    stk_dataset *lost = stk_from_path(path, NULL);
    assert_contains(stk_ds_warning(lost, 0), "`root` names the folder");
    stk_ds_release(lost);
    assert_picture(
        stk_from_path(path, FILES_OPTS(.root = temporary_path("coco"), .fields = fields)), "mask",
        picture);
}

/* Elements lie across the ends of the reader's buffer, and one is larger than that buffer. */
static void test_a_long_file_keeps_its_offsets(void **state)
{
    (void)state;
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs("{\"images\": [" IMAGE(7) ", " IMAGE(8) "], \"annotations\": [", stream);
    for (int index = 0; index < 5000; index++) {
        fprintf(stream, "{\"image_id\": 8, \"category_id\": 1, \"segmentation\": [[%*s]]},",
                index == 2500 ? 700000 : index % 97, "");
    }
    fputs(OBJECT("\"segmentation\": [[1, 1, 4, 1, 4, 3, 1, 3]]") "]}", stream);
    fclose(stream);
    assert_picture(open_coco(text, MASKS), "masks", "000000011100011100000000");
    assert_refused(stk_from_path(temporary_path("coco/set.json"),
                                 FILES_OPTS(.fields = MASKS, .max_line_bytes = 1000)),
                   STK_E_DATA, "max_line_bytes");
    free(text);
}

static void test_a_missing_area_comes_from_the_box(void **state)
{
    (void)state;
    const char *const *fields = NAMES("image=file_name", "area=area");
    const char *file = FILE_OF(IMAGE(7), OBJECT("\"iscrowd\": 0") ", " OBJECT("\"area\": 5"));
    stk_batch *batch = read_record(open_coco(file, fields), 0);
    assert_memory_equal(batch_data(batch, "area"), ((const float[]){6, 5}), 2 * sizeof(float));
    stk_batch_release(batch);
    file = FILE_OF(IMAGE(7), "{\"id\": 91, \"image_id\": 7, \"category_id\": 3}");
    assert_bad(open_coco(file, fields), 0, NAMES("91 has no bbox and no area"));
}

static void test_wrong_annotations_spoil_one_sample(void **state)
{
    (void)state;
#define SPOILED(members) FILE_OF(IMAGE(7) ", " IMAGE(8), OBJECT(members))
    static const char *const cases[][2] = {
        {SPOILED("\"segmentation\": {\"size\": [6, 4], \"counts\": [24]}"),
         "annotation 91 has a mask of 4x6, but the image is 6x4"},
        {SPOILED("\"segmentation\": {\"size\": [4, 6], \"counts\": [20, 5]}"), "leaves the image"},
        {SPOILED("\"segmentation\": {\"size\": [4, 6], \"counts\": [20]}"), "20 of 24 pixels"},
        {SPOILED("\"segmentation\": {\"size\": [4, 6], \"counts\": \"5o\"}"), "damaged string"},
        {SPOILED("\"segmentation\": [[1, 1, 2, 2, 3]]"), "an x that has no y"},
        {SPOILED("\"segmentation\": [[1, 1, 2, NaN]]"), "NaN is no coordinate"},
        {SPOILED("\"segmentation\": [1, 1, 2, 2, 3, 0]"), "not a list of numbers"},
        {SPOILED("\"segmentation\": [[]], \"category_id\": \"cat\""), "91 has no category_id"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_bad(open_coco(cases[index][0], MASKS), 1, NAMES(cases[index][1]));
    }
    assert_bad(open_coco(SPOILED("\"bbox\": [1, 1, -2, 2]"), NULL), 1, NAMES("[1, 1, -2, 2]"));
    assert_bad(open_coco(SPOILED("\"keypoints\": [1, 1]"), NULL), 1, NAMES("91 has keypoints"));
    assert_bad(open_coco(FILE_OF("{\"id\": 7, \"file_name\": \"\\u0061.bmp\", \"height\": 8, "
                                 "\"width\": 12}",
                                 ""),
                         NULL),
               0, NAMES("the image is 6x4, but its listed size is 12x8"));

    stk_dataset *stray = open_coco(FILE_OF(IMAGE(8), OBJECT("\"area\": 1")), NULL);
    assert_contains(stk_ds_warning(stray, 0), "annotation 91 has the image_id 7");
    assert_bad(stray, 1, NAMES("annotation 91 has the image_id 7, which no image has"));
}

static void test_wrong_files_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {FILE_OF(IMAGE(7) ", " IMAGE(7), ""), "at byte 70: two images have the id 7"},
        {FILE_OF("{\"id\": 7}", ""), "an image has no \"file_name\""},
        {FILE_OF(IMAGE(7), "{\"id\": 5}"), "annotation 5 has no image_id"},
        {FILE_OF(IMAGE(7), "{\"image_id\": 7, \"caption\": \"A cat\"}"), "captions"},
        {FILE_OF(IMAGE(7) " " IMAGE(8), ""), "expected ','"},
        {FILE_OF("", ""), "lists no \"images\""},
        {"{\"images\": [" IMAGE(7) "], \"annotations\": [{\"id\": 4", "truncated"},
        {"{\"images\": [" IMAGE(7) "]", "truncated"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(open_coco(cases[index][0], NULL), STK_E_DATA, cases[index][1]);
    }
    assert_refused(open_coco(SHAPED("[[]]"), NAMES("image=file_name", "b=box")), STK_E_INVALID,
                   "the keys are file_name, image_id, bbox");
    assert_refused(open_coco(SHAPED("[[]]"), NAMES("b=bbox")), STK_E_INVALID, "image=file_name");
    assert_refused(open_coco(SHAPED("[[]], \"category_id\": 256"),
                             NAMES("image=file_name", "mask=category_map")),
                   STK_E_DATA, "category_id 256");
}

static void test_fingerprint_covers_annotations(void **state)
{
    (void)state;
    uint64_t first = fingerprint_of(open_coco(SHAPED("[[1, 1, 4, 1, 4, 3]]"), MASKS));
    assert_int_equal(first, fingerprint_of(open_coco(SHAPED("[[1, 1, 4, 1, 4, 3]]"), MASKS)));
    assert_int_not_equal(first, fingerprint_of(open_coco(SHAPED("[[1, 1, 4, 1, 4, 2]]"), MASKS)));
}

/* Its EXIF orientation turns this image from 6x4 to 4x6. */
static void test_exif_decides_which_size_fits(void **state)
{
    (void)state;
    size_t size;
    uint8_t *jpeg = make_jpeg(HEIGHT, WIDTH, 1, &(jpeg_style){.orientation = 6}, &size);
    write_file(temporary_path("turned/images/a.jpg"), jpeg, size);
    free(jpeg);
    write_image("turned/masks/a.png", WIDTH, HEIGHT, 0);
    assert_bad(open_pairs("turned"), 0, NAMES("they would fit with `exif`"));
    assert_bad(stk_from_path(temporary_path("turned/images"),
                             FILES_OPTS(.masks = temporary_path("turned/masks"), .exif = 1)),
               1, NAMES(NULL));
}

static void test_source_and_decoder_must_agree_on_exif(void **state)
{
    (void)state;
    write_image("agree/images/a.png", WIDTH, HEIGHT, 0);
    write_image("agree/masks/a.png", WIDTH, HEIGHT, 0);
    for (int both = 0; both < 4; both++) {
        int reading = both / 2;
        int decoding = both % 2;
        stk_dataset *data = stk_ds_decode_image(
            stk_from_path(temporary_path("agree/images"),
                          FILES_OPTS(.masks = temporary_path("agree/masks"), .exif = reading)),
            "image", STK_OPTS(stk_decode_opts, .flags = decoding ? STK_DECODE_EXIF : 0));
        const stk_error *error = stk_ds_error(data);
        assert_true(reading == decoding ? !error
                                        : error && strstr(error->message, "exif is set only for"));
        stk_ds_release(data);
    }
}

/* A labelling tool drew these masks from the very polygons, by rules of its own. */
static void test_real_polygons_match_their_masks(void **state)
{
    (void)state;
    stk_dataset *painted =
        stk_from_path(real_data_path("annotated/coco/annotations.json"),
                      FILES_OPTS(.fields = NAMES("image=file_name", "mask=category_map")));
    stk_dataset *stored =
        stk_from_path(real_data_path("annotated/voc/JPEGImages"),
                      FILES_OPTS(.masks = real_data_path("annotated/voc/SegmentationClass")));
    stk_batch *batches[] = {read_record(painted, 0),
                            read_record(stk_ds_decode_image(stored, "mask", NULL), 0)};
    const uint8_t *masks[] = {batch_data(batches[0], "mask"), batch_data(batches[1], "mask")};
    size_t count = stk_batch_field(batches[0], "mask")->bytes;
    assert_int_equal(stk_batch_field(batches[1], "mask")->bytes, count);
    size_t shared = 0;
    size_t covered = 0;
    for (size_t at = 0; at < count; at++) {
        bool is_object = (masks[0][at] || masks[1][at]) && masks[1][at] != UINT8_MAX;
        covered += is_object;
        shared += is_object && masks[0][at] == masks[1][at];
    }
    assert_true(shared > covered * 9 / 10);
    stk_batch_release(batches[0]);
    stk_batch_release(batches[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_masks_pair_by_stem),
        cmocka_unit_test(test_masks_that_do_not_fit_are_named),
        cmocka_unit_test(test_wrong_folders_of_masks_are_refused),
        cmocka_unit_test(test_objects_go_to_their_images),
        cmocka_unit_test(test_segmentations_are_painted),
        cmocka_unit_test(test_later_objects_cover_earlier_ones),
        cmocka_unit_test(test_a_long_file_keeps_its_offsets),
        cmocka_unit_test(test_a_missing_area_comes_from_the_box),
        cmocka_unit_test(test_wrong_annotations_spoil_one_sample),
        cmocka_unit_test(test_wrong_files_are_refused),
        cmocka_unit_test(test_fingerprint_covers_annotations),
        cmocka_unit_test(test_exif_decides_which_size_fits),
        cmocka_unit_test(test_source_and_decoder_must_agree_on_exif),
        cmocka_unit_test(test_real_polygons_match_their_masks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
