/* Formats other than JPEG and PNG, those that are refused, and real files. */
#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/images/harness.h"

#ifdef STKI_WITH_WEBP
#include <webp/encode.h>
#endif

#define TEXT(text) ((blob){.data = (uint8_t *)(text), .size = sizeof(text) - 1})

static void other_content_is_refused_by_name(void **state)
{
    (void)state;
    const struct {
        blob file;
        const char *format;
    } cases[] = {
        {TEXT(""), "empty"},
        {TEXT("GIF89a\1\0\1\0"), "GIF"},
        {TEXT("II*\0\10\0\0\0"), "TIFF"},
        {TEXT("MM\0*\0\0\0\10"), "TIFF"},
        {TEXT("\0\0\0\34ftypavif"), "AVIF"},
        {TEXT("\0\0\0\30ftypheic"), "HEIC"},
        {TEXT("\0\0\0\14jP  \r\n\x87\n"), "JPEG 2000"},
        {TEXT("\xef\xbb\xbf\n<!DOCTYPE HTML><title>404</title>"), "HTML"},
        {TEXT("<?xml version=\"1.0\"?><svg/>"), "SVG"},
        {TEXT("version https://git-lfs.github.com/spec/v1"), "Git LFS pointer"},
        {TEXT("\xff"), "unknown"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        blob file = cases[index].file;
        stk_image_info info = {.struct_size = sizeof info};
        assert_int_equal(stk_image_probe(file.data, file.size, &info), STK_E_DATA);
        assert_string_equal(info.format, cases[index].format);
        assert_sample_fails(stk_ds_decode_image(copies_of_file(file, 1), "image", NULL), STK_E_DATA,
                            cases[index].format);
    }
    assert_int_equal(stk_image_probe("", 0, NULL), STK_E_INVALID);
    assert_int_equal(stk_image_probe("", 0, &(stk_image_info){0}), STK_E_INVALID);
}

static void exif_is_read_in_both_byte_orders(void **state)
{
    (void)state;
    const struct {
        blob exif;
        int orientation;
    } cases[] = {
        {TEXT("II*\0\10\0\0\0\2\0"
              "\0\1\3\0\1\0\0\0\5\0\0\0"
              "\22\1\3\0\1\0\0\0\6\0\0\0"),
         6},
        {TEXT("Exif\0\0MM\0*\0\0\0\10\0\1"
              "\1\22\0\4\0\0\0\1\0\0\0\10"),
         8},
        {TEXT("II*\0\10\0\0\0\1\0"
              "\22\1\3\0\1\0\0\0\11\0\0\0"),
         0},
        {TEXT("II*\0\10\0\0\0\1\0"
              "\22\1\3\0\1\0\0\0\6"),
         0},
        {TEXT("II*\0\377\377\377\377"), 0},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_int_equal(stki_exif_orientation(cases[index].exif.data, cases[index].exif.size),
                         cases[index].orientation);
    }
}

/* ---- BMP ---- */

/* It lasts until the next call. `table` is the palette or the masks. */
static blob bmp(int32_t height, int32_t width, uint32_t depth, uint32_t coding, blob table,
                blob data)
{
    static uint8_t bytes[256] = "BM";
    enum {
        HEADERS = 54
    };
    const uint32_t words[13] = {0,     0,      HEADERS + table.size, 40,
                                width, height, 1 | depth << 16,      coding};
    for (size_t index = 0; index < sizeof words; index++) {
        bytes[2 + index] = (uint8_t)(words[index / 4] >> index % 4 * 8);
    }
    memcpy(bytes + HEADERS, table.data, table.size);
    memcpy(bytes + HEADERS + table.size, data.data, data.size);
    return (blob){.data = bytes, .size = HEADERS + table.size + data.size};
}

#define RED 255, 0, 0
#define GREEN 0, 255, 0
#define BLUE 0, 0, 255
#define PALETTE                                                                                    \
    TEXT("\0\0\377\0"                                                                              \
         "\0\377\0\0"                                                                              \
         "\377\0\0\0")

static void every_kind_of_bmp_decodes(void **state)
{
    (void)state;
    const uint8_t rgb[] = {RED, GREEN, BLUE, GREEN, GREEN, RED};
    check_file(bmp(2, 3, 24, 0, TEXT(""),
                   TEXT("\0\377\0\0\377\0\0\0\377..."
                        "\0\0\377\0\377\0\377\0\0")),
               rgb, 2, 3, 0);
    check_file(bmp(-2, 3, 32, 0, TEXT(""),
                   TEXT("\0\0\377.\0\377\0.\377\0\0."
                        "\0\377\0.\0\377\0.\0\0\377.")),
               rgb, 2, 3, 0);
    check_file(bmp(-2, 3, 16, 0, TEXT(""),
                   TEXT("\0\x7c\xe0\3\x1f\0.."
                        "\xe0\3\xe0\3\0\x7c..")),
               rgb, 2, 3, 2);
    check_file(bmp(-2, 3, 16, 3,
                   TEXT("\0\xf8\0\0"
                        "\xe0\7\0\0"
                        "\x1f\0\0\0"),
                   TEXT("\0\xf8\xe0\7\x1f\0.."
                        "\xe0\7\xe0\7\0\xf8..")),
               rgb, 2, 3, 2);
    check_file(bmp(2, 3, 8, 0, PALETTE,
                   TEXT("\1\1\0."
                        "\0\1\2.")),
               rgb, 2, 3, 1);
    check_file(bmp(2, 3, 4, 0, PALETTE,
                   TEXT("\x11\0.."
                        "\x01\x20..")),
               rgb, 2, 3, 2);
    check_file(bmp(1, 3, 1, 0, PALETTE, TEXT("\xc0...")), rgb + 9, 1, 3, 3);
    /* A repeat, the row's end, then literal pixels; and with a jump in place of the row's end. */
    check_file(bmp(2, 3, 8, 1, PALETTE,
                   TEXT("\2\1"
                        "\0\0"
                        "\0\3\0\1\2."
                        "\0\1")),
               rgb, 2, 3, 0);
    check_file(bmp(2, 3, 4, 2, PALETTE,
                   TEXT("\2\x11"
                        "\0\0"
                        "\0\2\1\0"
                        "\2\x12"
                        "\0\1")),
               rgb, 2, 3, 0);
    check_file(TEXT("BM\0\0\0\0\0\0\0\0\x20\0\0\0"
                    "\14\0\0\0\3\0\1\0\1\0\1\0"
                    "\0\0\377\0\377\0"
                    "\xc0"),
               rgb + 9, 1, 3, 0);
}

static void a_bad_bmp_is_refused(void **state)
{
    (void)state;
    assert_bad_file(bmp(1, 2, 8, 0, PALETTE, TEXT("\1\3..")), NULL, "colour 3 of a palette of 3");
    assert_bad_file(bmp(1, 1, 24, 4, TEXT(""), TEXT("....")), NULL, "compression 4");
    assert_bad_file(bmp(1, 1, 32, 3, TEXT(""), TEXT("....")), NULL, "masks");
    assert_bad_file(bmp(1, -1, 24, 0, TEXT(""), TEXT("....")), NULL, "-1x1");
    assert_bad_file(bmp(INT32_MIN, INT32_MAX, 32, 0, TEXT(""), TEXT("....")), NULL, "cannot fit");
    assert_bad_file(bmp(13000, 13000, 8, 1, PALETTE, TEXT("\0\1")), NULL, "13000x13000");
}

/* ---- WebP ---- */

static void webp_decodes(void **state)
{
    (void)state;
#ifdef STKI_WITH_WEBP
    uint8_t *rgb = make_picture(9, 11, 1);
    blob file = {0};
    file.size = WebPEncodeLosslessRGB(rgb, 11, 9, 11 * 3, &file.data);
    check_file(file, rgb, 9, 11, 0);
    WebPFree(file.data);
    free(rgb);
    assert_bad_file(TEXT("RIFF\x16\0\0\0WEBPVP8X\12\0\0\0\2\0\0\0\7\0\0\7\0\0"), NULL, "animated");
#else
    skip();
#endif
}

#ifdef STKI_WITH_WEBP
/* The number picks the kind of file: lossless or not, with alpha or not, and its loop filter. */
static blob webp_blob(int height, int width, int number)
{
    WebPConfig config;
    WebPPicture picture;
    WebPMemoryWriter writer;
    REQUIRE(WebPConfigInit(&config) && WebPPictureInit(&picture));
    WebPMemoryWriterInit(&writer);
    config.lossless = number % 5 == 0;
    config.filter_type = number % 2;
    config.filter_strength = number % 7 * 16;
    config.quality = (float)(number * 13 % 100);
    config.method = 1;
    picture.use_argb = 1;
    picture.height = height;
    picture.width = width;
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &writer;
    uint8_t *rgb = make_picture(height, width, number);
    REQUIRE(WebPPictureImportRGB(&picture, rgb, width * 3));
    for (int place = 0; number % 3 == 0 && place < height * width; place++) {
        picture.argb[place] -= (uint32_t)(place % 200) << 24;
    }
    REQUIRE(WebPEncode(&config, &picture));
    WebPPictureFree(&picture);
    free(rgb);
    return (blob){.data = writer.mem, .size = writer.size};
}
#endif

static void a_region_of_a_webp_has_the_pixels_of_the_whole(void **state)
{
    (void)state;
#ifdef STKI_WITH_WEBP
    for (int number = 0; number < 42; number++) {
        blob file = webp_blob(1 + number * 29 % 90, 1 + number * 37 % 100, number);
        blob pixels = decoded(file, NULL, NULL);
        check_random_regions(file, pixels, 40);
        free(pixels.data);
        /* A cut is noticed, though the region's rows are there. The last byte may be padding. */
        stki_failure failure;
        const stki_region corner = {0, 0, 1, 1};
        assert_int_equal(decode_part(file, file.size - 2, &corner, NULL, &pixels, &failure),
                         STK_E_DATA);
        WebPFree(file.data);
    }
#else
    skip();
#endif
}

static void damage_below_a_region_of_a_webp_is_noticed(void **state)
{
    (void)state;
#ifdef STKI_WITH_WEBP
    const int lossy_and_lossless[] = {7, 5};
    for (size_t kind = 0; kind < COUNT(lossy_and_lossless); kind++) {
        /* The data ends early, and the sizes of the file and of its one chunk agree with that. */
        blob file = webp_blob(200, 64, lossy_and_lossless[kind]);
        file.size -= file.size / 16 * 2;
        memcpy(file.data + 4, &(uint32_t){htole32((uint32_t)file.size - 8)}, 4);
        memcpy(file.data + 16, &(uint32_t){htole32((uint32_t)file.size - 20)}, 4);
        blob pixels;
        stki_failure failure;
        const stki_region corner = {0, 0, 1, 1};
        assert_int_equal(decode_part(file, file.size, &corner, NULL, &pixels, &failure),
                         STK_E_DATA);
        WebPFree(file.data);
    }
#else
    skip();
#endif
}

/* ---- Real files ---- */

/* A line of expected.tsv: the name, width, height, orientation, and the channels' means or NA. */
static void check_real_file(char *line)
{
    char name[200];
    snprintf(name, sizeof name, "images/%s", strsep(&line, "\t"));
    blob file = {0};
    file.data = read_file(real_data_path(name), &file.size);
    stk_image_info info = {.struct_size = sizeof info};
    stk_status status = stk_image_probe(file.data, file.size, &info);
    REQUIRE(line);
    assert_int_equal(info.width, strtol(line, &line, 10));
    assert_int_equal(info.height, strtol(line, &line, 10));
    assert_int_equal(info.orientation, strtol(line, &line, 10));
    if (strncmp(line, "\tNA", 3) == 0) {
        assert_int_equal(status, STK_E_DATA);
        assert_bad_file(file, NULL, "12-bit");
        free(file.data);
        return;
    }
    blob pixels = decoded(file, NULL, NULL);
    for (size_t channel = 0; channel < 3; channel++) {
        double sum = 0;
        for (size_t index = channel; index < pixels.size; index += 3) {
            sum += pixels.data[index];
        }
        double mean = sum / (double)(info.height * info.width);
        if (fabs(mean - strtod(line, &line)) > 0.05) {
            fail_msg("%s: channel %zu has a mean of %.3f", name, channel, mean);
        }
    }
    stki_region region = {info.height / 3, info.width / 3, (info.height + 1) / 2,
                          (info.width + 1) / 2};
    assert_same(decoded(file, &region, NULL), cropped(pixels, region));
    free(pixels.data);
    free(file.data);
}

static void real_files_match_their_table(void **state)
{
    (void)state;
#if !defined(STKI_WITH_PNG) || !defined(STKI_WITH_WEBP)
    skip();
#endif
    size_t size;
    char *table = read_file(real_data_path("images/expected.tsv"), &size);
    int count = 0;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        if (*line != '\0' && *line != '#' && strncmp(line, "file\t", 5) != 0) {
            check_real_file(line);
            count++;
        }
    }
    assert_true(count > 0);
    free(table);
}

static void real_orientations_show_one_picture(void **state)
{
    (void)state;
    blob first = {0};
    for (int orientation = 1; orientation <= 8; orientation++) {
        char name[64];
        snprintf(name, sizeof name, "images/orientation_%d.jpg", orientation);
        blob file = {0};
        file.data = read_file(real_data_path(name), &file.size);
        blob part = decoded(file, &(stki_region){5, 3, 50, 40},
                            &(stk_decode_opts){.flags = STK_DECODE_EXIF});
        free(file.data);
        if (orientation == 1) {
            first = part;
            continue;
        }
        /* Each was compressed by itself, so they differ a little. */
        size_t difference = 0;
        for (size_t index = 0; index < part.size; index++) {
            difference += (size_t)abs(part.data[index] - first.data[index]);
        }
        assert_true(difference < 2 * part.size);
        free(part.data);
    }
    free(first.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_content_is_refused_by_name),
        cmocka_unit_test(exif_is_read_in_both_byte_orders),
        cmocka_unit_test(every_kind_of_bmp_decodes),
        cmocka_unit_test(a_bad_bmp_is_refused),
        cmocka_unit_test(webp_decodes),
        cmocka_unit_test(a_region_of_a_webp_has_the_pixels_of_the_whole),
        cmocka_unit_test(damage_below_a_region_of_a_webp_is_noticed),
        cmocka_unit_test(real_files_match_their_table),
        cmocka_unit_test(real_orientations_show_one_picture),
    };
    return cmocka_run_group_tests(tests, open_decoder, close_decoder);
}
