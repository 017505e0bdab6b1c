/* Saved weights as a net, and a source as samples for it. `eval` and `predict` start from these. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_STORED_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_STORED_H

#include "bench/programs/stoker-train/samples.h"

typedef struct stored_model {
    stk_checkpoint *checkpoint;
    stk_files_opts like;
    sample_set set;
    stk_net *net;
} stored_model;

/* Close it also after a failure. With `job->data.files.ignore_labels`, it needs no labels. */
int stored_open(stored_model *model, train_job *job);
void stored_close(stored_model *model);

/* The checkpoint alone, with the job's model and its sizes. */
int stored_open_checkpoint(stored_model *model, train_job *job);

/* The net for `input`, with the checkpoint's weights. */
int stored_open_net(stored_model *model, const train_job *job, const stk_model_opts *input);

/* For the option `like`. It points into the checkpoint. */
stk_files_opts stored_reading(const stk_checkpoint *checkpoint, const train_job *job);

/* Release 1.0 stored only a hash of a table's header, so another header can only be refused. */
int stored_check_header(const stk_checkpoint *checkpoint, const stk_dataset *source,
                        const char *path);

#endif
