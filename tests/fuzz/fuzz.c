#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/storage/fetch.h"

enum {
    MOST_BATCHES = 64,
    MOST_BAD_SAMPLES = 64,
    LARGEST_RECORD = 1 << 24
};

/* An input may name a URL, and that must lead nowhere. The linker sends all requests here. */
/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
void __wrap_stki_object_submit(const void *protocol, stki_fetch *fetch);
void __wrap_stki_object_submit(const void *protocol, stki_fetch *fetch)
{
    (void)protocol;
    stki_failure failure;
    stki_fetch_finish(fetch, stki_fail(&failure, STK_E_IO, "a fuzzer has no network"), &failure);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void touch(const stk_tensor *tensor)
{
    const volatile uint8_t *bytes = tensor->data;
    for (size_t offset = 0; offset < tensor->bytes; offset++) {
        (void)bytes[offset];
    }
}

void fuzz_drain(stk_dataset *dataset)
{
    dataset = stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL);
    dataset = stk_ds_batch(stk_ds_take(dataset, MOST_BATCHES), 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE,
                                                     .max_bad_samples = MOST_BAD_SAMPLES));
    stk_ds_release(dataset);
    stk_batch *batch;
    stk_status status;
    while ((status = stk_iter_next(iter, &batch)) == STK_OK) {
        for (int32_t field = 0; field < stk_batch_field_count(batch); field++) {
            touch(stk_batch_field_at(batch, field));
        }
        stk_batch_release(batch);
    }
    /* STK_E_CALLBACK would mean that a built-in stage broke its contract. */
    if (status == STK_E_CALLBACK || (status < 0 && !*stk_iter_error(iter)->cause)) {
        abort();
    }
    stk_iter_close(iter);
}

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static int descriptor = -1;
    static char path[64];
    if (descriptor >= 0) {
        close(descriptor);
    }
    descriptor = memfd_create("fuzz", MFD_CLOEXEC);
    if (descriptor < 0 || write(descriptor, data, size) != (ssize_t)size) {
        abort();
    }
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

static char folder[] = "/tmp/stoker-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    static bool exists;
    if (!exists && (!mkdtemp(folder) || atexit(remove_folder) != 0)) {
        abort();
    }
    exists = true;
    return folder;
}

const char *fuzz_named_file(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        abort();
    }
    return path;
}

static void drain_path(const char *format, const char *const *fields, const char *path)
{
    fuzz_drain(stk_from_path(path, STK_OPTS(stk_files_opts, .format = format, .fields = fields,
                                            .max_record_bytes = LARGEST_RECORD)));
}

void fuzz_format(const char *format, const uint8_t *data, size_t size)
{
    drain_path(format, NULL, fuzz_file(data, size));
}

void fuzz_fields(const char *format, const char *const *fields, const uint8_t *data, size_t size)
{
    drain_path(format, fields, fuzz_file(data, size));
}

void fuzz_fitted(const char *format, const uint8_t *data, size_t size)
{
    stk_dataset *dataset = stk_from_path(
        fuzz_file(data, size), STK_OPTS(stk_files_opts, .format = format, .raw_cells = 1));
    /* A file may claim far more rows than it has bytes. */
    dataset = stk_ds_on_bad_sample(stk_ds_take(dataset, 1000), STK_BAD_SKIP, NULL);
    stk_fitted *fitted;
    if (stk_fitted_build(dataset, STK_OPTS(stk_fitted_opts, .threads = STK_THREADS_INLINE), &fitted,
                         NULL) == STK_OK) {
        stk_fitted *loaded;
        if (stk_fitted_from_json(stk_fitted_json(fitted), &loaded, NULL) != STK_OK ||
            stk_ds_error(dataset = stk_ds_apply_fitted(dataset, loaded))) {
            abort();
        }
        stk_fitted_free(loaded);
        stk_fitted_free(fitted);
    }
    fuzz_drain(dataset);
}

void fuzz_format_in_pipe(const char *format, const uint8_t *data, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        abort();
    }
    bool fits = write(ends[1], data, size) == (ssize_t)size;
    close(ends[1]);
    if (fits) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
        drain_path(format, NULL, path);
    }
    close(ends[0]);
}
