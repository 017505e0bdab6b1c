/* `time`: training steps on one batch of random numbers, in the published benchmarks' shapes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/stoker-train/job.h"
#include "bench/programs/stoker-train/samples.h"

static const double DEFAULT_SECONDS = 3;
/* The one batch would soon be learned by heart, and gradients of zero are not typical. */
static const double DEFAULT_RATE = 1e-6;

enum {
    /* On a GPU, the second step captures the graphs and the third loads them. */
    GPU_WARM_STEPS = 3,
    GPU_TIMED_STEPS = 5
};

typedef struct random_rows {
    int64_t count;
    int64_t vocabulary; /* 0 for numbers */
    int64_t classes;
    int task;
} random_rows;

/* Means of a step, in milliseconds. */
typedef struct step_times {
    int64_t steps;
    int64_t timed_steps; /* those in which the layers were timed */
    double step;
    double forward;
    double backward;
    double update;
} step_times;

static stk_status make_row(stk_call *call, void *user, int64_t record)
{
    (void)record;
    const random_rows *rows = user;
    void *values = stk_call_output(call, 0, NULL);
    void *label = stk_call_output(call, 1, NULL);
    if (!values || !label) {
        return STK_E_NOMEM;
    }
    for (int64_t at = 0; at < rows->count; at++) {
        if (rows->vocabulary) {
            ((int32_t *)values)[at] = (int32_t)(stk_call_random(call) % (uint64_t)rows->vocabulary);
        } else {
            ((float *)values)[at] = (float)(2 * stk_call_uniform(call) - 1);
        }
    }
    bool has_classes = rows->task == TASK_CLASSES || rows->task == TASK_NEXT_TOKEN;
    int64_t count = rows->task == TASK_NEXT_TOKEN ? rows->count : has_classes ? 1 : rows->classes;
    for (int64_t at = 0; at < count; at++) {
        if (has_classes) {
            ((int64_t *)label)[at] = (int64_t)(stk_call_random(call) % (uint64_t)rows->classes);
        } else {
            ((float *)label)[at] = (float)(stk_call_random(call) % 2);
        }
    }
    return STK_OK;
}

/* Consumes `dataset`. */
static int first_batch(const train_job *job, stk_dataset *dataset, stk_batch **batch)
{
    stk_iter_opts opts = {sizeof opts, .seed = job->data.seed, .threads = STK_THREADS_INLINE};
    consumer_set_device(job->consumer, &opts);
    stk_iter *iter = stk_iter_open(dataset, &opts);
    stk_ds_release(dataset);
    stk_status result = stk_iter_next(iter, batch);
    int status = result == STK_OK
                     ? 0
                     : cli_fail("%s", result == STK_END ? "the pipeline has no batch"
                                                        : stk_iter_error(iter)->message);
    stk_iter_close(iter);
    return status;
}

static int make_batch(const train_job *job, stk_net *net, stk_batch **batch)
{
    const stk_layer_info *input = stk_net_layer_at(net, 0);
    bool has_tokens = job->model == MODEL_LSTM || job->model == MODEL_LSTM_LM;
    const stk_field data = {sizeof data, input->name, input->shape,
                            has_tokens ? 1 : (int32_t)input->ndim,
                            .dtype = has_tokens ? STK_I32 : STK_F32};
    const stk_layer_info *output = stk_net_layer_at(net, stk_net_output(net));
    bool by_step = job->task == TASK_NEXT_TOKEN;
    const stk_field label = {sizeof label, by_step ? "targets" : "label", output->shape,
                             job->task != TASK_CLASSES,
                             .dtype = by_step || job->task == TASK_CLASSES ? STK_I64 : STK_F32};
    random_rows rows = {1, has_tokens ? stk_net_tensor_at(net, 0)->shape[0] : 0,
                        output->shape[output->ndim - 1], job->task};
    for (int32_t axis = 0; axis < data.ndim; axis++) {
        rows.count *= data.shape[axis];
    }
    stk_dataset *dataset =
        stk_from_callback((const stk_field *const[]){&data, &label, NULL}, job->data.batch,
                          make_row, &rows, STK_OPTS(stk_fn_opts, .flags = STK_FN_RANDOM));
    return first_batch(job, stk_ds_batch(dataset, job->data.batch, STK_TAIL_KEEP, NULL), batch);
}

static bool goes_on(const train_job *job, int64_t steps, double elapsed)
{
    return !cli_is_interrupted() &&
           (job->data.steps > 0 ? steps < job->data.steps : elapsed < DEFAULT_SECONDS);
}

static int run_steps(stk_trainer *trainer, const stk_batch *batch, int64_t steps)
{
    stk_error *error;
    for (int64_t step = 0; step < steps; step++) {
        if (stk_trainer_step(trainer, batch, &error) != STK_OK) {
            return recipe_fail(error);
        }
    }
    return stk_trainer_wait(trainer, &error) == STK_OK ? 0 : recipe_fail(error);
}

/* Timing the layers slows a GPU, so there it takes steps of its own, after the others. */
static int measure(const train_job *job, stk_net *net, stk_trainer *trainer, const stk_batch *batch,
                   step_times *times)
{
    stk_error *error;
    bool is_on_gpu = stk_net_describe(net)->device == STK_DEVICE_CUDA;
    stk_net_set_timing(net, !is_on_gpu);
    /* The first step touches all memory for the first time. */
    int status = run_steps(trainer, batch, is_on_gpu ? GPU_WARM_STEPS : 1);
    if (status != 0) {
        return status;
    }
    stk_progress before = *stk_trainer_progress(trainer);
    stk_net_reset_times(net);
    cli_catch_interrupts();
    double started = cli_now();
    double elapsed;
    do {
        if (stk_trainer_step(trainer, batch, &error) != STK_OK) {
            return recipe_fail(error);
        }
        times->steps++;
        elapsed = cli_now() - started;
        if (cli_progress_due(started + elapsed)) {
            double share = job->data.steps > 0 ? (double)times->steps / (double)job->data.steps
                                               : elapsed / DEFAULT_SECONDS;
            cli_progress(share < 1 ? share : 1, elapsed, "step %" PRId64, times->steps);
        }
    } while (goes_on(job, times->steps, elapsed));
    status = run_steps(trainer, batch, 0);
    times->step = 1000 * (cli_now() - started) / (double)times->steps;
    cli_progress_clear();
    times->timed_steps = is_on_gpu ? GPU_TIMED_STEPS : times->steps;
    if (status == 0 && is_on_gpu) {
        before = *stk_trainer_progress(trainer);
        stk_net_set_timing(net, true);
        status = run_steps(trainer, batch, times->timed_steps);
    }
    const stk_progress *after = stk_trainer_progress(trainer);
    double scale = 1000 / (double)times->timed_steps;
    times->forward = scale * (after->forward_seconds - before.forward_seconds);
    times->backward = scale * (after->backward_seconds - before.backward_seconds);
    times->update = scale * (after->update_seconds - before.update_seconds);
    return status;
}

static void print_json(const train_job *job, stk_net *net, const step_times *times, uint64_t bytes)
{
    const stk_net_info *info = stk_net_describe(net);
    json_writer json = {.stream = stdout};
    json_open(&json, NULL, '{');
    report_json_warnings(&json);
    json_put_string(&json, "model", model_name(job));
    json_put_string(&json, "solver", stk_solver_name(job->solver));
    json_put_string(&json, "device", consumer_device(job->consumer));
    json_put_string(&json, "kernels", info->kernels);
    json_put_integer(&json, "threads", job->threads);
    json_put_integer(&json, "batch", job->data.batch);
    json_put_integer(&json, "steps", times->steps);
    json_put_number(&json, "step_ms", times->step);
    json_put_number(&json, "forward_ms", times->forward);
    json_put_number(&json, "backward_ms", times->backward);
    json_put_number(&json, "update_ms", times->update);
    json_put_integer(&json, "parameters", info->parameters);
    json_put_integer(&json, "peak_bytes", (int64_t)bytes);
    json_put_integer(&json, "workspace_bytes", (int64_t)info->workspace_bytes);
    json_put_integer(&json, "graph_launches", info->graph_launches);
    json_put_integer(&json, "peak_rss_bytes", cli_peak_memory());
    json_open(&json, "layers", '[');
    for (int32_t index = 0; index < stk_net_layer_count(net); index++) {
        const stk_layer_info *layer = stk_net_layer_at(net, index);
        json_open(&json, NULL, '{');
        json_put_string(&json, "name", layer->name);
        json_put_string(&json, "kind", layer->kind);
        json_put_string(&json, "method", layer->method);
        json_open(&json, "shape", '[');
        for (int64_t axis = 0; axis < layer->ndim; axis++) {
            json_put_integer(&json, NULL, layer->shape[axis]);
        }
        json_close(&json);
        json_put_integer(&json, "parameters", layer->parameters);
        json_put_number(&json, "forward_ms",
                        1000 * layer->forward_seconds / (double)times->timed_steps);
        json_put_number(&json, "backward_ms",
                        1000 * layer->backward_seconds / (double)times->timed_steps);
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
}

static void print_layer(const stk_layer_info *layer, int name_width, const step_times *times)
{
    char shape[64] = "";
    for (int64_t axis = 0; axis < layer->ndim; axis++) {
        size_t used = strlen(shape);
        snprintf(shape + used, sizeof shape - used, "%s%" PRId64, axis > 0 ? "x" : "",
                 layer->shape[axis]);
    }
    double forward = 1000 * layer->forward_seconds / (double)times->timed_steps;
    double backward = 1000 * layer->backward_seconds / (double)times->timed_steps;
    printf("%-*s %-13s %-11s %10s %9.2f %9.2f %5.1f%%%s%s\n", name_width, layer->name, layer->kind,
           shape, layer->parameters ? cli_count((double)layer->parameters).text : "", forward,
           backward, 100 * (forward + backward) / times->step, layer->method ? "  " : "",
           layer->method ? layer->method : "");
}

static void print_table(const train_job *job, stk_net *net, const step_times *times, uint64_t bytes)
{
    int name_width = (int)strlen("layer");
    for (int32_t index = 0; index < stk_net_layer_count(net); index++) {
        int width = (int)strlen(stk_net_layer_at(net, index)->name);
        name_width = width > name_width ? width : name_width;
    }
    printf("%s%-*s %-13s %-11s %10s %9s %9s %6s%s\n", cli_styled(stdout, STYLE_BOLD), name_width,
           "layer", "kind", "output", "parameters", "fwd ms", "back ms", "share",
           cli_styled(stdout, STYLE_PLAIN));
    for (int32_t index = 0; index < stk_net_layer_count(net); index++) {
        print_layer(stk_net_layer_at(net, index), name_width, times);
    }
    putchar('\n');
    model_print(job, net);
    report_line("measured", "%s steps at batch %" PRId64 ", with %s; threads: %d",
                cli_count((double)times->steps).text, job->data.batch, stk_solver_name(job->solver),
                job->threads);
    report_line("memory", "%s, the solver's included", cli_bytes((double)bytes).text);
    report_line("step", "%.2f ms: forward %.2f, backward %.2f, update %.2f; %s samples/s",
                times->step, times->forward, times->backward, times->update,
                cli_count(1000 * (double)job->data.batch / times->step).text);
}

static int open_pipeline(sample_set *set, train_job *job, stk_model_opts *input)
{
    int status = samples_open(set, job, job->class_count);
    if (job->class_count == 0) {
        bool has_few = job->task == TASK_CLASSES && set->class_count < FEWEST_CLASSES;
        job->class_count = has_few ? FEWEST_CLASSES : set->class_count;
    }
    return status ? status : samples_describe(set, job, input);
}

int command_time(train_job *job)
{
    stk_net *net = NULL;
    stk_trainer *trainer = NULL;
    stk_batch *batch = NULL;
    step_times times = {0};
    job->solver = job->solver ? job->solver : STK_SOLVER_SGD;
    job->rate = job->rate < 0 ? DEFAULT_RATE : job->rate;
    stk_model_opts input = {.struct_size = sizeof input};
    sample_set set = {.flags = job->data};
    int status = job->data.file ? open_pipeline(&set, job, &input) : 0;
    job->task = job->model == MODEL_LSTM_LM ? TASK_NEXT_TOKEN
                : job->task                 ? job->task
                                            : TASK_CLASSES;
    if (!job->data.file && job->data.max_length) {
        input.shape = &job->data.max_length;
        input.ndim = 1;
    }
    status = status ? status : model_open(job, &input, STK_PLAN_TIME_LAYERS, &net);
    status = status ? status : model_open_trainer(job, net, &trainer);
    if (status == 0) {
        status = job->data.file ? first_batch(job, stk_ds_ref(set.batches), &batch)
                                : make_batch(job, net, &batch);
    }
    status = status ? status : measure(job, net, trainer, batch, &times);
    if (status == 0) {
        uint64_t bytes =
            stk_net_describe(net)->peak_bytes + stk_trainer_progress(trainer)->state_bytes;
        (job->json ? print_json : print_table)(job, net, &times, bytes);
    }
    stk_batch_release(batch);
    stk_trainer_free(trainer);
    stk_net_free(net);
    samples_close(&set);
    return status == 0 && cli_is_interrupted() ? EXIT_INTERRUPTED : status;
}
