/* `pack`: writes an image source as a Caffe LMDB, and measures its mean and deviation on the way.
 */
#include "bench/programs/pipebench/pack.h"

#include <math.h>
#include <string.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"

enum {
    /* A batch is a transaction, and is held in memory twice. */
    BATCH_SIZE = 64
};

typedef struct outcome {
    pack_form form;
    pack_sums sums;
    int64_t samples;
    int64_t skipped;
    int64_t bytes;
} outcome;

static int add_batch(pack_database *database, const stk_batch *batch, outcome *result)
{
    int64_t rows = stk_batch_rows(batch);
    const pack_sums *sums = stk_batch_field(batch, "sums")->data;
    for (int64_t row = 0; row < rows; row++) {
        result->sums.pixels += sums[row].pixels;
        result->sums.shrunk += sums[row].shrunk;
        for (int channel = 0; channel < result->form.channels; channel++) {
            result->sums.values[channel] += sums[row].values[channel];
            result->sums.squares[channel] += sums[row].squares[channel];
        }
    }
    result->samples += rows;
    return pack_database_add(database, stk_batch_field(batch, "datum")->data,
                             stk_batch_field(batch, "offsets")->data, rows);
}

/* Consumes `datums`. */
static stk_dataset *batches_of(const bench_job *job, stk_dataset *datums)
{
    datums = stk_ds_on_bad_sample(datums, job->data.on_bad, NULL);
    datums = job->pack.shuffles ? stk_ds_shuffle(datums, NULL) : datums;
    datums = stk_ds_ragged(datums, (const char *const[]){"datum", NULL}, "offsets", NULL);
    return stk_ds_batch(datums, BATCH_SIZE, STK_TAIL_KEEP, NULL);
}

static int write_all(const bench_job *job, stk_dataset *batches, pack_database *database,
                     outcome *result)
{
    /* The iterator of a pipe is never closed, and here it stays reachable. */
    static cli_feed feed;
    feed = (cli_feed){.flags = &job->data, .consumer = job->consumer};
    int status = feed_open(&feed, batches);
    int64_t records = stk_ds_length(job->source);
    feed.total_batches = records < 0 ? records : (records + BATCH_SIZE - 1) / BATCH_SIZE;
    for (stk_batch *batch; status == 0 && (batch = feed_next(&feed));) {
        status = add_batch(database, batch, result);
        stk_batch_release(batch);
    }
    stk_stats *stats = status == 0 ? cli_need(stk_iter_stats(feed.iter)) : NULL;
    result->skipped = stats ? stats->bad_samples : 0;
    stk_stats_free(stats);
    int closing = feed_close(&feed);
    status = status ? status : closing;
    if (status == 0 && result->samples == 0) {
        return cli_fail("the source has no sound image");
    }
    return status;
}

static double mean_of(const pack_sums *sums, int channel)
{
    return sums->values[channel] / sums->pixels;
}

static double deviation_of(const pack_sums *sums, int channel)
{
    double mean = mean_of(sums, channel);
    return sqrt(fmax(sums->squares[channel] / sums->pixels - mean * mean, 0));
}

typedef double (*statistic)(const pack_sums *sums, int channel);

static void put_channels(json_writer *json, const char *key, statistic of, const outcome *result)
{
    json_open(json, key, '[');
    for (int channel = 0; channel < result->form.channels; channel++) {
        json_put_number(json, NULL, of(&result->sums, channel));
    }
    json_close(json);
}

static void print_json(const bench_job *job, const outcome *result)
{
    json_writer json = {.stream = stdout};
    json_open(&json, NULL, '{');
    report_json_source(&job->data, job->source, &json);
    json_put_string(&json, "output", job->output);
    json_put_integer(&json, "samples", result->samples);
    json_put_integer(&json, "bad_samples", result->skipped);
    json_put_integer(&json, "shrunk", (int64_t)result->sums.shrunk);
    json_put_integer(&json, "bytes", result->bytes);
    put_channels(&json, "mean", mean_of, result);
    put_channels(&json, "std", deviation_of, result);
    json_close(&json);
}

static stki_sentence list_channels(statistic of, const outcome *result)
{
    stki_sentence list = {""};
    for (int channel = 0; channel < result->form.channels; channel++) {
        list = stki_say("%s%s%.3f", list.text, channel ? "," : "", of(&result->sums, channel));
    }
    return list;
}

static void print_report(const bench_job *job, const outcome *result)
{
    report_print_source(&job->data, job->source);
    report_line("packed", "%s, %s, in %s", cli_counted(result->samples, "image", "s").text,
                cli_bytes((double)result->bytes).text, job->output);
    if (result->sums.shrunk > 0) {
        report_line("", "%s of them shrunk, the rest unchanged",
                    cli_count(result->sums.shrunk).text);
    }
    if (result->skipped > 0) {
        report_line("bad", "%s skipped", cli_counted(result->skipped, "sample", "s").text);
    }
    report_line("pixels", "--mean %s --std %s", list_channels(mean_of, result).text,
                list_channels(deviation_of, result).text);
}

int pack_claim(const bench_job *job)
{
    return (job->data.tokenizer ? pack_claim_shards : pack_claim_output)(job);
}

int pack_check_usage(bench_job *job)
{
    int status = job->data.file ? pipeline_keep_stored_form(&job->data) : 0;
    status = status || !job->data.file ? status : pack_claim(job);
    if (status != 0) {
        return status;
    }
    if (job->data.on_bad == STK_BAD_REPLACE) {
        return cli_fail_usage("pack can skip a bad sample, but not replace it");
    }
    if (job->data.tokenizer ? job->pack.shorter_side || job->pack.quality
                            : job->pack.shard_tokens) {
        return cli_fail_usage(
            "--shard-tokens goes with --tokenizer, and the flags for images do not");
    }
    if (job->data.exif && !job->data.file) {
        return cli_fail_usage(
            "pack keeps the EXIF orientation; give --exif when reading the result");
    }
    if (job->data.device && strncmp(job->data.device, "cuda", strlen("cuda")) == 0) {
        return cli_fail_usage("pack has no use for a GPU");
    }
    return *job->output ? 0 : cli_fail_usage("-o needs a path");
}

static int pack_images(bench_job *job)
{
    outcome result = {0};
    stk_dataset *dataset;
    pack_database *database = NULL;
    int status = pack_build_datums(job, &result.form, &dataset);
    dataset = batches_of(job, dataset);
    status = status ? status : recipe_check(&job->data, dataset);
    status = status ? status : job_save_maps(job);
    cli_catch_interrupts();
    status = status ? status : pack_database_open(job->output, job->pack.overwrites, &database);
    status = status ? status : write_all(job, dataset, database, &result);
    status = status ? status
                    : pack_database_finish(database, stk_ds_classes(job->source), &result.bytes);
    pack_database_close(database);
    stk_ds_release(dataset);
    if (status == EXIT_INTERRUPTED) {
        cli_warn("interrupted; %s was not written", job->output);
    } else if (status == 0) {
        (job->json ? print_json : print_report)(job, &result);
    }
    return status;
}

int command_pack(bench_job *job)
{
    int status = job->data.file ? pipeline_add_all(&job->data, &job->source) : 0;
    if (status != 0) {
        return status;
    }
    if (stk_ds_length(job->source) == STK_LENGTH_ENDLESS) {
        return cli_fail_usage("the pipeline never ends; put a take stage after its mix or repeat");
    }
    if (job->pack.shuffles && !stk_ds_is_indexed(job->source)) {
        return cli_fail_usage("--shuffle cannot reorder a stream; pack it as it is%s",
                              job->data.tokenizer ? ""
                                                  : ", and then pack that database with --shuffle");
    }
    return job->data.tokenizer ? pack_tokens(job) : pack_images(job);
}
