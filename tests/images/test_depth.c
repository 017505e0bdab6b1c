/* One channel and 16 bits, and the formats that mostly bring them: PGM, PPM and TIFF. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/images/harness.h"

#define TEXT(text) ((blob){.data = (uint8_t *)(text), .size = sizeof(text) - 1})
#define AS(...) STK_OPTS(stk_decode_opts, __VA_ARGS__)
#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})
#define WORDS(...) (const uint16_t[]){__VA_ARGS__}, sizeof((const uint16_t[]){__VA_ARGS__})

static stk_dataset *decoding(blob file, const stk_decode_opts *opts)
{
    return stk_ds_decode_image(copies_of_file(file, 1), "image", opts);
}

static stk_dataset *decoding_mask(blob file)
{
    stk_dataset *marked = stk_ds_apply_json(copies_of_file(file, 1),
                                            "{\"stage\": \"as_mask\", \"field\": \"image\"}", NULL);
    return stk_ds_decode_image(marked, "image", NULL);
}

static void assert_gives(stk_dataset *dataset, const void *expected, size_t size)
{
    blob pixels = collect(dataset, 0);
    assert_int_equal(pixels.size, size);
    assert_memory_equal(pixels.data, expected, size);
    free(pixels.data);
}

static void deep_values_are_kept(void **state)
{
    (void)state;
    const blob scan = TEXT("P5 # from a scanner\n3 1\n4095\n\0\1\x08\0\x0f\xff");
    assert_gives(decoding(scan, AS(.channels = 1, .depth = 16)), WORDS(1, 2048, 4095));
    assert_gives(decoding(scan, AS(.depth = 16)),
                 WORDS(1, 1, 1, 2048, 2048, 2048, 4095, 4095, 4095));
    assert_gives(decoding(scan, AS(.channels = 1)), BYTES(0, 128, 255));

    stk_image_info info = {.struct_size = sizeof info};
    assert_int_equal(stk_image_probe(scan.data, scan.size, &info), STK_OK);
    assert_int_equal(info.depth, 12);
    stk_image_info older = {.struct_size = offsetof(stk_image_info, depth), .depth = -1};
    assert_int_equal(stk_image_probe(scan.data, scan.size, &older), STK_OK);
    assert_int_equal(older.depth, -1);
}

static void colour_becomes_grey_and_bytes_widen(void **state)
{
    (void)state;
    const blob colours = TEXT("P3\n2 2 255\n255 0 0  0 255 0\n0 0 255 # blue\n9 9 9");
    assert_gives(decoding(colours, AS(.channels = 1)), BYTES(76, 150, 29, 9));
    assert_gives(decoding(colours, AS(.channels = 1, .depth = 16)),
                 WORDS(76 * 257, 150 * 257, 29 * 257, 9 * 257));
    assert_refused(decoding(colours, AS(.channels = 2)), STK_E_INVALID, "channels must be 1 or 3");
    assert_refused(decoding(colours, AS(.depth = 12)), STK_E_INVALID, "depth must be 8 or 16");
}

static void pnm_is_read_as_people_write_it(void **state)
{
    (void)state;
    assert_gives(decoding(TEXT("P6\n1 1\n255\n\n \t"), NULL), BYTES('\n', ' ', '\t'));
    assert_gives(decoding(TEXT("P6\r\n1 1\r\n255\r\nabc"), NULL), BYTES('a', 'b', 'c'));
    assert_gives(decoding(TEXT("P2 2 1 3 1 3"), AS(.channels = 1)), BYTES(85, 255));
    assert_gives(decoding_mask(TEXT("P2 2 1 3 1 3")), BYTES(1, 3));
    assert_sample_fails(decoding(TEXT("P5 2 1 255\na"), NULL), STK_E_DATA, "truncated");
    assert_sample_fails(decoding(TEXT("P2 2 1 255\n7  "), NULL), STK_E_DATA, "truncated");
    assert_sample_fails(decoding(TEXT("P5 1 1 9\na"), NULL), STK_E_DATA, "above the largest");
    assert_sample_fails(decoding(TEXT("P5 1 1 65536\naa"), NULL), STK_E_DATA, "header");
    assert_sample_fails(decoding(TEXT("P5 1 1 255\na"), AS(.flags = STK_DECODE_BASIC_FORMATS)),
                        STK_E_DATA, "basic_formats");
}

/* It goes through every route of decoding: a crop, a cached whole image, and a partial one. */
static void crops_equal_those_of_the_whole_image(void **state)
{
    (void)state;
    uint8_t deep[64 + 40 * 50 * 6];
    size_t header = (size_t)sprintf((char *)deep, "P6 50 40 65535\n");
    for (size_t at = header; at < sizeof deep; at++) {
        deep[at] = (uint8_t)stki_mix(at);
    }
    const blob files[] = {{.data = deep, .size = sizeof deep}, jpeg_blob(40, 50, &(jpeg_style){0})};
    for (int choice = 0; choice < 8; choice++) {
        const blob file = files[choice / 4];
        const stk_decode_opts whole = {sizeof whole, .channels = choice % 2 ? 1 : 3,
                                       .depth = choice / 2 % 2 ? 16 : 8};
        for (int route = 0; route < 3; route++) {
            stk_decode_opts opts = whole;
            opts.cache_bytes = route == 1 ? 1 << 20 : 0;
            opts.flags = route == 2 ? STK_DECODE_PARTIAL : 0;
            stk_dataset *source = copies_of_file(file, 4);
            stk_dataset *expected = stk_ds_random_resized_crop(
                stk_ds_decode_image(stk_ds_ref(source), "image", &whole), "image", 9, 11, NULL);
            stk_dataset *cropping =
                route == 2 ? stk_ds_random_resized_crop(stk_ds_decode_image(source, "image", &opts),
                                                        "image", 9, 11, NULL)
                           : stk_ds_decode_random_crop(source, "image", 9, 11, NULL, &opts);
            assert_same(collect(cropping, 5), collect(expected, 5));
        }
    }
    free(files[1].data);
}

/* ---- TIFF ---- */

enum {
    SUBFILE_TYPE = 254,
    WIDTH = 256,
    HEIGHT = 257,
    BITS = 258,
    COMPRESSION = 259,
    PHOTOMETRIC = 262,
    STRIP_OFFSETS = 273,
    ORIENTATION = 274,
    SAMPLES = 277,
    STRIP_SIZES = 279,
    FORMAT = 339,
    PACK_BITS = 32773,
    REDUCED = 1,
    PAGE = 2,
    TRANSPARENCY = 4,
    TIFF_HEADER_SIZE = 8
};

typedef struct tiff_style {
    uint16_t bits;
    uint16_t samples;
    uint16_t photometric;
    uint16_t compression;
    uint16_t orientation;
    uint16_t format;
    /* Further directories, which share the strip, and the subfile type of each. */
    size_t more;
    uint16_t kinds[2];
} tiff_style;

/* A big-endian file of 2 x 2 pixels in one strip, which lasts until the next call. */
static blob tiff_of(tiff_style style, blob strip)
{
    static uint8_t bytes[512];
    uint16_t tags[][2] = {{SUBFILE_TYPE, 0},
                          {WIDTH, 2},
                          {HEIGHT, 2},
                          {BITS, style.bits},
                          {COMPRESSION, style.compression ? style.compression : 1},
                          {PHOTOMETRIC, style.photometric},
                          {STRIP_OFFSETS, TIFF_HEADER_SIZE},
                          {ORIENTATION, style.orientation ? style.orientation : 1},
                          {SAMPLES, style.samples},
                          {STRIP_SIZES, (uint16_t)strip.size},
                          {FORMAT, style.format ? style.format : 1}};
    const uint8_t header[] = {'M', 'M', 0, '*', 0, 0, 0, (uint8_t)(TIFF_HEADER_SIZE + strip.size)};
    uint8_t *end = mempcpy(mempcpy(bytes, header, sizeof header), strip.data, strip.size);
    for (size_t page = 0; page <= style.more; page++) {
        tags[0][1] = page > 0 ? style.kinds[page - 1] : 0;
        end = mempcpy(end, BYTES(0, COUNT(tags)));
        for (size_t at = 0; at < COUNT(tags); at++) {
            end = mempcpy(end, BYTES(tags[at][0] >> 8, tags[at][0] & 255, 0, 3, 0, 0, 0, 1,
                                     tags[at][1] >> 8, tags[at][1] & 255, 0, 0));
        }
        size_t next = page < style.more ? (size_t)(end - bytes) + sizeof(uint32_t) : 0;
        end = mempcpy(end, BYTES(0, 0, (uint8_t)(next >> 8), (uint8_t)next));
    }
    return (blob){.data = bytes, .size = (size_t)(end - bytes)};
}

static void tiff_keeps_its_samples(void **state)
{
    (void)state;
#ifndef STKI_WITH_TIFF
    skip();
#endif
    const stk_decode_opts *deep = AS(.channels = 1, .depth = 16, .flags = STK_DECODE_EXIF);
    const blob words = TEXT("\0\1\1\0\x0f\xff\xff\xff");
    assert_gives(decoding(tiff_of((tiff_style){16, 1, .photometric = 1}, words), deep),
                 WORDS(1, 256, 4095, 65535));
    assert_gives(decoding(tiff_of((tiff_style){16, 1, 1, .orientation = 6}, words), deep),
                 WORDS(4095, 1, 65535, 256));
    assert_gives(
        decoding(tiff_of((tiff_style){12, 1, .photometric = 1}, TEXT("\x12\x34\x56\x78\x9a\xbc")),
                 deep),
        WORDS(0x123, 0x456, 0x789, 0xabc));
    assert_gives(decoding(tiff_of((tiff_style){1, 1, .photometric = 0}, TEXT("\x80\x40")),
                          AS(.channels = 1)),
                 BYTES(0, 255, 255, 0));
    assert_gives(
        decoding(tiff_of((tiff_style){8, 4, .photometric = 2}, TEXT("abc.def.ghi.jkl.")), NULL),
        "abcdefghijkl", 12);
    assert_gives(decoding_mask(tiff_of((tiff_style){8, 1, 1, .compression = PACK_BITS},
                                       TEXT("\xff\7\1\1\2 "))),
                 BYTES(7, 7, 1, 2));
    const tiff_style pyramid = {8, 1, 1, .more = 2, .kinds = {REDUCED, TRANSPARENCY}};
    assert_gives(decoding(tiff_of(pyramid, TEXT("abcd")), AS(.channels = 1)), "abcd", 4);
}

static void wrong_tiffs_are_named(void **state)
{
    (void)state;
#ifndef STKI_WITH_TIFF
    skip();
#endif
    const struct {
        tiff_style style;
        const char *cause;
    } cases[] = {
        {{32, 1, 1, .format = 3}, "32-bit floating-point"},
        {{16, 1, 1, .format = 2}, "16-bit signed"},
        {{8, 4, .photometric = 1}, "4 channels"},
        {{8, 1, 1, .compression = 5}, "bad TIFF"},
        {{8, 1, 1, .more = 1}, "several pages"},
        {{8, 1, 1, .more = 2, .kinds = {REDUCED, PAGE}}, "several pages"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_sample_fails(decoding(tiff_of(cases[index].style, TEXT("0123456789abcdef")), NULL),
                            STK_E_DATA, cases[index].cause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_values_are_kept),
        cmocka_unit_test(colour_becomes_grey_and_bytes_widen),
        cmocka_unit_test(pnm_is_read_as_people_write_it),
        cmocka_unit_test(crops_equal_those_of_the_whole_image),
        cmocka_unit_test(tiff_keeps_its_samples),
        cmocka_unit_test(wrong_tiffs_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
