/* `run` and `dump`: take batches until a limit, and report. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "bench/cli/system.h"
#include "bench/cli/terminal.h"
#include "bench/pipebench/report.h"

static const double DEFAULT_SECONDS = 5;

static void describe_fields(const stk_batch *batch, char text[FIELDS_TEXT_SIZE])
{
    FILE *stream = cli_need(fmemopen(text, FIELDS_TEXT_SIZE - 1, "w"));
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        fprintf(stream, "%s%s %s[", index > 0 ? ", " : "", tensor->name,
                stk_dtype_name(tensor->dtype));
        for (int32_t axis = 0; axis < tensor->ndim; axis++) {
            fprintf(stream, "%s%" PRId64, axis > 0 ? "x" : "", tensor->shape[axis]);
        }
        fputc(']', stream);
    }
    fclose(stream);
}

static void name_file(char path[PATH_MAX], const bench_job *job, const char *field, int64_t number)
{
    snprintf(path, PATH_MAX, "%s/%s_%06" PRId64 ".npy", job->output, field, number);
}

static int use_batch(const bench_job *job, const stk_batch *batch, int64_t number, uint64_t *digest)
{
    for (int32_t index = 0; index < stk_batch_field_count(batch) && (job->digest || job->output);
         index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        const void *data = consumer_read(job->consumer, tensor);
        if (job->digest) {
            *digest = XXH3_64bits_withSeed(data, tensor->bytes, *digest);
        }
        if (job->output) {
            char path[PATH_MAX];
            name_file(path, job, tensor->name, number);
            if (npy_write(path, tensor, data) != 0) {
                return EXIT_FAILURE;
            }
        }
    }
    if (job->step_ms > 0) {
        consumer_step(job->consumer, job->step_ms / 1000);
    }
    return 0;
}

static void consume(const bench_job *job, cli_feed *feed, measurement *measured)
{
    uint64_t digest = 0;
    for (stk_batch *batch; (batch = feed_next(feed));) {
        if (feed->batches == 1) {
            describe_fields(batch, measured->fields);
        }
        feed->status = use_batch(job, batch, feed->batches - 1, &digest);
        stk_batch_release(batch);
    }
    bool was_ahead = consumer_catch_up(job->consumer);
    measured->stats = cli_need(stk_iter_stats(feed->iter));
    if (was_ahead) {
        /* The data can end for the host while the device still has steps to run. */
        measured->stats->seconds = cli_now() - feed->opened_at;
    }
    measured->cpu_seconds = cli_cpu_seconds();
    measured->load_cpu_seconds = measured->cpu_seconds - feed->opened_at_cpu;
    measured->first_batch_seconds = feed->batches > 0 ? feed->first_batch_at : NAN;
    measured->peak_memory = cli_peak_memory();
    snprintf(measured->digest, sizeof measured->digest, "%016" PRIx64, digest);
    if (feed->status == 0 && feed->batches == 0 && measured->stats->bad_samples > 0 &&
        !job->data.load_state) {
        feed->status = cli_fail("not one batch could be made: %" PRId64 " samples were bad",
                                measured->stats->bad_samples);
    }
}

static void report_dump(const bench_job *job, const measurement *measured)
{
    report_print_source(job);
    report_label("wrote");
    printf("%s batches (%s samples) to ", cli_count((double)measured->stats->batches).text,
           cli_count((double)measured->stats->samples).text);
    cli_put_escaped(job->output, stdout);
    putchar('\n');
    report_label("fields");
    puts(*measured->fields ? measured->fields : "none");
    if (job->digest) {
        report_label("digest");
        puts(measured->digest);
    }
}

static void warn_of_leftovers(const bench_job *job, int64_t batches)
{
    char path[PATH_MAX];
    name_file(path, job, "index", batches);
    if (access(path, F_OK) == 0) {
        cli_warn("%s and the files after it are from an earlier dump", path);
    }
}

static int measure(bench_job *job)
{
    stk_dataset *epoch;
    measurement measured = {0};
    cli_feed feed = {.flags = &job->data, .consumer = job->consumer};
    feed.status = job_build_epoch(job, &epoch);
    if (feed.status == 0 && job->output) {
        feed.status = cli_make_folders(job->output);
    }
    if (feed.status == 0 && feed_open(&feed, epoch) == 0) {
        consume(job, &feed, &measured);
    }
    stk_ds_release(epoch);
    int status = feed_close(&feed);
    if (measured.stats && (status == 0 || status == EXIT_INTERRUPTED)) {
        (job->json ? report_json : job->output ? report_dump : report_print)(job, &measured);
        if (job->output) {
            warn_of_leftovers(job, feed.batches);
        }
    }
    stk_stats_free(measured.stats);
    return status;
}

int command_run(bench_job *job)
{
    data_flags *flags = &job->data;
    if (flags->epochs < 0 && flags->steps < 0 && flags->seconds < 0) {
        flags->seconds = DEFAULT_SECONDS;
    }
    return measure(job);
}

int command_dump(bench_job *job)
{
    return measure(job);
}
