/* --prepare: the stages that are fitted on a table, and the defaults that go with them. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_PREPARE_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_PREPARE_H

#include "bench/programs/stoker-train/samples.h"

/* Takes the fitted stages of features and targets from a checkpoint, and puts them into one. */
int prepare_recall(train_job *job, const stk_checkpoint *checkpoint, const char *path);
void prepare_store(setting_list *settings, const train_job *job);

/* Adds the stages to `*samples`, after fitting them on it if the job has none yet. */
int prepare_features(const sample_set *set, train_job *job, stk_dataset **samples);

/* Sets what was not given of the solver and the run's length. `batches` may be unknown. */
void prepare_choose_defaults(train_job *job, int64_t batches);

/* Whether a step on these prepared samples is over before a second thread could help. */
bool prepare_is_tiny(const sample_set *set);

/* For a run without --prepare. */
void prepare_warn_of_scales(const sample_set *set, const train_job *job);

/* An unseen category is no error, but it may be a known one that is spelt in another way. */
int prepare_warn_of_unseen(const sample_set *set, const train_job *job, stk_dataset *prepared);

#endif
