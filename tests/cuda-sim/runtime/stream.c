/* Streams: queues whose items run as late or as early as the test has asked. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum {
    HIGHEST_PRIORITY = -5
};

/* Work, a wait, or a mark. */
typedef struct item {
    struct item *next;
    sim_work work;
    sim_mark *awaited;
    sim_mark *mark;
    int64_t queued_time;
    int64_t turn; /* among all items ever queued */
    alignas(max_align_t) char argument[];
} item;

struct CUstream_st {
    cudaStream_t next;
    item *first;
    item *last;
    int64_t time; /* when its last item ended */
    int device;
    sim_side side;
    cudaGraph_t capture;
    bool destroyed; /* it stays until its work has run */
};

static cudaStream_t streams;
static int64_t turns;
static cudaStream_t default_streams[SIM_MAX_DEVICES];
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static int64_t later(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static cudaStream_t new_stream(sim_side side)
{
    cudaStream_t stream = sim_allocate(sizeof *stream);
    *stream = (struct CUstream_st){.next = streams, .device = sim_current_device(), .side = side};
    streams = stream;
    return stream;
}

cudaStream_t sim_find_stream(cudaStream_t stream)
{
    if (stream == NULL || stream == cudaStreamLegacy) {
        cudaStream_t *slot = &default_streams[sim_current_device()];
        if (*slot == NULL) {
            *slot = new_stream(SIM_CONSUMER);
        }
        return *slot;
    }
    for (cudaStream_t known = streams; known != NULL; known = known->next) {
        if (known == stream && !known->destroyed) {
            return known;
        }
    }
    sim_violation("a stream was used that does not exist");
    return NULL;
}

int sim_stream_device(cudaStream_t stream)
{
    return stream->device;
}

sim_side sim_stream_side(cudaStream_t stream)
{
    return stream->side;
}

cudaGraph_t *sim_stream_capture(cudaStream_t stream)
{
    return &stream->capture;
}

/* A mark takes no time, and nor does a wait that is over. */
static bool is_instant(const item *queued)
{
    return queued->mark != NULL || (queued->awaited != NULL && queued->awaited->stream == NULL);
}

bool sim_stream_is_idle(cudaStream_t stream)
{
    const item *queued = stream->first;
    while (queued != NULL && is_instant(queued)) {
        queued = queued->next;
    }
    return queued == NULL;
}

void sim_mark_release(sim_mark *mark)
{
    if (mark != NULL && --mark->references == 0) {
        free(mark);
    }
}

static void remove_first(cudaStream_t stream)
{
    item *first = stream->first;
    stream->first = first->next;
    if (first->mark != NULL) {
        first->mark->stream = NULL;
        first->mark->time = stream->time;
    }
    sim_mark_release(first->mark);
    sim_mark_release(first->awaited);
    free(first);
}

/* A wait can only name a mark that was queued before it, so the recursion ends. */
static bool run_first(cudaStream_t stream)
{
    const item *first = stream->first;
    if (sim.pace[stream->side] == SIM_PAUSED ||
        (first->awaited != NULL && !sim_reach(first->awaited)) ||
        (first->work.may_run != NULL && !first->work.may_run(first->argument))) {
        return false;
    }
    stream->time = later(stream->time, first->queued_time);
    if (first->awaited != NULL) {
        stream->time = later(stream->time, first->awaited->time);
    }
    if (first->work.run != NULL) {
        stream->time += first->work.run(first->argument, stream->time);
    }
    sim.latest_time = later(sim.latest_time, stream->time);
    remove_first(stream);
    return true;
}

bool sim_reach(sim_mark *mark)
{
    while (mark->stream != NULL && run_first(mark->stream)) {
    }
    return mark->stream == NULL;
}

/* Runs the eager streams, and forgets destroyed ones that have nothing left to do. */
static void settle(void)
{
    for (cudaStream_t *link = &streams; *link != NULL;) {
        cudaStream_t stream = *link;
        while (sim.pace[stream->side] == SIM_EAGER && stream->first != NULL && run_first(stream)) {
        }
        if (stream->destroyed && stream->first == NULL) {
            *link = stream->next;
            free(stream);
        } else {
            link = &stream->next;
        }
    }
}

static void append(cudaStream_t stream, item *added)
{
    added->queued_time = sim_thread_time();
    added->turn = ++turns;
    if (stream->first == NULL) {
        stream->first = added;
    } else {
        stream->last->next = added;
    }
    stream->last = added;
    settle();
}

cudaError_t sim_enqueue(cudaStream_t stream, sim_work work, const void *argument, size_t size)
{
    if (sim_capture_work(stream, work, argument, size)) {
        return cudaSuccess;
    }
    item *added = sim_allocate(sizeof *added + size);
    added->work = work;
    memcpy(added->argument, argument, size);
    append(stream, added);
    return cudaSuccess;
}

sim_mark *sim_mark_stream(cudaStream_t stream)
{
    sim_forbid_capture(stream);
    sim_mark *mark = sim_allocate(sizeof *mark);
    *mark = (sim_mark){.stream = stream, .references = 2};
    item *added = sim_allocate(sizeof *added);
    added->mark = mark;
    append(stream, added);
    return mark;
}

void sim_enqueue_wait(cudaStream_t stream, sim_mark *mark)
{
    sim_forbid_capture(stream);
    item *added = sim_allocate(sizeof *added);
    added->awaited = mark;
    mark->references++;
    append(stream, added);
}

cudaError_t sim_wait_for(sim_mark *mark)
{
    /* The event may be recorded again or destroyed while this thread sleeps. */
    mark->references++;
    sim.counts.blocked_threads++;
    while (!sim_reach(mark)) {
        pthread_cond_wait(&changed, &sim_lock);
    }
    sim.counts.blocked_threads--;
    sim_thread_waited(mark->time);
    sim_mark_release(mark);
    return sim.faulted ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t sim_drain(cudaStream_t stream)
{
    sim_mark *end = sim_mark_stream(stream);
    cudaError_t result = sim_wait_for(end);
    sim_mark_release(end); // NOLINT(clang-analyzer-unix.Malloc): it cannot count references
    return result;
}

/* The list of streams may change during any wait, so each is looked for anew. */
void sim_drain_device(int device)
{
    int64_t last_turn = turns;
    for (cudaStream_t stream = streams; stream != NULL;) {
        if (stream->first == NULL || stream->first->turn > last_turn ||
            (device != SIM_ALL_DEVICES && stream->device != device)) {
            stream = stream->next;
        } else if (!run_first(stream)) {
            sim.counts.blocked_threads++;
            pthread_cond_wait(&changed, &sim_lock);
            sim.counts.blocked_threads--;
            stream = streams;
        }
    }
}

void sim_wake(void)
{
    settle();
    pthread_cond_broadcast(&changed);
}

bool sim_is_in_use(const void *memory, size_t bytes)
{
    for (cudaStream_t stream = streams; stream != NULL; stream = stream->next) {
        for (const item *queued = stream->first; queued != NULL; queued = queued->next) {
            if ((uintptr_t)queued->work.uses[0] - (uintptr_t)memory < bytes ||
                (uintptr_t)queued->work.uses[1] - (uintptr_t)memory < bytes) {
                return true;
            }
        }
    }
    return false;
}

void sim_drop_queued_work(void)
{
    for (cudaStream_t stream = streams; stream != NULL; stream = stream->next) {
        while (stream->first != NULL) {
            remove_first(stream);
        }
    }
    pthread_cond_broadcast(&changed);
}

void sim_reset_default_streams(void)
{
    sim_drop_queued_work();
    for (int device = 0; device < SIM_MAX_DEVICES; device++) {
        if (default_streams[device] != NULL) {
            default_streams[device]->destroyed = true;
            default_streams[device] = NULL;
        }
    }
    settle();
}

void sim_set_pace(sim_side side, sim_pace pace)
{
    pthread_mutex_lock(&sim_lock);
    sim.pace[side] = pace;
    sim_wake();
    pthread_mutex_unlock(&sim_lock);
}

/* ---- The runtime's functions ---- */

static cudaError_t create(cudaStream_t *stream, unsigned flags, int priority)
{
    if (flags != cudaStreamNonBlocking) {
        return sim_violation("a stream was created that synchronises with the default stream");
    }
    *stream = new_stream(priority < 0 ? SIM_LOADER : SIM_CONSUMER);
    sim.counts.live++;
    sim.counts.created++;
    return cudaSuccess;
}

static cudaError_t destroy(cudaStream_t given)
{
    if (given == NULL || sim_find_stream(given) != given) {
        return sim_violation("a stream was destroyed that was not created");
    }
    given->destroyed = true;
    sim.counts.live--;
    settle();
    return cudaSuccess;
}

static cudaError_t drain(cudaStream_t given)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    sim.counts.spinning_waits++;
    return sim_drain(stream);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    *leastPriority = 0;
    *greatestPriority = HIGHEST_PRIORITY;
    SIM_CALL(SIM_USES_CONTEXT, cudaSuccess);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_ALLOCATES, create(pStream, flags, 0));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_ALLOCATES, create(pStream, flags, priority));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_GIVES_BACK, destroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_SPOILS_CAPTURE | SIM_REPORTS_FAULTS, drain(stream));
}
