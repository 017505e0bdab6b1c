/* The result of a run on standard output, for a person or as keys of a JSON object that is open. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_REPORT_H
#define STOKER_BENCH_PROGRAMS_COMMON_REPORT_H

#include "bench/programs/common/json.h"
#include "bench/programs/common/measurement.h"
#include "bench/programs/common/terminal.h"
#include "lib/wording/sentences.h"

/* Starts a line of a report. */
void report_label(const char *label);

/* A whole entry: the text is escaped, and wrapped under its label. */
void report_line(const char *label, const char *format, ...) CLI_PRINTF(2);

/* What the source is, which every command starts with. */
void report_print_source(const data_flags *flags, const stk_dataset *source);
void report_print_source_as(const char *label, const data_flags *flags, const stk_dataset *source);
void report_json_notes(const char *key, const data_flags *flags, const stk_dataset *source,
                       json_writer *json);

/* The second includes the first, so give every warning before either. */
void report_json_warnings(json_writer *json);
void report_json_source(const data_flags *flags, const stk_dataset *source, json_writer *json);

/* The whole report of a run, from the fields to the verdict, and its last part alone. */
void report_print_run(const cli_measurement *measured);
void report_print_verdict(const cli_measurement *measured);

/* Every key of `pipebench run` but those of the source. */
void report_json_run(const cli_measurement *measured, json_writer *json);

/* Only the keys that the library's statistics lack. */
void report_json_process(const cli_measurement *measured, json_writer *json);

/* The rest is the wording, which other forms of the report share. It is not yet escaped. */

/* "synthetic" where no path was given. */
const char *report_format(const data_flags *flags, const stk_dataset *source);

/* The format, and how many records and classes. */
stki_sentence report_source_summary(const data_flags *flags, const stk_dataset *source);

/* Whether to show a note of the source, which a flag can make untrue. */
bool report_has_note(const data_flags *flags, const char *note);

/* Where the bytes came from: storage or the page cache. */
stki_sentence report_reads(const cli_measurement *measured);

#endif
