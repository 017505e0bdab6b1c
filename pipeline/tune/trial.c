#include "pipeline/tune/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include <stoker/dataset.h>

#include "lib/base/clock.h"
#include "lib/device/device.h"
#include "lib/wording/sentences.h"

enum {
    /* With no limit given, a trial lasts for both this and TRIAL_SECONDS. */
    TRIAL_BATCHES = 12,
    /* The warm-up and a confirmation are this much longer. */
    LONG_TRIAL = 2,
    /* How long a cancel and the time limit can go unnoticed. */
    POLL_NS = 50 * 1000 * 1000
};

static const double TRIAL_SECONDS = 1;

typedef struct run {
    trial_rig *rig;
    trial *trial;
    stk_iter *iter;
    int64_t length; /* in batches, or negative */
    int64_t batches;
    int64_t samples;
    int64_t first_samples;
    int64_t opened_ns;
    int64_t first_end_ns; /* of the first step */
    int64_t told_ns;      /* the last call of `progress` */
} run;

static double share_of(double done, double whole)
{
    return whole > 0 ? done / whole : 0;
}

static double share_done(const run *state, int64_t now_ns)
{
    const stk_tune_opts *opts = &state->rig->opts;
    double batches = (double)state->batches;
    double seconds = stki_seconds(now_ns - state->opened_ns);
    double share = fmax(share_of(batches, (double)state->length),
                        share_of(batches, (double)state->rig->most_batches));
    if (opts->batches || opts->epochs || opts->seconds > 0) {
        return fmax(share, fmax(share_of(batches, (double)opts->batches),
                                share_of(seconds, opts->seconds)));
    }
    trial_role role = state->trial->role;
    double length = role == ROLE_GRID || role == ROLE_NO_PREFETCH ? 1 : LONG_TRIAL;
    return fmax(share, fmin(batches / TRIAL_BATCHES, seconds / TRIAL_SECONDS) / length);
}

static stk_status tell_progress(run *state, int64_t now_ns)
{
    static const char *const doings[] = {"warming up", "trying", "confirming", "tracing",
                                         "no prefetch,"};
    const stk_tune_opts *opts = &state->rig->opts;
    const trial *current = state->trial;
    stki_sentence doing =
        stki_say(current->role == ROLE_WARM_UP       ? "%s"
                 : current->role == ROLE_NO_PREFETCH ? "%s threads %" PRId64
                                                     : "%s threads %" PRId64 ", prefetch %" PRId64,
                 doings[current->role], current->setting.threads, current->setting.prefetch);
    const stk_tune_progress progress = {
        .struct_size = sizeof progress,
        .doing = doing.text,
        .trial = current->number,
        .samples = state->samples,
        .seconds = stki_seconds(now_ns - state->opened_ns),
        .share = fmin(share_done(state, now_ns), 1),
    };
    state->told_ns = now_ns;
    return opts->progress && opts->progress(&progress, opts->user) != STK_OK
               ? stki_fail(&state->rig->failure, STK_E_CANCELLED, "the search was cancelled")
               : STK_OK;
}

/* Waits for the steps that a device has not run yet. */
static stk_status catch_up(trial_rig *rig)
{
    if (rig->iter.device == STK_DEVICE_HOST) {
        return STK_OK;
    }
    stki_device *device;
    stki_device_scope scope;
    stki_event *event;
    stki_failure *failure = &rig->failure;
    STKI_TRY(stki_device_open(rig->iter.device_index, &device, failure));
    stk_status status = stki_device_enter(device, &scope, failure);
    if (status == STK_OK && (status = stki_event_create(false, &event, failure)) == STK_OK) {
        status = stki_event_record(event, rig->opts.stream, failure);
        status = status ? status : stki_event_wait(event, failure);
        stki_event_destroy(event);
    }
    stki_device_leave(&scope);
    stki_device_close(device);
    return status;
}

static stk_status take_step(run *state, stk_batch *batch)
{
    trial_rig *rig = state->rig;
    bool is_first = state->batches++ == 0;
    state->samples += stk_batch_valid_rows(batch);
    if (!*rig->fields) {
        stki_describe_fields(batch, rig->fields);
    }
    stk_status status = STK_OK;
    if (!rig->opts.step) {
        stk_batch_release(batch);
    } else if ((status = rig->opts.step(batch, rig->opts.user)) != STK_OK) {
        return stki_fail(&rig->failure, STK_E_CALLBACK, "the step gave %s",
                         stk_status_name(status));
    }
    /* With no prefetch, a host that ran ahead of its device would load during the step after all.
     */
    if (is_first || state->trial->role == ROLE_NO_PREFETCH) {
        STKI_TRY(catch_up(rig));
    }
    if (is_first) {
        state->first_end_ns = stki_now_ns();
        state->first_samples = state->samples;
    }
    return STK_OK;
}

static stk_status fail_as_iterator(const run *state)
{
    state->rig->error = stki_error_copy(stk_iter_error(state->iter));
    return state->rig->error->status;
}

/* Sets `*end_ns` to the end of the last step. */
static stk_status consume(run *state, int64_t *end_ns)
{
    int64_t now_ns = *end_ns = stki_now_ns();
    for (stk_status status = STK_OK; status != STK_END && share_done(state, now_ns) < 1;) {
        if (now_ns - state->told_ns >= POLL_NS) {
            STKI_TRY(tell_progress(state, now_ns));
        }
        stk_batch *batch = NULL;
        if ((status = stk_iter_wait(state->iter, POLL_NS)) != STK_TIMEOUT) {
            status = stk_iter_next_on(state->iter, state->rig->opts.stream, &batch);
        }
        STKI_TRY(status < 0 ? fail_as_iterator(state) : batch ? take_step(state, batch) : STK_OK);
        now_ns = stki_now_ns();
        *end_ns = batch ? now_ns : *end_ns;
    }
    STKI_TRY(catch_up(state->rig));
    *end_ns = state->rig->iter.device == STK_DEVICE_HOST ? *end_ns : stki_now_ns();
    return STK_OK;
}

/* The rate is from the end of the first step to the end of the last, which leaves out the start. */
static stk_status measure(run *state)
{
    trial_rig *rig = state->rig;
    trial *current = state->trial;
    int64_t end_ns = 0;
    STKI_TRY(stk_iter_error(state->iter) ? fail_as_iterator(state) : consume(state, &end_ns));
    stk_stats *stats = current->stats = stk_iter_stats(state->iter);
    if (!stats) {
        return stki_fail_memory(&rig->failure);
    }
    /* The data can end for the host while the device still has steps to run. */
    stats->seconds = fmax(stats->seconds, stki_seconds(end_ns - state->opened_ns));
    bool is_steady = state->batches > 1;
    current->outcome = (outcome){
        .rate = is_steady ? stki_per_second(state->samples - state->first_samples,
                                            stki_seconds(end_ns - state->first_end_ns))
                          : stki_per_second(state->samples, stats->seconds),
        .stall = is_steady ? stats->steady_stall : 1,
        .loader_rate = stats->loader_rate,
        .blocked_share = stats->blocked_share,
    };
    STKI_TRY(tell_progress(state, stki_now_ns()));
    return stki_trace_to_timeline(state->iter, stats, rig->window_seconds, &current->timeline,
                                  &rig->failure);
}

static stk_dataset *repeat(const trial_rig *rig)
{
    stk_dataset *once = (stk_dataset *)rig->dataset;
    int64_t epochs = rig->opts.epochs;
    stk_dataset *all = stk_ds_repeat(stk_ds_ref(once), epochs ? epochs : STK_FOREVER);
    /* A chain that has a repeat of its own takes no other, and runs as it is. */
    if (stk_ds_error(all) && !epochs) {
        stk_ds_release(all);
        return stk_ds_ref(once);
    }
    return all;
}

stk_status stki_trial_run(trial_rig *rig, trial *current)
{
    bool may_win = current->role == ROLE_CONFIRM || current->role == ROLE_TRACE;
    stk_iter_opts opts = rig->iter;
    opts.struct_size = sizeof opts;
    opts.threads = (int32_t)current->setting.threads;
    opts.seed += rig->opts.flags & STK_TUNE_NO_WARM_UP ? (uint64_t)current->number : 0;
    opts.on_bad_sample = current->number == 0 ? opts.on_bad_sample : NULL;
    opts.trace_events = may_win || current->role == ROLE_NO_PREFETCH ? opts.trace_events : 0;
    stk_dataset *all = stk_ds_prefetch(repeat(rig), current->setting.prefetch);
    run state = {rig, current, .length = stk_ds_length(all), .opened_ns = stki_now_ns()};
    stk_status status = tell_progress(&state, state.opened_ns);
    state.opened_ns = stki_now_ns();
    state.iter = status ? NULL : stk_iter_open(all, &opts);
    stk_ds_release(all);
    status = status ? status : measure(&state);
    if (status == STK_OK && may_win && rig->opts.trace_path) {
        status = stk_iter_save_trace(state.iter, rig->opts.trace_path, &rig->error);
    }
    stk_iter_close(state.iter);
    if (status != STK_OK) {
        stki_trial_free(current);
    }
    return status;
}

void stki_trial_free(trial *done)
{
    stk_stats_free(done->stats);
    free(done->timeline);
    *done = (trial){0};
}
