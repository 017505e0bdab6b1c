#include "lib/wording/sentences.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const double SMALLEST_GAIN = 1.005;
static const double FAIR_CORE_SHARE = 0.75;
/* In less time than this, one slice for another program would look like contention. */
static const double ENOUGH_WORK_SECONDS = 0.25;

stki_sentence stki_say(const char *format, ...)
{
    stki_sentence result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

stki_sentence stki_say_delivered(const stk_stats *stats)
{
    return stki_say("%s in %s, in %s", stki_say_counted(stats->samples, "sample", "s").text,
                    stki_say_counted(stats->batches, "batch", "es").text,
                    stki_say_duration(stats->seconds).text);
}

stki_sentence stki_say_waits(const stk_stats *stats)
{
    if (stats->batches < 2 || stats->longest_wait_seconds == 0) {
        return stki_say("none after the first batch");
    }
    return stki_say("p50 %s, p99 %s, worst %s, after the first batch",
                    stki_say_duration(stats->median_wait_seconds).text,
                    stki_say_duration(stats->p99_wait_seconds).text,
                    stki_say_duration(stats->longest_wait_seconds).text);
}

stki_sentence stki_say_reads(const stk_stats *stats)
{
    if (stats->remote_requests + stats->disk_cache_hits > 0) {
        return stki_say("remote: %s in %lld requests, %lld of them retries; %lld disk cache hits",
                        stki_say_bytes((double)stats->remote_bytes).text,
                        (long long)stats->remote_requests, (long long)stats->remote_retries,
                        (long long)stats->disk_cache_hits);
    }
    if (stats->storage_bytes == 0) {
        return stki_say("cached: nothing had to come from storage");
    }
    return stki_say("cold: %s came from storage (%s/s), the rest from cache",
                    stki_say_bytes((double)stats->storage_bytes).text,
                    stki_say_bytes(stki_per_second(stats->storage_bytes, stats->seconds)).text);
}

stki_sentence stki_say_contention(const stk_stats *stats)
{
    double awake = (stki_busy_seconds(stats) - stats->upload_seconds) * (1 - stats->blocked_share);
    if (stats->threads > stk_cpu_budget() || awake < ENOUGH_WORK_SECONDS ||
        stats->cpu_seconds >= FAIR_CORE_SHARE * awake) {
        return (stki_sentence){""};
    }
    return stki_say("The machine is busy: a worker got only %.0f%% of a core.",
                    100 * stats->cpu_seconds / awake);
}

stki_sentence stki_say_prediction(const stk_stats *stats)
{
    return stats->predicted_gain < SMALLEST_GAIN
               ? (stki_sentence){""}
               : stki_say("Predicted, not measured: %.3gx the rate.", stats->predicted_gain);
}

stki_sentence stki_say_numa(const stk_stats *stats)
{
    return stats->numa_node < 0 ? stki_say("no node: %s", stats->numa_note)
                                : stki_say("node %d for %d of %d threads; %s", stats->numa_node,
                                           stats->numa_threads, stats->threads, stats->numa_note);
}

stki_sentence stki_say_choice(int64_t count, const char *reason)
{
    bool was_set = strcmp(reason, "as set") == 0;
    return stki_say("%s, %s%s", count > 0 ? stki_say_count((double)count).text : "none",
                    was_set ? "as set" : "tuned: ", was_set ? "" : reason);
}

double stki_busy_seconds(const stk_stats *stats)
{
    double total = 0;
    for (int32_t index = 0; index < stats->stage_count; index++) {
        total += stats->stages[index]->busy_seconds;
    }
    return total;
}

void stki_describe_fields(const stk_batch *batch, char text[STKI_FIELDS_TEXT_SIZE])
{
    FILE *stream = fmemopen(text, STKI_FIELDS_TEXT_SIZE - 1, "w");
    if (!stream) {
        return;
    }
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        fprintf(stream, "%s%s %s[", index > 0 ? ", " : "", tensor->name,
                stk_dtype_name(tensor->dtype));
        for (int32_t axis = 0; axis < tensor->ndim; axis++) {
            fprintf(stream, "%s%" PRId64, axis > 0 ? "x" : "", tensor->shape[axis]);
        }
        fputc(']', stream);
    }
    fclose(stream);
}
