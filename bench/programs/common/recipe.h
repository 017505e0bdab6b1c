/* Turns the data flags, or their pipeline file, into a dataset. Functions return 0, or an exit
 * status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_RECIPE_H
#define STOKER_BENCH_PROGRAMS_COMMON_RECIPE_H

#include "bench/programs/common/data_flags.h"

/* Opens `flags->paths`, with --classes. Refuses a source that an output would harm. */
int recipe_open_source(const data_flags *flags, stk_dataset **source);

/* For --save-classes and --save-vocab, once every source is open. `vocabulary` may be NULL. */
int recipe_save_maps(const data_flags *flags, const stk_dataset *source,
                     const stk_vocab *vocabulary);

/* Whether a path is a pipe, which cannot be read twice. */
bool recipe_reads_once(const data_flags *flags);

/* The recipe that was asked for, or else the default for this source. */
int recipe_choose(const data_flags *flags, const stk_dataset *source);

/* Changes them to the form for evaluation, which augments, shuffles and replaces nothing, and drops
 * only bad samples. */
int recipe_fix(data_flags *flags);

/* Loads or builds the vocabulary. Free it also after a failure. */
int recipe_find_vocabulary(const data_flags *flags, stk_dataset *source, stk_vocab **vocabulary);

/* Adds the stages on each sample to `*dataset`, and settles `flags->recipe`. Release `*dataset`
 * also after a failure. Free `*vocabulary`, which is set if one had to be loaded or built. */
int recipe_transform(data_flags *flags, stk_dataset **dataset, stk_vocab **vocabulary);

/* Adds the bad-sample policy, the order and the batches of one epoch. */
int recipe_batch(const data_flags *flags, stk_dataset **dataset);

const char *recipe_name(int recipe);

/* Prints and frees `error`. */
int recipe_fail(stk_error *error);

/* Prints the dataset's warnings, or its error, for which the flags or the pipeline file are at
 * fault. */
int recipe_check(const data_flags *flags, const stk_dataset *dataset);

/* Decodes every image, applies --tokenizer, and does nothing else. */
int recipe_decode(const data_flags *flags, stk_dataset **dataset);

/* What --tail comes to, and its word in a pipeline file. */
int32_t recipe_tail(const data_flags *flags);
const char *recipe_tail_name(const data_flags *flags);

/* Whether the settled recipe gives `tokens` from a vocabulary of words. */
bool recipe_tokenizes(const data_flags *flags);

/* Whether the source is token files. */
bool recipe_reads_tokens(const stk_dataset *source);

/* Whether the tokens recipe packs this source's documents, and does not merely cut rows. */
bool recipe_packs(const data_flags *flags, const stk_dataset *source);

/* The tokenizer of --tokenizer, which lasts as long as the process; NULL without the flag. */
int recipe_tokenizer(const data_flags *flags, const stk_tokenizer **tokenizer);

/* The id of --end-token, or else the tokenizer's; negative with neither. */
int recipe_end_token(const data_flags *flags, int32_t *id);

bool recipe_has_named_fields(const data_flags *flags);

/* Whether a recipe pads or joins every field of these samples whose shape varies. */
bool recipe_collates(const data_flags *flags, const stk_dataset *samples);

#endif
