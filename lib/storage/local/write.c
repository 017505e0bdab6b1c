/* Here false or -1 means that errno is set. */
#include "lib/storage/local/write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    /* A name that this cuts short is still too long to be opened. */
    DRAFT_ROOM = PATH_MAX + 64
};

static bool write_all(int descriptor, const struct iovec *parts, size_t count)
{
    for (const struct iovec *part = parts; part < parts + count; part++) {
        for (size_t done = 0; done < part->iov_len;) {
            ssize_t written =
                write(descriptor, (char *)part->iov_base + done, part->iov_len - done);
            if (written < 0 && errno != EINTR) {
                return false;
            }
            done += written > 0 ? (size_t)written : 0;
        }
    }
    return true;
}

void stki_make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static int open_own_draft(const char *target, stki_write_mode mode, char draft[DRAFT_ROOM])
{
    /* The time tells apart hosts that share a file system and happen to share a thread id. */
    snprintf(draft, DRAFT_ROOM, "%s.%d-%" PRIx64 ".part", target, gettid(),
             (uint64_t)stki_now_ns());
    if (mode == STKI_WRITE_WITH_FOLDERS) {
        stki_make_parents(draft);
    }
    return open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

/* A lock, where the file system has them, makes two writers take turns. */
static int open_shared_draft(const char *target, char draft[DRAFT_ROOM])
{
    snprintf(draft, DRAFT_ROOM, "%s.part", target);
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
        /* Else the writer that we waited for has renamed the file that we opened. */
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

stk_status stki_local_write(const char *path, const char *name, const struct iovec *parts,
                            size_t count, stki_write_mode mode, stki_failure *failure)
{
    /* Renaming would put a plain file in the place of a device or a pipe. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return stki_fail(failure, STK_E_IO, "cannot write %s: it is not a regular file", name);
    }
    bool is_checkpoint = mode == STKI_WRITE_CHECKPOINT;
    char resolved[PATH_MAX];
    const char *target = !is_checkpoint && realpath(path, resolved) ? resolved : path;
    char draft[DRAFT_ROOM];
    int descriptor =
        is_checkpoint ? open_shared_draft(target, draft) : open_own_draft(target, mode, draft);
    if (descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot write %s", name);
    }
    bool is_done = ftruncate(descriptor, 0) == 0 && write_all(descriptor, parts, count) &&
                   fsync(descriptor) == 0 && rename(draft, target) == 0;
    int problem = is_done ? 0 : errno;
    if (!is_done) {
        unlink(draft);
    }
    close(descriptor);
    if (is_done && is_checkpoint && !sync_folder(dirname(draft))) {
        problem = errno;
    }
    return problem == 0 ? STK_OK : stki_fail_system(failure, problem, "cannot write %s", name);
}
