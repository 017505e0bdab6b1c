/* Planning the convolutions: the timed search, the workspace that all share, and the report. */
#include <stdio.h>

#include <cuda_runtime_api.h>

#include "lib/train/cuda/cuda.h"
#include "lib/train/net/plan.h"

#define DEFAULT_LIMIT (UINT64_C(4) << 30)

enum {
    /* Of the device's free memory, the workspace takes at most a quarter, or half if asked to. */
    DEFAULT_SHARE = 4,
    GIVEN_SHARE = 2,
    ENOUGH_FOR_IM2COL = 256 << 20,
    VERSION_MAJOR = 10000,
    VERSION_MINOR = 100,
    REPORT_SIZE = 512
};

typedef struct planner {
    stk_net *net;
    stki_cuda *cuda;
    size_t limit;
    int convs;
    int refused; /* those that use im2col in any pass */
    char report[REPORT_SIZE];
} planner;

/* Times differ from run to run, so a deterministic net goes by a fixed order. Algorithm 1, a matrix
 * product, leads it: that is deterministic in all three passes. */
static bool is_better(const stki_dnn_trial *trial, const stki_dnn_trial *best, uint64_t plan_flags)
{
    if (!(plan_flags & STK_PLAN_DETERMINISTIC)) {
        return trial->milliseconds < best->milliseconds;
    }
    if (trial->algorithm == best->algorithm) {
        return trial->math > best->math;
    }
    return best->algorithm != 1 && (trial->algorithm == 1 || trial->algorithm < best->algorithm);
}

/* cuDNN may try the default math too, whichever it was asked for, and that allows TF32. Such a time
 * says nothing of a run in f32, so it counts only if the algorithm has no trial in f32. */
static bool speaks_for_f32(const stki_dnn_trial *trial, const stki_dnn_trial *trials, int count)
{
    for (const stki_dnn_trial *other = trials; other < trials + count; other++) {
        if (other->algorithm == trial->algorithm && other->math == STKI_DNN_F32) {
            return trial->math == STKI_DNN_F32;
        }
    }
    return trial->math == STKI_DNN_DEFAULT;
}

stki_dnn_trial stki_dnn_choose(const stki_dnn_trial *trials, int count, uint64_t plan_flags,
                               size_t limit)
{
    bool tf32 = plan_flags & STK_PLAN_TF32;
    stki_dnn_trial best = {0};
    for (const stki_dnn_trial *trial = trials; trial < trials + count; trial++) {
        bool allowed =
            trial->worked && trial->milliseconds >= 0 && trial->bytes <= limit &&
            (tf32 ? trial->math <= STKI_DNN_TENSOR_CORES : speaks_for_f32(trial, trials, count)) &&
            (trial->deterministic || !(plan_flags & STK_PLAN_DETERMINISTIC));
        if (allowed && (!best.worked || is_better(trial, &best, plan_flags))) {
            best = *trial;
        }
    }
    best.math = tf32 ? best.math : STKI_DNN_F32;
    return best;
}

static bool makes(const stki_layer *layer, int part)
{
    return part == STKI_CONV_OUTPUT ||
           (layer->has_backward &&
            (part == STKI_CONV_FILTERS || layer->inputs[0].from->has_gradient));
}

static stki_dnn_trial search_pass(const planner *self, const stki_layer *layer,
                                  const stki_conv_job *job)
{
    stki_dnn *dnn = self->cuda->dnn;
    uint64_t flags = self->net->plan.flags;
    int64_t rows = self->net->info.max_rows;
    stki_dnn_trial trials[STKI_DNN_MOST_TRIALS];
    stki_dnn_math math = flags & STK_PLAN_TF32 ? STKI_DNN_TENSOR_CORES : STKI_DNN_F32;
    int count = stki_dnn_describe(dnn, layer, rows, math) ? stki_dnn_search(dnn, job, trials) : 0;
    /* What counts is the need in the precision that a trial would be run in. */
    for (stki_dnn_trial *trial = trials; trial < trials + count; trial++) {
        stki_dnn_math used = flags & STK_PLAN_TF32 ? trial->math : STKI_DNN_F32;
        size_t bytes = trial->worked && stki_dnn_describe(dnn, layer, rows, used)
                           ? stki_dnn_measure(dnn, job->made, trial->algorithm)
                           : SIZE_MAX;
        trial->bytes = bytes > trial->bytes ? bytes : trial->bytes;
    }
    return stki_dnn_choose(trials, count, flags, job->workspace_bytes);
}

/* With no room for the arrays, the plan fails a little later, and says what it needs in all. */
static void search_layer(const planner *self, const stki_layer *layer, stki_conv_job job)
{
    stk_net *net = self->net;
    const int64_t numbers[] = {stki_cuda_most_numbers(net, layer),
                               stki_cuda_most_numbers(net, layer->inputs[0].from),
                               layer->tensors[STKI_WEIGHT]->count};
    bool has_room = true;
    for (int part = 0; part < STKI_CONV_PARTS; part++) {
        job.arrays[part] = stki_cuda_allocate(net, (size_t)numbers[part] * sizeof(float));
        has_room &= job.arrays[part] != NULL;
    }
    stki_cuda_wait(net);
    for (int part = 0; has_room && part < STKI_CONV_PARTS; part++) {
        job.made = (stki_conv_part)part;
        if (makes(layer, part) && stki_cuda_ok(self->cuda)) {
            self->cuda->states[layer->index].algorithms[part] = search_pass(self, layer, &job);
        }
    }
    for (int part = 0; part < STKI_CONV_PARTS; part++) {
        stki_cuda_release(net, job.arrays[part]);
    }
}

static void search(const planner *self)
{
    stk_net *net = self->net;
    stki_conv_job job = {.workspace = stki_cuda_allocate(net, self->limit)};
    job.workspace_bytes = job.workspace ? self->limit : 0;
    for (int32_t index = 0; index < net->layer_count; index++) {
        if (net->layers[index]->kind == STKI_CONV) {
            search_layer(self, net->layers[index], job);
        }
    }
    stki_cuda_release(net, job.workspace);
}

static stk_status start_dnn(const planner *self, stki_failure *why_not)
{
    stki_cuda *cuda = self->cuda;
    if (self->net->plan.flags & STK_PLAN_BLAS_ONLY) {
        return stki_fail(why_not, STK_E_UNSUPPORTED, "as asked");
    }
    STKI_TRY(stki_dnn_open(&cuda->dnn, why_not));
    STKI_TRY(stki_dnn_start(cuda->dnn, why_not));
    return stki_dnn_use_stream(cuda->dnn, self->net->stream, why_not);
}

/* Sets the layer's method, and widens the workspace for it. */
static stk_status settle_layer(planner *self, stki_layer *layer, stki_failure *failure)
{
    const stki_dnn_trial *chosen = self->cuda->states[layer->index].algorithms;
    /* Any layer may come to need im2col, for a smaller batch. */
    int64_t image_bytes = stki_cuda_im2col_numbers(layer) * (int64_t)sizeof(float);
    int64_t images = stki_clamp(stki_min((int64_t)self->limit, ENOUGH_FOR_IM2COL) / image_bytes, 1,
                                self->net->info.max_rows);
    int64_t bytes = stki_max((int64_t)self->cuda->workspace_bytes, image_bytes);
    char names[STKI_CONV_PARTS][sizeof "cuDNN -2147483648"];
    bool is_refused = false;
    for (int part = 0; part < STKI_CONV_PARTS; part++) {
        if (chosen[part].worked) {
            snprintf(names[part], sizeof *names, "cuDNN %d", chosen[part].algorithm);
            bytes = stki_max(bytes, (int64_t)chosen[part].bytes);
        } else {
            snprintf(names[part], sizeof *names, "%s", makes(layer, part) ? "im2col" : "-");
            is_refused |= makes(layer, part);
        }
    }
    self->cuda->workspace_bytes = (size_t)stki_max(bytes, is_refused ? images * image_bytes : 0);
    self->refused += is_refused;
    layer->info.method =
        stki_arena_format(&self->net->arena, "%s, %s, %s", names[0], names[1], names[2]);
    return layer->info.method ? STK_OK : stki_fail_memory(failure);
}

static stk_status find_limit(planner *self, stki_failure *failure)
{
    size_t free_bytes;
    size_t total_bytes;
    STKI_TRY(stki_device_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure its memory",
                               failure));
    uint64_t given = self->net->plan.workspace_limit;
    size_t wanted = given ? given : DEFAULT_LIMIT;
    size_t room = free_bytes / (given ? GIVEN_SHARE : DEFAULT_SHARE);
    self->limit = wanted < room ? wanted : room;
    return STK_OK;
}

static stk_status plan(planner *self, stki_failure *failure)
{
    stk_net *net = self->net;
    stki_cuda *cuda = self->cuda;
    stki_failure why_not;
    bool has_dnn = start_dnn(self, &why_not) == STK_OK;
    STKI_TRY(find_limit(self, failure));
    if (has_dnn) {
        search(self);
    } else {
        stki_dnn_close(cuda->dnn);
        cuda->dnn = NULL;
    }
    for (int32_t index = 0; index < net->layer_count; index++) {
        if (net->layers[index]->kind == STKI_CONV) {
            STKI_TRY(settle_layer(self, net->layers[index], failure));
        }
    }
    if (has_dnn) {
        int version = stki_dnn_version(cuda->dnn);
        snprintf(self->report, sizeof self->report,
                 "; cuDNN %d.%d, with im2col in %d of %d convolutions", version / VERSION_MAJOR,
                 version % VERSION_MAJOR / VERSION_MINOR, self->refused, self->convs);
    } else {
        snprintf(self->report, sizeof self->report, "; im2col in place of cuDNN: %.400s",
                 why_not.cause);
    }
    net->info.workspace_bytes = cuda->workspace_bytes;
    return stki_plan_allocate(net, (int64_t)cuda->workspace_bytes, "the convolutions",
                              &cuda->workspace, failure);
}

stk_status stki_cuda_plan_convs(stk_net *net, stki_failure *failure)
{
    planner self = {.net = net, .cuda = stki_cuda_of(net)};
    for (int32_t index = 0; index < net->layer_count; index++) {
        self.convs += net->layers[index]->kind == STKI_CONV;
    }
    if (self.convs > 0) {
        STKI_TRY(plan(&self, failure));
    }
    int version = stki_blas_version(self.cuda->blas);
    net->info.kernels = stki_arena_format(
        &net->arena, "cuBLAS %d.%d, %s%s%s", version / VERSION_MAJOR,
        version % VERSION_MAJOR / VERSION_MINOR, net->plan.flags & STK_PLAN_TF32 ? "TF32" : "f32",
        net->plan.flags & STK_PLAN_DETERMINISTIC ? ", deterministic" : "", self.report);
    return net->info.kernels ? STK_OK : stki_fail_memory(failure);
}
