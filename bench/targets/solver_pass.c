/* Prints the median milliseconds of one solver update, done in one of three ways:
 *
 *     solver_pass SOLVER fused|unfused|stream PARAMETERS THREADS REPEATS
 *
 * `fused` is the engine's. `unfused` is a vectorised, threaded pass for each operation, as a solver
 * built on BLAS makes them. `stream` reads and writes the same arrays with almost no arithmetic. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/train/cpu/pool.h"
#include "lib/train/trainer/solver.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WIDEST __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST
#endif

enum {
    PART = 128 * 1024
};

enum {
    WEIGHTS,
    GRADIENTS,
    FIRST,
    SECOND,
    PREPARED,
    TEMPORARY,
    ARRAY_COUNT
};

typedef enum operation {
    FUSED,
    STREAM,
    BLEND,    /* to = a * left + b * right */
    MULTIPLY, /* to = a * left * right */
    DIVIDE,   /* to = a * (left + b) / (right + c) */
    ROOT      /* to = sqrt(left) */
} operation;

typedef struct pass {
    operation operation;
    int to, left, right;
    float a, b, c;
} pass;

typedef struct bench {
    stki_task_pool *pool;
    const stki_solver_kernels *kernels;
    stki_update update;
    float *arrays[ARRAY_COUNT];
    int64_t count;
    pass pass;
} bench;

static WIDEST void stream(float *restrict weights, const float *restrict gradients,
                          float *restrict first, float *restrict second, int64_t count)
{
    for (int64_t at = 0; at < count && !second; at++) {
        weights[at] += gradients[at];
        first[at] += gradients[at];
    }
    for (int64_t at = 0; at < count && second; at++) {
        weights[at] += gradients[at];
        first[at] += gradients[at];
        second[at] += gradients[at];
    }
}

static WIDEST void apply(pass step, float *to, const float *left, const float *right, int64_t count)
{
    for (int64_t at = 0; at < count && step.operation == BLEND; at++) {
        to[at] = step.a * left[at] + step.b * right[at];
    }
    for (int64_t at = 0; at < count && step.operation == MULTIPLY; at++) {
        to[at] = step.a * left[at] * right[at];
    }
    for (int64_t at = 0; at < count && step.operation == DIVIDE; at++) {
        to[at] = step.a * (left[at] + step.b) / (right[at] + step.c);
    }
    for (int64_t at = 0; at < count && step.operation == ROOT; at++) {
        to[at] = sqrtf(left[at]);
    }
}

static void run_part(void *context, int64_t part, int32_t thread)
{
    (void)thread;
    const bench *job = context;
    int64_t count = stki_min(PART, job->count - part * PART);
    float *at[ARRAY_COUNT];
    for (int index = 0; index < ARRAY_COUNT; index++) {
        at[index] = job->arrays[index] + part * PART;
    }
    float *second = stki_rule_state_count(job->update.rule) == 2 ? at[SECOND] : NULL;
    if (job->pass.operation == FUSED) {
        const stki_update_arrays arrays = {at[WEIGHTS], at[GRADIENTS], at[FIRST], second};
        job->kernels->update(&job->update, &arrays, 0, (size_t)count);
    } else if (job->pass.operation == STREAM) {
        stream(at[WEIGHTS], at[GRADIENTS], at[FIRST], second, count);
    } else {
        apply(job->pass, at[job->pass.to], at[job->pass.left], at[job->pass.right], count);
    }
}

static void run(bench *job, operation kind, int to, float a, int left, float b, int right, float c)
{
    job->pass = (pass){kind, to, left, right, a, b, c};
    stki_task_pool_run(job->pool, stki_divide_up(job->count, PART), run_part, job);
}

static void keep_mean_square(bench *job, int state, float keep, float take)
{
    run(job, MULTIPLY, TEMPORARY, 1, PREPARED, 0, PREPARED, 0);
    run(job, BLEND, state, keep, state, take, TEMPORARY, 0);
}

static void update_unfused(bench *job)
{
    const stki_update *update = &job->update;
    int change = PREPARED;
    run(job, BLEND, PREPARED, update->scale, GRADIENTS, update->l2, WEIGHTS, 0);
    if (update->rule == STKI_RULE_SGD || update->rule == STKI_RULE_NESTEROV) {
        run(job, BLEND, FIRST, update->first_keep, FIRST, update->rate, PREPARED, 0);
        if (update->rule == STKI_RULE_NESTEROV) {
            run(job, BLEND, PREPARED, update->first_keep, FIRST, update->rate, PREPARED, 0);
        } else {
            change = FIRST;
        }
    } else if (update->rule == STKI_RULE_ADADELTA) {
        keep_mean_square(job, FIRST, update->first_keep, update->first_take);
        run(job, DIVIDE, TEMPORARY, 1, SECOND, update->epsilon, FIRST, update->epsilon);
        run(job, ROOT, TEMPORARY, 0, TEMPORARY, 0, TEMPORARY, 0);
        run(job, MULTIPLY, PREPARED, 1, PREPARED, 0, TEMPORARY, 0);
        keep_mean_square(job, SECOND, update->second_keep, update->second_take);
    } else if (update->rule == STKI_RULE_ADAM) {
        run(job, BLEND, FIRST, update->first_keep, FIRST, update->first_take, PREPARED, 0);
        keep_mean_square(job, SECOND, update->second_keep, update->second_take);
        run(job, ROOT, TEMPORARY, 0, SECOND, 0, SECOND, 0);
        run(job, DIVIDE, PREPARED, update->rate, FIRST, 0, TEMPORARY, update->epsilon);
    } else {
        keep_mean_square(job, FIRST, update->rule == STKI_RULE_ADAGRAD ? 1 : update->first_keep,
                         update->first_take);
        run(job, ROOT, TEMPORARY, 0, FIRST, 0, FIRST, 0);
        run(job, DIVIDE, PREPARED, update->rate, PREPARED, 0, TEMPORARY, update->epsilon);
    }
    run(job, BLEND, WEIGHTS, 1 - update->shrink, WEIGHTS,
        update->rule == STKI_RULE_ADADELTA ? -update->rate : -1, change, 0);
}

static int compare_times(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static void *allocate(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("solver_pass");
        exit(EXIT_FAILURE);
    }
    /* As the engine does. */
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static int32_t find_solver(const char *name)
{
    int32_t solver = STK_SOLVER_SGD;
    while (stk_solver_name(solver) && strcmp(stk_solver_name(solver), name) != 0) {
        solver++;
    }
    return solver;
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 6) {
        fputs("usage: solver_pass SOLVER fused|unfused|stream PARAMETERS THREADS REPEATS\n",
              stderr);
        return 2;
    }
    stk_trainer_opts opts = {sizeof opts, find_solver(arguments[1]), .weight_decay = 5e-4};
    bench job = {.kernels = stki_solver_kernels_choose(), .count = strtoll(arguments[3], NULL, 10)};
    int64_t repeats = stki_max(1, strtoll(arguments[5], NULL, 10));
    stki_failure failure;
    if (stki_solver_settle(&opts, &failure) != STK_OK ||
        stki_task_pool_start((int32_t)strtol(arguments[4], NULL, 10), &job.pool, &failure) !=
            STK_OK) {
        fprintf(stderr, "%s\n", failure.cause);
        return EXIT_FAILURE;
    }
    for (int index = 0; index < ARRAY_COUNT; index++) {
        job.arrays[index] = allocate((size_t)job.count * sizeof(float));
    }
    for (int64_t at = 0; at < job.count; at++) {
        job.arrays[WEIGHTS][at] = job.arrays[GRADIENTS][at] = (float)(at % 97 + 1) / 100;
    }
    int64_t *times = allocate((size_t)(repeats + 1) * sizeof *times);
    for (int64_t repeat = 0; repeat <= repeats; repeat++) {
        job.update = stki_solver_update(&opts, repeat, 64);
        int64_t start = stki_now_ns();
        if (strcmp(arguments[2], "unfused") == 0) {
            update_unfused(&job);
        } else {
            run(&job, strcmp(arguments[2], "stream") == 0 ? STREAM : FUSED, 0, 0, 0, 0, 0, 0);
        }
        times[repeat] = stki_now_ns() - start;
    }
    /* The first one touched the memory. */
    qsort(times + 1, (size_t)repeats, sizeof *times, compare_times);
    printf("%.6f\n", 1000 * stki_seconds(times[1 + repeats / 2]));
    stki_task_pool_stop(job.pool);
    return EXIT_SUCCESS;
}
