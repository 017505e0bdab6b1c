/* Samples as plain values, and the text in which the library and the reference are compared. */
#ifndef STOKER_TESTS_COMBINATIONS_SAMPLE_H
#define STOKER_TESTS_COMBINATIONS_SAMPLE_H

#include "tests/combinations/scratch.h"

enum {
    MOST_AXES = 4,
    MOST_FIELDS = 64,
    MOST_LINES = 48
};

typedef struct array {
    stk_field field; /* as declared, so an axis may have any length */
    int64_t shape[MOST_AXES];
    void *data;
} array;

/* Without `index`. */
typedef struct sample {
    const array *values[MOST_FIELDS];
    int count;
} sample;

/* Zeros. `shape` is NULL for that of the field. */
array *new_value(stk_field field, const int64_t *shape);
array *new_scalar(const char *name, stk_dtype dtype);
array *new_vector(const char *name, stk_dtype dtype, int64_t length);

int64_t element_count(const array *given);
size_t byte_count(const array *given);
bool is_fixed(const stk_field *field);

/* NULL if there is none. */
const array *find_value(const sample *given, const char *name);
const array *need_value(const sample *given, const char *name);
/* In place of one of that name, if there is one. */
void put_value(sample *target, const array *added);
void remove_value(sample *target, const char *name);

/* A copy of a row of a batch of `dataset`. A field NAME is ragged if there is a NAME_offsets. */
sample row_of(const stk_dataset *dataset, const stk_batch *batch, int64_t row);

/* Covers the name, the type, the shape and the bytes. */
uint64_t digest_value(const array *given);

/* A line for each call of stk_iter_next(). */
typedef struct transcript {
    const char *lines[MOST_LINES];
    /* Of each line's rows, in a form that is the same however they are dealt into batches. */
    uint64_t row_sums[MOST_LINES];
    int count;
    int batches;
    bool has_ended; /* with no error */
} transcript;

/* `bad` has " RECORD" for each sample that is reported. `rows` are the `valid` ones of `all`. */
void write_batch(transcript *target, const char *bad, const sample *rows, const int64_t *records,
                 int64_t valid, int64_t all);
void write_end(transcript *target, const char *bad);
void write_error(transcript *target, int64_t record);

#endif
