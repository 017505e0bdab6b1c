/* A guess that has a rival is never silent. Its warning says what was chosen, and ends with the
 * flags that choose the rival, in a form that a shell takes as it stands:
 *
 *     rows.csv: the label is column "place"; for column "y", pass --label-column y */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_RIVALS_H
#define STOKER_PIPELINE_SOURCES_COMMON_RIVALS_H

#include <stdbool.h>

#include "pipeline/sources/common/texts.h"

typedef struct stki_shell_word {
    char text[1024];
} stki_shell_word;

/* Formats one word of a command, in quotes if a shell would change it. One that is too long
 * becomes '...'. */
stki_shell_word stki_word(const char *format, ...) STKI_PRINTF(1, 2);

/* Adds "CHOSEN; for RIVAL, pass FLAGS" to a source's warnings. Every part of `flags` that comes
 * from a file must have been through stki_word(). */
stk_status stki_warn_of_rival(stki_texts *warnings, stki_failure *failure, const char *rival,
                              const char *flags, const char *chosen_format, ...) STKI_PRINTF(5, 6);

/* Makes `stki_source.warnings` those of the dataset, which has just been opened. If `is_strict`,
 * any warning is an error. Consumes `source`, which may have failed. */
STK_USE stk_dataset *stki_ds_raise_warnings(stk_dataset *source, bool is_strict);

#endif
