/* A set of tar, TFRecord or JSON Lines files as one source: what those formats share. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_SHARDS_H
#define STOKER_PIPELINE_SOURCES_SHARDS_SHARDS_H

#include <stdatomic.h>

#include "lib/base/arena.h"
#include "lib/storage/compression.h"
#include "lib/text/string_table.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/folder/class_level.h"
#include "pipeline/sources/shards/shard_index.h"

enum {
    STKI_SHARD_OPTIONS = STKI_OPTION_CLASSES | STKI_OPTION_DATA_KEY | STKI_OPTION_LABEL_KEY |
                         STKI_OPTION_INDEX_CACHE | STKI_OPTION_FIELDS,
    STKI_MOST_SEEN_KEYS = 256
};

typedef struct stki_shard {
    /* Its name is as it was given; its path is absolute. A pipe has nothing else. */
    stki_file file;
    bool is_pipe;
    stki_compression compression;
    stki_index_stamp stamp;
    stki_shard_index index;
    /* In a stream these are known only with `shuffle_shards`. */
    int64_t first_record;
    int64_t record_count;
} stki_shard;

static inline const stki_shard *stki_shard_of(const stki_shard_index *index)
{
    return (const stki_shard *)((const char *)index - offsetof(stki_shard, index));
}

/* How a format reads a stream. A cursor starts zeroed, and lasts for a pass. */
typedef struct stki_cursor_ops {
    size_t size;
    /* Comes before each file. */
    void (*start)(const void *state, void *cursor, stki_input *input);
    /* Takes in the file's next record, or gives STK_END. Saved states count these calls. */
    stk_status (*advance)(const void *state, void *cursor, stki_failure *failure);
    /* The name, which may be empty, and the offset of what `advance` took in or failed on. */
    const char *(*locate)(const void *cursor, int64_t *offset);
    stk_status (*deliver)(stk_call *call, const void *state, void *cursor);
    /* Writes the label of what `advance` took in, as it is stored, in STKI_NAMES_SIZE bytes. */
    stk_status (*spell_label)(const void *state, void *cursor, char *names, stki_failure *failure);
    void (*release)(void *cursor);
} stki_cursor_ops;

/* The first member of a format's state, so that the functions here can serve as the source's. */
typedef struct stki_shards {
    stki_shard *items;
    int64_t count;
    /* Some file is a pipe or is compressed. */
    bool is_stream;
    bool has_pipe;
    /* A first file that is a pipe, until a pass takes it. */
    stki_input *pipe;
    atomic_bool pipes_used;
    const stki_cursor_ops *cursor_ops;
    /* What a record takes in the file beyond its entry's size. */
    int64_t frame_bytes;
    stki_field_list fields;
    /* A record is then a run of entries, one for each field. Those with a label are not read. */
    bool has_entry_per_field;
    /* Of whatever else a format has decided about the records of a stream. */
    uint64_t layout_hash;
    /* Whether a cached index must be built again; or NULL. */
    bool (*is_outdated)(const stki_shard_index *index);
    /* If records are lines, an entry's number; `locate` then gives that too. Else NULL. */
    int64_t (*line_of)(const stki_shard_index *index, const stki_shard_entry *entry);
    /* What `deliver` gives, if the format adds a stage that makes the fields of it; else NULL. */
    const stk_field *const *raw_outputs;

    /* Copies of the options. */
    const char *data_key;
    const char *label_key;
    const char *index_cache;
    stk_classes *given_classes;
    int64_t max_record_bytes;
    const char *root;
    bool labels_unwanted;
    stki_label_rule label_rule;
    bool shuffles;
    bool is_like_another;

    stki_labels *labels;
    stki_texts notes;
    stki_texts ignored;
    stki_texts warnings;
    /* The extensions or features at the start, and those of them that are not delivered. */
    stki_string_table seen_keys;
    stki_texts unused_keys;
    stki_arena arena;
} stki_shards;

static inline size_t stki_entries_per_record(const stki_shards *shards)
{
    return shards->has_entry_per_field ? (size_t)shards->fields.count : 1;
}

/* ---- Opening, in this order ---- */

/* Looks at every file, and takes over `first`. Returns a format's state of `size` bytes, zeroed
 * after the shards that it starts with; or NULL. */
void *stki_shards_open(size_t size, const char *const *paths, int64_t count, stki_input *first,
                       const stk_files_opts *opts, stki_failure *failure);

/* A hash of the keys among the options. */
uint64_t stki_shards_key_hash(const stki_shards *shards);

/* Shows `look` the start of one file after another, for as long as it gives STK_END. A pipe other
 * than the first file ends that. */
typedef stk_status (*stki_look_fn)(void *state, stki_input *input, stki_failure *failure);
stk_status stki_shards_probe(stki_shards *shards, stki_look_fn look, stki_failure *failure);

/* Fills every shard's index, in parallel, from the cache or by `scan`. `settings` is a hash of the
 * format and of all else that `scan` depends on. No file may be a pipe. */
typedef stk_status (*stki_scan_fn)(const void *state, stki_input *input, stki_shard_index *index,
                                   stki_failure *failure);
stk_status stki_shards_index(stki_shards *shards, stki_scan_fn scan, uint64_t settings,
                             stki_failure *failure);

/* For `scan`: appends a record for the damage that `failure` describes. */
stk_status stki_shards_add_damage(const stki_shards *shards, stki_shard_index *index,
                                  int64_t offset, stki_failure *failure);

/* Numbers the labels of the entries, afresh. `label_text` gives NULL for an entry that has none.
 * With named fields it may give lines: the entry's label, and other classes that it names.
 * `folders` is NULL unless the labels are their names. */
typedef const char *(*stki_label_text_fn)(const void *state, const stki_shard_index *index,
                                          const stki_shard_entry *entry, size_t *length);
stk_status stki_shards_label(stki_shards *shards, stki_label_text_fn label_text,
                             const stki_tree *folders, stki_failure *failure);
/* The usual `label_text`: the entry's detail. */
const char *stki_label_in_detail(const void *state, const stki_shard_index *index,
                                 const stki_shard_entry *entry, size_t *length);

stk_status stki_shards_see_key(stki_shards *shards, stki_span key, stki_failure *failure);
stk_status stki_shards_list_unused(stki_shards *shards,
                                   bool (*is_delivered)(const void *state, const char *key),
                                   stki_failure *failure);

/* For a stream: counts the records if its files are to be shuffled, or else warns if they should
 * be. It empties the indexes. */
stk_status stki_shards_prepare_order(stki_shards *shards, stki_failure *failure);

/* Makes a source that gives the fields. Takes over the state. */
stk_dataset *stki_shards_source(stki_shards *shards, const char *format,
                                stk_status (*read)(stk_call *call, void *state));

/* Frees a format's state. NULL is fine. */
void stki_shards_destroy(void *state);

/* ---- Reading ---- */

const stki_shard_entry *stki_shards_find(const stki_shards *shards, int64_t record,
                                         const stki_shard **shard);

/* Fails with the entry's problem, or if it is over the limit. */
stk_status stki_shards_check_entry(const stki_shards *shards, const stki_shard *shard,
                                   const stki_shard_entry *entry, stki_failure *failure);
stk_status stki_shards_check_size(const stki_shards *shards, int64_t size, stki_failure *failure);

/* Reads the ranges of the call's record, in as few reads as their places allow; it sorts them. Only
 * what `will_need` in shards.c has asked for is read ahead. */
stk_status stki_shard_read(stk_call *call, const stki_shard *shard, stki_range *ranges,
                           size_t count);

/* Names a record for an error. `place` is its offset, or its line. */
void stki_shards_describe(const stki_shards *shards, const stki_shard *shard, const char *name,
                          int64_t place, char *text, size_t size);

/* The class map that labels are looked up in, or NULL. */
const stk_classes *stki_shards_classes(const stki_shards *shards);

/* Gives the label of the record that starts at `entry`. */
stk_status stki_shards_output_label(stk_call *call, const stki_shards *shards,
                                    const stki_shard_entry *entry);

/* The streams: for files, for shuffled files, and with no saved position for pipes. */
extern const stki_stream_ops stki_shard_shuffled_stream;
extern const stki_stream_ops stki_shard_file_stream;
extern const stki_stream_ops stki_shard_pipe_stream;

#endif
