/* From the paths that a user gives to the files that they stand for, and the format of those. */
#ifndef STOKER_PIPELINE_SOURCES_FIND_FILES_H
#define STOKER_PIPELINE_SOURCES_FIND_FILES_H

#include "pipeline/sources/formats.h"

typedef struct stki_files_request {
    stk_files_opts opts;
    stk_files_opts like;
    const stki_format *format;
    stki_texts paths;
    stki_input *first;
    const char **unlabelled_fields;
} stki_files_request;

/* Fills in `paths`, `format` unless it is set, and `first` unless the first path is a folder. The
 * caller frees and closes them, also after a failure. */
stk_status stki_find_files(stki_files_request *request, const char *const *paths, int64_t count,
                           stki_failure *failure);

#endif
