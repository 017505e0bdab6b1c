/* A stand-in for NCCL's non-blocking communicators. A sum is two pieces of work on each rank's
 * stream: one offers its numbers, and the other holds up the stream until all have offered, and
 * adds them up. No call waits for another rank; it stays in progress instead. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <nccl.h>

#include "internal.h"
#include "libraries.h"
#include "sim_nccl.h"

sim_nccl_state sim_nccl;

/* A rank's part in one sum. */
typedef struct offer {
    struct offer *earlier;
    ncclComm_t comm;
    int turn;
    const float *input;
    float *output;
    sim_mark *made; /* NULL until it is queued */
    bool is_summed;
    size_t count;
    float numbers[];
} offer;

typedef struct clique clique;

struct ncclComm {
    clique *all;
    int device;
    /* Ends the call that is in progress, if it can. NULL if there is none. */
    bool (*in_progress)(ncclComm_t comm);
    int polls;
    bool is_finalized;
    bool is_aborted;
    offer *latest;
    cudaStream_t stream;
};

struct clique {
    int size;
    int departed;
    struct ncclComm ranks[SIM_MAX_DEVICES];
};

#define NCCL_CALL(work)                                                                            \
    (void)sim_begin(__func__, SIM_GIVES_BACK);                                                     \
    ncclResult_t result = (work);                                                                  \
    sim_end(cudaSuccess);                                                                          \
    return result

static ncclResult_t misuse(const char *text)
{
    sim_violation(text);
    return ncclInvalidUsage;
}

static ncclResult_t begin(ncclComm_t comm, bool (*end)(ncclComm_t comm))
{
    if (comm->in_progress || comm->is_finalized) {
        return misuse("NCCL's communicator was used while busy, or after its end");
    }
    comm->in_progress = end;
    comm->polls = 0;
    return ncclInProgress;
}

static bool holds_for_all(const clique *all, bool (*holds)(const struct ncclComm *comm))
{
    bool held = !sim_nccl.has_lost_a_peer;
    for (int rank = 0; held && rank < all->size; rank++) {
        held = holds(&all->ranks[rank]);
    }
    return held;
}

/* ---- Connecting ---- */

static bool has_joined(const struct ncclComm *comm)
{
    return comm->all != NULL;
}

static bool end_joining(ncclComm_t comm)
{
    return holds_for_all(comm->all, has_joined);
}

static ncclResult_t join(ncclComm_t *comm, int size, clique *all, int rank, bool is_blocking)
{
    if (!all || size > SIM_MAX_DEVICES || rank < 0 || rank >= size || all->ranks[rank].all) {
        return misuse("NCCL was given a wrong name, size or rank");
    }
    if (is_blocking) {
        return misuse("a blocking communicator would wait for ever for a lost peer");
    }
    for (ncclComm_t other = all->ranks; other < all->ranks + size; other++) {
        if (other->all && other->device == sim_current_device()) {
            return misuse("two of NCCL's ranks are on one device");
        }
    }
    all->size = size;
    sim_nccl.live++;
    *comm = &all->ranks[rank];
    **comm = (struct ncclComm){.all = all, .device = sim_current_device()};
    return begin(*comm, end_joining);
}

/* ---- Sums ---- */

static offer *offer_of(const offer *own, int rank)
{
    offer *found = own->comm->all->ranks[rank].latest;
    while (found && found->turn != own->turn) {
        found = found->earlier;
    }
    return found;
}

static int64_t make_offer(const void *argument, int64_t start_time)
{
    (void)start_time;
    offer *own = *(offer *const *)argument;
    sim_expose_device_memory(own->comm->device, true);
    memcpy(own->numbers, own->input, own->count * sizeof(float));
    sim_expose_device_memory(own->comm->device, false);
    return 0;
}

static bool may_add(const void *argument)
{
    const offer *own = *(offer *const *)argument;
    bool all_offered = !sim_nccl.has_lost_a_peer;
    for (int rank = 0; all_offered && rank < own->comm->all->size; rank++) {
        const offer *other = offer_of(own, rank);
        all_offered = other && other->made && sim_reach(other->made);
    }
    return all_offered || own->comm->is_aborted;
}

static int64_t add_offers(const void *argument, int64_t start_time)
{
    (void)start_time;
    offer *own = *(offer *const *)argument;
    bool is_aborted = own->comm->is_aborted;
    sim_expose_device_memory(own->comm->device, true);
    memset(own->output, is_aborted ? SIM_FRESH_BYTE : 0, own->count * sizeof(float));
    for (int rank = 0; !is_aborted && rank < own->comm->all->size; rank++) {
        const offer *other = offer_of(own, rank);
        if (other->count != own->count) {
            misuse("NCCL's ranks gave different counts");
            break;
        }
        for (size_t index = 0; index < own->count; index++) {
            own->output[index] += other->numbers[index];
        }
    }
    sim_expose_device_memory(own->comm->device, false);
    own->is_summed = true;
    return 0;
}

static bool has_begun_a_sum(const struct ncclComm *comm)
{
    return comm->latest != NULL;
}

/* Only now is the sum in the stream. The first one makes the connections, which takes all ranks. */
static bool queue_sum(ncclComm_t comm)
{
    offer *own = comm->latest;
    if (!own->earlier && !holds_for_all(comm->all, has_begun_a_sum)) {
        return false;
    }
    sim_work work = {make_offer, .uses = {own->input, own->output}};
    sim_enqueue(comm->stream, work, &comm->latest, sizeof(offer *));
    own->made = sim_mark_stream(comm->stream);
    work.run = add_offers;
    work.may_run = may_add;
    sim_enqueue(comm->stream, work, &comm->latest, sizeof(offer *));
    sim_nccl.sums++;
    sim_wake();
    return true;
}

static ncclResult_t begin_sum(ncclComm_t comm, const float *input, float *output, size_t count,
                              cudaStream_t stream)
{
    if (!stream || !sim_find_stream(stream) || sim_stream_device(stream) != comm->device ||
        sim_current_device() != comm->device ||
        !sim_is_on_device(input, count * sizeof *input, comm->device) ||
        !sim_is_on_device(output, count * sizeof *output, comm->device)) {
        return misuse("NCCL was given the default stream, or something of another device");
    }
    offer *own = sim_allocate(sizeof *own + count * sizeof(float));
    *own = (offer){comm->latest, comm,   comm->latest ? comm->latest->turn + 1 : 0,
                   input,        output, .count = count};
    comm->latest = own;
    comm->stream = stream;
    return begin(comm, queue_sum);
}

static ncclResult_t report(ncclComm_t comm)
{
    if (sim_nccl.has_lost_a_peer && sim_nccl.reports_the_loss) {
        return ncclRemoteError;
    }
    if (comm->in_progress && ++comm->polls >= SIM_POLLS_UNTIL_READY && comm->in_progress(comm)) {
        comm->in_progress = NULL;
    }
    return comm->in_progress ? ncclInProgress : ncclSuccess;
}

/* ---- Leaving ---- */

static bool is_quiet(const struct ncclComm *comm)
{
    return !comm->latest || comm->latest->is_summed || comm->is_aborted;
}

static bool end_finalizing(ncclComm_t comm)
{
    return comm->is_finalized = holds_for_all(comm->all, is_quiet);
}

static ncclResult_t leave(ncclComm_t comm)
{
    clique *all = comm->all;
    sim_nccl.live--;
    if (++all->departed < all->size) {
        return ncclSuccess;
    }
    for (ncclComm_t member = all->ranks; member < all->ranks + all->size; member++) {
        for (offer *earlier; member->latest; member->latest = earlier) {
            earlier = member->latest->earlier;
            sim_mark_release(member->latest->made);
            free(member->latest);
        }
    }
    free(all);
    return ncclSuccess;
}

static ncclResult_t abort_sums(ncclComm_t comm)
{
    sim_nccl.aborts++;
    comm->is_aborted = true;
    sim_wake();
    if (comm->stream) {
        sim_drain(comm->stream);
    }
    return leave(comm);
}

/* ---- The library's functions ---- */

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "a peer has gone" : "the stand-in refuses";
}

/* It holds the clique's address, so a rank that was not sent it finds none. */
typedef struct clique_name {
    clique *all;
    pid_t process;
} clique_name;

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    clique_name name = {sim_nccl.refuses_to_connect ? NULL : sim_allocate(sizeof(clique)),
                        getpid()};
    memcpy(uniqueId->internal, &name, sizeof name);
    return name.all ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    clique_name name;
    memcpy(&name, commId.internal, sizeof name);
    /* Ranks in other processes never hear of each other, like peers behind a firewall. */
    clique *named = name.all && name.process != getpid() ? sim_allocate(sizeof(clique)) : name.all;
    NCCL_CALL(join(comm, nranks, named, rank, !config || config->blocking != 0));
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    NCCL_CALL(datatype == ncclFloat && op == ncclSum
                  ? begin_sum(comm, sendbuff, recvbuff, count, stream)
                  : misuse("NCCL was asked for another reduction"));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    NCCL_CALL((*asyncError = report(comm), ncclSuccess));
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    NCCL_CALL(begin(comm, end_finalizing));
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    NCCL_CALL(comm->is_finalized
                  ? leave(comm)
                  : misuse("destroying a communicator that is not finalized may wait for ever"));
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    NCCL_CALL(abort_sums(comm));
}

const sim_function sim_nccl_functions[] = {
    SIM_FUNCTION(ncclGetUniqueId),
    SIM_FUNCTION(ncclCommInitRankConfig),
    SIM_FUNCTION(ncclAllReduce),
    SIM_FUNCTION(ncclCommGetAsyncError),
    SIM_FUNCTION(ncclCommAbort),
    SIM_FUNCTION(ncclCommDestroy),
    SIM_FUNCTION(ncclCommFinalize),
    SIM_FUNCTION(ncclGetErrorString),
    {0},
};
