/* The members of a tar file in any dialect: v7, ustar, GNU and pax. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_TAR_READER_H
#define STOKER_PIPELINE_SOURCES_SHARDS_TAR_READER_H

#include "lib/storage/input.h"

enum {
    STKI_TAR_BLOCK_SIZE = 512,
    STKI_TAR_NAME_SIZE = 4096
};

/* Why a member's content cannot be had. Cached indexes hold these numbers. */
typedef enum stki_tar_obstacle {
    STKI_TAR_READABLE = 0,
    STKI_TAR_HARD_LINK = 1,
    STKI_TAR_SYMBOLIC_LINK = 2,
    STKI_TAR_SPARSE = 3,
    STKI_TAR_CONTINUED = 4
} stki_tar_obstacle;

typedef struct stki_tar_member {
    /* Both are without any leading "./" or "/". */
    char name[STKI_TAR_NAME_SIZE];
    char link_target[STKI_TAR_NAME_SIZE];
    /* Of the content; or after STK_E_DATA, of the damage. */
    int64_t offset;
    int64_t size;
    stki_tar_obstacle obstacle;
    /* Counts the archives that were joined to make the file. */
    int64_t archive;
} stki_tar_member;

/* It starts zeroed. */
typedef struct stki_tar_reader {
    stki_tar_member member;
    /* Options, to be set after stki_tar_start(). With the first, a member a.tar stands for a folder
     * a with its members. With the second, folders are members too, and end with a slash. */
    bool descends;
    bool lists_folders;
    /* The rest is private. */
    /* Of the inner archive that is being read, if `inner_end` is not 0. */
    int64_t inner_end;
    int64_t outer_next_header;
    int64_t outer_start;
    char inner_folder[STKI_TAR_NAME_SIZE];
    stki_input *input;
    int64_t next_header;
    int64_t archive_start;
    bool lost;
    bool ended;
    bool header_waits;
    uint8_t header[STKI_TAR_BLOCK_SIZE];
    uint8_t *extension;
    size_t extension_capacity;
} stki_tar_reader;

/* Borrows `input`. A reader may go on to another file. */
void stki_tar_start(stki_tar_reader *reader, stki_input *input);
void stki_tar_release(stki_tar_reader *reader);

/* Moves to the next member that is not a folder or a device, or gives STK_END. After STK_E_DATA it
 * looks for the next sound header. */
stk_status stki_tar_next(stki_tar_reader *reader, stki_failure *failure);

/* Reads the member's content into a buffer that grows. */
stk_status stki_tar_read(stki_tar_reader *reader, uint8_t **buffer, size_t *capacity,
                         stki_failure *failure);

/* Fails with the obstacle, if there is one. */
stk_status stki_tar_check_readable(stki_tar_obstacle obstacle, stki_failure *failure);

/* Whether it is an archive that `descends` would enter. */
bool stki_tar_is_inner(const stki_tar_member *member);

bool stki_tar_is_header(const uint8_t *data, size_t size);

#endif
