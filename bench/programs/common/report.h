/* The result of a run on standard output, for a person or as keys of a JSON object that is open. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_REPORT_H
#define STOKER_BENCH_PROGRAMS_COMMON_REPORT_H

#include "bench/programs/common/json.h"
#include "bench/programs/common/measurement.h"
#include "bench/programs/common/terminal.h"

/* Starts a line of a report. */
void report_label(const char *label);

/* A whole entry: the text is escaped, and wrapped under its label. */
void report_line(const char *label, const char *format, ...) CLI_PRINTF(2);

/* What the source is, which every command starts with. */
void report_print_source(const data_flags *flags, const stk_dataset *source);
void report_print_source_as(const char *label, const data_flags *flags, const stk_dataset *source);
void report_json_notes(const char *key, const data_flags *flags, const stk_dataset *source,
                       json_writer *json);
void report_json_source(const data_flags *flags, const stk_dataset *source, json_writer *json);

/* The whole report of a run, from the fields to the verdict, and its last part alone. */
void report_print_run(const cli_measurement *measured);
void report_print_verdict(const cli_measurement *measured);

/* Every key of `pipebench run` but those of the source. */
void report_json_run(const cli_measurement *measured, json_writer *json);

/* The rest is the wording, which other forms of the report share. It is not yet escaped. */

typedef struct report_text {
    char text[200];
} report_text;

report_text report_say(const char *format, ...) CLI_PRINTF(1);

/* "synthetic" where no path was given. */
const char *report_format(const data_flags *flags, const stk_dataset *source);

/* The format, and how many records and classes. */
report_text report_source_summary(const data_flags *flags, const stk_dataset *source);

/* Whether to show a note of the source, which a flag can make untrue. */
bool report_has_note(const data_flags *flags, const char *note);

report_text report_delivered(const stk_stats *stats);
report_text report_waits(const stk_stats *stats);

/* Where the bytes came from: storage or the page cache. */
report_text report_reads(const cli_measurement *measured);

/* A caution if the workers had to share their cores, or "". */
report_text report_contention(const cli_measurement *measured);

/* The gain that the advice promises, or "" if it promises none. */
report_text report_prediction(const stk_stats *stats);

/* A count of threads or of batches, with the tuner's reason. */
report_text report_choice(int64_t count, bool was_set, const char *reason);

/* Of all stages together. */
double report_busy_seconds(const stk_stats *stats);

#endif
