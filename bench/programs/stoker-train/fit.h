/* The parts of `fit`. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_FIT_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_FIT_H

#include "bench/programs/common/measurement.h"
#include "bench/programs/stoker-train/budget.h"
#include "bench/programs/stoker-train/samples.h"

typedef struct best_epoch {
    bool is_wanted;
    bool has_stopped; /* the run, since its patience is at an end */
    int64_t epoch;    /* from 1; 0 until one was judged */
    double score;
    int64_t stale_epochs;
} best_epoch;

typedef struct fit_run {
    /* From fit_open(). */
    train_job *job;
    char *checkpoint_path;
    char *best_path;
    stk_checkpoint *start; /* what the run starts from, if anything */
    bool has_resumed;
    /* Now or earlier. The data is then no longer what the weights began on, so it is read as the
     * checkpoint says. */
    bool has_restarted;
    stk_files_opts stored_like;
    int64_t first_epoch;
    bool has_earlier_checkpoint; /* another run's may be in the way of this one's first */
    stk_files_opts like;         /* how the training set was read */
    sample_set train;
    sample_set valid;
    stk_net *net;
    stk_trainer *trainer;
    setting_list settings;

    cli_feed feed;
    thread_budget budget;
    uint64_t digest;
    bool has_stepped;
    bool is_held;         /* at the end of an epoch, which has been saved and reported */
    bool has_data_ended;  /* on every rank */
    bool has_whole_tally; /* in `trained_classes`, unless the run was resumed inside that epoch */
    int64_t own_samples;
    double voting_seconds;
    /* The last batch that was trained on, and the position after it. */
    stk_batch *last_batch;
    void *position;
    size_t position_size;
    bool cannot_save;
    int64_t saved_steps;
    int64_t saved_updates;
    double saved_at;
    metric_scores scores;        /* of no samples, unless the last validation was completed */
    class_tally trained_classes; /* of the last epoch */
    best_epoch best;
} fit_run;

/* Opens the data, the net and the trainer. Close the run also after a failure. */
int fit_open(fit_run *run);
void fit_close(fit_run *run);

/* Before a save: gives another run's checkpoint a name of its own, so that it is not lost. */
int fit_keep_earlier_checkpoint(fit_run *run);

/* Checks the flags, and recalls the best so far; and puts that into the settings. */
int best_open(fit_run *run);
void best_store(fit_run *run);

/* Takes in the scores of an epoch that has ended, and tells whether it is the new best. */
bool best_judge(fit_run *run);

/* Warns if the run has learned no more than a constant guess knows. Every rank calls it. */
void fit_doubt_result(fit_run *run);

/* With --json, only the last prints anything. Every rank calls them. */
void fit_print_start(const fit_run *run);
void fit_print_epoch(const fit_run *run);
void fit_print_end(const fit_run *run, cli_measurement *measured);

#endif
