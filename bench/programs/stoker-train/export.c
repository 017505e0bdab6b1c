/* `export`: the weights alone, as the state_dict of a PyTorch module. */
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/stored.h"

/* The input that the checkpoint's tensors fit. No tensor of these models depends on more. */
static stk_model_opts find_input(const stk_checkpoint *checkpoint, const train_job *job,
                                 int64_t shape[PREDICTOR_AXES])
{
    stk_model_opts input = {.struct_size = sizeof input};
    if (predictor_recall(checkpoint, &input, shape)) {
        return input;
    }
    const int64_t *stored;
    if (stk_checkpoint_shape(checkpoint, "embedding.weight", &stored) == 2) {
        input.vocabulary = stored[0];
    } else if (job->model == MODEL_MLP &&
               stk_checkpoint_shape(checkpoint, "fc1.weight", &stored) == 2) {
        input.shape = &stored[1];
        input.ndim = 1;
    } else if (job->data.size && stk_checkpoint_shape(checkpoint, "conv1.weight", &stored) == 4) {
        memcpy(shape, (const int64_t[]){stored[1], job->data.size, job->data.size},
               3 * sizeof *shape);
        input.shape = shape;
        input.ndim = 3;
    }
    return input;
}

/* The last layer takes over the undoing of the targets' standardisation. */
static void restore_units(stk_net *net, const stk_fitted *targets)
{
    char name[64];
    const char *layer = stk_net_layer_at(net, stk_net_output(net))->name;
    snprintf(name, sizeof name, "%s.weight", layer);
    const stk_tensor *weight = stk_net_tensor(net, name);
    snprintf(name, sizeof name, "%s.bias", layer);
    float *biases = stk_net_tensor(net, name)->data;
    for (int64_t output = 0; output < weight->shape[0]; output++) {
        double mean;
        double unit;
        stk_fitted_scale(targets, "label", output, &mean, &unit);
        float *row = (float *)weight->data + output * weight->shape[1];
        for (int64_t at = 0; at < weight->shape[1]; at++) {
            row[at] = (float)(row[at] * unit);
        }
        biases[output] = (float)(biases[output] * unit + mean);
    }
}

static int write_weights(const train_job *job, stk_net *net)
{
    if (job->targets) {
        restore_units(net, job->targets);
    }
    if (job->features) {
        cli_warn("the net takes prepared features; the checkpoint's metadata has the stages, as "
                 "stoker.setting." SETTING_FEATURES);
    }
    if (job->model == MODEL_LSTM) {
        cli_warn(
            "lstm has peepholes, which PyTorch's nn.LSTM lacks, so it needs a cell of its own");
    }
    stk_error *error;
    if (stk_net_export(net, job->output, NULL, &error) != STK_OK) {
        return recipe_fail(error);
    }
    if (job->json) {
        json_writer json = {.stream = stdout};
        json_open(&json, NULL, '{');
        json_put_string(&json, "model", model_name(job));
        json_put_string(&json, "weights", job->weights);
        json_put_string(&json, "output", job->output);
        report_json_warnings(&json);
        json_close(&json);
    } else {
        model_print(job, net);
        report_line("exported", "%s to %s", job->weights, job->output);
    }
    return 0;
}

int command_export(train_job *job)
{
    stored_model model = {0};
    int64_t shape[PREDICTOR_AXES];
    int status = stored_open_checkpoint(&model, job);
    if (status == 0) {
        const stk_model_opts input = find_input(model.checkpoint, job, shape);
        job->data.batch = 1;
        status = stored_open_net(&model, job, &input);
    }
    status = status ? status : write_weights(job, model.net);
    stored_close(&model);
    return status;
}
