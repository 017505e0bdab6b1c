#include "bench/pipebench/report.h"

#include <math.h>
#include <string.h>

#include "bench/cli/recipe.h"
#include "bench/cli/terminal.h"

static const char *format_of(const bench_job *job)
{
    return job->data.path_count > 0 ? stk_ds_format(job->source) : "synthetic";
}

/* The library's note on the stored channel order no longer holds once a flag overrides that. */
static bool is_overridden(const bench_job *job, const char *note)
{
    return job->data.channel_order == ORDER_RGB && strstr(note, "BGR");
}

void report_label(const char *label)
{
    printf("%s%-11s%s", cli_styled(stdout, STYLE_DIM), label, cli_styled(stdout, STYLE_PLAIN));
}

void report_print_source(const bench_job *job)
{
    report_label("source");
    cli_put_escaped(job->data.path_count > 0 ? job->data.paths[0] : "generated JPEGs in memory",
                    stdout);
    if (job->data.path_count > 1) {
        printf(" and %d more", job->data.path_count - 1);
    }
    int64_t length = stk_ds_length(job->source);
    printf(" (%s, %s%s", format_of(job), length >= 0 ? cli_count((double)length).text : "a stream",
           length >= 0 ? " records" : "");
    if (stk_ds_classes(job->source)) {
        printf(", %s classes",
               cli_count((double)stk_classes_count(stk_ds_classes(job->source))).text);
    }
    puts(")");
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(job->source, index)); index++) {
        if (!is_overridden(job, note)) {
            report_label("");
            cli_put_escaped(note, stdout);
            putchar('\n');
        }
    }
}

void report_json_source(const bench_job *job, json_writer *json)
{
    json_string(json, "format", format_of(job));
    json_open(json, "notes", '[');
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(job->source, index)); index++) {
        if (!is_overridden(job, note)) {
            json_string(json, NULL, note);
        }
    }
    json_close(json, ']');
}

static double rate(int64_t count, double seconds)
{
    return seconds > 0 ? (double)count / seconds : 0;
}

static void print_share(const char *label, double share, const char *meaning)
{
    report_label(label);
    printf("%s %3.0f%%  %s\n", cli_bar(share).text, 100 * share, meaning);
}

static void print_stages(const stk_stats *stats)
{
    double total = 0;
    for (int32_t index = 0; index < stats->stage_count; index++) {
        total += stats->stages[index]->busy_seconds;
    }
    for (int32_t index = 0; index < stats->stage_count && total > 0; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        if (stage->samples > 0) {
            char meaning[64];
            snprintf(meaning, sizeof meaning, "of the work, %s a sample",
                     cli_duration(stage->busy_seconds / (double)stage->samples).text);
            print_share(stage->name, stage->busy_seconds / total, meaning);
        }
    }
}

void report_print(const bench_job *job, const measurement *measured)
{
    const stk_stats *stats = measured->stats;
    report_print_source(job);
    report_label("batches");
    printf("%s recipe: %s\n", recipe_name(job->data.recipe),
           *measured->fields ? measured->fields : "none");
    report_label("loader");
    printf("%d thread%s, prefetch %lld, device %s\n\n", stats->threads,
           stats->threads == 1 ? "" : "s", (long long)stats->prefetch,
           consumer_device(job->consumer));

    report_label("rate");
    printf("%s%s samples/s%s, %s per CPU second\n", cli_styled(stdout, STYLE_BOLD),
           cli_count(rate(stats->samples, stats->seconds)).text, cli_styled(stdout, STYLE_PLAIN),
           cli_count(rate(stats->samples, measured->load_cpu_seconds)).text);
    report_label("");
    printf("%s samples in %s batches, in %s%s\n", cli_count((double)stats->samples).text,
           cli_count((double)stats->batches).text, cli_duration(stats->seconds).text,
           cli_is_interrupted() ? " (interrupted)" : "");
    if (stats->batches > 0) {
        report_label("");
        printf("first batch after %s, peak memory %s\n",
               cli_duration(measured->first_batch_seconds).text,
               cli_bytes((double)measured->peak_memory).text);
    }
    if (stats->bad_samples > 0) {
        report_label("bad");
        printf("%s samples %s\n", cli_count((double)stats->bad_samples).text,
               job->data.on_bad == STK_BAD_SKIP ? "skipped" : "replaced");
    }
    if (job->digest) {
        report_label("digest");
        puts(measured->digest);
    }
    putchar('\n');
    print_share("queue fill", stats->queue_fill, "of the prefetch depth was ready when asked for");
    print_share("stall", stats->stall, "of the time, the consumer waited for data");
    print_share("overlap", stats->overlap, "of the loading ran beside the consumer's work");
    if (stats->uploads > 0) {
        print_share("copies", stats->copy_overlap, "of the upload time ran beside its work");
        report_label("");
        printf("%s uploads of %s, at %s/s\n", cli_count((double)stats->uploads).text,
               cli_bytes((double)stats->upload_bytes / (double)stats->uploads).text,
               cli_bytes(rate(stats->upload_bytes, stats->upload_seconds)).text);
    }
    putchar('\n');
    print_stages(stats);
    putchar('\n');
    report_label("bottleneck");
    printf("%s%s%s\n", cli_styled(stdout, STYLE_BOLD), stats->bottleneck,
           cli_styled(stdout, STYLE_PLAIN));
}

static void json_stages(json_writer *json, const stk_stats *stats)
{
    json_open(json, "stages", '[');
    for (int32_t index = 0; index < stats->stage_count; index++) {
        json_open(json, NULL, '{');
        json_string(json, "name", stats->stages[index]->name);
        json_number(json, "busy_s", stats->stages[index]->busy_seconds);
        json_integer(json, "samples", stats->stages[index]->samples);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void report_json(const bench_job *job, const measurement *measured)
{
    const stk_stats *stats = measured->stats;
    json_writer writer = {.stream = stdout};
    json_writer *json = &writer;
    json_open(json, NULL, '{');
    report_json_source(job, json);
    json_string(json, "recipe", recipe_name(job->data.recipe));
    json_integer(json, "samples", stats->samples);
    json_integer(json, "batches", stats->batches);
    json_number(json, "seconds", stats->seconds);
    json_number(json, "samples_per_s", rate(stats->samples, stats->seconds));
    json_number(json, "cpu_s", measured->cpu_seconds);
    json_number(json, "load_cpu_s", measured->load_cpu_seconds);
    json_number(json, "first_batch_s", measured->first_batch_seconds);
    json_integer(json, "peak_rss_bytes", measured->peak_memory);
    json_integer(json, "threads", stats->threads);
    json_integer(json, "prefetch", stats->prefetch);
    json_string(json, "device", consumer_device(job->consumer));
    json_number(json, "queue_fill", stats->queue_fill);
    json_number(json, "stall", stats->stall);
    json_number(json, "steady_stall", stats->steady_stall);
    json_number(json, "overlap", stats->overlap);
    json_number(json, "copy_overlap", stats->uploads > 0 ? stats->copy_overlap : NAN);
    json_integer(json, "uploads", stats->uploads);
    json_integer(json, "upload_bytes", stats->upload_bytes);
    json_number(json, "upload_bytes_per_s",
                stats->uploads > 0 ? rate(stats->upload_bytes, stats->upload_seconds) : NAN);
    json_string(json, "bottleneck", stats->bottleneck);
    json_stages(json, stats);
    json_integer(json, "copied_bytes", stats->copied_bytes);
    json_integer(json, "bad_samples", stats->bad_samples);
    json_string(json, "digest", job->digest ? measured->digest : NULL);
    json_boolean(json, "interrupted", cli_is_interrupted());
    json_close(json, '}');
}
