/* WebP, through libwebp. */
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/stages/decode/codec.h"

#ifdef STKI_WITH_WEBP
#include <webp/decode.h>

enum {
    RIFF_HEADER_SIZE = 12,
    CHUNK_HEADER_SIZE = 8
};

static stk_status translate(VP8StatusCode code, stki_failure *failure)
{
    switch (code) {
    case VP8_STATUS_OK:
        return STK_OK;
    case VP8_STATUS_OUT_OF_MEMORY:
        return stki_fail_memory(failure);
    case VP8_STATUS_NOT_ENOUGH_DATA:
    case VP8_STATUS_SUSPENDED:
        return stki_fail(failure, STK_E_DATA, "the WebP is truncated");
    default:
        return stki_fail(failure, STK_E_DATA, "the WebP is damaged");
    }
}

static int32_t find_orientation(const stki_image_file *file)
{
    for (size_t at = RIFF_HEADER_SIZE; at + CHUNK_HEADER_SIZE <= file->size;) {
        const uint8_t *chunk = file->bytes + at;
        size_t size = stki_load_le32(chunk + 4);
        at += CHUNK_HEADER_SIZE;
        if (size > file->size - at) {
            break;
        }
        if (memcmp(chunk, "EXIF", 4) == 0) {
            return stki_exif_orientation(file->bytes + at, size);
        }
        at += size + size % 2;
    }
    return 0;
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    WebPBitstreamFeatures features;
    STKI_TRY(translate(WebPGetFeatures(file->bytes, file->size, &features), failure));
    file->height = features.height;
    file->width = features.width;
    file->orientation = find_orientation(file);
    /* Only a lossy image with no alpha is decoded row by row; the others are held whole, as ARGB.
     */
    const int lossy = 1;
    bool is_held = features.format != lossy || features.has_alpha;
    file->working_size = is_held ? file->height * file->width * (int64_t)sizeof(uint32_t) : 0;
    if (features.has_animation) {
        return stki_fail(failure, STK_E_DATA, "this is an animated WebP, which is not decoded");
    }
    return STK_OK;
}

/* The region must start at an even row and column. */
static VP8StatusCode run_libwebp(const stki_image_file *file, WebPDecoderConfig *config,
                                 stki_region region, uint8_t *pixels)
{
    config->options.use_cropping = 1;
    config->options.crop_top = (int)region.top;
    config->options.crop_left = (int)region.left;
    config->options.crop_height = (int)region.height;
    config->options.crop_width = (int)region.width;
    config->output.colorspace = MODE_RGB;
    config->output.is_external_memory = 1;
    config->output.u.RGBA.rgba = pixels;
    config->output.u.RGBA.stride = (int)region.width * STKI_RGB;
    config->output.u.RGBA.size = (size_t)(region.height * region.width) * STKI_RGB;
    VP8StatusCode code = WebPDecode(file->bytes, file->size, config);
    WebPFreeDecBuffer(&config->output);
    return code;
}

static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    (void)scratch;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config)) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "libwebp is of another version than expected");
    }
    stki_region whole = {.height = file->height, .width = file->width};
    return translate(run_libwebp(file, &config, whole, pixels), failure);
}

/* libwebp interpolates chroma as if a crop's edge were the image's. With one more sample of chroma
 * all round, the region's pixels are those of the whole image. It stops after a crop's last row, so
 * that is the image's: damage often shows only where the data runs out. */
static stki_region widen(const stki_image_file *file, stki_region region)
{
    stki_region wider = {.top = stki_max(region.top - 1, 0) / 2 * 2,
                         .left = stki_max(region.left - 1, 0) / 2 * 2};
    wider.height = file->height - wider.top;
    wider.width = stki_min(region.left + region.width + 1, file->width) - wider.left;
    return wider;
}

static bool offers_region(const stki_image_file *file, stki_region region, size_t room)
{
    stki_region wider = widen(file, region);
    return (size_t)(wider.height * wider.width) * STKI_RGB <= room;
}

/* libwebp converts only the crop's pixels. */
static bool decode_region(const stki_image_file *file, stki_region region, uint8_t *pixels,
                          stki_arena *scratch)
{
    stki_region wider = widen(file, region);
    size_t stride = (size_t)wider.width * STKI_RGB;
    uint8_t *rows = stki_arena_take(scratch, (size_t)wider.height * stride);
    WebPDecoderConfig config;
    if (!rows || !WebPInitDecoderConfig(&config) ||
        run_libwebp(file, &config, wider, rows) != VP8_STATUS_OK) {
        return false;
    }
    rows +=
        (size_t)(region.top - wider.top) * stride + (size_t)(region.left - wider.left) * STKI_RGB;
    size_t row_size = (size_t)region.width * STKI_RGB;
    for (size_t row = 0; row < (size_t)region.height; row++) {
        memcpy(pixels + row * row_size, rows + row * stride, row_size);
    }
    return true;
}

const stki_codec stki_codec_webp = {.read_header = read_header,
                                    .decode = decode,
                                    .offers_region = offers_region,
                                    .decode_region = decode_region};

#else

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED, "this build has no %s decoder", file->format);
}

const stki_codec stki_codec_webp = {.read_header = read_header};

#endif
