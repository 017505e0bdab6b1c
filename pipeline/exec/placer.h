/* Placing: the one serial step. It gives each sample that was not dropped a batch and a row, in
 * position order, and touches only metadata. A batch is fully decided before it takes memory, so a
 * later batch can never starve an earlier one. All of it runs under the executor's lock. */
#ifndef STOKER_PIPELINE_EXEC_PLACER_H
#define STOKER_PIPELINE_EXEC_PLACER_H

#include "pipeline/exec/queue.h"
#include "pipeline/exec/runs.h"

/* Consecutive gathered rows that make a batch. */
typedef struct stki_cut {
    int64_t begin;
    int64_t count;
} stki_cut;

/* The samples of one batch, or of one window of buckets. */
typedef struct stki_gathered {
    stki_sample **samples;
    size_t sample_capacity;
    int64_t sample_count;
    int64_t padding_count; /* these rows follow the samples */
    stki_cut *cuts;        /* in delivery order; while any is left, gathering waits */
    size_t cut_capacity;
    int64_t cut_count;
    int64_t next_cut;
    stki_cursor start;
    stki_cursor end;
    stk_error *error; /* that follows these rows */
} stki_gathered;

typedef struct stki_placer {
    const stki_plan *plan;
    stki_queue *queue;
    stki_runs *runs;
    int32_t register_count;

    stki_cursor cursor; /* after the last position that was placed or gathered */
    int64_t batches;
    stki_layout layout;
    stki_bad_samples bad; /* to be reported with the next batch */
    bool has_ended;
    stk_error *error; /* why, if not at the end of the data */

    stki_gathered gathered;
    /* Of the first window after a resume, as in stki_cursor. */
    int64_t delivered_cuts;
    bool is_window_without_policy;
    int64_t drops_in_a_row;
    int64_t empty_positions; /* in the latest epochs, which gave no batch */
    int64_t epoch_first_batch;
    int64_t drop_limit;
} stki_placer;

/* The first four members are set. `drop_limit` is the user's, or 0. With a fixed plan, `layout` is
 * that of a full batch afterwards. */
stk_status stki_placer_init(stki_placer *placer, int64_t drop_limit, stki_arena *arena,
                            stki_failure *failure);
void stki_placer_start(stki_placer *placer, const stki_cursor *cursor);
void stki_placer_free(stki_placer *placer);

/* Places all that can be placed now. */
void stki_placer_advance(stki_placer *placer);

/* ---- Between the parts of the placer ---- */

/* Ends the data, with `error` or without. */
void stki_placer_end(stki_placer *placer, stk_error *error);

/* Ends the data if the schedule is through, and says whether it has ended. */
bool stki_placer_check_end(stki_placer *placer);

/* Queues a batch for writing; the caller sets its cursor. NULL if there is no room yet, or if
 * placing has ended with an error. */
stk_batch *stki_placer_open_batch(stki_placer *placer, stki_sample *const *samples,
                                  int64_t valid_rows, int64_t rows);

/* Placing for plans that are not direct. */
void stki_placer_gather(stki_placer *placer);

/* Fills in the cuts of what is gathered. False with no memory. */
bool stki_gathered_cut(stki_gathered *gathered, const stki_plan *plan);

#endif
