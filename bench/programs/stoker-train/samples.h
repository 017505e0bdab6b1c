/* A source, made into batches that a model can take. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_SAMPLES_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_SAMPLES_H

#include "bench/programs/stoker-train/metrics.h"

enum {
    FEWEST_CLASSES = 2
};

typedef struct sample_set {
    /* Set before opening. The flags hold what the training set settled, if that is known. */
    data_flags flags;
    bool is_for_scoring; /* use the recipe's fixed form */
    bool is_unlabelled;  /* for predicting: labels are neither needed nor looked at */
    bool checks_labels;  /* read them all, even if the number of classes is known */

    stk_dataset *source;
    stk_dataset *batches; /* of one epoch */
    stk_vocab *built_vocabulary;
    int64_t class_count; /* that its labels need; 0 if that was not looked for */
    int64_t bad_samples; /* that the last scoring skipped, on all ranks */
    int64_t longest;     /* of texts, in tokens */
} sample_set;

/* `known_classes` is the model's number of classes, or 0. Close the set also after a failure; a
 * zeroed one is fine too. */
int samples_open(sample_set *set, train_job *job, int64_t known_classes);
void samples_close(sample_set *set);

/* For --save-classes and --save-vocab, once every source is open. */
int samples_save_maps(const sample_set *set);

/* The input of a model for these samples. It points into `set` and `job`, whose `columns` it
 * settles. */
int samples_describe(const sample_set *set, train_job *job, stk_model_opts *opts);

/* Evaluates the net on them, with the other ranks. After Ctrl-C, the scores are of those that it
 * got to. */
int samples_score(sample_set *set, const train_job *job, stk_net *net, metric_scores *scores);

/* The stages between a source like this one and its batches, in the form for predicting. NULL if
 * they cannot be told. */
struct json_t *samples_predicting_stages(const sample_set *set, train_job *job);

#endif
