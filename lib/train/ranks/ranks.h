/* What a trainer needs to work with other ranks. */
#ifndef STOKER_TRAIN_RANKS_RANKS_H
#define STOKER_TRAIN_RANKS_RANKS_H

#include "lib/train/net/net.h"
#include "lib/train/ranks/comm.h"

typedef struct stki_ranks stki_ranks;

/* One way to sum numbers of the net's device over the ranks. Every rank makes the same calls. */
typedef struct stki_reducer {
    const char *name;
    /* Gradients are held back until there are this many, since each sum has a fixed cost. */
    int64_t bucket;
    /* Begins to sum, in place, what the work given to the device so far leaves in `numbers`. */
    stk_status (*start)(stki_ranks *ranks, float *numbers, int64_t count, stki_failure *failure);
    /* Optional. Moves sums on, between two layers. */
    stk_status (*advance)(stki_ranks *ranks, stki_failure *failure);
    /* Optional. Work that the device is given after this sees the sums. */
    stk_status (*finish)(stki_ranks *ranks, stki_failure *failure);
    /* Optional. Waits until the sums are complete, so that no wait for the device after it depends
     * on another rank. */
    stk_status (*settle)(stki_ranks *ranks, stki_failure *failure);
    /* Optional. After a breakdown, ends the sums that would hold up the device for ever. */
    void (*abandon)(stki_ranks *ranks);
    /* Optional. Frees `ranks->device`; also after a failure. */
    void (*close)(stki_ranks *ranks);
} stki_reducer;

/* For a net in host memory, and for any other by way of host memory. */
extern const stki_reducer stki_host_reducer, stki_staged_reducer;

/* What a rank tells the others, before a step and after it. */
typedef struct stki_step_report {
    int32_t has_failed;
    int32_t has_batch;
    int64_t epoch;
    int64_t rows;
    int64_t correct;
    double loss_sum;
} stki_step_report;

enum {
    /* In numbers: the most that go to the communicator at once. */
    STKI_PIECE = 1 << 20
};

struct stki_ranks {
    stk_comm comm;
    stk_net *net;
    const stki_reducer *reducer;
    void *device;   /* the reducer's state */
    float *staging; /* a piece of host memory, for a net that is not there */
    /* The gradients that have accumulated are this rank's own, and not yet the sum of all. */
    bool has_own_gradients;
    int64_t reduced_from; /* in a backward pass: where the gradients being summed begin */
    int64_t communication_ns;
    /* Of the communicator or the reducer. It is final, since the ranks are then out of step. */
    stki_failure breakdown;
    stki_step_report own; /* of the step under way */
    stki_step_report reports[];
};

/* Collective, for nets on CUDA. Makes NCCL the reducer, if every rank wants it, can load it, and
 * has a GPU of its own. */
stk_status stki_ranks_try_nccl(stki_ranks *ranks, const stk_join_opts *opts, stki_failure *failure);

/* ---- What the trainer calls ---- */

/* The parts of a step, in order. The first gives STK_END if no rank has a batch. The passes only
 * note a failure, with its cause in `failure`, and stki_ranks_add_up() gives it to all ranks. */
stk_status stki_ranks_agree_on_epoch(stki_ranks *ranks, const stk_batch *batch, int64_t *epoch,
                                     stki_failure *failure);
void stki_ranks_forward(stki_ranks *ranks, const stk_batch *batch, int64_t step,
                        stki_failure *failure);
void stki_ranks_backward(stki_ranks *ranks, bool accumulates, bool is_update_due);
stk_status stki_ranks_add_up(stki_ranks *ranks, stk_net_result *total, stki_failure *failure);
stk_status stki_ranks_settle(stki_ranks *ranks, stki_failure *failure);

/* Leaves on every rank the sum of the gradients that have accumulated. */
stk_status stki_ranks_sum_pending(stki_ranks *ranks, stki_failure *failure);

/* Gives the positions of all ranks, one after the other; free them also after a failure. */
stk_status stki_ranks_gather_positions(stki_ranks *ranks, const stk_save_opts *opts,
                                       void **positions, size_t *size, stki_failure *failure);

/* NULL is fine. */
void stki_ranks_free(stki_ranks *ranks);

#endif
