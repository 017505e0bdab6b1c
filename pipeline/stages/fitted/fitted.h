/* What was fitted is a list of stages in the terms of a pipeline file, and nothing else. So what is
 * applied at once and what is loaded later cannot differ. */
#ifndef STOKER_PIPELINE_STAGES_FITTED_FITTED_H
#define STOKER_PIPELINE_STAGES_FITTED_FITTED_H

#include <jansson.h>

#include <stoker/fitted.h>

#include "pipeline/sources/common/texts.h"

struct stk_fitted {
    json_t *stages;
    /* That list as a text, and the same within a pipeline file. */
    char *stages_text;
    char *file_text;
    stki_texts notes;
    stki_texts warnings;
};

/* With no stages yet. Free it also after a failure. */
stk_status stki_fitted_new(stk_fitted **fitted, stki_failure *failure);

/* Writes the texts, once it has all its stages. */
stk_status stki_fitted_finish(stk_fitted *fitted, stki_failure *failure);

#endif
