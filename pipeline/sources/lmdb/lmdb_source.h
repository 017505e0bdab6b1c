/* The state of the format "lmdb". lmdb_survey.c fills it in, and lmdb.c reads by it. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_LMDB_SOURCE_H
#define STOKER_PIPELINE_SOURCES_LMDB_LMDB_SOURCE_H

#include "pipeline/sources/labels/labels.h"
#include "pipeline/sources/lmdb/datum.h"
#include "pipeline/sources/lmdb/lmdb_index.h"

/* Beside data.mdb, if `pipebench pack` wrote it. */
#define STKI_LMDB_CLASS_FILE "stoker-classes.txt"

typedef struct stki_lmdb {
    stki_lmdb_index index;
    stki_datum typical;
    bool has_labels;
    /* NULL while labels are used as stored. */
    stk_classes *classes;
    stki_label_remark remark;
    /* For each database, the names of its stored labels, or NULL. */
    stk_classes **names;
    stki_texts notes;
    stki_texts warnings;
    /* The three sizes of raw pixels are height, width and channels. */
    bool is_interleaved;
    int64_t max_bytes;
} stki_lmdb;

static inline stki_proto stki_lmdb_value(const stki_lmdb *source, const stki_lmdb_record *record)
{
    return (stki_proto){source->index.files[record->file].bytes + record->value,
                        record->value_size};
}

static inline int64_t stki_lmdb_channels(const stki_lmdb *source, const stki_datum *datum)
{
    return datum->shape[source->is_interleaved ? 2 : 0];
}

static inline bool stki_lmdb_is_same_form(const stki_lmdb *source, const stki_datum *left,
                                          const stki_datum *right)
{
    return left->kind == right->kind && left->is_bare == right->is_bare &&
           (left->kind == STKI_DATUM_ENCODED ||
            stki_lmdb_channels(source, left) == stki_lmdb_channels(source, right));
}

static inline bool stki_lmdb_is_bgr(const stki_lmdb *source)
{
    const stki_datum *datum = &source->typical;
    return datum->kind == STKI_DATUM_PIXELS && datum->shape[0] == 3 && !source->is_interleaved;
}

/* Indexes the databases, and decides the form of their samples and their labels. `source` starts as
 * zeros. */
stk_status stki_lmdb_survey(stki_lmdb *source, const char *const *paths, int64_t count,
                            const stk_files_opts *opts, stki_failure *failure);

/* These three take the number of a record. */
stk_status stki_lmdb_parse(const stki_lmdb *source, int64_t number, stki_datum *datum,
                           stki_failure *failure);
stk_status stki_lmdb_label(const stki_lmdb *source, int64_t number, const stki_datum *datum,
                           int64_t *label, stki_failure *failure);
void stki_lmdb_describe(void *state, int64_t number, char *text, size_t size);

#endif
