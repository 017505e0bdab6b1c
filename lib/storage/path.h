/* Paths on any storage: their parts, and what they name. */
#ifndef STOKER_LIB_STORAGE_PATH_H
#define STOKER_LIB_STORAGE_PATH_H

#include <limits.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* Symbolic links are followed. */
typedef enum stki_entry_kind {
    STKI_ENTRY_FILE,
    STKI_ENTRY_FOLDER,
    STKI_ENTRY_OTHER /* a link to nothing or back up the tree, a pipe, a device */
} stki_entry_kind;

enum {
    STKI_ETAG_ROOM = 72
};

typedef struct stki_file_info {
    stki_entry_kind kind;
    /* 0 unless it is a file. */
    int64_t size;
    /* Since 1970: of the content, and of anything about the file. A server has no such exact
     * times, and puts a hash of the version, or 0, in the first. */
    int64_t modified_ns;
    int64_t changed_ns;
    /* Where there are links, the same for all names of one file. */
    uint64_t device;
    uint64_t inode;
    /* What a server calls this version, or nothing. */
    char etag[STKI_ETAG_ROOM];
} stki_file_info;

/* "-" is standard input, of the kind STKI_ENTRY_OTHER. */
stk_status stki_stat(const char *path, stki_file_info *info, stki_failure *failure);

/* All are false if that cannot be found out. */
bool stki_exists(const char *path);
bool stki_is_file(const char *path);
bool stki_is_folder(const char *path);

/* Whether its storage answers late, so that reads should be submitted ahead. */
bool stki_is_remote(const char *path);

/* How many threads should share a loop over files like this one: 1, unless they would wait. */
int64_t stki_path_threads(const char *path);

/* A data set is being opened here, so settings such as credentials are to be read anew. */
void stki_path_refresh(const char *path);

/* Whether it starts with a slash or a storage's prefix. */
bool stki_path_is_absolute(const char *path);

/* What relative paths are relative to now, with a slash at its end; empty if that is unknown. A
 * source puts it before them, so that a later chdir() does no harm. */
void stki_working_folder(char folder[PATH_MAX]);

/* The path with no links, in `resolved`; or `path` itself if there are none or it is missing. */
const char *stki_path_resolve(const char *path, char resolved[PATH_MAX]);

/* What goes between `folder` and a name in it: "/", or nothing if it is empty or ends with one. */
const char *stki_path_separator(const char *folder);

/* The last part of `path`. */
const char *stki_path_name(const char *path);

/* Whether the last part of `path` is one that listings leave out. */
bool stki_is_hidden(const char *path);

/* Whether `name` ends with a dot and `extension`, which is in lower case, in any case. */
bool stki_has_extension(const char *name, const char *extension);

/* The fixed list, in any case. It includes kinds that cannot be decoded, so that those are refused
 * by name rather than left out. */
bool stki_has_image_extension(const char *name);

#endif
