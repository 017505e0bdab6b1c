/* The frames of a TFRecord file: a length and its checksum, then a payload and its checksum. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_TFRECORD_FRAME_H
#define STOKER_PIPELINE_SOURCES_SHARDS_TFRECORD_FRAME_H

#include "lib/storage/input.h"

enum {
    STKI_TFRECORD_HEADER_SIZE = 12,
    STKI_TFRECORD_CHECKSUM_SIZE = 4
};

/* Start with {input}. */
typedef struct stki_tfrecord_reader {
    stki_input *input;
    /* The current frame, or the damage that was found in its place. */
    int64_t offset;
    int64_t payload_size;
    /* The rest is private. */
    int64_t frame_end;
    bool lost;
    bool ended;
    uint8_t header[STKI_TFRECORD_HEADER_SIZE];
} stki_tfrecord_reader;

/* Moves to the start of the next payload, or gives STK_END. After STK_E_DATA it looks for the next
 * sound header. */
stk_status stki_tfrecord_next(stki_tfrecord_reader *reader, stki_failure *failure);

/* Reads the current payload and its checksum into a buffer that grows, and verifies them. */
stk_status stki_tfrecord_read(stki_tfrecord_reader *reader, uint8_t **buffer, size_t *capacity,
                              stki_failure *failure);

bool stki_tfrecord_is_header(const uint8_t *data, size_t size);

/* Checks a payload against the checksum that follows it. */
stk_status stki_tfrecord_verify(const uint8_t *payload, size_t size, stki_failure *failure);

#endif
