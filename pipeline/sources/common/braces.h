/* Ranges in paths, as in "train-{000..127}.tar". */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_BRACES_H
#define STOKER_PIPELINE_SOURCES_COMMON_BRACES_H

#include "pipeline/sources/common/texts.h"

/* Adds the paths that `pattern` stands for, in a shell's order and with its padding by zeros.
 * Braces that do not hold two numbers and two dots are ordinary characters. Fails, before it adds
 * any, if `paths` would then hold more than `limit`. */
stk_status stki_expand_braces(const char *pattern, int64_t limit, stki_texts *paths,
                              stki_failure *failure);

/* The same for a path that a user gave. One that really has braces in it stands for itself. */
stk_status stki_expand_path(const char *pattern, stki_texts *paths, stki_failure *failure);

#endif
