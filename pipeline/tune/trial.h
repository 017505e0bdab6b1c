/* One timed run of the user's step, at one setting. */
#ifndef STOKER_PIPELINE_TUNE_TRIAL_H
#define STOKER_PIPELINE_TUNE_TRIAL_H

#include <stoker/tune.h>

#include "pipeline/tune/search.h"
#include "pipeline/tune/timeline.h"

typedef enum trial_role {
    ROLE_WARM_UP,
    ROLE_GRID,
    ROLE_CONFIRM,
    ROLE_TRACE, /* the pick once more, when the trace that was kept is of another setting */
    ROLE_NO_PREFETCH
} trial_role;

typedef struct trial {
    int number;
    trial_role role;
    setting setting;
    /* The rest is what it measured. */
    stk_stats *stats;
    outcome outcome;
    timeline *timeline; /* or NULL */
} trial;

/* What the trials of a search share. */
typedef struct trial_rig {
    const stk_dataset *dataset;
    stk_tune_opts opts;
    stk_iter_opts iter;
    int64_t most_batches;  /* that are known to be in the page cache, or INT64_MAX */
    double window_seconds; /* of a timeline, or 0 */
    char *fields;          /* the first batch is described there */
    stki_failure failure;
    stk_error *error; /* an iterator's, which says more than `failure` can */
} trial_rig;

/* Measures `current`, or leaves nothing to free. A cancel gives STK_E_CANCELLED. */
stk_status stki_trial_run(trial_rig *rig, trial *current);
void stki_trial_free(trial *done);

#endif
