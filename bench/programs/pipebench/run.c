/* `run` and `dump`: take batches until a limit, and report. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/page.h"

static const double DEFAULT_SECONDS = 5;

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
    return 0;
}

void job_step(const bench_job *job, const cli_feed *feed)
{
    if (job->step_ms > 0) {
        consumer_step(job->consumer, job->step_ms / 1000);
    }
    /* A host that ran ahead of its device would load during the step after all. */
    if (feed->flags->prefetch == STK_PREFETCH_NONE) {
        consumer_catch_up(job->consumer);
    }
}

static cli_measurement consume(const bench_job *job, cli_feed *feed)
{
    uint64_t digest = 0;
    for (stk_batch *batch; (batch = feed_next(feed));) {
        feed->status = use_batch(job, batch, feed->batches - 1, &digest);
        job_step(job, feed);
        stk_batch_release(batch);
    }
    cli_measurement measured = measurement_take(feed);
    if (job->digest) {
        snprintf(measured.digest, sizeof measured.digest, "%016" PRIx64, digest);
    }
    return measured;
}

static void report_dump(const bench_job *job, const cli_measurement *measured)
{
    report_label("wrote");
    printf("%s (%s) to ", cli_counted(measured->stats->batches, "batch", "es").text,
           cli_counted(measured->stats->samples, "sample", "s").text);
    cli_put_escaped(job->output, stdout);
    putchar('\n');
    report_line("fields", "%s", *measured->fields ? measured->fields : "none");
    if (job->digest) {
        report_label("digest");
        puts(measured->digest);
    }
}

static void report(const bench_job *job, const cli_measurement *measured)
{
    if (job->json) {
        json_writer json = {.stream = stdout};
        json_open(&json, NULL, '{');
        report_json_source(&job->data, job->source, &json);
        report_json_run(measured, &json);
        json_close(&json, '}');
        return;
    }
    report_print_source(&job->data, job->source);
    if (job->output) {
        report_dump(job, measured);
    } else {
        report_print_run(measured);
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
    cli_measurement measured = {0};
    timeline *drawn = NULL;
    cli_feed feed = {.flags = &job->data,
                     .consumer = job->consumer,
                     .trace_path = job->trace,
                     .keeps_trace = job->report != NULL};
    feed.status = job_build_epoch(job, &epoch);
    if (feed.status == 0 && job->output) {
        feed.status = cli_make_folders(job->output);
    }
    if (feed.status == 0 && feed_open(&feed, epoch) == 0) {
        measured = consume(job, &feed);
        drawn = job->report ? timeline_read(feed.iter, measured.stats, 0) : NULL;
    }
    stk_ds_release(epoch);
    int status = feed_close(&feed);
    if (measured.stats && (status == 0 || status == EXIT_INTERRUPTED)) {
        report(job, &measured);
        if (job->output) {
            warn_of_leftovers(job, feed.batches);
        }
        if (job->report && page_write(job, &measured, drawn, NULL) != 0) {
            status = EXIT_FAILURE;
        } else {
            job_name_outputs(job, true, true);
        }
    }
    free(drawn);
    measurement_free(&measured);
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
