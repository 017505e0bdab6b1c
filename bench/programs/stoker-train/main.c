/* stoker-train: trains, evaluates and times neural nets. This file reads the command line. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/predict_output.h"
#include "bench/programs/stoker-train/ranks.h"

enum {
    READS = COMMAND_TRANSFORMS | COMMAND_TAKES_FILE
};

static const cli_command commands[] = {
    {"fit", command_fit, COMMAND_FIT | READS | COMMAND_ITERATES, "fit SOURCE --model M",
     "train a model"},
    {"eval", command_eval, COMMAND_EVAL | READS, "eval SOURCE --weights RUN",
     "measure how good it is"},
    {"predict", command_predict, COMMAND_PREDICT | READS, "predict SOURCE --weights RUN",
     "give a prediction for each sample"},
    {"export", command_export, COMMAND_EXPORT, "export --weights RUN -o F",
     "write the weights for PyTorch"},
    {"time", command_time, COMMAND_TIME, "time --model M", "time a training step, layer by layer"},
    {0},
};

static void explain(const cli_command *chosen)
{
    (void)chosen;
    puts(
        "\nSOURCE is anything that pipebench reads; only predict does without labels. The model's\n"
        "input and outputs follow the data. --threads is for the loader and the engine together.\n"
        "Under mpirun, fit and eval are data parallel; --batch and --threads are for each rank.\n\n"
        "Examples\n"
        "  stoker-train fit train/ --valid val/ --model resnet18 --epochs 10 --checkpoint run\n"
        "  stoker-train fit train/ --valid val/ --model resnet18 --epochs 10 --checkpoint run "
        "--resume\n"
        "  stoker-train eval test/ --weights run\n"
        "  stoker-train predict new/ --weights run --top 3 -o predictions.csv\n"
        "  stoker-train fit houses.csv --prepare --valid other.csv --patience 10 --checkpoint run\n"
        "  stoker-train fit train.bin --model lstm-lm --max-length 128 --solver adam\n"
        "  stoker-train fit reviews.tsv --model lstm --solver adam --max-length 100 --epochs 3\n"
        "  stoker-train fit --pipeline train.json --valid val/ --model resnet18\n"
        "  mpirun --bind-to none -n 4 stoker-train fit train/ --model resnet18 --batch 32\n"
        "  stoker-train time --model alexnet --batch 128 --solver adam");
}

static const cli_program program = {"stoker-train",
                                    "trains, evaluates and times neural nets on Stoker's pipeline.",
                                    commands, explain};

static int fail_without_command(const char *word)
{
    const cli_command *nearest = program_nearest_command(&program, word);
    return nearest
               ? cli_fail_usage("there is no command '%s'; did you mean %s?", word, nearest->name)
               : cli_fail_usage("a command must come first: fit, eval, predict, export or time");
}

/* A safetensors file is the length of its header, and then that header. */
static bool is_safetensors(const output_head *head)
{
    return head->size > sizeof(uint64_t) && head->bytes[sizeof(uint64_t)] == '{';
}

/* A checkpoint is not, since it holds more. */
static bool is_exported(const output_head *head)
{
    static const char start[] = "{\"__metadata__\":{\"format\":\"pt\"}";
    return head->size >= sizeof(uint64_t) + strlen(start) &&
           memcmp(head->bytes + sizeof(uint64_t), start, strlen(start)) == 0;
}

/* A kill may have cut it short anywhere. */
static bool is_draft(const output_head *head)
{
    static const char start[] = "{\"__metadata__\":{\"stoker.";
    if (head->size <= sizeof(uint64_t)) {
        return head->size == sizeof(uint64_t) && head->bytes[sizeof(uint64_t) - 1] == 0;
    }
    size_t size = head->size - sizeof(uint64_t);
    return memcmp(head->bytes + sizeof(uint64_t), start,
                  size < strlen(start) ? size : strlen(start)) == 0;
}

static int claim_outputs(const train_job *job)
{
    static const output_kind weights = {"weights", .is_own = is_safetensors};
    static const output_kind draft = {"an unfinished checkpoint", .is_own = is_draft};
    static const output_kind predictions = {"predictions", .signature = PREDICTIONS_SIGNATURE};
    static const output_kind exported = {"exported weights", .is_own = is_exported};
    int status = outputs_claim("--trace", job->trace, &output_trace);
    bool exports = strcmp(job->command, "export") == 0;
    status = status ? status : outputs_claim("-o", job->output, exports ? &exported : &predictions);
    if (status != 0 || !job->checkpoint) {
        return status;
    }
    status = outputs_claim_in("--checkpoint", job->checkpoint, CHECKPOINT_NAME,
                              job->resume ? &output_loaded : &weights);
    if (status == 0 && (job->keeps_best || job->patience)) {
        status = outputs_claim_in("--checkpoint", job->checkpoint, BEST_NAME, &weights);
    }
    return status ? status
                  : outputs_claim_in("the draft of --checkpoint", job->checkpoint,
                                     CHECKPOINT_NAME ".part", &draft);
}

static int check_command(train_job *job, const cli_command *chosen)
{
    bool has_weights = chosen->takes & (COMMAND_EVAL | COMMAND_PREDICT | COMMAND_EXPORT);
    if (!(chosen->takes & (COMMAND_FIT | COMMAND_EVAL)) && ranks_count() > 1) {
        return cli_fail_usage("%s %s one rank; start it with no launcher", chosen->name,
                              has_weights ? "runs as" : "measures");
    }
    if (chosen->takes & READS ? job->data.path_count == 0 && !job->data.pipeline
                              : job->data.path_count > 0) {
        return cli_fail_usage("%s %s SOURCE: stoker-train %s", chosen->name,
                              job->data.path_count ? "takes no" : "needs a", chosen->usage);
    }
    job->model = job->prepares && !job->model ? MODEL_MLP : job->model;
    const char *lacking = has_weights && !job->weights                      ? "--weights"
                          : !has_weights && !job->model                     ? "--model"
                          : chosen->takes == COMMAND_EXPORT && !job->output ? "-o"
                                                                            : NULL;
    return lacking ? cli_fail_usage("%s needs %s: stoker-train %s", chosen->name, lacking,
                                    chosen->usage)
                   : 0;
}

static int check_model(const train_job *job)
{
    bool has_lstm = job->model == MODEL_LSTM || job->model == MODEL_LSTM_LM;
    if (job->hidden && job->model && job->model != MODEL_MLP && !has_lstm) {
        return cli_fail_usage("--hidden is for mlp and lstm, not %s", model_name(job));
    }
    if (job->prepares && (job->model != MODEL_MLP || job->data.pipeline || job->valid_pipeline)) {
        return cli_fail_usage("--prepare is for mlp on a SOURCE; a pipeline file names its own "
                              "stages");
    }
    return job->task && job->model == MODEL_LSTM_LM
               ? cli_fail_usage("lstm-lm predicts the next token, so leave out --task")
               : 0;
}

static int check_usage(train_job *job)
{
    if (job->keeps_best && !job->checkpoint) {
        return cli_fail_usage("--keep-best needs --checkpoint DIR");
    }
    if ((job->resume || job->checkpoint_steps) && !job->checkpoint) {
        return cli_fail_usage("%s needs --checkpoint DIR",
                              job->resume ? "--resume" : "--checkpoint-steps");
    }
    if (job->restarts_epoch && !job->resume) {
        return cli_fail_usage("--restart-epoch needs --resume");
    }
    if (job->valid_pipeline && (job->valid || job->valid_labels || job->valid_root)) {
        return cli_fail_usage("--valid-pipeline describes the data, so leave out %s",
                              job->valid        ? "--valid"
                              : job->valid_root ? "--valid-root"
                                                : "--valid-labels");
    }
    job->valid = job->valid ? job->valid : job->valid_pipeline;
    if ((job->valid_labels || job->valid_root || job->valid_on_bad) && !job->valid) {
        return cli_fail_usage("--valid-labels, --valid-root and --valid-on-bad need --valid");
    }
    if (job->resume && job->data.load_state) {
        return cli_fail_usage("--resume takes the position from the checkpoint, not --load-state");
    }
    int status = claim_outputs(job);
    status = status ? status : data_flags_check(&job->data);
    /* A checkpoint that is in the way is kept under another name. */
    return status ? status : outputs_check_input(job->weights, "--checkpoint");
}

static int open_machine(train_job *job)
{
    const char *device = job->data.device;
    bool is_auto = strcmp(device, "auto") == 0;
    int32_t gpu = is_auto || strcmp(device, "cuda") == 0 ? ranks_gpu() : 0;
    bool stays_on_host = is_auto && (job->model == MODEL_LSTM_LM || !model_may_use_gpu(gpu));
    cli_text own_gpu;
    if (gpu > 0 && !stays_on_host) {
        snprintf(own_gpu.text, sizeof own_gpu.text, "cuda:%d", gpu);
        device = own_gpu.text;
    }
    int status = ranks_divide_job(job);
    /* The loader takes what it needs of the budget. One thread of several cores means just that. */
    job->data.threads =
        job->threads == 1 && (stk_cpu_budget() > 1 || ranks_count() > 1) ? STK_THREADS_INLINE : 0;
    return status ? status : consumer_open(device, stays_on_host, &job->consumer);
}

/* The best checkpoint in a folder, or else the last; to be freed. NULL if `path` is no folder. */
static char *weights_in_folder(const char *path)
{
    struct stat about;
    char *file = NULL;
    if (path && stat(path, &about) == 0 && S_ISDIR(about.st_mode)) {
        cli_need(asprintf(&file, "%s/" BEST_NAME, path) < 0 ? NULL : file);
    }
    if (file && access(file, F_OK) != 0) {
        free(file);
        cli_need(asprintf(&file, "%s/" CHECKPOINT_NAME, path) < 0 ? NULL : file);
    }
    return file;
}

static int parse_and_run(char **arguments)
{
    train_job job = job_default();
    const cli_command *chosen = program_command(&program, *arguments);
    cli_table tables[JOB_TABLES];
    job_tables(&job, chosen ? chosen->takes : (unsigned)ANY_COMMAND, tables);
    if (program_informs(&program, tables, arguments)) {
        return 0;
    }
    if (!chosen) {
        return fail_without_command(*arguments);
    }
    job.data.paths = (const char *const *)++arguments;
    int status = cli_parse(tables, chosen->takes, chosen->name, &job.data.path_count, arguments);
    char *weights = weights_in_folder(job.weights);
    job.weights = weights ? weights : job.weights;
    job.command = chosen->name;
    job.data.device = chosen->takes == COMMAND_EXPORT ? "cpu" : job.data.device;
    status = status ? status : check_command(&job, chosen);
    status = status ? status : check_model(&job);
    status = status ? status : check_usage(&job);
    status = ranks_agree(status ? status : open_machine(&job));
    status = status ? status : chosen->run(&job);
    free(weights);
    stk_fitted_free(job.features);
    stk_fitted_free(job.targets);
    consumer_close(job.consumer);
    return status;
}

int main(int argument_count, char **arguments)
{
    cli_now();
    /* A limit on the size of files is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    int status = ranks_start();
    if (status != 0) {
        return status;
    }
    return ranks_finish(program_finish(parse_and_run(arguments + (argument_count > 0))));
}
