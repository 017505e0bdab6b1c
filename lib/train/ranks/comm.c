#include "lib/train/ranks/comm.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/options.h"

stk_status stki_comm_load(stk_comm *comm, const stk_comm *given, stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(comm, given, failure));
    if (!comm->broadcast || !comm->gather || !comm->sum) {
        return stki_fail(failure, STK_E_INVALID,
                         "a communicator needs `broadcast`, `gather` and `sum`");
    }
    if (comm->rank < 0 || comm->rank >= comm->size) {
        return stki_fail(failure, STK_E_INVALID, "there is no rank %d of %d", comm->rank,
                         comm->size);
    }
    return STK_OK;
}

stk_status stki_comm_check(stk_status result, const char *name, stki_failure *failure)
{
    return result == STK_OK ? STK_OK
                            : stki_fail(failure, STK_E_CALLBACK, "the communicator's %s gave %s",
                                        name, stk_status_name(result));
}

stk_status stki_comm_broadcast(const stk_comm *comm, void *bytes, size_t size, int32_t root,
                               stki_failure *failure)
{
    return stki_comm_check(comm->broadcast(comm->user, bytes, size, root), "broadcast", failure);
}

stk_status stki_comm_gather(const stk_comm *comm, const void *own, void *all, size_t size,
                            stki_failure *failure)
{
    return stki_comm_check(comm->gather(comm->user, own, all, size), "gather", failure);
}

stk_status stki_comm_gather_new(const stk_comm *comm, const void *own, void **all, size_t size,
                                stki_failure *failure)
{
    *all = calloc((size_t)comm->size, size);
    return *all ? stki_comm_gather(comm, own, *all, size, failure) : stki_fail_memory(failure);
}

stk_status stki_comm_share_failure(const stk_comm *comm, int32_t culprit, stki_failure *failure)
{
    stki_failure shared = {0};
    if (comm->rank == culprit) {
        (void)stki_fail(&shared, failure->status, "rank %d: %s", culprit, failure->cause);
        shared.os_error = failure->os_error;
    }
    STKI_TRY(stki_comm_broadcast(comm, &shared, sizeof shared, culprit, failure));
    *failure = shared;
    return failure->status;
}

stk_status stki_comm_agree(const stk_comm *comm, stk_status status, stki_failure *failure)
{
    void *all;
    stk_status agreed = stki_comm_gather_new(comm, &status, &all, sizeof status, failure);
    const stk_status *statuses = all;
    for (int32_t rank = 0; agreed == STK_OK && rank < comm->size; rank++) {
        if (statuses[rank] != STK_OK) {
            agreed = stki_comm_share_failure(comm, rank, failure);
        }
    }
    free(all);
    return agreed;
}

/* The counts behind the means are found again, so that the shares are exactly one rank's. */
static void add_up(const stk_scores *shards, int32_t count, stk_scores *scores)
{
    stk_scores sums = {0};
    for (const stk_scores *shard = shards; shard < shards + count; shard++) {
        if (shard->samples > 0) {
            sums.samples += shard->samples;
            sums.loss += shard->loss * (double)shard->samples;
            sums.accuracy += round(shard->accuracy * (double)shard->samples);
            sums.top5 += round(shard->top5 * (double)shard->samples);
        }
    }
    double rows = sums.samples > 0 ? (double)sums.samples : NAN;
    scores->samples = sums.samples;
    scores->loss = sums.loss / rows;
    scores->accuracy = sums.accuracy / rows;
    scores->top5 = sums.top5 / rows;
}

static stk_status merge(stk_scores *scores, const stk_comm *given, stki_failure *failure)
{
    stk_comm comm;
    STKI_TRY(stki_comm_load(&comm, given, failure));
    if (!scores || scores->struct_size < sizeof *scores) {
        return stki_fail(failure, STK_E_INVALID, "`scores` is NULL, or `struct_size` is not set");
    }
    void *all;
    stk_status status = stki_comm_gather_new(&comm, scores, &all, sizeof *scores, failure);
    if (status == STK_OK) {
        add_up(all, comm.size, scores);
    }
    free(all);
    return status;
}

stk_status stk_scores_merge(stk_scores *scores, const stk_comm *comm, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(merge(scores, comm, &failure), &failure, error);
}
