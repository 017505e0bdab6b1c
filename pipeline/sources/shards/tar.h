/* Tar files as samples, by WebDataset's rule: members with the same key form one sample, and the
 * key is the name up to the first dot of its last part. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_TAR_H
#define STOKER_PIPELINE_SOURCES_SHARDS_TAR_H

#include "pipeline/sources/fields/json_value.h"
#include "pipeline/sources/folder/class_level.h"
#include "pipeline/sources/shards/shards.h"
#include "pipeline/sources/shards/tar_reader.h"

/* What a member is, by its name. Up to STKI_ROLE_IMAGE, a higher one has the better claim to be the
 * sample. An entry's `kind` is the role of its best member, so cached indexes hold the numbers. */
typedef enum stki_tar_role {
    STKI_ROLE_NONE = 0,
    STKI_ROLE_METADATA = 1,
    STKI_ROLE_DATA = 2,
    STKI_ROLE_TEXT = 3,
    STKI_ROLE_IMAGE = 4,
    STKI_ROLE_LABEL,
    STKI_ROLE_HIDDEN
} stki_tar_role;

/* An entry's flags. Above them lies the stki_tar_obstacle of its member. */
enum {
    /* Another member of the key has the same role. */
    STKI_TAR_RIVALLED = 1,
    /* It is that other member. Images get such entries, as in an image folder each is a sample. */
    STKI_TAR_RIVAL = 2,
    /* With the first: this is no key that only repeats. Version 1.0.0 did not tell them apart. */
    STKI_TAR_CONFIRMED = 4,
    STKI_TAR_OBSTACLE_SHIFT = 4
};

enum {
    STKI_TAR_LONGEST_LABEL = 255,
    /* The start of a file ends after this many members, or with a few keys after so many bytes. */
    STKI_TAR_START_MEMBERS = 1024,
    STKI_TAR_START_BYTES = 8 << 20
};

/* The message for a label member, with its name and the cause; and one such cause. */
#define STKI_TAR_BAD_LABEL "%s cannot be the label: %s"
#define STKI_TAR_SECOND_LABEL "the key has one already"

typedef enum stki_tar_labels {
    STKI_TAR_UNLABELLED,
    STKI_TAR_BY_MEMBER,
    STKI_TAR_BY_FOLDER
} stki_tar_labels;

/* A named field's key, taken apart. */
typedef struct stki_tar_key {
    const char *extension;
    /* The way to a value inside a JSON member, or NULL. */
    const char *path;
} stki_tar_key;

typedef struct stki_tar {
    stki_shards shards;
    /* For each named field; else NULL, and the rest says what the sample and the label are. */
    stki_tar_key *keys;
    /* While opening. */
    struct stki_tar_probe *probe;
    stki_tar_role given_role; /* by the option, or none */
    stki_tar_role sample_role;
    stki_tar_labels labels;
    /* For labels by folder. In a pipe the top is not known, so the given class map picks the
     * folder. It is STKI_LEVEL_ARCHIVE only where the files themselves are the classes. */
    stki_class_level level;
    /* Its members are archives, which stand for folders. */
    bool is_nested;
} stki_tar;

/* ---- tar_member.c ---- */

size_t stki_tar_key_length(const char *name);

stki_tar_role stki_tar_role_of(const stki_shards *shards, const char *name);

/* Whether an archive's member is, or lies in, something that listings leave out. */
bool stki_member_is_hidden(const char *name);

/* The same for a member with that extension. */
stki_tar_role stki_tar_role_of_extension(const stki_shards *shards, const char *extension);

/* A file's name without its folder, and without ".tar" and what follows. */
stki_span stki_tar_stem(const char *path);

/* The class of the member `name` of the file `path`, or NULL. */
const char *stki_tar_class_of(const stki_tar *tar, const char *path, const char *name,
                              size_t *length);

/* Copies a label member's content without the space around it. If `size` is over the limit,
 * `content` is not read. */
stk_status stki_tar_parse_label(const void *content, int64_t size,
                                char label[STKI_TAR_LONGEST_LABEL + 1], stki_failure *failure);

/* Fails unless a key's members, which `entry` sums up, make a sample. */
stk_status stki_tar_check_key(const stki_tar *tar, const stki_shard_entry *entry,
                              stki_failure *failure);

/* Whether all that follows the name's key is `extension`, with or without a last ".gz". */
bool stki_tar_has_extension(const char *name, const char *extension);

/* ---- tar_overview.c: what the first members show ---- */

/* Lists the extensions in `shards.seen_keys`, and sets `is_nested`. */
stk_status stki_tar_take_overview(stki_tar *tar, stki_failure *failure);

/* Once the fields are known: lists the extensions that are not delivered. */
stk_status stki_tar_list_unused(stki_tar *tar, stki_failure *failure);

/* Warns if samples such as the member `name` are likely to be wanted in another form. */
stk_status stki_tar_warn_of_form(stki_tar *tar, const char *name, stki_failure *failure);

/* ---- tar_folders.c: classes from folders, or from the files' own names ---- */

/* Whether the files are named as classes are, by ImageNet or by the given class map. */
bool stki_tar_files_are_classes(const stki_tar *tar);

/* For indexed images with no label members: sets `labels` and `level`, leaves the names of all the
 * members in `tree`, and tells of the choice. */
stk_status stki_tar_find_folders(stki_tar *tar, stki_tree *tree, stki_failure *failure);

/* ---- tar_values.c: from members to fields ---- */

/* A member's content. Fields that are in one member have the same `content.data`. */
typedef struct stki_tar_part {
    stki_span content;
    bool is_gzipped;
    /* The field has been given already. */
    bool is_done;
} stki_tar_part;

/* Holds the value that was last found. It starts zeroed, but for `call`, which may be NULL. */
typedef struct stki_tar_finder {
    stk_call *call;
    stki_arena arena;
    stki_json_document json;
    const char *json_source;
    stki_span string;
} stki_tar_finder;

stk_status stki_tar_find_value(const stki_tar *tar, stki_tar_finder *finder, int32_t field,
                               const stki_tar_part *part, stki_stored *value,
                               stki_failure *failure);
void stki_tar_finder_free(stki_tar_finder *finder);

/* Gives each of the first `count` fields from its part. */
stk_status stki_tar_output(stk_call *call, const stki_tar *tar, const stki_tar_part *parts,
                           int32_t count);

/* ---- tar_fields.c: named fields ---- */

/* Takes the keys apart, and learns the fields' types and shapes from the first members. */
stk_status stki_tar_find_fields(stki_tar *tar, stki_failure *failure);

/* Whether the member makes its key a record. A text or metadata, such as a README, does so only if
 * it is a field. */
bool stki_tar_makes_record(const stki_tar *tar, const char *name);

/* Fails unless `entry`, whose `kind` is non-zero if there is such a member, can give the field. */
stk_status stki_tar_check_field(const stki_tar *tar, int32_t field, const stki_shard_entry *entry,
                                stki_failure *failure);

/* ---- tar_index.c: an entry for each key, or for each of its named fields ---- */

stk_status stki_tar_scan(const void *shards, stki_input *input, stki_shard_index *index,
                         stki_failure *failure);

/* Whether a cached index is one that the scan would not give. */
bool stki_tar_index_is_outdated(const stki_shard_index *index);

/* The scan of the first members only. */
stk_status stki_tar_scan_start(const stki_shards *shards, stki_input *input,
                               stki_shard_index *index, stki_failure *failure);

/* ---- tar_stream.c ---- */

extern const stki_cursor_ops stki_tar_cursor_ops;

#endif
