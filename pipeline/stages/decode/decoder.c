#include "pipeline/stages/decode/decoder.h"

#include <stdlib.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "pipeline/stages/decode/png_direct.h"
#include "pipeline/stages/decode/seek_index.h"

enum {
    DEFAULT_MAX_PIXELS = 1 << 28,
    DEFAULT_MAX_SCANS = 100,
    /* Some formats can hold a blank image of any size in a few bytes. Photographs have under 100
     * pixels a byte, so a large image that is far denser is taken for a decompression bomb. */
    LARGE_IMAGE_PIXELS = 1 << 24,
    MOST_PIXELS_A_BYTE = 4096,
    /* More scratch memory than this is given back, so that one huge image does not hold it for
     * good. */
    KEPT_SCRATCH_SIZE = 32 << 20,
    LARGEST_DIVISOR = 8
};

struct stki_decoder {
    stki_arena scratch;
    void *inflater;
    stki_jpeg *jpeg;
};

/* How the stored image becomes the upright one: mirror it, and then swap its axes. */
typedef struct turn {
    bool mirrors_columns;
    bool mirrors_rows;
    bool swaps;
} turn;

static const turn turns[] = {
    [1] = {false, false, false}, [2] = {true, false, false}, [3] = {true, true, false},
    [4] = {false, true, false},  [5] = {false, false, true}, [6] = {false, true, true},
    [7] = {true, true, true},    [8] = {true, false, true},
};

stki_decoder *stki_decoder_new(void)
{
    stki_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder) {
        return NULL;
    }
    decoder->jpeg = stki_jpeg_new(&decoder->scratch);
    if (!decoder->jpeg) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void stki_decoder_free(stki_decoder *decoder)
{
    if (decoder) {
        stki_jpeg_free(decoder->jpeg);
        stki_png_free_inflater(decoder->inflater);
        stki_arena_free(&decoder->scratch);
        free(decoder);
    }
}

static bool offers_region(const stki_image_file *file, stki_region region, size_t room)
{
    return file->codec->offers_region && file->codec->offers_region(file, region, room);
}

/* On failure, the scratch memory is free again. */
static bool try_region(stki_decoder *decoder, stki_image_file file, stki_region region,
                       uint8_t *pixels)
{
    file.inflater = &decoder->inflater;
    if (file.codec->decode_region(&file, region, pixels, &decoder->scratch)) {
        return true;
    }
    stki_arena_reset(&decoder->scratch);
    return false;
}

static stk_status check_limits(const stki_image_file *file, int64_t max_pixels,
                               stki_failure *failure)
{
    long long width = file->width;
    long long height = file->height;
    int64_t pixels = stki_multiply_capped(width, height);
    STKI_TRY(stki_image_file_check_length(file, failure));
    int64_t limit = max_pixels > 0 ? max_pixels : DEFAULT_MAX_PIXELS;
    if (pixels > limit) {
        return stki_fail(failure, STK_E_DATA,
                         "the %s has %lldx%lld pixels, more than %lld (the limit is max_pixels)",
                         file->format, width, height, (long long)limit);
    }
    if (width > STKI_MAX_SIDE || height > STKI_MAX_SIDE) {
        return stki_fail(failure, STK_E_DATA, "the %s has %lldx%lld pixels; no side may pass %d",
                         file->format, width, height, STKI_MAX_SIDE);
    }
    if (max_pixels == 0 && pixels > LARGE_IMAGE_PIXELS &&
        pixels / MOST_PIXELS_A_BYTE > (int64_t)file->size) {
        return stki_fail(failure, STK_E_DATA,
                         "the %s claims %lldx%lld pixels in only %zu bytes (set max_pixels to "
                         "decode it anyway)",
                         file->format, width, height, file->size);
    }
    return STK_OK;
}

static void set_region(stki_decode_plan *plan, stki_region stored)
{
    bool swaps = turns[plan->orientation].swaps;
    plan->request.region = stored;
    plan->height = swaps ? stored.width : stored.height;
    plan->width = swaps ? stored.height : stored.width;
}

static stki_samples decoded_samples(const stk_decode_opts *opts)
{
    return (stki_samples){opts->channels == 1 ? 1 : STKI_RGB,
                          opts->depth == 16 ? UINT16_MAX : UINT8_MAX};
}

stk_status stki_decode_plan_open(stki_decode_plan *plan, const void *bytes, size_t size,
                                 const stk_decode_opts *opts, stki_failure *failure)
{
    stki_image_file *file = &plan->file;
    STKI_TRY(stki_image_file_open(file, bytes, size, failure));
    if (!file->codec->decode && file->codec != &stki_codec_jpeg) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "this build has no %s decoder", file->format);
    }
    if ((opts->flags & STK_DECODE_BASIC_FORMATS) &&
        (file->codec == &stki_codec_tiff || file->codec == &stki_codec_pnm)) {
        return stki_fail(failure, STK_E_DATA, "the file's format is %s, and basic_formats is set",
                         file->format);
    }
    STKI_TRY(check_limits(file, opts->max_pixels, failure));
    file->spare_memory = SIZE_MAX;
    plan->opts = opts;
    plan->samples = decoded_samples(opts);
    plan->orientation =
        (opts->flags & STK_DECODE_EXIF) && file->orientation ? file->orientation : 1;
    plan->request.divisor = 1;
    plan->request.index = opts->seek_index;
    plan->request.index_room = INT64_MAX;
    plan->request.checks_all = false;
    plan->request.max_scans = opts->max_scans > 0 ? opts->max_scans : DEFAULT_MAX_SCANS;
    set_region(plan, (stki_region){.height = file->height, .width = file->width});
    return STK_OK;
}

static stki_region as_stored(const stki_decode_plan *plan, stki_region region)
{
    const turn *how = &turns[plan->orientation];
    if (how->swaps) {
        region = (stki_region){region.left, region.top, region.width, region.height};
    }
    if (how->mirrors_rows) {
        region.top = plan->file.height - region.top - region.height;
    }
    if (how->mirrors_columns) {
        region.left = plan->file.width - region.left - region.width;
    }
    return region;
}

void stki_decode_plan_narrow(stki_decode_plan *plan, stki_region region)
{
    region = as_stored(plan, region);
    int32_t divisor = 1;
    if (plan->file.codec == &stki_codec_jpeg && plan->opts->dct_min_side > 0) {
        int64_t most = stki_min(region.height, region.width) / plan->opts->dct_min_side;
        while (divisor < LARGEST_DIVISOR && 2 * divisor <= most) {
            divisor *= 2;
        }
    }
    stki_region scaled = {.top = region.top / divisor, .left = region.left / divisor};
    scaled.height = stki_divide_up(region.top + region.height, divisor) - scaled.top;
    scaled.width = stki_divide_up(region.left + region.width, divisor) - scaled.left;
    plan->request.divisor = divisor;
    set_region(plan, scaled);
}

void stki_decode_plan_scale(stki_decode_plan *plan, int32_t divisor)
{
    plan->request.divisor = divisor;
    set_region(plan, (stki_region){.height = stki_divide_up(plan->file.height, divisor),
                                   .width = stki_divide_up(plan->file.width, divisor)});
}

stki_region stki_decode_plan_window(const stki_decode_plan *whole, const stki_decode_plan *part)
{
    const turn *how = &turns[whole->orientation];
    const stki_region *all = &whole->request.region;
    const stki_region *stored = &part->request.region;
    int64_t top = how->mirrors_rows ? all->height - stored->top - stored->height : stored->top;
    int64_t left = how->mirrors_columns ? all->width - stored->left - stored->width : stored->left;
    return (stki_region){how->swaps ? left : top, how->swaps ? top : left, part->height,
                         part->width};
}

/* `corner` is the region's first pixel, in stored rows of `stored_width`. */
static void copy_upright(const stki_decode_plan *plan, const uint8_t *corner, int64_t stored_width,
                         uint8_t *pixels)
{
    const turn *how = &turns[plan->orientation];
    ptrdiff_t across = stki_bytes_per_pixel(plan->file.stored);
    ptrdiff_t down = stored_width * across;
    if (how->mirrors_columns) {
        corner += (plan->request.region.width - 1) * across;
        across = -across;
    }
    if (how->mirrors_rows) {
        corner += (plan->request.region.height - 1) * down;
        down = -down;
    }
    for (int64_t row = 0; row < plan->height; row++) {
        stki_samples_convert(pixels + row * plan->width * stki_bytes_per_pixel(plan->samples),
                             plan->samples, corner + row * (how->swaps ? across : down),
                             plan->file.stored, how->swaps ? down : across, plan->width);
    }
}

/* Only a JPEG can always be decoded in part. */
static stki_region decoded_region(const stki_decode_plan *plan)
{
    const stki_image_file *file = &plan->file;
    return file->codec == &stki_codec_jpeg ? plan->request.region
                                           : (stki_region){0, 0, file->height, file->width};
}

/* For the image as stored; 0 if it can go straight into the result. */
static size_t detour_size(const stki_decode_plan *plan, stki_region decoded)
{
    const stki_region *wanted = &plan->request.region;
    bool is_direct = plan->orientation == 1 && decoded.height == wanted->height &&
                     decoded.width == wanted->width &&
                     stki_samples_agree(plan->file.stored, plan->samples);
    return is_direct
               ? 0
               : (size_t)(decoded.height * decoded.width * stki_bytes_per_pixel(plan->file.stored));
}

size_t stki_decode_plan_memory(const stki_decode_plan *plan)
{
    return detour_size(plan, decoded_region(plan)) + (size_t)plan->file.working_size;
}

/* The codec may use the memory that was reserved for the whole image. */
static bool decode_in_part(stki_decoder *decoder, const stki_decode_plan *plan, uint8_t *pixels)
{
    const stki_region wanted = plan->request.region;
    size_t detour = detour_size(plan, wanted);
    if (!offers_region(&plan->file, wanted, detour_size(plan, decoded_region(plan)) - detour)) {
        return false;
    }
    uint8_t *stored = detour > 0 ? stki_arena_take(&decoder->scratch, detour) : pixels;
    if (!stored || !try_region(decoder, plan->file, wanted, stored)) {
        return false;
    }
    if (detour > 0) {
        copy_upright(plan, stored, wanted.width, pixels);
    }
    return true;
}

static stk_status decode(stki_decoder *decoder, const stki_decode_plan *plan, uint8_t *pixels,
                         stki_failure *failure)
{
    const stki_image_file *file = &plan->file;
    const stki_region *wanted = &plan->request.region;
    bool is_jpeg = file->codec == &stki_codec_jpeg;
    const stki_region decoded = decoded_region(plan);
    size_t detour = detour_size(plan, decoded);
    uint8_t *stored = detour > 0 ? stki_arena_take(&decoder->scratch, detour) : pixels;
    if (!stored) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(is_jpeg ? stki_jpeg_decode(decoder->jpeg, file, &plan->request, stored, failure)
                     : file->codec->decode(file, stored, &decoder->scratch, failure));
    if (detour > 0) {
        int64_t first = (wanted->top - decoded.top) * decoded.width + wanted->left - decoded.left;
        copy_upright(plan, stored + first * stki_bytes_per_pixel(file->stored), decoded.width,
                     pixels);
    }
    return STK_OK;
}

void stki_decoder_trim(stki_decoder *decoder, size_t most)
{
    if (stki_arena_capacity(&decoder->scratch) > most) {
        stki_arena_free(&decoder->scratch);
    }
}

stk_status stki_decoder_run(stki_decoder *decoder, const stki_decode_plan *plan, uint8_t *pixels,
                            stki_failure *failure)
{
    stk_status status =
        decode_in_part(decoder, plan, pixels) ? STK_OK : decode(decoder, plan, pixels, failure);
    if (status == STK_OK && plan->request.index) {
        stki_seek_index_count(plan->request.index,
                              plan->file.codec == &stki_codec_jpeg &&
                                  stki_jpeg_last_route(decoder->jpeg) == STKI_JPEG_SOUGHT);
    }
    stki_arena_reset(&decoder->scratch);
    stki_decoder_trim(decoder, KEPT_SCRATCH_SIZE);
    return status;
}

stk_status stki_decoder_run_mask(stki_decoder *decoder, const stki_decode_plan *plan,
                                 uint8_t *indices, stki_failure *failure)
{
    stki_image_file file = plan->file;
    if (!file.has_indices) {
        return stki_fail(failure, STK_E_DATA,
                         "a mask must be a PNG, TIFF or PGM with a palette, or with grey of up to "
                         "8 bits, but this %s has %s",
                         file.format, stki_is_deep(file.stored) ? "16 bits" : "colours");
    }
    if (plan->orientation != 1) {
        return stki_fail(failure, STK_E_DATA,
                         "a mask must need no turning, but this is a turned %s", file.format);
    }
    file.as_indices = true;
    const stki_region whole = decoded_region(plan);
    stk_status status = offers_region(&file, whole, 0) && try_region(decoder, file, whole, indices)
                            ? STK_OK
                            : file.codec->decode(&file, indices, &decoder->scratch, failure);
    stki_arena_reset(&decoder->scratch);
    return status;
}
