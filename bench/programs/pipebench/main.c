/* pipebench: measures, inspects and checks a data pipeline. This file reads the command line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/plugins.h"
#include "bench/programs/common/program.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    TAKES_OUTPUT = COMMAND_FIRST_OWN << 0,
    TAKES_STEP = COMMAND_FIRST_OWN << 1,
    TAKES_DIGEST = COMMAND_FIRST_OWN << 2,
    TUNES = COMMAND_FIRST_OWN << 3,
    LISTS = COMMAND_FIRST_OWN << 4,
    SHAPES = COMMAND_TRANSFORMS | COMMAND_TAKES_FILE,
    LOOPS = SHAPES | COMMAND_ITERATES
};

static const cli_command commands[] = {
    {"run", command_run, LOOPS | TAKES_STEP | TAKES_DIGEST, "[run] [SOURCE]",
     "measure; with no source, on generated JPEGs"},
    {"tune", command_tune, LOOPS | TAKES_STEP | TUNES, "tune [SOURCE]",
     "find the fewest threads and least prefetch that suffice"},
    {"dump", command_dump, LOOPS | TAKES_OUTPUT | TAKES_DIGEST, "dump SOURCE -o DIR",
     "write each batch's fields as DIR/FIELD_NNNNNN.npy"},
    {"check", command_check, COMMAND_TAKES_FILE, "check SOURCE",
     "read every sample, and list the bad ones"},
    {"peek", command_peek, SHAPES | TAKES_OUTPUT, "peek SOURCE -o F.png",
     "draw one augmented batch; with no -o, print rows of tokens"},
    {"pack", command_pack, COMMAND_PACKS | TAKES_OUTPUT, "pack SOURCE -o DEST",
     "write images as a Caffe LMDB, or text as llm.c's shards"},
    {"describe", command_describe, SHAPES, "describe SOURCE",
     "print that pipeline as a file for --pipeline"},
    {"stages", command_stages, LISTS, "stages", "list the stages that such a file can name"},
    {0},
};

/* clang-format off */
static const cli_flag own_flags[] = {
    {NULL, NULL, FLAG_HEADING, 0, "Packing", COMMAND_PACKS},
    {"--shorter-side", "N", FLAG_POSITIVE, offsetof(bench_job, pack.shorter_side), "shrink larger images to this (default: change none)", COMMAND_PACKS},
    {"--quality", "N", FLAG_POSITIVE, offsetof(bench_job, pack.quality), "of the JPEGs that are shrunk (default 90)", COMMAND_PACKS},
    {"--shuffle", NULL, FLAG_SWITCH, offsetof(bench_job, pack.shuffles), "store them in random order, as Caffe needs", COMMAND_PACKS},
    {"--shard-tokens", "N", FLAG_POSITIVE, offsetof(bench_job, pack.shard_tokens), "write X_000000.bin and so on, of N tokens each", COMMAND_PACKS},
    {"--overwrite", NULL, FLAG_SWITCH, offsetof(bench_job, pack.overwrites), "replace a database or shards at DEST", COMMAND_PACKS},

    {NULL, NULL, FLAG_HEADING, 0, "Measuring and output", 0},
    {"--step-ms", "X", FLAG_REAL, offsetof(bench_job, step_ms), "a stand-in trainer that takes X ms a batch, also in\n"
        "                              place of a plugin's step", TAKES_STEP},
    {"--resume-by-sample", NULL, FLAG_SWITCH, offsetof(bench_job, data.resumes_by_sample), "let --load-state come from another global batch", TAKES_DIGEST},
    {"--digest", NULL, FLAG_SWITCH, offsetof(bench_job, digest), "hash every byte that is delivered", TAKES_DIGEST},
    {"--trace", "F.json", FLAG_TEXT, offsetof(bench_job, trace), "write a timeline that Perfetto opens", TAKES_STEP},
    {"--report", "F.html", FLAG_TEXT, offsetof(bench_job, report), "write the report, with charts, as one web page", TAKES_STEP},
    {"--no-warm-up", NULL, FLAG_SWITCH, offsetof(bench_job, no_warm_up), "tune on fresh samples in each trial, for data that is\n"
        "                              too large for the page cache", TUNES},
    {"-o", "PATH", FLAG_TEXT, offsetof(bench_job, output), "where dump, peek and pack write", TAKES_OUTPUT},
    {"--json", NULL, FLAG_SWITCH, offsetof(bench_job, json), "print one JSON object, and nothing else", 0},
    {0},
};

/* `stages` reads no data, and takes this in place of the data flags. */
static const cli_flag list_flags[] = {
    {NULL, NULL, FLAG_HEADING, 0, "Your own stages", 0},
    {"--plugin", "LIBRARY.so", FLAG_TEXTS, offsetof(data_flags, plugins), "list its stages too; repeatable", 0},
    {0},
};
/* clang-format on */

static void explain(const cli_command *chosen)
{
    puts("\nSOURCE is one or more paths, or a range such as 'train-{000..127}.tar': a folder of\n"
         "images or texts, a list, LMDB, tar, zip, TFRecord, COCO, .npy, .npz, IDX, CIFAR, CSV,\n"
         "Parquet, LIBSVM, labelled text, JSON Lines or token files.\n\n"
         "Examples\n"
         "  pipebench photos/                       how fast is the training recipe here?\n"
         "  pipebench photos/ --step-ms 80          would a trainer with this step be kept fed?\n"
         "  pipebench tune photos/ --step-ms 80     what is the least that keeps it fed?\n"
         "  pipebench photos/ --report run.html     where does the time go?\n"
         "  pipebench describe photos/ > p.json     a pipeline file to edit,\n"
         "  pipebench --pipeline p.json             and to measure\n"
         "  pipebench check photos/                 which files are bad?\n"
         "  pipebench pack photos/ -o photos.lmdb   one file in place of many\n"
         "  pipebench dump rows.csv -o out          what exactly would the trainer get?");
    if (chosen && (chosen->takes & TUNES)) {
        puts("\nA trial lasts a second and 12 batches, or as --seconds, --steps and --epochs say.\n"
             "--threads or --prefetch fixes that one, and the other is searched.");
    }
}

static const cli_program program = {"pipebench", "measures, inspects and checks a data pipeline.",
                                    commands, explain};

/* With the command left out, a mistyped one would be taken for a source. */
static int check_not_a_command(const char *word)
{
    const cli_command *nearest = program_nearest_command(&program, word);
    if (!nearest || strpbrk(word, "./") || access(word, F_OK) == 0) {
        return 0;
    }
    return program_command(&program, word)
               ? cli_fail_usage("the command %s must come first", word)
               : cli_fail_usage("there is no command or file '%s'; did you mean %s?", word,
                                nearest->name);
}

/* The names of a dump's files are known only with its fields, so it claims them itself. */
static int claim_outputs(const bench_job *job, const cli_command *chosen)
{
    static const output_kind page = {"a report of pipebench's", .signature = STKI_PAGE_OPENING};
    int status = outputs_claim("--trace", job->trace, &output_trace);
    status = status ? status : outputs_claim("--report", job->report, &page);
    if (status == 0 && chosen->run == command_peek) {
        return peek_claim_output(job);
    }
    /* What a pipeline file packs is known only once it is loaded. */
    if (status == 0 && chosen->run == command_pack && !job->data.pipeline) {
        return pack_claim(job);
    }
    return status;
}

static int check_usage(bench_job *job, const cli_command *chosen, bool was_named)
{
    if (job->data.path_count > 0 && chosen->takes == LISTS) {
        return cli_fail_usage("%s takes no SOURCE", chosen->name);
    }
    if (job->data.path_count == 0 && !job->data.pipeline &&
        !(chosen->takes & (TAKES_STEP | LISTS))) {
        return cli_fail_usage("%s needs a SOURCE", chosen->name);
    }
    if ((chosen->takes & TAKES_OUTPUT) && !job->output && chosen->run != command_peek) {
        return cli_fail_usage("%s needs -o: pipebench %s", chosen->name, chosen->usage);
    }
    int status =
        was_named || job->data.path_count == 0 ? 0 : check_not_a_command(job->data.paths[0]);
    status = status ? status : claim_outputs(job, chosen);
    int64_t prefetch = job->data.prefetch;
    status = status ? status : data_flags_check(&job->data);
    /* A search is not bound by a pipeline file's depth. */
    job->data.prefetch = chosen->takes & TUNES ? prefetch : job->data.prefetch;
    job->steps_by_plugin =
        (chosen->takes & TAKES_STEP) && plugins_have_step() && !cli_was_given("--step-ms");
    if (status == 0 && (chosen->takes & COMMAND_PACKS)) {
        return pack_check_usage(job);
    }
    return status == 0 && (chosen->takes & TUNES) ? tune_check_usage(job) : status;
}

/* Before anything that takes time. */
static int check_writable(const bench_job *job)
{
    int status = job->trace ? feed_check_trace_path(job->trace) : 0;
    return status == 0 && job->report ? cli_check_writable(job->report) : status;
}

void job_name_outputs(const bench_job *job, bool has_trace, bool has_page)
{
    if (job->trace && has_trace && !job->json) {
        report_line("trace", "%s", job->trace);
    }
    if (job->report && has_page && !job->json) {
        report_line("report", "%s", job->report);
    }
}

int job_save_maps(const bench_job *job)
{
    return recipe_save_maps(&job->data, job->source, job->vocabulary);
}

int job_build_epoch(bench_job *job, stk_dataset **epoch)
{
    *epoch = stk_ds_ref(job->source);
    int status = recipe_transform(&job->data, epoch, &job->vocabulary);
    return status ? status : recipe_batch(&job->data, epoch);
}

static int carry_out(bench_job *job, const cli_command *chosen)
{
    if (chosen->takes == LISTS) {
        return chosen->run(job);
    }
    /* A command that only looks at the data has no use for a GPU. */
    int status =
        consumer_open(job->data.device, !(chosen->takes & COMMAND_ITERATES), &job->consumer);
    if (status == 0 && job->data.path_count == 0) {
        job->source = synthetic_source();
    } else if (status == 0) {
        status = recipe_open_source(&job->data, &job->source);
    }
    status = status ? status : chosen->run(job);
    stk_ds_release(job->source);
    stk_vocab_free(job->vocabulary);
    consumer_close(job->consumer);
    return status;
}

static int parse_and_run(char **arguments)
{
    bench_job job = {.data = data_flags_default()};
    const cli_command *named = program_command(&program, *arguments);
    const cli_table tables[] = {
        {named && named->takes == LISTS ? list_flags : data_flag_table, &job.data},
        {own_flags, &job},
        {0}};
    if (program_informs(&program, tables, arguments)) {
        return 0;
    }
    const cli_command *chosen = named ? named : commands;
    arguments += named != NULL;
    job.data.paths = (const char *const *)arguments;
    int status = cli_parse(tables, chosen->takes, chosen->name, &job.data.path_count, arguments);
    status = status ? status : check_usage(&job, chosen, named != NULL);
    status = status ? status : check_writable(&job);
    return status ? status : carry_out(&job, chosen);
}

int main(int argument_count, char **arguments)
{
    cli_now();
    return program_finish(parse_and_run(arguments + (argument_count > 0)));
}
