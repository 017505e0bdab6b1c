/* Prints what `tune` measured. */
#include <inttypes.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    NARROWEST_CELL = sizeof " prefetch 16"
};

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* The last trial of a setting, whose figures count; or NULL. */
static const json_t *find(const json_t *trials, double threads, double prefetch)
{
    const json_t *found = NULL;
    for (size_t index = 0; index < json_array_size(trials); index++) {
        const json_t *trial = json_array_get(trials, index);
        bool matches = number(trial, "threads") == threads && number(trial, "prefetch") == prefetch;
        found = matches ? trial : found;
    }
    return found;
}

/* The least value of `key` above `after`, or -1. */
static int next_value(const json_t *trials, const char *key, int after)
{
    int least = -1;
    for (size_t index = 0; index < json_array_size(trials); index++) {
        int value = (int)number(json_array_get(trials, index), key);
        least = value > after && (least < 0 || value < least) ? value : least;
    }
    return least;
}

/* At most six characters, so that five columns fit. */
static stki_sentence brief_rate(const json_t *trial)
{
    double rate = number(trial, "samples_per_s");
    return rate >= 999.5e3   ? stki_say("%.3gM", rate / 1e6)
           : rate >= 99999.5 ? stki_say("%.0fk", rate / 1e3)
                             : stki_say("%s", cli_count(rate).text);
}

static void print_cell(const json_t *trial, const json_t *pick, int width)
{
    if (!trial) {
        printf("%*s ", width - 1, "-");
        return;
    }
    cli_style style = trial == pick                                 ? STYLE_GREEN
                      : json_is_true(json_object_get(trial, "fed")) ? STYLE_BOLD
                                                                    : STYLE_PLAIN;
    double stall = number(trial, "stall");
    stki_sentence cell =
        stki_say("%s %4.*f%%", brief_rate(trial).text, stall < 0.9995, 100 * stall);
    printf("%s%*s%c%s", cli_styled(stdout, style), width - 1, cell.text, trial == pick ? '*' : ' ',
           cli_styled(stdout, STYLE_PLAIN));
}

static void print_grid(const json_t *trials, const json_t *pick)
{
    int width = NARROWEST_CELL;
    for (size_t index = 0; index < json_array_size(trials); index++) {
        int needed =
            snprintf(NULL, 0, "  %s 99.9%%*", brief_rate(json_array_get(trials, index)).text);
        width = needed > width ? needed : width;
    }
    report_line("grid", "samples/s and stall, after the first batch; * is the pick");
    report_label("");
    for (int depth = 0; (depth = next_value(trials, "prefetch", depth)) >= 0;) {
        printf("%*s ", width - 1, stki_say("prefetch %d", depth).text);
    }
    putchar('\n');
    for (int threads = -1; (threads = next_value(trials, "threads", threads)) >= 0;) {
        report_label(cli_counted(threads, "thread", "s").text);
        for (int depth = 0; (depth = next_value(trials, "prefetch", depth)) >= 0;) {
            print_cell(find(trials, threads, depth), pick, width);
        }
        putchar('\n');
    }
    const char *label = "rejected";
    for (size_t index = 0; index < json_array_size(trials); index++) {
        const json_t *trial = json_array_get(trials, index);
        if (strcmp(text(trial, "role"), "confirm") == 0 && trial != pick) {
            report_line(label, "threads %.0f, prefetch %.0f, after a second run",
                        number(trial, "threads"), number(trial, "prefetch"));
            label = "";
        }
    }
}

static void print_pick(const json_t *tuned)
{
    report_label("use");
    printf("%s%s%s\n", cli_styled(stdout, STYLE_GREEN), text(tuned, "flags"),
           cli_styled(stdout, STYLE_PLAIN));
    report_label("in C");
    puts(text(tuned, "code"));
    report_line("why", "%s", text(tuned, "reason"));
    report_line("", "%s", text(tuned, "confirmation"));
    report_line("overlap", "%s", text(tuned, "overlap_verdict"));
    const json_t *untuned = json_object_get(tuned, "auto");
    report_line("auto", "Left to itself: threads %.0f, prefetch %.0f, %s samples/s, stall %.1f%%.",
                number(untuned, "threads"), number(untuned, "prefetch"),
                cli_count(number(untuned, "samples_per_s")).text, 100 * number(untuned, "stall"));
}

void tuning_print(const bench_job *job, const cli_measurement *winner, const char *json)
{
    json_t *tuned = cli_need(json_loads(json, 0, NULL));
    report_print_source(&job->data, job->source);
    report_line("recipe", "%s, batches of %" PRId64 ", for device %s",
                recipe_name(job->data.recipe), job->data.batch, consumer_device(job->consumer));
    const stki_sentence step = job_describe_step(job);
    report_line("goal", "%s%s%s", text(tuned, "goal"), *step.text ? ", for " : "", step.text);
    if (winner->stats) {
        const json_t *trials = json_object_get(tuned, "trials");
        report_line("reads", "%s", report_reads(winner).text);
        putchar('\n');
        print_grid(trials, find(trials, winner->stats->threads, number(tuned, "prefetch")));
        putchar('\n');
        print_pick(tuned);
        putchar('\n');
        report_print_verdict(winner);
    } else {
        report_line("grid", "interrupted before the first trial had ended");
    }
    json_decref(tuned);
}
