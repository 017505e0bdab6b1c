#include "lib/storage/folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"

/* It decides which files are samples, and so the record numbers: it may never change. */
static const char *const image_extensions[] = {
    "jpg",  "jpeg", "jpe",  "jfif", "png", "webp", "bmp", "gif", "tif", "tiff",
    "avif", "heic", "heif", "jp2",  "jxl", "pbm",  "pgm", "ppm", "pnm",
};

/* strcasecmp() would depend on the locale. */
static bool equals_in_any_case(const char *text, const char *lower_case)
{
    for (; *text; text++, lower_case++) {
        int letter = *text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text;
        if (letter != *lower_case) {
            return false;
        }
    }
    return *lower_case == '\0';
}

bool stki_has_extension(const char *name, const char *extension)
{
    size_t length = strlen(name);
    size_t tail = strlen(extension);
    return length > tail && name[length - tail - 1] == '.' &&
           equals_in_any_case(name + length - tail, extension);
}

bool stki_has_image_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t index = 0; dot && index < STKI_COUNT(image_extensions); index++) {
        if (equals_in_any_case(dot + 1, image_extensions[index])) {
            return true;
        }
    }
    return false;
}

const char *stki_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *stki_path_separator(const char *folder)
{
    return !*folder || folder[strlen(folder) - 1] == '/' ? "" : "/";
}

bool stki_is_hidden(const char *path)
{
    const char *name = stki_path_name(path);
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0 ||
           equals_in_any_case(name, "thumbs.db") || equals_in_any_case(name, "desktop.ini");
}

bool stki_is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Returns errno, or 0. Most file systems give the kind with the name, which saves a call a file. */
static int find_kind(DIR *folder, const struct dirent *entry, stki_entry_kind *kind)
{
    mode_t mode = (mode_t)DTTOIF(entry->d_type);
    if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) {
            mode = status.st_mode;
        } else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) {
            return errno;
        }
    }
    *kind = S_ISREG(mode) ? STKI_ENTRY_FILE : S_ISDIR(mode) ? STKI_ENTRY_FOLDER : STKI_ENTRY_OTHER;
    return 0;
}

static stk_status read_entries(DIR *folder, const char *path, stki_listing *listing,
                               stki_failure *failure)
{
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found) {
            return errno == 0 ? STK_OK : stki_fail_system(failure, errno, "cannot list %s", path);
        }
        if (stki_is_hidden(found->d_name)) {
            continue;
        }
        stki_entry entry = {.name = stki_arena_text(&listing->arena, found->d_name)};
        if (!entry.name || !STKI_RESERVE(listing->entries, listing->capacity, listing->count + 1)) {
            return stki_fail_memory(failure);
        }
        int problem = find_kind(folder, found, &entry.kind);
        if (problem != 0) {
            return stki_fail_system(failure, problem, "cannot reach %s%s%s", path,
                                    stki_path_separator(path), entry.name);
        }
        listing->entries[listing->count++] = entry;
    }
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const stki_entry *)left)->name, ((const stki_entry *)right)->name);
}

stk_status stki_folder_list(const char *path, stki_listing *listing, stki_failure *failure)
{
    *listing = (stki_listing){0};
    DIR *folder = opendir(path);
    if (!folder) {
        return errno == ENOMEM ? stki_fail_memory(failure)
                               : stki_fail_system(failure, errno, "cannot list %s", path);
    }
    stk_status status = read_entries(folder, path, listing, failure);
    closedir(folder);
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
    dev_t device;
    ino_t inode;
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
    struct stat identity;
    if (stat(walk->path, &identity) != 0) {
        return stki_fail_system(failure, errno, "cannot list %s", walk->path);
    }
    const char *name = walk->path + walk->root_length;
    for (const ancestor *above = parent; above; above = above->parent) {
        if (above->device == identity.st_dev && above->inode == identity.st_ino) {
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
            const ancestor folder = {parent, identity.st_dev, identity.st_ino};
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
