/* Times data-parallel steps on one machine's GPUs, with threads for ranks, and prints JSON.
 *
 *     scaling MODEL HIDDEN BATCH GPUS SECONDS [cpu]
 *
 * Each rank steps again and again on one batch of BATCH rows that is already on its device. HIDDEN
 * is 0 but for the LSTM. GPUS 0 is one GPU with no communicator, which is the baseline. It fails
 * unless NCCL did the sums and all ranks end with the same weights. With no arguments, it prints
 * the number of GPUs.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stoker/stoker.h>

#include "bench/gpu/thread_ranks.h"

enum {
    WARM_UP_STEPS = 5,
    PROBING_STEPS = 3,
    TOKENS = 1000
};

/* The weights need only stay finite. */
static const double RATE = 1e-4;

typedef struct job {
    const char *model;
    int64_t hidden;
    int64_t batch;
    int32_t gpus;
    double seconds;
    int32_t device;

    int64_t steps;
    double elapsed[THREAD_RANKS_MOST];
    uint64_t digests[THREAD_RANKS_MOST];
    const char *reduction;
} job;

static void stop_at(const stk_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        _Exit(EXIT_FAILURE);
    }
}

#define CHECK(call) stop_at((call) == STK_OK ? NULL : error)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static stk_status make_sample(stk_call *call, void *user, int64_t record)
{
    const stk_field *input = user;
    void *numbers = stk_call_output(call, 0, NULL);
    int64_t count = 1;
    for (int32_t axis = 0; axis < input->ndim; axis++) {
        count *= input->shape[axis];
    }
    for (int64_t index = 0; index < count; index++) {
        int64_t number = (index * 7919 + record * 104729) % TOKENS;
        if (input->dtype == STK_I32) {
            ((int32_t *)numbers)[index] = (int32_t)number;
        } else {
            ((float *)numbers)[index] = (float)number / TOKENS - 0.5F;
        }
    }
    *(int64_t *)stk_call_output(call, 1, NULL) = record % 2;
    return STK_OK;
}

/* Each rank's is different, so that only the sums keep their weights the same. */
static stk_batch *make_batch(const job *work, stk_net *net, const stk_comm *comm)
{
    stk_field input = {sizeof input, stk_net_layer_at(net, 0)->name,
                       .dtype = strcmp(work->model, "lstm") == 0 ? STK_I32 : STK_F32};
    input.ndim = stk_net_shape(net, 0, &input.shape);
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    stk_dataset *data = stk_from_callback((const stk_field *const[]){&input, &label, NULL},
                                          work->batch * comm->size, make_sample, &input, NULL);
    data = stk_ds_shard(data, comm->rank, comm->size, STK_TAIL_KEEP, NULL);
    data = stk_ds_batch(data, work->batch, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(data, STK_OPTS(stk_iter_opts, .device = work->device,
                                                  .device_index = work->device ? comm->rank : 0));
    stk_ds_release(data);
    stk_batch *batch;
    stop_at(stk_iter_next(iter, &batch) == STK_OK ? NULL : stk_iter_error(iter));
    stk_iter_close(iter);
    return batch;
}

static double time_steps(stk_trainer *trainer, const stk_batch *batch, int64_t steps)
{
    stk_error *error;
    double start = now();
    for (int64_t step = 0; step < steps; step++) {
        CHECK(stk_trainer_step(trainer, batch, &error));
    }
    CHECK(stk_trainer_wait(trainer, &error));
    return now() - start;
}

static void run_rank(const stk_comm *comm, void *user)
{
    job *work = user;
    stk_net *net = stk_net_model(work->model, STK_OPTS(stk_model_opts, .hidden = work->hidden));
    stk_status status = stk_net_plan(net, work->batch,
                                     STK_OPTS(stk_plan_opts, .threads = 1, .device = work->device,
                                              .device_index = work->device ? comm->rank : 0));
    stop_at(status == STK_OK ? NULL : stk_net_error(net));
    int32_t solver = strcmp(work->model, "lstm") == 0 ? STK_SOLVER_ADAM : STK_SOLVER_SGD;
    stk_trainer *trainer;
    stk_error *error;
    CHECK(stk_trainer_create(net, STK_OPTS(stk_trainer_opts, .solver = solver, .rate = RATE),
                             &trainer, &error));
    stk_batch *batch = make_batch(work, net, comm);
    /* CUDA loads a kernel at its first launch, and may wait for the device to do so. With a sum
     * under way that needs another thread of this process to launch, that could be forever. */
    time_steps(trainer, batch, 1);
    if (work->gpus > 0) {
        CHECK(stk_trainer_join(trainer, comm, NULL, &error));
    }
    time_steps(trainer, batch, WARM_UP_STEPS);
    double step_seconds = time_steps(trainer, batch, PROBING_STEPS) / PROBING_STEPS;
    int64_t steps = PROBING_STEPS + (int64_t)(work->seconds / fmax(step_seconds, 1e-4));
    comm->broadcast(comm->user, &steps, sizeof steps, 0);
    work->elapsed[comm->rank] = time_steps(trainer, batch, steps);
    work->digests[comm->rank] = stk_net_digest(net);
    if (comm->rank == 0) {
        work->steps = steps;
        work->reduction = stk_trainer_progress(trainer)->reduction;
    }
    stk_batch_release(batch);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

static int report(const job *work, int32_t size)
{
    double elapsed = 0;
    for (int32_t rank = 0; rank < size; rank++) {
        elapsed = fmax(elapsed, work->elapsed[rank]);
        if (work->digests[rank] != work->digests[0]) {
            fprintf(stderr, "the weights of rank %d differ from rank 0's\n", rank);
            return EXIT_FAILURE;
        }
    }
    const char *reduction = work->reduction ? work->reduction : "none";
    if (strcmp(reduction, "staged") == 0) {
        fputs("NCCL was not used: libnccl.so.2 cannot be loaded\n", stderr);
        return EXIT_FAILURE;
    }
    printf("{\"ranks\": %d, \"reduction\": \"%s\", \"step_ms\": %.6g, \"samples_per_s\": %.6g}\n",
           size, reduction, 1000 * elapsed / (double)work->steps,
           (double)(work->steps * work->batch * size) / elapsed);
    return EXIT_SUCCESS;
}

int main(int argument_count, char **arguments)
{
    if (argument_count == 1) {
        int32_t count;
        printf("%d\n", stk_cuda_device_count(&count, NULL) == STK_OK ? count : 0);
        return EXIT_SUCCESS;
    }
    bool is_on_cpu = argument_count == 7 && strcmp(arguments[6], "cpu") == 0;
    long gpus = argument_count == 6 || is_on_cpu ? strtol(arguments[4], NULL, 10) : -1;
    if (gpus < 0 || gpus > THREAD_RANKS_MOST) {
        fputs("usage: scaling MODEL HIDDEN BATCH GPUS SECONDS [cpu]\n", stderr);
        return 2;
    }
    job work = {
        .model = arguments[1],
        .hidden = strtol(arguments[2], NULL, 10),
        .batch = strtol(arguments[3], NULL, 10),
        .gpus = (int32_t)gpus,
        .seconds = strtod(arguments[5], NULL),
        .device = is_on_cpu ? STK_DEVICE_HOST : STK_DEVICE_CUDA,
    };
    int32_t size = work.gpus > 0 ? work.gpus : 1;
    thread_ranks *ranks = thread_ranks_new(size);
    thread_ranks_run(ranks, run_rank, &work);
    thread_ranks_free(ranks);
    return report(&work, size);
}
