/* The file system, and standard input as "-". */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/storage/local/write.h"
#include "lib/storage/storage.h"

enum {
    PAGE_BYTES = 4096,
    /* The kernel cuts advice to the device's read-ahead window, which is at least this. */
    LARGEST_ADVICE = 128 * 1024,
    /* Leaves the program room below the 1,024 that select() can watch. */
    HIGHEST_KEPT_DESCRIPTOR = 512
};

static bool is_standard_input(const char *path)
{
    return path[0] == '-' && path[1] == '\0';
}

static stki_entry_kind kind_of(mode_t mode)
{
    return S_ISREG(mode) ? STKI_ENTRY_FILE : S_ISDIR(mode) ? STKI_ENTRY_FOLDER : STKI_ENTRY_OTHER;
}

static stki_file_info info_of(const struct stat *status)
{
    return (stki_file_info){
        .kind = kind_of(status->st_mode),
        .size = S_ISREG(status->st_mode) ? status->st_size : 0,
        .modified_ns = stki_nanoseconds(status->st_mtim),
        .changed_ns = stki_nanoseconds(status->st_ctim),
        .device = status->st_dev,
        .inode = status->st_ino,
    };
}

static stk_status stat_path(const char *path, stki_file_info *info, stki_failure *failure)
{
    struct stat status = {0};
    if (!is_standard_input(path) && stat(path, &status) != 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    *info = info_of(&status);
    return STK_OK;
}

/* Most file systems give the kind with the name, which saves a call a file. */
static stk_status add_entry(DIR *folder, const char *path, const struct dirent *entry,
                            stki_listing *listing, stki_failure *failure)
{
    mode_t mode = (mode_t)DTTOIF(entry->d_type);
    if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
        !stki_is_hidden(entry->d_name)) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) {
            mode = status.st_mode;
        } else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) {
            return stki_fail_system(failure, errno, "cannot reach %s%s%s", path,
                                    stki_path_separator(path), entry->d_name);
        }
    }
    return stki_listing_add(listing, entry->d_name, kind_of(mode), failure);
}

static stk_status add_entries(DIR *folder, const char *path, stki_listing *listing,
                              stki_failure *failure)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            return errno == 0 ? STK_OK : stki_fail_system(failure, errno, "cannot list %s", path);
        }
        STKI_TRY(add_entry(folder, path, entry, listing, failure));
    }
}

static stk_status list_folder(const char *path, stki_listing *listing, stki_failure *failure)
{
    DIR *folder = opendir(path);
    if (!folder) {
        return errno == ENOMEM ? stki_fail_memory(failure)
                               : stki_fail_system(failure, errno, "cannot list %s", path);
    }
    stk_status status = add_entries(folder, path, listing, failure);
    closedir(folder);
    return status;
}

static stk_status open_file(stki_file *file, stki_failure *failure)
{
    /* Standard input is a pipe even where it is a file, since it has no name to open again. */
    bool is_input = is_standard_input(file->path);
    int descriptor = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot open %s", file->name);
    }
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        int problem = errno;
        close(descriptor);
        return stki_fail_system(failure, problem, "cannot read %s", file->name);
    }
    file->handle = descriptor;
    file->info = is_input ? (stki_file_info){.kind = STKI_ENTRY_OTHER} : info_of(&status);
    return STK_OK;
}

static void close_file(const stki_file *file)
{
    close(file->handle);
}

static stk_status read_file(const stki_file *file, const struct iovec *parts, int count,
                            int64_t offset, size_t *got, stki_failure *failure)
{
    for (;;) {
        ssize_t result = count == 1 ? pread(file->handle, parts->iov_base, parts->iov_len, offset)
                                    : preadv(file->handle, parts, count, offset);
        if (result >= 0) {
            *got = (size_t)result;
            return STK_OK;
        }
        if (errno != EINTR) {
            return stki_fail_system(failure, errno, "cannot read %s", file->name);
        }
    }
}

static void advise(const stki_file *file, int64_t offset, int64_t size)
{
    for (; size > 0; offset += LARGEST_ADVICE, size -= LARGEST_ADVICE) {
        posix_fadvise(file->handle, offset, stki_min(size, LARGEST_ADVICE), POSIX_FADV_WILLNEED);
    }
}

/* Descriptors are handed out lowest first, so a limit on the number of each is a budget that all
 * the sources in the process share. */
static bool may_keep(const stki_file *file)
{
    struct rlimit limit;
    return file->handle < HIGHEST_KEPT_DESCRIPTOR && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)file->handle < limit.rlim_cur / 4;
}

/* A FIFO that has had no writer yet would read as ended, but poll() waits for the writer. */
static stk_status read_pipe(const stki_file *file, void *buffer, size_t size, int timeout_ms,
                            size_t *got, stki_failure *failure)
{
    int ready = poll(&(struct pollfd){.fd = file->handle, .events = POLLIN}, 1, timeout_ms);
    ssize_t result = ready > 0 ? read(file->handle, buffer, size) : -1;
    if (result >= 0) {
        *got = (size_t)result;
        return STK_OK;
    }
    return ready == 0 || errno == EAGAIN || errno == EINTR
               ? STK_TIMEOUT
               : stki_fail_system(failure, errno, "cannot read %s", file->name);
}

static stk_status map_file(const stki_file *file, size_t size, void **bytes, stki_failure *failure)
{
    *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file->handle, 0);
    if (*bytes != MAP_FAILED) {
        return STK_OK;
    }
    return errno == ENOMEM ? stki_fail(failure, STK_E_NOMEM, "no room to map %s", file->name)
                           : stki_fail_system(failure, errno, "cannot map %s", file->name);
}

static bool resolve(const char *path, char resolved[PATH_MAX])
{
    return realpath(path, resolved) != NULL;
}

const stki_storage stki_storage_local = {
    .prefix = "",
    .request_bytes = PAGE_BYTES,
    .stat = stat_path,
    .list = list_folder,
    .open = open_file,
    .close = close_file,
    .read = read_file,
    .advise = advise,
    .may_keep = may_keep,
    .read_pipe = read_pipe,
    .map = map_file,
    .resolve = resolve,
    .write = stki_local_write,
};
