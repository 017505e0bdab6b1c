#include "pipeline/stages/decode/probe.h"

#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/span.h"
#include "pipeline/signature.h"
#include "pipeline/stages/decode/codec.h"

static const struct {
    const char *format;
    const stki_codec *codec;
} codecs[] = {{"JPEG", &stki_codec_jpeg}, {"PNG", &stki_codec_png},   {"WebP", &stki_codec_webp},
              {"BMP", &stki_codec_bmp},   {"TIFF", &stki_codec_tiff}, {"PNM", &stki_codec_pnm}};

/* What a failed download leaves under an image's name. */
static const char *markup_format(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *format;
        const char *tag;
    } tags[] = {{"SVG", "<svg"},   {"HTML", "<!doctype html"}, {"HTML", "<html"},
                {"HTML", "<head"}, {"HTML", "<body"},          {"XML", "<?xml"}};
    char start[256];
    size = size < sizeof start ? size : sizeof start;
    for (size_t index = 0; index < size; index++) {
        start[index] = (char)stki_ascii_lower(bytes[index]);
    }
    for (size_t index = 0; index < STKI_COUNT(tags); index++) {
        if (memmem(start, size, tags[index].tag, strlen(tags[index].tag))) {
            return tags[index].format;
        }
    }
    return NULL;
}

static stk_status recognize(stki_image_file *file, stki_failure *failure)
{
    if (file->size == 0) {
        file->format = "empty";
        return stki_fail(failure, STK_E_DATA, "the file is empty");
    }
    file->format = stki_likely_format(file->bytes, file->size);
    for (size_t index = 0; file->format && index < STKI_COUNT(codecs); index++) {
        if (strcmp(file->format, codecs[index].format) == 0) {
            file->codec = codecs[index].codec;
            return STK_OK;
        }
    }
    if (!file->format) {
        file->format = markup_format(file->bytes, file->size);
    }
    if (!file->format) {
        file->format = "unknown";
    }
    return stki_fail(
        failure, STK_E_DATA,
        "the file's format is %s; only JPEG, PNG, WebP, BMP, TIFF, PGM and PPM are decoded",
        file->format);
}

stk_status stki_image_file_open(stki_image_file *file, const void *bytes, size_t size,
                                stki_failure *failure)
{
    *file = (stki_image_file){.bytes = bytes, .size = size, .stored = {STKI_RGB, UINT8_MAX}};
    STKI_TRY(recognize(file, failure));
    STKI_TRY(file->codec->read_header(file, failure));
    if (file->height <= 0 || file->width <= 0) {
        return stki_fail(failure, STK_E_DATA, "the %s header gives a size of %lldx%lld",
                         file->format, (long long)file->width, (long long)file->height);
    }
    return STK_OK;
}

stk_status stki_image_file_check_length(const stki_image_file *file, stki_failure *failure)
{
    if (file->least_size <= (int64_t)file->size) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_DATA,
                     "the %s is truncated or its header is wrong: %lldx%lld pixels cannot fit in "
                     "%zu bytes",
                     file->format, (long long)file->width, (long long)file->height, file->size);
}

stk_status stki_image_check_length(const void *bytes, size_t size, stki_failure *failure)
{
    stki_image_file file;
    STKI_TRY(stki_image_file_open(&file, bytes, size, failure));
    return stki_image_file_check_length(&file, failure);
}

stk_status stki_image_probe(const void *bytes, size_t size, stk_image_info *info,
                            stki_failure *failure)
{
    stki_image_file file;
    stk_status status = stki_image_file_open(&file, bytes, size, failure);
    info->format = file.format;
    info->height = file.height;
    info->width = file.width;
    info->orientation = file.orientation;
    if (info->struct_size >= sizeof *info) {
        info->depth =
            stki_is_deep(file.stored) ? 32 - __builtin_clz((unsigned)file.stored.largest) : 8;
    }
    return status;
}

stk_status stk_image_probe(const void *bytes, size_t size, stk_image_info *info)
{
    if (!info || info->struct_size < offsetof(stk_image_info, depth) || (!bytes && size > 0)) {
        return STK_E_INVALID;
    }
    stki_failure failure;
    return stki_image_probe(bytes, size, info, &failure);
}
