/* Builds lists of stages with the library, and writes down what they deliver. */
#ifndef STOKER_TESTS_COMBINATIONS_LIBRARY_H
#define STOKER_TESTS_COMBINATIONS_LIBRARY_H

#include "tests/combinations/sample.h"

/* Ways to build that must not change a byte. */
enum {
    REMOTE = 1,
    CACHED = 2, /* otherwise without `cache`, `cache_bytes`, `seek_index` and `index_cache` */
    WAYS = 4
};

/* Copies. */
json_t *without_stage(const json_t *stages, const char *name);
json_t *without_caches(const json_t *stages);

/* The result may have failed. `input` is borrowed, and NULL if the stages start with a source. */
stk_dataset *try_stages(stk_dataset *input, const json_t *stages, int way);

/* The same, but a refusal fails the test. */
stk_dataset *build_stages(stk_dataset *input, const json_t *stages, int way);

/* The pipeline that the library's own description of `dataset` builds. */
stk_dataset *build_description(const stk_dataset *dataset);

/* An iterator, and the reports that it has made since its last batch. */
typedef struct reader {
    stk_dataset *dataset;
    stk_iter *iter;
    const char *bad;
} reader;

/* `dataset` is borrowed. A failure to open shows in stk_iter_error(). */
reader *open_reader(stk_dataset *dataset, stk_iter_opts opts);

/* Makes `opts` go on from where `from` stands. */
stk_iter_opts resuming(reader *from, stk_iter_opts opts);

/* Reads until `target` has `lines` lines. False if it met the end or an error. */
bool read_lines(reader *from, int lines, transcript *target);

void close_reader(reader *from);

#endif
