/* Fills a list of files from a folder that has a sub-folder for each class. */
#ifndef STOKER_PIPELINE_SOURCES_FOLDER_CLASS_FOLDERS_H
#define STOKER_PIPELINE_SOURCES_FOLDER_CLASS_FOLDERS_H

#include "pipeline/sources/folder/file_list.h"

/* Adds the files beneath `root` that `is_sample` accepts by their relative name, and lists the
 * others as ignored. Their classes go by class_level.h. `has_siblings` if it is one of several. */
stk_status stki_file_list_add_folder(stki_file_list *list, const char *root, bool has_siblings,
                                     bool (*is_sample)(const char *name),
                                     const stk_files_opts *opts, stki_failure *failure);

#endif
