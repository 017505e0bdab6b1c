/* Unpacked segments, shared by all workers. It decides only how often one is unpacked. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_CACHE_H
#define STOKER_PIPELINE_SOURCES_PARQUET_CACHE_H

#include <pthread.h>

#include "pipeline/sources/parquet/unpack.h"

typedef struct stki_parquet_entry {
    stki_parquet_unpacked unpacked;
    stki_parquet_segment *segment;
    struct stki_parquet_entry *next;
    int64_t bytes;
    int64_t uses;
    int64_t last_use;
    int32_t pins;
    bool is_ready;
} stki_parquet_entry;

typedef struct stki_parquet_cache {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    stki_parquet_entry *entries;
    /* What all segments would take together, and the room that it has if no limit is in the way. */
    int64_t whole_bytes;
    int64_t wanted_bytes;
    int64_t bytes;
    int64_t clock;
    /* Carriers of an earlier age will never come. */
    int64_t age;
    int32_t loads;
    int32_t workers;
} stki_parquet_cache;

void stki_parquet_cache_init(stki_parquet_cache *cache);
void stki_parquet_cache_free(stki_parquet_cache *cache);

/* It is emptied when the last worker leaves. */
void stki_parquet_cache_join(stki_parquet_cache *cache);
void stki_parquet_cache_leave(stki_parquet_cache *cache);

/* Whether `row` should read the segment ahead: it is not here, and no other row is bringing it. */
bool stki_parquet_cache_wants(stki_parquet_cache *cache, stki_parquet_segment *segment,
                              int64_t row);

/* Makes `segment->entry` ready until it is unpinned. It may wait for another worker's load. */
stk_status stki_parquet_cache_pin(stki_parquet_cache *cache, stki_parquet_segment *segment,
                                  stk_call *call);
void stki_parquet_cache_unpin(stki_parquet_cache *cache, stki_parquet_segment *segment);

#endif
