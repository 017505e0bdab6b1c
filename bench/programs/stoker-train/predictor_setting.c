/* The setting from which stk_predictor_open() builds the net and the stages. */
#include <jansson.h>
#include <string.h>

#include "bench/programs/common/json.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/job.h"

#define SETTING_PREDICTOR "predictor"

void predictor_store(setting_list *settings, const train_job *job, const stk_model_opts *input,
                     json_t *stages)
{
    const stk_model_opts opts = model_opts(job, input);
    json_t *shape = cli_need(json_array());
    for (int64_t axis = 0; axis < opts.ndim; axis++) {
        json_array_append_new(shape, json_integer(opts.shape[axis]));
    }
    json_t *root = cli_need(
        json_pack("{ss ss* ss* so sI sI sI sI so*}", "model", model_name(job), "input_field",
                  opts.input_field, "length_field", opts.length_field, "shape", shape, "classes",
                  (json_int_t)opts.classes, "hidden", (json_int_t)opts.hidden, "vocabulary",
                  (json_int_t)opts.vocabulary, "flags", (json_int_t)opts.flags, "stages", stages));
    settings_add(settings, SETTING_PREDICTOR, json_dumps(root, JSON_COMPACT | JSON_ENSURE_ASCII));
    json_decref(root);
}

bool predictor_recall(const stk_checkpoint *checkpoint, stk_model_opts *input,
                      int64_t shape[PREDICTOR_AXES])
{
    const char *text = stk_checkpoint_setting(checkpoint, SETTING_PREDICTOR);
    json_t *root = text ? stki_json_load(text, strlen(text), 0, NULL) : NULL;
    const json_t *axes = json_object_get(root, "shape");
    bool is_sound = json_array_size(axes) > 0 && json_array_size(axes) <= PREDICTOR_AXES;
    if (is_sound) {
        for (input->ndim = 0; (size_t)input->ndim < json_array_size(axes); input->ndim++) {
            shape[input->ndim] = json_integer_value(json_array_get(axes, (size_t)input->ndim));
        }
        input->shape = shape;
        input->vocabulary = json_integer_value(json_object_get(root, "vocabulary"));
    }
    json_decref(root);
    return is_sound;
}
