/* stk_predictor_open(): the net and the pipeline that a checkpoint describes. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/dataset.h>
#include <stoker/pipeline.h>

#include "lib/base/options.h"
#include "lib/train/trainer/checkpoint.h"
#include "lib/train/trainer/predictor.h"
#include "lib/wording/json_load.h"

enum {
    DEFAULT_BATCH = 64,
    MOST_AXES = 32
};

struct stki_stored_model {
    stk_checkpoint *checkpoint;
    json_t *description; /* which holds the texts below */
    const char *name;
    stk_model_opts opts;
    int64_t shape[MOST_AXES];
    stk_plan_opts plan;
    int64_t batch;
    stk_net *net;
    /* A net that has been replaced by a longer one. Batches were loaded on its stream. */
    stk_net *first_net;
};

static stk_status read_description(stki_stored_model *model, const char *path, json_t **stages,
                                   stki_failure *failure)
{
    const char *text = stk_checkpoint_setting(model->checkpoint, STKI_SETTING_PREDICTOR);
    model->description = text ? stki_json_load(text, strlen(text), 0, NULL) : NULL;
    if (!text || (model->description && !json_object_get(model->description, "stages"))) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s does not describe its model and stages; use stoker-train predict, or "
                         "build them for stk_predictor_create()",
                         path);
    }
    stk_model_opts *opts = &model->opts;
    json_t *shape;
    json_int_t numbers[4];
    if (json_unpack(model->description, "{ss s?s s?s so sI sI sI sI so}", "model", &model->name,
                    "input_field", &opts->input_field, "length_field", &opts->length_field, "shape",
                    &shape, "classes", &numbers[0], "hidden", &numbers[1], "vocabulary",
                    &numbers[2], "flags", &numbers[3], "stages", stages) != 0 ||
        json_array_size(shape) > MOST_AXES) {
        return stki_fail(failure, STK_E_DATA, "%s: cannot read the description of its model", path);
    }
    for (; (size_t)opts->ndim < json_array_size(shape); opts->ndim++) {
        model->shape[opts->ndim] = json_integer_value(json_array_get(shape, (size_t)opts->ndim));
    }
    opts->struct_size = sizeof *opts;
    opts->shape = model->shape;
    opts->classes = numbers[0];
    opts->hidden = numbers[1];
    opts->vocabulary = numbers[2];
    opts->flags = (uint64_t)numbers[3];
    return STK_OK;
}

static stk_status open_net(stki_stored_model *model, stki_failure *failure)
{
    model->net = stk_net_model(model->name, &model->opts);
    /* Planning allocates them, and a damaged description could ask for any number. */
    const stk_layer_info *layer;
    for (int32_t index = 0; (layer = stk_net_layer_at(model->net, index)); index++) {
        if (layer->parameters > model->checkpoint->file.source.info.size) {
            return stki_fail(failure, STK_E_DATA,
                             "%s is too small for the layer %s of the model that it describes",
                             model->checkpoint->path, layer->name);
        }
    }
    stk_status status = stk_net_plan(model->net, model->batch, &model->plan);
    if (status != STK_OK) {
        return stki_fail(failure, status, "%s", stk_net_error(model->net)->message);
    }
    stk_error *error;
    return stk_net_load(model->net, model->checkpoint, NULL, &error) == STK_OK
               ? STK_OK
               : stki_fail_with(failure, error);
}

stk_status stki_stored_model_fit(stki_stored_model *model, const stk_batch *batch, stk_net **net,
                                 stki_failure *failure)
{
    const stk_tensor *tokens = model->opts.length_field ? stk_batch_field(batch, "tokens") : NULL;
    if (!tokens || tokens->ndim != 2 || tokens->shape[1] <= model->shape[0]) {
        return STK_OK;
    }
    model->shape[0] = tokens->shape[1] + tokens->shape[1] / 2;
    if (model->first_net) {
        stk_net_free(model->net);
    } else {
        model->first_net = model->net;
        model->plan.stream = stk_net_stream(model->net);
    }
    stk_status status = open_net(model, failure);
    *net = model->net;
    return status;
}

void stki_stored_model_free(stki_stored_model *model)
{
    if (model) {
        stk_net_free(model->net);
        stk_net_free(model->first_net);
        json_decref(model->description);
        stk_checkpoint_close(model->checkpoint);
        free(model);
    }
}

static stk_status open_batches(const stki_stored_model *model, const char *const *paths,
                               int64_t count, const stk_files_opts *given, const json_t *stages,
                               stk_dataset **batches, stki_failure *failure)
{
    stk_files_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    opts.struct_size = sizeof opts;
    opts.like = opts.like ? opts.like : stk_checkpoint_files(model->checkpoint);
    opts.ignore_labels = 1;
    char *text = json_dumps(stages, JSON_COMPACT);
    if (!text) {
        return stki_fail_memory(failure);
    }
    stk_dataset *samples = stk_from_files(paths, count, &opts);
    if (json_array_size(stages) > 0) {
        samples = stk_ds_apply_json(samples, text,
                                    STK_OPTS(stk_json_opts, .name = "the checkpoint's stages",
                                             .vocab = stk_checkpoint_vocab(model->checkpoint)));
    }
    free(text);
    samples = stk_ds_keep_origins(samples);
    *batches = stk_ds_batch(stk_ds_on_bad_sample(samples, STK_BAD_SKIP, NULL), model->batch,
                            STK_TAIL_KEEP, NULL);
    const stk_error *error = stk_ds_error(*batches);
    return error ? stki_fail(failure, error->status, "%s", error->message) : STK_OK;
}

static stk_status open_all(stk_predictor *predictor, const char *checkpoint,
                           const char *const *paths, int64_t count, const stk_predictor_opts *given,
                           stki_failure *failure)
{
    stk_predictor_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    stki_stored_model *model = predictor->stored = calloc(1, sizeof *model);
    if (!model) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(STKI_LOAD_OPTIONS(&model->plan, opts.plan, failure));
    model->plan.struct_size = sizeof model->plan;
    model->plan.flags |= STK_PLAN_NO_TRAINING;
    model->batch = opts.batch ? opts.batch : DEFAULT_BATCH;
    stk_error *error;
    if (stk_checkpoint_open(checkpoint, &model->checkpoint, &error) != STK_OK) {
        return stki_fail_with(failure, error);
    }
    json_t *stages;
    STKI_TRY(read_description(model, checkpoint, &stages, failure));
    STKI_TRY(open_net(model, failure));
    stk_dataset *batches = NULL;
    stk_status status = open_batches(model, paths, count, opts.files, stages, &batches, failure);
    if (status == STK_OK) {
        status =
            stki_predictor_start(predictor, model->net, model->checkpoint, batches, &opts, failure);
    }
    stk_ds_release(batches);
    return status;
}

stk_status stk_predictor_open(const char *checkpoint, const char *const *paths, int64_t count,
                              const stk_predictor_opts *opts, stk_predictor **predictor,
                              stk_error **error)
{
    stki_failure failure;
    stk_predictor *made = calloc(1, sizeof *made);
    stk_status status = !predictor ? stki_fail(&failure, STK_E_INVALID, "`predictor` is NULL")
                        : made     ? open_all(made, checkpoint, paths, count, opts, &failure)
                                   : stki_fail_memory(&failure);
    return stki_predictor_hand_over(made, status, &failure, predictor, error);
}
