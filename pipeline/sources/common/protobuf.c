#include "pipeline/sources/common/protobuf.h"

enum {
    LONGEST_VARINT = 10,
    VARINT_CONTINUES = 0x80,
    VARINT_BITS = 7,
    WIRE_TYPE_BITS = 3
};

static bool take(stki_proto *message, uint64_t size, stki_proto *content)
{
    if (size > message->size) {
        return false;
    }
    *content = (stki_proto){message->data, (size_t)size};
    message->data += size;
    message->size -= (size_t)size;
    return true;
}

bool stki_proto_varint(stki_proto *message, uint64_t *value)
{
    /* Tags, and the lengths of small fields, take one byte. */
    if (message->size > 0 && *message->data < VARINT_CONTINUES) {
        *value = *message->data++;
        message->size--;
        return true;
    }
    *value = 0;
    for (size_t index = 0; index < message->size && index < LONGEST_VARINT; index++) {
        uint8_t byte = message->data[index];
        *value |= (uint64_t)(byte & (VARINT_CONTINUES - 1)) << (VARINT_BITS * index);
        if (byte < VARINT_CONTINUES) {
            message->data += index + 1;
            message->size -= index + 1;
            return true;
        }
    }
    return false;
}

bool stki_proto_next(stki_proto *message, stki_proto_field *field)
{
    uint64_t tag;
    if (!stki_proto_varint(message, &tag) || tag > UINT32_MAX || tag >> WIRE_TYPE_BITS == 0) {
        return false;
    }
    *field = (stki_proto_field){
        .number = (uint32_t)(tag >> WIRE_TYPE_BITS),
        .wire_type = (uint32_t)tag & ((1U << WIRE_TYPE_BITS) - 1),
    };
    uint64_t size;
    switch (field->wire_type) {
    case STKI_WIRE_VARINT:
        return stki_proto_varint(message, &field->varint);
    case STKI_WIRE_FIXED64:
        return take(message, sizeof(uint64_t), &field->content);
    case STKI_WIRE_FIXED32:
        return take(message, sizeof(uint32_t), &field->content);
    case STKI_WIRE_BYTES:
        return stki_proto_varint(message, &size) && take(message, size, &field->content);
    default:
        return false;
    }
}
