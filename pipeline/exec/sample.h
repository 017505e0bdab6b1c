/* Samples on their way from a source to a row, and the runs in which they are prepared. */
#ifndef STOKER_PIPELINE_EXEC_SAMPLE_H
#define STOKER_PIPELINE_EXEC_SAMPLE_H

#include "pipeline/plan/plan.h"

/* A sample that was skipped or replaced, on its way to `on_bad_sample`. */
typedef struct stki_bad_sample {
    struct stki_bad_sample *next;
    stk_error *error;
    int64_t row;
    int64_t epoch; /* known only if the placer has met it; otherwise INT64_MAX */
} stki_bad_sample;

/* In order. A zeroed list is an empty one. */
typedef struct stki_bad_samples {
    stki_bad_sample *first;
    stki_bad_sample *last;
} stki_bad_samples;

/* Takes over `error` and returns true, or returns false with no memory. */
bool stki_bad_samples_add(stki_bad_samples *bad, stk_error *error);
/* Both leave `source` empty. The second keeps `target` sorted by row, whichever worker is first. */
void stki_bad_samples_move(stki_bad_samples *target, stki_bad_samples *source);
void stki_bad_samples_insert(stki_bad_samples *target, stki_bad_samples *source, int64_t row);
/* Takes out the first ones, as far as they are known to be of `epoch` or an earlier one. */
stki_bad_samples stki_bad_samples_take_epoch(stki_bad_samples *bad, int64_t epoch);
void stki_bad_samples_free(stki_bad_samples *bad);

/* Which record a sample is, and on which pass. With the seed, this decides its random draws. */
typedef struct stki_sample_id {
    int64_t record;
    uint64_t pass;
    uint64_t policy_pass;
    int32_t source;
} stki_sample_id;

static inline stki_sample_id stki_sample_id_at(const stki_sample_ids *ids, int index)
{
    return (stki_sample_id){ids->position[index], ids->pass[index], ids->policy_pass[index],
                            ids->source[index]};
}

/* A position of a chain with streams. A stream's record is held here until it has been written. */
typedef struct stki_packet {
    struct stki_packet *next_free;
    struct stki_packet *next_made;
    stki_arena arena;
    stki_sample_id id;
    stki_value *values;
    const char *origin;   /* or NULL */
    const char *fault;    /* why the record is bad, or NULL */
    stki_bad_samples bad; /* of a packed row: the documents that were passed over */
} stki_packet;

typedef enum stki_outcome {
    STKI_ALIVE,
    STKI_DROPPED,
    STKI_FAILED,
    STKI_PADDING
} stki_outcome;

typedef struct stki_sample {
    stki_sample_id id;
    stki_outcome outcome;
    int32_t failed_step;
    int32_t first_step; /* above 0 after a cache hit */
    const void *cached; /* then, what that step's stage kept */
    int64_t row;
    stki_value *values;
    stk_error *error;
    stki_bad_samples bad;
    stki_packet *packet;  /* with streams */
    struct stki_run *run; /* if it was prepared */
} stki_sample;

static inline void stki_sample_start(stki_sample *sample, stki_sample_id id)
{
    sample->id = id;
    sample->first_step = 0;
    sample->outcome = id.source == STKI_NO_SOURCE ? STKI_PADDING : STKI_ALIVE;
}

/* An error that names `sample`. */
stk_error *stki_sample_error(const stki_plan *plan, const stki_sample *sample, const char *stage,
                             const stki_failure *failure);

typedef enum stki_run_phase {
    STKI_RUN_BUSY,
    STKI_RUN_READ,
    STKI_RUN_PREPARED
} stki_run_phase;

/* Consecutive positions of one epoch. */
typedef struct stki_run {
    struct stki_run *next;
    struct stki_run *next_made;
    stki_run_phase phase;
    int64_t epoch;
    int64_t position;
    int64_t count;
    int64_t placed;
    /* One for being unplaced, and one for each sample that waits to be written. */
    int64_t references;
    bool ends_epoch;
    stk_error *error; /* of the stream or of memory; it stands after the samples */

    stki_arena arena;
    int64_t bytes; /* as last weighed */
    stki_sample *samples;
    int64_t *registers; /* the streams' state after each sample */
} stki_run;

#endif
