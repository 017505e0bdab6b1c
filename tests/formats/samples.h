/* Reads a whole source into memory, for tests to look at. */
#ifndef STOKER_TESTS_FORMATS_SAMPLES_H
#define STOKER_TESTS_FORMATS_SAMPLES_H

#include "tests/support/support.h"

#define FILES_OPTS(...) STK_OPTS(stk_files_opts, __VA_ARGS__)

typedef struct sample {
    uint8_t *bytes; /* of `image` or `data` */
    size_t size;
    int64_t shape[4];
    int64_t label; /* -1 if there is no i64 label */
    int64_t index;
} sample;

typedef struct sample_set {
    sample *items;
    size_t count;
    /* The messages of those that were skipped, one on each line. */
    char bad[4096];
    size_t bad_count;
} sample_set;

/* Releases `dataset`. */
sample_set read_samples(stk_dataset *dataset);
void free_samples(sample_set *samples);

/* Fails unless the labels of `dataset`, which it releases, are these, both read and looked up. */
#define ASSERT_LABELS(dataset, ...)                                                                \
    assert_labels((dataset), SHAPE(__VA_ARGS__), COUNT(SHAPE(__VA_ARGS__)))
void assert_labels(stk_dataset *dataset, const int64_t *labels, size_t count);

void assert_contains(const char *text, const char *part);
void assert_note(const stk_dataset *dataset, const char *text);

/* Fails unless there is a field with this name, type and content. */
const stk_field *assert_field(const stk_dataset *dataset, const char *name, stk_dtype dtype,
                              int32_t content);

/* Releases `dataset`. */
uint64_t fingerprint_of(stk_dataset *dataset);

stk_classes *make_classes(const char *const *names);

#endif
