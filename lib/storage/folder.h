/* Lists and walks folders, in an order that depends on neither the file system nor the locale.
 * Names that start with a dot, __MACOSX, Thumbs.db and desktop.ini are never seen. */
#ifndef STOKER_LIB_STORAGE_FOLDER_H
#define STOKER_LIB_STORAGE_FOLDER_H

#include <stdbool.h>

#include "lib/base/arena.h"

/* Symbolic links are followed. */
typedef enum stki_entry_kind {
    STKI_ENTRY_FILE,
    STKI_ENTRY_FOLDER,
    STKI_ENTRY_OTHER /* a link to nothing or back up the tree, a pipe, a device */
} stki_entry_kind;

typedef struct stki_entry {
    const char *name;
    stki_entry_kind kind;
} stki_entry;

typedef struct stki_listing {
    stki_entry *entries;
    size_t count;
    size_t capacity;
    stki_arena arena;
} stki_listing;

/* What `path` directly holds, sorted by bytes. Free the listing also after a failure. */
stk_status stki_folder_list(const char *path, stki_listing *listing, stki_failure *failure);
void stki_listing_free(stki_listing *listing);

/* `name` is relative to the root. Any status but STK_OK ends the walk, which returns it. */
typedef stk_status (*stki_visit_fn)(void *user, const char *name, stki_entry_kind kind,
                                    stki_failure *failure);

/* Visits everything beneath `root`, depth first, a folder before its content. */
stk_status stki_folder_walk(const char *root, stki_visit_fn visit, void *user,
                            stki_failure *failure);

/* Whether any file beneath `root` has an image's extension. With `in_sub_folder`, those directly in
 * `root` do not count. */
stk_status stki_folder_has_image(const char *root, bool in_sub_folder, bool *has_image,
                                 stki_failure *failure);

bool stki_is_folder(const char *path);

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
