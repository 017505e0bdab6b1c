#include "bench/cli/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cli/recipe.h"

enum {
    LABEL_WIDTH = 11
};

static const double SMALLEST_GAIN = 1.005;

void report_label(const char *label)
{
    fputs(cli_styled(stdout, STYLE_DIM), stdout);
    int width = cli_put_escaped(label, stdout);
    printf("%s%*s", cli_styled(stdout, STYLE_PLAIN), width < LABEL_WIDTH ? LABEL_WIDTH - width : 1,
           "");
}

void report_line(const char *label, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    char *rest = cli_need(length < 0 ? NULL : text);
    size_t room = (size_t)(cli_columns() - LABEL_WIDTH);
    for (; rest; label = "") {
        char *line = rest;
        /* A word that is too long, such as a path, stays whole. */
        char *gap = strlen(line) > room ? memrchr(line, ' ', room + 1) : NULL;
        gap = gap || strlen(line) <= room ? gap : strchr(line, ' ');
        rest = gap ? gap + 1 : NULL;
        if (gap) {
            *gap = '\0';
        }
        report_label(label);
        cli_put_escaped(line, stdout);
        putchar('\n');
    }
    free(text);
}

const char *report_format(const data_flags *flags, const stk_dataset *source)
{
    return flags->path_count > 0 ? stk_ds_format(source) : "synthetic";
}

bool report_has_note(const data_flags *flags, const char *note)
{
    return !(flags->channel_order == ORDER_RGB && strstr(note, "BGR"));
}

void report_print_source(const data_flags *flags, const stk_dataset *source)
{
    report_label("source");
    cli_put_escaped(flags->path_count > 0 ? flags->paths[0] : "generated JPEGs in memory", stdout);
    if (flags->path_count > 1) {
        printf(" and %d more", flags->path_count - 1);
    }
    int64_t length = stk_ds_length(source);
    printf(" (%s, %s%s", report_format(flags, source),
           length >= 0 ? cli_count((double)length).text : "a stream",
           length >= 0 ? " records" : "");
    if (stk_ds_classes(source)) {
        printf(", %s classes", cli_count((double)stk_classes_count(stk_ds_classes(source))).text);
    }
    puts(")");
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(source, index)); index++) {
        if (report_has_note(flags, note)) {
            report_line("", "%s", note);
        }
    }
}

report_text report_reads(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    report_text result = {"cached: nothing had to come from storage"};
    if (measured->flags->path_count == 0) {
        result = (report_text){"none: the data is in memory"};
    } else if (recipe_reads_once(measured->flags)) {
        result = (report_text){"from a pipe"};
    } else if (stats->storage_bytes > 0) {
        snprintf(result.text, sizeof result.text,
                 "cold: %s came from storage (%s/s), any more from cache",
                 cli_bytes((double)stats->storage_bytes).text,
                 cli_bytes(per_second(stats->storage_bytes, stats->seconds)).text);
    }
    return result;
}

report_text report_prediction(const stk_stats *stats)
{
    report_text result = {""};
    if (stats->predicted_gain >= SMALLEST_GAIN) {
        snprintf(result.text, sizeof result.text, "Predicted, not measured: %.3gx the rate.",
                 stats->predicted_gain);
    }
    return result;
}

report_text report_choice(int64_t count, bool was_set, const char *reason)
{
    report_text result;
    snprintf(result.text, sizeof result.text, "%s, %s%s",
             count > 0 ? cli_count((double)count).text : "none",
             was_set ? "as set" : "tuned: ", was_set ? "" : reason);
    return result;
}

static void print_rate(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    report_label("rate");
    printf("%s%s samples/s%s, %s per CPU second\n", cli_styled(stdout, STYLE_BOLD),
           cli_count(per_second(stats->samples, stats->seconds)).text,
           cli_styled(stdout, STYLE_PLAIN),
           cli_count(per_second(stats->samples, measured->load_cpu_seconds)).text);
    report_line("", "%s sample%s in %s batch%s, in %s%s", cli_count((double)stats->samples).text,
                stats->samples == 1 ? "" : "s", cli_count((double)stats->batches).text,
                stats->batches == 1 ? "" : "es", cli_duration(stats->seconds).text,
                cli_is_interrupted() ? " (interrupted)" : "");
    if (stats->batches > 0) {
        report_line("", "first batch after %s, peak memory %s",
                    cli_duration(measured->first_batch_seconds).text,
                    cli_bytes((double)measured->peak_memory).text);
        report_line("reads", "%s", report_reads(measured).text);
    }
    if (stats->bad_samples > 0) {
        report_line("bad", "%s samples %s", cli_count((double)stats->bad_samples).text,
                    measured->flags->on_bad == STK_BAD_SKIP ? "skipped" : "replaced");
    }
    if (*measured->digest) {
        report_line("digest", "%s", measured->digest);
    }
}

static void print_share(const char *label, double share, const char *meaning)
{
    report_label(label);
    printf("%s %3.0f%%  %s\n", cli_bar(share).text, 100 * share, meaning);
}

static void print_feeding(const stk_stats *stats)
{
    print_share("queue fill", stats->queue_fill, "of the prefetch depth was ready when asked");
    print_share("stall", stats->stall, "of the time, the consumer waited for data");
    print_share("overlap", stats->overlap, "of the loading ran beside the consumer");
    if (stats->uploads > 0) {
        print_share("copies", stats->copy_overlap, "of the upload time ran beside it");
        report_line("", "%s uploads of %s, at %s/s", cli_count((double)stats->uploads).text,
                    cli_bytes((double)stats->upload_bytes / (double)stats->uploads).text,
                    cli_bytes(per_second(stats->upload_bytes, stats->upload_seconds)).text);
    }
    if (stats->batches > 1 && stats->longest_wait_seconds > 0) {
        report_line("waits", "p50 %s, p99 %s, worst %s, for each batch after the first",
                    cli_duration(stats->median_wait_seconds).text,
                    cli_duration(stats->p99_wait_seconds).text,
                    cli_duration(stats->longest_wait_seconds).text);
    } else if (stats->batches > 1) {
        report_line("waits", "none after the first batch");
    }
}

static void print_stages(const stk_stats *stats)
{
    double total = 0;
    for (int32_t index = 0; index < stats->stage_count; index++) {
        total += stats->stages[index]->busy_seconds;
    }
    if (total <= 0) {
        return;
    }
    putchar('\n');
    report_label("stage");
    printf("%s%-25s %10s  %s%s\n", cli_styled(stdout, STYLE_DIM), "share of the work", "a sample",
           "alone, it could sustain", cli_styled(stdout, STYLE_PLAIN));
    for (int32_t index = 0; index < stats->stage_count; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        if (stage->samples > 0) {
            double share = stage->busy_seconds / total;
            report_label(stage->name);
            printf("%s %3.0f%% %10s  %13s samples/s\n", cli_bar(share).text, 100 * share,
                   cli_duration(stage->busy_seconds / (double)stage->samples).text,
                   cli_count(stage->rate).text);
        }
    }
}

void report_print_verdict(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    report_label("bottleneck");
    fputs(cli_styled(stdout, STYLE_BOLD), stdout);
    cli_put_escaped(stats->batches > 0 ? stats->bottleneck : "unknown", stdout);
    puts(cli_styled(stdout, STYLE_PLAIN));
    report_line("verdict", "%s", stats->verdict);
    report_text prediction = report_prediction(stats);
    report_line("advice", "%s%s%s", stats->advice, *prediction.text ? " " : "", prediction.text);
}

void report_print_run(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    const data_flags *flags = measured->flags;
    report_line("recipe", "%s, for device %s", recipe_name(flags->recipe), measured->device);
    report_line("batches", "%s", *measured->fields ? measured->fields : "none");
    report_line("threads", "%s",
                report_choice(stats->threads, flags->threads != 0, stats->threads_reason).text);
    report_line("prefetch", "%s",
                report_choice(stats->prefetch, flags->prefetch != 0, stats->prefetch_reason).text);
    putchar('\n');
    print_rate(measured);
    putchar('\n');
    print_feeding(stats);
    print_stages(stats);
    putchar('\n');
    report_print_verdict(measured);
}
