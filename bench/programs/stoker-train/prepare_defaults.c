/* The solver and the length of a run with --prepare. */
#include <math.h>

#include "bench/programs/stoker-train/prepare.h"

/* docs/training-tables.md says what these were chosen on. */
static const double PREPARED_RATE = 0.01;
static const double DECAY_IN_EPOCH = 6;

enum {
    FEWEST_EPOCHS = 5,
    USUAL_EPOCHS = 50,
    MOST_EPOCHS = 100,
    FEWEST_UPDATES = 300,
    MOST_UPDATES = 50 * 1000,
    TINY_BATCH_NUMBERS = 4096
};

static int64_t choose_epochs(int64_t batches)
{
    if (batches <= 0) {
        return FEWEST_EPOCHS;
    }
    double epochs = fmax(USUAL_EPOCHS, fmin(FEWEST_UPDATES / (double)batches, MOST_EPOCHS));
    return (int64_t)fmax(FEWEST_EPOCHS, fmin(epochs, MOST_UPDATES / (double)batches));
}

bool prepare_is_tiny(const sample_set *set)
{
    const stk_field *data = stk_ds_field(set->batches, "data");
    return data && data->ndim == 1 && stk_ds_is_indexed(set->source) &&
           *data->shape * set->flags.batch <= TINY_BATCH_NUMBERS;
}

void prepare_choose_defaults(train_job *job, int64_t batches)
{
    data_flags *flags = &job->data;
    /* Another solver has constants of its own. */
    if (!job->solver) {
        /* The same for each epoch, so that a small table gets more of it in each update. */
        double decay = fmin(1, DECAY_IN_EPOCH / (double)(batches > 0 ? batches : MOST_UPDATES));
        job->solver = STK_SOLVER_ADAMW;
        job->rate = job->rate < 0 ? PREPARED_RATE : job->rate;
        job->weight_decay = job->weight_decay < 0 ? decay : job->weight_decay;
    }
    if (flags->epochs < 0 && flags->steps < 0 && flags->seconds < 0) {
        flags->epochs = choose_epochs(batches);
    }
    if (!job->schedule) {
        bool knows_length = flags->epochs >= 0 && batches >= 0;
        job->schedule =
            knows_length || job->schedule_updates ? STK_SCHEDULE_COSINE : STK_SCHEDULE_CONSTANT;
    }
}
