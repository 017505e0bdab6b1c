/* A record of what each thread did. Any thread adds to it, with no lock; once full, it stops. */
#ifndef STOKER_PIPELINE_OBSERVE_TRACE_H
#define STOKER_PIPELINE_OBSERVE_TRACE_H

#include <stdatomic.h>
#include <stdbool.h>

#include <stoker/trace.h>

#include "lib/base/error.h"

typedef struct stki_trace_entry {
    _Atomic(const char *) name; /* set last */
    int64_t start_ns;
    int64_t amount; /* a span's nanoseconds, or a counter's value */
    int32_t track;
} stki_trace_entry;

typedef struct stki_trace {
    stki_trace_entry *entries; /* NULL if tracing is off */
    int64_t capacity;
    int64_t opened_ns;
    atomic_llong count; /* can pass the capacity */
} stki_trace;

/* `name` must last as long as the iterator. */
static inline void stki_trace_add(stki_trace *trace, int32_t track, const char *name,
                                  int64_t start_ns, int64_t amount)
{
    int64_t place =
        trace->entries ? atomic_fetch_add_explicit(&trace->count, 1, memory_order_relaxed) : 0;
    if (trace->entries && place < trace->capacity) {
        stki_trace_entry *entry = &trace->entries[place];
        entry->start_ns = start_ns;
        entry->amount = amount;
        entry->track = track;
        atomic_store_explicit(&entry->name, name, memory_order_release);
    }
}

void stki_trace_read(const stki_trace *trace, stk_trace_fn visit, void *user);
stk_status stki_trace_save(const stki_trace *trace, const char *path, stki_failure *failure);

/* One thread's span that is still open. Steps too short to see join it, under the name of the
 * longest, so that tiny samples do not flood the trace. */
typedef struct stki_trace_span {
    const char *name; /* NULL if none is open */
    int64_t start_ns;
    int64_t end_ns;
    int64_t longest_ns;
} stki_trace_span;

void stki_trace_span_extend(stki_trace *trace, int32_t track, stki_trace_span *span,
                            const char *name, int64_t start_ns, int64_t end_ns);
void stki_trace_span_close(stki_trace *trace, int32_t track, stki_trace_span *span);

#endif
