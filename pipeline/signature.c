#include "pipeline/signature.h"

#include <string.h>

#include "lib/base/arith.h"

/* These are long enough not to start a text or raw pixels by chance. */
static const stki_signature sure_images[] = {
    STKI_SIGNATURE(0, "\xff\xd8\xff", "JPEG"),
    STKI_SIGNATURE(8, "WEBPVP8", "WebP"),
    STKI_SIGNATURE(0, "GIF87a", "GIF"),
    STKI_SIGNATURE(0, "GIF89a", "GIF"),
    STKI_SIGNATURE(0, "\x89PNG\r\n\x1a\n", "PNG"),
    STKI_SIGNATURE(0, "\x89PNG", "damaged PNG"),
    STKI_SIGNATURE(0, "II*\0", "TIFF"),
    STKI_SIGNATURE(0, "MM\0*", "TIFF"),
};

/* Most have no decoder, and are here so that an error can say what the file is. */
static const stki_signature other_files[] = {
    STKI_SIGNATURE(0, "\xff\xd8", "JPEG"),
    STKI_SIGNATURE(8, "WEBP", "WebP"),
    STKI_SIGNATURE(0, "BM", "BMP"),
    STKI_SIGNATURE(0, "II+\0", "TIFF"),
    STKI_SIGNATURE(0, "MM\0+", "TIFF"),
    STKI_SIGNATURE(4, "ftypavi", "AVIF"),
    STKI_SIGNATURE(4, "ftyphe", "HEIC"),
    STKI_SIGNATURE(4, "ftypmif1", "HEIF"),
    STKI_SIGNATURE(4, "ftypmsf1", "HEIF"),
    STKI_SIGNATURE(4, "ftyp", "MP4"),
    STKI_SIGNATURE(4, "jP  \r\n", "JPEG 2000"),
    STKI_SIGNATURE(0, "\xff\x4f\xff\x51", "JPEG 2000"),
    STKI_SIGNATURE(4, "JXL \r\n", "JPEG XL"),
    STKI_SIGNATURE(0, "\xff\x0a", "JPEG XL"),
    STKI_SIGNATURE(0, "8BPS", "Photoshop"),
    STKI_SIGNATURE(0, "v/1\x01", "OpenEXR"),
    STKI_SIGNATURE(128, "DICM", "DICOM"),
    STKI_SIGNATURE(0, "\0\0\1\0", "ICO"),
    STKI_SIGNATURE(0, "P1\n", "PBM"),
    STKI_SIGNATURE(0, "P4\n", "PBM"),
    STKI_SIGNATURE(0, "%PDF", "PDF"),
    STKI_SIGNATURE(0, "PK\3\4", "ZIP"),
    STKI_SIGNATURE(0, "\x1f\x8b", "gzip"),
    STKI_SIGNATURE(0, "\x93NUMPY", "NumPy"),
    STKI_SIGNATURE(0, "\0\5\x16\7", "AppleDouble"),
    STKI_SIGNATURE(0, "version https://git-lfs", "Git LFS pointer"),
};

const char *stki_signature_find(const stki_signature *signatures, size_t count,
                                const uint8_t *bytes, size_t size)
{
    for (const stki_signature *signature = signatures; signature < signatures + count;
         signature++) {
        if (size >= signature->offset + signature->size &&
            memcmp(bytes + signature->offset, signature->bytes, signature->size) == 0) {
            return signature->meaning;
        }
    }
    return NULL;
}

const char *stki_sure_image_format(const uint8_t *bytes, size_t size)
{
    return stki_signature_find(sure_images, STKI_COUNT(sure_images), bytes, size);
}

/* PGM or PPM. Any space, or a comment, may follow their two letters. */
static bool is_pnm(const uint8_t *bytes, size_t size)
{
    return size > 2 && bytes[0] == 'P' && bytes[1] && strchr("2356", bytes[1]) && bytes[2] &&
           strchr(" \t\r\n#", bytes[2]);
}

const char *stki_likely_format(const uint8_t *bytes, size_t size)
{
    const char *format = is_pnm(bytes, size) ? "PNM" : stki_sure_image_format(bytes, size);
    return format ? format : stki_signature_find(other_files, STKI_COUNT(other_files), bytes, size);
}
