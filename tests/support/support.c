#include "tests/support/support.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char temporary_folder[PATH_MAX];
static pid_t folder_owner;

/* Strings stay reachable from here until exit, so tests need not free them. */
static struct kept_text {
    struct kept_text *next;
    char text[];
} * kept_texts;

static char *keep_path(const char *folder, const char *name)
{
    struct kept_text *kept = malloc(sizeof *kept + strlen(folder) + strlen(name) + 2);
    REQUIRE(kept);
    sprintf(kept->text, "%s/%s", folder, name);
    kept->next = kept_texts;
    kept_texts = kept;
    return kept->text;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_temporary_folder(void)
{
    const int open_folders = 16;
    if (getpid() == folder_owner) {
        nftw(temporary_folder, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
    }
}

const char *temporary_path(const char *format, ...)
{
    if (!folder_owner) {
        const char *parent = getenv("TMPDIR");
        snprintf(temporary_folder, sizeof temporary_folder, "%s/stoker-test-XXXXXX",
                 parent ? parent : "/tmp");
        REQUIRE(mkdtemp(temporary_folder));
        folder_owner = getpid();
        atexit(remove_temporary_folder);
    }
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);

    char *path = keep_path(temporary_folder, name);
    char *slash = path + strlen(temporary_folder);
    while ((slash = strchr(slash + 1, '/'))) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    return path;
}

const char *write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    assert_int_equal(size > 0 ? fwrite(data, 1, size, file) : 0, size);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *write_text(const char *path, const char *text)
{
    return write_file(path, text, strlen(text));
}

void *read_file(const char *path, size_t *size)
{
    struct stat info;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &info) == 0);
    *size = (size_t)info.st_size;
    char *data = calloc(*size + 1, 1);
    REQUIRE(data);
    assert_int_equal(fread(data, 1, *size, file), *size);
    fclose(file);
    return data;
}

const char *real_data_path(const char *name)
{
    const char *folder = getenv("STOKER_TEST_DATA");
    if (!folder || !*folder) {
        skip();
        __builtin_unreachable();
    }
    return keep_path(folder, name);
}

void assert_error(const stk_error *error, stk_status status, const char *text)
{
    if (!error) {
        fail_msg("expected %s with \"%s\", but there is no error", stk_status_name(status), text);
    } else if (error->status != status || !strstr(error->message, text)) {
        fail_msg("expected %s with \"%s\", but got %s: %s", stk_status_name(status), text,
                 stk_status_name(error->status), error->message);
    }
}

void assert_refused(stk_dataset *dataset, stk_status status, const char *text)
{
    assert_error(stk_ds_error(dataset), status, text);
    stk_ds_release(dataset);
}

stk_iter *open_iter(stk_dataset *dataset, const stk_iter_opts *opts)
{
    stk_iter *iter = stk_iter_open(dataset, opts);
    stk_ds_release(dataset);
    if (stk_iter_error(iter)) {
        fail_msg("cannot open: %s", stk_iter_error(iter)->message);
    }
    return iter;
}

stk_batch *next_batch(stk_iter *iter)
{
    stk_batch *batch;
    if (stk_iter_next(iter, &batch) < 0) {
        fail_msg("no batch: %s", stk_iter_error(iter)->message);
    }
    return batch;
}

void *batch_data(const stk_batch *batch, const char *name)
{
    REQUIRE(batch);
    const stk_tensor *tensor = stk_batch_field(batch, name);
    REQUIRE(tensor);
    return tensor->data;
}

bool is_emulated(void)
{
    return getenv("MESON_EXE_WRAPPER") != NULL;
}
