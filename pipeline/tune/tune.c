/* Runs the trials that the search asks for. */
#include <inttypes.h>
#include <stdlib.h>

#include <stoker/dataset.h>

#include "lib/base/options.h"
#include "pipeline/tune/tuning.h"

/* After a failure, the trial is left out. */
static stk_status add_trial(trial_rig *rig, tuning *tuned, trial_role role, setting tried,
                            const trial **result)
{
    trial *current = &tuned->trials[tuned->trial_count];
    *current = (trial){.number = tuned->trial_count, .role = role, .setting = tried};
    STKI_TRY(stki_trial_run(rig, current));
    *result = &tuned->trials[tuned->trial_count++];
    return STK_OK;
}

/* Every trial reads the same samples in the same order, so the first would warm the page cache for
 * the rest. This does that beforehand, and keeps the trials within what it has read. */
static stk_status warm_up(trial_rig *rig, tuning *tuned)
{
    const stk_stats *stats;
    bool is_cold;
    do {
        STKI_TRY(add_trial(rig, tuned, ROLE_WARM_UP, tuned->grid.fixed, &tuned->warm_up));
        stats = tuned->warm_up->stats;
        is_cold = stats->storage_bytes > 0 && !(rig->opts.flags & STK_TUNE_NO_WARM_UP);
    } while (is_cold && tuned->trial_count < MOST_WARM_UPS);
    if (stats->batches == 0 && stats->bad_samples > 0) {
        return stki_fail(&rig->failure, STK_E_DATA,
                         "not one batch could be made: %" PRId64 " samples were bad",
                         stats->bad_samples);
    }
    if (stats->batches < 2) {
        return stki_fail(&rig->failure, STK_E_INVALID,
                         "a trial needs at least 2 batches, and got %" PRId64, stats->batches);
    }
    if (is_cold) {
        rig->most_batches = stats->batches;
        tuned->result.warning = "the trials use only the part of the data that is now in the page "
                                "cache; if the whole will not fit there, tune with no warm-up";
    }
    stki_search_start(&tuned->grid, stats->threads, &tuned->warm_up->outcome);
    return STK_OK;
}

static stk_status try_grid(trial_rig *rig, tuning *tuned)
{
    STKI_TRY(warm_up(rig, tuned));
    for (setting next; stki_search_next(&tuned->grid, &next);) {
        const trial *done;
        trial_role role = stki_search_find(&tuned->grid, next) ? ROLE_CONFIRM : ROLE_GRID;
        STKI_TRY(add_trial(rig, tuned, role, next, &done));
        stki_search_record(&tuned->grid, next, &done->outcome);
    }
    return STK_OK;
}

/* Gives the last trial that was traced, or NULL. */
static const trial *settle_pick(tuning *tuned)
{
    const trial *traced = NULL;
    tuned->pick = stki_search_pick(&tuned->grid);
    for (const trial *done = tuned->trials; done < tuned->trials + tuned->trial_count; done++) {
        if (done->role != ROLE_WARM_UP &&
            stki_search_find(&tuned->grid, done->setting) == tuned->pick) {
            tuned->winner = done;
        }
        traced = done->role == ROLE_CONFIRM ? done : traced;
    }
    return traced;
}

static stk_status run_trials(trial_rig *rig, tuning *tuned)
{
    stk_status status = try_grid(rig, tuned);
    const trial *traced = settle_pick(tuned);
    STKI_TRY(status);
    if (rig->iter.trace_events > 0 && traced != tuned->winner) {
        STKI_TRY(add_trial(rig, tuned, ROLE_TRACE, tuned->pick->setting, &tuned->winner));
    }
    /* Two timelines can be compared only on one scale. */
    const trial *winner = tuned->winner;
    rig->window_seconds = winner && winner->timeline ? winner->timeline->window_seconds : 0;
    const setting serial = {tuned->pick->setting.threads, STK_PREFETCH_NONE};
    return add_trial(rig, tuned, ROLE_NO_PREFETCH, serial, &tuned->no_prefetch);
}

static stk_status load_options(trial_rig *rig, const stk_tune_opts *given)
{
    const stk_tune_opts *opts = &rig->opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&rig->opts, given, &rig->failure));
    STKI_TRY(STKI_LOAD_OPTIONS(&rig->iter, opts->iter, &rig->failure));
    const char *fault =
        opts->prefetch < 0 || opts->batches < 0 || opts->epochs < 0 || !(opts->seconds >= 0)
            ? "prefetch, batches, epochs and seconds must be 0 or more"
        : opts->flags & ~(uint64_t)STK_TUNE_NO_WARM_UP ? "flags has an unknown bit"
        : rig->iter.state ? "every trial starts afresh, so it takes no state"
        : opts->trace_path && rig->iter.trace_events <= 0 ? "trace_path needs trace_events"
                                                          : NULL;
    return fault ? stki_fail(&rig->failure, STK_E_INVALID, "%s", fault) : STK_OK;
}

static stk_status tune(trial_rig *rig, tuning *tuned)
{
    tuned->grid.cores = rig->iter.cpu_budget > 0 ? rig->iter.cpu_budget : stk_cpu_budget();
    tuned->grid.has_step = rig->opts.step != NULL;
    tuned->grid.fixed = (setting){rig->iter.threads, rig->opts.prefetch};
    rig->fields = tuned->fields;
    stk_status status = run_trials(rig, tuned);
    stk_tuning *result = &tuned->result;
    result->struct_size = sizeof *result;
    result->is_cancelled = status == STK_E_CANCELLED && !rig->error;
    if (tuned->pick) {
        result->stats = tuned->winner->stats;
        result->rate = tuned->pick->outcome.rate;
        result->prefetch = tuned->pick->setting.prefetch;
        result->threads = (int32_t)tuned->pick->setting.threads;
        result->is_fed = stki_search_is_fed(&tuned->grid, tuned->pick);
        result->is_confirmed = tuned->pick->runs > 1;
    }
    return result->is_cancelled ? STK_OK : status;
}

stk_status stk_tune(const stk_dataset *dataset, const stk_tune_opts *opts, stk_tuning **result,
                    stk_error **error)
{
    trial_rig rig = {.dataset = dataset, .most_batches = INT64_MAX};
    tuning *tuned = calloc(1, sizeof *tuned);
    stk_status status = !dataset || !result
                            ? stki_fail(&rig.failure, STK_E_INVALID,
                                        "it needs a dataset, and a place for the result")
                        : tuned ? load_options(&rig, opts)
                                : stki_fail_memory(&rig.failure);
    status = status ? status : tune(&rig, tuned);
    if (result) {
        *result = status ? NULL : &tuned->result;
    }
    if (status != STK_OK) {
        stk_tuning_free((stk_tuning *)tuned);
    }
    if (rig.error && error) {
        *error = rig.error;
        return status;
    }
    stk_error_free(rig.error);
    return stki_error_hand_over(status, &rig.failure, error);
}

void stk_tuning_free(stk_tuning *result)
{
    tuning *tuned = (tuning *)result;
    for (int index = 0; tuned && index < tuned->trial_count; index++) {
        stki_trial_free(&tuned->trials[index]);
    }
    free(tuned);
}
