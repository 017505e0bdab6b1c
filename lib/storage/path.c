#include "lib/storage/path.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/parallel.h"
#include "lib/base/span.h"
#include "lib/storage/outage.h"
#include "lib/storage/storage.h"

/* It decides which files are samples, and so the record numbers: it may never change. */
static const char *const image_extensions[] = {
    "jpg",  "jpeg", "jpe",  "jfif", "png", "webp", "bmp", "gif", "tif", "tiff",
    "avif", "heic", "heif", "jp2",  "jxl", "pbm",  "pgm", "ppm", "pnm",
};

/* strcasecmp() would depend on the locale. */
static bool equals_in_any_case(const char *text, const char *lower_case)
{
    for (; *text; text++, lower_case++) {
        if (stki_ascii_lower(*text) != *lower_case) {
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

/* The longest prefix wins, so the local storage has whatever no other claims. */
const stki_storage *stki_storage_of(const char *path)
{
    const stki_storage *found = NULL;
    size_t longest = 0;
    for (const stki_storage *const *storage = stki_storages; *storage; storage++) {
        const char *prefix = (*storage)->prefix;
        size_t length = 0;
        while (prefix[length] && prefix[length] == path[length]) {
            length++;
        }
        if (!prefix[length] && length >= longest) {
            found = *storage;
            longest = length;
        }
    }
    return found;
}

stk_status stki_stat(const char *path, stki_file_info *info, stki_failure *failure)
{
    const stki_storage *storage = stki_storage_of(path);
    stk_status status = storage->stat(path, info, failure);
    return storage->submit ? stki_outage_note(status, failure) : status;
}

bool stki_exists(const char *path)
{
    stki_file_info info;
    stki_failure unheeded;
    return stki_stat(path, &info, &unheeded) == STK_OK;
}

static bool is_of_kind(const char *path, stki_entry_kind kind)
{
    stki_file_info info;
    stki_failure unheeded;
    return stki_stat(path, &info, &unheeded) == STK_OK && info.kind == kind;
}

bool stki_is_file(const char *path)
{
    return is_of_kind(path, STKI_ENTRY_FILE);
}

bool stki_is_folder(const char *path)
{
    return is_of_kind(path, STKI_ENTRY_FOLDER);
}

bool stki_is_remote(const char *path)
{
    return stki_storage_of(path)->submit != NULL;
}

int64_t stki_path_threads(const char *path)
{
    return stki_is_remote(path) ? STKI_MOST_LOOP_THREADS : 1;
}

void stki_path_refresh(const char *path)
{
    const stki_storage *storage = stki_storage_of(path);
    if (storage->refresh) {
        storage->refresh(path);
    }
}

bool stki_path_is_absolute(const char *path)
{
    return *path == '/' || *stki_storage_of(path)->prefix;
}

void stki_working_folder(char folder[PATH_MAX])
{
    if (getcwd(folder, PATH_MAX - 1)) {
        stpcpy(folder + strlen(folder), stki_path_separator(folder));
    } else {
        *folder = '\0';
    }
}

const char *stki_path_resolve(const char *path, char resolved[PATH_MAX])
{
    const stki_storage *storage = stki_storage_of(path);
    return storage->resolve && storage->resolve(path, resolved) ? resolved : path;
}
