/* What `check` found. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_CHECK_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_CHECK_H

#include "bench/programs/pipebench/pipebench.h"

/* One number for each sound sample; sorted once all are in. */
typedef struct numbers {
    int64_t *values;
    size_t count;
} numbers;

typedef struct bad_sample {
    char *origin;
    char *cause;
} bad_sample;

typedef struct findings {
    int64_t sound;
    bad_sample *bad;
    size_t bad_count;
    numbers labels;
    numbers heights;
    numbers widths;
    int64_t rotated;
    int64_t deep; /* files of more than 8 bits a sample */
    /* Of token files, and of text with a tokenizer. */
    const char *token_field; /* or NULL */
    int32_t end_token;       /* at which to part pieces into documents, or negative */
    int64_t tokens;
    int64_t open_length; /* of the document that the last piece ended in */
    numbers lengths;
} findings;

void findings_print(const bench_job *job, const findings *found);
void findings_json(const bench_job *job, const findings *found);

#endif
