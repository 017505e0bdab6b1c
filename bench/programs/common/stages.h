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

/* `names` has a space between each two. */
bool stage_is(const json_t *stage, const char *names);

/* Adds one stage, or opens a source if `*dataset` is NULL. Errors start with `place`. */
int stage_add(const data_flags *flags, const json_t *stage, const char *place,
              stk_dataset **dataset);

/* The list of stages that `description` comes to. In it, "$x" stands for the member x of `values`,
 * or for the default if there is none. A stage with "if": ["x", "y"] is there only if all of those
 * are true, and one with "each": "x" is there for every item of that list, which is "$each". */
json_t *stages_fill(const char *description, json_t *values);

/* Fills in the description, and adds its stages. */
int stages_add(const data_flags *flags, const char *description, json_t *values,
               stk_dataset **dataset);

#endif
