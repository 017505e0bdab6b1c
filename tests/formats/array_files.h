/* What the tests of .npy, IDX and CIFAR files share. */
#ifndef STOKER_TESTS_FORMATS_ARRAY_FILES_H
#define STOKER_TESTS_FORMATS_ARRAY_FILES_H

#include "tests/formats/samples.h"

#define VALUES(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})

enum {
    FILE_ROOM = 128 * 1024
};

/* Where a file is built before it is saved. */
extern uint8_t file[FILE_ROOM];

/* Bytes that seldom repeat, and are none of them small. */
const uint8_t *pattern(void);

/* Gzips the file if its name says so. */
const char *save(const char *name, const void *bytes, size_t size);

/* Builds a .npy in `file`, and returns its size. */
size_t build_npy(int version, const char *header, const void *data, size_t size);

const char *write_npy(const char *name, const char *type, const char *shape, const void *data,
                      size_t size);
const char *write_three_rows(const char *name);

/* Fails unless the samples, end to end, are `bytes`. Releases `dataset`. */
void assert_rows(stk_dataset *dataset, size_t rows, const uint8_t *bytes, size_t row_size);

#endif
