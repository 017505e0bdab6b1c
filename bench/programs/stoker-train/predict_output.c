#include "bench/programs/stoker-train/predict_output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/terminal.h"

/* As many digits as JSON has. */
#define NUMBER "%.9g"

/* A row then has one cell for all its labels, and one for their probabilities. */
static bool joins_labels(const train_job *job)
{
    return job->task == TASK_MULTI_LABEL && job->top == 0;
}

/* The columns for labels, or for values. */
static int64_t count_places(const train_job *job)
{
    if (job->task == TASK_REGRESSION || job->top > job->class_count) {
        return job->class_count;
    }
    return job->top ? job->top : 1;
}

/* A spreadsheet would run it. A label such as -1 is only a number to it, unless more follows. */
static bool is_formula(const char *text, bool is_whole_cell)
{
    text += strspn(text, " ");
    bool is_number =
        (*text == '-' || *text == '+') && text[1] && !text[1 + strspn(text + 1, "0123456789.")];
    return *text && strchr("=+-@\t\n", *text) && !(is_number && is_whole_cell);
}

static void put_characters(FILE *stream, const char *text)
{
    for (int length; *text; text += length ? length : 1) {
        length = *text == '\t' || *text == '\n' ? 1 : stki_printable_length(text);
        if (length == 0) {
            fprintf(stream, "\\x%02X", (uint8_t)*text);
        } else {
            fprintf(stream, "%s%.*s", *text == '"' ? "\"" : "", length, text);
        }
    }
}

/* One cell, in quotes, with bars between the texts. */
static void put_texts(FILE *stream, const char *const *texts, int64_t count)
{
    fputs(count > 0 && is_formula(*texts, count == 1) ? "\"'" : "\"", stream);
    for (int64_t at = 0; at < count; at++) {
        fputs(at > 0 ? "|" : "", stream);
        put_characters(stream, texts[at]);
    }
    fputc('"', stream);
}

void predictions_put_header(FILE *stream, const train_job *job, const stk_predictor *predictor)
{
    fputs(PREDICTIONS_SIGNATURE, stream);
    for (int64_t place = 0; place < count_places(job); place++) {
        if (job->task == TASK_REGRESSION && job->class_count > 1) {
            fputs("\"value_", stream);
            put_characters(stream, stk_predictor_output_name(predictor, place));
            fputs("\",", stream);
        } else if (place > 0) {
            fprintf(stream, "label_%" PRId64 ",probability_%" PRId64 ",", place + 1, place + 1);
        } else {
            fputs(job->task == TASK_REGRESSION ? "value," : "label,probability,", stream);
        }
    }
    fputs("error\n", stream);
}

static void put_labels(FILE *stream, const stk_prediction *prediction, int64_t first, int64_t count)
{
    put_texts(stream, prediction->names + first, count);
    fputc(',', stream);
    for (int64_t at = first; at < first + count; at++) {
        fprintf(stream, "%s" NUMBER, at > first ? "|" : "",
                prediction->values[prediction->labels[at]]);
    }
}

void predictions_put_row(FILE *stream, const train_job *job, const stk_prediction *prediction)
{
    put_texts(stream, &prediction->origin, 1);
    for (int64_t place = 0; place < count_places(job); place++) {
        fputc(',', stream);
        if (prediction->problem) {
            fputs(job->task == TASK_REGRESSION ? "" : ",", stream);
        } else if (job->task == TASK_REGRESSION) {
            fprintf(stream, NUMBER, prediction->values[place]);
        } else {
            put_labels(stream, prediction, place, joins_labels(job) ? prediction->label_count : 1);
        }
    }
    fputc(',', stream);
    if (prediction->problem) {
        put_texts(stream, &prediction->problem, 1);
    }
    fputc('\n', stream);
}

/* ---- JSON ---- */

/* With no class map, the label is a number. */
static json_t *label_at(const train_job *job, const stk_prediction *prediction, int64_t place)
{
    return job->has_named_outputs ? stki_json_text(prediction->names[place])
                                  : json_integer(prediction->labels[place]);
}

static void put_label(json_writer *json, const train_job *job, const stk_prediction *prediction,
                      int64_t place)
{
    json_put(json, "label", label_at(job, prediction, place));
    json_put_number(json, "probability", prediction->values[prediction->labels[place]]);
}

static void put_lists(json_writer *json, const train_job *job, const stk_prediction *prediction)
{
    json_open(json, "label", '[');
    for (int64_t place = 0; place < prediction->label_count; place++) {
        json_put(json, NULL, label_at(job, prediction, place));
    }
    json_close(json);
    json_open(json, "probability", '[');
    for (int64_t place = 0; place < prediction->label_count; place++) {
        json_put_number(json, NULL, prediction->values[prediction->labels[place]]);
    }
    json_close(json);
}

static void put_values(json_writer *json, const stk_prediction *prediction)
{
    if (prediction->value_count == 1) {
        json_put_number(json, "value", *prediction->values);
        return;
    }
    json_open(json, "value", '[');
    for (int64_t at = 0; at < prediction->value_count; at++) {
        json_put_number(json, NULL, prediction->values[at]);
    }
    json_close(json);
}

static void put_best(json_writer *json, const train_job *job, const stk_prediction *prediction)
{
    put_label(json, job, prediction, 0);
    if (job->top == 0) {
        return;
    }
    json_open(json, "top", '[');
    for (int64_t place = 0; place < prediction->label_count; place++) {
        json_open(json, NULL, '{');
        put_label(json, job, prediction, place);
        json_close(json);
    }
    json_close(json);
}

void predictions_put_json(json_writer *json, const train_job *job, const stk_prediction *prediction)
{
    json_open(json, NULL, '{');
    json_put_string(json, "origin", prediction->origin);
    if (prediction->problem) {
        json_put(json, job->task == TASK_REGRESSION ? "value" : "label", json_null());
        if (job->task != TASK_REGRESSION) {
            json_put(json, "probability", json_null());
        }
        json_put_string(json, "error", prediction->problem);
    } else if (job->task == TASK_REGRESSION) {
        put_values(json, prediction);
    } else {
        (joins_labels(job) ? put_lists : put_best)(json, job, prediction);
    }
    json_close(json);
}
