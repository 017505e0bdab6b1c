/* What stoker-train was asked to do. In all of its files, a function that returns an int gives 0,
 * or an exit status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_JOB_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_JOB_H

#include <stoker/fitted.h>
#include <stoker/train.h>

#include "bench/programs/common/consumer.h"
#include "bench/programs/common/data_flags.h"
#include "bench/programs/common/program.h"

enum {
    COMMAND_FIT = COMMAND_FIRST_OWN << 0,
    COMMAND_EVAL = COMMAND_FIRST_OWN << 1,
    COMMAND_TIME = COMMAND_FIRST_OWN << 2,
    COMMAND_PREDICT = COMMAND_FIRST_OWN << 3,
    COMMAND_EXPORT = COMMAND_FIRST_OWN << 4
};

enum {
    MODEL_MLP = 1,
    MODEL_SMALLNET,
    MODEL_ALEXNET,
    MODEL_GOOGLENET,
    MODEL_RESNET18,
    MODEL_LSTM,
    MODEL_LSTM_LM
};

#define TASK_CHOICES "classes|regression|multi-label"
enum {
    TASK_CLASSES = 1,
    TASK_REGRESSION,
    TASK_MULTI_LABEL,
    TASK_NEXT_TOKEN /* of lstm-lm, which --task does not offer */
};

#define CHECKPOINT_NAME "model.safetensors"
#define BEST_NAME "best.safetensors"

/* A real number is negative until it is given. */
typedef struct cli_job {
    data_flags data;
    const char *command;
    int model;
    int task;
    int64_t hidden;
    int64_t class_count; /* the net's outputs, whatever the task */
    int64_t columns;
    const char *weights;

    int solver;   /* STK_SOLVER_* */
    int schedule; /* STK_SCHEDULE_* */
    double rate;
    double momentum;
    double weight_decay;
    double clip;
    double clip_value;
    int64_t accumulate;
    int64_t warmup;
    int64_t schedule_updates;

    int64_t workspace;
    bool tf32;
    bool deterministic;
    bool no_cudnn;
    bool no_graphs;
    int64_t nccl_timeout;

    const char *valid;
    const char *valid_pipeline;
    const char *valid_labels;
    const char *valid_root;
    int valid_on_bad; /* STK_BAD_* */
    const char *checkpoint;
    int64_t checkpoint_steps;
    double checkpoint_seconds;
    bool resume;
    bool restarts_epoch;
    bool keeps_best;
    int monitor; /* METRIC_* */
    int64_t patience;

    int64_t top;
    const char *output;
    bool has_named_outputs;

    bool prepares;
    bool has_stored_units; /* the run has resumed, so `targets` stays as it is, even if NULL */
    int64_t max_categories;
    stk_fitted *features;
    stk_fitted *targets; /* a regression learns them standardised */

    bool digest;
    const char *trace;
    bool json;

    cli_consumer *consumer;
    bool has_schedule_by_epochs; /* `schedule_updates` was worked out from them */
    int32_t threads;             /* for loader and engine together */
} train_job;

int command_fit(train_job *job);
int command_eval(train_job *job);
int command_predict(train_job *job);
int command_export(train_job *job);
int command_time(train_job *job);

/* ---- options.c ---- */

enum {
    JOB_TABLES = 3
};

train_job job_default(void);

/* The flags of the commands in the mask, which set the members of `job`. */
void job_tables(train_job *job, unsigned commands, cli_table tables[JOB_TABLES]);

/* ---- settings.c: flags that a checkpoint remembers ---- */

enum {
    SETTINGS_SHAPE = 1, /* what decides the model's tensors, apart from the data */
    SETTINGS_SIZES = 2, /* what was found in the training set */
    SETTINGS_RECIPE = 4,
    SETTINGS_SOLVER = 8,
    SETTINGS_SCHEDULE_LENGTH = 16
};

#define SETTING_SCHEDULE_BY_EPOCHS "schedule-by-epochs"
/* The stages of --pipeline and of --valid-pipeline. */
#define SETTING_PIPELINE "pipeline"
#define SETTING_VALID_PIPELINE "valid-pipeline"
/* Where the position's pipeline began, if that was by --restart-epoch. */
#define SETTING_FIRST_EPOCH "first-epoch"
/* "1" if the position is known to be at the end of an epoch. */
#define SETTING_EPOCH_ENDED "epoch-ended"
/* The fitted stages, and the columns that the outputs stand for. The library reads the last two. */
#define SETTING_FEATURES "fitted-features"
#define SETTING_TARGETS "fitted-targets"
#define SETTING_OUTPUT_NAMES "output-names"

/* Keys and values for stk_save_opts. Start with zeros. */
typedef struct setting_list {
    char **texts; /* ends with NULL */
    size_t count;
} setting_list;

/* Takes over `value`, which was allocated. It replaces an earlier one for `key`. */
void settings_add(setting_list *settings, const char *key, char *value);
void settings_add_flags(setting_list *settings, train_job job);
void settings_free(setting_list *settings);

/* Sets those flags of the `groups` that were not given. Refuses a checkpoint of another model. */
int settings_recall(train_job *job, const stk_checkpoint *checkpoint, const char *path,
                    unsigned groups);

/* ---- predictor_setting.c ---- */

enum {
    PREDICTOR_AXES = 32
};

/* Takes over `stages`, which is NULL if they cannot be told. */
struct json_t;
void predictor_store(setting_list *settings, const train_job *job, const stk_model_opts *input,
                     struct json_t *stages);

/* Sets the input's shape and vocabulary, if the checkpoint says them. */
bool predictor_recall(const stk_checkpoint *checkpoint, stk_model_opts *input,
                      int64_t shape[PREDICTOR_AXES]);

/* ---- model.c ---- */

const char *model_name(const train_job *job);
const char *task_name(const train_job *job);

/* `input`, with the job's sizes and loss. */
stk_model_opts model_opts(const train_job *job, const stk_model_opts *input);

/* For --device auto: false, after a warning, if there is a GPU on which no net can run. */
bool model_may_use_gpu(int32_t index);

/* Builds and plans the net. Free it also after a failure. */
int model_open(const train_job *job, const stk_model_opts *opts, uint64_t plan_flags,
               stk_net **net);

int model_open_trainer(const train_job *job, stk_net *net, stk_trainer **trainer);

/* The classes that the checkpoint's tensors have for this model, or 0. */
int64_t model_stored_classes(const train_job *job, const stk_checkpoint *checkpoint);

/* The line of a report that describes the net. */
void model_print(const train_job *job, const stk_net *net);

#endif
