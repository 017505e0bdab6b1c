/* Many chains of reads, in each of which one read tells where the next is. On a remote storage they
 * go side by side, so that opening does not wait for each read in turn. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_WALK_H
#define STOKER_PIPELINE_SOURCES_PARQUET_WALK_H

#include "pipeline/sources/parquet/segment.h"

/* A zeroed one has ended. */
typedef struct stki_parquet_walk {
    stki_parquet_chunk *chunk;
    stki_parquet_segment *segment;
    /* What to read next. A size of 0 ends it. */
    int64_t offset;
    int64_t size;
    /* How far it has come. */
    int64_t row;
    int64_t phase;
} stki_parquet_walk;

/* Looks at what was read, and says what to read next. */
typedef stk_status (*stki_parquet_step)(void *context, stki_parquet_walk *walk,
                                        const uint8_t *bytes, stki_failure *failure);

stk_status stki_parquet_walk_all(stki_parquet_walk *walks, int64_t count, stki_parquet_step step,
                                 void *context, stki_failure *failure);

enum {
    /* Enough for most headers of pages. */
    STKI_PARQUET_FIRST_LOOK = 512
};

/* Asks for more of the same place, up to `end`. False if there is no more. */
bool stki_parquet_walk_widen(stki_parquet_walk *walk, int64_t end);

#endif
