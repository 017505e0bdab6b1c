/* The flags that stoker-train adds to those of the data. */
#include "bench/programs/stoker-train/metrics.h"

#define AT(member) offsetof(train_job, member)
#define ALL 0
#define FIT COMMAND_FIT
#define READS (COMMAND_FIT | COMMAND_EVAL | COMMAND_PREDICT)
#define RUNS (READS | COMMAND_TIME)
#define LEARNS (COMMAND_FIT | COMMAND_TIME)

/* clang-format off */
static const cli_flag own_flags[] = {
    {NULL, NULL, FLAG_HEADING, 0, "Model", ALL},
    {"--model", "mlp|smallnet|alexnet|googlenet|resnet18|lstm|lstm-lm", FLAG_CHOICE, AT(model), "required, unless a checkpoint says which", ALL},
    {"--hidden", "N", FLAG_POSITIVE, AT(hidden), "the width of mlp, lstm and lstm-lm", ALL},
    {"--task", TASK_CHOICES, FLAG_CHOICE, AT(task), "what the labels are (default: by their values)", ALL},
    {"--prepare", NULL, FLAG_SWITCH, AT(prepares), "for tables: fill, scale and one-hot encode, and choose a solver", FIT},
    {"--max-categories", "N", FLAG_POSITIVE, AT(max_categories), "the commonest that --prepare keeps of a column (default 256)", FIT},
    {"--class-count", "N", FLAG_POSITIVE, AT(class_count), "default: from the class map, or the largest label", ALL},
    {"--columns", "N", FLAG_POSITIVE, AT(columns), "of sparse rows or lists (default: the training set's)", READS},
    {"--weights", "FILE", FLAG_TEXT, AT(weights), "safetensors, or a checkpoint's DIR, to use or to start from", READS | COMMAND_EXPORT},

    {NULL, NULL, FLAG_HEADING, 0, "Solver", LEARNS},
    {"--solver", "sgd|nesterov|adagrad|rmsprop|adadelta|adam|adamw", FLAG_CHOICE, AT(solver), "default sgd", LEARNS},
    {"--lr", "X", FLAG_REAL, AT(rate), "default 0.01; rmsprop, adam, adamw 0.001; adadelta 1", LEARNS},
    {"--momentum", "X", FLAG_REAL, AT(momentum), "also Adam's b1 (default 0.9)", LEARNS},
    {"--weight-decay", "X", FLAG_REAL, AT(weight_decay), "default 0", LEARNS},
    {"--clip", "X", FLAG_REAL, AT(clip), "limit the gradient's L2 norm (default: off)", LEARNS},
    {"--clip-value", "X", FLAG_REAL, AT(clip_value), "limit each of its elements (default: off)", LEARNS},
    {"--accumulate", "N", FLAG_POSITIVE, AT(accumulate), "batches to an update (default 1)", FIT},
    {"--schedule", "constant|step|cosine", FLAG_CHOICE, AT(schedule), "step: a tenth of the rate after each third of the run", FIT},
    {"--schedule-updates", "N", FLAG_POSITIVE, AT(schedule_updates), "the length of the cosine, or of each step", FIT},
    {"--warmup", "N", FLAG_NATURAL, AT(warmup), "updates over which the rate rises from zero", FIT},

    {NULL, NULL, FLAG_HEADING, 0, "On a GPU", RUNS},
    {"--workspace", "SIZE", FLAG_SIZE, AT(workspace), "the most for convolutions (default 4 GiB, or a quarter of what is free)", RUNS},
    {"--tf32", NULL, FLAG_SWITCH, AT(tf32), "multiply with 11 bits of precision, which is faster", RUNS},
    {"--deterministic", NULL, FLAG_SWITCH, AT(deterministic), "the same bits in every run, which is slower", RUNS},
    {"--no-cudnn", NULL, FLAG_SWITCH, AT(no_cudnn), "convolve by im2col and cuBLAS", RUNS},
    {"--no-graphs", NULL, FLAG_SWITCH, AT(no_graphs), "launch each kernel by itself", RUNS},
    {"--nccl-timeout", "SECONDS", FLAG_POSITIVE, AT(nccl_timeout), "give up on a rank that NCCL waits this long for (default 600)", FIT},

    {NULL, NULL, FLAG_HEADING, 0, "Validation and checkpoints", FIT},
    {"--valid", "SOURCE", FLAG_TEXT, AT(valid), "evaluate on this after each epoch, and at the end", FIT},
    {"--valid-pipeline", "FILE", FLAG_TEXT, AT(valid_pipeline), "or on this pipeline file's samples", FIT},
    {"--valid-labels", "FILE", FLAG_TEXT, AT(valid_labels), "its --labels", FIT},
    {"--valid-root", "DIR", FLAG_TEXT, AT(valid_root), "its --root (default: the same)", FIT},
    {"--valid-on-bad", "fail|skip", FLAG_CHOICE, AT(valid_on_bad), "its --on-bad (default fail)", FIT},
    {"--checkpoint", "DIR", FLAG_TEXT, AT(checkpoint), "write DIR/model.safetensors after each epoch, and at the end", FIT},
    {"--checkpoint-steps", "N", FLAG_POSITIVE, AT(checkpoint_steps), "also every N batches", FIT},
    {"--checkpoint-seconds", "S", FLAG_REAL, AT(checkpoint_seconds), "also when it is this old (default 600)", FIT},
    {"--resume", NULL, FLAG_SWITCH, AT(resume), "go on from the checkpoint, if there is one", FIT},
    {"--restart-epoch", NULL, FLAG_SWITCH, AT(restarts_epoch), "with --resume: start the epoch afresh, on data that has changed", FIT},
    {"--keep-best", NULL, FLAG_SWITCH, AT(keeps_best), "also write DIR/best.safetensors, from the best epoch", FIT},
    {"--patience", "N", FLAG_POSITIVE, AT(patience), "stop after N epochs with no new best, and keep the best", FIT},
    {"--monitor", METRIC_CHOICES, FLAG_CHOICE, AT(monitor), "the validation score that says which is best (default loss)", FIT},

    {NULL, NULL, FLAG_HEADING, 0, "Output", ALL},
    {"--top", "K", FLAG_POSITIVE, AT(top), "give the K likeliest labels", COMMAND_PREDICT},
    {"-o", "FILE", FLAG_TEXT, AT(output), "where predict writes CSV (default: standard output), or export", COMMAND_PREDICT | COMMAND_EXPORT},
    {"--digest", NULL, FLAG_SWITCH, AT(digest), "hash every byte that is trained on", FIT},
    {"--trace", "F.json", FLAG_TEXT, AT(trace), "write a timeline in Chrome's trace format", FIT},
    {"--json", NULL, FLAG_SWITCH, AT(json), "print one JSON object, and nothing else", ALL},
    {0},
};

/* `time` reads no data, and takes these in place of the data flags. */
static const cli_flag time_flags[] = {
    {NULL, NULL, FLAG_HEADING, 0, "Timing", ALL},
    {"--batch", "N", FLAG_POSITIVE, AT(data.batch), "samples a batch (default 64)", ALL},
    {"--max-length", "N", FLAG_POSITIVE, AT(data.max_length), "tokens a row, for lstm (default 100) and lstm-lm (128)", ALL},
    {"--pipeline", "FILE", FLAG_TEXT, AT(data.pipeline), "time on its first batch, in place of random numbers", ALL},
    {"--plugin", "LIBRARY.so", FLAG_TEXTS, AT(data.plugins), "load your stages and sources; repeatable", ALL},
    {"--steps", "N", FLAG_POSITIVE, AT(data.steps), "steps to average, after warming up (default: 3 seconds' worth)", ALL},
    {"--seed", "N", FLAG_SEED, AT(data.seed), "decides the weights and the batch (default 0)", ALL},
    {"--threads", "N|auto", FLAG_POSITIVE, AT(data.threads), "default auto: every core", ALL},
    {"--device", "cpu|cuda[:N]|auto", FLAG_TEXT, AT(data.device), "default auto", ALL},
    {0},
};
/* clang-format on */

train_job job_default(void)
{
    return (train_job){
        .data = data_flags_default(),
        .rate = -1,
        .momentum = -1,
        .weight_decay = -1,
        .clip = -1,
        .clip_value = -1,
        .checkpoint_seconds = 600,
    };
}

void job_tables(train_job *job, unsigned commands, cli_table tables[JOB_TABLES])
{
    tables[0] = (cli_table){own_flags, job};
    tables[1] = commands == COMMAND_TIME ? (cli_table){time_flags, job}
                                         : (cli_table){data_flag_table, &job->data};
    tables[1] = commands == COMMAND_EXPORT ? (cli_table){0} : tables[1];
    tables[2] = (cli_table){0};
}
