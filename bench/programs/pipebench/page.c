#include "bench/programs/pipebench/page.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/pipebench/charts.h"
#include "bench/programs/pipebench/html.h"

static const char *source_name(const bench_job *job)
{
    return job->data.path_count > 0 ? job->data.paths[0] : "generated JPEGs";
}

static void put_verdict(FILE *page, const bench_job *job, const cli_measurement *measured,
                        bool is_tuned)
{
    const stk_stats *stats = measured->stats;
    fprintf(page, "<p class=note>pipebench %s &middot; ", is_tuned ? "tune" : "run");
    html_text(page, source_name(job));
    fprintf(page,
            " &middot; %s recipe &middot; batches of %" PRId64 " &middot; %s &middot; %s%s</p>\n",
            recipe_name(job->data.recipe), job->data.batch,
            job->step_ms > 0 ? report_say("step %s", cli_duration(job->step_ms / 1000).text).text
                             : "no step",
            consumer_device(job->consumer), cli_is_interrupted() ? " &middot; interrupted" : "");
    fputs("<h1>", page);
    if (stats->batches == 0) {
        fputs("No batch was delivered", page);
    } else if (strcmp(stats->bottleneck, "consumer") == 0) {
        fputs("The loader keeps up", page);
    } else {
        fputs("Bottleneck: ", page);
        html_text(page, stats->bottleneck);
    }
    fputs("</h1>\n", page);
    html_element(page, "p", stats->verdict);
    fputs("<p><b>", page);
    html_text(page, stats->advice);
    fprintf(page, "</b> %s</p>\n", report_prediction(stats).text);
    report_text caution = report_contention(measured);
    if (*caution.text) {
        html_element(page, "p class=note", caution.text);
    }
}

static void put_tile(FILE *page, const char *figure, const char *meaning)
{
    fprintf(page, "<div><b>%s</b><small>%s</small></div>\n", figure, meaning);
}

static void put_share_tile(FILE *page, double share, const char *meaning)
{
    const double small = 0.0995;
    put_tile(page, report_say("%.*f%%", share < small, 100 * share).text, meaning);
}

static void put_tiles(FILE *page, const stk_stats *stats, const tuning *tuned)
{
    fputs("<div class=tiles>\n", page);
    double rate = tuned ? tuned->winner->outcome.rate : per_second(stats->samples, stats->seconds);
    put_tile(page, cli_count(rate).text, "samples a second");
    put_share_tile(page, stats->batches > 1 ? stats->steady_stall : stats->stall,
                   stats->batches > 1 ? "stall, once under way" : "stall");
    put_share_tile(page, stats->queue_fill, "queue fill, when asked");
    put_share_tile(page, stats->overlap, "of loading overlapped");
    if (stats->uploads > 0) {
        put_share_tile(page, stats->copy_overlap, "of copying overlapped");
    }
    fputs("</div>\n", page);
}

static void put_cell(FILE *page, const tuning *tuned, const cell *tried)
{
    if (!tried) {
        fputs("<td><small>not tried</small></td>", page);
        return;
    }
    const char *class = !tuned->grid.has_step                ? "tried"
                        : search_is_fed(&tuned->grid, tried) ? "fed"
                                                             : "poor";
    fprintf(page, "<td class=\"%s%s\">%s/s<small>stall %.1f%%</small></td>", class,
            tried == tuned->pick ? " pick" : "", cli_count(tried->outcome.rate).text,
            100 * tried->outcome.stall);
}

static void put_grid(FILE *page, const tuning *tuned)
{
    const search *grid = &tuned->grid;
    fputs("<table class=grid>\n<tr><th></th>", page);
    for (setting at = {0}; (at.prefetch = search_values_after(grid, at).prefetch);) {
        fprintf(page, "<th>prefetch %" PRId64 "</th>", at.prefetch);
    }
    for (setting at = {0}; (at.threads = search_values_after(grid, at).threads);) {
        fprintf(page, "</tr>\n<tr><th>%" PRId64 " thread%s</th>", at.threads,
                at.threads == 1 ? "" : "s");
        while ((at.prefetch = search_values_after(grid, at).prefetch)) {
            put_cell(page, tuned, search_find(grid, at));
        }
    }
    fputs("</tr>\n</table>\n", page);
}

static void put_tuning(FILE *page, const bench_job *job, const tuning *tuned)
{
    fprintf(page,
            "<section id=tuning><h2>Tuning grid</h2>\n<p class=note>The goal is %s.</p>\n"
            "<div class=split><div>\n",
            tuning_goal(job).text);
    put_grid(page, tuned);
    fputs("</div><div>\n", page);
    html_element(page, "code", tuning_flags(tuned).text);
    html_element(page, "code", tuning_code(tuned).text);
    fprintf(page, "<p>%s %s</p>\n<p>%s</p>\n</div></div></section>\n", tuning_reason(tuned).text,
            tuning_confirmation(tuned).text, tuning_overlap(tuned).text);
}

static void put_timeline(FILE *page, const stk_stats *stats, const timeline *drawn,
                         const tuning *tuned)
{
    fprintf(page,
            "<section id=timeline><h2>Load, copy and compute</h2>\n"
            "<p class=note>%s of the run, from %s on. %s</p>\n",
            cli_duration(drawn->window_seconds).text, cli_duration(drawn->window_start).text,
            stats->uploads > 0 ? "The copies and the device's steps are timed by CUDA events."
                               : "Batches stay in host memory, so nothing is copied.");
    const trial *serial = tuned ? tuned->no_prefetch : NULL;
    if (serial && serial->timeline) {
        fprintf(page, "<h3>With prefetch %" PRId64 "</h3>\n", tuned->pick->setting.prefetch);
    }
    chart_lanes(page, drawn, stats);
    if (serial && serial->timeline) {
        fputs("<h3>With no prefetch</h3>\n", page);
        chart_lanes(page, serial->timeline, serial->measured.stats);
    }
    chart_lanes_key(page, stats);
    fprintf(page, "</section>\n<section id=queue><h2>Queue fill over time</h2>\n%s",
            stats->dropped_trace_events > 0
                ? "<p class=note>The trace filled up, so this is only the start of the run.</p>\n"
            : stats->uploads > 0 ? "<p class=note>The queue is as the host sees it, and the host "
                                   "runs ahead; the waits are the "
                                   "device's.</p>\n"
                                 : "");
    chart_queue(page, drawn);
    fputs("</section>\n", page);
}

static void put_stages(FILE *page, const stk_stats *stats)
{
    double total = report_busy_seconds(stats);
    fputs("<section id=stages><h2>Time per stage</h2>\n<div class=scroll><table>\n"
          "<tr><th></th><th class=wide></th><th>of the work</th><th>a sample</th>"
          "<th>alone, it could sustain</th></tr>\n",
          page);
    for (int32_t index = 0; index < stats->stage_count && total > 0; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        if (stage->samples > 0) {
            double per_cent = 100 * stage->busy_seconds / total;
            fputs("<tr>", page);
            html_element(page, "td", stage->name);
            fprintf(page,
                    "<td><div class=\"bar k%d\" style=\"width:%.1f%%\"></div></td><td>%.0f%%</td>"
                    "<td>%s</td><td>%s samples/s</td></tr>\n",
                    timeline_stage_kind(stats, stage->name), per_cent, per_cent,
                    cli_duration(stage->busy_seconds / (double)stage->samples).text,
                    cli_count(stage->rate).text);
        }
    }
    fputs("</table></div></section>\n", page);
}

static void put_detail(FILE *page, const char *label, const char *text)
{
    html_element(page, "dt", label);
    html_element(page, "dd", text);
}

static void put_source(FILE *page, const bench_job *job)
{
    const data_flags *flags = &job->data;
    put_detail(page, "source", source_name(job));
    if (flags->path_count > 1) {
        fprintf(page, "<dd>and %d more</dd>\n", flags->path_count - 1);
    }
    html_element(page, "dd", report_source_summary(flags, job->source).text);
    const char *note;
    for (int64_t index = 0; (note = stk_ds_note(job->source, index)); index++) {
        if (report_has_note(flags, note)) {
            html_element(page, "dd", note);
        }
    }
}

static void put_details(FILE *page, const bench_job *job, const cli_measurement *measured)
{
    const stk_stats *stats = measured->stats;
    const data_flags *flags = measured->flags;
    fputs("<section id=details><h2>The run</h2>\n<dl>\n", page);
    put_source(page, job);
    put_detail(page, "batches", *measured->fields ? measured->fields : "none");
    put_detail(page, "threads",
               report_choice(stats->threads, flags->threads != 0, stats->threads_reason).text);
    put_detail(page, "prefetch",
               report_choice(stats->prefetch, flags->prefetch != 0, stats->prefetch_reason).text);
    put_detail(page, "delivered", report_delivered(stats).text);
    put_detail(page, "waits", report_waits(stats).text);
    put_detail(page, "reads", report_reads(measured).text);
    put_detail(page, "bad samples", cli_count((double)stats->bad_samples).text);
    put_detail(page, "memory",
               report_say("%s of buffers; the process peaked at %s",
                          cli_bytes((double)stats->buffer_bytes).text,
                          cli_bytes((double)measured->peak_memory).text)
                   .text);
    put_detail(page, "measured with",
               report_say("Stoker %s, on %d core%s", stk_version(), stk_cpu_budget(),
                          stk_cpu_budget() == 1 ? "" : "s")
                   .text);
    fputs("</dl></section>\n", page);
}

int page_write(const bench_job *job, const cli_measurement *measured, const timeline *drawn,
               const tuning *tuned)
{
    cli_output output;
    if (cli_output_open(&output, job->report) != 0) {
        return EXIT_FAILURE;
    }
    FILE *page = output.stream;
    html_begin(page, report_say("pipebench: %s", source_name(job)).text);
    put_verdict(page, job, measured, tuned != NULL);
    put_tiles(page, measured->stats, tuned);
    if (tuned) {
        put_tuning(page, job, tuned);
    }
    if (drawn) {
        put_timeline(page, measured->stats, drawn, tuned);
    }
    put_stages(page, measured->stats);
    put_details(page, job, measured);
    html_end(page);
    return cli_output_close(&output);
}
