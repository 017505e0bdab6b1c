/* Tells an image's format from its content. */
#include <string.h>

#include <stoker/image.h>

#include "lib/base/arith.h"
#include "pipeline/stages/decode/codec.h"

typedef struct signature {
    const char *format;
    size_t offset;
    const char *bytes;
    size_t size;
    const stki_codec *codec;
} signature;

#define BYTES(text) text, sizeof(text) - 1

/* Those with no codec are here so that the error can say what the file is. */
static const signature signatures[] = {
    {"JPEG", 0, BYTES("\xff\xd8"), &stki_codec_jpeg},
    {"PNG", 0, BYTES("\x89PNG\r\n\x1a\n"), &stki_codec_png},
    {"WebP", 8, BYTES("WEBP"), &stki_codec_webp},
    {"BMP", 0, BYTES("BM"), &stki_codec_bmp},
    {"GIF", 0, BYTES("GIF8"), NULL},
    {"TIFF", 0, BYTES("II*\0"), NULL},
    {"TIFF", 0, BYTES("MM\0*"), NULL},
    {"TIFF", 0, BYTES("II+\0"), NULL},
    {"TIFF", 0, BYTES("MM\0+"), NULL},
    {"AVIF", 4, BYTES("ftypavi"), NULL},
    {"HEIC", 4, BYTES("ftyphe"), NULL},
    {"HEIF", 4, BYTES("ftypmif1"), NULL},
    {"HEIF", 4, BYTES("ftypmsf1"), NULL},
    {"MP4", 4, BYTES("ftyp"), NULL},
    {"JPEG 2000", 4, BYTES("jP  \r\n"), NULL},
    {"JPEG 2000", 0, BYTES("\xff\x4f\xff\x51"), NULL},
    {"JPEG XL", 4, BYTES("JXL \r\n"), NULL},
    {"JPEG XL", 0, BYTES("\xff\x0a"), NULL},
    {"Photoshop", 0, BYTES("8BPS"), NULL},
    {"OpenEXR", 0, BYTES("v/1\x01"), NULL},
    {"DICOM", 128, BYTES("DICM"), NULL},
    {"ICO", 0, BYTES("\0\0\1\0"), NULL},
    {"PNM", 0, BYTES("P5\n"), NULL},
    {"PNM", 0, BYTES("P6\n"), NULL},
    {"PDF", 0, BYTES("%PDF"), NULL},
    {"ZIP", 0, BYTES("PK\3\4"), NULL},
    {"gzip", 0, BYTES("\x1f\x8b"), NULL},
    {"NumPy", 0, BYTES("\x93NUMPY"), NULL},
    {"AppleDouble", 0, BYTES("\0\5\x16\7"), NULL},
    {"Git LFS pointer", 0, BYTES("version https://git-lfs"), NULL},
};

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
        bool upper = bytes[index] >= 'A' && bytes[index] <= 'Z';
        start[index] = (char)(upper ? bytes[index] - 'A' + 'a' : bytes[index]);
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
    for (size_t index = 0; index < STKI_COUNT(signatures) && !file->format; index++) {
        const signature *known = &signatures[index];
        if (file->size >= known->offset + known->size &&
            memcmp(file->bytes + known->offset, known->bytes, known->size) == 0) {
            file->format = known->format;
            file->codec = known->codec;
        }
    }
    if (file->codec) {
        return STK_OK;
    }
    if (!file->format) {
        file->format = markup_format(file->bytes, file->size);
    }
    if (!file->format) {
        file->format = "unknown";
    }
    return stki_fail(failure, STK_E_DATA,
                     "the file's format is %s; only JPEG, PNG, WebP and BMP are decoded",
                     file->format);
}

stk_status stki_image_file_open(stki_image_file *file, const void *bytes, size_t size,
                                stki_failure *failure)
{
    *file = (stki_image_file){.bytes = bytes, .size = size};
    STKI_TRY(recognize(file, failure));
    STKI_TRY(file->codec->read_header(file, failure));
    if (file->height <= 0 || file->width <= 0) {
        return stki_fail(failure, STK_E_DATA, "the %s header gives a size of %lldx%lld",
                         file->format, (long long)file->width, (long long)file->height);
    }
    return STK_OK;
}

stk_status stk_image_probe(const void *bytes, size_t size, stk_image_info *info)
{
    if (!info || info->struct_size < sizeof *info || (!bytes && size > 0)) {
        return STK_E_INVALID;
    }
    stki_failure failure;
    stki_image_file file;
    stk_status status = stki_image_file_open(&file, bytes, size, &failure);
    info->format = file.format;
    info->height = file.height;
    info->width = file.width;
    info->orientation = file.orientation;
    return status;
}
