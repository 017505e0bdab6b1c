/* A pipeline file in place of a source and a recipe. The functions of recipe.h call these where
 * `flags->file` is set. An int is 0, or an exit status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_PIPELINE_FILE_H
#define STOKER_BENCH_PROGRAMS_COMMON_PIPELINE_FILE_H

#include "bench/programs/common/data_flags.h"

/* It lasts as long as the process. */
typedef struct pipeline_file {
    const char *name;
    struct json_t *stages;
    /* Its author meant it for scoring, so a stage that is not known here does not augment. */
    bool is_for_scoring;
    const char **paths;
    struct pipeline_file *earlier;
} pipeline_file;

/* Sets `flags->file`, and the flags that its stages stand for, such as the paths and the batch. */
int pipeline_load(data_flags *flags, const char *path, bool is_for_scoring);

/* The stages as text for a checkpoint, to be freed, and the reverse. After that,
 * `flags->paths` stand in for the file's source. */
char *pipeline_store(const pipeline_file *file);
int pipeline_recall(data_flags *flags, const char *name, const char *text, bool is_for_scoring);

/* Whether the file, which may be NULL, has that stage outside its nested pipelines. */
bool pipeline_has(const pipeline_file *file, const char *stage);

/* The depth that its decoding names, or 0. */
int64_t pipeline_depth(const pipeline_file *file);

/* Replaces `flags->file` by a form that augments, shuffles and repeats nothing. */
int pipeline_fix(data_flags *flags);

/* The stages of that form between the source and the batch, for other samples, which have no
 * labels. NULL if nothing tells what one of them is to do with those. */
struct json_t *pipeline_predicting_stages(const data_flags *flags);

/* Removes from the stages of `file` all that they do to the field `label`. */
void pipeline_ignore_labels(pipeline_file *file);

/* A text among the parameters of the first such stage, or NULL. `file` may be NULL. */
const char *pipeline_text(const pipeline_file *file, const char *stage, const char *name);

/* Removes the first such stage, and all that follow. */
void pipeline_end_at(pipeline_file *file, const char *stage);

/* For `pack`: keeps the stages up to `bpe`, or before decoding and batches, and sets the flags of
 * the tokenizer. The second then adds those that follow the source. */
int pipeline_keep_stored_form(data_flags *flags);
int pipeline_add_all(const data_flags *flags, stk_dataset **dataset);

/* The vocabulary that the file names, to be freed; NULL if it has none. */
int pipeline_vocabulary(const pipeline_file *file, stk_vocab **vocabulary);

/* The three parts of a file: its source, the stages on each sample, and the order with the batches.
 */
int pipeline_open_source(const data_flags *flags, stk_dataset **source);
int pipeline_transform(const data_flags *flags, stk_dataset **dataset);
int pipeline_batch(const data_flags *flags, stk_dataset **dataset);

/* For the two .c files of this header. Takes over `stages`. */
pipeline_file *pipeline_keep(const char *name, struct json_t *stages, bool is_for_scoring);

#endif
