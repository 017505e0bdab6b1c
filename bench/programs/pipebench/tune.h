/* What `tune` measured. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_TUNE_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_TUNE_H

#include "bench/programs/common/report.h"
#include "bench/programs/pipebench/pipebench.h"
#include "bench/programs/pipebench/search.h"
#include "bench/programs/pipebench/timeline.h"

typedef enum trial_role {
    ROLE_WARM_UP,
    ROLE_GRID,
    ROLE_CONFIRM,
    ROLE_TRACE, /* the pick once more, when the trace that was kept is of another setting */
    ROLE_NO_PREFETCH
} trial_role;

typedef struct trial {
    trial_role role;
    data_flags flags; /* the job's, with this trial's setting and limits */
    cli_measurement measured;
    outcome outcome;
    timeline *timeline; /* or NULL */
} trial;

enum {
    MOST_WARM_UPS = 3,
    MOST_TRIALS = MOST_WARM_UPS + SEARCH_MOST_CELLS + SEARCH_MOST_SECOND_RUNS + 2
};

/* The pointers are NULL for what Ctrl-C left undone. */
typedef struct tuning {
    search grid;
    trial trials[MOST_TRIALS];
    int trial_count;
    const cell *pick;
    const trial *winner;  /* the last run of the pick */
    const trial *warm_up; /* the last one, in which the library's tuner chose */
    const trial *no_prefetch;
} tuning;

void tuning_print(const bench_job *job, const tuning *tuned);
void tuning_json(const bench_job *job, const tuning *tuned);

/* Sentences that the terminal and the page share. All but the first need a pick. */
report_text tuning_goal(const bench_job *job);
report_text tuning_reason(const tuning *tuned);
report_text tuning_confirmation(const tuning *tuned);
report_text tuning_overlap(const tuning *tuned);
report_text tuning_flags(const tuning *tuned);
report_text tuning_code(const tuning *tuned);

#endif
