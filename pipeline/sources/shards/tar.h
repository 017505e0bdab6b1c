/* Tar files as samples, by WebDataset's rule: members with the same key form one sample, and the
 * key is the name up to the first dot of its last part. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_TAR_H
#define STOKER_PIPELINE_SOURCES_SHARDS_TAR_H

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
    STKI_TAR_OBSTACLE_SHIFT = 4
};

enum {
    STKI_TAR_LONGEST_LABEL = 255
};

/* The message for a label member, with its name and the cause; and one such cause. */
#define STKI_TAR_BAD_LABEL "%s cannot be the label: %s"
#define STKI_TAR_SECOND_LABEL "the key has one already"

typedef enum stki_tar_labels {
    STKI_TAR_UNLABELLED,
    STKI_TAR_BY_MEMBER,
    STKI_TAR_BY_FOLDER
} stki_tar_labels;

typedef struct stki_tar {
    stki_shards shards;
    stki_tar_role sample_role;
    stki_tar_labels labels;
    /* With labels by folder: where the class starts in each name. In a pipe that is not known, and
     * the given class map picks the folder. */
    size_t class_start;
} stki_tar;

/* ---- tar_member.c ---- */

size_t stki_tar_key_length(const char *name);

stki_tar_role stki_tar_role_of(const stki_shards *shards, const char *name);

/* The class folder in `name`, or NULL. */
const char *stki_tar_class_of(const stki_tar *tar, const char *name, size_t *length);

/* Copies a label member's content without the space around it. If `size` is over the limit,
 * `content` is not read. */
stk_status stki_tar_parse_label(const void *content, int64_t size,
                                char label[STKI_TAR_LONGEST_LABEL + 1], stki_failure *failure);

/* Fails unless a key's members, which `entry` sums up, make a sample. */
stk_status stki_tar_check_key(const stki_tar *tar, const stki_shard_entry *entry,
                              stki_failure *failure);

/* Whether the sample is the member's bytes as they are. */
bool stki_tar_is_verbatim(const stki_tar *tar, const char *name);

/* Gives a member's content as output 0, with gzip undone and text as UTF-8. */
stk_status stki_tar_output(stk_call *call, const stki_tar *tar, const char *name,
                           const uint8_t *content, size_t size);

/* ---- tar_index.c: an entry for each key ---- */

stk_status stki_tar_scan(const void *shards, stki_input *input, stki_shard_index *index,
                         stki_failure *failure);

/* The same for the first members only. */
stk_status stki_tar_scan_start(const stki_shards *shards, stki_input *input,
                               stki_shard_index *index, stki_failure *failure);

/* ---- tar_stream.c ---- */

extern const stki_cursor_ops stki_tar_cursor_ops;

#endif
