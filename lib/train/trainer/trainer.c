#include "lib/train/trainer/trainer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/options.h"

stk_status stki_need_planned(const stk_net *net, stki_failure *failure)
{
    if (!net) {
        return stki_fail(failure, STK_E_INVALID, "the net is NULL");
    }
    if (net->phase == STKI_FAILED) {
        return stki_fail(failure, stk_net_error(net)->status, "%s", stk_net_error(net)->message);
    }
    return net->phase == STKI_BUILDING
               ? stki_fail(failure, STK_E_INVALID, "the net is not planned yet")
               : STK_OK;
}

stk_status stki_need_sound(const stk_trainer *trainer, stki_failure *failure)
{
    if (!trainer) {
        return stki_fail(failure, STK_E_INVALID, "the trainer is NULL");
    }
    STKI_TRY(stki_net_check(trainer->net, failure));
    return trainer->has_diverged
               ? stki_fail(failure, STK_E_DIVERGED, "the loss is not finite at step %" PRId64,
                           trainer->counts.steps + 1)
               : STK_OK;
}

stk_status stki_pass_on(const stk_error *cause, stk_error **error)
{
    if (error) {
        *error = stki_error_copy(cause);
    }
    return cause->status;
}

static stk_status allocate_state(stk_trainer *trainer, float **state, stki_failure *failure)
{
    size_t bytes = trainer->net->parameters.tensor.bytes;
    *state = trainer->net->backend->allocate(trainer->net, bytes);
    if (!*state) {
        STKI_TRY(stki_net_check(trainer->net, failure));
        return stki_fail(failure, STK_E_NOMEM, "out of memory: the solver needs %zu more bytes",
                         bytes);
    }
    trainer->progress.state_bytes += bytes;
    return STK_OK;
}

static stk_status set_up(stk_trainer *trainer, stk_net *net, const stk_trainer_opts *opts,
                         stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(&trainer->opts, opts, failure));
    STKI_TRY(stki_solver_settle(&trainer->opts, failure));
    STKI_TRY(stki_need_planned(net, failure));
    if (net->plan.flags & STK_PLAN_NO_TRAINING) {
        return stki_fail(failure, STK_E_INVALID, "the net was planned with STK_PLAN_NO_TRAINING");
    }
    if (net->parameters.count == 0 || stk_net_output(net) == STK_NO_VALUE) {
        return stki_fail(failure, STK_E_INVALID, "the net has no parameters, or no loss");
    }
    trainer->net = net;
    trainer->arrays.weights = net->parameters.tensor.data;
    trainer->arrays.gradients = net->gradients.tensor.data;
    trainer->progress = (stk_progress){.struct_size = sizeof(stk_progress), .loss = NAN};
    STKI_TRY(allocate_state(trainer, &trainer->arrays.first, failure));
    return stki_rule_state_count(stki_solver_rule(&trainer->opts)) == 2
               ? allocate_state(trainer, &trainer->arrays.second, failure)
               : STK_OK;
}

stk_status stk_trainer_create(stk_net *net, const stk_trainer_opts *opts, stk_trainer **trainer,
                              stk_error **error)
{
    stki_failure failure;
    if (!trainer) {
        return stki_error_hand_over(stki_fail(&failure, STK_E_INVALID, "`trainer` is NULL"),
                                    &failure, error);
    }
    *trainer = calloc(1, sizeof **trainer);
    stk_status status =
        *trainer ? set_up(*trainer, net, opts, &failure) : stki_fail_memory(&failure);
    if (status != STK_OK) {
        stk_trainer_free(*trainer);
        *trainer = NULL;
    }
    return stki_error_hand_over(status, &failure, error);
}

void stk_trainer_free(stk_trainer *trainer)
{
    if (trainer && trainer->net) {
        stk_net *net = trainer->net;
        stki_await_loss(trainer);
        stki_ranks_free(trainer->ranks);
        net->backend->release(net, trainer->arrays.first);
        net->backend->release(net, trainer->arrays.second);
    }
    free(trainer);
}

/* A device is timed by its own events, while the net times its layers. */
static int64_t read_clock(const stk_net *net)
{
    return net->is_timing && net->backend->run_pass ? net->timed_ns : stki_now_ns();
}

static void update(stk_trainer *trainer)
{
    /* The next step or checkpoint reports a failure. */
    stki_failure failure;
    if (trainer->ranks && stki_ranks_sum_pending(trainer->ranks, &failure) != STK_OK) {
        return;
    }
    stki_counts *counts = &trainer->counts;
    /* With nothing but padding, not even momentum and decay move the weights. */
    if (counts->pending_rows > 0) {
        int64_t start = read_clock(trainer->net);
        trainer->net->backend->update(
            trainer->net, stki_solver_update(&trainer->opts, counts->updates, counts->pending_rows),
            &trainer->arrays, trainer->opts.clip_norm);
        counts->updates++;
        trainer->progress.update_seconds += stki_seconds(read_clock(trainer->net) - start);
    }
    counts->pending_steps = 0;
    counts->pending_rows = 0;
}

void stk_trainer_flush(stk_trainer *trainer)
{
    stki_await_loss(trainer);
    if (trainer && !trainer->has_diverged) {
        update(trainer);
    }
}

void stk_trainer_restart_epoch(stk_trainer *trainer)
{
    stki_await_loss(trainer);
    if (trainer) {
        trainer->counts.epoch_rows = 0;
        trainer->counts.epoch_correct = 0;
        trainer->counts.epoch_loss_sum = 0;
    }
}

static void enter_epoch(stk_trainer *trainer, int64_t epoch)
{
    if (epoch != trainer->counts.epoch) {
        stk_trainer_flush(trainer);
        stk_trainer_restart_epoch(trainer);
        trainer->counts.epoch = epoch;
    }
}

/* The time that ranks spend on communicating is counted apart. */
static int64_t read_pass_clock(const stk_trainer *trainer)
{
    return trainer->ranks ? stki_now_ns() - trainer->ranks->communication_ns
                          : read_clock(trainer->net);
}

/* A failure is the net's. Ranks keep theirs in `failure`, until all have heard of it. */
static stk_status run_passes(stk_trainer *trainer, const stk_batch *batch, stki_failure *failure)
{
    const stki_counts *counts = &trainer->counts;
    int64_t start = read_pass_clock(trainer);
    if (trainer->ranks) {
        stki_ranks_forward(trainer->ranks, batch, counts->steps, failure);
    } else {
        STKI_TRY(stk_net_forward(trainer->net, batch, STK_PASS_TRAIN,
                                 STK_OPTS(stk_pass_opts, .step = counts->steps)));
    }
    int64_t middle = read_pass_clock(trainer);
    bool accumulates = counts->pending_steps > 0;
    if (trainer->ranks) {
        stki_ranks_backward(trainer->ranks, accumulates,
                            counts->pending_steps + 1 >= trainer->opts.accumulate);
    } else {
        STKI_TRY(stk_net_backward(trainer->net, accumulates ? STK_BACKWARD_ACCUMULATE : 0));
    }
    trainer->progress.forward_seconds += stki_seconds(middle - start);
    trainer->progress.backward_seconds += stki_seconds(read_pass_clock(trainer) - middle);
    return STK_OK;
}

static void count_loss(stk_trainer *trainer, const stk_net_result *result)
{
    if (result->rows > 0) {
        trainer->progress.loss = result->loss_sum / (double)result->rows;
    }
    stki_counts *counts = &trainer->counts;
    counts->epoch_rows += result->rows;
    counts->epoch_correct += result->correct;
    counts->epoch_loss_sum += result->loss_sum;
}

static void count_rows(stk_trainer *trainer, int64_t rows)
{
    stki_counts *counts = &trainer->counts;
    counts->steps++;
    counts->samples += rows;
    counts->pending_rows += rows;
    if (++counts->pending_steps >= trainer->opts.accumulate) {
        update(trainer);
    }
}

static stk_status count_step(stk_trainer *trainer, const stk_net_result *result,
                             stki_failure *failure)
{
    trainer->has_diverged = !isfinite(result->loss_sum);
    STKI_TRY(stki_need_sound(trainer, failure));
    count_loss(trainer, result);
    count_rows(trainer, result->rows);
    return STK_OK;
}

void stki_await_loss(stk_trainer *trainer)
{
    if (!trainer || !trainer->awaits_loss) {
        return;
    }
    trainer->awaits_loss = false;
    stk_net_result result = {.rows = trainer->counts.samples - trainer->counts_before.samples};
    trainer->net->backend->await_result(trainer->net, STKI_TRAINER_RESULT, &result);
    trainer->has_diverged = !isfinite(result.loss_sum);
    if (trainer->has_diverged) {
        trainer->counts = trainer->counts_before;
    } else {
        count_loss(trainer, &result);
    }
}

/* The update is queued on trust, and the device itself skips it if the loss is not finite. */
static stk_status count_queued_step(stk_trainer *trainer, stki_failure *failure)
{
    stki_await_loss(trainer);
    STKI_TRY(stki_need_sound(trainer, failure));
    trainer->net->backend->post_result(trainer->net, STKI_TRAINER_RESULT);
    trainer->awaits_loss = true;
    trainer->counts_before = trainer->counts;
    count_rows(trainer, trainer->net->rows);
    return stki_net_check(trainer->net, failure);
}

static stk_status count_joint_step(stk_trainer *trainer, stki_failure *failure)
{
    stk_net_result total = {0};
    stk_status status = stki_ranks_add_up(trainer->ranks, &total, failure);
    if (status == STK_OK) {
        status = count_step(trainer, &total, failure);
    } else {
        trainer->counts.pending_steps = trainer->counts.pending_rows = 0;
    }
    /* By now the update is queued behind the sums, and keeps a device busy while the host starts
     * the next step. */
    STKI_TRY(stki_ranks_settle(trainer->ranks, failure));
    return status;
}

stk_status stk_trainer_wait(stk_trainer *trainer, stk_error **error)
{
    stki_failure failure;
    stki_await_loss(trainer);
    if (trainer && trainer->net->backend->wait) {
        trainer->net->backend->wait(trainer->net);
    }
    return stki_error_hand_over(stki_need_sound(trainer, &failure), &failure, error);
}

/* Only a trainer that has joined ranks may go without a batch. */
static stk_status begin_step(stk_trainer *trainer, const stk_batch *batch, stki_failure *failure)
{
    if (!batch && !(trainer && trainer->ranks)) {
        return stki_fail(failure, STK_E_INVALID, "the batch is NULL");
    }
    STKI_TRY(stki_need_sound(trainer, failure));
    int64_t epoch = batch ? stk_batch_epoch(batch) : 0;
    if (trainer->ranks) {
        STKI_TRY(stki_ranks_agree_on_epoch(trainer->ranks, batch, &epoch, failure));
    }
    enter_epoch(trainer, epoch);
    return STK_OK;
}

stk_status stk_trainer_step(stk_trainer *trainer, const stk_batch *batch, stk_error **error)
{
    stki_failure failure;
    STKI_TRY(stki_error_hand_over(begin_step(trainer, batch, &failure), &failure, error));
    if (run_passes(trainer, batch, &failure) != STK_OK) {
        return stki_pass_on(stk_net_error(trainer->net), error);
    }
    stk_status status = trainer->ranks ? count_joint_step(trainer, &failure)
                        : trainer->net->backend->post_result
                            ? count_queued_step(trainer, &failure)
                            : count_step(trainer, stk_net_last_result(trainer->net), &failure);
    return stki_error_hand_over(status, &failure, error);
}

stk_status stk_trainer_set_rate(stk_trainer *trainer, double rate, stk_error **error)
{
    stki_failure failure;
    stk_status status = STK_OK;
    if (trainer && rate >= 0 && rate < FLT_MAX) {
        trainer->opts.rate = rate;
    } else {
        status = stki_fail(&failure, STK_E_INVALID, "the trainer is NULL, or %g is no rate", rate);
    }
    return stki_error_hand_over(status, &failure, error);
}

const stk_progress *stk_trainer_progress(stk_trainer *trainer)
{
    if (!trainer) {
        return NULL;
    }
    const stki_counts *counts = &trainer->counts;
    double rows = counts->epoch_rows > 0 ? (double)counts->epoch_rows : NAN;
    stk_progress *progress = &trainer->progress;
    progress->steps = counts->steps;
    progress->updates = counts->updates;
    progress->samples = counts->samples;
    progress->epoch = counts->epoch;
    progress->epoch_loss = counts->epoch_loss_sum / rows;
    progress->epoch_accuracy = (double)counts->epoch_correct / rows;
    progress->rate = stki_solver_rate(&trainer->opts, counts->updates);
    if (trainer->ranks) {
        progress->communication_seconds = stki_seconds(trainer->ranks->communication_ns);
        progress->reduction = trainer->ranks->reducer->name;
    }
    return progress;
}
