/* How the training set was read, to and from a checkpoint's settings. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_READING_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_READING_H

#include "bench/programs/stoker-train/job.h"

enum {
    READING_TEXTS = 9
};

typedef struct stored_reading {
    /* For the option of that name. It points into the checkpoint, and into the rest. */
    stk_files_opts like;
    char **lists[READING_TEXTS];
    char **fields;
} stored_reading;

/* The class map and the sparse width are not among these: the checkpoint has them anyway. */
void reading_store(setting_list *settings, const stk_files_opts *settled);

/* What the checkpoint does not say stays unset. Freeing a zeroed reading is fine. */
void reading_recall(stored_reading *reading, const stk_checkpoint *checkpoint,
                    const train_job *job);
void reading_free(stored_reading *reading);

/* Release 1.0 stored only a hash of a table's header, so another header can only be refused. */
int reading_check_header(const stk_checkpoint *checkpoint, const stk_dataset *source,
                         const char *path);

#endif
