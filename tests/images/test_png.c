/* PNG files, put together chunk by chunk, since no encoder writes the odd ones. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/png/kernels.h"
#include "lib/base/cpu.h"
#include "lib/base/random.h"
#include "tests/images/harness.h"

enum {
    GREY = 0,
    RGB = 2,
    PALETTE = 3,
    GREY_AND_ALPHA = 4,
    RGB_AND_ALPHA = 6,
    /* The end chunk, and the two checksums and the end of the block that follow the last pixel. */
    AFTER_PIXELS = 12 + 4 + 4 + 2,
    ROOM = 1 << 20
};

typedef struct picture {
    int width;
    int height;
    int depth;
    int type;
    int interlace;
} picture;

static const picture ordinary = {11, 9, 8, RGB, 0};

/* Every 16-bit value occurs in 256 by 256 grey pixels. */
static unsigned sample_of(picture form, int y, int x, int channel)
{
    return (unsigned)((y * form.width + x) * 40503U + channel * 77U) & ((1U << form.depth) - 1);
}

static uint8_t palette_byte(size_t place)
{
    return (uint8_t)(place * 7 + 3);
}

static uint8_t *expected_pixels(picture form, size_t colours)
{
    uint8_t *rgb = malloc((size_t)form.height * form.width * 3);
    REQUIRE(rgb);
    unsigned top = (1U << form.depth) - 1;
    for (int place = 0; place < form.height * form.width * 3; place++) {
        int channel = place % 3;
        bool has_colour = form.type == RGB || form.type == RGB_AND_ALPHA;
        unsigned sample = sample_of(form, place / 3 / form.width, place / 3 % form.width,
                                    has_colour ? channel : 0);
        rgb[place] = form.type != PALETTE ? (uint8_t)((sample * 255 + top / 2) / top)
                     : sample < colours   ? palette_byte(sample * 3 + channel)
                                          : 0;
    }
    return rgb;
}

/* The zlib stream, with `extra_bytes` more than the rows need, or fewer. */
static blob compressed(picture form, int extra_bytes)
{
    static const int channels[] = {
        [GREY] = 1, [RGB] = 3, [PALETTE] = 1, [GREY_AND_ALPHA] = 2, [RGB_AND_ALPHA] = 4};
    /* The first column and row and their steps: for a plain file, and then for Adam7. */
    static const int passes[][4] = {{0, 0, 1, 1}, {0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8},
                                    {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
    uint8_t *rows = calloc(1, ROOM);
    blob stream = {.data = malloc(ROOM)};
    REQUIRE(rows && stream.data);
    size_t bits = 0;
    for (int number = form.interlace != 0; number < (form.interlace ? 8 : 1); number++) {
        const int *pass = passes[number];
        for (int y = pass[1]; y < form.height && pass[0] < form.width; y += pass[3]) {
            bits += 8;
            for (int x = pass[0]; x < form.width; x += pass[2]) {
                for (int bit = 0; bit < channels[form.type] * form.depth; bit++, bits++) {
                    unsigned sample = sample_of(form, y, x, bit / form.depth);
                    unsigned value = sample >> (form.depth - 1 - bit % form.depth) & 1;
                    rows[bits / 8] |= (uint8_t)(value << (7 - bits % 8));
                }
            }
            bits = (bits + 7) / 8 * 8;
        }
    }
    uLongf size = ROOM;
    REQUIRE(compress(stream.data, &size, rows, bits / 8 + extra_bytes) == Z_OK);
    free(rows);
    stream.size = size;
    return stream;
}

static void add_chunk(blob *file, const char *type, const void *body, size_t size)
{
    file->data = realloc(file->data, file->size + size + 12);
    REQUIRE(file->data);
    uint8_t *start = file->data + file->size;
    memcpy(start, &(uint32_t){htobe32((uint32_t)size)}, 4);
    memcpy(start + 4, type, 4);
    memcpy(start + 8, body, size);
    memcpy(start + 8 + size, &(uint32_t){htobe32((uint32_t)crc32_z(0, start + 4, size + 4))}, 4);
    file->size += size + 12;
}

static void spoil_last_checksum(const blob *file)
{
    file->data[file->size - 1] ^= 1;
}

static blob begin(picture form)
{
    blob file = {.data = (uint8_t *)strdup("\x89PNG\r\n\x1a\n"), .size = 8};
    uint8_t header[13] = {
        [8] = (uint8_t)form.depth, (uint8_t)form.type, 0, 0, (uint8_t)form.interlace};
    memcpy(header, (uint32_t[]){htobe32(form.width), htobe32(form.height)}, 8);
    add_chunk(&file, "IHDR", header, sizeof header);
    return file;
}

static void add_palette(blob *file, size_t size)
{
    uint8_t bytes[1024];
    for (size_t place = 0; place < size; place++) {
        bytes[place] = palette_byte(place);
    }
    add_chunk(file, "PLTE", bytes, size);
}

/* Frees the stream. */
static void add_pixels(blob *file, blob stream)
{
    add_chunk(file, "IDAT", stream.data, stream.size);
    free(stream.data);
}

/* These two end the file, and free it. */

static void assert_shows(blob file, picture form, size_t colours)
{
    add_chunk(&file, "IEND", "", 0);
    blob expected = {expected_pixels(form, colours),
                     (size_t)form.height * form.width * 3,
                     {form.height, form.width, 3}};
    assert_same(decoded(file, NULL, NULL), expected);
    free(file.data);
}

static void assert_is_bad(blob file, const char *text)
{
    add_chunk(&file, "IEND", "", 0);
    assert_bad_file(file, NULL, text);
    free(file.data);
}

static void assert_plain_file_decodes(picture form)
{
    blob file = begin(form);
    if (form.type == PALETTE) {
        add_palette(&file, 3U << form.depth);
    }
    add_pixels(&file, compressed(form, 0));
    assert_shows(file, form, 256);
}

/* Frees the rows. */
static blob file_of_rows(picture form, uint8_t *rows, size_t size)
{
    uLongf packed = compressBound(size);
    blob stream = {.data = malloc(packed)};
    REQUIRE(stream.data && compress2(stream.data, &packed, rows, size, Z_BEST_SPEED) == Z_OK);
    stream.size = packed;
    free(rows);
    blob file = begin(form);
    if (form.type == PALETTE) {
        add_palette(&file, 3 + (size_t)form.width * 7 % 900);
    }
    add_pixels(&file, stream);
    add_chunk(&file, "IEND", "", 0);
    return file;
}

/* Any bytes are a picture, whatever the filters. A byte too many leaves the file to libpng. */
static blob noise_file(picture form, int channels, uint64_t seed, bool is_for_libpng)
{
    size_t stride = 1 + (size_t)form.width * channels;
    size_t size = stride * form.height + is_for_libpng;
    uint8_t *rows = malloc(size);
    REQUIRE(rows);
    for (size_t place = 0; place < size; place++) {
        /* Small steps make the ties that the Paeth filter has a rule for. */
        rows[place] = (uint8_t)(stki_combine(seed, place) % (place % stride == 0 ? 5
                                                             : seed % 2          ? 256
                                                                                 : 3));
    }
    return file_of_rows(form, rows, size);
}

static void need_png(void)
{
#ifndef STKI_WITH_PNG
    skip();
#endif
}

static void filters_are_undone_as_libpng_does_it(void **state)
{
    (void)state;
    need_png();
    const int kinds[][2] = {
        {GREY, 1}, {PALETTE, 1}, {GREY_AND_ALPHA, 2}, {RGB, 3}, {RGB_AND_ALPHA, 4}};
    for (int level = 0; stki_cpu_limit(level); level++) {
        for (int round = 0; round < 140; round++) {
            const int *kind = kinds[round / 2 % COUNT(kinds)];
            const picture form = {1 + round % 67, 1 + round % 23, 8, kind[0], 0};
            blob file = noise_file(form, kind[1], round, false);
            blob reference = noise_file(form, kind[1], round, true);
            blob whole = decoded(reference, NULL, NULL);
            check_random_regions(file, whole, 8);
            assert_same(decoded(file, NULL, NULL), whole);
            free(file.data);
            free(reference.data);
        }
    }
}

static void damage_outside_the_region_is_noticed(void **state)
{
    (void)state;
    need_png();
    const picture form = {8, 8, 8, GREY, 0};
    const size_t stride = 9;
    for (int flaw = 0; flaw < 3; flaw++) {
        uint8_t *rows = calloc(8, stride);
        REQUIRE(rows);
        rows[7 * stride] = flaw == 0 ? STKI_PNG_PAETH + 1 : STKI_PNG_NONE;
        blob file = file_of_rows(form, rows, (flaw == 1 ? 7 : 8) * stride);
        /* The last byte of zlib's checksum, before the chunk's and the end chunk. */
        file.data[file.size - 12 - 4 - 1] ^= flaw == 2;
        blob pixels;
        stki_failure failure;
        const stki_region corner = {0, 0, 2, 2};
        assert_int_equal(decode_part(file, file.size, &corner, NULL, &pixels, &failure),
                         STK_E_DATA);
        free(file.data);
    }
}

static void every_kind_decodes(void **state)
{
    (void)state;
    need_png();
    const int kinds[][2] = {{1, GREY},
                            {2, GREY},
                            {4, GREY},
                            {8, GREY},
                            {16, GREY},
                            {8, RGB},
                            {16, RGB},
                            {1, PALETTE},
                            {2, PALETTE},
                            {4, PALETTE},
                            {8, PALETTE},
                            {8, GREY_AND_ALPHA},
                            {16, GREY_AND_ALPHA},
                            {8, RGB_AND_ALPHA},
                            {16, RGB_AND_ALPHA}};
    const int sizes[][2] = {{1, 1}, {2, 3}, {5, 1}, {1, 9}, {13, 11}};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        for (size_t size = 0; size < COUNT(sizes); size++) {
            for (int interlace = 0; interlace <= 2; interlace++) {
                assert_plain_file_decodes((picture){sizes[size][0], sizes[size][1], kinds[kind][0],
                                                    kinds[kind][1], interlace});
            }
        }
    }
    assert_plain_file_decodes((picture){256, 256, 16, GREY, 0});
    /* Wider than libpng allows by default. */
    assert_plain_file_decodes((picture){1000001, 1, 1, GREY, 0});
}

static void regions_turns_cuts_and_limits(void **state)
{
    (void)state;
    need_png();
    const picture form = {11, 9, 8, RGB, 1};
    const char exif[] = "II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0\6\0\0\0";
    blob file = begin(form);
    add_chunk(&file, "eXIf", exif, sizeof exif - 1);
    add_pixels(&file, compressed(form, 0));
    add_chunk(&file, "IEND", "", 0);
    uint8_t *rgb = expected_pixels(form, 0);
    check_file(file, rgb, 9, 11, AFTER_PIXELS);
    blob upright = decoded(file, NULL, &(stk_decode_opts){.flags = STK_DECODE_EXIF});
    assert_int_equal(upright.shape[0], 11);
    assert_memory_equal(upright.data, rgb + 8 * 11 * 3, 3);
    assert_bad_file(file, &(stk_decode_opts){.max_pixels = 98}, "max_pixels");
    free(upright.data);
    free(file.data);
    free(rgb);
    assert_is_bad(begin((picture){13000, 13000, 8, RGB, 0}), "13000x13000");
}

static void palettes_may_have_any_size(void **state)
{
    (void)state;
    need_png();
    const picture form = {11, 9, 4, PALETTE, 0};
    const size_t sizes[] = {3, 10, 47, 60, 768, 900};
    for (size_t index = 0; index < COUNT(sizes); index++) {
        blob file = begin(form);
        add_chunk(&file, "tRNS", "before its palette", 18);
        add_chunk(&file, "PLTE", "old", 3);
        add_palette(&file, sizes[index]);
        add_pixels(&file, compressed(form, 0));
        add_chunk(&file, "PLTE", "new", 3);
        assert_shows(file, form, sizes[index] / 3);
    }
    blob file = begin(form);
    add_pixels(&file, compressed(form, 0));
    assert_is_bad(file, "palette is missing");
    file = begin(form);
    add_palette(&file, 48);
    spoil_last_checksum(&file);
    add_pixels(&file, compressed(form, 0));
    assert_is_bad(file, "palette is missing, truncated or damaged");
}

static void other_chunks_do_not_matter(void **state)
{
    (void)state;
    need_png();
    const char *const types[] = {"tEXt", "zTXt", "iCCP", "gAMA", "sBIT", "eXIf", "PLTE", "NEWS"};
    for (size_t index = 0; index < COUNT(types); index++) {
        blob file = begin(ordinary);
        for (int copy = 0; copy < 1100; copy++) {
            add_chunk(&file, types[index], "key\0\0junk", 10);
        }
        spoil_last_checksum(&file);
        add_pixels(&file, compressed(ordinary, 0));
        assert_shows(file, ordinary, 0);
    }
}

static void pixels_may_come_in_any_pieces(void **state)
{
    (void)state;
    need_png();
    blob file = begin(ordinary);
    blob stream = compressed(ordinary, 0);
    for (size_t place = 0; place < stream.size; place++) {
        add_chunk(&file, "IDAT", "", 0);
        add_chunk(&file, "IDAT", stream.data + place, 1);
    }
    add_chunk(&file, "IDAT", "junk", 4);
    free(stream.data);
    assert_shows(file, ordinary, 0);
}

static void either_checksum_vouches_for_the_pixels(void **state)
{
    (void)state;
    need_png();
    blob file = begin(ordinary);
    add_pixels(&file, compressed(ordinary, 0));
    spoil_last_checksum(&file);
    assert_shows(file, ordinary, 0);

    for (int flaw = 0; flaw < 4; flaw++) {
        blob stream = compressed(ordinary, flaw % 2 ? 500 : 0);
        stream.size -= flaw % 2 ? 0 : 4;
        file = begin(ordinary);
        add_pixels(&file, stream);
        if (flaw < 2) {
            assert_shows(file, ordinary, 0);
        } else {
            spoil_last_checksum(&file);
            assert_is_bad(file, "checksum is wrong");
        }
    }
    file = begin(ordinary);
    add_pixels(&file, compressed(ordinary, -(1 + 11 * 3)));
    assert_is_bad(file, "truncated");
}

static void no_flipped_bit_changes_a_pixel_unnoticed(void **state)
{
    (void)state;
    need_png();
    const picture form = {13, 11, 4, PALETTE, 0};
    blob file = begin(form);
    add_palette(&file, 48);
    blob stream = compressed(form, 0);
    for (size_t start = 0; start < stream.size; start += 8) {
        add_chunk(&file, "IDAT", stream.data + start,
                  stream.size - start < 8 ? stream.size - start : 8);
    }
    free(stream.data);
    add_chunk(&file, "IEND", "", 0);
    uint8_t *rgb = expected_pixels(form, 16);
    for (size_t bit = 0; bit < file.size * 8; bit++) {
        blob pixels;
        stki_failure failure;
        file.data[bit / 8] ^= 1 << bit % 8;
        stk_status status = decode_part(file, file.size, NULL, NULL, &pixels, &failure);
        file.data[bit / 8] ^= 1 << bit % 8;
        if (status == STK_OK) {
            assert_int_equal(pixels.size, 13 * 11 * 3);
            assert_memory_equal(pixels.data, rgb, pixels.size);
            free(pixels.data);
        } else {
            assert_int_equal(status, STK_E_DATA);
        }
    }
    free(rgb);
    free(file.data);
}

/* Frees the file. */
static stk_dataset *mask_files(blob file)
{
    file.shape[0] = (int64_t)file.size;
    stk_dataset *masks =
        copies_of(STK_OPTS(stk_field, .name = "image", .shape = SHAPE(STK_DIM_ANY), .ndim = 1,
                           .dtype = STK_U8, .content = STK_CONTENT_ENCODED_MASK),
                  file, 1);
    free(file.data);
    return masks;
}

static stk_dataset *decoded_mask(picture form)
{
    blob file = begin(form);
    if (form.type == PALETTE) {
        add_palette(&file, (size_t)3 << form.depth);
    }
    add_pixels(&file, compressed(form, 0));
    add_chunk(&file, "IEND", "", 0);
    return stk_ds_decode_image(mask_files(file), "image", NULL);
}

static void masks_give_their_indices(void **state)
{
    (void)state;
    need_png();
    const picture forms[] = {{11, 9, 8, PALETTE, 0}, {11, 9, 4, PALETTE, 1},
                             {11, 9, 8, GREY, 1},    {11, 9, 1, GREY, 0},
                             {11, 9, 2, GREY, 0},    {11, 9, 8, GREY_AND_ALPHA, 0}};
    for (const picture *form = forms; form < forms + COUNT(forms); form++) {
        stk_dataset *masks = decoded_mask(*form);
        const stk_field *field = stk_ds_field(masks, "image");
        REQUIRE(field && field->ndim == 2 && field->content == STK_CONTENT_MASK);
        blob indices = collect(masks, 0);
        REQUIRE(indices.shape[0] == 9 && indices.shape[1] == 11);
        for (int place = 0; place < 9 * 11; place++) {
            assert_int_equal(indices.data[place], sample_of(*form, place / 11, place % 11, 0));
        }
        free(indices.data);
    }
    assert_sample_fails(decoded_mask(ordinary), STK_E_DATA, "this PNG has colours");
    assert_sample_fails(decoded_mask((picture){4, 4, 16, GREY, 0}), STK_E_DATA, "has 16 bits");
    assert_sample_fails(
        stk_ds_decode_image(mask_files(jpeg_blob(8, 8, &(jpeg_style){0})), "image", NULL),
        STK_E_DATA, "a mask must be a PNG");
    assert_refused(
        stk_ds_decode_random_crop(mask_files(begin(ordinary)), "image", 4, 4, NULL, NULL),
        STK_E_INVALID, "holds masks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_decodes),
        cmocka_unit_test(filters_are_undone_as_libpng_does_it),
        cmocka_unit_test(damage_outside_the_region_is_noticed),
        cmocka_unit_test(regions_turns_cuts_and_limits),
        cmocka_unit_test(palettes_may_have_any_size),
        cmocka_unit_test(other_chunks_do_not_matter),
        cmocka_unit_test(pixels_may_come_in_any_pieces),
        cmocka_unit_test(either_checksum_vouches_for_the_pixels),
        cmocka_unit_test(no_flipped_bit_changes_a_pixel_unnoticed),
        cmocka_unit_test(masks_give_their_indices),
    };
    return cmocka_run_group_tests(tests, open_decoder, close_decoder);
}
