/* Prints what `check` found. */
#include <inttypes.h>

#include "bench/programs/common/report.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/check.h"

/* A person is shown this many classes and files left out; the JSON has them all. */
enum {
    MOST_LISTED = 20
};

typedef struct class_count {
    int64_t label;
    const char *name; /* or NULL */
    int64_t samples;
    size_t next; /* in the sorted labels */
} class_count;

/* Steps through the class map, empty classes too, or with no map through the labels that occur.
 * Start with {.label = -1}. */
static bool next_class(const bench_job *job, const numbers *labels, class_count *current)
{
    const stk_classes *classes = stk_ds_classes(job->source);
    if (classes ? current->label + 1 >= stk_classes_count(classes)
                : current->next >= labels->count) {
        return false;
    }
    current->label = classes ? current->label + 1 : labels->values[current->next];
    current->name = classes ? stk_classes_name(classes, current->label) : NULL;
    for (current->samples = 0;
         current->next < labels->count && labels->values[current->next] <= current->label;
         current->next++) {
        current->samples++;
    }
    return true;
}

static int64_t count_classes(const bench_job *job, const findings *found)
{
    int64_t count = 0;
    for (class_count current = {.label = -1}; next_class(job, &found->labels, &current);) {
        count++;
    }
    return count;
}

static void print_class(const class_count *current)
{
    if (current->name) {
        cli_put_escaped(current->name, stdout);
    } else {
        printf("label %" PRId64, current->label);
    }
    printf(": %s", cli_count((double)current->samples).text);
}

static void print_classes(const bench_job *job, const findings *found)
{
    int64_t count = count_classes(job, found);
    class_count smallest = {.samples = INT64_MAX};
    class_count largest = {.samples = -1};
    report_label("classes");
    puts(count > 0 ? cli_count((double)count).text : "none");
    for (class_count current = {.label = -1}; next_class(job, &found->labels, &current);) {
        smallest = current.samples < smallest.samples ? current : smallest;
        largest = current.samples > largest.samples ? current : largest;
        if (count <= MOST_LISTED) {
            report_label("");
            print_class(&current);
            putchar('\n');
        }
    }
    if (count > MOST_LISTED) {
        report_label("");
        fputs("smallest ", stdout);
        print_class(&smallest);
        fputs(", largest ", stdout);
        print_class(&largest);
        puts(" (--json lists all)");
    }
}

static void print_range(const char *label, const numbers *sorted)
{
    report_label(label);
    printf("%" PRId64 " to %" PRId64 ", median %" PRId64 "\n", sorted->values[0],
           sorted->values[sorted->count - 1], sorted->values[sorted->count / 2]);
}

static void print_list(const bench_job *job, const char *label,
                       const char *(*item_at)(const stk_dataset *, int64_t))
{
    int64_t count = 0;
    for (const char *item; (item = item_at(job->source, count)); count++) {
        if (count < MOST_LISTED) {
            report_label(count == 0 ? label : "");
            cli_put_escaped(item, stdout);
            putchar('\n');
        }
    }
    if (count > MOST_LISTED) {
        report_label("");
        printf("and %s more (--json lists all)\n", cli_count((double)(count - MOST_LISTED)).text);
    }
}

static void print_tokens(const findings *found)
{
    report_line("tokens", "%s", cli_count((double)found->tokens).text);
    if (found->lengths.count > 0) {
        report_line("documents", "%s", cli_count((double)found->lengths.count).text);
        print_range("length", &found->lengths);
    } else if (found->end_token < 0) {
        report_line("documents", "not counted; give --end-token or --tokenizer");
    }
}

void findings_print(const bench_job *job, const findings *found)
{
    report_print_source(&job->data, job->source);
    print_classes(job, found);
    if (found->widths.count > 0) {
        print_range("width", &found->widths);
        print_range("height", &found->heights);
        report_label("rotated");
        printf("%s by EXIF%s\n", cli_count((double)found->rotated).text,
               found->rotated > 0 ? "; they are delivered as stored unless you pass --exif" : "");
    }
    if (found->token_field) {
        print_tokens(found);
    }
    print_list(job, "left out", stk_ds_ignored_file);
    print_list(job, "unused", stk_ds_unused_key);
    for (size_t index = 0; index < found->bad_count; index++) {
        report_label(index == 0 ? "bad" : "");
        cli_put_escaped(found->bad[index].origin, stdout);
        fputs(": ", stdout);
        cli_put_escaped(found->bad[index].cause, stdout);
        putchar('\n');
    }
    printf("\n%s%s read, %s bad%s%s\n",
           cli_styled(stdout, found->bad_count ? STYLE_RED : STYLE_GREEN),
           cli_counted((int64_t)found->sound + (int64_t)found->bad_count, "sample", "s").text,
           cli_count((double)found->bad_count).text, cli_is_interrupted() ? " (interrupted)" : "",
           cli_styled(stdout, STYLE_PLAIN));
}

static void json_range(json_writer *json, const char *key, const numbers *sorted)
{
    if (sorted->count == 0) {
        json_put_string(json, key, NULL);
        return;
    }
    json_open(json, key, '{');
    json_put_integer(json, "min", sorted->values[0]);
    json_put_integer(json, "median", sorted->values[sorted->count / 2]);
    json_put_integer(json, "max", sorted->values[sorted->count - 1]);
    json_close(json);
}

void findings_json(const bench_job *job, const findings *found)
{
    json_writer writer = {.stream = stdout};
    json_writer *json = &writer;
    json_open(json, NULL, '{');
    report_json_source(&job->data, job->source, json);
    json_put_integer(json, "samples", found->sound + (int64_t)found->bad_count);
    json_put_integer(json, "classes", count_classes(job, found));
    json_open(json, "class_counts", '[');
    for (class_count current = {.label = -1}; next_class(job, &found->labels, &current);) {
        json_open(json, NULL, '{');
        json_put_integer(json, "label", current.label);
        json_put_string(json, "name", current.name);
        json_put_integer(json, "samples", current.samples);
        json_close(json);
    }
    json_close(json);
    json_range(json, "width", &found->widths);
    json_range(json, "height", &found->heights);
    json_put_integer(json, "exif_rotated", found->rotated);
    json_put_integer(json, "deeper_than_8_bits", found->deep);
    json_put(json, "tokens", found->token_field ? json_integer(found->tokens) : json_null());
    json_put(json, "documents",
             found->lengths.count ? json_integer((json_int_t)found->lengths.count) : json_null());
    json_range(json, "length", &found->lengths);
    json_open(json, "left_out", '[');
    for (int64_t index = 0; stk_ds_ignored_file(job->source, index); index++) {
        json_put_string(json, NULL, stk_ds_ignored_file(job->source, index));
    }
    json_close(json);
    json_open(json, "unused_keys", '[');
    for (int64_t index = 0; stk_ds_unused_key(job->source, index); index++) {
        json_put_string(json, NULL, stk_ds_unused_key(job->source, index));
    }
    json_close(json);
    json_open(json, "bad", '[');
    for (size_t index = 0; index < found->bad_count; index++) {
        json_open(json, NULL, '{');
        json_put_string(json, "origin", found->bad[index].origin);
        json_put_string(json, "cause", found->bad[index].cause);
        json_close(json);
    }
    json_close(json);
    json_put_boolean(json, "interrupted", cli_is_interrupted());
    json_close(json);
}
