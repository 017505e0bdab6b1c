/* A quick look at the scales of a field's columns. */
#include <inttypes.h>

#include <stoker/fitted.h>
#include <stoker/iter.h>

#include "pipeline/stages/fitted/survey.h"

static stk_status look(stki_survey *survey, stk_dataset *dataset, const char *name, int64_t samples,
                       int64_t count, stki_failure *failure)
{
    stki_surveyed *numbers = survey->fields;
    STKI_TRY(stki_node_check_samples(dataset, failure));
    STKI_TRY(stki_need_dense(dataset, name, &numbers->field, &numbers->count, failure));
    if (count != numbers->count) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" has %" PRId64 " numbers, but count is %" PRId64, name,
                         numbers->count, count);
    }
    /* Files are often sorted, so their first rows would mislead. */
    bool is_longer = stk_ds_is_indexed(dataset) && stk_ds_length(dataset) > samples;
    stk_dataset *some = is_longer ? stk_ds_shuffle(stk_ds_ref(dataset), NULL) : stk_ds_ref(dataset);
    some = stk_ds_on_bad_sample(stk_ds_take(some, samples), STK_BAD_SKIP, NULL);
    stk_status status = stki_survey_run(survey, some, STK_THREADS_INLINE, failure);
    stk_ds_release(some);
    return status;
}

stk_status stk_ds_spread(stk_dataset *dataset, const char *field, int64_t samples, double *means,
                         double *stddevs, int64_t count, stk_error **error)
{
    stki_failure failure;
    stki_surveyed numbers = {0};
    stki_survey survey = {.fields = &numbers, .field_count = 1};
    stk_status status = look(&survey, dataset, field, samples, count, &failure);
    for (int64_t index = 0; status == STK_OK && index < count; index++) {
        const stki_moments *column = &numbers.moments[index];
        if (means) {
            means[index] = column->mean;
        }
        if (stddevs) {
            stddevs[index] = column->count > 0 ? sqrt(column->squares / (double)column->count) : 0;
        }
    }
    return stki_survey_end(&survey, status, &failure, error);
}
