/* Prints what `tune` measured. */
#include <inttypes.h>
#include <math.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/pipebench/tune.h"

enum {
    NARROWEST_CELL = sizeof " prefetch 16"
};

report_text tuning_goal(const bench_job *job)
{
    return job->step_ms > 0
               ? report_say("the cheapest setting with a stall under %d%%, for a step of %s",
                            SEARCH_FED_PER_CENT, cli_duration(job->step_ms / 1000).text)
               : report_say("the cheapest setting within %d%% of the best rate (no --step-ms)",
                            SEARCH_CLOSE_PER_CENT);
}

report_text tuning_reason(const tuning *tuned)
{
    if (search_is_fed(&tuned->grid, tuned->pick)) {
        return report_say("It is the cheapest that kept the consumer fed.");
    }
    return report_say("%s is the cheapest within %d%% of the best rate.",
                      tuned->grid.has_step ? "No setting kept the consumer fed. This" : "It",
                      SEARCH_CLOSE_PER_CENT);
}

report_text tuning_confirmation(const tuning *tuned)
{
    if (tuned->pick->runs == 1) {
        return report_say("Not confirmed: %s.",
                          cli_is_interrupted()
                              ? "the search was interrupted"
                              : "second runs kept disagreeing with the first, so the machine may "
                                "be busy, or the trials too short (--seconds)");
    }
    return report_say("A second run confirmed it: %s samples/s, stall %.1f%%.",
                      cli_count(tuned->pick->outcome.rate).text, 100 * tuned->pick->outcome.stall);
}

static double overlap_gain(const tuning *tuned)
{
    const cell *pick = tuned->pick;
    return pick && tuned->no_prefetch ? pick->outcome.rate / tuned->no_prefetch->outcome.rate : NAN;
}

report_text tuning_overlap(const tuning *tuned)
{
    if (!isfinite(overlap_gain(tuned))) {
        return report_say("The run with no prefetch was not measured.");
    }
    const outcome *serial = &tuned->no_prefetch->outcome;
    return report_say("Prefetching gives %.2fx: without it, %s samples/s, stall %.0f%%.",
                      overlap_gain(tuned), cli_count(serial->rate).text, 100 * serial->stall);
}

report_text tuning_flags(const tuning *tuned)
{
    return report_say("--threads %" PRId64 " --prefetch %" PRId64, tuned->pick->setting.threads,
                      tuned->pick->setting.prefetch);
}

report_text tuning_code(const tuning *tuned)
{
    return report_say("dataset = stk_ds_prefetch(dataset, %" PRId64 "); opts.threads = %" PRId64
                      ";",
                      tuned->pick->setting.prefetch, tuned->pick->setting.threads);
}

static int64_t next_depth(const search *grid, int64_t depth)
{
    return search_values_after(grid, (setting){.prefetch = depth}).prefetch;
}

/* At most six characters, so that five columns fit. */
static report_text brief_rate(double rate)
{
    return rate >= 999.5e3   ? report_say("%.3gM", rate / 1e6)
           : rate >= 99999.5 ? report_say("%.0fk", rate / 1e3)
                             : report_say("%s", cli_count(rate).text);
}

static void print_cell(const tuning *tuned, const cell *tried, int width)
{
    if (!tried) {
        printf("%*s ", width - 1, "-");
        return;
    }
    bool is_pick = tried == tuned->pick;
    cli_style style = is_pick                              ? STYLE_GREEN
                      : search_is_fed(&tuned->grid, tried) ? STYLE_BOLD
                                                           : STYLE_PLAIN;
    report_text text = report_say("%s %4.*f%%", brief_rate(tried->outcome.rate).text,
                                  tried->outcome.stall < 0.9995, 100 * tried->outcome.stall);
    printf("%s%*s%c%s", cli_styled(stdout, style), width - 1, text.text, is_pick ? '*' : ' ',
           cli_styled(stdout, STYLE_PLAIN));
}

static void print_grid(const tuning *tuned)
{
    const search *grid = &tuned->grid;
    int width = NARROWEST_CELL;
    for (int index = 0; index < grid->cell_count; index++) {
        int needed =
            snprintf(NULL, 0, "  %s 99.9%%*", brief_rate(grid->cells[index].outcome.rate).text);
        width = needed > width ? needed : width;
    }
    report_line("grid", "samples/s and stall, after the first batch; * is the pick");
    report_label("");
    for (int64_t depth = 0; (depth = next_depth(grid, depth));) {
        printf("%*s ", width - 1, report_say("prefetch %" PRId64, depth).text);
    }
    putchar('\n');
    for (setting row = {0}; (row.threads = search_values_after(grid, row).threads);) {
        report_label(
            report_say("%" PRId64 " thread%s", row.threads, row.threads == 1 ? "" : "s").text);
        for (int64_t depth = 0; (depth = next_depth(grid, depth));) {
            print_cell(tuned, search_find(grid, (setting){row.threads, depth}), width);
        }
        putchar('\n');
    }
}

static void print_rejected(const tuning *tuned)
{
    const char *label = "rejected";
    for (int index = 0; index < tuned->grid.cell_count; index++) {
        const cell *tried = &tuned->grid.cells[index];
        if (tried->runs > 1 && tried != tuned->pick) {
            report_line(label, "threads %" PRId64 ", prefetch %" PRId64 ", after a second run",
                        tried->setting.threads, tried->setting.prefetch);
            label = "";
        }
    }
}

static void print_pick(const tuning *tuned)
{
    report_label("use");
    printf("%s%s%s\n", cli_styled(stdout, STYLE_GREEN), tuning_flags(tuned).text,
           cli_styled(stdout, STYLE_PLAIN));
    report_label("in C");
    puts(tuning_code(tuned).text);
    report_line("why", "%s", tuning_reason(tuned).text);
    report_line("", "%s", tuning_confirmation(tuned).text);
    report_line("overlap", "%s", tuning_overlap(tuned).text);
    const stk_stats *untuned = tuned->warm_up->measured.stats;
    report_line("auto",
                "Left to itself: threads %d, prefetch %" PRId64 ", %s samples/s, stall %.1f%%.",
                untuned->threads, untuned->prefetch, cli_count(tuned->warm_up->outcome.rate).text,
                100 * tuned->warm_up->outcome.stall);
}

void tuning_print(const bench_job *job, const tuning *tuned)
{
    report_print_source(&job->data, job->source);
    report_line("recipe", "%s, batches of %" PRId64 ", for device %s",
                recipe_name(job->data.recipe), job->data.batch, consumer_device(job->consumer));
    report_line("goal", "%s", tuning_goal(job).text);
    if (!tuned->pick) {
        report_line("grid", "interrupted before the first trial had ended");
        return;
    }
    report_line("reads", "%s", report_reads(&tuned->winner->measured).text);
    putchar('\n');
    print_grid(tuned);
    print_rejected(tuned);
    putchar('\n');
    print_pick(tuned);
    putchar('\n');
    report_print_verdict(&tuned->winner->measured);
}

static void put_trial(json_writer *json, const char *key, const trial *done)
{
    static const char *const roles[] = {"warm-up", "grid", "confirm", "trace", "no-prefetch"};
    if (!done) {
        json_string(json, key, NULL);
        return;
    }
    const stk_stats *stats = done->measured.stats;
    json_open(json, key, '{');
    json_string(json, "role", roles[done->role]);
    json_integer(json, "threads", stats->threads);
    json_integer(json, "prefetch",
                 done->flags.prefetch > 0 ? done->flags.prefetch : stats->prefetch);
    json_number(json, "samples_per_s", done->outcome.rate);
    json_number(json, "stall", done->outcome.stall);
    json_number(json, "queue_fill", stats->queue_fill);
    json_string(json, "bottleneck", stats->bottleneck);
    json_integer(json, "batches", stats->batches);
    json_number(json, "seconds", stats->seconds);
    json_integer(json, "storage_bytes", stats->storage_bytes);
    json_close(json, '}');
}

static void put_pick(json_writer *json, const tuning *tuned)
{
    const cell *pick = tuned->pick;
    json_number(json, "threads", pick ? (double)pick->setting.threads : NAN);
    json_number(json, "prefetch", pick ? (double)pick->setting.prefetch : NAN);
    json_number(json, "stall", pick ? pick->outcome.stall : NAN);
    json_number(json, "samples_per_s", pick ? pick->outcome.rate : NAN);
    json_string(json, "bottleneck", pick ? tuned->winner->measured.stats->bottleneck : NULL);
    json_boolean(json, "fed", pick && search_is_fed(&tuned->grid, pick));
    json_boolean(json, "confirmed", pick && pick->runs > 1);
    json_string(json, "flags", pick ? tuning_flags(tuned).text : NULL);
    json_string(json, "code", pick ? tuning_code(tuned).text : NULL);
    json_number(json, "overlap_gain", overlap_gain(tuned));
    if (pick) {
        json_open(json, "run", '{');
        report_json_run(&tuned->winner->measured, json);
        json_close(json, '}');
    } else {
        json_string(json, "run", NULL);
    }
}

void tuning_json(const bench_job *job, const tuning *tuned)
{
    json_writer writer = {.stream = stdout};
    json_writer *json = &writer;
    json_open(json, NULL, '{');
    report_json_source(&job->data, job->source, json);
    json_string(json, "device", consumer_device(job->consumer));
    json_number(json, "step_ms", job->step_ms);
    put_pick(json, tuned);
    put_trial(json, "auto", tuned->warm_up);
    put_trial(json, "no_prefetch", tuned->no_prefetch);
    json_open(json, "trials", '[');
    for (const trial *done = tuned->trials; done < tuned->trials + tuned->trial_count; done++) {
        if (done->role == ROLE_GRID || done->role == ROLE_CONFIRM) {
            put_trial(json, NULL, done);
        }
    }
    json_close(json, ']');
    json_boolean(json, "interrupted", cli_is_interrupted());
    json_close(json, '}');
}
