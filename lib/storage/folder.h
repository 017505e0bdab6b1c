/* Lists and walks folders, in an order that depends on neither the file system nor the locale.
 * Names that start with a dot, __MACOSX, Thumbs.db and desktop.ini are never seen. */
#ifndef STOKER_LIB_STORAGE_FOLDER_H
#define STOKER_LIB_STORAGE_FOLDER_H

#include "lib/base/arena.h"
#include "lib/storage/path.h"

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

/* For a storage's `list`. It copies the name, and leaves out a hidden one. */
stk_status stki_listing_add(stki_listing *listing, const char *name, stki_entry_kind kind,
                            stki_failure *failure);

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

#endif
