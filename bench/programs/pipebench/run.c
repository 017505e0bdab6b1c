/* `run` and `dump`: take batches until a limit, and report. */
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/plugins.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    NUMBER_DIGITS = 6
};

static const double DEFAULT_SECONDS = 5;

static void name_file(char path[PATH_MAX], const bench_job *job, const char *field, int64_t number)
{
    snprintf(path, PATH_MAX, "%s/%s_%0*" PRId64 ".npy", job->output, field, NUMBER_DIGITS, number);
}

/* Any program may write such a name, but a dump has the batch's `index` beside it. */
static bool is_dumped(const output_head *head)
{
    char index[PATH_MAX];
    int folder_length = (int)(strrchr(head->path, '/') - head->path);
    snprintf(index, sizeof index, "%.*s/index%s", folder_length, head->path,
             strrchr(head->path, '_'));
    return access(index, F_OK) == 0;
}

static bool is_name_of_field_file(const char *name, const stk_dataset *epoch)
{
    const char *number = strrchr(name, '_');
    size_t digits = number ? strspn(number + 1, "0123456789") : 0;
    if (digits < NUMBER_DIGITS || strcmp(number + 1 + digits, ".npy") != 0) {
        return false;
    }
    char field[NAME_MAX + 1];
    snprintf(field, sizeof field, "%.*s", (int)(number - name), name);
    /* Only a batch has the NAME_offsets of ragged rows. */
    const char *ending = strrchr(field, '_');
    return stk_ds_field(epoch, field) || (ending && strcmp(ending, "_offsets") == 0);
}

static int claim_dump(const bench_job *job, const stk_dataset *epoch)
{
    if (stk_ds_length(epoch) == STK_LENGTH_ENDLESS && job->data.steps < 0 &&
        job->data.seconds < 0) {
        return cli_fail_usage("this source never ends; give --steps or --seconds");
    }
    static const output_kind kind = {"a part of a dump", "\x93NUMPY", .is_own = is_dumped};
    DIR *folder = opendir(job->output);
    if (!folder) {
        return cli_make_folders(job->output);
    }
    int status = 0;
    for (const struct dirent *entry; status == 0 && (entry = readdir(folder));) {
        if (is_name_of_field_file(entry->d_name, epoch)) {
            status = outputs_claim_in("-o", job->output, entry->d_name, &kind);
        }
    }
    closedir(folder);
    return status ? status : outputs_check_source(epoch);
}

/* `index` is written first, so that what a killed run leaves is known as a dump too. */
static int dump_batch(const bench_job *job, const stk_batch *batch, int64_t number)
{
    const stk_tensor *index = stk_batch_field(batch, "index");
    int status = 0;
    for (int32_t place = -1; status == 0 && place < stk_batch_field_count(batch); place++) {
        const stk_tensor *tensor = place < 0 ? index : stk_batch_field_at(batch, place);
        if (place < 0 || tensor != index) {
            char path[PATH_MAX];
            name_file(path, job, tensor->name, number);
            status = npy_write(path, tensor, consumer_read(job->consumer, tensor));
        }
    }
    return status;
}

static int use_batch(const bench_job *job, const stk_batch *batch, int64_t number, uint64_t *digest)
{
    for (int32_t index = 0; index < stk_batch_field_count(batch) && job->digest; index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        *digest =
            XXH3_64bits_withSeed(consumer_read(job->consumer, tensor), tensor->bytes, *digest);
    }
    return job->output ? dump_batch(job, batch, number) : 0;
}

stk_status job_step(stk_batch *batch, void *user)
{
    const bench_job *job = user;
    if (job->steps_by_plugin) {
        return plugins_step(batch, consumer_stream(job->consumer));
    }
    if (job->step_ms > 0) {
        consumer_step(job->consumer, job->step_ms / 1000);
    }
    stk_batch_release(batch);
    return STK_OK;
}

stki_sentence job_describe_step(const bench_job *job)
{
    return job->step_ms > 0 ? stki_say("a step of %s", cli_duration(job->step_ms / 1000).text)
                            : stki_say("%s", job->steps_by_plugin ? "the plugin's step" : "");
}

static cli_measurement consume(bench_job *job, cli_feed *feed)
{
    uint64_t digest = 0;
    for (stk_batch *batch; (batch = feed_next(feed));) {
        feed->status = use_batch(job, batch, feed->batches - 1, &digest);
        stk_status result = job_step(batch, job);
        if (result != STK_OK) {
            feed->status = cli_fail("the step gave %s", stk_status_name(result));
        }
        /* A host that ran ahead of its device would load during the step after all. */
        if (feed->flags->prefetch == STK_PREFETCH_NONE) {
            consumer_catch_up(job->consumer);
        }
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
        json_close(&json);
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
    int page_status = 0;
    cli_feed feed = {.flags = &job->data,
                     .consumer = job->consumer,
                     .trace_path = job->trace,
                     .keeps_trace = job->report != NULL};
    feed.status = job_build_epoch(job, &epoch);
    if (feed.status == 0 && job->output) {
        feed.status = claim_dump(job, epoch);
    }
    feed.status = feed.status ? feed.status : job_save_maps(job);
    if (feed.status == 0 && feed_open(&feed, epoch) == 0) {
        measured = consume(job, &feed);
        if (job->report && feed.status == 0) {
            page_status = page_write(job, &measured, feed.iter, NULL);
        }
    }
    stk_ds_release(epoch);
    int status = feed_close(&feed);
    if (measured.stats && (status == 0 || status == EXIT_INTERRUPTED)) {
        if (job->output) {
            warn_of_leftovers(job, feed.batches);
        }
        report(job, &measured);
        if (page_status != 0) {
            status = EXIT_FAILURE;
        } else {
            job_name_outputs(job, true, true);
        }
    }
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
