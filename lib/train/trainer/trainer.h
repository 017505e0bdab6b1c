/* Trainers from the inside. */
#ifndef STOKER_TRAIN_TRAINER_H
#define STOKER_TRAIN_TRAINER_H

#include "lib/train/ranks/ranks.h"
#include "lib/train/trainer/solver.h"

/* All that a checkpoint holds of a trainer, besides the arrays. */
typedef struct stki_counts {
    int64_t steps;
    int64_t updates;
    int64_t samples;
    /* What the net's gradients have accumulated since the last update. */
    int64_t pending_steps;
    int64_t pending_rows;
    int64_t epoch;
    int64_t epoch_rows;
    int64_t epoch_correct;
    double epoch_loss_sum;
} stki_counts;

struct stk_trainer {
    stk_net *net;
    stk_trainer_opts opts;
    stki_update_arrays arrays; /* on the net's device */
    stki_counts counts;
    bool has_diverged;
    stk_progress progress;
    /* On a device, the last step's loss arrives during the next one. */
    bool awaits_loss;
    stki_counts counts_before; /* that step */
    stki_ranks *ranks;         /* NULL unless it has joined them */
};

stk_status stki_need_planned(const stk_net *net, stki_failure *failure);

/* Counts the last step's loss, if that is still to come. It may find the trainer diverged. */
void stki_await_loss(stk_trainer *trainer);

/* Fails for NULL, and for a trainer that has diverged or whose device has failed. */
stk_status stki_need_sound(const stk_trainer *trainer, stki_failure *failure);

/* Gives the caller a copy of `cause`, and returns its status. */
stk_status stki_pass_on(const stk_error *cause, stk_error **error);

#endif
