/* What a search measured. */
#ifndef STOKER_PIPELINE_TUNE_TUNING_H
#define STOKER_PIPELINE_TUNE_TUNING_H

#include "lib/wording/sentences.h"
#include "pipeline/tune/trial.h"

enum {
    MOST_WARM_UPS = 3,
    MOST_TRIALS = MOST_WARM_UPS + SEARCH_MOST_CELLS + SEARCH_MOST_SECOND_RUNS + 2
};

/* The pointers are NULL for what a cancel left undone. */
typedef struct tuning {
    stk_tuning result; /* first, so that the user's pointer is one to the whole */
    search grid;
    trial trials[MOST_TRIALS];
    int trial_count;
    const cell *pick;
    const trial *winner;  /* the last run of the pick */
    const trial *warm_up; /* the last one, in which the iterator's own tuner chose */
    const trial *no_prefetch;
    char fields[STKI_FIELDS_TEXT_SIZE]; /* of the first batch */
} tuning;

/* The pick's rate over that with no prefetch, or NaN. */
double stki_tuning_gain(const tuning *tuned);

/* Sentences that the JSON and the page share. All but the first need a pick. */
stki_sentence stki_tuning_goal(const tuning *tuned);
stki_sentence stki_tuning_reason(const tuning *tuned);
stki_sentence stki_tuning_confirmation(const tuning *tuned);
stki_sentence stki_tuning_overlap(const tuning *tuned);
stki_sentence stki_tuning_flags(const tuning *tuned);
stki_sentence stki_tuning_code(const tuning *tuned);

#endif
