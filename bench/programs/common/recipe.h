/* Turns the data flags into a dataset. Functions return 0, or an exit status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_RECIPE_H
#define STOKER_BENCH_PROGRAMS_COMMON_RECIPE_H

#include "bench/programs/common/data_flags.h"

/* Opens `flags->paths`, with --classes. Refuses a source that an output would harm. */
int recipe_open_source(const data_flags *flags, stk_dataset **source);

/* For --save-classes and --save-vocab, once every source is open. `vocabulary` may be NULL. */
int recipe_save_classes(const data_flags *flags, const stk_dataset *source);
int recipe_save_vocabulary(const data_flags *flags, const stk_vocab *vocabulary);

/* Whether a path is a pipe, which cannot be read twice. */
bool recipe_reads_once(const data_flags *flags);

/* The recipe that was asked for, or else the default for this source. */
int recipe_choose(const data_flags *flags, const stk_dataset *source);

/* The form for evaluation, which augments, shuffles and replaces nothing, and drops only bad
 * samples. */
data_flags recipe_fixed_form(const data_flags *flags);

/* Loads or builds the vocabulary. Free it also after a failure. */
int recipe_find_vocabulary(const data_flags *flags, stk_dataset *source, stk_vocab **vocabulary);

/* Adds the stages on each sample to `*dataset`, and settles `flags->recipe`. Release `*dataset`
 * also after a failure. */
int recipe_transform(data_flags *flags, stk_dataset **dataset);

/* Adds the bad-sample policy, the order and the batches of one epoch. */
int recipe_batch(const data_flags *flags, stk_dataset **dataset);

const char *recipe_name(int recipe);

/* Prints and frees `error`. */
int recipe_fail(stk_error *error);

/* For a stage that was refused: what the flags asked for is at fault, unless memory ran out. */
int recipe_check(const stk_dataset *dataset);

/* Adds the cache stage, if --cache asks for it. */
stk_dataset *recipe_cache(const data_flags *flags, stk_dataset *dataset);

/* The image recipes, for the field "image". */
int recipe_transform_images(const data_flags *flags, stk_dataset **dataset);

stk_decode_opts recipe_decode_opts(const data_flags *flags);

#endif
