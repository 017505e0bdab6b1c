#include <cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/train/trainer/safetensors.h"

enum {
    /* The header is padded with spaces, so that readers can map the tensors in place. */
    ALIGNMENT = 8
};

static bool add_counts(cJSON *object, const char *key, const int64_t *counts, int32_t count)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    bool is_added = list != NULL;
    for (int32_t index = 0; index < count && is_added; index++) {
        is_added = cJSON_AddItemToArray(list, cJSON_CreateNumber((double)counts[index]));
    }
    return is_added;
}

static bool add_entries(cJSON *header, const stki_safetensors *file)
{
    cJSON *texts = cJSON_AddObjectToObject(header, STKI_SAFETENSORS_METADATA);
    bool is_added = texts != NULL;
    for (size_t index = 0; index < file->text_count && is_added; index++) {
        is_added = cJSON_AddStringToObject(texts, file->texts[index].key, file->texts[index].value);
    }
    int64_t end = 0;
    for (size_t index = 0; index < file->tensor_count && is_added; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        const int64_t range[] = {end, end + tensor->bytes};
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
        is_added = entry && cJSON_AddStringToObject(entry, "dtype", tensor->dtype) &&
                   add_counts(entry, "shape", tensor->shape, tensor->ndim) &&
                   add_counts(entry, "data_offsets", range, 2);
        end = range[1];
    }
    return is_added;
}

/* From here on, false or -1 means that errno is set. */
static bool write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static bool write_content(int descriptor, const char *header, const stki_safetensors *file)
{
    static const char spaces[ALIGNMENT] = "       ";
    size_t length = strlen(header);
    size_t padded = stki_align_up(length, ALIGNMENT);
    char size[sizeof(uint64_t)];
    stki_store_le64(size, padded);
    bool is_written = ftruncate(descriptor, 0) == 0 && write_all(descriptor, size, sizeof size) &&
                      write_all(descriptor, header, length) &&
                      write_all(descriptor, spaces, padded - length);
    for (size_t index = 0; index < file->tensor_count && is_written; index++) {
        const stki_stored_tensor *tensor = &file->tensors[index];
        is_written = write_all(descriptor, tensor->data, (size_t)tensor->bytes);
    }
    return is_written && fsync(descriptor) == 0;
}

/* The draft has a fixed name, so that killed runs do not fill the disk with their leavings. A lock,
 * where the file system has them, makes two writers take turns. */
static int open_draft(const char *draft)
{
    for (;;) {
        int descriptor =
            open(draft, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
        if (descriptor < 0) {
            return -1;
        }
        int outcome;
        while ((outcome = flock(descriptor, LOCK_EX)) != 0 && errno == EINTR) {
        }
        struct stat opened;
        struct stat named;
        /* The writer that we waited for has renamed the file that we opened. */
        if (outcome != 0 || fstat(descriptor, &opened) != 0 ||
            (stat(draft, &named) == 0 && named.st_ino == opened.st_ino)) {
            return descriptor;
        }
        close(descriptor);
    }
}

/* Makes a rename survive a loss of power, where the folder allows that. */
static bool sync_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) {
        return true;
    }
    int problem = fsync(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    errno = problem;
    return problem == 0 || problem == EINVAL;
}

static stk_status replace_file(const char *path, char *draft, const char *header,
                               const stki_safetensors *file, stki_failure *failure)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return stki_fail(failure, STK_E_INVALID, "this is not a regular file");
    }
    int descriptor = open_draft(draft);
    if (descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot write the file");
    }
    int problem = write_content(descriptor, header, file) && rename(draft, path) == 0 ? 0 : errno;
    if (problem != 0) {
        unlink(draft);
    }
    close(descriptor);
    if (problem == 0 && !sync_folder(dirname(draft))) {
        problem = errno;
    }
    return problem == 0 ? STK_OK : stki_fail_system(failure, problem, "cannot write the file");
}

stk_status stki_safetensors_write(const char *path, const stki_safetensors *file,
                                  stki_failure *failure)
{
    cJSON *tree = cJSON_CreateObject();
    char *header = tree && add_entries(tree, file) ? cJSON_PrintUnformatted(tree) : NULL;
    cJSON_Delete(tree);
    stki_arena arena = {0};
    char *draft = stki_arena_format(&arena, "%s.part", path);
    stk_status status = header && draft ? replace_file(path, draft, header, file, failure)
                                        : stki_fail_memory(failure);
    stki_arena_free(&arena);
    cJSON_free(header);
    return status;
}
