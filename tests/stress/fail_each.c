/* Opens and reads a source again and again, failing one more of the library's calls each time.
 *
 *     fail_each reads|allocations|requests PATH [CHECKPOINT]
 *
 * Each run must end in an error of the right kind, or deliver exactly what an untroubled one does.
 * It prints how many runs ended in an error. The linker sends the library's calls here. With a
 * checkpoint the source is predicted, and one that is called "raw" is fitted first. */
#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <xxhash.h>

#include <stoker/predict.h>

#include "lib/storage/fetch.h"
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

/* As when all attempts at a request have failed. A build with no S3 has no real one. */
void __real_stki_object_submit(const void *protocol, stki_fetch *fetch) __attribute__((weak));
void __wrap_stki_object_submit(const void *protocol, stki_fetch *fetch);
void __wrap_stki_object_submit(const void *protocol, stki_fetch *fetch)
{
    if (should_fail(ECOMM)) {
        stki_failure failure;
        stk_status status = stki_fail_system(&failure, ECOMM, "cannot read %s", fetch->file.path);
        stki_fetch_finish(fetch, status, &failure);
    } else {
        __real_stki_object_submit(protocol, fetch);
    }
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

typedef struct outcome {
    stk_status status;
    uint64_t digest;
    char message[4096];
} outcome;

static void note_error(outcome *result, const stk_error *error)
{
    result->status = error->status;
    snprintf(result->message, sizeof result->message, "%s", error->message);
}

static void drain(stk_dataset *data, outcome *result)
{
    stk_iter *iter = stk_iter_open(data, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_ds_release(data);
    for (stk_batch *batch; (result->status = stk_iter_next(iter, &batch)) == STK_OK;) {
        result->digest = add_to_digest(result->digest, batch);
        stk_batch_release(batch);
    }
    if (result->status != STK_END) {
        note_error(result, stk_iter_error(iter));
    }
    stk_iter_close(iter);
}

static void fit(const char *path, outcome *result)
{
    stk_dataset *raw = stk_from_path(path, STK_OPTS(stk_files_opts, .raw_cells = 1));
    raw = stk_ds_on_bad_sample(raw, STK_BAD_SKIP, NULL);
    stk_fitted *fitted;
    stk_error *error;
    const stk_fitted_opts *opts =
        STK_OPTS(stk_fitted_opts, .fill = STK_FILL_MEDIAN, .threads = STK_THREADS_INLINE);
    if (stk_fitted_build(raw, opts, &fitted, &error) == STK_OK) {
        drain(stk_ds_batch(stk_ds_apply_fitted(raw, fitted), 1, STK_TAIL_KEEP, NULL), result);
        stk_fitted_free(fitted);
    } else {
        note_error(result, error);
        stk_error_free(error);
        stk_ds_release(raw);
    }
}

static void predict(const char *path, const char *checkpoint, outcome *result)
{
#ifdef WITH_TRAIN
    const stk_predictor_opts *opts =
        STK_OPTS(stk_predictor_opts, .batch = 2, .plan = STK_OPTS(stk_plan_opts, .threads = 1),
                 .iter = STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_predictor *predictor;
    stk_error *error;
    const stk_prediction *one;
    result->status = stk_predictor_open(checkpoint, &path, 1, opts, &predictor, &error);
    while (result->status == STK_OK &&
           (result->status = stk_predictor_next(predictor, &one, &error)) == STK_OK) {
        size_t size = (size_t)one->value_count * sizeof *one->values;
        result->digest = XXH3_64bits_withSeed(one->values, size, result->digest);
    }
    if (result->status != STK_END) {
        note_error(result, error);
        stk_error_free(error);
    }
    stk_predictor_close(predictor);
#else
    (void)path, (void)checkpoint, (void)result;
#endif
}

static outcome run(const char *path, const char *checkpoint)
{
    outcome result = {0};
    calls = 0;
    if (checkpoint) {
        predict(path, checkpoint, &result);
    } else if (strstr(path, "/raw.")) {
        fit(path, &result);
    } else {
        drain(batches_of(path), &result);
    }
    return result;
}

/* A source reads files beside its own, so their folder is all that an error is sure to name. */
static bool is_right_error(const outcome *result, const char *path)
{
    const char *end = strrchr(path, '/');
    const char *folder = memrchr(path, '/', (size_t)(end - path));
    const char *message = result->message;
    return injected_error == ENOMEM
               ? result->status == STK_E_NOMEM
               : result->status == STK_E_IO && strstr(message, strerror(injected_error)) &&
                     memmem(message, strlen(message), folder, (size_t)(end - folder));
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 3) {
        return 2;
    }
    const char *path = arguments[2];
    injected_error = strcmp(arguments[1], "reads") == 0      ? EIO
                     : strcmp(arguments[1], "requests") == 0 ? ECOMM
                                                             : ENOMEM;
    const outcome expected = run(path, arguments[3]);
    if (expected.status != STK_END || expected.digest == 0) {
        fprintf(stderr, "with no failure: %s\n", expected.message);
        return 1;
    }
    bool is_right = true;
    int errors = 0;
    for (long long total = calls; ++failing_call < total;) {
        const outcome result = run(path, arguments[3]);
        bool has_ended = result.status == STK_END;
        errors += !has_ended;
        if (has_ended ? result.digest != expected.digest : !is_right_error(&result, path)) {
            fprintf(stderr, "call %lld: %s, %s\n", failing_call, stk_status_name(result.status),
                    has_ended ? "with other data" : result.message);
            is_right = false;
        }
    }
    printf("%d\n", errors);
    return !is_right;
}
