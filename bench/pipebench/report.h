/* The result of a run, for a person or as JSON. */
#ifndef STOKER_BENCH_PIPEBENCH_REPORT_H
#define STOKER_BENCH_PIPEBENCH_REPORT_H

#include "bench/cli/json.h"
#include "bench/pipebench/pipebench.h"

enum {
    DIGEST_TEXT_SIZE = 17,
    FIELDS_TEXT_SIZE = 512
};

typedef struct measurement {
    stk_stats *stats;
    double cpu_seconds; /* of the whole process */
    double load_cpu_seconds;
    double first_batch_seconds; /* from the start of the process; NaN if there was none */
    int64_t peak_memory;
    char fields[FIELDS_TEXT_SIZE]; /* of the first batch */
    char digest[DIGEST_TEXT_SIZE];
} measurement;

void report_print(const bench_job *job, const measurement *measured);
void report_json(const bench_job *job, const measurement *measured);

/* The lines and keys that say what the source is, which every command starts with. */
void report_print_source(const bench_job *job);
void report_json_source(const bench_job *job, json_writer *json);

/* Starts a line of a report. */
void report_label(const char *label);

#endif
