/* Statistics from CUDA events. A host's clock cannot give them, since the host runs ahead.
 *
 * Each upload has four timed events: around the copy, and on the consumer's stream before and after
 * it waits for the upload's first batch. Between the last two that stream is idle for want of data.
 * A consumer with no stream gets an idle one of ours, whose events tell when the host got there.
 *
 * Every function that can fail, and closing, needs the device to be current. */
#ifndef STOKER_PIPELINE_STAGING_TIMELINE_H
#define STOKER_PIPELINE_STAGING_TIMELINE_H

#include "lib/device/device.h"
#include "pipeline/exec/staging.h"

typedef struct stki_timeline stki_timeline;

typedef struct stki_upload {
    void *target;
    const void *pinned;
    size_t bytes;
    int64_t batches;
    int64_t samples;
} stki_upload;

/* `*timeline` may be set even on failure: close it then. */
stk_status stki_timeline_open(stki_timeline **opened, stki_trace *trace, stki_failure *failure);
void stki_timeline_close(stki_timeline *timeline);

/* Queues the copy, and times it. */
stk_status stki_timeline_upload(stki_timeline *timeline, stki_stream *stream,
                                const stki_upload *upload, stki_failure *failure);

/* For the consumer: before the host waits for a batch, and after the batch was ordered. */
bool stki_timeline_wants_request(const stki_timeline *timeline);
stk_status stki_timeline_note_request(stki_timeline *timeline, stki_request request,
                                      stki_stream *stream, stki_failure *failure);
stk_status stki_timeline_note_arrival(stki_timeline *timeline, stki_request request,
                                      stki_stream *stream, stki_failure *failure);

stk_status stki_timeline_note_release(stki_timeline *timeline, stki_stream *stream,
                                      stki_failure *failure);

/* Adds up the uploads whose events were all reached, without waiting. Sets `*metrics`, which may be
 * NULL, also on failure. */
stk_status stki_timeline_collect(stki_timeline *timeline, int64_t depth,
                                 stki_upload_metrics *metrics, stki_failure *failure);

/* From what was collected so far. */
void stki_timeline_read(stki_timeline *timeline, stki_consumer_totals *totals);

/* Counts from the next upload that is delivered. */
void stki_timeline_reset(stki_timeline *timeline);

#endif
