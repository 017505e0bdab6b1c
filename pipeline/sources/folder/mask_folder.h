/* A folder of masks beside a folder of images. */
#ifndef STOKER_PIPELINE_SOURCES_FOLDER_MASK_FOLDER_H
#define STOKER_PIPELINE_SOURCES_FOLDER_MASK_FOLDER_H

#include "pipeline/sources/folder/file_list.h"

/* Gives each image of `list`, which was made from `paths`, its mask in `opts->masks`. */
stk_status stki_add_mask_folder(stki_file_list *list, const char *const *paths, int64_t count,
                                const stk_files_opts *opts, stki_texts *warnings,
                                stki_failure *failure);

#endif
