/* What pipebench's commands share. Each returns the exit status. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_PIPEBENCH_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_PIPEBENCH_H

#include "bench/programs/common/measurement.h"

typedef struct pack_flags {
    int64_t shorter_side;
    int64_t quality;
    int64_t shard_tokens;
    bool shuffles;
    bool overwrites;
} pack_flags;

typedef struct cli_job {
    data_flags data;
    pack_flags pack;
    const char *output;
    const char *trace;
    const char *report;
    double step_ms;
    bool no_warm_up;
    bool digest;
    bool json;

    bool steps_by_plugin;
    cli_consumer *consumer;
    stk_dataset *source;
    stk_vocab *vocabulary; /* that the recipe loaded or built, or NULL */
} bench_job;

int command_run(bench_job *job);
int command_dump(bench_job *job);
int command_check(bench_job *job);
int command_describe(bench_job *job);
int command_stages(bench_job *job);
int command_pack(bench_job *job);
int command_peek(bench_job *job);
int command_tune(bench_job *job);

/* What `pack` and `peek` do with text and tokens. */
int pack_tokens(bench_job *job);
int peek_tokens(bench_job *job);
bool peek_prints_tokens(const bench_job *job);

/* For the rule in outputs.h. */
int pack_claim(const bench_job *job);
int pack_claim_shards(const bench_job *job);
int peek_claim_output(const bench_job *job);
int pack_claim_output(const bench_job *job);

/* Before the source is opened, since opening a pipe uses it up. */
int pack_check_usage(bench_job *job);
int tune_check_usage(const bench_job *job);

/* --save-classes and --save-vocab, once every output is claimed and every source is open. */
int job_save_maps(const bench_job *job);

/* The batches of one epoch, by the recipe. Release `*epoch` also after a failure. */
int job_build_epoch(bench_job *job, stk_dataset **epoch);

/* --report: the page of `tuning`, or else of `iter`. */
int page_write(const bench_job *job, const cli_measurement *measured, stk_iter *iter,
               const stk_tuning *tuning);

/* `tune`'s result on the terminal, from its JSON. `winner` has no statistics if there is no pick.
 */
void tuning_print(const bench_job *job, const cli_measurement *winner, const char *json);

/* The plugin's training step, or else the stand-in's; `user` is the job. Takes over `batch`. */
stk_status job_step(stk_batch *batch, void *user);

/* Such as "a step of 80 ms"; empty if there is none. */
stki_sentence job_describe_step(const bench_job *job);

/* Ends a report by saying where --trace and --report went, if they were written. */
void job_name_outputs(const bench_job *job, bool has_trace, bool has_page);

/* Generated photographs in memory, for when no source is given. */
stk_dataset *synthetic_source(void);

/* Writes `data` as a .npy file with the tensor's type and shape. */
int npy_write(const char *path, const stk_tensor *tensor, const void *data);

#endif
