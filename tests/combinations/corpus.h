/* Tiny data sets of every format, many of them with a few bad records. */
#ifndef STOKER_TESTS_COMBINATIONS_CORPUS_H
#define STOKER_TESTS_COMBINATIONS_CORPUS_H

#include "tests/combinations/scratch.h"

enum {
    RECORDS = 30, /* in most of them */
    FILES = 3,    /* of those that are sharded */
    ROW_GROUPS = 5,
    FIRST_GROUP_ROWS = 4 /* and each later one has a row more */
};

/* Where each file starts, and where the last ends. */
extern const int file_starts[FILES + 1];

typedef enum family {
    IMAGES,
    TEXTS,
    NUMBERS,
    TOKENS,
    FAMILIES
} family;

typedef struct data_set {
    const char *format;
    family family;
    /* Those of its `files` stage, as a template. "@" stands for the folder, on either storage. */
    const char *parameters;
} data_set;

/* Ends with one that has no format. */
extern const data_set data_sets[];

/* Whether this build can read the format. */
bool is_built(const char *format);

/* A cmocka set-up that writes them and tokenizer.json to the temporary folder, and moves there. */
int write_corpus(void **state);

#endif
