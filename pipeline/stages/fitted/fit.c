/* stk_fitted_build(): which fields take part in which steps. */
#include <stdlib.h>

#include "lib/base/options.h"
#include "pipeline/stages/fitted/learn.h"

enum {
    NUMBER_STEPS = STK_FIT_FILL_MISSING | STK_FIT_STANDARDIZE,
    ALL_STEPS = NUMBER_STEPS | STK_FIT_ONE_HOT
};

typedef struct fitter {
    stki_learner learner;
    stki_survey survey;
    /* Among the survey's fields, or NULL. */
    stki_surveyed *numbers;
    stki_surveyed *target;
    stki_arena arena;
} fitter;

static stk_status load_options(stk_fitted_opts *opts, const stk_fitted_opts *given,
                               stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(opts, given, failure));
    if ((opts->steps & ~(uint64_t)ALL_STEPS) || opts->fill < 0 || opts->fill > STK_FILL_MEDIAN) {
        return stki_fail(failure, STK_E_INVALID, "steps or fill has a value that is not known");
    }
    if (opts->max_categories < 0 || opts->max_categories > STKI_MOST_TALLIED) {
        return stki_fail(failure, STK_E_INVALID, "max_categories must be from 0 to %d, and is %d",
                         STKI_MOST_TALLIED, opts->max_categories);
    }
    opts->field = opts->field ? opts->field : "data";
    return STK_OK;
}

/* Takes a field into the survey, which has room for each of the dataset's once. */
static stk_status claim(fitter *self, const stk_field *field, stki_surveyed **claimed)
{
    stki_survey *survey = &self->survey;
    for (int32_t index = 0; index < survey->field_count; index++) {
        if (survey->fields[index].field == field) {
            return stki_fail(&self->learner.failure, STK_E_INVALID, "field \"%s\" is named twice",
                             field->name);
        }
    }
    *claimed = &survey->fields[survey->field_count++];
    (*claimed)->field = field;
    return STK_OK;
}

static stk_status claim_dense(fitter *self, const char *name, stki_surveyed **claimed)
{
    const stk_field *field;
    int64_t count;
    STKI_TRY(stki_need_dense(self->learner.dataset, name, &field, &count, &self->learner.failure));
    STKI_TRY(claim(self, field, claimed));
    (*claimed)->count = count;
    return STK_OK;
}

static stk_status claim_sparse(fitter *self, const char *values, const char *indices)
{
    stki_learner *learner = &self->learner;
    const int64_t count = stk_ds_sparse_columns(learner->dataset);
    STKI_TRY(stki_need_sparse(learner->dataset, values, indices, &learner->failure));
    if ((learner->opts.steps & ~(uint64_t)STK_FIT_STANDARDIZE) || learner->opts.category_fields) {
        return stki_fail(&learner->failure, STK_E_INVALID,
                         "sparse rows can only be scaled, and take no other step");
    }
    if (count == 0) {
        return stki_fail(&learner->failure, STK_E_UNSUPPORTED,
                         "the source does not say how many columns its sparse rows have");
    }
    learner->opts.steps = STK_FIT_STANDARDIZE;
    STKI_TRY(claim(self, stk_ds_field(learner->dataset, values), &self->numbers));
    self->numbers->indices = indices;
    self->numbers->count = count;
    return STK_OK;
}

static stk_status claim_categories(fitter *self, const char *name)
{
    const stk_field *field;
    stki_surveyed *claimed;
    STKI_TRY(stki_need_categories(self->learner.dataset, name, &field, &self->learner.failure));
    STKI_TRY(claim(self, field, &claimed));
    claimed->has_categories = true;
    return STK_OK;
}

static stk_status choose_categories(fitter *self)
{
    const stk_dataset *dataset = self->learner.dataset;
    const char *const *names = self->learner.opts.category_fields;
    for (int32_t index = 0; !names && index < dataset->field_count; index++) {
        if (dataset->fields[index].content == STK_CONTENT_TEXT) {
            STKI_TRY(claim_categories(self, dataset->fields[index].name));
        }
    }
    for (; names && *names; names++) {
        STKI_TRY(claim_categories(self, *names));
    }
    return STK_OK;
}

static stk_status choose_dense(fitter *self)
{
    stki_learner *learner = &self->learner;
    stk_fitted_opts *opts = &learner->opts;
    const bool is_default = opts->steps == 0;
    opts->steps = is_default ? ALL_STEPS : opts->steps;
    STKI_TRY(opts->steps & STK_FIT_ONE_HOT ? choose_categories(self) : STK_OK);
    const bool has_categories = self->survey.field_count > 0;
    if (opts->steps == STK_FIT_ONE_HOT && !has_categories) {
        return stki_fail(&learner->failure, STK_E_INVALID,
                         "there is no text field to encode; open a table with raw_cells, or name "
                         "the category_fields");
    }
    const stk_field *field = stk_ds_field(learner->dataset, opts->field);
    if (has_categories && (!field || field == self->survey.fields->field)) {
        return STK_OK;
    }
    STKI_TRY(claim_dense(self, opts->field, &self->numbers));
    self->numbers->keeps_values =
        (opts->steps & STK_FIT_FILL_MISSING) && opts->fill == STK_FILL_MEDIAN;
    learner->width = self->numbers->count;
    return STK_OK;
}

static stk_status choose_fields(fitter *self)
{
    stki_learner *learner = &self->learner;
    const stk_dataset *dataset = learner->dataset;
    const char *name = learner->opts.field;
    const char *values = stki_arena_format(&self->arena, "%s_values", name);
    const char *indices = stki_arena_format(&self->arena, "%s_indices", name);
    self->survey.fields =
        stki_arena_zeroed(&self->arena, (size_t)dataset->field_count, sizeof(stki_surveyed));
    if (!values || !indices || !self->survey.fields) {
        return stki_fail_memory(&learner->failure);
    }
    bool is_sparse = !stk_ds_field(dataset, name) && stk_ds_field(dataset, values);
    STKI_TRY(is_sparse ? claim_sparse(self, values, indices) : choose_dense(self));
    if (!learner->opts.target) {
        return STK_OK;
    }
    STKI_TRY(claim_dense(self, learner->opts.target, &self->target));
    return stki_dtype_is_real(self->target->field->dtype)
               ? STK_OK
               : stki_fail(&learner->failure, STK_E_INVALID,
                           "the target \"%s\" holds integers; if they are no classes, set "
                           "label_dtype to f32, or cast them",
                           learner->opts.target);
}

static stk_status learn(fitter *self)
{
    stki_learner *learner = &self->learner;
    learner->rows = self->survey.rows;
    if (learner->rows == 0) {
        return stki_fail(&learner->failure, STK_E_DATA, "there are no samples to fit on");
    }
    STKI_TRY(stki_fitted_new(&learner->fitted, &learner->failure));
    if (self->numbers && (learner->opts.steps & NUMBER_STEPS)) {
        STKI_TRY(stki_learn_numbers(learner, self->numbers));
    }
    for (int32_t index = 0; index < self->survey.field_count; index++) {
        const stki_surveyed *field = &self->survey.fields[index];
        STKI_TRY(field->has_categories ? stki_learn_categories(learner, field) : STK_OK);
    }
    STKI_TRY(self->target ? stki_learn_target(learner, self->target) : STK_OK);
    return stki_fitted_finish(learner->fitted, &learner->failure);
}

static stk_status fit(fitter *self, stk_dataset *dataset, const stk_fitted_opts *opts)
{
    stki_failure *failure = &self->learner.failure;
    STKI_TRY(load_options(&self->learner.opts, opts, failure));
    if (stk_ds_error(dataset)) {
        self->survey.error = stki_error_copy(stk_ds_error(dataset));
        return self->survey.error->status;
    }
    if (stk_ds_batch_size(dataset) > 0 || stk_ds_length(dataset) == STK_LENGTH_ENDLESS) {
        return stki_fail(failure, STK_E_INVALID, "fit before batch, and before repeating for ever");
    }
    STKI_TRY(choose_fields(self));
    int32_t threads = (int32_t)stki_clamp(self->learner.opts.threads, INT32_MIN, INT32_MAX);
    STKI_TRY(stki_survey_run(&self->survey, dataset, threads, failure));
    return learn(self);
}

stk_status stk_fitted_build(stk_dataset *dataset, const stk_fitted_opts *opts, stk_fitted **fitted,
                            stk_error **error)
{
    fitter self = {.learner.dataset = dataset};
    stki_failure *failure = &self.learner.failure;
    stk_status status = fitted ? fit(&self, dataset, opts)
                               : stki_fail(failure, STK_E_INVALID, "the result is NULL");
    if (fitted) {
        *fitted = status == STK_OK ? self.learner.fitted : NULL;
    }
    stk_fitted_free(status == STK_OK ? NULL : self.learner.fitted);
    status = stki_survey_end(&self.survey, status, failure, error);
    stki_arena_free(&self.arena);
    return status;
}
