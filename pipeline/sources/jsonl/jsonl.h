/* JSON Lines files as a set of shards. An entry's offset and size are those of its line. */
#ifndef STOKER_PIPELINE_SOURCES_JSONL_JSONL_H
#define STOKER_PIPELINE_SOURCES_JSONL_JSONL_H

#include "pipeline/sources/fields/named_file.h"
#include "pipeline/sources/jsonl/line_reader.h"
#include "pipeline/sources/jsonl/line_value.h"
#include "pipeline/sources/shards/shards.h"
#include "pipeline/sources/tables/file_names.h"

typedef struct stki_jsonl {
    stki_shards shards;
    int64_t max_line_bytes;
    /* The option, as an absolute path that ends with a slash; or NULL. */
    const char *root;
    /* Opening reads the classes of every line. */
    bool indexes_classes;
    /* Only while the fields are being chosen. */
    struct survey *survey;
} stki_jsonl;

bool stki_jsonl_recognise(const char *path, stki_input *first);

/* Settles the fields by the first lines, and `indexes_classes`. */
stk_status stki_jsonl_choose_fields(stki_jsonl *source, stki_failure *failure);

/* Indexes the files, and numbers the classes if it reads them. */
stk_status stki_jsonl_index(stki_jsonl *source, stki_failure *failure);
int64_t stki_jsonl_line_of(const stki_shard_index *index, const stki_shard_entry *entry);

/* Warns if two classes that were found differ only in case, spaces, a full stop or Unicode form. */
stk_status stki_jsonl_warn_of_twins(stki_shards *shards, stki_failure *failure);

/* Converts `*line`, if the user has named an encoding. */
stk_status stki_jsonl_to_utf8(const stki_jsonl *source, stki_span *line, stki_line_memory *memory,
                              stki_failure *failure);

/* stki_field_spell() for a field of a line in UTF-8. */
stk_status stki_jsonl_spell(const stki_source_field *field, stki_span line,
                            stki_line_memory *memory, char names[STKI_NAMES_SIZE],
                            stki_failure *failure);

/* Where a file that `value` names lies. `path` is that of the file that holds the line. */
typedef struct stki_jsonl_file {
    char root[2 * PATH_MAX];
    stki_file_name name;
} stki_jsonl_file;

stk_status stki_jsonl_find_file(const stki_jsonl *source, const char *path,
                                const stki_stored *value, stki_jsonl_file *file,
                                stki_failure *failure);

#endif
