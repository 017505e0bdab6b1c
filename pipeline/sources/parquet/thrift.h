/* Thrift's compact protocol, read in place. After a fault every call gives zero, so that a caller
 * need check only at the end. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_THRIFT_H
#define STOKER_PIPELINE_SOURCES_PARQUET_THRIFT_H

#include "lib/text/utf8.h"

typedef struct stki_thrift {
    const uint8_t *next;
    const uint8_t *end;
    bool has_failed;
    /* The fault is that the bytes ran out. */
    bool is_short;
} stki_thrift;

/* A member of a struct, or the items of a list. */
typedef struct stki_thrift_field {
    int64_t id;
    int type;
} stki_thrift_field;

uint64_t stki_thrift_varint(stki_thrift *reader);

/* Goes on to a struct's next member, whose value must then be read or skipped. `field` starts
 * zeroed. False at the struct's end. */
bool stki_thrift_next(stki_thrift *reader, stki_thrift_field *field);

/* Each is a fault if the field has another type. */
bool stki_thrift_bool(stki_thrift *reader, stki_thrift_field field);
/* Also if it is negative or above `most`. */
int64_t stki_thrift_count(stki_thrift *reader, stki_thrift_field field, int64_t most);
stki_span stki_thrift_bytes(stki_thrift *reader, stki_thrift_field field);
/* The number of items, which is at most that of the bytes that are left. */
int64_t stki_thrift_list(stki_thrift *reader, stki_thrift_field field, stki_thrift_field *item);
/* Gives what stki_thrift_next() starts with. */
stki_thrift_field stki_thrift_enter(stki_thrift *reader, stki_thrift_field field);

void stki_thrift_skip(stki_thrift *reader, stki_thrift_field field);

#endif
