#include "pipeline/staging/timeline.h"

#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"

enum {
    COPY_BEGAN,
    COPY_ENDED,
    REQUESTED,
    ARRIVED,
    MOMENTS
};

typedef struct record {
    struct record *next;
    struct record *next_made;
    stki_event *moments[MOMENTS];
    stki_upload upload;
    int64_t queued_ns;
} record;

struct stki_timeline {
    stki_stream *idle_stream;
    stki_event *released; /* the end of the consumer's work, as far as releases tell */

    /* The consumer's own. */
    stki_event *requested; /* until there is a record to hold it */
    bool is_requested;
    atomic_llong batches_left; /* of the upload that is being delivered; releases read it */

    pthread_mutex_t lock; /* for the rest */
    record *oldest;
    record *newest;
    record *undelivered; /* the first of those */
    record *collected;   /* the latest, whose arrival the next is measured from */
    record *spare;
    record *made;
    stki_upload_metrics metrics;
    int64_t uncounted; /* records that were delivered before a reset, and are not collected yet */
    stki_trace *trace;
    int64_t arrived_ns; /* of the latest that was collected, by the host's clock */
};

stk_status stki_timeline_open(stki_timeline **opened, stki_trace *trace, stki_failure *failure)
{
    stki_timeline *timeline = *opened = calloc(1, sizeof *timeline);
    if (!timeline) {
        return stki_fail_memory(failure);
    }
    timeline->trace = trace;
    pthread_mutex_init(&timeline->lock, NULL);
    STKI_TRY(stki_stream_create(&timeline->idle_stream, failure));
    STKI_TRY(stki_event_create(false, &timeline->released, failure));
    return stki_event_create(true, &timeline->requested, failure);
}

void stki_timeline_close(stki_timeline *timeline)
{
    if (!timeline) {
        return;
    }
    for (record *entry; (entry = timeline->made);) {
        timeline->made = entry->next_made;
        for (int moment = 0; moment < MOMENTS; moment++) {
            stki_event_destroy(entry->moments[moment]);
        }
        free(entry);
    }
    stki_event_destroy(timeline->requested);
    stki_event_destroy(timeline->released);
    stki_stream_destroy(timeline->idle_stream);
    pthread_mutex_destroy(&timeline->lock);
    free(timeline);
}

static stk_status take_record(stki_timeline *timeline, record **taken, stki_failure *failure)
{
    pthread_mutex_lock(&timeline->lock);
    record *entry = *taken = timeline->spare;
    timeline->spare = entry ? entry->next : NULL;
    pthread_mutex_unlock(&timeline->lock);
    if (entry) {
        return STK_OK;
    }
    if (!(entry = *taken = calloc(1, sizeof *entry))) {
        return stki_fail_memory(failure);
    }
    entry->next_made = timeline->made;
    timeline->made = entry;
    for (int moment = 0; moment < MOMENTS; moment++) {
        STKI_TRY(stki_event_create(true, &entry->moments[moment], failure));
    }
    return STK_OK;
}

stk_status stki_timeline_upload(stki_timeline *timeline, stki_stream *stream,
                                const stki_upload *upload, stki_failure *failure)
{
    record *entry;
    STKI_TRY(take_record(timeline, &entry, failure));
    STKI_TRY(stki_event_record(entry->moments[COPY_BEGAN], stream, failure));
    STKI_TRY(stki_stream_upload(stream, upload->target, upload->pinned, upload->bytes, failure));
    STKI_TRY(stki_event_record(entry->moments[COPY_ENDED], stream, failure));
    entry->upload = *upload;
    entry->queued_ns = stki_now_ns();
    entry->next = NULL;
    pthread_mutex_lock(&timeline->lock);
    *(timeline->oldest ? &timeline->newest->next : &timeline->oldest) = entry;
    timeline->newest = entry;
    if (!timeline->undelivered) {
        timeline->undelivered = entry;
    }
    pthread_mutex_unlock(&timeline->lock);
    return STK_OK;
}

bool stki_timeline_wants_request(const stki_timeline *timeline)
{
    return atomic_load(&timeline->batches_left) == 0 && !timeline->is_requested;
}

static stki_stream *stream_for(const stki_timeline *timeline, stki_request request,
                               stki_stream *stream)
{
    return request == STKI_REQUEST_ON_STREAM ? stream : timeline->idle_stream;
}

stk_status stki_timeline_note_request(stki_timeline *timeline, stki_request request,
                                      stki_stream *stream, stki_failure *failure)
{
    if (request == STKI_REQUEST_WAIT) {
        /* The consumer has named no stream yet, and its last one may be gone. */
        STKI_TRY(stki_stream_wait(timeline->idle_stream, timeline->released, failure));
    }
    STKI_TRY(
        stki_event_record(timeline->requested, stream_for(timeline, request, stream), failure));
    timeline->is_requested = true;
    return STK_OK;
}

stk_status stki_timeline_note_arrival(stki_timeline *timeline, stki_request request,
                                      stki_stream *stream, stki_failure *failure)
{
    if (atomic_load(&timeline->batches_left) > 0) {
        atomic_fetch_sub(&timeline->batches_left, 1);
        return STK_OK;
    }
    pthread_mutex_lock(&timeline->lock);
    record *entry = timeline->undelivered;
    stki_event *unused = entry->moments[REQUESTED];
    entry->moments[REQUESTED] = timeline->requested;
    timeline->requested = unused;
    timeline->is_requested = false;
    stk_status status =
        stki_event_record(entry->moments[ARRIVED], stream_for(timeline, request, stream), failure);
    if (status == STK_OK) {
        atomic_store(&timeline->batches_left, entry->upload.batches - 1);
        timeline->undelivered = entry->next;
    }
    pthread_mutex_unlock(&timeline->lock);
    return status;
}

stk_status stki_timeline_note_release(stki_timeline *timeline, stki_stream *stream,
                                      stki_failure *failure)
{
    return atomic_load(&timeline->batches_left) == 0
               ? stki_event_record(timeline->released, stream, failure)
               : STK_OK;
}

/* How many batches, from the first of `entry` on, were on the device when that was requested. It
 * stops counting at `enough`. */
static stk_status count_ready(const record *entry, int64_t enough, int64_t *ready,
                              stki_failure *failure)
{
    *ready = 0;
    for (const record *later = entry; later && *ready < enough; later = later->next) {
        bool reached;
        int64_t lead_ns = -1;
        STKI_TRY(stki_event_query(later->moments[COPY_ENDED], &reached, failure));
        if (reached) {
            STKI_TRY(stki_event_interval(later->moments[COPY_ENDED], entry->moments[REQUESTED],
                                         &lead_ns, failure));
        }
        if (lead_ns < 0) {
            break;
        }
        *ready += later->upload.batches;
    }
    return STK_OK;
}

static stk_status add_fill(const record *entry, int64_t depth, stki_consumer_totals *totals,
                           stki_failure *failure)
{
    int64_t batches = entry->upload.batches;
    int64_t ready;
    STKI_TRY(count_ready(entry, stki_add_capped(depth, batches - 1), &ready, failure));
    for (int64_t taken = 0; taken < batches; taken++) {
        /* Once the first batch has arrived, so has the rest of its upload. */
        int64_t left = (taken > 0 ? stki_max(ready, batches) : ready) - taken;
        totals->fill_sum += (double)stki_min(left, depth) / (double)depth;
    }
    return STK_OK;
}

typedef struct intervals {
    int64_t copy_ns;
    int64_t wait_ns; /* from the request to the arrival */
    int64_t late_ns; /* from the request to the end of the copy */
    int64_t step_ns; /* from the previous arrival to this one */
} intervals;

/* Events tell only intervals. The first copy began as it was queued, which ties them to the clock.
 */
static void trace_record(stki_timeline *timeline, const record *entry, const intervals *measured)
{
    stki_trace *trace = timeline->trace;
    int64_t requested_ns = entry->queued_ns + measured->copy_ns - measured->late_ns;
    if (timeline->collected) {
        int64_t computed_ns = measured->step_ns - measured->wait_ns;
        stki_trace_add(trace, STK_TRACK_DEVICE, "step", timeline->arrived_ns, computed_ns);
        requested_ns = timeline->arrived_ns + computed_ns;
    }
    if (measured->wait_ns > 0) {
        stki_trace_add(trace, STK_TRACK_DEVICE, "wait", requested_ns, measured->wait_ns);
    }
    stki_trace_add(trace, STK_TRACK_STAGER, "upload",
                   requested_ns + measured->late_ns - measured->copy_ns, measured->copy_ns);
    timeline->arrived_ns = requested_ns + measured->wait_ns;
}

static void count_record(stki_timeline *timeline, const record *entry, const intervals *measured)
{
    stki_upload_metrics *metrics = &timeline->metrics;
    stki_consumer *consumer = &metrics->consumer;
    bool is_first = metrics->uploads++ == 0;
    metrics->bytes += (int64_t)entry->upload.bytes;
    metrics->copy_ns += measured->copy_ns;
    /* Copies run in order, so a waiting consumer can only see the one that it waits for. */
    metrics->exposed_ns += stki_clamp(measured->late_ns, 0, measured->copy_ns);
    consumer->totals.batches += entry->upload.batches;
    consumer->totals.samples += entry->upload.samples;
    consumer->totals.span_ns += is_first ? measured->wait_ns : measured->step_ns;
    consumer->totals.wait_ns += measured->wait_ns;
    stki_consumer_add_wait(consumer, measured->wait_ns, is_first);
    /* The steps on the previous upload's batches were timed as one. */
    int64_t steps = is_first ? 0 : timeline->collected->upload.batches;
    for (int64_t step = 0; step < steps; step++) {
        stki_histogram_add(&consumer->steps, (measured->step_ns - measured->wait_ns) / steps);
    }
}

static stk_status add_record(stki_timeline *timeline, const record *entry, int64_t depth,
                             stki_failure *failure)
{
    stki_event *const *at = entry->moments;
    stki_event *previous = timeline->collected ? timeline->collected->moments[ARRIVED] : NULL;
    int64_t copy_ns;
    int64_t wait_ns;
    int64_t late_ns;
    int64_t step_ns;
    STKI_TRY(stki_event_interval(at[COPY_BEGAN], at[COPY_ENDED], &copy_ns, failure));
    STKI_TRY(stki_event_interval(at[REQUESTED], at[ARRIVED], &wait_ns, failure));
    STKI_TRY(stki_event_interval(at[REQUESTED], at[COPY_ENDED], &late_ns, failure));
    STKI_TRY(
        stki_event_interval(previous ? previous : at[REQUESTED], at[ARRIVED], &step_ns, failure));
    /* With several streams, requests may overlap; the same time must not count twice. */
    step_ns = stki_max(step_ns, 0);
    wait_ns = stki_clamp(wait_ns, 0, step_ns);
    const intervals measured = {copy_ns, wait_ns, late_ns, step_ns};
    if (timeline->uncounted > 0) {
        timeline->uncounted--;
    } else {
        STKI_TRY(add_fill(entry, stki_max(depth, 1), &timeline->metrics.consumer.totals, failure));
        count_record(timeline, entry, &measured);
    }
    trace_record(timeline, entry, &measured);
    return STK_OK;
}

static stk_status collect_locked(stki_timeline *timeline, int64_t depth, stki_failure *failure)
{
    for (record *entry; (entry = timeline->oldest) != timeline->undelivered;) {
        /* The copy came before the arrival, but the request may be on another stream. */
        for (int moment = ARRIVED; moment >= REQUESTED; moment--) {
            bool reached;
            STKI_TRY(stki_event_query(entry->moments[moment], &reached, failure));
            if (!reached) {
                return STK_OK;
            }
        }
        STKI_TRY(add_record(timeline, entry, depth, failure));
        timeline->oldest = entry->next;
        if (timeline->collected) {
            timeline->collected->next = timeline->spare;
            timeline->spare = timeline->collected;
        }
        timeline->collected = entry;
    }
    return STK_OK;
}

stk_status stki_timeline_collect(stki_timeline *timeline, int64_t depth,
                                 stki_upload_metrics *metrics, stki_failure *failure)
{
    pthread_mutex_lock(&timeline->lock);
    stk_status status = collect_locked(timeline, depth, failure);
    if (metrics) {
        *metrics = timeline->metrics;
    }
    pthread_mutex_unlock(&timeline->lock);
    return status;
}

void stki_timeline_read(stki_timeline *timeline, stki_consumer_totals *totals)
{
    pthread_mutex_lock(&timeline->lock);
    *totals = timeline->metrics.consumer.totals;
    pthread_mutex_unlock(&timeline->lock);
}

void stki_timeline_reset(stki_timeline *timeline)
{
    pthread_mutex_lock(&timeline->lock);
    timeline->metrics = (stki_upload_metrics){0};
    timeline->uncounted = 0;
    for (const record *entry = timeline->oldest; entry != timeline->undelivered;
         entry = entry->next) {
        timeline->uncounted++;
    }
    pthread_mutex_unlock(&timeline->lock);
}
