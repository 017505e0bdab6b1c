/* A TIFF of one page. libtiff undoes the compression. Grey, palettes and RGB are unpacked
 * here, to keep their depth, and libtiff turns other colours into 8-bit RGB. */
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "pipeline/stages/decode/codec.h"

#ifdef STKI_WITH_TIFF
#include "pipeline/stages/decode/tiff_library.h"

enum {
    MOST_BITS = 16,
    LAST_ORIENTATION = 8,
    /* A pyramid has at most 32 levels, and each may have a mask. */
    MOST_COMPANIONS = 64,
    /* A tile may be larger than its image only up to this many pixels. */
    LARGE_TILE = 1 << 24
};

typedef struct tiff_layout {
    uint32_t height;
    uint32_t width;
    /* A piece is a strip or a tile. */
    uint32_t piece_height;
    uint32_t piece_width;
    bool is_tiled;
    uint16_t bits;
    uint16_t samples;
    uint16_t photometric;
    uint16_t planar;
    uint16_t format;
    uint16_t orientation;
    /* Red, green and blue; NULL with no palette. */
    uint16_t *palette[STKI_RGB];
} tiff_layout;

static bool is_grey(const tiff_layout *layout)
{
    return layout->photometric == PHOTOMETRIC_MINISBLACK ||
           layout->photometric == PHOTOMETRIC_MINISWHITE;
}

/* How many samples of a pixel are unpacked here; 0 if libtiff gives the colours. */
static int wanted_samples(const tiff_layout *layout)
{
    return layout->photometric == PHOTOMETRIC_RGB ? STKI_RGB
                                                  : is_grey(layout) || layout->palette[0];
}

static int64_t samples_in_piece(const tiff_layout *layout)
{
    return layout->planar == PLANARCONFIG_SEPARATE ? 1 : layout->samples;
}

static int64_t row_size(const tiff_layout *layout)
{
    return stki_divide_up(layout->piece_width * samples_in_piece(layout) * layout->bits, 8);
}

static tiff_layout read_layout(const stki_tiff *tiff)
{
    tiff_layout layout = {.photometric = PHOTOMETRIC_MINISBLACK};
    int (*get)(TIFF *, uint32_t, ...) = tiff->library->TIFFGetFieldDefaulted;
    TIFF *handle = tiff->handle;
    get(handle, TIFFTAG_IMAGELENGTH, &layout.height);
    get(handle, TIFFTAG_IMAGEWIDTH, &layout.width);
    get(handle, TIFFTAG_BITSPERSAMPLE, &layout.bits);
    get(handle, TIFFTAG_SAMPLESPERPIXEL, &layout.samples);
    get(handle, TIFFTAG_PHOTOMETRIC, &layout.photometric);
    get(handle, TIFFTAG_PLANARCONFIG, &layout.planar);
    get(handle, TIFFTAG_SAMPLEFORMAT, &layout.format);
    tiff->library->TIFFGetField(handle, TIFFTAG_ORIENTATION, &layout.orientation);
    if (layout.photometric == PHOTOMETRIC_PALETTE) {
        get(handle, TIFFTAG_COLORMAP, &layout.palette[0], &layout.palette[1], &layout.palette[2]);
    }
    layout.is_tiled = get(handle, TIFFTAG_TILEWIDTH, &layout.piece_width);
    get(handle, layout.is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &layout.piece_height);
    if (!layout.is_tiled) {
        layout.piece_width = layout.width;
        layout.piece_height = (uint32_t)stki_min(layout.piece_height, layout.height);
    }
    return layout;
}

static stk_status check_layout(const tiff_layout *layout, stki_failure *failure)
{
    if ((layout->format != SAMPLEFORMAT_UINT && layout->format != SAMPLEFORMAT_VOID) ||
        layout->bits < 1 || layout->bits > MOST_BITS) {
        return stki_fail(failure, STK_E_DATA,
                         "the TIFF has %d-bit %s samples; only unsigned ones of up to 16 bits are "
                         "decoded",
                         layout->bits,
                         layout->format == SAMPLEFORMAT_IEEEFP ? "floating-point"
                         : layout->format == SAMPLEFORMAT_UINT ? "unsigned"
                                                               : "signed");
    }
    /* One more is taken for alpha, but further bands would be lost unseen. */
    int wanted = wanted_samples(layout);
    if (layout->samples < wanted || layout->samples > (wanted ? wanted : 4) + 1) {
        return stki_fail(failure, STK_E_DATA,
                         "the TIFF has %d channels, which are not grey or colour, with or without "
                         "alpha",
                         layout->samples);
    }
    int64_t piece = stki_multiply_capped(layout->piece_height, layout->piece_width);
    if (piece == 0 ||
        piece > stki_max(stki_multiply_capped(layout->height, layout->width), LARGE_TILE)) {
        return stki_fail(failure, STK_E_DATA, "bad TIFF: its strips or tiles have an absurd size");
    }
    return STK_OK;
}

static stk_status describe(stki_image_file *file, const tiff_layout *layout, stki_failure *failure)
{
    file->height = layout->height;
    file->width = layout->width;
    file->orientation = layout->orientation <= LAST_ORIENTATION ? layout->orientation : 0;
    STKI_TRY(check_layout(layout, failure));
    if (wanted_samples(layout) > 0 && !layout->palette[0]) {
        file->stored = (stki_samples){wanted_samples(layout), (1 << layout->bits) - 1};
    }
    file->has_indices = wanted_samples(layout) == 1 && layout->bits <= 8;
    /* An image for which this overflows is refused for its size. */
    int64_t piece = stki_multiply_capped(row_size(layout), layout->piece_height);
    int64_t rgba = stki_multiply_capped(file->height, file->width * (int64_t)sizeof(uint32_t));
    file->working_size = stki_min(piece, INT64_MAX / 2) +
                         (wanted_samples(layout) ? 0 : stki_min(rgba, INT64_MAX / 2));
    return STK_OK;
}

/* Thumbnails, a pyramid's levels and transparency masks only accompany the first image, but a
 * second page would be lost unseen. This moves `tiff` away from the first. */
static stk_status check_one_page(stki_tiff *tiff, stki_failure *failure)
{
    const stki_libtiff *library = tiff->library;
    for (int seen = 0; library->TIFFReadDirectory(tiff->handle); seen++) {
        uint32_t kind = 0;
        library->TIFFGetField(tiff->handle, TIFFTAG_SUBFILETYPE, &kind);
        if (!(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) || seen == MOST_COMPANIONS) {
            return stki_fail(failure, STK_E_DATA,
                             "the TIFF has several pages; give each a file of its own, as "
                             "tiffsplit does");
        }
    }
    return tiff->lacks_memory ? stki_fail_memory(failure) : STK_OK;
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    stki_tiff tiff;
    stk_status status = stki_tiff_open(&tiff, file, failure);
    if (status == STK_OK) {
        const tiff_layout layout = read_layout(&tiff);
        status = describe(file, &layout, failure);
    }
    if (status == STK_OK) {
        status = check_one_page(&tiff, failure);
    }
    stki_tiff_close(&tiff);
    return status;
}

/* ---- Decoding ---- */

typedef struct tiff_job {
    stki_tiff tiff;
    tiff_layout layout;
    uint8_t *pixels;
    uint8_t *piece;
} tiff_job;

/* libtiff puts 16 bits into the machine's order. Other widths are packed from the top bit on. */
static uint32_t load_sample(const uint8_t *row, int64_t index, int bits)
{
    if (bits == 8) {
        return row[index];
    }
    if (bits == MOST_BITS) {
        return ((const uint16_t *)(const void *)row)[index];
    }
    uint32_t value = 0;
    for (int64_t bit = index * bits; bit < (index + 1) * bits; bit++) {
        value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    }
    return value;
}

/* `first` counts pixels in the image. `plane` is the channel of the row's first sample. */
static void place_row(const tiff_job *job, const uint8_t *row, int64_t first, int64_t count,
                      int plane)
{
    const tiff_layout layout = job->layout;
    bool as_indices = job->tiff.file->as_indices;
    bool is_deep = layout.bits > 8;
    int64_t step = samples_in_piece(&layout);
    int64_t channels = wanted_samples(&layout);
    uint32_t inverse =
        layout.photometric == PHOTOMETRIC_MINISWHITE && !as_indices ? (1U << layout.bits) - 1 : 0;
    if (layout.palette[0] && !as_indices) {
        for (int64_t at = 0; at < count * STKI_RGB; at++) {
            uint32_t index = load_sample(row, at / STKI_RGB * step, layout.bits);
            job->pixels[first * STKI_RGB + at] =
                (uint8_t)(layout.palette[at % STKI_RGB][index] >> 8);
        }
    } else if (step == channels && layout.bits % 8 == 0 && !inverse) {
        int64_t size = channels * layout.bits / 8;
        memcpy(job->pixels + first * size, row, (size_t)(count * size));
    } else {
        for (int64_t channel = 0; channel < stki_min(step, channels); channel++) {
            for (int64_t x = 0; x < count; x++) {
                stki_store_sample(job->pixels, (first + x) * channels + plane + channel, is_deep,
                                  load_sample(row, x * step + channel, layout.bits) ^ inverse);
            }
        }
    }
}

static bool read_piece(tiff_job *job, uint32_t top, uint32_t left, uint16_t plane)
{
    const stki_libtiff *library = job->tiff.library;
    const tiff_layout *layout = &job->layout;
    TIFF *handle = job->tiff.handle;
    int64_t rows = stki_min(layout->piece_height, layout->height - top);
    tmsize_t size = row_size(layout) * (layout->is_tiled ? layout->piece_height : rows);
    /* Some codecs leave the end of a short piece as it was. */
    memset(job->piece, 0, (size_t)size);
    tmsize_t got =
        layout->is_tiled
            ? library->TIFFReadEncodedTile(
                  handle, library->TIFFComputeTile(handle, left, top, 0, plane), job->piece, size)
            : library->TIFFReadEncodedStrip(handle, library->TIFFComputeStrip(handle, top, plane),
                                            job->piece, size);
    for (int64_t row = 0; got == size && row < rows; row++) {
        place_row(job, job->piece + row * row_size(layout), (top + row) * layout->width + left,
                  stki_min(layout->piece_width, layout->width - left), plane);
    }
    return got == size;
}

static stk_status read_pieces(tiff_job *job, stki_arena *scratch, stki_failure *failure)
{
    const tiff_layout *layout = &job->layout;
    job->piece = stki_arena_take(scratch, (size_t)(row_size(layout) * layout->piece_height));
    if (!job->piece) {
        return stki_fail_memory(failure);
    }
    int planes = layout->planar == PLANARCONFIG_SEPARATE ? wanted_samples(layout) : 1;
    for (int plane = 0; plane < planes; plane++) {
        for (int64_t top = 0; top < layout->height; top += layout->piece_height) {
            for (int64_t left = 0; left < layout->width; left += layout->piece_width) {
                if (!read_piece(job, (uint32_t)top, (uint32_t)left, (uint16_t)plane)) {
                    return stki_tiff_fail(&job->tiff, failure);
                }
            }
        }
    }
    return STK_OK;
}

static stk_status read_colours(tiff_job *job, stki_arena *scratch, stki_failure *failure)
{
    const tiff_layout *layout = &job->layout;
    size_t count = (size_t)layout->height * layout->width;
    uint32_t *colours = stki_arena_zeroed(scratch, count, sizeof *colours);
    if (!colours) {
        return stki_fail_memory(failure);
    }
    /* Asking for the file's own orientation leaves the pixels as they are stored. */
    if (!job->tiff.library->TIFFReadRGBAImageOriented(
            job->tiff.handle, layout->width, layout->height, colours,
            layout->orientation ? layout->orientation : ORIENTATION_TOPLEFT, true)) {
        return stki_tiff_fail(&job->tiff, failure);
    }
    for (size_t at = 0; at < count; at++) {
        job->pixels[STKI_RGB * at] = TIFFGetR(colours[at]);
        job->pixels[STKI_RGB * at + 1] = TIFFGetG(colours[at]);
        job->pixels[STKI_RGB * at + 2] = TIFFGetB(colours[at]);
    }
    return STK_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): they are written through `job`. */
static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    tiff_job job = {.pixels = pixels};
    stk_status status = stki_tiff_open(&job.tiff, file, failure);
    if (status == STK_OK) {
        job.layout = read_layout(&job.tiff);
        status = (wanted_samples(&job.layout) ? read_pieces : read_colours)(&job, scratch, failure);
    }
    if (status == STK_OK && job.tiff.complaint[0]) {
        status = stki_tiff_fail(&job.tiff, failure);
    }
    stki_tiff_close(&job.tiff);
    return status;
}

const stki_codec stki_codec_tiff = {.read_header = read_header, .decode = decode};

#else

/* A bad sample, as every TIFF was in 1.0, so that a run which skips them still works. */
static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "this build has no %s decoder", file->format);
}

const stki_codec stki_codec_tiff = {.read_header = read_header};

#endif
