/* Figures put into words, for the terminal and for a page alike. */
#include <stdarg.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"

static const double SMALLEST_GAIN = 1.005;
static const double FAIR_CORE_SHARE = 0.75;
/* In less time than this, one slice for another program would look like contention. */
static const double ENOUGH_WORK_SECONDS = 0.25;

report_text report_say(const char *format, ...)
{
    report_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

const char *report_format(const data_flags *flags, const stk_dataset *source)
{
    return flags->path_count > 0 ? stk_ds_format(source) : "synthetic";
}

report_text report_source_summary(const data_flags *flags, const stk_dataset *source)
{
    int64_t length = stk_ds_length(source);
    const stk_classes *classes = stk_ds_classes(source);
    return report_say("%s, %s%s%s", report_format(flags, source),
                      length >= 0 ? cli_counted(length, "record", "s").text : "a stream",
                      classes ? ", " : "",
                      classes ? cli_counted(stk_classes_count(classes), "class", "es").text : "");
}

bool report_has_note(const data_flags *flags, const char *note)
{
    return !(flags->channel_order == ORDER_RGB && strstr(note, "BGR"));
}

report_text report_delivered(const stk_stats *stats)
{
    return report_say("%s in %s, in %s", cli_counted(stats->samples, "sample", "s").text,
                      cli_counted(stats->batches, "batch", "es").text,
                      cli_duration(stats->seconds).text);
}

report_text report_waits(const stk_stats *stats)
{
    if (stats->batches < 2 || stats->longest_wait_seconds == 0) {
        return report_say("none after the first batch");
    }
    return report_say("p50 %s, p99 %s, worst %s, after the first batch",
                      cli_duration(stats->median_wait_seconds).text,
                      cli_duration(stats->p99_wait_seconds).text,
                      cli_duration(stats->longest_wait_seconds).text);
}

report_text report_reads(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    if (measured->flags->path_count == 0) {
        return report_say("none: the data is in memory");
    }
    if (recipe_reads_once(measured->flags)) {
        return report_say("from a pipe");
    }
    if (stats->storage_bytes == 0) {
        return report_say("cached: nothing had to come from storage");
    }
    return report_say("cold: %s came from storage (%s/s), the rest from cache",
                      cli_bytes((double)stats->storage_bytes).text,
                      cli_bytes(per_second(stats->storage_bytes, stats->seconds)).text);
}

report_text report_contention(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    double awake =
        (report_busy_seconds(stats) - stats->upload_seconds) * (1 - stats->blocked_share);
    if (stats->threads > stk_cpu_budget() || awake < ENOUGH_WORK_SECONDS ||
        measured->load_cpu_seconds >= FAIR_CORE_SHARE * awake) {
        return (report_text){""};
    }
    return report_say("The machine is busy: a worker got only %.0f%% of a core.",
                      100 * measured->load_cpu_seconds / awake);
}

report_text report_prediction(const stk_stats *stats)
{
    return stats->predicted_gain < SMALLEST_GAIN
               ? (report_text){""}
               : report_say("Predicted, not measured: %.3gx the rate.", stats->predicted_gain);
}

report_text report_choice(int64_t count, bool was_set, const char *reason)
{
    return report_say("%s, %s%s", count > 0 ? cli_count((double)count).text : "none",
                      was_set ? "as set" : "tuned: ", was_set ? "" : reason);
}

double report_busy_seconds(const stk_stats *stats)
{
    double total = 0;
    for (int32_t index = 0; index < stats->stage_count; index++) {
        total += stats->stages[index]->busy_seconds;
    }
    return total;
}
