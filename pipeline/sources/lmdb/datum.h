/* Caffe's Datum message. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_DATUM_H
#define STOKER_PIPELINE_SOURCES_LMDB_DATUM_H

#include "lib/base/error.h"
#include "pipeline/sources/common/protobuf.h"

typedef enum stki_datum_kind {
    STKI_DATUM_ENCODED,
    STKI_DATUM_PIXELS,
    STKI_DATUM_FLOATS
} stki_datum_kind;

typedef struct stki_datum {
    stki_datum_kind kind;
    /* Channels, height and width, which match the content; for an encoded image, its bytes. */
    int64_t shape[3];
    /* The image file or the pixels, within the message. */
    stki_proto data;
    int32_t label;
    bool has_label;
    /* The value is no Datum, but only an image file. */
    bool is_bare;
} stki_datum;

/* Fails with STK_E_DATA. It does not touch the bytes of `data`. */
stk_status stki_datum_parse(stki_proto message, stki_datum *datum, stki_failure *failure);

/* For a value that is no Datum: what it is, as in "a Python pickle"; or NULL if that is unknown. */
const char *stki_foreign_value(stki_proto value);

/* Copies out the values of a message that was parsed as STKI_DATUM_FLOATS. */
void stki_datum_floats(stki_proto message, float *values);

#endif
