/* A file format that stk_from_files() can recognise and open. */
#ifndef STOKER_PIPELINE_SOURCES_FORMAT_H
#define STOKER_PIPELINE_SOURCES_FORMAT_H

#include <stoker/files.h>

#include "pipeline/source.h"
#include "pipeline/sources/input.h"

typedef struct stki_format {
    const char *name;
    /* Whether `first` looks like this format. Formats with a signature are asked before those that
     * have to guess. For a folder, `first` is NULL; else use stki_input_peek() on it. */
    bool (*recognise)(const char *path, stki_input *first);
    /* Opens all the paths, whose braces are expanded, as one source. `opts` has its defaults filled
     * in. `first` is as above, with nothing consumed, and belongs to this function now: a pipe
     * cannot be opened again. */
    stk_dataset *(*open)(const char *const *paths, int64_t count, stki_input *first,
                         const stk_files_opts *opts);
} stki_format;

#endif
