/* The forward and backward passes, and reading what they leave. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/train/net/bind.h"
#include "lib/train/net/graph.h"
#include "lib/train/net/plan.h"

/* Returns from the calling function with a report of a wrong call. */
#define REFUSE(net, layer_name, ...)                                                               \
    do {                                                                                           \
        stki_failure refusal;                                                                      \
        (void)stki_fail(&refusal, STK_E_INVALID, __VA_ARGS__);                                     \
        return stki_net_report((net), (layer_name), &refusal);                                     \
    } while (0)

static stk_status begin_call(stk_net *net)
{
    if (net->phase < STKI_PLANNED) {
        REFUSE(net, NULL, "the net must be planned before it runs");
    }
    stk_error_free(net->error);
    net->error = NULL;
    return STK_OK;
}

/* A layer has none if there are no rows, or if all its sequences are empty. */
static bool has_work(const stk_net *net, const stki_layer *layer)
{
    return net->rows > 0 && (!layer->shape.packing || layer->shape.packing->longest > 0);
}

static bool runs_forward(const stk_net *net, const stki_layer *layer)
{
    return net->rows > 0 && !layer->fused &&
           !(stki_is_loss(layer) && net->mode == STK_PASS_PREDICT);
}

static void run_layer(stk_net *net, const stki_layer *layer,
                      void (*pass)(stk_net *, const stki_layer *), double *seconds)
{
    bool timed = net->is_timing && !net->backend->run_pass;
    int64_t start = timed ? stki_now_ns() : 0;
    pass(net, layer);
    if (timed) {
        *seconds += stki_seconds(stki_now_ns() - start);
    }
}

static stk_status check_device(stk_net *net)
{
    stki_failure failure;
    return stki_net_check(net, &failure) == STK_OK ? STK_OK : stki_net_report(net, NULL, &failure);
}

static stk_status run_pass(stk_net *net, const stki_walk *walk)
{
    (net->backend->run_pass ? net->backend->run_pass : walk->run)(net, walk);
    return check_device(net);
}

static void walk_forward(stk_net *net, const stki_walk *walk)
{
    (void)walk;
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        if (runs_forward(net, layer) && has_work(net, layer)) {
            run_layer(net, layer, net->backend->forward, &layer->info.forward_seconds);
        }
    }
}

static stk_status check_request(stk_net *net, int64_t rows, int32_t mode, const stk_pass_opts *opts)
{
    stki_failure failure;
    if (STKI_LOAD_OPTIONS(&net->pass, opts, &failure) != STK_OK) {
        return stki_net_report(net, NULL, &failure);
    }
    if (mode < STK_PASS_TRAIN || mode > STK_PASS_PREDICT) {
        REFUSE(net, NULL, "the mode must be a STK_PASS_*, not %d", mode);
    }
    if (mode == STK_PASS_TRAIN && !stki_plan_trains(net)) {
        REFUSE(net, NULL, "the net was planned with STK_PLAN_NO_TRAINING");
    }
    if (rows < 0 || rows > net->info.max_rows) {
        REFUSE(net, NULL, "the batch has %" PRId64 " rows, but the net was planned for %" PRId64,
               rows, net->info.max_rows);
    }
    net->pass.row_stride += net->pass.row_stride == 0;
    net->rows = rows;
    net->mode = mode;
    return STK_OK;
}

/* A token loss counts its targets itself. */
static bool counts_tokens(const stk_net *net)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        if (net->layers[index]->kind == STKI_TOKEN_LOSS) {
            return net->mode != STK_PASS_PREDICT;
        }
    }
    return false;
}

static stk_status forward(stk_net *net, const stki_feed *feed, int64_t rows, int32_t mode,
                          const stk_pass_opts *opts)
{
    STKI_TRY(begin_call(net));
    net->phase = STKI_PLANNED;
    net->result = (stk_net_result){.struct_size = sizeof net->result};
    net->awaits_result = false;
    if (!feed->batch && !feed->tensors) {
        REFUSE(net, NULL, "the batch is NULL");
    }
    STKI_TRY(check_request(net, rows, mode, opts));
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        stki_failure failure;
        if (runs_forward(net, layer) && (stki_bind(net, layer, feed, &failure) != STK_OK ||
                                         net->backend->check(net, layer, &failure) != STK_OK)) {
            return stki_net_report(net, layer->info.name, &failure);
        }
    }
    net->result.rows = counts_tokens(net) ? 0 : rows;
    STKI_TRY(run_pass(net, &(stki_walk){.run = walk_forward}));
    net->awaits_result = net->backend->await_result != NULL;
    net->phase = STKI_AFTER_FORWARD;
    return STK_OK;
}

stk_status stk_net_forward(stk_net *net, const stk_batch *batch, int32_t mode,
                           const stk_pass_opts *opts)
{
    int64_t rows = batch ? stk_batch_valid_rows(batch) : 0;
    return forward(net, &(stki_feed){.batch = batch}, rows, mode, opts);
}

stk_status stk_net_forward_tensors(stk_net *net, const stk_tensor *const *fields, int64_t rows,
                                   int32_t mode, const stk_pass_opts *opts)
{
    return forward(net, &(stki_feed){.tensors = fields}, rows, mode, opts);
}

static void zero_gradients(stk_net *net, const stki_layer *layer)
{
    for (int place = 0; place < STKI_MOST_TENSORS; place++) {
        const stki_weights *weights = layer->tensors[place];
        if (weights && !weights->is_buffer) {
            net->backend->zero(net, weights->gradient.data, weights->gradient.bytes);
        }
    }
}

static void walk_backward(stk_net *net, const stki_walk *walk)
{
    for (int32_t index = net->layer_count - 1; index >= 0; index--) {
        stki_layer *layer = net->layers[index];
        if (layer->has_backward && has_work(net, layer)) {
            run_layer(net, layer, net->backend->backward, &layer->info.backward_seconds);
        } else if (!net->accumulates) {
            zero_gradients(net, layer);
        }
        if (walk->ready && layer->info.parameters > 0) {
            walk->ready(walk->user, layer->first_parameter);
        }
    }
}

stk_status stki_net_backward(stk_net *net, uint64_t flags, stki_gradients_fn *ready, void *user)
{
    STKI_TRY(begin_call(net));
    if (flags & ~(uint64_t)STK_BACKWARD_ACCUMULATE) {
        REFUSE(net, NULL, "unknown flags 0x%" PRIx64, flags);
    }
    if (net->phase != STKI_AFTER_FORWARD || net->mode != STK_PASS_TRAIN) {
        REFUSE(net, NULL, "a backward pass must follow a forward pass of STK_PASS_TRAIN, once");
    }
    net->accumulates = flags & STK_BACKWARD_ACCUMULATE;
    STKI_TRY(run_pass(net, &(stki_walk){walk_backward, true, ready, user}));
    net->phase = STKI_AFTER_BACKWARD;
    return STK_OK;
}

stk_status stk_net_backward(stk_net *net, uint64_t flags)
{
    return stki_net_backward(net, flags, NULL, NULL);
}

static stk_status copy_out(stk_net *net, stk_value value, bool gradient, float *numbers,
                           size_t capacity)
{
    STKI_TRY(begin_call(net));
    const stki_layer *layer = stki_net_layer(net, value);
    if (!layer) {
        REFUSE(net, NULL, "%d is not a value of this net", value);
    }
    const char *name = layer->info.name;
    if (!layer->kept) {
        REFUSE(net, name, "its value was not kept: call stk_net_keep() before planning");
    }
    if (gradient && (layer->input_count > 0 || !layer->gradient)) {
        REFUSE(net, name, "only an input that a loss depends on keeps its gradient");
    }
    if (net->phase < (gradient ? STKI_AFTER_BACKWARD : STKI_AFTER_FORWARD)) {
        REFUSE(net, name, "there has been no %s pass", gradient ? "backward" : "forward");
    }
    size_t count = (size_t)(net->rows * stki_row_size(&layer->shape));
    if (count > (numbers ? capacity : 0)) {
        REFUSE(net, name, "it has %zu numbers, and there is room for %zu", count,
               numbers ? capacity : 0);
    }
    if (count > 0) {
        net->backend->read(net, layer, gradient ? layer->gradient : layer->output, numbers);
    }
    return check_device(net);
}

stk_status stk_net_read(stk_net *net, stk_value value, float *numbers, size_t capacity)
{
    return copy_out(net, value, false, numbers, capacity);
}

stk_status stk_net_read_gradient(stk_net *net, stk_value value, float *numbers, size_t capacity)
{
    return copy_out(net, value, true, numbers, capacity);
}
