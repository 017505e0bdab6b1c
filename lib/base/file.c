#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"

stk_status stki_file_read_at(int descriptor, void *buffer, size_t size, int64_t offset,
                             const char *path, stki_failure *failure)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)buffer + done, size - done, offset + (off_t)done);
        if (got > 0) {
            done += (size_t)got;
        } else if (got == 0) {
            return stki_fail(failure, STK_E_IO, "%s has shrunk since it was opened", path);
        } else if (errno != EINTR) {
            return stki_fail_system(failure, errno, "cannot read %s", path);
        }
    }
    return STK_OK;
}

/* Returns errno, or 0. */
static int write_all(int descriptor, const char *data, size_t size)
{
    int problem = 0;
    for (size_t done = 0; done < size && problem == 0;) {
        ssize_t written = write(descriptor, data + done, size - done);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EINTR) {
            problem = errno;
        }
    }
    return problem;
}

static int write_and_close(int descriptor, const struct iovec *parts, size_t count)
{
    int problem = 0;
    for (size_t index = 0; index < count && problem == 0; index++) {
        problem = write_all(descriptor, parts[index].iov_base, parts[index].iov_len);
    }
    if (problem == 0 && fsync(descriptor) != 0) {
        problem = errno;
    }
    if (close(descriptor) != 0 && problem == 0) {
        problem = errno;
    }
    return problem;
}

void stki_file_request(int descriptor, int64_t offset, int64_t size)
{
    /* The kernel cuts a request to the device's read-ahead window, which is at least this. */
    const int64_t largest = 128 * 1024;
    for (; size > 0; offset += largest, size -= largest) {
        posix_fadvise(descriptor, offset, size < largest ? size : largest, POSIX_FADV_WILLNEED);
    }
}

stk_status stki_file_write_atomically(const char *path, const void *data, size_t size,
                                      stki_failure *failure)
{
    return stki_file_write_parts_atomically(path, &(struct iovec){(void *)data, size}, 1, failure);
}

stk_status stki_file_write_parts_atomically(const char *path, const struct iovec *parts,
                                            size_t count, stki_failure *failure)
{
    /* Renaming would put a plain file in the place of a device, a pipe or a link. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return stki_fail(failure, STK_E_IO, "cannot write %s: it is not a regular file", path);
    }
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    /* The time tells apart hosts that share a file system and happen to share a thread id. */
    char temporary[PATH_MAX + 64];
    snprintf(temporary, sizeof temporary, "%s.%d-%" PRIx64 ".part", target, gettid(),
             (uint64_t)stki_now_ns());
    int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot write %s", path);
    }
    int problem = write_and_close(descriptor, parts, count);
    if (problem == 0 && rename(temporary, target) != 0) {
        problem = errno;
    }
    if (problem != 0) {
        unlink(temporary);
        return stki_fail_system(failure, problem, "cannot write %s", path);
    }
    return STK_OK;
}
