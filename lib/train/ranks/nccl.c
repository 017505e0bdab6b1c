/* Sums between GPUs with NCCL, on a stream of its own, so that they overlap the backward pass.
 * Within a host, NCCL never notices that a rank has gone. So no call of it blocks here, and
 * whatever is in progress is polled, up to a deadline. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/device/device.h"
#include "lib/train/ranks/nccl_library.h"
#include "lib/train/ranks/place.h"
#include "lib/train/ranks/ranks.h"

enum {
    NCCL_BUCKET = 1024 * 1024,
    DEFAULT_TIMEOUT_SECONDS = 600,
    POLL_NS = 20000,
    BUS_NAME_SIZE = 32
};

typedef struct nccl_link {
    stki_nccl nccl;
    stki_device *device;
    stki_stream *net_stream;
    stki_stream *stream;
    stki_event *computed; /* on the net's stream */
    stki_event *summed;
    ncclComm_t comm; /* NULL once it was aborted */
    double timeout_seconds;
    bool has_timed_out;
    bool is_summing;
} nccl_link;

static stk_status check(const nccl_link *link, ncclResult_t result, const char *action,
                        stki_failure *failure)
{
    return result == ncclSuccess
               ? STK_OK
               : stki_fail(failure, STK_E_DEVICE, "NCCL cannot %s: %s; NCCL_DEBUG=WARN says more",
                           action, link->nccl.ncclGetErrorString(result));
}

/* Waits for the end of the call that gave `result`, and for `event` unless that is NULL. */
static stk_status await(nccl_link *link, ncclResult_t result, stki_event *event, const char *action,
                        stki_failure *failure)
{
    STKI_TRY(check(link, result == ncclInProgress ? ncclSuccess : result, action, failure));
    for (int64_t start = stki_now_ns();;) {
        /* Read first, so that a process that was suspended looks once more. */
        bool is_late = stki_seconds(stki_now_ns() - start) > link->timeout_seconds;
        bool is_reached = true;
        STKI_TRY(event ? stki_event_query(event, &is_reached, failure) : STK_OK);
        STKI_TRY(
            check(link, link->nccl.ncclCommGetAsyncError(link->comm, &result), action, failure));
        if (result != ncclInProgress && (is_reached || result != ncclSuccess)) {
            return check(link, result, action, failure);
        }
        if (is_late) {
            link->has_timed_out = true;
            return stki_fail(failure, STK_E_DEVICE,
                             "NCCL did not %s within its timeout of %g s: another rank has died or "
                             "is stuck; NCCL_DEBUG=WARN may say more",
                             action, link->timeout_seconds);
        }
        nanosleep(&(const struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
}

/* Ends the sums that are queued, which could otherwise wait forever for a rank that has gone. */
static void abort_sums(nccl_link *link)
{
    if (link->comm) {
        link->nccl.ncclCommAbort(link->comm);
        link->comm = NULL;
    }
}

static stk_status leave(nccl_link *link, const stki_device_scope *scope, stk_status status)
{
    if (status != STK_OK) {
        abort_sums(link);
    }
    stki_device_leave(scope);
    return status;
}

static stk_status queue_sum(nccl_link *link, float *numbers, int64_t count, stki_failure *failure)
{
    link->is_summing = true;
    STKI_TRY(stki_event_record(link->computed, link->net_stream, failure));
    STKI_TRY(stki_stream_wait(link->stream, link->computed, failure));
    /* Until the call has ended, the sum is not in the stream. */
    return await(link,
                 link->nccl.ncclAllReduce(numbers, numbers, (size_t)count, ncclFloat, ncclSum,
                                          link->comm, link->stream),
                 NULL, "start a sum", failure);
}

static stk_status start(stki_ranks *ranks, float *numbers, int64_t count, stki_failure *failure)
{
    nccl_link *link = ranks->device;
    stki_device_scope scope;
    stk_status status = stki_device_enter(link->device, &scope, failure);
    return leave(link, &scope,
                 status == STK_OK ? queue_sum(link, numbers, count, failure) : status);
}

static stk_status order_net_after_sums(nccl_link *link, stki_failure *failure)
{
    STKI_TRY(stki_event_record(link->summed, link->stream, failure));
    return stki_stream_wait(link->net_stream, link->summed, failure);
}

static stk_status await_sums(nccl_link *link, stki_failure *failure)
{
    STKI_TRY(await(link, ncclSuccess, link->summed, "sum the gradients", failure));
    link->is_summing = false;
    return STK_OK;
}

static stk_status if_summing(stki_ranks *ranks, stk_status (*work)(nccl_link *, stki_failure *),
                             stki_failure *failure)
{
    nccl_link *link = ranks->device;
    if (!link->is_summing) {
        return STK_OK;
    }
    stki_device_scope scope;
    stk_status status = stki_device_enter(link->device, &scope, failure);
    return leave(link, &scope, status == STK_OK ? work(link, failure) : status);
}

static stk_status finish(stki_ranks *ranks, stki_failure *failure)
{
    return if_summing(ranks, order_net_after_sums, failure);
}

static stk_status settle(stki_ranks *ranks, stki_failure *failure)
{
    return if_summing(ranks, await_sums, failure);
}

static void abandon(stki_ranks *ranks)
{
    nccl_link *link = ranks->device;
    stki_failure ignored;
    stki_device_scope scope;
    (void)stki_device_enter(link->device, &scope, &ignored);
    abort_sums(link);
    stki_device_leave(&scope);
}

static void close_link(stki_ranks *ranks)
{
    nccl_link *link = ranks->device;
    stki_failure ignored;
    stki_device_scope scope;
    if (link->device) {
        (void)stki_device_enter(link->device, &scope, &ignored);
        if (link->comm && !link->is_summing &&
            await(link, link->nccl.ncclCommFinalize(link->comm), NULL, "end", &ignored) == STK_OK) {
            link->nccl.ncclCommDestroy(link->comm);
            link->comm = NULL;
        }
        abort_sums(link);
        if (link->stream) {
            (void)stki_stream_drain(link->stream, &ignored);
        }
        stki_event_destroy(link->computed);
        stki_event_destroy(link->summed);
        stki_stream_destroy(link->stream);
        stki_device_leave(&scope);
        stki_device_close(link->device);
    }
    free(link);
}

static const stki_reducer nccl_reducer = {
    .name = "nccl",
    .bucket = NCCL_BUCKET,
    .start = start,
    .finish = finish,
    .settle = settle,
    .abandon = abandon,
    .close = close_link,
};

/* ---- Starting ---- */

/* Indices will not do, since each rank may be shown other devices. */
typedef struct gpu_identity {
    uint64_t host;
    uint64_t has_nccl;
    char bus[BUS_NAME_SIZE];
} gpu_identity;

/* NCCL refuses two ranks on one GPU. */
static bool suits_all(const gpu_identity *all, int32_t count)
{
    bool suits = true;
    for (int32_t rank = 0; rank < count && suits; rank++) {
        suits = all[rank].has_nccl;
        for (int32_t other = 0; other < rank && suits; other++) {
            suits = memcmp(&all[rank], &all[other], sizeof *all) != 0;
        }
    }
    return suits;
}

static stk_status decide(stki_ranks *ranks, nccl_link *link, bool is_wanted, bool *suits,
                         stki_failure *failure)
{
    gpu_identity own = {.host = stki_host_identity()};
    own.has_nccl = is_wanted && link && stki_nccl_load(&link->nccl, failure) == STK_OK &&
                   stki_device_check(cudaDeviceGetPCIBusId(own.bus, sizeof own.bus,
                                                           (int32_t)ranks->net->plan.device_index),
                                     "name the device", failure) == STK_OK;
    void *all;
    stk_status status = stki_comm_gather_new(&ranks->comm, &own, &all, sizeof own, failure);
    *suits = status == STK_OK && own.has_nccl && suits_all(all, ranks->comm.size);
    free(all);
    return status;
}

static stk_status prepare(nccl_link *link, int32_t rank, ncclUniqueId *name, stki_failure *failure)
{
    /* Its priority lets a sum begin beside the backward pass's kernels. */
    STKI_TRY(stki_stream_create(&link->stream, failure));
    STKI_TRY(stki_event_create(false, &link->computed, failure));
    STKI_TRY(stki_event_create(false, &link->summed, failure));
    return rank == 0 ? check(link, link->nccl.ncclGetUniqueId(name), "name the job", failure)
                     : STK_OK;
}

/* Starting lasts until every rank does, so they first agree that all of them can. */
static stk_status connect_ranks(const stk_comm *comm, nccl_link *link, stk_status entered,
                                stki_failure *failure)
{
    ncclUniqueId name = {{0}};
    stk_status status = entered == STK_OK ? prepare(link, comm->rank, &name, failure) : entered;
    STKI_TRY(stki_comm_agree(comm, status, failure));
    STKI_TRY(stki_comm_broadcast(comm, &name, sizeof name, 0, failure));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    status = await(
        link, link->nccl.ncclCommInitRankConfig(&link->comm, comm->size, name, comm->rank, &config),
        NULL, "connect the ranks", failure);
    /* A rank that has gone would never agree. */
    return link->has_timed_out ? status : stki_comm_agree(comm, status, failure);
}

stk_status stki_ranks_try_nccl(stki_ranks *ranks, const stk_join_opts *opts, stki_failure *failure)
{
    nccl_link *link = calloc(1, sizeof *link);
    bool suits;
    stk_status status = decide(ranks, link, !(opts->flags & STK_JOIN_NO_NCCL), &suits, failure);
    if (!suits) {
        free(link);
        return status;
    }
    ranks->reducer = &nccl_reducer;
    ranks->device = link;
    link->timeout_seconds =
        opts->nccl_timeout_seconds > 0 ? opts->nccl_timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    link->net_stream = stk_net_stream(ranks->net);
    stki_device_scope scope = {0};
    status = stki_device_open((int32_t)ranks->net->plan.device_index, &link->device, failure);
    status = status == STK_OK ? stki_device_enter(link->device, &scope, failure) : status;
    return leave(link, &scope, connect_ranks(&ranks->comm, link, status, failure));
}
