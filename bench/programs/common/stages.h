/* Stages as JSON, whether from a recipe or from a pipeline file. Functions that return an int give
 * 0, or an exit status after printing why. Release a dataset also after a failure. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_STAGES_H
#define STOKER_BENCH_PROGRAMS_COMMON_STAGES_H

#include <jansson.h>

#include "bench/programs/common/data_flags.h"

/* Quotes JSON that is written out in the code, once the macros in it are expanded. */
#define JSON(...) JSON_AS_TEXT(__VA_ARGS__)
#define JSON_AS_TEXT(...) #__VA_ARGS__

/* "" if it has none. */
const char *stage_name(const json_t *stage);

/* Both lists have a space between each two words. `words` may be NULL. */
bool is_among(const char *word, const char *words);
bool stage_is(const json_t *stage, const char *names);

/* Adds one stage, or opens a source if `*dataset` is NULL. Errors start with `place`. */
int stage_add(const data_flags *flags, const json_t *stage, const char *place,
              stk_dataset **dataset);

/* Whether a value is present, and neither false nor 0. */
bool value_holds(const json_t *value);

/* The list of stages that `description` comes to. In it, "--x" and "$x" stand for the members --x
 * and x of `values`, or for the default if there is none. A stage with "if": ["--x", "$y"] is there
 * only if none of those is absent, false or 0. One with "each": "$x" is there for every item of
 * that list, which is "$each". */
json_t *stages_fill(const char *description, json_t *values);

/* Fills in the description, and adds its stages. */
int stages_add(const data_flags *flags, const char *description, json_t *values,
               stk_dataset **dataset);

#endif
