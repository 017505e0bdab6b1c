/* TFRecord files, indexed and as a stream: as they come, and with every checksum made right. */
#include <stdlib.h>

#include "lib/base/bytes.h"
#include "lib/base/crc32c.h"
#include "pipeline/sources/shards/tfrecord_frame.h"
#include "tests/fuzz/fuzz.h"

static void seal(uint8_t *data, size_t size)
{
    uint32_t checksum = htole32(stki_crc32c_masked(data, size));
    memcpy(data + size, &checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_format("tfrecord", data, size);
    uint8_t *copy = malloc(size + 1);
    if (!copy) {
        abort();
    }
    memcpy(copy, data, size);
    size_t overhead = STKI_TFRECORD_HEADER_SIZE + STKI_TFRECORD_CHECKSUM_SIZE;
    for (size_t at = 0, length; size - at >= overhead; at += overhead + length) {
        seal(copy + at, sizeof(uint64_t));
        length = stki_load_le64(copy + at);
        if (length > size - at - overhead) {
            break;
        }
        seal(copy + at + STKI_TFRECORD_HEADER_SIZE, length);
    }
    fuzz_format("tfrecord", copy, size);
    fuzz_fields("tfrecord",
                (const char *const[]){"image=image", "label=label", "many=label:multi",
                                      "h=height:f16", NULL},
                copy, size);
    fuzz_format_in_pipe("tfrecord", copy, size);
    free(copy);
    return 0;
}
