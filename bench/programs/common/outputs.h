/* The one rule for every file that a program writes: it replaces nothing that the run reads, and
 * nothing but an empty file or an earlier output of its own kind.
 *
 * A program claims its outputs first, and then shows every input, before it writes anything.
 * Functions return 0, or an exit status after printing why. A path may be NULL. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_OUTPUTS_H
#define STOKER_BENCH_PROGRAMS_COMMON_OUTPUTS_H

#include <stdbool.h>

#include <stoker/stoker.h>

/* A file that is not empty, by its first few thousand bytes. */
typedef struct output_head {
    const char *path;
    const char *bytes;
    size_t size;
} output_head;

typedef struct output_kind {
    const char *name; /* with its article */
    /* Such a file starts with `signature`, and passes `is_own`. Either may be NULL. */
    const char *signature;
    bool (*is_own)(const output_head *head);
    /* It might be one of the samples of a folder or a list. */
    bool may_be_sample;
} output_kind;

extern const output_kind output_state;
extern const output_kind output_classes;
extern const output_kind output_vocabulary;
extern const output_kind output_trace;
/* For a file that is loaded first, and that its loader refuses if it is of another kind. */
extern const output_kind output_loaded;

/* Also refuses a path that another flag has claimed. `flag` must last. */
int outputs_claim(const char *flag, const char *path, const output_kind *kind);
int outputs_claim_in(const char *flag, const char *folder, const char *name,
                     const output_kind *kind);

/* `updater` is a flag whose output may be this very input, or NULL. */
int outputs_check_input(const char *path, const char *updater);

/* Every file that the dataset's sources read. */
int outputs_check_source(const stk_dataset *dataset);

#endif
