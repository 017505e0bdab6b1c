/* A timeline of what an iterator's threads did. Set `trace_events` in stk_iter_opts to record one.
 * Any thread may read it until the iterator is closed. */
#ifndef STOKER_TRACE_H
#define STOKER_TRACE_H

#include <stoker/iter.h>

STK_BEGIN_DECLS

/** Tracks from 0 up are workers, whose spans are named after stages. */
enum {
    /** Not spans but values: "queue" (batches that are ready), "threads" and "prefetch". */
    STK_TRACK_COUNTERS = -4,
    /** "wait" and "step" on the consumer's CUDA stream, by its events. Only on a device. */
    STK_TRACK_DEVICE = -3,
    /** "wait" and "step", as the host sees them. On a device, its waits may be back-pressure. */
    STK_TRACK_CONSUMER = -2,
    /** "upload", by CUDA's events. */
    STK_TRACK_STAGER = -1
};

typedef struct stk_trace_event {
    size_t struct_size;
    const char *name; /**< lasts until the iterator is closed */
    double start;     /**< seconds since opening */
    double seconds;   /**< of a span */
    double value;     /**< of a counter */
    int64_t track;
} stk_trace_event;

typedef void (*stk_trace_fn)(const stk_trace_event *event, void *user);

/** Calls `visit` for each event so far. Those of one track come in order of time. */
STK_API void stk_iter_read_trace(stk_iter *iter, stk_trace_fn visit, void *user);

/** Writes the events so far atomically, in the Chrome format that Perfetto opens. A failure sets
 *  `*error`, unless `error` is NULL; free it with stk_error_free(). */
STK_API STK_USE stk_status stk_iter_save_trace(stk_iter *iter, const char *path, stk_error **error);

STK_END_DECLS
#endif
