#include "bench/programs/common/seeking.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

static stk_seek_index *shared_index;
/* -1 if the file needs writing whatever is learnt. */
static int64_t saved_entries;

static void release(void)
{
    stk_seek_index_release(shared_index);
}

/* A damaged index can be made again, but a file of another kind must not be overwritten. */
static int load(const char *path)
{
    struct stat file;
    saved_entries = -1;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == 0) {
        return cli_check_writable(path);
    }
    stk_error *error;
    if (stk_seek_index_load(shared_index, path, &error) == STK_OK) {
        saved_entries = seeking_counts().entries;
        return 0;
    }
    bool is_damaged = error->status == STK_E_DATA;
    if (!is_damaged && error->os_error != ENOENT) {
        return recipe_fail(error);
    }
    if (is_damaged) {
        cli_warn("%s; it will be made again", error->message);
    }
    stk_error_free(error);
    return cli_check_writable(path);
}

int seeking_open(const data_flags *flags)
{
    if (shared_index || (!flags->seeks && !flags->seek_file)) {
        return 0;
    }
    /* So that loading, too, keeps to the index's share of --memory. */
    uint64_t most = ((uint64_t)flags->memory + STK_SEEK_PART_OF_LIMIT - 1) / STK_SEEK_PART_OF_LIMIT;
    stk_error *error;
    if (stk_seek_index_create(STK_OPTS(stk_seek_index_opts, .max_bytes = most), &shared_index,
                              &error) != STK_OK) {
        return recipe_fail(error);
    }
    atexit(release);
    return flags->seek_file ? load(flags->seek_file) : 0;
}

stk_seek_index *seeking_index(void)
{
    return shared_index;
}

stk_seek_counts seeking_counts(void)
{
    stk_seek_counts counts = {.struct_size = sizeof counts};
    stk_seek_index_counts(shared_index, &counts);
    return counts;
}

int seeking_save(const data_flags *flags)
{
    int64_t entries = seeking_counts().entries;
    if (!flags->seek_file || entries == saved_entries) {
        return 0;
    }
    stk_error *error;
    if (stk_seek_index_save(shared_index, flags->seek_file, &error) != STK_OK) {
        return recipe_fail(error);
    }
    saved_entries = entries;
    return 0;
}
