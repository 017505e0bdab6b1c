/* From the flags to a net and its trainer. */
#include <math.h>
#include <stdio.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/job.h"

const char *model_name(const train_job *job)
{
    static const char *const names[] = {"",          "mlp",      "smallnet", "alexnet",
                                        "googlenet", "resnet18", "lstm",     "lstm-lm"};
    return names[job->model];
}

const char *task_name(const train_job *job)
{
    static const char *const names[] = {"", "classes", "regression", "multi-label", "next-token"};
    return names[job->task];
}

stk_model_opts model_opts(const train_job *job, const stk_model_opts *input)
{
    stk_model_opts opts = *input;
    opts.classes = job->class_count;
    opts.hidden = job->hidden;
    opts.vocabulary = job->model == MODEL_LSTM_LM ? job->class_count : opts.vocabulary;
    opts.flags |= (job->task == TASK_REGRESSION ? STK_MODEL_REGRESSION : 0) |
                  (job->task == TASK_MULTI_LABEL ? STK_MODEL_MULTI_LABEL : 0);
    return opts;
}

bool model_may_use_gpu(int32_t index)
{
    int32_t count;
    if (stk_cuda_device_count(&count, NULL) != STK_OK) {
        return false;
    }
    stk_net *net = stk_net_new();
    stk_net_input(net, "probe", 0, NULL, NULL);
    bool works = stk_net_plan(net, 1,
                              STK_OPTS(stk_plan_opts, .flags = STK_PLAN_NO_TRAINING,
                                       .device = STK_DEVICE_CUDA, .device_index = index,
                                       .workspace_limit = 1)) == STK_OK;
    if (!works) {
        cli_warn("the GPU is not used: %s", stk_net_error(net)->message);
    }
    stk_net_free(net);
    return works;
}

static stk_plan_opts plan_of(const train_job *job, uint64_t flags)
{
    stk_iter_opts batches = {0};
    consumer_set_device(job->consumer, &batches);
    if (batches.device == STK_DEVICE_CUDA) {
        flags |= (job->tf32 ? STK_PLAN_TF32 : 0) | (job->no_cudnn ? STK_PLAN_BLAS_ONLY : 0) |
                 (job->deterministic ? STK_PLAN_DETERMINISTIC : 0) |
                 (job->no_graphs ? STK_PLAN_NO_GRAPHS : 0);
    }
    return (stk_plan_opts){
        .struct_size = sizeof(stk_plan_opts),
        .seed = job->data.seed,
        .flags = flags,
        .threads = job->threads,
        .device = batches.device,
        .device_index = batches.device_index,
        .stream = consumer_stream(job->consumer),
        .workspace_limit = (uint64_t)job->workspace,
    };
}

int model_open(const train_job *job, const stk_model_opts *opts, uint64_t plan_flags, stk_net **net)
{
    const stk_model_opts sized = model_opts(job, opts);
    *net = stk_net_model(model_name(job), &sized);
    const stk_plan_opts plan = plan_of(job, plan_flags);
    stk_status status = stk_net_plan(*net, job->data.batch, &plan);
    if (status == STK_OK) {
        return 0;
    }
    return (status == STK_E_INVALID ? cli_fail_usage : cli_fail)("%s: %s", model_name(job),
                                                                 stk_net_error(*net)->message);
}

int model_open_trainer(const train_job *job, stk_net *net, stk_trainer **trainer)
{
    const stk_trainer_opts opts = {
        .struct_size = sizeof opts,
        .solver = job->solver,
        .schedule = job->schedule,
        .rate = fmax(job->rate, 0),
        .momentum = job->momentum == 0 ? STK_NO_MOMENTUM : fmax(job->momentum, 0),
        .weight_decay = fmax(job->weight_decay, 0),
        .clip_norm = fmax(job->clip, 0),
        .clip_value = fmax(job->clip_value, 0),
        .accumulate = job->accumulate,
        .warmup_updates = job->warmup,
        .schedule_updates = job->schedule_updates,
    };
    stk_error *error;
    stk_status status = stk_trainer_create(net, &opts, trainer, &error);
    if (status == STK_OK && job->rate == 0) {
        status = stk_trainer_set_rate(*trainer, 0, &error);
    }
    if (status == STK_E_INVALID) {
        cli_fail_usage("%s", error->message);
        stk_error_free(error);
        return EXIT_USAGE;
    }
    return status == STK_OK ? 0 : recipe_fail(error);
}

int64_t model_stored_classes(const train_job *job, const stk_checkpoint *checkpoint)
{
    stk_net *net = stk_net_model(model_name(job), NULL);
    const stk_layer_info *last = stk_net_layer_at(net, stk_net_output(net));
    char name[64];
    snprintf(name, sizeof name, "%s.weight", last ? last->name : "");
    stk_net_free(net);
    const int64_t *shape;
    return stk_checkpoint_shape(checkpoint, name, &shape) > 0 ? shape[0] : 0;
}

void model_print(const train_job *job, const stk_net *net)
{
    const stk_net_info *info = stk_net_describe(net);
    static const char *const nouns[] = {"class", "class", "target", "label", "token"};
    const int64_t *shape;
    int32_t ndim = stk_net_shape(net, stk_net_output(net), &shape);
    report_line(
        "model", "%s: %s parameters, %s; on %s (%s)", model_name(job),
        cli_count((double)info->parameters).text,
        cli_counted(shape[ndim - 1], nouns[job->task], job->task > TASK_CLASSES ? "s" : "es").text,
        info->device == STK_DEVICE_CUDA ? consumer_device(job->consumer) : "the CPU",
        info->kernels);
}
