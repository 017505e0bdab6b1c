/* A stand-in for NCCL. A sum is two pieces of work on each rank's stream: one offers its numbers,
 * and the other, after all have offered, adds them up. The calls themselves wait for each other. */
#include <stdlib.h>
#include <string.h>

#include <nccl.h>

#include "internal.h"
#include "libraries.h"
#include "sim_nccl.h"

enum {
    POLLS_UNTIL_ERROR = 20
};

sim_nccl_state sim_nccl;

/* A rank's numbers for one sum. */
typedef struct offer {
    struct offer *earlier;
    size_t count;
    float numbers[];
} offer;

typedef struct clique clique;

struct ncclComm {
    clique *all;
    int device;
    int polls;
    offer *latest;
    cudaStream_t stream;
    cudaEvent_t offered;
};

struct clique {
    int size;
    int members;
    pthread_barrier_t barrier;
    struct ncclComm ranks[SIM_MAX_DEVICES];
};

typedef struct sum_work {
    int device;
    int size;
    const float *input;
    float *output;
    offer *offers[SIM_MAX_DEVICES];
} sum_work;

static pthread_mutex_t clique_lock = PTHREAD_MUTEX_INITIALIZER;

static ncclResult_t misuse(const char *text)
{
    pthread_mutex_lock(&sim_lock);
    sim_violation(text);
    pthread_mutex_unlock(&sim_lock);
    return ncclInvalidUsage;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "a peer has gone" : "the stand-in refuses";
}

/* The name is the clique's address, so a rank that was not sent it finds none. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    void *all = sim_nccl.refuses_to_connect ? NULL : sim_allocate(sizeof(clique));
    memcpy(uniqueId->internal, &all, sizeof all);
    return all ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    void *named;
    memcpy(&named, commId.internal, sizeof named);
    clique *all = named;
    if (!all || nranks > SIM_MAX_DEVICES || rank < 0 || rank >= nranks) {
        return misuse("NCCL was given a wrong name, size or rank");
    }
    pthread_mutex_lock(&clique_lock);
    if (all->members++ == 0) {
        all->size = nranks;
        pthread_barrier_init(&all->barrier, NULL, (unsigned)nranks);
    }
    pthread_mutex_unlock(&clique_lock);
    ncclComm_t own = *comm = &all->ranks[rank];
    *own = (struct ncclComm){.all = all, .device = sim_current_device()};
    cudaEventCreateWithFlags(&own->offered, cudaEventDisableTiming);
    sim_nccl.live++;
    pthread_barrier_wait(&all->barrier);
    for (int other = 0; other < rank; other++) {
        if (all->ranks[other].device == own->device) {
            misuse("two of NCCL's ranks are on one device");
        }
    }
    return ncclSuccess;
}

static int64_t make_offer(const void *argument, int64_t start_time)
{
    (void)start_time;
    const sum_work *work = argument;
    sim_expose_device_memory(work->device, true);
    memcpy(work->offers[0]->numbers, work->input, work->offers[0]->count * sizeof(float));
    sim_expose_device_memory(work->device, false);
    return 0;
}

static int64_t add_offers(const void *argument, int64_t start_time)
{
    (void)start_time;
    const sum_work *work = argument;
    sim_expose_device_memory(work->device, true);
    for (size_t index = 0; index < work->offers[0]->count; index++) {
        work->output[index] = 0;
        for (int rank = 0; rank < work->size; rank++) {
            work->output[index] += work->offers[rank]->numbers[index];
        }
    }
    sim_expose_device_memory(work->device, false);
    return 0;
}

static void enqueue(cudaStream_t stream, int64_t (*run)(const void *, int64_t),
                    const sum_work *work)
{
    pthread_mutex_lock(&sim_lock);
    if (!stream || !sim_find_stream(stream) || sim_stream_device(stream) != work->device) {
        sim_violation("NCCL was given the default stream, or one of another device");
    } else {
        sim_enqueue(stream, (sim_work){run, .uses = {work->input, work->output}}, work,
                    sizeof *work);
    }
    pthread_mutex_unlock(&sim_lock);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    if (datatype != ncclFloat || op != ncclSum || sim_current_device() != comm->device) {
        return misuse("NCCL was asked for another reduction, or on another device");
    }
    clique *all = comm->all;
    if (sim_nccl.has_lost_a_peer) {
        /* Pausing this stream pauses uploads too, so all that the sum follows is run first. */
        cudaStreamSynchronize(stream);
        pthread_barrier_wait(&all->barrier);
        sim_set_pace(SIM_LOADER, SIM_PAUSED);
    }
    offer *own = sim_allocate(sizeof *own + count * sizeof(float));
    *own = (offer){comm->latest, count};
    comm->latest = own;
    sum_work work = {comm->device, all->size, sendbuff, recvbuff, {own}};
    enqueue(stream, make_offer, &work);
    cudaEventRecord(comm->offered, stream);
    pthread_barrier_wait(&all->barrier);
    bool counts_agree = true;
    for (int rank = 0; rank < all->size; rank++) {
        work.offers[rank] = all->ranks[rank].latest;
        counts_agree &= work.offers[rank]->count == count;
        cudaStreamWaitEvent(stream, all->ranks[rank].offered, 0);
    }
    pthread_barrier_wait(&all->barrier);
    if (!counts_agree) {
        return misuse("NCCL's ranks gave different counts");
    }
    enqueue(stream, add_offers, &work);
    comm->stream = stream;
    sim_nccl.sums++;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    bool has_noticed = sim_nccl.has_lost_a_peer && ++comm->polls > POLLS_UNTIL_ERROR;
    *asyncError = has_noticed ? ncclRemoteError : ncclSuccess;
    return ncclSuccess;
}

/* The last to leave frees the offers, once no queued work needs them. */
static void leave(clique *all, bool drains)
{
    sim_nccl.live--;
    pthread_mutex_lock(&clique_lock);
    bool is_last = --all->members == 0;
    pthread_mutex_unlock(&clique_lock);
    if (!is_last) {
        return;
    }
    if (drains) {
        sim_set_pace(SIM_LOADER, SIM_LAZY);
    }
    for (ncclComm_t comm = all->ranks; drains && comm < all->ranks + all->size; comm++) {
        if (comm->stream) {
            cudaStreamSynchronize(comm->stream);
        }
    }
    for (ncclComm_t comm = all->ranks; comm < all->ranks + all->size; comm++) {
        cudaEventDestroy(comm->offered);
        for (offer *earlier; comm->latest; comm->latest = earlier) {
            earlier = comm->latest->earlier;
            free(comm->latest);
        }
    }
    pthread_barrier_destroy(&all->barrier);
    free(all);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    pthread_mutex_lock(&sim_lock);
    if (comm->stream && !sim_stream_is_idle(comm->stream)) {
        sim_violation("NCCL's communicator was destroyed with a sum under way");
    }
    pthread_mutex_unlock(&sim_lock);
    leave(comm->all, false);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    sim_nccl.aborts++;
    leave(comm->all, true);
    return ncclSuccess;
}

const sim_function sim_nccl_functions[] = {
    SIM_FUNCTION(ncclGetUniqueId),    SIM_FUNCTION(ncclCommInitRank),
    SIM_FUNCTION(ncclAllReduce),      SIM_FUNCTION(ncclCommGetAsyncError),
    SIM_FUNCTION(ncclCommAbort),      SIM_FUNCTION(ncclCommDestroy),
    SIM_FUNCTION(ncclGetErrorString), {0},
};
