/* EXIF data is a TIFF file, and the orientation is an entry of its first directory. */
#include <string.h>

#include "lib/base/bytes.h"
#include "pipeline/stages/decode/codec.h"

enum {
    TIFF_HEADER_SIZE = 8,
    ENTRY_SIZE = 12,
    ENTRY_VALUE = 8,
    TAG_ORIENTATION = 0x112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
    LAST_ORIENTATION = 8
};

static uint32_t load_16(const uint8_t *bytes, bool big_endian)
{
    return big_endian ? stki_load_be16(bytes) : stki_load_le16(bytes);
}

static uint32_t load_32(const uint8_t *bytes, bool big_endian)
{
    return big_endian ? stki_load_be32(bytes) : stki_load_le32(bytes);
}

static int32_t orientation_of(const uint8_t *entry, bool big_endian)
{
    uint32_t type = load_16(entry + 2, big_endian);
    uint32_t value = 0;
    if (type == TYPE_SHORT) {
        value = load_16(entry + ENTRY_VALUE, big_endian);
    } else if (type == TYPE_LONG) {
        value = load_32(entry + ENTRY_VALUE, big_endian);
    }
    return value <= LAST_ORIENTATION ? (int32_t)value : 0;
}

int32_t stki_exif_orientation(const uint8_t *bytes, size_t size)
{
    /* JPEG requires this prefix, and some writers of the other formats keep it. */
    static const char prefix[] = "Exif\0";
    if (size >= sizeof prefix && memcmp(bytes, prefix, sizeof prefix) == 0) {
        bytes += sizeof prefix;
        size -= sizeof prefix;
    }
    if (size < TIFF_HEADER_SIZE) {
        return 0;
    }
    bool big_endian = memcmp(bytes, "MM\0*", 4) == 0;
    if (!big_endian && memcmp(bytes, "II*\0", 4) != 0) {
        return 0;
    }
    size_t at = load_32(bytes + 4, big_endian);
    if (at > size - 2) {
        return 0;
    }
    uint32_t entries = load_16(bytes + at, big_endian);
    for (at += 2; entries > 0 && size - at >= ENTRY_SIZE; entries--, at += ENTRY_SIZE) {
        if (load_16(bytes + at, big_endian) == TAG_ORIENTATION) {
            return orientation_of(bytes + at, big_endian);
        }
    }
    return 0;
}
