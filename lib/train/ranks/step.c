/* The ranks' parts of a training step. Every rank makes the same collective calls, whatever its
 * batch does: one whose batch is missing or is refused runs a pass of no rows. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"
#include "lib/train/ranks/ranks.h"

/* Makes a call that involves other ranks, and whose failure goes to `ranks->breakdown`. After one
 * has failed, none is made. */
#define COMMUNICATE(ranks, call)                                                                   \
    do {                                                                                           \
        if ((ranks)->breakdown.status == STK_OK) {                                                 \
            int64_t call_start = stki_now_ns();                                                    \
            (void)(call);                                                                          \
            (ranks)->communication_ns += stki_now_ns() - call_start;                               \
        }                                                                                          \
    } while (0)

/* After a breakdown the caller will free memory, which waits for the whole device. */
static stk_status need_intact(stki_ranks *ranks, stki_failure *failure)
{
    if (ranks->breakdown.status != STK_OK) {
        if (ranks->reducer->abandon) {
            ranks->reducer->abandon(ranks);
        }
        *failure = ranks->breakdown;
    }
    return ranks->breakdown.status;
}

static void start_sum(stki_ranks *ranks, const stki_flat *flat, int64_t first, int64_t end)
{
    float *numbers = flat->tensor.data;
    COMMUNICATE(ranks,
                ranks->reducer->start(ranks, numbers + first, end - first, &ranks->breakdown));
}

static void call_optional(stki_ranks *ranks, stk_status (*function)(stki_ranks *, stki_failure *))
{
    if (function) {
        COMMUNICATE(ranks, function(ranks, &ranks->breakdown));
    }
}

static stk_status exchange_reports(stki_ranks *ranks, const stki_step_report *own,
                                   stki_failure *failure)
{
    COMMUNICATE(
        ranks, stki_comm_gather(&ranks->comm, own, ranks->reports, sizeof *own, &ranks->breakdown));
    return need_intact(ranks, failure);
}

stk_status stki_ranks_agree_on_epoch(stki_ranks *ranks, const stk_batch *batch, int64_t *epoch,
                                     stki_failure *failure)
{
    const stki_step_report own = {.has_batch = batch != NULL,
                                  .epoch = batch ? stk_batch_epoch(batch) : 0};
    STKI_TRY(exchange_reports(ranks, &own, failure));
    stk_status status = STK_END;
    *epoch = INT64_MAX;
    for (int32_t rank = 0; rank < ranks->comm.size; rank++) {
        if (ranks->reports[rank].has_batch) {
            *epoch = stki_min(*epoch, ranks->reports[rank].epoch);
            status = STK_OK;
        }
    }
    return status;
}

static void note_failure(stki_ranks *ranks, stki_failure *failure)
{
    const stk_error *error = stk_net_error(ranks->net);
    ranks->own.has_failed = true;
    (void)stki_fail(failure, error->status, "%s", error->message);
}

void stki_ranks_forward(stki_ranks *ranks, const stk_batch *batch, int64_t step,
                        stki_failure *failure)
{
    static const stk_tensor *const no_fields[] = {NULL};
    const stk_pass_opts opts = {sizeof opts, step, ranks->comm.rank, ranks->comm.size};
    ranks->own = (stki_step_report){0};
    if (batch && stk_net_forward(ranks->net, batch, STK_PASS_TRAIN, &opts) != STK_OK) {
        note_failure(ranks, failure);
    }
    if ((!batch || ranks->own.has_failed) &&
        stk_net_forward_tensors(ranks->net, no_fields, 0, STK_PASS_TRAIN, &opts) != STK_OK) {
        note_failure(ranks, &ranks->breakdown);
    }
}

/* Every rank takes rank 0's running statistics, as the sum of those and zeros. */
static void start_sharing_buffers(stki_ranks *ranks)
{
    stk_net *net = ranks->net;
    if (net->buffers.count > 0) {
        if (ranks->comm.rank != 0) {
            net->backend->zero(net, net->buffers.tensor.data, net->buffers.tensor.bytes);
        }
        start_sum(ranks, &net->buffers, 0, net->buffers.count);
    }
}

static void sum_ready_gradients(void *user, int64_t first)
{
    stki_ranks *ranks = user;
    if (first < ranks->reduced_from &&
        (first == 0 || ranks->reduced_from - first >= ranks->reducer->bucket)) {
        start_sum(ranks, &ranks->net->gradients, first, ranks->reduced_from);
        ranks->reduced_from = first;
    }
    call_optional(ranks, ranks->reducer->advance);
}

/* Gradients are summed only for an update. If a checkpoint has had them summed meanwhile, rank 0
 * alone carries that sum on. */
void stki_ranks_backward(stki_ranks *ranks, bool accumulates, bool is_update_due)
{
    stk_net *net = ranks->net;
    accumulates &= ranks->has_own_gradients || ranks->comm.rank == 0;
    ranks->reduced_from = net->gradients.count;
    ranks->has_own_gradients = !is_update_due;
    if (stki_net_backward(net, accumulates ? STK_BACKWARD_ACCUMULATE : 0,
                          is_update_due ? sum_ready_gradients : NULL, ranks) != STK_OK) {
        note_failure(ranks, &ranks->breakdown);
    }
    /* Only now, since a reducer may wait for the device. */
    start_sharing_buffers(ranks);
    /* Before the device is told to wait for the sums, since this may wait for the device. */
    const stk_net_result *result = stk_net_last_result(net);
    /* A failed device must not pass for a loss that has diverged. */
    if (ranks->breakdown.status == STK_OK) {
        (void)stki_net_check(net, &ranks->breakdown);
    }
    ranks->own.rows = result->rows;
    ranks->own.correct = result->correct;
    ranks->own.loss_sum = result->loss_sum;
}

/* In the order of the ranks, so that all get the same bits. */
stk_status stki_ranks_add_up(stki_ranks *ranks, stk_net_result *total, stki_failure *failure)
{
    call_optional(ranks, ranks->reducer->finish);
    if (ranks->net->is_timing) {
        /* A timed update waits for the device, and that wait has no deadline. */
        call_optional(ranks, ranks->reducer->settle);
    }
    STKI_TRY(exchange_reports(ranks, &ranks->own, failure));
    for (int32_t rank = 0; rank < ranks->comm.size; rank++) {
        const stki_step_report *report = &ranks->reports[rank];
        if (report->has_failed) {
            ranks->has_own_gradients = false;
            return stki_comm_share_failure(&ranks->comm, rank, failure);
        }
        total->rows += report->rows;
        total->correct += report->correct;
        total->loss_sum += report->loss_sum;
    }
    return STK_OK;
}

stk_status stki_ranks_settle(stki_ranks *ranks, stki_failure *failure)
{
    call_optional(ranks, ranks->reducer->settle);
    return need_intact(ranks, failure);
}

stk_status stki_ranks_sum_pending(stki_ranks *ranks, stki_failure *failure)
{
    if (ranks->has_own_gradients) {
        ranks->has_own_gradients = false;
        start_sum(ranks, &ranks->net->gradients, 0, ranks->net->gradients.count);
        call_optional(ranks, ranks->reducer->finish);
        call_optional(ranks, ranks->reducer->settle);
    }
    return need_intact(ranks, failure);
}

static stk_status load_position(const stk_comm *comm, const stk_save_opts *opts,
                                stk_save_opts *loaded, stki_failure *failure)
{
    stk_status status = STKI_LOAD_OPTIONS(loaded, opts, failure);
    uint64_t first_size = loaded->position_size;
    STKI_TRY(stki_comm_broadcast(comm, &first_size, sizeof first_size, 0, failure));
    if (status == STK_OK && (loaded->position_size != first_size || first_size > STKI_PIECE ||
                             (first_size > 0 && !loaded->position))) {
        status = stki_fail(failure, STK_E_INVALID,
                           "`position` is NULL, too large, or not of the size of rank 0's");
    }
    return stki_comm_agree(comm, status, failure);
}

stk_status stki_ranks_gather_positions(stki_ranks *ranks, const stk_save_opts *opts,
                                       void **positions, size_t *size, stki_failure *failure)
{
    stk_save_opts loaded;
    STKI_TRY(load_position(&ranks->comm, opts, &loaded, failure));
    *size = loaded.position_size * (size_t)ranks->comm.size;
    return *size == 0 ? STK_OK
                      : stki_comm_gather_new(&ranks->comm, loaded.position, positions,
                                             loaded.position_size, failure);
}

void stki_ranks_free(stki_ranks *ranks)
{
    if (ranks) {
        if (ranks->reducer && ranks->reducer->close) {
            ranks->reducer->close(ranks);
        }
        free(ranks->staging);
        free(ranks);
    }
}
