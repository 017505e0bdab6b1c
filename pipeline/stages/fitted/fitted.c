#include "pipeline/stages/fitted/fitted.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/chain/node.h"
#include "pipeline/spec/read.h"

stk_status stki_fitted_new(stk_fitted **fitted, stki_failure *failure)
{
    *fitted = calloc(1, sizeof **fitted);
    return *fitted && ((*fitted)->stages = json_array()) ? STK_OK : stki_fail_memory(failure);
}

stk_status stki_fitted_finish(stk_fitted *fitted, stki_failure *failure)
{
    char *file;
    fitted->stages_text = json_dumps(fitted->stages, JSON_ENSURE_ASCII);
    if (!fitted->stages_text ||
        asprintf(&file, "{\"" STKI_KEY_VERSION "\": %d, \"" STKI_KEY_STAGES "\": %s}",
                 STKI_PIPELINE_VERSION, fitted->stages_text) < 0) {
        return stki_fail_memory(failure);
    }
    fitted->file_text = file;
    return STK_OK;
}

void stk_fitted_free(stk_fitted *fitted)
{
    if (fitted) {
        json_decref(fitted->stages);
        free(fitted->stages_text);
        free(fitted->file_text);
        stki_texts_free(&fitted->notes);
        stki_texts_free(&fitted->warnings);
        free(fitted);
    }
}

static bool has_text(const json_t *stage, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(stage, key));
    return value && text && strcmp(value, text) == 0;
}

/* It may come from a stranger's checkpoint, and other stages can open files. */
static stk_status take_stages(stk_fitted *fitted, const json_t *root, stki_failure *failure)
{
    json_t *stages = json_object_get(root, STKI_KEY_STAGES);
    json_int_t version = json_integer_value(json_object_get(root, STKI_KEY_VERSION));
    if (version > STKI_PIPELINE_VERSION) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the fitted stages are of version %lld, from a later Stoker than %s",
                         (long long)version, stk_version());
    }
    bool is_sound = version >= 1 && json_is_array(stages) && json_object_size(root) == 2;
    for (size_t index = 0; index < json_array_size(stages); index++) {
        const json_t *stage = json_array_get(stages, index);
        is_sound &= has_text(stage, STKI_KEY_STAGE, "fill_missing") ||
                    has_text(stage, STKI_KEY_STAGE, "standardize") ||
                    has_text(stage, STKI_KEY_STAGE, "one_hot");
    }
    if (!is_sound) {
        return stki_fail(failure, STK_E_INVALID,
                         "fitted stages are a pipeline file with only fill_missing, standardize "
                         "and one_hot");
    }
    return json_array_extend(fitted->stages, stages) == 0 ? stki_fitted_finish(fitted, failure)
                                                          : stki_fail_memory(failure);
}

static stk_status load(const char *json, stk_fitted **fitted, stki_failure *failure)
{
    STKI_TRY(stki_fitted_new(fitted, failure));
    json_t *root;
    STKI_TRY(stki_pipeline_parse(json, strlen(json), &root, failure));
    stk_status status = take_stages(*fitted, root, failure);
    json_decref(root);
    return status;
}

stk_status stk_fitted_from_json(const char *json, stk_fitted **fitted, stk_error **error)
{
    stki_failure failure;
    stk_fitted *made = NULL;
    stk_status status = json && fitted
                            ? load(json, &made, &failure)
                            : stki_fail(&failure, STK_E_INVALID, "the text or the result is NULL");
    if (fitted) {
        *fitted = status == STK_OK ? made : NULL;
    }
    stk_fitted_free(status == STK_OK ? NULL : made);
    return stki_error_hand_over(status, &failure, error);
}

const char *stk_fitted_json(const stk_fitted *fitted)
{
    return fitted ? fitted->file_text : NULL;
}

stk_dataset *stk_ds_apply_fitted(stk_dataset *dataset, const stk_fitted *fitted)
{
    stki_failure failure;
    if (!fitted) {
        stki_failure_set(&failure, STK_E_INVALID, 0, "the fitted stages are NULL");
        return stki_ds_fail(dataset, "apply_fitted", &failure);
    }
    return stk_ds_apply_json(dataset, fitted->stages_text,
                             STK_OPTS(stk_json_opts, .name = "the fitted stages"));
}

/* As in any pipeline file, a number counts as a list of itself. */
static const json_t *number_at(const json_t *stage, const char *key, int64_t index)
{
    const json_t *list = json_object_get(stage, key);
    return json_is_number(list) && index == 0 ? list : json_array_get(list, (size_t)index);
}

int32_t stk_fitted_scale(const stk_fitted *fitted, const char *field, int64_t index, double *mean,
                         double *stddev)
{
    const json_t *shift = NULL;
    const json_t *scale = NULL;
    for (size_t at = 0; fitted && !scale && at < json_array_size(fitted->stages); at++) {
        const json_t *stage = json_array_get(fitted->stages, at);
        if (has_text(stage, STKI_KEY_STAGE, "standardize") && has_text(stage, "field", field)) {
            shift = number_at(stage, "mean", index);
            scale = number_at(stage, "stddev", index);
        }
    }
    if (mean) {
        *mean = scale ? json_number_value(shift) : 0;
    }
    if (stddev) {
        *stddev = scale ? json_number_value(scale) : 1;
    }
    return scale != NULL;
}

static const char *text_at(const stki_texts *texts, int64_t index)
{
    return index >= 0 && index < texts->count ? texts->items[index] : NULL;
}

const char *stk_fitted_note(const stk_fitted *fitted, int64_t index)
{
    return fitted ? text_at(&fitted->notes, index) : NULL;
}

const char *stk_fitted_warning(const stk_fitted *fitted, int64_t index)
{
    return fitted ? text_at(&fitted->warnings, index) : NULL;
}
