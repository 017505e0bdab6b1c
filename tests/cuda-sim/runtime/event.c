/* Events. One refers to the mark of its last recording, and a wait takes that mark for good. */
#include <stdlib.h>

#include "internal.h"

#define NS_PER_MS 1e6

struct CUevent_st {
    cudaEvent_t next;
    sim_mark *mark; /* NULL if never recorded, which counts as reached */
    unsigned flags;
    int device;
};

static cudaEvent_t events;

/* Where the list refers to `event`. NULL, after a violation, if it does not exist. */
static cudaEvent_t *find(cudaEvent_t event)
{
    for (cudaEvent_t *link = &events; *link != NULL; link = &(*link)->next) {
        if (*link == event) {
            return link;
        }
    }
    sim_violation("an event was used that does not exist");
    return NULL;
}

static cudaError_t create(cudaEvent_t *event, unsigned flags)
{
    *event = sim_allocate(sizeof **event);
    **event = (struct CUevent_st){.next = events, .flags = flags, .device = sim_current_device()};
    events = *event;
    sim.counts.live++;
    sim.counts.created++;
    return cudaSuccess;
}

static cudaError_t destroy(cudaEvent_t event)
{
    cudaEvent_t *link = find(event);
    if (link == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    *link = event->next;
    sim_mark_release(event->mark);
    free(event);
    sim.counts.live--;
    return cudaSuccess;
}

static cudaError_t record(cudaEvent_t event, cudaStream_t given)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream == NULL || find(event) == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    if (sim_stream_device(stream) != event->device) {
        return sim_violation("an event was recorded on a stream of another device");
    }
    sim_mark_release(event->mark);
    event->mark = sim_mark_stream(stream);
    return cudaSuccess;
}

static cudaError_t make_stream_wait(cudaStream_t given, cudaEvent_t event)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream == NULL || find(event) == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    if (event->mark != NULL) {
        sim_enqueue_wait(stream, event->mark);
    }
    return cudaSuccess;
}

static cudaError_t make_host_wait(cudaEvent_t event)
{
    if (find(event) == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    sim.counts.spinning_waits += (event->flags & cudaEventBlockingSync) == 0;
    return event->mark != NULL ? sim_wait_for(event->mark) : cudaSuccess;
}

/* Polling must get somewhere in the end, but code that polls must also meet "not ready". */
static cudaError_t query(cudaEvent_t event)
{
    if (find(event) == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    sim_mark *mark = event->mark;
    if (mark == NULL || mark->stream == NULL ||
        ((sim_stream_is_idle(mark->stream) || ++mark->polls >= SIM_POLLS_UNTIL_READY) &&
         sim_reach(mark))) {
        return cudaSuccess;
    }
    return cudaErrorNotReady;
}

static cudaError_t measure(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    if (find(start) == NULL || find(end) == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    if (((start->flags | end->flags) & cudaEventDisableTiming) != 0 || start->mark == NULL ||
        end->mark == NULL || start->device != end->device) {
        return sim_violation("events were timed that are untimed, unrecorded or on two devices");
    }
    if (start->mark->stream != NULL || end->mark->stream != NULL) {
        return sim_violation("events were timed before both were reached");
    }
    *milliseconds = (float)((double)(end->mark->time - start->mark->time) / NS_PER_MS);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_ALLOCATES, create(event, flags));
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_GIVES_BACK, destroy(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    SIM_CALL(SIM_USES_CONTEXT, record(event, stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    (void)flags;
    SIM_CALL(SIM_USES_CONTEXT, make_stream_wait(stream, event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_SPOILS_CAPTURE | SIM_REPORTS_FAULTS, make_host_wait(event));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_SPOILS_CAPTURE | SIM_REPORTS_FAULTS, query(event));
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    SIM_CALL(SIM_USES_CONTEXT, measure(ms, start, end));
}
