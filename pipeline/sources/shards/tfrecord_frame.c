#include "pipeline/sources/shards/tfrecord_frame.h"

#include <inttypes.h>

#include "lib/base/bytes.h"
#include "lib/base/crc32c.h"

enum {
    LENGTH_SIZE = 8,
    /* No real length has more bits. This spares most checksums while looking for a header. */
    LENGTH_BITS = 48
};

static bool checksum_follows(const uint8_t *data, size_t size)
{
    return stki_load_le32(data + size) == stki_crc32c_masked(data, size);
}

bool stki_tfrecord_is_header(const uint8_t *data, size_t size)
{
    return size >= STKI_TFRECORD_HEADER_SIZE && stki_load_le64(data) >> LENGTH_BITS == 0 &&
           checksum_follows(data, LENGTH_SIZE);
}

stk_status stki_tfrecord_verify(const uint8_t *payload, size_t size, stki_failure *failure)
{
    if (!checksum_follows(payload, size)) {
        return stki_fail(failure, STK_E_DATA, "the record is damaged: its checksum is wrong");
    }
    return STK_OK;
}

static stk_status fail_truncated(const stki_tfrecord_reader *reader, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "the file is truncated in the record at byte %" PRId64,
                     reader->offset);
}

/* Slides along a byte at a time. */
static stk_status find_header(stki_tfrecord_reader *reader, stki_failure *failure)
{
    uint8_t *header = reader->header;
    size_t kept = sizeof reader->header - 1;
    do {
        size_t got;
        memmove(header, header + 1, kept);
        STKI_TRY(stki_input_read(reader->input, header + kept, 1, &got, failure));
        if (got == 0) {
            return STK_END;
        }
        reader->offset++;
    } while (!stki_tfrecord_is_header(header, sizeof reader->header));
    return STK_OK;
}

static stk_status read_header(stki_tfrecord_reader *reader, stki_failure *failure)
{
    int64_t rest = reader->frame_end - stki_input_offset(reader->input);
    int64_t skipped;
    STKI_TRY(stki_input_skip(reader->input, rest, &skipped, failure));
    if (skipped < rest) {
        return fail_truncated(reader, failure);
    }
    reader->offset = reader->frame_end;
    size_t got;
    STKI_TRY(stki_input_read(reader->input, reader->header, sizeof reader->header, &got, failure));
    if (got < sizeof reader->header) {
        return got == 0 ? STK_END : fail_truncated(reader, failure);
    }
    return STK_OK;
}

stk_status stki_tfrecord_next(stki_tfrecord_reader *reader, stki_failure *failure)
{
    if (reader->ended) {
        return STK_END;
    }
    /* Until shown otherwise: most failures leave nothing to go on with. */
    reader->ended = true;
    STKI_TRY(reader->lost ? find_header(reader, failure) : read_header(reader, failure));
    reader->lost = !stki_tfrecord_is_header(reader->header, sizeof reader->header);
    if (reader->lost) {
        reader->ended = false;
        return stki_fail(failure, STK_E_DATA,
                         "the record header at byte %" PRId64
                         " is damaged, or this is not TFRecord",
                         reader->offset);
    }
    reader->payload_size = (int64_t)stki_load_le64(reader->header);
    reader->frame_end = reader->offset + STKI_TFRECORD_HEADER_SIZE + reader->payload_size +
                        STKI_TFRECORD_CHECKSUM_SIZE;
    int64_t file_size = stki_input_size(reader->input);
    if (file_size >= 0 && reader->frame_end > file_size) {
        return fail_truncated(reader, failure);
    }
    reader->ended = false;
    return STK_OK;
}

stk_status stki_tfrecord_read(stki_tfrecord_reader *reader, uint8_t **buffer, size_t *capacity,
                              stki_failure *failure)
{
    size_t size = (size_t)reader->payload_size + STKI_TFRECORD_CHECKSUM_SIZE;
    size_t got;
    reader->ended = true;
    STKI_TRY(stki_input_read_growing(reader->input, buffer, capacity, size, &got, failure));
    if (got < size) {
        return fail_truncated(reader, failure);
    }
    reader->ended = false;
    return stki_tfrecord_verify(*buffer, (size_t)reader->payload_size, failure);
}
