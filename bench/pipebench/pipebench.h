/* What pipebench's commands share. Each returns the exit status. */
#ifndef STOKER_BENCH_PIPEBENCH_H
#define STOKER_BENCH_PIPEBENCH_H

#include "bench/cli/feed.h"

typedef struct bench_job {
    data_flags data;
    const char *output;
    double step_ms;
    bool digest;
    bool json;

    cli_consumer *consumer;
    stk_dataset *source;
} bench_job;

int command_run(bench_job *job);
int command_dump(bench_job *job);
int command_check(bench_job *job);
int command_peek(bench_job *job);

/* The batches of one epoch, by the recipe. Release `*epoch` also after a failure. */
int job_build_epoch(bench_job *job, stk_dataset **epoch);

/* Generated photographs in memory, for when no source is given. */
stk_dataset *synthetic_source(void);

/* Writes `data` as a .npy file with the tensor's type and shape. */
int npy_write(const char *path, const stk_tensor *tensor, const void *data);

#endif
