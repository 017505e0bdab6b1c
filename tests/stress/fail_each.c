/* Opens and reads a source again and again, failing one more of the library's calls each time.
 *
 *     fail_each reads|allocations PATH
 *
 * Each run must end in an error of the right kind, or deliver exactly what an untroubled one does.
 * It prints how many runs ended in an error. The linker sends the library's calls here. */
#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "reading.h"

static int injected_error;
static atomic_llong calls;
static long long failing_call = -1;

static bool should_fail(int error)
{
    bool fails = error == injected_error && atomic_fetch_add(&calls, 1) == failing_call;
    errno = fails ? error : errno;
    return fails;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(error, failure, type, name, parameters, arguments)                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return should_fail(error) ? (failure) : __real_##name arguments;                           \
    }
WRAP(ENOMEM, NULL, void *, malloc, (size_t size), (size))
WRAP(ENOMEM, NULL, void *, calloc, (size_t count, size_t size), (count, size))
WRAP(ENOMEM, NULL, void *, realloc, (void *old, size_t size), (old, size))
WRAP(ENOMEM, NULL, char *, strdup, (const char *text), (text))
WRAP(ENOMEM, ENOMEM, int, posix_memalign, (void **out, size_t to, size_t size), (out, to, size))
WRAP(EIO, -1, int, open64, (const char *path, int flags, int mode), (path, flags, mode))
WRAP(EIO, -1, int, fstat64, (int file, struct stat64 *status), (file, status))
WRAP(EIO, -1, ssize_t, read, (int file, void *bytes, size_t size), (file, bytes, size))
WRAP(EIO, -1, ssize_t, pread64, (int file, void *bytes, size_t size, off_t at),
     (file, bytes, size, at))
WRAP(EIO, NULL, DIR *, opendir, (const char *path), (path))
WRAP(EIO, NULL, struct dirent64 *, readdir64, (DIR * folder), (folder))
WRAP(EIO, MAP_FAILED, void *, mmap64,
     (void *at, size_t size, int how, int flags, int file, off_t to),
     (at, size, how, flags, file, to))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

/* The caller closes `*iter`. */
static stk_status read_all(const char *path, stk_iter **iter, uint64_t *digest)
{
    calls = 0;
    stk_dataset *data = batches_of(path);
    *iter = stk_iter_open(data, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_ds_release(data);
    stk_status status;
    *digest = 0;
    for (stk_batch *batch; (status = stk_iter_next(*iter, &batch)) == STK_OK;) {
        *digest = add_to_digest(*digest, batch);
        stk_batch_release(batch);
    }
    return status;
}

/* A list names files in its folder, so that is all that an error is sure to hold. */
static bool is_right_error(const stk_error *error, const char *path)
{
    const char *name = strrchr(path, '/');
    size_t folder_length = name ? (size_t)(name - path) : 0;
    return injected_error == ENOMEM
               ? error->status == STK_E_NOMEM
               : error->status == STK_E_IO && error->os_error == EIO &&
                     memmem(error->message, strlen(error->message), path, folder_length);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 3) {
        return 2;
    }
    const char *path = arguments[2];
    injected_error = strcmp(arguments[1], "reads") == 0 ? EIO : ENOMEM;
    stk_iter *iter;
    uint64_t expected;
    bool is_right = read_all(path, &iter, &expected) == STK_END && expected != 0;
    stk_iter_close(iter);
    int errors = 0;
    for (long long total = calls; ++failing_call < total;) {
        uint64_t digest;
        stk_status status = read_all(path, &iter, &digest);
        errors += status != STK_END;
        if (status == STK_END ? digest != expected : !is_right_error(stk_iter_error(iter), path)) {
            fprintf(stderr, "call %lld: %s, %s\n", failing_call, stk_status_name(status),
                    status == STK_END ? "with other data" : stk_iter_error(iter)->message);
            is_right = false;
        }
        stk_iter_close(iter);
    }
    printf("%d\n", errors);
    return !is_right;
}
