/* Whole passes and updates: their graphs, their times, and the way back for their results. */
#include <math.h>

#include <cuda_runtime_api.h>

#include "lib/base/clock.h"
#include "lib/train/cuda/cuda.h"

void stki_cuda_start_timer(const stk_net *net, stki_cuda_timer *timer)
{
    stki_cuda *cuda = stki_cuda_of(net);
    if (net->is_timing) {
        STKI_CUDA_DO(cuda, stki_event_record(timer->start, net->stream, &cuda->failure));
    }
}

void stki_cuda_stop_timer(const stk_net *net, stki_cuda_timer *timer)
{
    stki_cuda *cuda = stki_cuda_of(net);
    if (net->is_timing) {
        STKI_CUDA_DO(cuda, stki_event_record(timer->end, net->stream, &cuda->failure));
        timer->has_run = true;
    }
}

/* Waits for what the timer has timed since it was last read, if anything. */
static int64_t read_timer(stki_cuda *cuda, stki_cuda_timer *timer)
{
    int64_t nanoseconds = 0;
    if (timer->has_run) {
        STKI_CUDA_DO(cuda, stki_event_wait(timer->end, &cuda->failure));
        STKI_CUDA_DO(cuda,
                     stki_event_interval(timer->start, timer->end, &nanoseconds, &cuda->failure));
    }
    timer->has_run = false;
    return nanoseconds;
}

static void walk_and_time(stk_net *net, const stki_walk *walk)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_cuda_start_timer(net, &cuda->timer);
    walk->run(net, walk);
    stki_cuda_stop_timer(net, &cuda->timer);
    net->timed_ns += read_timer(cuda, &cuda->timer);
    for (int32_t index = 0; net->is_timing && index < net->layer_count; index++) {
        stk_layer_info *info = &net->layers[index]->info;
        *(walk->is_backward ? &info->backward_seconds : &info->forward_seconds) +=
            stki_seconds(read_timer(cuda, &cuda->states[index].timer));
    }
}

/* All rows, each of the greatest length: the one shape that gets graphs. */
static bool is_full(const stk_net *net)
{
    bool full = net->rows == net->info.max_rows;
    for (int32_t index = 0; full && index < net->layer_count; index++) {
        const stki_shape *shape = &net->layers[index]->shape;
        full = stki_pixels(net, shape) == stki_most_pixels(net, shape);
    }
    return full;
}

static stki_cuda_graph *graph_for(const stk_net *net, const stki_walk *walk)
{
    stki_cuda *cuda = stki_cuda_of(net);
    if (cuda->avoids_graphs || net->is_timing || walk->ready || !is_full(net)) {
        return NULL;
    }
    return &cuda->graphs[walk->is_backward ? STK_PASS_PREDICT + net->accumulates
                                           : net->mode - STK_PASS_TRAIN];
}

/* Other threads may release batches on the net's stream, so that one is never captured. Nothing
 * runs here, so after a failure the net can go on without graphs. */
static void capture(stk_net *net, const stki_walk *walk, stki_cuda_graph *graph)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_cuda_use_stream(cuda, cuda->capture_stream);
    STKI_CUDA_CALL(cuda, cudaStreamBeginCapture(cuda->capture_stream, cudaStreamCaptureModeRelaxed),
                   "capture a graph");
    if (stki_cuda_ok(cuda)) {
        walk->run(net, walk);
        cudaGraph_t captured = NULL;
        cudaGraphExec_t executable = NULL;
        cudaError_t ended = cudaStreamEndCapture(cuda->capture_stream, &captured);
        STKI_CUDA_CALL(cuda, ended, "capture a graph");
        STKI_CUDA_CALL(cuda, cudaGraphInstantiate(&executable, captured, 0), "prepare a graph");
        graph->executable = stki_cuda_ok(cuda) ? executable : NULL;
        if (captured) {
            cudaGraphDestroy(captured);
        }
    }
    if (!graph->executable) {
        (void)cudaGetLastError();
        cuda->avoids_graphs = true;
        cuda->status = STK_OK;
        cuda->on.error = cudaSuccess;
    }
    stki_cuda_use_stream(cuda, net->stream);
}

void stki_cuda_close_graphs(stki_cuda *cuda)
{
    for (int index = 0; index < STKI_CUDA_GRAPHS; index++) {
        if (cuda->graphs[index].executable) {
            cudaGraphExecDestroy(cuda->graphs[index].executable);
        }
    }
}

static void queue_pass(stk_net *net, const stki_walk *walk)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_cuda_graph *graph = graph_for(net, walk);
    if (graph && graph->is_warm && !graph->executable && stki_cuda_ok(cuda)) {
        capture(net, walk, graph);
    }
    if (graph && graph->executable) {
        STKI_CUDA_CALL(cuda, cudaGraphLaunch(graph->executable, net->stream), "launch a graph");
        net->info.graph_launches++;
    } else {
        walk_and_time(net, walk);
    }
    if (graph) {
        graph->is_warm = true;
    }
}

void stki_cuda_run_pass(stk_net *net, const stki_walk *walk)
{
    stki_device_scope scope = stki_cuda_enter(stki_cuda_of(net));
    stki_range_begin(walk->is_backward ? "stoker: backward" : "stoker: forward");
    if (walk->is_backward) {
        queue_pass(net, walk);
    } else {
        stki_cuda_send_batch_info(net);
        queue_pass(net, walk);
        stki_cuda_post_result(net, STKI_LAST_RESULT);
    }
    stki_range_end();
    stki_device_leave(&scope);
}

void stki_cuda_post_result(stk_net *net, int slot)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_device_scope scope = stki_cuda_enter(cuda);
    const stki_gpu_totals *totals = (const void *)cuda->batch_info;
    if (slot != STKI_LAST_RESULT) {
        stki_gpu_judge_loss(&cuda->on, totals, cuda->verdict);
    }
    STKI_CUDA_CALL(cuda,
                   cudaMemcpyAsync(&cuda->results[slot], totals, sizeof *totals,
                                   cudaMemcpyDeviceToHost, net->stream),
                   "read the loss");
    STKI_CUDA_DO(cuda, stki_event_record(cuda->result_events[slot], net->stream, &cuda->failure));
    stki_device_leave(&scope);
}

void stki_cuda_await_result(stk_net *net, int slot, stk_net_result *result)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_device_scope scope = stki_cuda_enter(cuda);
    STKI_CUDA_DO(cuda, stki_event_wait(cuda->result_events[slot], &cuda->failure));
    const stki_gpu_totals totals =
        stki_cuda_ok(cuda) ? cuda->results[slot] : (stki_gpu_totals){.loss_sum = NAN};
    result->loss_sum = totals.loss_sum;
    result->correct = totals.correct;
    result->correct_top5 = totals.correct_top5;
    if (slot != STKI_LAST_RESULT && !isfinite(totals.loss_sum)) {
        /* The trainer knows now, and queues no more updates until it is restored. */
        stki_cuda_clear(net, cuda->verdict, sizeof *cuda->verdict);
    }
    stki_device_leave(&scope);
}

void stki_cuda_update(stk_net *net, stki_update update, const stki_update_arrays *arrays,
                      double clip_norm)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_device_scope scope = stki_cuda_enter(cuda);
    stki_cuda_start_timer(net, &cuda->timer);
    stki_gpu_update(&cuda->on, update, *arrays, (int32_t)net->parameters.count, clip_norm,
                    cuda->verdict, cuda->norm_scratch);
    stki_cuda_stop_timer(net, &cuda->timer);
    net->timed_ns += read_timer(cuda, &cuda->timer);
    stki_device_leave(&scope);
}
