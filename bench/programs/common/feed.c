#include "bench/programs/common/feed.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    /* How long Ctrl-C and the time limit can go unnoticed. */
    POLL_NS = 50 * 1000 * 1000,
    LARGEST_STATE = 1 << 20,
    /* Only those that are recorded take up memory. */
    TRACE_EVENTS = 4 * 1000 * 1000
};

/* The progress line's figures cover between one and two of these. */
static const double RECENT_SECONDS = 1;

static void warn_of_bad_sample(const stk_error *error, void *user)
{
    cli_feed *feed = user;
    if (feed->is_quiet || feed->warning_count == FEED_MOST_WARNINGS) {
        return;
    }
    feed->warning_count += cli_warn_as_asked(
        "%s %s", feed->flags->on_bad == STK_BAD_SKIP ? "skipped" : "replaced", error->message);
    if (feed->warning_count == FEED_MOST_WARNINGS) {
        cli_warn_as_asked(
            "any further bad samples are only counted; 'pipebench check' lists them all");
    }
}

static int64_t count_epochs(const cli_feed *feed, const stk_dataset *epoch)
{
    const data_flags *flags = feed->flags;
    bool has_other_limit = flags->steps >= 0 || flags->seconds >= 0;
    bool can_repeat = stk_ds_is_indexed(epoch) || !recipe_reads_once(flags);
    if (flags->epochs < 0 && has_other_limit) {
        return can_repeat ? STK_FOREVER : 1;
    }
    int64_t last = flags->epochs < 0 ? 1 : flags->epochs;
    return last > feed->first_epoch ? last - feed->first_epoch : 0;
}

static int check_opened(const cli_feed *feed)
{
    const data_flags *flags = feed->flags;
    const stk_error *error = stk_iter_error(feed->iter);
    if (error) {
        const char *name = feed->state ? feed->state_name : flags->load_state;
        if (error->status != STK_E_STATE || !name) {
            return cli_fail("%s", error->message);
        }
        return cli_fail("%s: %s%s", name, error->message,
                        feed->state_advice ? feed->state_advice : "");
    }
    const stk_promises *promises = stk_iter_promises(feed->iter);
    if (flags->save_state && promises->no_resume) {
        return cli_fail("--save-state: %s", promises->no_resume);
    }
    if (flags->shard.count > 1 && promises->unequal_steps && !flags->evens_steps &&
        !feed->is_quiet) {
        cli_warn("ranks may not get the same number of batches: %s", promises->unequal_steps);
    }
    if (promises->extra_unpacking && !feed->is_quiet) {
        cli_warn("%s", promises->extra_unpacking);
    }
    return cli_check_warnings();
}

int feed_check_trace_path(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)) {
        return cli_fail("cannot write %s: a trace needs an ordinary file", path);
    }
    return cli_check_writable(path);
}

/* Now, so that the position can still be saved after the data has been lost. */
static void take_fingerprint(cli_feed *feed)
{
    const void *state;
    size_t size;
    if (feed->status == 0 && feed->flags->save_state &&
        stk_iter_save(feed->iter, &state, &size) != STK_OK) {
        feed->status = cli_fail("--save-state: %s", stk_iter_error(feed->iter)->message);
    }
}

stk_iter_opts feed_iter_opts(cli_feed *feed)
{
    const data_flags *flags = feed->flags;
    stk_iter_opts opts = {
        .struct_size = sizeof opts,
        .seed = flags->seed,
        .flags = flags->resumes_by_sample ? STK_ITER_RESUME_BY_SAMPLE : 0,
        .first_epoch = feed->first_epoch,
        .state = feed->state,
        .state_size = feed->state_size,
        .cpu_budget = feed->cpu_budget,
        .trace_events = feed->trace_path || feed->keeps_trace ? TRACE_EVENTS : 0,
        .memory_limit = (uint64_t)flags->memory,
        .threads = (int32_t)flags->threads,
        .on_bad_sample = feed->on_bad_sample ? feed->on_bad_sample : warn_of_bad_sample,
        .on_bad_sample_user = feed->on_bad_sample ? feed->user : feed,
    };
    /* This thread must stay free to notice an interrupt while a pipe is silent. */
    if (opts.threads == STK_THREADS_INLINE && recipe_reads_once(flags)) {
        opts.threads = 1;
    }
    consumer_set_device(feed->consumer, &opts);
    return opts;
}

int feed_open(cli_feed *feed, stk_dataset *epoch)
{
    const data_flags *flags = feed->flags;
    stk_iter_opts opts = feed_iter_opts(feed);
    void *state = NULL;
    feed->status = feed->trace_path ? feed_check_trace_path(feed->trace_path) : 0;
    if (feed->status == 0 && flags->save_state) {
        feed->status = cli_check_writable(flags->save_state);
    }
    if (feed->status == 0 && flags->load_state && !feed->state) {
        feed->status = cli_read_file(flags->load_state, LARGEST_STATE, &state, &opts.state_size);
        opts.state = state;
    }
    if (feed->status == 0) {
        stk_dataset *all = stk_ds_repeat(stk_ds_ref(epoch), count_epochs(feed, epoch));
        all = stk_ds_prefetch(all, flags->prefetch);
        feed->total_batches = opts.state && (!feed->state || feed->first_epoch > 0)
                                  ? STK_LENGTH_UNKNOWN
                                  : stk_ds_length(all) - feed->batches_before;
        feed->opened_at = cli_now();
        cli_catch_interrupts();
        feed->iter = stk_iter_open(all, &opts);
        stk_ds_release(all);
        feed->status = check_opened(feed);
        take_fingerprint(feed);
    }
    free(state);
    return feed->status;
}

static double larger_share(double share, double done, double whole)
{
    return whole > 0 && done / whole > share ? done / whole : share;
}

/* How far it is towards the nearest limit, or negative if no limit tells. */
static double share_done(const cli_feed *feed)
{
    double share = larger_share(-1, cli_now() - feed->opened_at, feed->flags->seconds);
    share = larger_share(share, (double)feed->batches, (double)feed->flags->steps);
    return fmin(larger_share(share, (double)feed->batches, (double)feed->total_batches), 1);
}

static void show_progress(cli_feed *feed, double elapsed)
{
    stk_stats *stats = cli_need(stk_iter_stats(feed->iter));
    double batches = (double)feed->batches;
    const feed_mark now = {elapsed, (double)feed->samples, batches, stats->queue_fill * batches};
    stk_stats_free(stats);
    if (now.at - feed->newer_mark.at >= RECENT_SECONDS && now.batches > feed->newer_mark.batches) {
        feed->older_mark = feed->newer_mark;
        feed->newer_mark = now;
    }
    const feed_mark *then = &feed->older_mark;
    double fill = (now.fill_sum - then->fill_sum) / (now.batches - then->batches);
    cli_progress(share_done(feed), elapsed, "%s%s  %s/s  queue %3.0f%%",
                 *feed->note ? feed->note : cli_count(now.samples).text,
                 *feed->note ? "" : " samples",
                 cli_count((now.samples - then->samples) / (now.at - then->at)).text,
                 100 * fmin(fmax(fill, 0), 1));
}

static bool has_time(cli_feed *feed)
{
    double now = cli_now();
    double elapsed = now - feed->opened_at;
    if (cli_is_interrupted() || (feed->flags->seconds >= 0 && elapsed >= feed->flags->seconds)) {
        return false;
    }
    if (cli_progress_due(now) && feed->batches > 0) {
        show_progress(feed, elapsed);
    }
    return true;
}

int feed_fail(const cli_feed *feed, const stk_error *error)
{
    bool has_advice = error->status == STK_E_STATE && feed->state_advice;
    int status = cli_fail("%s%s", error->message, has_advice ? feed->state_advice : "");
    if (error->status == STK_E_DATA && feed->flags->on_bad == STK_BAD_FAIL &&
        strcmp(error->stage, "batch") != 0) {
        cli_hint("'pipebench check' lists every bad sample; %s goes on past them.",
                 feed->bad_advice ? feed->bad_advice : "--on-bad skip or replace");
        if (feed->bad_hint) {
            cli_hint("%s", feed->bad_hint);
        }
    }
    return status;
}

/* Where the lengths are at hand, padding does not count. */
static int64_t count_tokens(const stk_batch *batch)
{
    const stk_tensor *tokens = stk_batch_field(batch, "tokens");
    const stk_tensor *lengths = stk_batch_field(batch, "length");
    if (!tokens || tokens->ndim != 2) {
        return 0;
    }
    int64_t rows = stk_batch_valid_rows(batch);
    if (!lengths || lengths->dtype != STK_I64 || lengths->ndim != 1 ||
        lengths->device == STK_DEVICE_CUDA) {
        return rows * tokens->shape[1];
    }
    int64_t count = 0;
    for (int64_t row = 0; row < rows; row++) {
        int64_t length = ((const int64_t *)lengths->data)[row];
        count += length < tokens->shape[1] ? length : tokens->shape[1];
    }
    return count;
}

stk_batch *feed_next(cli_feed *feed)
{
    if (feed->status != 0 || feed->batches == feed->flags->steps) {
        return NULL;
    }
    do {
        if (!has_time(feed)) {
            return NULL;
        }
    } while (stk_iter_wait(feed->iter, POLL_NS) == STK_TIMEOUT);
    stk_batch *batch;
    stk_status status = consumer_next(feed->consumer, feed->iter, &batch);
    if (status < 0) {
        feed->status = feed_fail(feed, stk_iter_error(feed->iter));
    } else if (status == STK_OK) {
        if (feed->batches++ == 0) {
            feed->first_batch_at = cli_now();
            stki_describe_fields(batch, feed->fields);
        }
        feed->tokens += count_tokens(batch);
        feed->samples += stk_batch_valid_rows(batch);
    }
    return batch;
}

static int save_state(const cli_feed *feed)
{
    const void *state;
    size_t size;
    cli_output output;
    if (stk_iter_save(feed->iter, &state, &size) != STK_OK) {
        return cli_fail("--save-state: %s", stk_iter_error(feed->iter)->message);
    }
    if (cli_output_open(&output, feed->flags->save_state) != 0) {
        return EXIT_FAILURE;
    }
    fwrite(state, 1, size, output.stream);
    return cli_output_close(&output);
}

void feed_warn_of_full_trace(const stk_stats *stats)
{
    if (stats->dropped_trace_events > 0) {
        cli_warn("the trace holds the first %s events, and lacks the last %s; a shorter run fits",
                 cli_count(TRACE_EVENTS).text, cli_count((double)stats->dropped_trace_events).text);
    }
}

/* A run that fails keeps its trace too, since that may show why. */
static int finish_trace(const cli_feed *feed)
{
    stk_stats *stats = feed->trace_path || feed->keeps_trace ? stk_iter_stats(feed->iter) : NULL;
    if (!stats) {
        return 0;
    }
    feed_warn_of_full_trace(stats);
    stk_stats_free(stats);
    stk_error *error;
    if (!feed->trace_path || stk_iter_save_trace(feed->iter, feed->trace_path, &error) == STK_OK) {
        return 0;
    }
    int status = cli_fail("--trace: %s", error->message);
    stk_error_free(error);
    return status;
}

int feed_close(cli_feed *feed)
{
    cli_progress_clear();
    int status = feed->status;
    /* A run that fails keeps the position that it reached. */
    if (feed->flags->save_state && (status == 0 || feed->batches > 0) && save_state(feed) != 0) {
        status = EXIT_FAILURE;
    }
    if (finish_trace(feed) != 0) {
        status = EXIT_FAILURE;
    }
    if (seeking_save(feed->flags) != 0) {
        status = EXIT_FAILURE;
    }
    stk_iter_close(feed->iter);
    return status == 0 && cli_is_interrupted() ? EXIT_INTERRUPTED : status;
}
