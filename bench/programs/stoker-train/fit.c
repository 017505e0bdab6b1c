/* `fit`: the training loop, with its checkpoints and validation. */
#include "bench/programs/stoker-train/fit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/ranks.h"

/* What any one rank can have all of them do before a step. */
enum {
    VOTE_HAS_BATCH = 1,
    VOTE_STOP = 2,
    VOTE_SAVE = 4,
    VOTE_INTERRUPT = 8
};

static int fail_diverged(fit_run *run, const char *cause)
{
    run->cannot_save = true;
    return cli_fail(
        "%s: training has diverged, or the data holds NaN. Try a lower --lr, or --clip%s", cause,
        run->checkpoint_path ? ". No checkpoint was written over" : "");
}

static int fail_with(fit_run *run, stk_error *error)
{
    int status = error->status == STK_E_DIVERGED ? fail_diverged(run, error->message)
                                                 : cli_fail("%s", error->message);
    /* The other ranks share every failure but these. */
    if (error->status == STK_E_DEVICE || error->status == STK_E_CALLBACK ||
        error->status == STK_E_NOMEM) {
        ranks_abandon(status);
    }
    stk_error_free(error);
    return status;
}

/* An update can ruin the weights and leave them finite. Only a loss after it shows that. */
static int check_last_update(fit_run *run)
{
    if (!run->last_batch ||
        (stk_net_forward(run->net, run->last_batch, STK_PASS_EVALUATE, NULL) == STK_OK &&
         isfinite(stk_net_last_result(run->net)->loss_sum))) {
        return 0;
    }
    char cause[64];
    snprintf(cause, sizeof cause, "the loss is not finite after step %" PRId64,
             stk_trainer_progress(run->trainer)->steps);
    return fail_diverged(run, cause);
}

static void note_saved(fit_run *run)
{
    run->saved_steps = stk_trainer_progress(run->trainer)->steps;
    run->saved_updates = stk_trainer_progress(run->trainer)->updates;
    run->saved_at = cli_now();
}

static int write_checkpoint(fit_run *run, const char *path, bool has_epoch_ended)
{
    settings_add(&run->settings, SETTING_EPOCH_ENDED, strdup(has_epoch_ended ? "1" : "0"));
    best_store(run);
    const stk_save_opts opts = {
        .struct_size = sizeof opts,
        .position = run->position,
        .position_size = run->position_size,
        .classes = stk_ds_classes(run->train.source),
        .vocab = run->train.flags.known_vocabulary,
        .settings = (const char *const *)run->settings.texts,
        .files = stk_ds_files_opts(run->train.source),
    };
    stk_error *error;
    if (stk_trainer_save(run->trainer, path, &opts, &error) != STK_OK) {
        run->cannot_save = true;
        return fail_with(run, error);
    }
    return 0;
}

static int save(fit_run *run, bool has_epoch_ended)
{
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    if ((progress->steps == run->saved_steps && progress->updates == run->saved_updates) ||
        (progress->steps == 0 && ranks_agree(cli_is_interrupted() ? EXIT_INTERRUPTED : 0))) {
        return 0;
    }
    int status = ranks_agree(check_last_update(run));
    status = status ? status : ranks_agree(fit_keep_earlier_checkpoint(run));
    run->cannot_save |= status != 0;
    if (status != 0 || !run->checkpoint_path) {
        return status;
    }
    status = write_checkpoint(run, run->checkpoint_path, has_epoch_ended);
    if (status == 0) {
        note_saved(run);
    }
    return status;
}

static bool is_save_due(const fit_run *run)
{
    const train_job *job = run->job;
    int64_t steps = stk_trainer_progress(run->trainer)->steps;
    return run->checkpoint_path && run->has_stepped &&
           ((job->checkpoint_steps && steps % job->checkpoint_steps == 0) ||
            cli_now() - run->saved_at >= job->checkpoint_seconds);
}

/* The end of an epoch shows only with the next batch, when the iterator has moved on. */
static void keep_position(fit_run *run)
{
    const void *position;
    if (run->checkpoint_path && !stk_iter_promises(run->feed.iter)->no_resume) {
        stk_status status = stk_iter_save(run->feed.iter, &position, &run->position_size);
        run->position =
            cli_need(status == STK_OK ? realloc(run->position, run->position_size) : NULL);
        memcpy(run->position, position, run->position_size);
    }
}

static int validate(fit_run *run)
{
    int status = samples_score(&run->valid, run->job, run->net, &run->scores);
    stk_net_set_threads(run->net, run->budget.engine);
    run->scores.samples = status == 0 ? run->scores.samples : 0;
    return status == EXIT_INTERRUPTED ? 0 : status;
}

/* Saves first, so that a bad validation sample costs no work. */
static int take_stock(fit_run *run, bool is_final)
{
    int status = run->checkpoint_path || is_final ? save(run, !is_final || run->has_data_ended) : 0;
    run->scores.samples = 0;
    if (status == 0 && run->job->valid && (is_final || !recipe_reads_once(&run->valid.flags))) {
        status = validate(run);
    }
    bool is_judged = run->best.is_wanted && (!is_final || run->has_data_ended) &&
                     run->scores.samples > 0 && stk_trainer_progress(run->trainer)->steps > 0;
    if (status == 0 && is_judged && best_judge(run) && run->checkpoint_path) {
        status = write_checkpoint(run, run->best_path, true);
    }
    /* After the last epoch, there is nothing left to stop. */
    run->best.has_stopped &= !is_final;
    if (status == 0) {
        fit_print_epoch(run);
    }
    return status;
}

static void hash_batch(cli_consumer *consumer, const stk_batch *batch, uint64_t *digest)
{
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        *digest = XXH3_64bits_withSeed(consumer_read(consumer, tensor), tensor->bytes, *digest);
    }
}

/* True if the next epoch must not begin: also when Ctrl-C has left this one unjudged. */
static bool stays_at_epoch_end(const fit_run *run)
{
    return run->best.is_wanted && (run->best.has_stopped || run->scores.samples == 0);
}

/* `batch` is NULL on a rank whose data has ended before that of the others. */
static int train_on(fit_run *run, const stk_batch *batch, ranks_ballot agreed)
{
    int status = 0;
    bool is_unjudged = run->best.is_wanted && stk_trainer_progress(run->trainer)->steps > 0;
    if ((run->has_stepped || is_unjudged) &&
        agreed.least != stk_trainer_progress(run->trainer)->epoch) {
        stk_trainer_flush(run->trainer);
        status = take_stock(run, false);
        run->is_held = status == 0 && stays_at_epoch_end(run);
    } else if (agreed.flags & VOTE_SAVE) {
        status = save(run, false);
    }
    if (status != 0 || run->is_held) {
        return status;
    }
    const stk_progress *before = stk_trainer_progress(run->trainer);
    if (before->steps == 0 || agreed.least != before->epoch) {
        tally_clear(&run->trained_classes);
        run->has_whole_tally = true;
    }
    if (batch && run->job->digest) {
        hash_batch(run->job->consumer, batch, &run->digest);
    }
    double started = cli_now() - stk_trainer_progress(run->trainer)->communication_seconds;
    stk_error *error;
    if (stk_trainer_step(run->trainer, batch, &error) != STK_OK) {
        return fail_with(run, error);
    }
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    if (batch) {
        /* Waiting for other ranks is no work of the engine's. */
        budget_charge(&run->budget, run->feed.iter, batch,
                      started + progress->communication_seconds);
        run->own_samples += stk_batch_valid_rows(batch);
        tally_add(&run->trained_classes, run->job, batch);
        keep_position(run);
    }
    run->has_stepped = true;
    snprintf(run->feed.note, sizeof run->feed.note,
             run->job->task == TASK_REGRESSION ? "epoch %" PRId64 "  loss %.3f"
                                               : "epoch %" PRId64 "  loss %.3f  accuracy %.1f%%",
             progress->epoch + 1, progress->epoch_loss, 100 * progress->epoch_accuracy);
    return 0;
}

/* A run that stops for any other reason leaves what has accumulated to the one that resumes it. */
static bool has_data_ended(const cli_feed *feed)
{
    const data_flags *flags = feed->flags;
    return feed->status == 0 && !cli_is_interrupted() && feed->batches != flags->steps &&
           (flags->seconds < 0 || cli_now() - feed->opened_at < flags->seconds);
}

/* The ballot's number is the epoch. */
static ranks_ballot vote_on_step(fit_run *run, const stk_batch *batch)
{
    uint32_t flags = batch ? VOTE_HAS_BATCH : has_data_ended(&run->feed) ? 0 : VOTE_STOP;
    flags |= !batch && cli_is_interrupted() ? VOTE_STOP | VOTE_INTERRUPT : 0;
    double started = cli_now();
    ranks_ballot agreed = ranks_vote((ranks_ballot){
        .least = batch ? stk_batch_epoch(batch) : INT64_MAX,
        .status = run->feed.status,
        .flags = flags | (is_save_due(run) ? VOTE_SAVE : 0),
    });
    run->voting_seconds += ranks_count() > 1 ? cli_now() - started : 0;
    if (agreed.flags & VOTE_INTERRUPT) {
        cli_interrupt();
    }
    return agreed;
}

static void train(fit_run *run)
{
    cli_feed *feed = &run->feed;
    run->budget = budget_start(run->net, run->job->threads);
    note_saved(run);
    /* A run that asks for no steps writes its first weights. */
    run->saved_steps -= !run->has_resumed;
    keep_position(run);
    for (bool goes_on = true; goes_on;) {
        stk_batch *batch = feed_next(feed);
        ranks_ballot agreed = vote_on_step(run, batch);
        run->has_data_ended = !(agreed.flags & (VOTE_HAS_BATCH | VOTE_STOP));
        goes_on = !run->has_data_ended && !(agreed.flags & VOTE_STOP);
        feed->status = goes_on ? train_on(run, batch, agreed) : agreed.status;
        goes_on &= !run->is_held;
        bool keeps_batch = batch && goes_on && feed->status == 0;
        stk_batch_release(keeps_batch ? run->last_batch : batch);
        run->last_batch = keeps_batch ? batch : run->last_batch;
    }
    if (run->has_data_ended) {
        stk_trainer_flush(run->trainer);
    }
    stk_error *error;
    if (feed->status == 0 && stk_trainer_wait(run->trainer, &error) != STK_OK) {
        feed->status = fail_with(run, error);
    }
}

static int join_ranks(fit_run *run)
{
    stk_error *error;
    if (ranks_comm() &&
        stk_trainer_join(run->trainer, ranks_comm(),
                         STK_OPTS(stk_join_opts, .iter = run->feed.iter,
                                  .nccl_timeout_seconds = (double)run->job->nccl_timeout),
                         &error) != STK_OK) {
        return fail_with(run, error);
    }
    ranks_allow_warnings();
    return run->job->valid ? ranks_compare_data(run->valid.batches, run->job->valid) : 0;
}

static int train_and_report(fit_run *run)
{
    cli_feed *feed = &run->feed;
    const char *format = stk_ds_format(run->train.source);
    bool may_prepare =
        !run->job->prepares && !run->train.flags.file && format && strcmp(format, "table") == 0;
    *feed = (cli_feed){
        .flags = &run->train.flags,
        .consumer = run->job->consumer,
        .cpu_budget = budget_for_loader(run->job->threads),
        .state_name = run->checkpoint_path,
        .state_advice =
            "; --restart-epoch keeps the weights and the solver, and starts the epoch afresh",
        .bad_hint = may_prepare
                        ? "--prepare fills a table's missing values, and leaves out its totals."
                        : NULL,
        .first_epoch = run->first_epoch,
        .trace_path = run->job->trace,
    };
    if (run->has_resumed && !run->job->restarts_epoch) {
        feed->batches_before = stk_trainer_progress(run->trainer)->steps;
        feed->state = stk_checkpoint_rank_position(run->start, ranks_own(), &feed->state_size);
    }
    feed->status = ranks_agree(feed_open(feed, run->train.batches));
    feed->status = feed->status ? feed->status : join_ranks(run);
    if (feed->status != 0) {
        return feed_close(feed);
    }
    const char *no_resume = stk_iter_promises(feed->iter)->no_resume;
    if (run->checkpoint_path && no_resume) {
        cli_warn("--resume will not work with these checkpoints: %s", no_resume);
    }
    if (run->job->restarts_epoch && run->first_epoch == stk_trainer_progress(run->trainer)->epoch) {
        stk_trainer_restart_epoch(run->trainer);
        run->has_whole_tally = true;
    }
    fit_print_start(run);
    train(run);
    cli_measurement measured = measurement_take(feed);
    if (feed->status == 0 && run->has_data_ended && !run->has_stepped && !feed->state &&
        !feed->flags->load_state &&
        (feed->flags->epochs < 0 ? run->first_epoch == 0
                                 : feed->flags->epochs > run->first_epoch)) {
        feed->status = cli_fail("the source gives no batch; is --batch too large for --tail drop?");
    }
    feed->status = ranks_agree(feed->status);
    bool has_failed = feed->status != 0;
    int status = ranks_agree(feed_close(feed));
    if (!has_failed && !run->is_held) {
        int final_status = take_stock(run, true);
        status = final_status ? final_status : status;
    } else if (has_failed && run->has_stepped && run->checkpoint_path && !run->cannot_save) {
        save(run, false);
    }
    if (status == 0 || status == EXIT_INTERRUPTED) {
        fit_doubt_result(run);
        fit_print_end(run, &measured);
    }
    measurement_free(&measured);
    return status == 0 && cli_is_interrupted() ? EXIT_INTERRUPTED : status;
}

int command_fit(train_job *job)
{
    fit_run run = {.job = job};
    int status = fit_open(&run);
    status = status ? status : train_and_report(&run);
    stk_batch_release(run.last_batch);
    free(run.position);
    tally_clear(&run.trained_classes);
    fit_close(&run);
    return status;
}
