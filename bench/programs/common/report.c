#include "bench/programs/common/report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/recipe.h"

enum {
    LABEL_WIDTH = 11
};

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

void report_print_source(const data_flags *flags, const stk_dataset *source)
{
    report_print_source_as("source", flags, source);
}

void report_print_source_as(const char *label, const data_flags *flags, const stk_dataset *source)
{
    report_label(label);
    cli_put_escaped(flags->path_count > 0 ? flags->paths[0] : "generated JPEGs in memory", stdout);
    if (flags->path_count > 1) {
        printf(" and %d more", flags->path_count - 1);
    }
    printf(" (%s)\n", report_source_summary(flags, source).text);
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(source, index)); index++) {
        if (report_has_note(flags, note)) {
            report_line("", "%s", note);
        }
    }
}

static void print_rate(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    report_label("rate");
    printf("%s%s samples/s%s, %s per CPU second\n", cli_styled(stdout, STYLE_BOLD),
           cli_count(stki_per_second(stats->samples, stats->seconds)).text,
           cli_styled(stdout, STYLE_PLAIN),
           cli_count(stki_per_second(stats->samples, stats->cpu_seconds)).text);
    if (measured->tokens > 0) {
        report_line("", "%s tokens/s, %s per CPU second",
                    cli_count(stki_per_second(measured->tokens, stats->seconds)).text,
                    cli_count(stki_per_second(measured->tokens, stats->cpu_seconds)).text);
    }
    if (stats->packed_tokens > 0) {
        report_line("", "%.2f%% of the packed rows is padding",
                    100 * (double)stats->padding_tokens / (double)stats->packed_tokens);
    }
    report_line("", "%s%s", stki_say_delivered(stats).text,
                cli_is_interrupted() ? " (interrupted)" : "");
    if (stats->batches > 0) {
        report_line("", "first batch after %s, peak memory %s",
                    cli_duration(measured->first_batch_seconds).text,
                    cli_bytes((double)measured->peak_memory).text);
        report_line("reads", "%s", report_reads(measured).text);
    }
    if (measured->flags->cache > 0) {
        report_line(
            "cache", "%s hits and %s misses; it holds %s of %s%s",
            cli_count((double)stats->cache_hits).text, cli_count((double)stats->cache_misses).text,
            cli_bytes((double)stats->cache_bytes).text, cli_bytes((double)stats->cache_room).text,
            stats->cache_room < measured->flags->cache ? ", all that --memory leaves" : "");
    }
    if (measured->flags->seeks || measured->flags->seek_file) {
        const stk_seek_counts *seeks = &measured->seeks;
        report_line("seek", "%s of %s images took the fast path; the index has %s files in %s%s",
                    cli_count((double)seeks->sought).text,
                    cli_count((double)(seeks->sought + seeks->not_sought)).text,
                    cli_count((double)seeks->entries).text, cli_bytes((double)seeks->bytes).text,
                    seeks->refused > 0 ? ", and is full" : "");
    }
    if (stats->bad_samples > 0) {
        report_line("bad", "%s %s", cli_counted(stats->bad_samples, "sample", "s").text,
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
                    cli_bytes(stki_per_second(stats->upload_bytes, stats->upload_seconds)).text);
    }
    if (stats->batches > 1) {
        report_line("waits", "%s", stki_say_waits(stats).text);
    }
}

static void print_stages(const stk_stats *stats)
{
    double total = stki_busy_seconds(stats);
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
    report_line("advice", "%s", stats->advice);
    stki_sentence prediction = stki_say_prediction(stats);
    if (*prediction.text) {
        report_line("", "%s", prediction.text);
    }
    stki_sentence caution = stki_say_contention(stats);
    if (*caution.text) {
        report_line("caution", "%s", caution.text);
    }
}

void report_print_run(const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    const data_flags *flags = measured->flags;
    report_line("recipe", "%s, for device %s", recipe_name(flags->recipe), measured->device);
    report_line("batches", "%s", *measured->fields ? measured->fields : "none");
    report_line("threads", "%s", stki_say_choice(stats->threads, stats->threads_reason).text);
    report_line("prefetch", "%s", stki_say_choice(stats->prefetch, stats->prefetch_reason).text);
    if (stats->numa_note) {
        report_line("NUMA", "%s", stki_say_numa(stats).text);
    }
    putchar('\n');
    print_rate(measured);
    putchar('\n');
    print_feeding(stats);
    print_stages(stats);
    putchar('\n');
    report_print_verdict(measured);
}
