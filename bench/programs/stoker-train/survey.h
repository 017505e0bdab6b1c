/* A pass over one field of all samples, before training or scoring begins. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_SURVEY_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_SURVEY_H

#include "bench/programs/stoker-train/samples.h"

typedef struct field_survey {
    const char *field;
    const char *flag; /* that makes the pass needless; NULL only for indexed samples */
    /* Gets each batch, which has no padding rows, and that field of it. */
    void (*visit)(const stk_batch *batch, const stk_tensor *values, void *user);
    void *user;
} field_survey;

/* False for a stream from a pipe. */
bool survey_is_possible(const sample_set *set, const stk_dataset *samples);

/* These consume `samples`. Bad samples are passed over, and left for later. */
stk_dataset *survey_sound(stk_dataset *samples);
int survey_run(const sample_set *set, const train_job *job, stk_dataset *samples,
               field_survey survey);

/* Of a field of i64, or of i32. */
int survey_largest(const sample_set *set, const train_job *job, stk_dataset *samples,
                   const char *field, const char *flag, int64_t *largest);

#endif
