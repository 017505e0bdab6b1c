/* What a model is to learn from a source's labels: a class, several labels, or numbers. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_LABELS_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_LABELS_H

#include "bench/programs/stoker-train/samples.h"

/* Refuses samples that have no label. */
int labels_check(const sample_set *set, const stk_dataset *samples);

/* Warns of a table's whole numbers that look like amounts. With --prepare, they are taken so. */
int labels_doubt_classes(const sample_set *set, train_job *job);

/* Whether the source has made classes of what the task needs as numbers, and can be opened again
 * with another --label-dtype. */
bool labels_need_reopening(const sample_set *set, const train_job *job);

/* Settles `job->task` and `set->class_count`, and gives the labels in `set->batches` the form that
 * the loss takes. */
int labels_adapt(sample_set *set, train_job *job, int64_t known_classes);

/* The columns that a label of several numbers was read from, as a JSON list to be freed; or NULL.
 */
char *labels_column_names(const sample_set *set);

#endif
