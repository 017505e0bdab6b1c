/* PNG, through libpng. The chunks are found here, so that probing allocates nothing, and libpng is
 * given only those that decide the pixels: what is wrong with the others cannot lose an image. */
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/stages/decode/png_direct.h"

#ifdef STKI_WITH_PNG
#include <png.h>
#include <zlib.h>
#endif

enum {
    SIGNATURE_SIZE = 8,
    /* A chunk is a length, a type, a body and a checksum. */
    WORD = 4,
    /* Places in the header's body. */
    HEIGHT_AT = 4,
    DEPTH_AT = 8,
    COLOUR_TYPE_AT = 9,
    COMPRESSION_AT = 10,
    FILTER_AT = 11,
    INTERLACE_AT = 12,
    HEADER_SIZE = 13,
    /* Of the colour type. */
    HAS_COLOUR = 2,
    WITH_PALETTE = 3,
    DEFLATE_BEST_RATIO = 1032,
    /* libpng holds two rows, of up to four 16-bit channels. */
    WORKING_BYTES_A_COLUMN = 16,
    /* The most that the direct route's copies of the data and of the rows take unreserved. */
    DIRECT_ALLOWANCE = 16 << 20
};

typedef struct chunk {
    const uint8_t *body; /* NULL if there is no such chunk */
    size_t size;         /* of as much of the body as the file holds */
    bool is_whole;
} chunk;

/* The first chunk of a type that follows `after`, or the signature if that is NULL. */
static chunk find_chunk(const stki_image_file *file, const char *type, const chunk *after)
{
    size_t at = after ? (size_t)(after->body - file->bytes) + after->size + WORD : SIGNATURE_SIZE;
    while (at + 2 * WORD <= file->size && memcmp(file->bytes + at + WORD, "IEND", WORD) != 0) {
        size_t size = stki_load_be32(file->bytes + at);
        const uint8_t *body = file->bytes + at + 2 * WORD;
        size_t rest = file->size - at - 2 * WORD;
        if (memcmp(body - WORD, type, WORD) == 0) {
            return (chunk){body, size < rest ? size : rest, size + WORD <= rest};
        }
        at += size + 3 * WORD;
    }
    return (chunk){0};
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    chunk header = find_chunk(file, "IHDR", NULL);
    if (!header.is_whole || header.size < HEADER_SIZE) {
        return stki_fail(failure, STK_E_DATA, "the PNG's header is missing or truncated");
    }
    file->width = stki_load_be32(header.body);
    file->height = stki_load_be32(header.body + HEIGHT_AT);
    chunk exif = find_chunk(file, "eXIf", NULL);
    file->orientation = exif.is_whole ? stki_exif_orientation(exif.body, exif.size) : 0;
    int64_t row_size = file->width * header.body[DEPTH_AT] / 8;
    file->least_size = stki_multiply_capped(row_size, file->height) / DEFLATE_BEST_RATIO;
    file->working_size = file->width * WORKING_BYTES_A_COLUMN;
    uint8_t colour_type = header.body[COLOUR_TYPE_AT];
    bool is_deep = header.body[DEPTH_AT] > 8;
    file->stored =
        (stki_samples){colour_type & HAS_COLOUR ? STKI_RGB : 1, is_deep ? UINT16_MAX : UINT8_MAX};
    file->has_indices = !is_deep && (!(colour_type & HAS_COLOUR) || colour_type == WITH_PALETTE);
    return STK_OK;
}

#ifdef STKI_WITH_PNG

typedef struct decoding {
    const stki_image_file *file;
    uint8_t *pixels;
    int64_t missing_pixels;
    bool is_interlaced;
    stki_arena *scratch;
    bool lacks_memory;
    char complaint[128]; /* libpng's first error or warning about the pixels */
} decoding;

/* ---- libpng's callbacks ---- */

static void *take_memory(png_structp png, png_alloc_size_t size)
{
    decoding *job = png_get_mem_ptr(png);
    void *memory = stki_arena_take(job->scratch, size);
    job->lacks_memory |= !memory;
    return memory;
}

static void leave_memory(png_structp png, void *memory)
{
    (void)png;
    (void)memory;
}

static void note_complaint(png_structp png, const char *message)
{
    decoding *job = png_get_error_ptr(png);
    if (!job->complaint[0]) {
        snprintf(job->complaint, sizeof job->complaint, "%s", message);
    }
}

static void stop(png_structp png, const char *message)
{
    note_complaint(png, message);
    png_longjmp(png, 1);
}

static void ask_for_pixels(png_structp png, png_infop info)
{
    decoding *job = png_get_progressive_ptr(png);
    job->is_interlaced = png_get_interlace_type(png, info) != PNG_INTERLACE_NONE;
    png_set_strip_alpha(png);
    if (job->file->as_indices) {
        png_set_packing(png);
    } else {
        png_set_expand(png);
#if BYTE_ORDER == LITTLE_ENDIAN
        png_set_swap(png);
#endif
    }
    png_start_read_image(png);
}

/* Each pass of an interlaced file comes as a small image of its own. */
static void place_row(png_structp png, png_bytep row, png_uint_32 number, int pass)
{
    decoding *job = png_get_progressive_ptr(png);
    int64_t width = job->file->width;
    int64_t size = job->file->as_indices ? 1 : stki_bytes_per_pixel(job->file->stored);
    if (!job->is_interlaced) {
        memcpy(job->pixels + number * width * size, row, (size_t)(width * size));
        job->missing_pixels -= width;
        return;
    }
    uint8_t *line = job->pixels + PNG_ROW_FROM_PASS_ROW((int64_t)number, pass) * width * size;
    int64_t count = PNG_PASS_COLS(width, pass);
    stki_copy_spaced(line + PNG_PASS_START_COL(pass) * size, PNG_PASS_COL_OFFSET(pass) * size, row,
                     size, (size_t)count, (size_t)size);
    job->missing_pixels -= count;
}

/* ---- Decoding ---- */

static bool passes_checksum(chunk piece)
{
    return piece.is_whole && crc32_z(0, piece.body - WORD, WORD + piece.size) ==
                                 stki_load_be32(piece.body + piece.size);
}

/* The pixels' chunks follow each other. To pass over one whose type is damaged would splice them.
 */
static chunk next_pixels(const stki_image_file *file, chunk last)
{
    chunk next = find_chunk(file, "IDAT", &last);
    return next.body && next.body == last.body + last.size + 3 * WORD ? next : (chunk){0};
}

static bool pixels_pass_checksum(const stki_image_file *file)
{
    for (chunk data = find_chunk(file, "IDAT", NULL); data.body; data = next_pixels(file, data)) {
        if (!passes_checksum(data)) {
            return false;
        }
    }
    return true;
}

/* libpng is told to ignore the checksum. */
static void feed_chunk(png_structp png, png_infop info, const char *type, const uint8_t *body,
                       size_t size)
{
    uint32_t frame[2] = {htobe32((uint32_t)size)};
    memcpy(&frame[1], type, WORD);
    png_process_data(png, info, (png_bytep)frame, sizeof frame);
    png_process_data(png, info, (png_bytep)body, size);
    png_process_data(png, info, (png_bytep)frame, WORD);
}

/* Of several, the last before the pixels counts. */
static chunk find_palette(const stki_image_file *file)
{
    const uint8_t *pixels = find_chunk(file, "IDAT", NULL).body;
    chunk palette = find_chunk(file, "PLTE", NULL);
    for (chunk next = palette; pixels && next.body && next.body < pixels;
         next = find_chunk(file, "PLTE", &next)) {
        palette = next;
    }
    return palette;
}

static void feed_header(png_structp png, png_infop info, const stki_image_file *file)
{
    chunk header = find_chunk(file, "IHDR", NULL);
    if (!passes_checksum(header)) {
        png_error(png, "the header's checksum is wrong");
    }
    png_process_data(png, info, (png_bytep)file->bytes, SIGNATURE_SIZE);
    /* There is only one way to compress, and one to interlace, whatever a writer calls them. */
    uint8_t fields[HEADER_SIZE];
    memcpy(fields, header.body, sizeof fields);
    fields[COMPRESSION_AT] = PNG_COMPRESSION_TYPE_BASE;
    fields[INTERLACE_AT] = fields[INTERLACE_AT] != PNG_INTERLACE_NONE;
    feed_chunk(png, info, "IHDR", fields, sizeof fields);
    if (header.body[COLOUR_TYPE_AT] != PNG_COLOR_TYPE_PALETTE) {
        return;
    }
    chunk palette = find_palette(file);
    if (!passes_checksum(palette)) {
        png_error(png, "the palette is missing, truncated or damaged");
    }
    int64_t colours = stki_min((int64_t)palette.size / STKI_RGB, PNG_MAX_PALETTE_LENGTH);
    feed_chunk(png, info, "PLTE", palette.body, (size_t)colours * STKI_RGB);
}

static void feed_file(png_structp png, png_infop info, decoding *job)
{
    /* The caller has applied its own limits. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, 0);
    /* Some writers declare a smaller window than they use. */
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    png_set_progressive_read_fn(png, job, ask_for_pixels, place_row, NULL);
    feed_header(png, info, job->file);
    bool is_cut = false;
    for (chunk data = find_chunk(job->file, "IDAT", NULL); data.body;
         data = next_pixels(job->file, data)) {
        feed_chunk(png, info, "IDAT", data.body, data.size);
        is_cut = !data.is_whole;
    }
    if (job->missing_pixels == 0 && !is_cut) {
        /* This makes libpng complain if zlib has not seen its checksum. */
        feed_chunk(png, info, "IEND", job->file->bytes, 0);
    }
}

static void feed_until_error(png_structp png, png_infop info, decoding *job)
{
    if (setjmp(png_jmpbuf(png)) == 0) {
        feed_file(png, info, job);
    }
}

/* The bytes of a pixel, or 0 if only libpng can decode the file. */
static int count_direct_channels(const stki_image_file *file)
{
    static const int by_colour_type[] = {1, 0, STKI_RGB, 1, 2, 0, STKI_RGB + 1};
    chunk header = find_chunk(file, "IHDR", NULL);
    if (!header.is_whole || !passes_checksum(header)) {
        return 0;
    }
    uint8_t type = header.body[COLOUR_TYPE_AT];
    if (header.body[DEPTH_AT] != 8 || header.body[FILTER_AT] != 0 ||
        header.body[INTERLACE_AT] != 0 || type >= STKI_COUNT(by_colour_type)) {
        return 0;
    }
    chunk palette = type == WITH_PALETTE ? find_palette(file) : header;
    bool is_sound = palette.size >= STKI_RGB && passes_checksum(palette);
    return is_sound ? by_colour_type[type] : 0;
}

static bool offers_region(const stki_image_file *file, stki_region region, size_t room)
{
    (void)region;
    size_t channels = (size_t)count_direct_channels(file);
    size_t rows_size = (1 + (size_t)file->width * channels) * (size_t)file->height;
    size_t spare = file->spare_memory < DIRECT_ALLOWANCE ? file->spare_memory : DIRECT_ALLOWANCE;
    return channels > 0 && file->size + rows_size <= room + spare;
}

static bool decode_region(const stki_image_file *file, stki_region region, uint8_t *pixels,
                          stki_arena *scratch)
{
    size_t channels = (size_t)count_direct_channels(file);
    uint8_t *stream = stki_arena_take(scratch, file->size);
    if (!stream) {
        return false;
    }
    stki_png_data data = {.stream = stream, .channels = channels};
    for (chunk piece = find_chunk(file, "IDAT", NULL); piece.body;
         piece = next_pixels(file, piece)) {
        memcpy(stream + data.size, piece.body, piece.size);
        data.size += piece.size;
    }
    uint8_t colours[PNG_MAX_PALETTE_LENGTH * STKI_RGB] = {0};
    if (channels == 1 && file->stored.channels == STKI_RGB && !file->as_indices) {
        chunk palette = find_palette(file);
        size_t whole_colours = palette.size - palette.size % STKI_RGB;
        data.palette = memcpy(colours, palette.body,
                              whole_colours < sizeof colours ? whole_colours : sizeof colours);
    }
    return stki_png_decode_directly(file, &data, region, pixels, scratch);
}

static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    decoding job = {.file = file,
                    .pixels = pixels,
                    .missing_pixels = file->height * file->width,
                    .scratch = scratch};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &job, stop, note_complaint,
                                               &job, take_memory, leave_memory);
    png_infop info = png_create_info_struct(png);
    if (info) {
        feed_until_error(png, info, &job);
    }
    png_destroy_read_struct(&png, &info, NULL);
    if (job.lacks_memory) {
        return stki_fail_memory(failure);
    }
    if (job.missing_pixels > 0) {
        return job.complaint[0] ? stki_fail(failure, STK_E_DATA, "bad PNG: %s", job.complaint)
                                : stki_fail(failure, STK_E_DATA, "the PNG is truncated");
    }
    /* The pixels have two checksums, zlib's and the chunks', and either may vouch for them. */
    if (job.complaint[0] && !pixels_pass_checksum(file)) {
        return stki_fail(failure, STK_E_DATA, "bad PNG: the pixels' checksum is wrong");
    }
    return STK_OK;
}

const stki_codec stki_codec_png = {.read_header = read_header,
                                   .decode = decode,
                                   .offers_region = offers_region,
                                   .decode_region = decode_region};
#else
const stki_codec stki_codec_png = {.read_header = read_header};
#endif
