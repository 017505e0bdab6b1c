/* A file format that stk_from_files() can recognise and open. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_FORMAT_H
#define STOKER_PIPELINE_SOURCES_COMMON_FORMAT_H

#include <stoker/files.h>

#include "lib/storage/input.h"
#include "pipeline/source.h"
#include "pipeline/sources/common/format_list.h"

/* The members of stk_files_opts that a format can use. The two limits suit every format. */
enum {
    STKI_OPTION_CLASSES = 1 << 0,
    STKI_OPTION_LABELS = 1 << 1,
    /* With `column_names` */
    STKI_OPTION_LABEL_COLUMN = 1 << 2,
    STKI_OPTION_ROOT = 1 << 3,
    STKI_OPTION_DATA_KEY = 1 << 4,
    STKI_OPTION_LABEL_KEY = 1 << 5,
    /* With `shuffle_shards` */
    STKI_OPTION_INDEX_CACHE = 1 << 6,
    STKI_OPTION_LABEL_DTYPE = 1 << 7,
    /* `zero_based`, `one_based` and `sparse_columns` */
    STKI_OPTION_SPARSE = 1 << 8,
    STKI_OPTION_DATA_COLUMNS = 1 << 9,
    /* With `encoding` */
    STKI_OPTION_FIELDS = 1 << 10,
    STKI_OPTION_MEMBER_KIND = 1 << 11,
    STKI_OPTION_MASKS = 1 << 12,
    /* `token_dtype` and `vocab_size` */
    STKI_OPTION_TOKENS = 1 << 13,
    STKI_OPTION_CLASS_LEVEL = 1 << 14,
    STKI_OPTION_DATUM_LAYOUT = 1 << 15,
    STKI_OPTION_SHUFFLE_GROUPS = 1 << 16,
    STKI_OPTION_WORD_COLUMNS = 1 << 17
};

typedef struct stki_format {
    const char *name;
    /* STKI_OPTION_*. Any other option is refused before `open` runs. */
    uint32_t options;
    /* Without this, neither function below is ever given a folder. */
    bool takes_folders;
    /* A folder that directly holds such files stands for them. */
    bool comes_in_shards;
    /* It has no signature, so it is asked last, and what it recognises may suit another too. */
    bool guesses;
    /* Whether `first` looks like this format. For a folder, `first` is NULL; else use
     * stki_input_peek() on it. */
    bool (*recognise)(const char *path, stki_input *first);
    /* Opens all the paths, whose braces are expanded, as one source. `opts` has its defaults filled
     * in. `first` is as above, with nothing consumed, and belongs to this function now: a pipe
     * cannot be opened again. */
    stk_dataset *(*open)(const char *const *paths, int64_t count, stki_input *first,
                         const stk_files_opts *opts);
} stki_format;

/* ../meson.build has the list. */
#define STKI_DECLARE_FORMAT(name) extern const stki_format stki_format_##name;
STKI_EACH_FORMAT(STKI_DECLARE_FORMAT)

#endif
