#include "bench/cli/feed.h"

#include <stdlib.h>
#include <string.h>

#include "bench/cli/recipe.h"
#include "bench/cli/system.h"
#include "bench/cli/terminal.h"

enum {
    /* How long Ctrl-C and the time limit can go unnoticed. */
    POLL_NS = 50 * 1000 * 1000,
    LARGEST_STATE = 1 << 20
};

/* A sample is bad again in every epoch, but is worth one warning. */
static void warn_of_bad_sample(const stk_error *error, void *user)
{
    cli_feed *feed = user;
    if (feed->warning_count == FEED_MOST_WARNINGS) {
        return;
    }
    for (int index = 0; index < feed->warning_count; index++) {
        if (strcmp(feed->warned[index], error->message) == 0) {
            return;
        }
    }
    feed->warned[feed->warning_count++] = cli_need(strdup(error->message));
    cli_warn("%s %s", feed->flags->on_bad == STK_BAD_SKIP ? "skipped" : "replaced", error->message);
    if (feed->warning_count == FEED_MOST_WARNINGS) {
        cli_warn("any further bad samples are only counted; 'pipebench check' lists them all");
    }
}

static int64_t count_epochs(const data_flags *flags, const stk_dataset *epoch)
{
    if (flags->epochs >= 0) {
        return flags->epochs;
    }
    bool has_other_limit = flags->steps >= 0 || flags->seconds >= 0;
    bool can_repeat = stk_ds_is_indexed(epoch) || !recipe_reads_once(flags);
    return has_other_limit && can_repeat ? STK_FOREVER : 1;
}

static int check_opened(const cli_feed *feed)
{
    const data_flags *flags = feed->flags;
    const stk_error *error = stk_iter_error(feed->iter);
    if (error) {
        return error->status == STK_E_STATE ? cli_fail("%s: %s", flags->load_state, error->message)
                                            : cli_fail("%s", error->message);
    }
    const stk_promises *promises = stk_iter_promises(feed->iter);
    if (flags->save_state && promises->no_resume) {
        return cli_fail("--save-state: %s", promises->no_resume);
    }
    if (flags->shard.count > 1 && promises->unequal_steps) {
        cli_warn("ranks may not get the same number of batches: %s", promises->unequal_steps);
    }
    return 0;
}

int feed_open(cli_feed *feed, stk_dataset *epoch)
{
    const data_flags *flags = feed->flags;
    stk_iter_opts opts = {
        .struct_size = sizeof opts,
        .seed = flags->seed,
        .memory_limit = (uint64_t)flags->memory,
        .threads = (int32_t)flags->threads,
        .on_bad_sample = feed->on_bad_sample ? feed->on_bad_sample : warn_of_bad_sample,
        .on_bad_sample_user = feed->on_bad_sample ? feed->user : feed,
    };
    consumer_set_device(feed->consumer, &opts);
    void *state = NULL;
    if (flags->load_state) {
        feed->status = cli_read_file(flags->load_state, LARGEST_STATE, &state, &opts.state_size);
        opts.state = state;
    }
    if (feed->status == 0) {
        stk_dataset *all = stk_ds_repeat(stk_ds_ref(epoch), count_epochs(flags, epoch));
        all = stk_ds_prefetch(all, flags->prefetch);
        feed->total_batches = flags->load_state ? STK_LENGTH_UNKNOWN : stk_ds_length(all);
        feed->opened_at = cli_now();
        feed->opened_at_cpu = cli_cpu_seconds();
        feed->iter = stk_iter_open(all, &opts);
        stk_ds_release(all);
        feed->status = check_opened(feed);
        cli_catch_interrupts();
    }
    free(state);
    return feed->status;
}

static double larger_share(double share, double done, double whole)
{
    return whole > 0 && done / whole > share ? done / whole : share;
}

static void show_progress(const cli_feed *feed, double elapsed)
{
    double share = larger_share(-1, elapsed, feed->flags->seconds);
    share = larger_share(share, (double)feed->batches, (double)feed->flags->steps);
    share = larger_share(share, (double)feed->batches, (double)feed->total_batches);
    stk_stats *stats = cli_need(stk_iter_stats(feed->iter));
    cli_progress(share, elapsed, "%s samples  %s/s  queue %.0f%%",
                 cli_count((double)feed->samples).text,
                 cli_count((double)feed->samples / elapsed).text, 100 * stats->queue_fill);
    stk_stats_free(stats);
}

static bool has_time(const cli_feed *feed)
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
        const stk_error *error = stk_iter_error(feed->iter);
        feed->status = cli_fail("%s", error->message);
        if (error->status == STK_E_DATA && feed->flags->on_bad == STK_BAD_FAIL &&
            strcmp(error->stage, "batch") != 0) {
            fputs("'pipebench check' lists every bad sample; --on-bad skip or replace goes on past "
                  "them.\n",
                  stderr);
        }
    } else if (status == STK_OK) {
        feed->first_batch_at = feed->batches++ ? feed->first_batch_at : cli_now();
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

int feed_close(cli_feed *feed)
{
    cli_progress_clear();
    int status = feed->status;
    /* A run that fails keeps the position that it reached. */
    if (feed->flags->save_state && (status == 0 || feed->batches > 0) && save_state(feed) != 0) {
        status = EXIT_FAILURE;
    }
    /* Closing waits for a read under way, and a silent pipe would make that forever. */
    if (!recipe_reads_once(feed->flags)) {
        stk_iter_close(feed->iter);
    }
    for (int index = 0; index < feed->warning_count; index++) {
        free(feed->warned[index]);
    }
    return status == 0 && cli_is_interrupted() ? EXIT_INTERRUPTED : status;
}
