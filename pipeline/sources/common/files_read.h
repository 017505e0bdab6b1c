/* Which files a source reads. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_FILES_READ_H
#define STOKER_PIPELINE_SOURCES_COMMON_FILES_READ_H

#include "pipeline/source.h"
#include "pipeline/sources/common/texts.h"

/* Puts copies of `paths` before the `files` of a source that was just made. Consumes `source`,
 * which may have failed. */
STK_USE stk_dataset *stki_ds_keep_paths(stk_dataset *source, const stki_texts *paths);

/* The same for stk_ds_unused_key(). */
STK_USE stk_dataset *stki_ds_keep_unused_keys(stk_dataset *source, const stki_texts *keys);

#endif
