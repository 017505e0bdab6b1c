/* The recipes, as descriptions for stages_fill(). recipe_values.c has the values that they name. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_DESCRIPTIONS_H
#define STOKER_BENCH_PROGRAMS_COMMON_DESCRIPTIONS_H

#include "bench/programs/common/stages.h"

typedef struct recipe_description {
    const char *name;
    const char *field; /* that it needs, or NULL */
    const char *stages;
    /* Flags that act through a "$" value. Those that are not here or in `stages` get a warning. */
    const char *also_takes;
    int64_t side;  /* the default for --size; 0 for the images' own */
    int scored_as; /* the RECIPE_* that stands in when samples are scored, if another does */
    bool flips;    /* the default for --flip */
    int filter;    /* the default for --filter, if that is not the stages' own */
    double erase;  /* the default for --erase */
} recipe_description;

/* By RECIPE_*. */
extern const recipe_description recipe_descriptions[];

/* Only the decoding of every image, and with --tokenizer the encoding of the text. */
extern const char decoding_description[];

/* What follows every recipe: the bad-sample policy, the order and the batches. */
extern const char order_description[];

/* Every data flag that is set, and what follows from them and the fields. Free them with
 * json_decref(). */
json_t *recipe_values(const data_flags *flags, const stk_dataset *dataset);

/* Adds the values that an image recipe needs too. Returns 0, or an exit status after printing why.
 */
int recipe_image_values(const data_flags *flags, stk_dataset *source, json_t *values);

/* The same for the tokens recipe. */
int recipe_token_values(const data_flags *flags, const stk_dataset *source, json_t *values);

/* Warns of each flag that is set, and that the recipe has no use for on this source. */
void recipe_warn_of_unused(const data_flags *flags, const json_t *values);

/* Has the batch join the named fields whose shape varies, and that the recipe has left alone. */
int recipe_collate_rest(const data_flags *flags, const json_t *values, stk_dataset **dataset);

/* The shorter side from which evaluation crops `side`. Unless `share` is positive, it keeps the
 * usual one. */
int64_t recipe_shorter_side(int64_t side, double share);

#endif
