/* Small data sets on disk, and comparisons of pipelines, for the tests of pipeline files. */
#ifndef STOKER_TESTS_SPEC_FIXTURES_H
#define STOKER_TESTS_SPEC_FIXTURES_H

#include "tests/support/support.h"

/* A cmocka set-up that moves to a folder with `photos` (cat and dog, six of each), `rows.csv` (a, b
 * and label, twelve rows), `lines.tsv` and `sparse.svm`. */
int enter_data_folder(void **state);

/* JSON with ' for ", which is easier to read in C. It lasts until the next call. */
const char *json(const char *text);

/* The pipeline whose stages, in that form, are `stages`. */
stk_dataset *pipeline(const char *stages, const stk_json_opts *opts);

/* Fails unless both give the same batches, and each goes on from the other's saved state. Releases
 * them. */
void assert_same_pipeline(stk_dataset *left, stk_dataset *right);

/* The same for `chain` and `stages`, and for `chain` and its own description. */
void assert_described_by(stk_dataset *chain, const char *stages, const stk_json_opts *opts);

#endif
