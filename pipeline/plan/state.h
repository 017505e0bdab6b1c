/* A position in the data, and its saved form (docs/semantics.md). */
#ifndef STOKER_PIPELINE_PLAN_STATE_H
#define STOKER_PIPELINE_PLAN_STATE_H

#include "pipeline/plan/plan.h"

/* No real count gets here, and sums of counts below it cannot overflow. */
#define STKI_LARGEST_COUNT (INT64_C(1) << 61)

typedef struct stki_cursor {
    int64_t epoch;    /* of the schedule, from 0 */
    int64_t position; /* the next one of the order */
    int64_t survivors;
    int64_t batches;
    /* With buckets, the rest stands at the start of a window, of which this many batches are out.
     */
    int64_t window_batches;
    bool is_window_without_policy; /* they were cut while bad samples still failed */
    int64_t *registers;            /* of the streams */
} stki_cursor;

/* Copies the registers too, into the room that `target` has for them. */
static inline void stki_cursor_copy(stki_cursor *target, const stki_cursor *source,
                                    int32_t register_count)
{
    int64_t *registers = target->registers;
    *target = *source;
    target->registers = registers;
    for (int32_t index = 0; index < register_count; index++) {
        registers[index] = source->registers[index];
    }
}

static inline void stki_cursor_next_epoch(stki_cursor *cursor, int32_t register_count)
{
    cursor->epoch++;
    cursor->position = cursor->survivors = cursor->window_batches = 0;
    for (int32_t index = 0; index < register_count; index++) {
        cursor->registers[index] = 0;
    }
}

/* The pass of the order's root in an epoch of the schedule. */
static inline uint64_t stki_plan_pass(const stki_plan *plan, int64_t epoch)
{
    return (uint64_t)plan->first_epoch + (uint64_t)epoch;
}

typedef struct stki_state {
    stki_cursor cursor;
    int32_t register_count;
    int64_t bad_samples;
    /* Hashing the data can take a while, so it is done once, when first needed. */
    uint64_t data_hash;
    bool has_data_hash;
} stki_state;

size_t stki_state_size(const stki_state *state);
void stki_state_write(stki_state *state, const stki_plan *plan, unsigned char *bytes);
/* Reads `opts->state`, and sets `plan->resumed`. */
stk_status stki_state_read(stki_state *state, stki_plan *plan, const stk_iter_opts *opts,
                           stki_failure *failure);

#endif
