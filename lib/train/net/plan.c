/* Planning: fuses layers, finds out which gradients are needed, and takes the memory. */
#include "lib/train/net/plan.h"
#include "lib/base/budget.h"

#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "lib/train/net/graph.h"

enum {
    MOST_THREADS = 1024,
    KNOWN_FLAGS = STK_PLAN_NO_TRAINING | STK_PLAN_TIME_LAYERS | STK_PLAN_BLAS_ONLY | STK_PLAN_TF32 |
                  STK_PLAN_DETERMINISTIC | STK_PLAN_NO_GRAPHS
};

static stk_status read_options(stk_net *net, int64_t max_rows, const stk_plan_opts *opts,
                               stki_failure *failure)
{
    stk_plan_opts *plan = &net->plan;
    STKI_TRY(STKI_LOAD_OPTIONS(plan, opts, failure));
    if (plan->flags & ~(uint64_t)KNOWN_FLAGS) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags 0x%" PRIx64, plan->flags);
    }
    if (plan->threads < 0 || plan->threads > MOST_THREADS) {
        return stki_fail(failure, STK_E_INVALID, "the threads must be from 1 to %d, not %d",
                         MOST_THREADS, plan->threads);
    }
    if (plan->device != STK_DEVICE_HOST && plan->device != STK_DEVICE_CUDA) {
        return stki_fail(failure, STK_E_INVALID,
                         "the device must be STK_DEVICE_HOST or STK_DEVICE_CUDA");
    }
    if (plan->device_index < 0 ||
        plan->device_index > (plan->device == STK_DEVICE_CUDA ? INT32_MAX : 0)) {
        return stki_fail(failure, STK_E_INVALID, "there is no device %" PRId64, plan->device_index);
    }
    if (net->layer_count == 0) {
        return stki_fail(failure, STK_E_INVALID, "the net has no layers");
    }
    if (stki_plan_trains(net) && stk_net_output(net) == STK_NO_VALUE) {
        return stki_fail(failure, STK_E_INVALID,
                         "the net has no loss: add one, or plan with STK_PLAN_NO_TRAINING");
    }
    int64_t pixels = 1;
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_shape *shape = &net->layers[index]->shape;
        pixels = stki_max(pixels, shape->height * shape->width);
    }
    if (max_rows < 1 || max_rows > STKI_LARGEST_SIDE / pixels) {
        return stki_fail(failure, STK_E_INVALID,
                         "the rows of a batch must be from 1 to %" PRId64 ", not %" PRId64,
                         STKI_LARGEST_SIDE / pixels, max_rows);
    }
    net->info.max_rows = max_rows;
    net->info.threads =
        plan->threads ? plan->threads : (int32_t)stki_min(stk_cpu_budget(), MOST_THREADS);
    net->info.device = plan->device;
    net->is_timing = plan->flags & STK_PLAN_TIME_LAYERS;
    return STK_OK;
}

static int64_t count_users(const stk_net *net, const stki_layer *layer)
{
    int64_t users = 0;
    for (int32_t index = layer->index + 1; index < net->layer_count; index++) {
        for (int32_t place = 0; place < net->layers[index]->input_count; place++) {
            users += net->layers[index]->inputs[place].from == layer;
        }
    }
    return users;
}

/* Whether nothing but its one user sees the layer's plain output. */
static bool is_private(const stk_net *net, const stki_layer *layer)
{
    return !layer->applies_relu && !layer->kept && count_users(net, layer) == 1;
}

static bool can_apply_relu(const stk_net *net, const stki_layer *layer)
{
    bool able = layer->kind == STKI_CONV || layer->kind == STKI_LINEAR ||
                layer->kind == STKI_BATCH_NORM || layer->kind == STKI_ADD;
    return able && is_private(net, layer);
}

/* A fused ReLU costs neither a pass over memory nor an output. Its users take the layer before it
 * as their input instead. */
static void fuse_relus(stk_net *net)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        for (int32_t place = 0; place < layer->input_count; place++) {
            stki_edge *edge = &layer->inputs[place];
            edge->from = edge->from->fused ? edge->from->inputs[0].from : edge->from;
        }
        if (layer->kind == STKI_RELU && can_apply_relu(net, layer->inputs[0].from)) {
            layer->fused = true;
            layer->inputs[0].from->applies_relu = true;
            layer->inputs[0].from->kept = layer->kept;
        }
    }
}

/* The scores of a whole vocabulary at every step would be by far the largest value. */
static void fuse_token_loss(stk_net *net)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *loss = net->layers[index];
        stki_layer *scores = loss->kind == STKI_TOKEN_LOSS ? loss->inputs[0].from : NULL;
        if (scores && scores->kind == STKI_LINEAR && is_private(net, scores)) {
            scores->applied_loss = loss;
        }
    }
}

/* A value gets a gradient if it depends on something that wants one, and a loss depends on it. */
static void trace_gradients(stk_net *net)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        layer->wants_gradient = layer->input_count == 0 ? layer->kept : layer->info.parameters > 0;
        for (int32_t place = 0; place < layer->input_count; place++) {
            layer->wants_gradient |= layer->inputs[place].from->wants_gradient;
        }
    }
    for (int32_t index = net->layer_count - 1; index >= 0; index--) {
        stki_layer *layer = net->layers[index];
        layer->has_backward = layer->input_count > 0 && layer->wants_gradient &&
                              (layer->has_gradient || stki_is_loss(layer));
        for (int32_t place = 0; layer->has_backward && place < layer->input_count; place++) {
            stki_edge *edge = &layer->inputs[place];
            edge->accumulates = edge->from->has_gradient;
            edge->from->has_gradient = edge->from->wants_gradient;
        }
    }
}

static stk_status prepare_packings(stk_net *net, stki_failure *failure)
{
    size_t rows = (size_t)net->info.max_rows;
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        stki_packing *packing = layer->shape.packing;
        if (!packing || layer->input_count > 0) {
            continue;
        }
        size_t steps = (size_t)layer->shape.height + 1;
        packing->starts = stki_arena_zeroed(&net->arena, steps + 2 * rows, sizeof(int64_t));
        if (!packing->starts) {
            return stki_fail_memory(failure);
        }
        packing->rows = packing->starts + steps;
        packing->lengths = packing->rows + rows;
        if (layer->fields[STKI_FIELD_SEGMENTS].name) {
            packing->resets = stki_arena_zeroed(&net->arena, rows * steps, sizeof(bool));
            if (!packing->resets) {
                return stki_fail_memory(failure);
            }
        }
    }
    return STK_OK;
}

stk_status stki_plan_allocate(stk_net *net, int64_t bytes, const char *purpose, void **memory,
                              stki_failure *failure)
{
    *memory = net->backend->allocate(net, (size_t)bytes);
    if (!*memory && net->plan.device == STK_DEVICE_CUDA) {
        STKI_TRY(stki_net_check(net, failure));
        int64_t numbers = net->buffers.count + net->parameters.count * (1 + stki_plan_trains(net));
        double tensors = net->values ? 0 : (double)numbers * sizeof(float);
        return stki_fail(failure, STK_E_NOMEM,
                         "out of device memory: %s need %.1f MB at a batch of %" PRId64
                         ", and the net at least %.1f MB in all",
                         purpose, (double)bytes / 1e6, net->info.max_rows,
                         ((double)net->info.peak_bytes + (double)bytes + tensors) / 1e6);
    }
    if (!*memory) {
        return stki_fail(failure, STK_E_NOMEM,
                         "out of memory: %s need %.1f MB at a batch of %" PRId64
                         "; the net has %.1f MB "
                         "already, and the machine or its cgroup allows %.1f MB",
                         purpose, (double)bytes / 1e6, net->info.max_rows,
                         (double)net->info.peak_bytes / 1e6, (double)stki_memory_budget() / 1e6);
    }
    net->info.peak_bytes += (uint64_t)bytes;
    return STK_OK;
}

static stk_status plan(stk_net *net, int64_t max_rows, const stk_plan_opts *opts,
                       stki_failure *failure)
{
    STKI_TRY(read_options(net, max_rows, opts, failure));
    fuse_relus(net);
    fuse_token_loss(net);
    if (stki_plan_trains(net)) {
        trace_gradients(net);
    }
    net->backend = net->plan.device == STK_DEVICE_CUDA ? &stki_cuda_backend : &stki_cpu_backend;
    STKI_TRY(net->backend->open(net, failure));
    STKI_TRY(stki_plan_values(net, failure));
    STKI_TRY(prepare_packings(net, failure));
    return stki_plan_tensors(net, failure);
}

stk_status stk_net_plan(stk_net *net, int64_t max_rows, const stk_plan_opts *opts)
{
    stki_failure failure;
    if (net->phase != STKI_BUILDING) {
        (void)stki_fail(&failure, STK_E_INVALID, "the net is planned already");
        return stki_net_report(net, NULL, &failure);
    }
    if (plan(net, max_rows, opts, &failure) != STK_OK) {
        stki_plan_release(net);
        return stki_net_report(net, NULL, &failure);
    }
    net->phase = STKI_PLANNED;
    return STK_OK;
}

void stki_plan_release(stk_net *net)
{
    if (!net->backend) {
        return;
    }
    net->backend->release(net, net->parameters.tensor.data);
    net->backend->release(net, net->gradients.tensor.data);
    net->backend->release(net, net->buffers.tensor.data);
    net->backend->release(net, net->values);
    net->backend->close(net);
    net->backend = NULL;
}

void stk_net_set_threads(stk_net *net, int32_t threads)
{
    if (net->backend && net->backend->set_threads) {
        net->backend->set_threads(net, threads);
    }
}
