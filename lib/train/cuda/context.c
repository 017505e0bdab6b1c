/* A net's hold on a device: its streams, its libraries, its memory and its first failure. */
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>

#include "lib/train/cuda/cuda.h"
#include "lib/train/net/plan.h"

enum {
    TRANSFER_BYTES = 1 << 20,
    /* What NVIDIA advises for its largest chips, and the least that cuBLAS is sure to work with. */
    MOST_BLAS_WORKSPACE = 32 << 20,
    LEAST_BLAS_WORKSPACE = 16 << 10
};

bool stki_cuda_ok(stki_cuda *cuda)
{
    if (cuda->status == STK_OK) {
        cuda->status = stki_device_check(cuda->on.error, "launch a kernel", &cuda->failure);
    } else {
        cuda->on.error = cudaErrorUnknown;
    }
    return cuda->status == STK_OK;
}

stk_status stki_cuda_status(const stk_net *net, stki_failure *failure)
{
    stki_cuda *cuda = stki_cuda_of(net);
    return stki_cuda_ok(cuda) ? STK_OK
                              : stki_fail(failure, cuda->status, "%s", cuda->failure.cause);
}

/* It tries after a failure too, since memory is still to be given back. */
stki_device_scope stki_cuda_enter(stki_cuda *cuda)
{
    stki_device_scope scope;
    stki_failure failure;
    if (stki_device_enter(cuda->device, &scope, &failure) != STK_OK) {
        STKI_CUDA_DO(cuda, stki_fail(&cuda->failure, failure.status, "%s", failure.cause));
    }
    return scope;
}

void stki_cuda_use_stream(stki_cuda *cuda, stki_stream *stream)
{
    cuda->on.stream = stream;
    STKI_CUDA_DO(cuda, stki_blas_use_stream(cuda->blas, stream, &cuda->failure));
    if (cuda->dnn) {
        STKI_CUDA_DO(cuda, stki_dnn_use_stream(cuda->dnn, stream, &cuda->failure));
    }
}

void stki_cuda_multiply(const stk_net *net, const stki_blas_product *product)
{
    stki_cuda *cuda = stki_cuda_of(net);
    STKI_CUDA_DO(cuda, stki_blas_multiply(cuda->blas, product, &cuda->failure));
}

void stki_cuda_clear(const stk_net *net, void *memory, size_t bytes)
{
    stki_cuda *cuda = stki_cuda_of(net);
    STKI_CUDA_CALL(cuda, cudaMemsetAsync(memory, 0, bytes, cuda->on.stream), "clear memory");
}

/* Sleeps until the stream is idle. What was queued before a failure may still be running. */
static void wait_for_stream(const stk_net *net)
{
    stki_cuda *cuda = stki_cuda_of(net);
    STKI_CUDA_DO(cuda, stki_event_record(cuda->idle, net->stream, &cuda->failure));
    STKI_CUDA_DO(cuda, stki_event_wait(cuda->idle, &cuda->failure));
    if (!stki_cuda_ok(cuda)) {
        stki_failure ignored;
        (void)stki_stream_drain(net->stream, &ignored);
    }
}

void stki_cuda_wait(stk_net *net)
{
    stki_device_scope scope = stki_cuda_enter(stki_cuda_of(net));
    wait_for_stream(net);
    stki_device_leave(&scope);
}

void *stki_cuda_allocate(stk_net *net, size_t bytes)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_device_scope scope = stki_cuda_enter(cuda);
    void *memory = NULL;
    bool was_sound = stki_cuda_ok(cuda);
    STKI_CUDA_DO(cuda, stki_device_allocate(bytes ? bytes : 1, &memory, &cuda->failure));
    if (memory) {
        stki_cuda_clear(net, memory, bytes);
    } else if (was_sound && cuda->status == STK_E_NOMEM) {
        /* This one harms nothing, and the caller can say more about it. */
        cuda->status = STK_OK;
        cuda->on.error = cudaSuccess;
    }
    stki_device_leave(&scope);
    return memory;
}

void stki_cuda_release(stk_net *net, void *memory)
{
    if (memory) {
        stki_device_scope scope = stki_cuda_enter(stki_cuda_of(net));
        wait_for_stream(net);
        stki_device_free(memory);
        stki_device_leave(&scope);
    }
}

void stki_cuda_zero(stk_net *net, void *memory, size_t bytes)
{
    stki_device_scope scope = stki_cuda_enter(stki_cuda_of(net));
    stki_cuda_clear(net, memory, bytes);
    stki_device_leave(&scope);
}

/* After a failure, a download gives NaN. */
static void transfer(stk_net *net, char *to, const char *from, size_t bytes, bool is_upload)
{
    stki_cuda *cuda = stki_cuda_of(net);
    stki_device_scope scope = stki_cuda_enter(cuda);
    for (size_t done = 0; done < bytes && stki_cuda_ok(cuda); done += TRANSFER_BYTES) {
        size_t size = bytes - done < TRANSFER_BYTES ? bytes - done : TRANSFER_BYTES;
        if (is_upload) {
            memcpy(cuda->transfer, from + done, size);
            STKI_CUDA_DO(cuda, stki_stream_upload(net->stream, to + done, cuda->transfer, size,
                                                  &cuda->failure));
            wait_for_stream(net);
        } else {
            STKI_CUDA_CALL(cuda,
                           cudaMemcpyAsync(cuda->transfer, from + done, size,
                                           cudaMemcpyDeviceToHost, net->stream),
                           "download");
            wait_for_stream(net);
            memcpy(to + done, cuda->transfer, size);
        }
    }
    if (!is_upload && !stki_cuda_ok(cuda)) {
        memset(to, 0xff, bytes);
    }
    stki_device_leave(&scope);
}

void stki_cuda_upload(stk_net *net, void *device, const void *host, size_t bytes)
{
    transfer(net, device, host, bytes, true);
}

void stki_cuda_download(stk_net *net, void *host, const void *device, size_t bytes)
{
    transfer(net, host, device, bytes, false);
}

/* Of ordinary priority, so that the loader's kernels go first. */
static stk_status create_stream(stki_stream **stream, stki_failure *failure)
{
    cudaStream_t created;
    STKI_TRY(stki_device_check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking),
                               "create a stream", failure));
    *stream = created;
    return STK_OK;
}

static stk_status create_timer(stki_cuda_timer *timer, stki_failure *failure)
{
    STKI_TRY(stki_event_create(true, &timer->start, failure));
    return stki_event_create(true, &timer->end, failure);
}

static stk_status create_events(const stk_net *net, stki_cuda *cuda, stki_failure *failure)
{
    STKI_TRY(stki_event_create(false, &cuda->idle, failure));
    for (int slot = 0; slot < STKI_RESULT_SLOTS; slot++) {
        STKI_TRY(stki_event_create(false, &cuda->result_events[slot], failure));
    }
    if (!(net->plan.flags & STK_PLAN_TIME_LAYERS)) {
        return STK_OK;
    }
    for (int32_t index = 0; index < net->layer_count; index++) {
        STKI_TRY(create_timer(&cuda->states[index].timer, failure));
    }
    return create_timer(&cuda->timer, failure);
}

static stk_status take_memory(stk_net *net, stki_cuda *cuda, stki_failure *failure)
{
    void *memory;
    STKI_TRY(stki_pinned_allocate(TRANSFER_BYTES, &cuda->transfer, failure));
    STKI_TRY(stki_pinned_allocate(STKI_RESULT_SLOTS * sizeof *cuda->results, &memory, failure));
    cuda->results = memory;
    STKI_TRY(stki_plan_allocate(net, sizeof *cuda->verdict, "updates", &memory, failure));
    cuda->verdict = memory;
    int64_t bytes = stki_gpu_sum_bytes((stki_gpu_shape){1, 1, (int32_t)net->parameters.count});
    STKI_TRY(stki_plan_allocate(net, bytes, "updates", &cuda->norm_scratch, failure));
    return stki_cuda_plan_batch_info(net, failure);
}

static stk_status start_blas(stk_net *net, stki_cuda *cuda, stki_failure *failure)
{
    uint64_t limit = net->plan.workspace_limit;
    int64_t bytes = limit > 0 && limit < MOST_BLAS_WORKSPACE
                        ? stki_max((int64_t)limit, LEAST_BLAS_WORKSPACE)
                        : MOST_BLAS_WORKSPACE;
    STKI_TRY(stki_plan_allocate(net, bytes, "cuBLAS's products", &cuda->blas_workspace, failure));
    STKI_TRY(stki_blas_open(net->plan.flags & STK_PLAN_TF32, cuda->blas_workspace, (size_t)bytes,
                            &cuda->blas, failure));
    return stki_blas_use_stream(cuda->blas, net->stream, failure);
}

static stk_status start(stk_net *net, stki_cuda *cuda, stki_failure *failure)
{
    if (net->plan.stream) {
        STKI_TRY(stki_stream_validate(cuda->device, net->plan.stream, failure));
    } else {
        STKI_TRY(create_stream(&cuda->own_stream, failure));
    }
    net->stream = cuda->on.stream = net->plan.stream ? net->plan.stream : cuda->own_stream;
    STKI_TRY(create_stream(&cuda->capture_stream, failure));
    STKI_TRY(create_events(net, cuda, failure));
    STKI_TRY(take_memory(net, cuda, failure));
    STKI_TRY(start_blas(net, cuda, failure));
    return stki_cuda_plan_convs(net, failure);
}

stk_status stki_cuda_open(stk_net *net, stki_failure *failure)
{
    stki_cuda *cuda = net->device = stki_arena_zeroed(&net->arena, 1, sizeof *cuda);
    if (!cuda || !(cuda->states = stki_arena_zeroed(&net->arena, (size_t)net->layer_count,
                                                    sizeof *cuda->states))) {
        return stki_fail_memory(failure);
    }
    cuda->avoids_graphs = net->plan.flags & STK_PLAN_NO_GRAPHS;
    STKI_TRY(stki_device_open((int32_t)net->plan.device_index, &cuda->device, failure));
    stki_device_scope scope;
    STKI_TRY(stki_device_enter(cuda->device, &scope, failure));
    stk_status status = start(net, cuda, failure);
    stki_device_leave(&scope);
    return status;
}

static void destroy_timer(const stki_cuda_timer *timer)
{
    stki_event_destroy(timer->start);
    stki_event_destroy(timer->end);
}

void stki_cuda_close(stk_net *net)
{
    stki_cuda *cuda = stki_cuda_of(net);
    if (!cuda || !cuda->device) {
        return;
    }
    stki_device_scope scope = stki_cuda_enter(cuda);
    if (cuda->idle) {
        wait_for_stream(net);
    }
    stki_cuda_close_graphs(cuda);
    stki_dnn_close(cuda->dnn);
    stki_blas_close(cuda->blas);
    void *pieces[] = {cuda->blas_workspace, cuda->workspace, cuda->batch_info, cuda->verdict,
                      cuda->norm_scratch};
    for (size_t index = 0; index < STKI_COUNT(pieces); index++) {
        stki_device_free(pieces[index]);
    }
    stki_pinned_free(cuda->transfer);
    stki_pinned_free(cuda->results);
    for (int32_t index = 0; index < net->layer_count; index++) {
        destroy_timer(&cuda->states[index].timer);
        for (int place = 0; place < STKI_MOST_FIELDS; place++) {
            free(cuda->states[index].copies[place]);
        }
    }
    destroy_timer(&cuda->timer);
    for (int slot = 0; slot < STKI_RESULT_SLOTS; slot++) {
        stki_event_destroy(cuda->result_events[slot]);
    }
    stki_event_destroy(cuda->idle);
    stki_stream_destroy(cuda->capture_stream);
    stki_stream_destroy(cuda->own_stream);
    stki_device_leave(&scope);
    stki_device_close(cuda->device);
    net->stream = NULL;
}
