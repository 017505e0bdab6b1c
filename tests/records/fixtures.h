/* Builds files in memory, and sums up what a dataset gives. */
#ifndef STOKER_TESTS_RECORDS_FIXTURES_H
#define STOKER_TESTS_RECORDS_FIXTURES_H

#include "tests/support/support.h"

/* A zeroed blob is an empty one. */
typedef struct blob {
    uint8_t *data;
    size_t size;
    size_t capacity;
} blob;

/* `data` is NULL for zeros. */
void append(blob *target, const void *data, size_t size);
/* As one gzip member. */
void append_gzip(blob *target, const void *data, size_t size);
/* As TFRecord's ZLIB option stores it. */
void append_zlib(blob *target, const void *data, size_t size);
/* Writes a temporary file, empties the blob, and returns the path. */
const char *save(blob *source, const char *name);
/* The same for a pipe, which must be able to hold all of it. The path lasts until the next call. */
const char *save_to_pipe(blob *source);
/* Replaces the content with one gzip member of it, and returns the blob. */
blob *gzipped(blob *source);

/* A ustar header with a right checksum. `link` may be NULL. */
void tar_header(blob *tar, char type, const char *name, size_t size, const char *link);
/* Makes the checksum right again after a change. */
void tar_seal(uint8_t *header);
void tar_member(blob *tar, char type, const char *name, const void *data, size_t size);
/* Files from a list of "name=content", or of "name>target" for hard links, with spaces between. */
void tar_files(blob *tar, const char *files);
/* tar_files() and the end marker. It returns a blob that must be saved before the next call. */
blob *tar_of(const char *files);

/* Each adds a feature to the entries of an Example. */
void bytes_feature(blob *features, const char *name, const void *data, size_t size);
void text_feature(blob *features, const char *name, const char *text);
void integer_feature(blob *features, const char *name, int64_t value);
void integers_feature(blob *features, const char *name, const int64_t *values, size_t count,
                      bool packed);
void floats_feature(blob *features, const char *name, const float *values, size_t count,
                    bool packed);
void tfrecord_frame(blob *file, const void *payload, size_t size);
/* Frames the features as an Example, and empties them. */
void tfrecord_example(blob *file, blob *features);

#define OPEN(path, ...) stk_from_path((path), STK_OPTS(stk_files_opts, __VA_ARGS__))

/* Reads all of `dataset` under the skip policy, and releases it. Each sample is written as its
 * first field, then "=" and any label; each bad one as "!"; and a space follows each. Bytes that
 * cannot be printed are left out, and numbers end with commas. It lasts until the next call. */
const char *samples_of(stk_dataset *dataset);
#define assert_samples(dataset, expected) assert_string_equal(samples_of(dataset), expected)

/* Fails unless a bad sample of the last samples_of() had `text` in its message. */
void assert_reported(const char *text);

/* Stops after each number of samples in turn, and resumes from there. Releases `dataset`. */
void assert_resumes(stk_dataset *dataset, const char *expected);

/* Whether a note of `dataset` holds `text`. */
bool has_note(const stk_dataset *dataset, const char *text);

#endif
