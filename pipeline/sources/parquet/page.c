#include "pipeline/sources/parquet/page.h"

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/sources/parquet/thrift.h"

enum {
    MOST_MEMBERS = 7,
    NO_KIND = -1
};

static void read_details(stki_thrift *reader, stki_thrift_field from, stki_parquet_header *header)
{
    int64_t *const data[MOST_MEMBERS] = {NULL, &header->values, &header->encoding,
                                         &header->definition_encoding,
                                         &header->repetition_encoding};
    int64_t *const dictionary[MOST_MEMBERS] = {NULL, &header->values, &header->encoding};
    int64_t *const second[MOST_MEMBERS] = {NULL,
                                           &header->values,
                                           NULL,
                                           &header->rows,
                                           &header->encoding,
                                           &header->definition_size,
                                           &header->repetition_size};
    int64_t *const *numbers = from.id == 5 ? data : from.id == 7 ? dictionary : second;
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        if ((uint64_t)field.id < MOST_MEMBERS && numbers[field.id]) {
            *numbers[field.id] = stki_thrift_count(reader, field, INT32_MAX);
        } else if (numbers == second && field.id == 7) {
            header->is_uncompressed = !stki_thrift_bool(reader, field);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
}

stk_status stki_parquet_parse_header(const uint8_t *bytes, int64_t size, int64_t room,
                                     stki_parquet_header *header)
{
    stki_thrift reader = {.next = bytes, .end = bytes + size};
    *header = (stki_parquet_header){.kind = NO_KIND};
    int64_t *const numbers[] = {NULL, &header->kind, &header->unpacked_size, &header->size};
    int64_t described = NO_KIND;
    for (stki_thrift_field field = {0}; stki_thrift_next(&reader, &field);) {
        if (field.id >= 1 && field.id <= 3) {
            *numbers[field.id] = stki_thrift_count(&reader, field, INT32_MAX);
        } else if (field.id == 4) {
            uint32_t zigzag = (uint32_t)stki_thrift_varint(&reader);
            header->checksum = zigzag >> 1 ^ -(zigzag & 1);
            header->has_checksum = true;
        } else if (field.id == 5 || field.id == 7 || field.id == 8) {
            read_details(&reader, field, header);
            described = field.id - 5;
        } else {
            stki_thrift_skip(&reader, field);
        }
    }
    header->header_size = reader.next - bytes;
    if (reader.is_short && size < room) {
        return STK_END;
    }
    return reader.has_failed || described == NO_KIND || described != header->kind ||
                   header->size > room - header->header_size
               ? STK_E_DATA
               : STK_OK;
}

int64_t stki_parquet_page_rows(const stki_parquet_header *header, const stki_parquet_leaf *leaf)
{
    return !leaf->item_level                           ? header->values
           : header->kind == STKI_PARQUET_DATA_PAGE_V2 ? header->rows
                                                       : -1;
}

bool stki_parquet_take(stki_span *rest, int64_t size, stki_span *taken)
{
    if ((uint64_t)size > rest->size) {
        return false;
    }
    *taken = (stki_span){rest->data, (size_t)size};
    *rest = stki_span_after(*rest, (size_t)size);
    return true;
}

bool stki_parquet_take_prefixed(stki_span *rest, stki_span *taken)
{
    return stki_parquet_take(rest, STKI_PARQUET_LENGTH_SIZE, taken) &&
           stki_parquet_take(rest, stki_load_le32(taken->data), taken);
}

bool stki_parquet_take_levels(const stki_parquet_header *header, const stki_parquet_leaf *leaf,
                              stki_span *rest, stki_span *repetitions, stki_span *definitions)
{
    if (header->kind == STKI_PARQUET_DATA_PAGE_V2) {
        return stki_parquet_take(rest, header->repetition_size, repetitions) &&
               stki_parquet_take(rest, header->definition_size, definitions);
    }
    *repetitions = *definitions = (stki_span){"", 0};
    return (!leaf->item_level || (header->repetition_encoding == STKI_PARQUET_RLE &&
                                  stki_parquet_take_prefixed(rest, repetitions))) &&
           (!leaf->value_level || (header->definition_encoding == STKI_PARQUET_RLE &&
                                   stki_parquet_take_prefixed(rest, definitions)));
}

/* Up to eight bytes, of which `size` may be read. */
static uint64_t load_word(const uint8_t *bytes, int64_t size)
{
    if (size >= (int64_t)sizeof(uint64_t)) {
        return stki_load_le64(bytes);
    }
    uint64_t word = 0;
    for (int64_t at = 0; at < size; at++) {
        word |= (uint64_t)bytes[at] << 8 * at;
    }
    return word;
}

bool stki_parquet_decode_runs(stki_span runs, int bits, uint32_t *numbers, int64_t count)
{
    const uint8_t *start = (const uint8_t *)runs.data;
    stki_thrift reader = {.next = start, .end = start + runs.size};
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    while (count > 0) {
        uint64_t head = stki_thrift_varint(&reader);
        bool is_packed = head & 1;
        int64_t length =
            stki_min(stki_multiply_capped((int64_t)(head >> 1), is_packed ? 8 : 1), count);
        int64_t size = stki_divide_up(is_packed ? length * bits : bits, 8);
        int64_t left = reader.end - reader.next;
        if (reader.has_failed || size > left) {
            return false;
        }
        uint32_t repeated = (uint32_t)(load_word(reader.next, left) & mask);
        for (int64_t at = 0; at < length && !is_packed; at++) {
            numbers[at] = repeated;
        }
        for (int64_t at = 0, bit = 0; at < length && is_packed; at++, bit += bits) {
            uint64_t word = load_word(reader.next + (bit >> 3), left - (bit >> 3));
            numbers[at] = (uint32_t)(word >> (bit & 7) & mask);
        }
        reader.next += size;
        numbers += length;
        count -= length;
    }
    return true;
}

bool stki_parquet_decode_levels(stki_span runs, uint32_t highest, uint32_t *levels, int64_t count)
{
    if (highest == 0) {
        memset(levels, 0, (size_t)count * sizeof *levels);
        return true;
    }
    bool is_sound = stki_parquet_decode_runs(runs, 32 - __builtin_clz(highest), levels, count);
    uint32_t largest = 0;
    for (int64_t at = 0; is_sound && at < count; at++) {
        largest = levels[at] > largest ? levels[at] : largest;
    }
    return is_sound && largest <= highest;
}
