/* From a survey to the stages' parameters, with a word on each column that is out of the ordinary.
 */
#ifndef STOKER_PIPELINE_STAGES_FITTED_LEARN_H
#define STOKER_PIPELINE_STAGES_FITTED_LEARN_H

#include "pipeline/stages/fitted/fitted.h"
#include "pipeline/stages/fitted/survey.h"

typedef struct stki_learner {
    /* Each function below adds to it. */
    stk_fitted *fitted;
    const stk_dataset *dataset;
    /* With `steps` and `field` filled in. */
    stk_fitted_opts opts;
    int64_t rows;
    /* The numbers that `opts.field` has after the stages so far. */
    int64_t width;
    stki_failure failure;
} stki_learner;

/* Dense or sparse. It may reorder the values that were kept. */
stk_status stki_learn_numbers(stki_learner *self, stki_surveyed *numbers);
stk_status stki_learn_target(stki_learner *self, const stki_surveyed *target);
stk_status stki_learn_categories(stki_learner *self, const stki_surveyed *categories);

#endif
