#include "lib/storage/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/storage/storage.h"

stk_status stki_listing_add(stki_listing *listing, const char *name, stki_entry_kind kind,
                            stki_failure *failure)
{
    if (stki_is_hidden(name)) {
        return STK_OK;
    }
    const stki_entry entry = {stki_arena_text(&listing->arena, name), kind};
    if (!entry.name || !STKI_RESERVE(listing->entries, listing->capacity, listing->count + 1)) {
        return stki_fail_memory(failure);
    }
    listing->entries[listing->count++] = entry;
    return STK_OK;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const stki_entry *)left)->name, ((const stki_entry *)right)->name);
}

stk_status stki_folder_list(const char *path, stki_listing *listing, stki_failure *failure)
{
    *listing = (stki_listing){0};
    stk_status status = stki_storage_of(path)->list(path, listing, failure);
    if (status == STK_OK && listing->count > 1) {
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    }
    return status;
}

void stki_listing_free(stki_listing *listing)
{
    free(listing->entries);
    stki_arena_free(&listing->arena);
    *listing = (stki_listing){0};
}

/* The folders from the present one up to the root, by which a loop of links is seen. */
typedef struct ancestor {
    const struct ancestor *parent;
    stki_file_info info;
} ancestor;

typedef struct folder_walk {
    stki_visit_fn visit;
    void *user;
    size_t root_length;
    char path[PATH_MAX];
} folder_walk;

static stk_status walk_folder(folder_walk *walk, const ancestor *parent, stki_failure *failure);

static stk_status walk_entries(folder_walk *walk, const stki_listing *listing,
                               const ancestor *folder, stki_failure *failure)
{
    size_t length = strlen(walk->path);
    const char *separator = stki_path_separator(walk->path);
    for (size_t index = 0; index < listing->count; index++) {
        const stki_entry *entry = &listing->entries[index];
        if (length + strlen(separator) + strlen(entry->name) >= sizeof walk->path) {
            return stki_fail_system(failure, ENAMETOOLONG, "cannot reach %s in %.*s", entry->name,
                                    (int)length, walk->path);
        }
        stpcpy(stpcpy(walk->path + length, separator), entry->name);
        if (entry->kind == STKI_ENTRY_FOLDER) {
            STKI_TRY(walk_folder(walk, folder, failure));
        } else {
            STKI_TRY(walk->visit(walk->user, walk->path + walk->root_length, entry->kind, failure));
        }
    }
    return STK_OK;
}

static stk_status walk_folder(folder_walk *walk, const ancestor *parent, stki_failure *failure)
{
    ancestor folder = {.parent = parent};
    bool has_links = stki_storage_of(walk->path)->resolve != NULL;
    STKI_TRY(has_links ? stki_stat(walk->path, &folder.info, failure) : STK_OK);
    const char *name = walk->path + walk->root_length;
    for (const ancestor *above = parent; has_links && above; above = above->parent) {
        if (above->info.device == folder.info.device && above->info.inode == folder.info.inode) {
            return walk->visit(walk->user, name, STKI_ENTRY_OTHER, failure);
        }
    }
    stki_listing listing;
    stk_status status = stki_folder_list(walk->path, &listing, failure);
    /* The root of a disk has this folder, which only the administrator may list. */
    if (status == STK_E_IO && parent && strcmp(name, "lost+found") == 0) {
        status = walk->visit(walk->user, name, STKI_ENTRY_OTHER, failure);
    } else if (status == STK_OK) {
        status = parent ? walk->visit(walk->user, name, STKI_ENTRY_FOLDER, failure) : STK_OK;
        if (status == STK_OK) {
            status = walk_entries(walk, &listing, &folder, failure);
        }
    }
    stki_listing_free(&listing);
    return status;
}

stk_status stki_folder_walk(const char *root, stki_visit_fn visit, void *user,
                            stki_failure *failure)
{
    folder_walk walk = {visit, user, strlen(root) + strlen(stki_path_separator(root)), ""};
    if (walk.root_length >= sizeof walk.path) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot list %s", root);
    }
    memcpy(walk.path, root, strlen(root) + 1);
    return walk_folder(&walk, NULL, failure);
}

static stk_status stop_at_image(void *in_sub_folder, const char *name, stki_entry_kind kind,
                                stki_failure *failure)
{
    (void)failure;
    bool counts = kind == STKI_ENTRY_FILE && (!*(bool *)in_sub_folder || strchr(name, '/'));
    return counts && stki_has_image_extension(name) ? STK_END : STK_OK;
}

stk_status stki_folder_has_image(const char *root, bool in_sub_folder, bool *has_image,
                                 stki_failure *failure)
{
    stk_status status = stki_folder_walk(root, stop_at_image, &in_sub_folder, failure);
    *has_image = status == STK_END;
    return *has_image ? STK_OK : status;
}
