/* `tune`: runs the trials that the search asks for. */
#include "bench/programs/pipebench/tune.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/pipebench/page.h"

enum {
    /* With no limit given, a trial lasts for both this and TRIAL_SECONDS. */
    TRIAL_BATCHES = 12,
    /* The warm-up and a confirmation are this much longer. */
    LONG_TRIAL = 2
};

static const double TRIAL_SECONDS = 1;

typedef struct session {
    const bench_job *job;
    stk_dataset *epoch;
    tuning *tuned;
    int64_t most_batches; /* that are known to be in the page cache, or INT64_MAX */
    const trial *traced;  /* the one that the trace file shows */
    trial *current;
    cli_feed feed;
} session;

static bool has_limit(const data_flags *flags)
{
    return flags->epochs >= 0 || flags->steps >= 0 || flags->seconds >= 0;
}

/* How much of the trial is done. One that the user's limits end never gets to 1 by this alone. */
static double share_done(const session *state, double now)
{
    const cli_feed *feed = &state->feed;
    if (has_limit(&state->job->data)) {
        return fmin(feed_share_done(feed), nextafter(1, 0));
    }
    trial_role role = state->current->role;
    double length = role == ROLE_GRID || role == ROLE_NO_PREFETCH ? 1 : LONG_TRIAL;
    return fmin((double)feed->batches / TRIAL_BATCHES, (now - feed->opened_at) / TRIAL_SECONDS) /
           length;
}

static void show_progress(void *user)
{
    const session *state = user;
    const data_flags *flags = &state->current->flags;
    static const char *const doings[] = {"warming up", "trying", "confirming", "tracing",
                                         "no prefetch,"};
    cli_text what = {""};
    if (state->current->role != ROLE_WARM_UP) {
        snprintf(what.text, sizeof what.text,
                 flags->prefetch > 0 ? " threads %" PRId64 ", prefetch %" PRId64
                                     : " threads %" PRId64,
                 flags->threads, flags->prefetch);
    }
    double now = cli_now();
    double elapsed = now - state->feed.opened_at;
    cli_progress(fmin(share_done(state, now), 1), elapsed, "run %d: %s%s  %s/s",
                 state->tuned->trial_count + 1, doings[state->current->role], what.text,
                 cli_count(per_second(state->feed.samples, elapsed)).text);
}

/* The rate is from the end of the first step to the end of the last, which leaves out the start. */
static void consume(session *state)
{
    const bench_job *job = state->job;
    cli_feed *feed = &state->feed;
    double first_end = 0;
    double last_end = feed->opened_at;
    int64_t first_samples = 0;
    for (stk_batch *batch; feed->batches < state->most_batches && share_done(state, last_end) < 1 &&
                           (batch = feed_next(feed));) {
        job_step(job, feed);
        stk_batch_release(batch);
        if (feed->batches == 1) {
            consumer_catch_up(job->consumer);
            first_end = cli_now();
            first_samples = feed->samples;
        }
        last_end = cli_now();
    }
    last_end = consumer_catch_up(job->consumer) ? cli_now() : last_end;
    state->current->measured = measurement_take(feed);
    const stk_stats *stats = state->current->measured.stats;
    state->current->outcome = (outcome){
        .rate = feed->batches > 1 ? per_second(feed->samples - first_samples, last_end - first_end)
                                  : per_second(feed->samples, stats->seconds),
        .stall = feed->batches > 1 ? stats->steady_stall : 1,
        .loader_rate = stats->loader_rate,
        .blocked_share = stats->blocked_share,
    };
}

static void free_trial(trial *done)
{
    measurement_free(&done->measured);
    free(done->timeline);
    *done = (trial){0};
}

/* Unless it returns 0, the trial is left out. */
static int run_trial(session *state, trial_role role, setting tried, const trial **result)
{
    const bench_job *job = state->job;
    tuning *tuned = state->tuned;
    trial *current = state->current = &tuned->trials[tuned->trial_count];
    *current = (trial){.role = role, .flags = job->data};
    current->flags.threads = tried.threads;
    current->flags.prefetch = tried.prefetch;
    current->flags.steps = has_limit(&job->data) ? job->data.steps : INT64_MAX;
    current->flags.seed += job->no_warm_up ? (uint64_t)tuned->trial_count : 0;
    bool may_win = role == ROLE_CONFIRM || role == ROLE_TRACE;
    state->feed = (cli_feed){
        .flags = &current->flags,
        .consumer = job->consumer,
        .user = state,
        .is_quiet = tuned->trial_count > 0,
        .trace_path = may_win ? job->trace : NULL,
        .keeps_trace = job->report && (may_win || role == ROLE_NO_PREFETCH),
        .show_progress = show_progress,
    };
    if (feed_open(&state->feed, state->epoch) == 0) {
        consume(state);
        /* Two timelines can be compared only on one scale. */
        const timeline *model = role == ROLE_NO_PREFETCH ? tuned->winner->timeline : NULL;
        current->timeline = state->feed.keeps_trace
                                ? timeline_read(state->feed.iter, current->measured.stats,
                                                model ? model->window_seconds : 0)
                                : NULL;
    }
    int status = feed_close(&state->feed);
    if (status != 0) {
        free_trial(current);
        return status;
    }
    state->traced = may_win ? current : state->traced;
    *result = &tuned->trials[tuned->trial_count++];
    return 0;
}

/* Every trial reads the same samples in the same order, so the first would warm the page cache for
 * the rest. This does that beforehand, and keeps the trials within what it has read. */
static int warm_up(session *state)
{
    const bench_job *job = state->job;
    tuning *tuned = state->tuned;
    const stk_stats *stats;
    do {
        int status = run_trial(state, ROLE_WARM_UP, tuned->grid.fixed, &tuned->warm_up);
        if (status != 0) {
            return status;
        }
        stats = tuned->warm_up->measured.stats;
    } while (stats->storage_bytes > 0 && !job->no_warm_up && tuned->trial_count < MOST_WARM_UPS);
    if (stats->batches < 2) {
        return cli_fail("a trial needs at least 2 batches, and got %" PRId64 "%s", stats->batches,
                        has_limit(&job->data) ? "; raise --seconds, --steps or --epochs" : "");
    }
    if (stats->storage_bytes > 0 && !job->no_warm_up) {
        state->most_batches = stats->batches;
        cli_warn("the trials use only the part of the data that is now in the page cache; if the "
                 "whole will not fit there, tune with --no-warm-up");
    }
    search_start(&tuned->grid, stats->threads, &tuned->warm_up->outcome);
    return 0;
}

static void settle_pick(tuning *tuned)
{
    tuned->pick = search_pick(&tuned->grid);
    for (const trial *done = tuned->trials;
         tuned->pick && done < tuned->trials + tuned->trial_count; done++) {
        if (done->role != ROLE_WARM_UP && done->flags.threads == tuned->pick->setting.threads &&
            done->flags.prefetch == tuned->pick->setting.prefetch) {
            tuned->winner = done;
        }
    }
}

static int run_trials(session *state)
{
    const bench_job *job = state->job;
    tuning *tuned = state->tuned;
    int status = warm_up(state);
    for (setting next; status == 0 && search_next(&tuned->grid, &next);) {
        const trial *done;
        trial_role role = search_find(&tuned->grid, next) ? ROLE_CONFIRM : ROLE_GRID;
        status = run_trial(state, role, next, &done);
        if (status == 0) {
            search_record(&tuned->grid, next, &done->outcome);
        }
    }
    settle_pick(tuned);
    if (status == 0 && (job->trace || job->report) && state->traced != tuned->winner) {
        status = run_trial(state, ROLE_TRACE, tuned->pick->setting, &tuned->winner);
    }
    if (status == 0) {
        const setting serial = {tuned->pick->setting.threads, STK_PREFETCH_NONE};
        status = run_trial(state, ROLE_NO_PREFETCH, serial, &tuned->no_prefetch);
    }
    return status;
}

int tune_check_usage(const bench_job *job)
{
    if (recipe_reads_once(&job->data)) {
        return cli_fail_usage("tune reads the data many times, and a pipe can be read only once; "
                              "save a part of it to a file, and tune on that");
    }
    if (job->data.save_state || job->data.load_state) {
        return cli_fail_usage("tune starts every trial afresh, so it takes no --%s-state",
                              job->data.save_state ? "save" : "load");
    }
    if (job->data.prefetch == STK_PREFETCH_NONE) {
        return cli_fail_usage("tune runs its pick with no prefetch anyway; leave out --prefetch");
    }
    return 0;
}

int command_tune(bench_job *job)
{
    tuning *tuned = cli_need(calloc(1, sizeof *tuned));
    tuned->grid.cores = stk_cpu_budget();
    tuned->grid.has_step = job->step_ms > 0;
    tuned->grid.fixed = (setting){job->data.threads, job->data.prefetch};
    session state = {.job = job, .tuned = tuned, .most_batches = INT64_MAX};
    int status = job_build_epoch(job, &state.epoch);
    status = status ? status : run_trials(&state);
    stk_ds_release(state.epoch);
    if (status == 0 || status == EXIT_INTERRUPTED) {
        (job->json ? tuning_json : tuning_print)(job, tuned);
        bool has_page = job->report && tuned->winner;
        if (has_page && page_write(job, &tuned->winner->measured, tuned->winner->timeline, tuned)) {
            status = EXIT_FAILURE;
        } else {
            job_name_outputs(job, state.traced && state.traced == tuned->winner, has_page);
        }
    }
    for (int index = 0; index < tuned->trial_count; index++) {
        free_trial(&tuned->trials[index]);
    }
    free(tuned);
    return status;
}
