/* The table of formats, and which of them a path holds. */
#ifndef STOKER_PIPELINE_SOURCES_FORMATS_H
#define STOKER_PIPELINE_SOURCES_FORMATS_H

#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/texts.h"

stk_status stki_format_by_name(const char *name, const stki_format **format, stki_failure *failure);

/* `input` is NULL for a folder. If no format fits, it fails with what the path seems to hold. */
stk_status stki_format_recognise(const char *path, stki_input *input, const stki_format **format,
                                 stki_failure *failure);

/* If `folder` stands for the shards that it directly holds, adds their paths; else adds nothing.
 * `wanted` is the format that the user named, or NULL. Fails if it is unclear what is meant. */
stk_status stki_find_shards(const char *folder, const stki_format *wanted, bool are_classes,
                            stki_texts *paths, stki_failure *failure);

#endif
