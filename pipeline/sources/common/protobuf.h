/* Reads the wire format of protocol buffers, one field at a time, without copying. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_PROTOBUF_H
#define STOKER_PIPELINE_SOURCES_COMMON_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    STKI_WIRE_VARINT = 0,
    STKI_WIRE_FIXED64 = 1,
    STKI_WIRE_BYTES = 2,
    STKI_WIRE_FIXED32 = 5
};

/* What is left to read of a message, a string or a packed list. */
typedef struct stki_proto {
    const uint8_t *data;
    size_t size;
} stki_proto;

typedef struct stki_proto_field {
    uint32_t number;
    uint32_t wire_type;
    uint64_t varint;    /* for STKI_WIRE_VARINT */
    stki_proto content; /* for the other types; the fixed ones are little-endian */
} stki_proto_field;

/* Each consumes one item. False means that it is cut short or malformed, so loop while
 * `message->size > 0`. Groups, which are obsolete, count as malformed. */
bool stki_proto_varint(stki_proto *message, uint64_t *value);
bool stki_proto_next(stki_proto *message, stki_proto_field *field);

#endif
