#include "pipeline/sources/parquet/thrift.h"

enum {
    TYPE_TRUE = 1,
    TYPE_FALSE,
    TYPE_BYTE,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_DOUBLE,
    TYPE_BYTES,
    TYPE_LIST,
    TYPE_SET,
    TYPE_MAP,
    TYPE_STRUCT,
    LONG_LIST = 15,
    DEEPEST = 32
};

static bool expect(stki_thrift *reader, bool holds)
{
    reader->has_failed |= !holds;
    return !reader->has_failed;
}

static bool has_bytes(stki_thrift *reader, uint64_t count)
{
    bool has = count <= (uint64_t)(reader->end - reader->next);
    reader->is_short |= !has && !reader->has_failed;
    return expect(reader, has);
}

static uint8_t take_byte(stki_thrift *reader)
{
    return has_bytes(reader, 1) ? *reader->next++ : 0;
}

uint64_t stki_thrift_varint(stki_thrift *reader)
{
    uint64_t value = 0;
    for (int shift = 0; expect(reader, shift < 64); shift += 7) {
        uint8_t byte = take_byte(reader);
        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) {
            break;
        }
    }
    return reader->has_failed ? 0 : value;
}

static int64_t take_zigzag(stki_thrift *reader)
{
    uint64_t value = stki_thrift_varint(reader);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

bool stki_thrift_next(stki_thrift *reader, stki_thrift_field *field)
{
    uint8_t byte = take_byte(reader);
    if (byte == 0) {
        return false;
    }
    field->type = byte & 15;
    field->id = byte >> 4 ? field->id + (byte >> 4) : (int16_t)take_zigzag(reader);
    return !reader->has_failed;
}

bool stki_thrift_bool(stki_thrift *reader, stki_thrift_field field)
{
    return expect(reader, field.type == TYPE_TRUE || field.type == TYPE_FALSE) &&
           field.type == TYPE_TRUE;
}

int64_t stki_thrift_count(stki_thrift *reader, stki_thrift_field field, int64_t most)
{
    expect(reader, field.type >= TYPE_BYTE && field.type <= TYPE_I64);
    int64_t value = field.type == TYPE_BYTE ? take_byte(reader) : take_zigzag(reader);
    return expect(reader, value >= 0 && value <= most) ? value : 0;
}

static stki_span take_bytes(stki_thrift *reader, uint64_t size)
{
    if (!has_bytes(reader, size)) {
        return (stki_span){"", 0};
    }
    reader->next += size;
    return (stki_span){(const char *)reader->next - size, size};
}

stki_span stki_thrift_bytes(stki_thrift *reader, stki_thrift_field field)
{
    expect(reader, field.type == TYPE_BYTES);
    return take_bytes(reader, stki_thrift_varint(reader));
}

/* A bool that is an item has a byte of its own. */
static stki_thrift_field item_of(int type)
{
    return (stki_thrift_field){.type = type == TYPE_TRUE || type == TYPE_FALSE ? TYPE_BYTE : type};
}

int64_t stki_thrift_list(stki_thrift *reader, stki_thrift_field field, stki_thrift_field *item)
{
    expect(reader, field.type == TYPE_LIST || field.type == TYPE_SET);
    uint8_t byte = take_byte(reader);
    uint64_t count = byte >> 4 == LONG_LIST ? stki_thrift_varint(reader) : (uint64_t)(byte >> 4);
    *item = item_of(byte & 15);
    return has_bytes(reader, count) ? (int64_t)count : 0;
}

stki_thrift_field stki_thrift_enter(stki_thrift *reader, stki_thrift_field field)
{
    expect(reader, field.type == TYPE_STRUCT);
    return (stki_thrift_field){0};
}

static void skip(stki_thrift *reader, stki_thrift_field field, int depth)
{
    stki_thrift_field inner = {0};
    if (!expect(reader, depth < DEEPEST && field.type >= TYPE_TRUE && field.type <= TYPE_STRUCT)) {
        return;
    }
    if (field.type == TYPE_BYTE || field.type == TYPE_DOUBLE) {
        take_bytes(reader, field.type == TYPE_BYTE ? 1 : sizeof(double));
    } else if (field.type >= TYPE_I16 && field.type <= TYPE_I64) {
        stki_thrift_varint(reader);
    } else if (field.type == TYPE_BYTES) {
        stki_thrift_bytes(reader, field);
    } else if (field.type == TYPE_LIST || field.type == TYPE_SET) {
        for (int64_t left = stki_thrift_list(reader, field, &inner);
             left > 0 && !reader->has_failed; left--) {
            skip(reader, inner, depth + 1);
        }
    } else if (field.type == TYPE_MAP) {
        uint64_t left = stki_thrift_varint(reader);
        for (int types = left ? take_byte(reader) : 0; left > 0 && !reader->has_failed; left--) {
            skip(reader, item_of(types >> 4), depth + 1);
            skip(reader, item_of(types & 15), depth + 1);
        }
    }
    while (field.type == TYPE_STRUCT && stki_thrift_next(reader, &inner)) {
        skip(reader, inner, depth + 1);
    }
}

void stki_thrift_skip(stki_thrift *reader, stki_thrift_field field)
{
    skip(reader, field, 0);
}
