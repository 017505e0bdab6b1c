/* Spreads the solver kernels over the net's threads. */
#include <math.h>

#include "lib/base/arith.h"
#include "lib/train/cpu/cpu.h"

enum {
    /* In numbers. Less is not worth waking a thread for. */
    SMALLEST_PART = 32 * 1024,
    MOST_PARTS = 512
};

typedef struct update_job {
    const stki_solver_kernels *kernels;
    const stki_update_arrays *arrays;
    stki_update update;
    int64_t count;
    int64_t part_size;
    double square_sums[MOST_PARTS];
} update_job;

static void sum_part(void *context, int64_t part, int32_t thread)
{
    (void)thread;
    update_job *job = context;
    int64_t begin = part * job->part_size;
    job->square_sums[part] = job->kernels->sum_squares(
        job->arrays->gradients + begin, (size_t)stki_min(job->part_size, job->count - begin));
}

static void update_part(void *context, int64_t part, int32_t thread)
{
    (void)thread;
    const update_job *job = context;
    int64_t begin = part * job->part_size;
    job->kernels->update(&job->update, job->arrays, (size_t)begin,
                         (size_t)stki_min(begin + job->part_size, job->count));
}

void stki_cpu_update(stk_net *net, stki_update update, const stki_update_arrays *arrays,
                     double clip_norm)
{
    int64_t count = net->parameters.count;
    update_job job = {
        .kernels = stki_solver_kernels_choose(),
        .arrays = arrays,
        .update = update,
        .count = count,
        .part_size = SMALLEST_PART * (count / (SMALLEST_PART * MOST_PARTS) + 1),
    };
    stki_task_pool *pool = stki_cpu_of(net)->pool;
    int64_t parts = stki_divide_up(count, job.part_size);
    if (clip_norm > 0) {
        stki_task_pool_run(pool, parts, sum_part, &job);
        double total = 0;
        for (int64_t part = 0; part < parts; part++) {
            total += job.square_sums[part];
        }
        if (update.scale * sqrt(total) > clip_norm) {
            job.update.scale = (float)(clip_norm / sqrt(total));
        }
    }
    stki_task_pool_run(pool, parts, update_part, &job);
}
