#include "lib/storage/folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/parallel.h"
#include "lib/storage/outage.h"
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
    return stki_is_remote(path) ? stki_outage_note(status, failure) : status;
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

/* A remote folder's sub-folders are listed some at a time, and more each time, so that a walk that
 * ends early wastes little. */
typedef struct listed_ahead {
    const char *folder;
    const stki_entry *entries;
    int64_t count;
    /* One that is empty has to be listed in its turn. */
    stki_listing *listings;
} listed_ahead;

static stk_status list_one_ahead(void *user, int64_t number, stki_failure *failure)
{
    const listed_ahead *ahead = user;
    const stki_entry *entry = &ahead->entries[number];
    char path[PATH_MAX];
    if (entry->kind != STKI_ENTRY_FOLDER ||
        snprintf(path, sizeof path, "%s%s%s", ahead->folder, stki_path_separator(ahead->folder),
                 entry->name) >= (int)sizeof path) {
        return STK_OK;
    }
    return stki_folder_list(path, &ahead->listings[number], failure);
}

static void free_ahead(listed_ahead *ahead)
{
    for (int64_t number = 0; ahead->listings && number < ahead->count; number++) {
        stki_listing_free(&ahead->listings[number]);
    }
    free(ahead->listings);
}

/* Gives the listing of `entry`, which is a folder and has `left` - 1 entries after it. */
static stk_status take_listed(listed_ahead *ahead, const stki_entry *entry, size_t left,
                              stki_listing *listing, stki_failure *failure)
{
    int64_t threads = stki_path_threads(ahead->folder);
    if (threads == 1) {
        return STK_OK;
    }
    if (!ahead->entries || entry >= ahead->entries + ahead->count) {
        int64_t count = stki_min(stki_min(4 * ahead->count + 1, threads), (int64_t)left);
        free_ahead(ahead);
        *ahead =
            (listed_ahead){ahead->folder, entry, count, calloc((size_t)count, sizeof *listing)};
        STKI_TRY(ahead->listings ? stki_parallel_for(count, count, list_one_ahead, ahead, failure)
                                 : stki_fail_memory(failure));
    }
    *listing = ahead->listings[entry - ahead->entries];
    ahead->listings[entry - ahead->entries] = (stki_listing){0};
    return STK_OK;
}

static stk_status walk_folder(folder_walk *walk, const ancestor *parent, stki_listing *listing,
                              stki_failure *failure);

static stk_status walk_entry(folder_walk *walk, const stki_entry *entry, stki_listing *content,
                             const ancestor *folder, stki_failure *failure)
{
    size_t length = strlen(walk->path);
    const char *separator = stki_path_separator(walk->path);
    if (length + strlen(separator) + strlen(entry->name) >= sizeof walk->path) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot reach %s in %s", entry->name,
                                walk->path);
    }
    stpcpy(stpcpy(walk->path + length, separator), entry->name);
    stk_status status =
        entry->kind == STKI_ENTRY_FOLDER
            ? walk_folder(walk, folder, content, failure)
            : walk->visit(walk->user, walk->path + walk->root_length, entry->kind, failure);
    walk->path[length] = '\0';
    return status;
}

static stk_status walk_entries(folder_walk *walk, const stki_listing *listing,
                               const ancestor *folder, stki_failure *failure)
{
    listed_ahead ahead = {.folder = walk->path};
    stk_status status = STK_OK;
    for (size_t index = 0; index < listing->count && status == STK_OK; index++) {
        const stki_entry *entry = &listing->entries[index];
        stki_listing content = {0};
        if (entry->kind == STKI_ENTRY_FOLDER) {
            status = take_listed(&ahead, entry, listing->count - index, &content, failure);
        }
        status = status == STK_OK ? walk_entry(walk, entry, &content, folder, failure) : status;
        stki_listing_free(&content);
    }
    free_ahead(&ahead);
    return status;
}

/* It fills in `listing` if that is empty. The caller frees it. */
static stk_status walk_folder(folder_walk *walk, const ancestor *parent, stki_listing *listing,
                              stki_failure *failure)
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
    stk_status status = listing->entries ? STK_OK : stki_folder_list(walk->path, listing, failure);
    /* The root of a disk has this folder, which only the administrator may list. */
    if (status == STK_E_IO && parent && strcmp(name, "lost+found") == 0) {
        status = walk->visit(walk->user, name, STKI_ENTRY_OTHER, failure);
    } else if (status == STK_OK) {
        status = parent ? walk->visit(walk->user, name, STKI_ENTRY_FOLDER, failure) : STK_OK;
        if (status == STK_OK) {
            status = walk_entries(walk, listing, &folder, failure);
        }
    }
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
    stki_listing listing = {0};
    stk_status status = walk_folder(&walk, NULL, &listing, failure);
    stki_listing_free(&listing);
    return stki_is_remote(root) ? stki_outage_note(status, failure) : status;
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
