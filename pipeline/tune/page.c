/* A run, and the search that led to it, as one HTML page. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/c_locale.h"
#include "lib/base/options.h"
#include "lib/storage/file.h"
#include "pipeline/tune/charts.h"
#include "pipeline/tune/html.h"
#include "pipeline/tune/tuning.h"

static void put_verdict(FILE *page, const stk_stats *stats)
{
    fputs("<h1>", page);
    if (stats->batches == 0) {
        fputs("No batch was delivered", page);
    } else if (strcmp(stats->bottleneck, "consumer") == 0) {
        fputs("The loader keeps up", page);
    } else {
        fputs("Bottleneck: ", page);
        stki_html_text(page, stats->bottleneck);
    }
    fputs("</h1>\n", page);
    stki_html_element(page, "p", stats->verdict);
    fputs("<p><b>", page);
    stki_html_text(page, stats->advice);
    fprintf(page, "</b> %s</p>\n", stki_say_prediction(stats).text);
    stki_sentence caution = stki_say_contention(stats);
    if (*caution.text) {
        stki_html_element(page, "p class=note", caution.text);
    }
}

static void put_tile(FILE *page, const char *figure, const char *meaning)
{
    fprintf(page, "<div><b>%s</b><small>%s</small></div>\n", figure, meaning);
}

static void put_share_tile(FILE *page, double share, const char *meaning)
{
    const double small = 0.0995;
    put_tile(page, stki_say("%.*f%%", share < small, 100 * share).text, meaning);
}

static void put_tiles(FILE *page, const stk_stats *stats, const tuning *tuned)
{
    fputs("<div class=tiles>\n", page);
    double rate =
        tuned ? tuned->winner->outcome.rate : stki_per_second(stats->samples, stats->seconds);
    put_tile(page, stki_say_count(rate).text, "samples a second");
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
    const char *class = !tuned->grid.has_step                     ? "tried"
                        : stki_search_is_fed(&tuned->grid, tried) ? "fed"
                                                                  : "poor";
    fprintf(page, "<td class=\"%s%s\">%s/s<small>stall %.1f%%</small></td>", class,
            tried == tuned->pick ? " pick" : "", stki_say_count(tried->outcome.rate).text,
            100 * tried->outcome.stall);
}

static void put_grid(FILE *page, const tuning *tuned)
{
    const search *grid = &tuned->grid;
    fputs("<table class=grid>\n<tr><th></th>", page);
    for (setting at = {0}; (at.prefetch = stki_search_values_after(grid, at).prefetch);) {
        fprintf(page, "<th>prefetch %" PRId64 "</th>", at.prefetch);
    }
    for (setting at = {0}; (at.threads = stki_search_values_after(grid, at).threads);) {
        fprintf(page, "</tr>\n<tr><th>%" PRId64 " thread%s</th>", at.threads,
                at.threads == 1 ? "" : "s");
        while ((at.prefetch = stki_search_values_after(grid, at).prefetch)) {
            put_cell(page, tuned, stki_search_find(grid, at));
        }
    }
    fputs("</tr>\n</table>\n", page);
}

static void put_tuning(FILE *page, const tuning *tuned)
{
    fprintf(page,
            "<section id=tuning><h2>Tuning grid</h2>\n<p class=note>The goal is %s.</p>\n"
            "<div class=split><div>\n",
            stki_tuning_goal(tuned).text);
    put_grid(page, tuned);
    fputs("</div><div>\n", page);
    stki_html_element(page, "code", stki_tuning_flags(tuned).text);
    stki_html_element(page, "code", stki_tuning_code(tuned).text);
    fprintf(page, "<p>%s %s</p>\n<p>%s</p>\n</div></div></section>\n",
            stki_tuning_reason(tuned).text, stki_tuning_confirmation(tuned).text,
            stki_tuning_overlap(tuned).text);
}

static void put_timeline(FILE *page, const stk_stats *stats, const timeline *drawn,
                         const tuning *tuned)
{
    fprintf(page,
            "<section id=timeline><h2>Load, copy and compute</h2>\n"
            "<p class=note>%s of the run, from %s on. %s</p>\n",
            stki_say_duration(drawn->window_seconds).text,
            stki_say_duration(drawn->window_start).text,
            stats->uploads > 0 ? "The copies and the device's steps are timed by CUDA events."
                               : "Batches stay in host memory, so nothing is copied.");
    const trial *serial = tuned ? tuned->no_prefetch : NULL;
    if (serial && serial->timeline) {
        fprintf(page, "<h3>With prefetch %" PRId64 "</h3>\n", tuned->pick->setting.prefetch);
    }
    stki_chart_lanes(page, drawn, stats);
    if (serial && serial->timeline) {
        fputs("<h3>With no prefetch</h3>\n", page);
        stki_chart_lanes(page, serial->timeline, serial->stats);
    }
    stki_chart_lanes_key(page, stats);
    fprintf(page, "</section>\n<section id=queue><h2>Queue fill over time</h2>\n%s",
            stats->dropped_trace_events > 0
                ? "<p class=note>The trace filled up, so this is only the start of the run.</p>\n"
            : stats->uploads > 0 ? "<p class=note>The queue is as the host sees it, and the host "
                                   "runs ahead; the waits are the "
                                   "device's.</p>\n"
                                 : "");
    stki_chart_queue(page, drawn);
    fputs("</section>\n", page);
}

static void put_stages(FILE *page, const stk_stats *stats)
{
    double total = stki_busy_seconds(stats);
    fputs("<section id=stages><h2>Time per stage</h2>\n<div class=scroll><table>\n"
          "<tr><th></th><th class=wide></th><th>of the work</th><th>a sample</th>"
          "<th>alone, it could sustain</th></tr>\n",
          page);
    for (int32_t index = 0; index < stats->stage_count && total > 0; index++) {
        const stk_stage_stats *stage = stats->stages[index];
        if (stage->samples > 0) {
            double per_cent = 100 * stage->busy_seconds / total;
            fputs("<tr>", page);
            stki_html_element(page, "td", stage->name);
            fprintf(page,
                    "<td><div class=\"bar k%d\" style=\"width:%.1f%%\"></div></td><td>%.0f%%</td>"
                    "<td>%s</td><td>%s samples/s</td></tr>\n",
                    stki_kind_of_stage(stats, stage->name), per_cent, per_cent,
                    stki_say_duration(stage->busy_seconds / (double)stage->samples).text,
                    stki_say_count(stage->rate).text);
        }
    }
    fputs("</table></div></section>\n", page);
}

/* The library's own entry gives way to a caller's that has the same label. */
static void put_detail(FILE *page, const char *const *given, const char *label, const char *text)
{
    for (; given && given[0] && given[1]; given += 2) {
        if (strcmp(given[0], label) == 0) {
            return;
        }
    }
    if (*label) {
        stki_html_element(page, "dt", label);
    }
    stki_html_element(page, "dd", text);
}

static void put_details(FILE *page, const char *const *given, const stk_stats *stats,
                        const tuning *tuned)
{
    fputs("<section id=details><h2>The run</h2>\n<dl>\n", page);
    for (const char *const *pair = given; pair && pair[0] && pair[1]; pair += 2) {
        put_detail(page, NULL, pair[0], pair[1]);
    }
    if (tuned) {
        put_detail(page, given, "batches", tuned->fields);
    }
    put_detail(page, given, "threads", stki_say_choice(stats->threads, stats->threads_reason).text);
    put_detail(page, given, "prefetch",
               stki_say_choice(stats->prefetch, stats->prefetch_reason).text);
    if (stats->numa_note) {
        put_detail(page, given, "NUMA", stki_say_numa(stats).text);
    }
    put_detail(page, given, "delivered", stki_say_delivered(stats).text);
    put_detail(page, given, "waits", stki_say_waits(stats).text);
    put_detail(page, given, "reads", stki_say_reads(stats).text);
    put_detail(page, given, "bad samples", stki_say_count((double)stats->bad_samples).text);
    put_detail(page, given, "memory",
               stki_say("%s of buffers", stki_say_bytes((double)stats->buffer_bytes).text).text);
    put_detail(page, given, "measured with",
               stki_say("Stoker %s, on %s", stk_version(),
                        stki_say_counted(stk_cpu_budget(), "core", "s").text)
                   .text);
    fputs("</dl></section>\n", page);
}

static void put_page(FILE *page, const stk_report_opts *opts, const stk_stats *stats,
                     const timeline *drawn, const tuning *tuned)
{
    const char *title = opts->title ? opts->title : "Stoker";
    stki_html_begin(page, title);
    stki_html_element(page, "p class=note", title);
    put_verdict(page, stats);
    put_tiles(page, stats, tuned);
    if (tuned) {
        put_tuning(page, tuned);
    }
    if (drawn) {
        put_timeline(page, stats, drawn, tuned);
    }
    put_stages(page, stats);
    put_details(page, opts->details, stats, tuned);
    stki_html_end(page);
}

/* `drawn` and `tuned` may be NULL. */
static stk_status save(const char *path, const stk_report_opts *given, const stk_stats *stats,
                       const timeline *drawn, const tuning *tuned, stki_failure *failure)
{
    stk_report_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (!page) {
        return stki_fail_memory(failure);
    }
    locale_t callers = stki_locale_enter();
    put_page(page, &opts, stats, drawn, tuned);
    stki_locale_leave(callers);
    bool has_failed = ferror(page);
    has_failed |= fclose(page) != 0 || !text;
    stk_status status =
        has_failed ? stki_fail_memory(failure) : stki_write_file(path, text, size, failure);
    free(text);
    return status;
}

stk_status stk_iter_save_report(stk_iter *iter, const stk_stats *stats, const char *path,
                                const stk_report_opts *opts, stk_error **error)
{
    stki_failure failure;
    stk_stats *present = stats ? NULL : stk_iter_stats(iter);
    stats = stats ? stats : present;
    timeline *drawn = NULL;
    stk_status status = stats && path ? stki_trace_to_timeline(iter, stats, 0, &drawn, &failure)
                                      : stki_fail(&failure, STK_E_INVALID,
                                                  "it needs a path, and an iterator that is open");
    status = status ? status : save(path, opts, stats, drawn, NULL, &failure);
    free(drawn);
    stk_stats_free(present);
    return stki_error_hand_over(status, &failure, error);
}

stk_status stk_tuning_save_report(const stk_tuning *result, const char *path,
                                  const stk_report_opts *opts, stk_error **error)
{
    stki_failure failure;
    const tuning *tuned = (const tuning *)result;
    stk_status status =
        tuned && tuned->winner && path
            ? save(path, opts, tuned->winner->stats, tuned->winner->timeline, tuned, &failure)
            : stki_fail(&failure, STK_E_INVALID, "it needs a path, and a search that has a pick");
    return stki_error_hand_over(status, &failure, error);
}
