/* Data sets of every format in the temporary folder, and digests of what they give. */
#ifndef STOKER_TESTS_STORAGE_DATA_SETS_H
#define STOKER_TESTS_STORAGE_DATA_SETS_H

#include "tests/records/fixtures.h"

enum {
    SAMPLE_BYTES = 2000
};

/* Each writes `count` samples of about SAMPLE_BYTES, with labels, and gives the local path. */
const char *make_folder(int count);
const char *make_list(int count);
const char *make_tar(int count);
const char *make_tfrecord(int count);
const char *make_jsonl(int count);
const char *make_array(int count);

/* The header of an array of `count` rows. `more_axes` are as in Python, such as "3,4". */
void start_npy(blob *file, const char *type, int count, const char *more_axes);

/* Stores temporary files, with no compression. `names` ends with NULL. */
const char *zip_of(const char *name, const char *const *names);

/* In shuffled batches. */
stk_dataset *shuffled(stk_dataset *samples, int64_t batch);

/* Hashes every field of up to `batches` further batches into `digest`. */
uint64_t digest_batches(stk_iter *iter, int64_t batches, uint64_t digest);

/* Of all of `batches`, which it releases. */
uint64_t digest_of(stk_dataset *batches, const stk_iter_opts *opts);

#endif
