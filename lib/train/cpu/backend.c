/* The CPU's entries in the table of back ends. */
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/budget.h"
#include "lib/base/cpu.h"
#include "lib/base/pages.h"
#include "lib/base/prefetch.h"
#include "lib/train/cpu/multiply.h"
#include "lib/train/net/plan.h"

enum {
    /* Common builds of OpenBLAS are sized for this many, and complain on the terminal beyond. */
    MOST_BLAS_THREADS = 64
};

/* An embedding reads its tokens straight from their field. */
static const stki_cpu_layer token_input;

static const stki_cpu_layer *const layers[STKI_LAYER_KINDS] = {
    [STKI_DENSE_INPUT] = &stki_cpu_dense_input,
    [STKI_SPARSE_INPUT] = &stki_cpu_sparse_input,
    [STKI_TOKEN_INPUT] = &token_input,
    [STKI_SEQUENCE_INPUT] = &stki_cpu_sequence_input,
    [STKI_CONV] = &stki_cpu_conv,
    [STKI_MAX_POOL] = &stki_cpu_pooling,
    [STKI_AVERAGE_POOL] = &stki_cpu_pooling,
    [STKI_LRN] = &stki_cpu_lrn,
    [STKI_BATCH_NORM] = &stki_cpu_batch_norm,
    [STKI_RELU] = &stki_cpu_activation,
    [STKI_SIGMOID] = &stki_cpu_activation,
    [STKI_TANH] = &stki_cpu_activation,
    [STKI_DROPOUT] = &stki_cpu_dropout,
    [STKI_FLATTEN] = &stki_cpu_flatten,
    [STKI_LINEAR] = &stki_cpu_linear,
    [STKI_SPARSE_LINEAR] = &stki_cpu_sparse_linear,
    [STKI_CONCAT] = &stki_cpu_concat,
    [STKI_ADD] = &stki_cpu_add,
    [STKI_EMBEDDING] = &stki_cpu_embedding,
    [STKI_LSTM] = &stki_cpu_lstm,
    [STKI_LAST_STEP] = &stki_cpu_last_step,
    [STKI_SOFTMAX_LOSS] = &stki_cpu_softmax_loss,
    [STKI_SQUARED_LOSS] = &stki_cpu_squared_loss,
    [STKI_SIGMOID_LOSS] = &stki_cpu_sigmoid_loss,
    [STKI_TOKEN_LOSS] = &stki_cpu_token_loss,
};

static const stki_cpu_layer *code_of(const stki_layer *layer)
{
    return layer->applied_loss ? &stki_cpu_linear_token_loss : layers[layer->kind];
}

static const char *choose_kernels(stk_net *net, stki_cpu *cpu)
{
    cpu->kernels = stki_nn_kernels_choose();
    if (net->plan.flags & STK_PLAN_BLAS_ONLY) {
        cpu->kernels.multiply = NULL;
    }
    if (cpu->kernels.multiply) {
        return cpu->kernels.name;
    }
    net->info.threads = (int32_t)stki_min(net->info.threads, MOST_BLAS_THREADS);
    return stki_arena_format(
        &net->arena, "%s, OpenBLAS %s%s", cpu->kernels.name, stki_blas_prepare(),
        stki_blas_is_serial() ? " (a serial build: one product at a time)" : "");
}

static stk_status open_cpu(stk_net *net, stki_failure *failure)
{
    STKI_TRY(stki_cpu_check(failure));
    stki_cpu *cpu = net->device = stki_arena_zeroed(&net->arena, 1, sizeof *cpu);
    const char *kernels = cpu ? choose_kernels(net, cpu) : NULL;
    if (!kernels) {
        return stki_fail_memory(failure);
    }
    net->info.kernels = kernels;
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        if (code_of(layer)->measure) {
            code_of(layer)->measure(net, layer);
        }
    }
    int64_t bytes = stki_float_bytes(net->info.threads, STKI_PRODUCT_WORKSPACE + cpu->tile_floats);
    void *memory;
    STKI_TRY(stki_plan_allocate(net, bytes, "the threads' tiles", &memory, failure));
    cpu->thread_memory = memory;
    net->info.thread_bytes = (uint64_t)bytes;
    return stki_task_pool_start(net->info.threads, &cpu->pool, failure);
}

static void close_cpu(stk_net *net)
{
    stki_cpu *cpu = stki_cpu_of(net);
    if (cpu) {
        stki_task_pool_stop(cpu->pool);
        free(cpu->thread_memory);
    }
}

static void set_threads(stk_net *net, int32_t threads)
{
    stki_task_pool_limit(stki_cpu_of(net)->pool, threads);
}

/* The system would grant more than the machine or the cgroup has, and end the process when the
 * pages are touched. */
static bool fits_in_memory(const stk_net *net, size_t bytes)
{
    uint64_t total = bytes + net->info.peak_bytes;
    struct sysinfo machine;
    return total <= (uint64_t)stki_cgroup_memory("") &&
           (sysinfo(&machine) != 0 ||
            total / machine.mem_unit <= (uint64_t)machine.totalram + machine.totalswap);
}

static void *allocate(stk_net *net, size_t bytes)
{
    void *memory =
        fits_in_memory(net, bytes) ? stki_pages_allocate(bytes ? bytes : 1, STKI_CACHE_LINE) : NULL;
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void release(stk_net *net, void *memory)
{
    (void)net;
    free(memory);
}

static void zero(stk_net *net, void *memory, size_t bytes)
{
    (void)net;
    memset(memory, 0, bytes);
}

static void copy(stk_net *net, void *to, const void *from, size_t bytes)
{
    (void)net;
    memcpy(to, from, bytes);
}

static stk_status check(stk_net *net, const stki_layer *layer, stki_failure *failure)
{
    return code_of(layer)->check ? code_of(layer)->check(net, layer, failure) : STK_OK;
}

static void forward(stk_net *net, const stki_layer *layer)
{
    if (code_of(layer)->forward) {
        code_of(layer)->forward(net, layer);
    }
}

static void backward(stk_net *net, const stki_layer *layer)
{
    code_of(layer)->backward(net, layer);
}

const stki_backend stki_cpu_backend = {
    .open = open_cpu,
    .close = close_cpu,
    .set_threads = set_threads,
    .allocate = allocate,
    .release = release,
    .zero = zero,
    .upload = copy,
    .download = copy,
    .check = check,
    .forward = forward,
    .backward = backward,
    .read = stki_cpu_read,
    .update = stki_cpu_update,
};
