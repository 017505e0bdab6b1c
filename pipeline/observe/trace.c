/* Recording a trace, reading it, and saving it in Chrome's format. */
#include "pipeline/observe/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/storage/file.h"
#include "lib/wording/json_values.h"

enum {
    SHORTEST_SPAN_NS = 50 * 1000
};

void stki_trace_span_close(stki_trace *trace, int32_t track, stki_trace_span *span)
{
    if (span->name) {
        stki_trace_add(trace, track, span->name, span->start_ns, span->end_ns - span->start_ns);
    }
    span->name = NULL;
}

void stki_trace_span_extend(stki_trace *trace, int32_t track, stki_trace_span *span,
                            const char *name, int64_t start_ns, int64_t end_ns)
{
    int64_t length_ns = end_ns - start_ns;
    if (!span->name || length_ns >= SHORTEST_SPAN_NS) {
        stki_trace_span_close(trace, track, span);
        *span = (stki_trace_span){name, start_ns, end_ns, length_ns};
    } else if (length_ns > span->longest_ns) {
        *span = (stki_trace_span){name, span->start_ns, end_ns, length_ns};
    } else {
        span->end_ns = end_ns;
    }
}

void stki_trace_read(const stki_trace *trace, stk_trace_fn visit, void *user)
{
    int64_t count = stki_min(atomic_load(&trace->count), trace->capacity);
    for (int64_t index = 0; index < count; index++) {
        const stki_trace_entry *entry = &trace->entries[index];
        stk_trace_event event = {sizeof event, .name = atomic_load(&entry->name)};
        if (event.name) {
            event.track = entry->track;
            event.start = stki_seconds(entry->start_ns - trace->opened_ns);
            event.seconds = event.track == STK_TRACK_COUNTERS ? 0 : stki_seconds(entry->amount);
            event.value = event.track == STK_TRACK_COUNTERS ? (double)entry->amount : 0;
            visit(&event, user);
        }
    }
}

typedef struct chrome_file {
    FILE *stream;
    int64_t first_track;
    int64_t last_track;
    bool has_failed;
} chrome_file;

/* Thread ids start at 1, with the consumer at the top. */
static int32_t thread_id(int64_t track)
{
    return (int32_t)track - STK_TRACK_DEVICE + 1;
}

/* As integers, since "%f" would follow the locale. */
static void put_microseconds(FILE *stream, const char *key, double seconds)
{
    int64_t nanoseconds = stki_max((int64_t)(seconds * (double)STKI_NS_PER_SECOND + 0.5), 0);
    fprintf(stream, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000, nanoseconds % 1000);
}

static void put_event(const stk_trace_event *event, void *user)
{
    chrome_file *file = user;
    fputs("{\"pid\":1,\"name\":", file->stream);
    json_t *name = stki_json_text(event->name);
    file->has_failed |= json_dumpf(name, file->stream, JSON_ENCODE_ANY) != 0;
    json_decref(name);
    put_microseconds(file->stream, "ts", event->start);
    if (event->track == STK_TRACK_COUNTERS) {
        fprintf(file->stream, ",\"ph\":\"C\",\"args\":{\"value\":%" PRId64 "}},\n",
                (int64_t)event->value);
        return;
    }
    put_microseconds(file->stream, "dur", event->seconds);
    fprintf(file->stream, ",\"ph\":\"X\",\"tid\":%d},\n", thread_id(event->track));
    file->first_track = stki_min(file->first_track, event->track);
    file->last_track = stki_max(file->last_track, event->track);
}

/* False with no memory. */
static bool put_trace(const stki_trace *trace, FILE *stream)
{
    chrome_file file = {stream, STK_TRACK_CONSUMER, 0, false};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n", stream);
    stki_trace_read(trace, put_event, &file);
    for (int32_t track = (int32_t)file.first_track; track <= file.last_track; track++) {
        fprintf(stream,
                "{\"pid\":1,\"tid\":%d,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":\"",
                thread_id(track));
        fprintf(stream,
                track >= 0                  ? "worker %d"
                : track == STK_TRACK_STAGER ? "stager"
                : track == STK_TRACK_DEVICE ? "consumer's stream"
                                            : "consumer",
                track);
        fputs("\"}},\n", stream);
    }
    fputs("{\"pid\":1,\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":\"Stoker\"}}\n]}\n",
          stream);
    return !file.has_failed && !ferror(stream);
}

stk_status stki_trace_save(const stki_trace *trace, const char *path, stki_failure *failure)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return stki_fail_memory(failure);
    }
    bool has_failed = !put_trace(trace, stream);
    has_failed |= fclose(stream) != 0 || !text;
    stk_status status =
        has_failed ? stki_fail_memory(failure) : stki_write_file(path, text, size, failure);
    free(text);
    return status;
}
