/* stk_from_files(): from paths and options to the format that opens them. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "lib/storage/folder.h"
#include "pipeline/sources/common/braces.h"
#include "pipeline/sources/formats.h"

enum {
    DEFAULT_MAX_RECORD_BYTES = 1 << 30,
    DEFAULT_MAX_LINE_BYTES = 64 << 20
};

typedef struct files_request {
    stk_files_opts opts;
    const stki_format *format;
    stki_texts paths;
    stki_input *first;
} files_request;

static stk_status load_options(files_request *request, const stk_files_opts *given,
                               stki_failure *failure)
{
    stk_files_opts *opts = &request->opts;
    STKI_TRY(STKI_LOAD_OPTIONS(opts, given, failure));
    if (opts->max_record_bytes < 0 || opts->max_line_bytes < 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "max_record_bytes and max_line_bytes cannot be negative");
    }
    if (opts->label_dtype != 0 && opts->label_dtype != STK_I64 && opts->label_dtype != STK_F32) {
        return stki_fail(failure, STK_E_INVALID, "label_dtype must be STK_I64, STK_F32 or zero");
    }
    if (opts->max_record_bytes == 0) {
        opts->max_record_bytes = DEFAULT_MAX_RECORD_BYTES;
    }
    if (opts->max_line_bytes == 0) {
        opts->max_line_bytes = DEFAULT_MAX_LINE_BYTES;
    }
    return opts->format ? stki_format_by_name(opts->format, &request->format, failure) : STK_OK;
}

stk_status stki_format_check_options(const stki_format *format, const stk_files_opts *opts,
                                     const char *subject, stki_failure *failure)
{
    const struct {
        const char *name;
        uint32_t option;
        bool is_set;
    } members[] = {
        {"classes", STKI_OPTION_CLASSES, opts->classes},
        {"labels", STKI_OPTION_LABELS, opts->labels},
        {"label_column", STKI_OPTION_LABEL_COLUMN, opts->label_column},
        {"root", STKI_OPTION_ROOT, opts->root},
        {"data_key", STKI_OPTION_DATA_KEY, opts->data_key},
        {"label_key", STKI_OPTION_LABEL_KEY, opts->label_key},
        {"index_cache", STKI_OPTION_INDEX_CACHE, opts->index_cache},
        {"label_dtype", STKI_OPTION_LABEL_DTYPE, opts->label_dtype != 0},
        {"zero_based", STKI_OPTION_ZERO_BASED, opts->zero_based != 0},
    };
    for (size_t index = 0; index < STKI_COUNT(members); index++) {
        if (members[index].is_set && !(format->options & members[index].option)) {
            return stki_fail(failure, STK_E_INVALID,
                             "the option `%s` does not apply to %s, whose format is \"%s\"",
                             members[index].name, subject, format->name);
        }
    }
    return STK_OK;
}

static stk_status add_path(files_request *request, const char *path, stki_failure *failure)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    if (S_ISDIR(status.st_mode)) {
        int64_t count_before = request->paths.count;
        STKI_TRY(stki_find_shards(path, request->format, &request->paths, failure));
        if (request->paths.count > count_before) {
            return STK_OK;
        }
        if (request->format && !request->format->takes_folders) {
            return stki_fail(failure, STK_E_INVALID, "%s is a folder; pass the \"%s\" files", path,
                             request->format->name);
        }
    }
    return stki_texts_add(&request->paths, failure, "%s", path);
}

static stk_status add_pattern(files_request *request, const char *pattern, stki_failure *failure)
{
    stki_texts expanded = {0};
    stk_status status = stki_expand_path(pattern, &expanded, failure);
    for (int64_t index = 0; index < expanded.count && status == STK_OK; index++) {
        status = add_path(request, expanded.items[index], failure);
    }
    stki_texts_free(&expanded);
    return status;
}

/* Fails if `path` clearly has another format than the first. A damaged shard or an empty file is
 * left to the format, and so is a pipe, which can be opened only once. */
static stk_status check_same_format(const files_request *request, const char *path,
                                    stki_failure *failure)
{
    const stki_format *format = request->format;
    struct stat file;
    if (strcmp(path, "-") == 0 || stat(path, &file) != 0 ||
        !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) ||
        (format == &stki_format_folder && stki_has_image_extension(path))) {
        return STK_OK;
    }
    stki_input *input = NULL;
    const stki_format *other = format;
    stk_status status = S_ISREG(file.st_mode) ? stki_input_open(path, &input, failure) : STK_OK;
    if (status == STK_OK) {
        status = stki_format_recognise(path, input, &other, failure);
        bool fits_both = status == STK_OK && other != format && input &&
                         stki_format_guesses(other) && format->recognise(path, input);
        other = fits_both ? format : other;
    }
    stki_input_close(input);
    if (status == STK_OK && other != format) {
        return stki_fail(failure, STK_E_INVALID,
                         "the paths mix formats: %s is \"%s\", but %s is \"%s\"",
                         request->paths.items[0], format->name, path, other->name);
    }
    bool may_be_damaged = status == STK_E_DATA || status == STK_E_UNSUPPORTED;
    bool is_excused = format->comes_in_shards || file.st_size == 0;
    return may_be_damaged && S_ISREG(file.st_mode) && is_excused ? STK_OK : status;
}

static stk_status prepare(files_request *request, const char *const *paths, int64_t count,
                          stki_failure *failure)
{
    if (!paths || count <= 0) {
        return stki_fail(failure, STK_E_INVALID, "no path was given");
    }
    for (int64_t index = 0; index < count; index++) {
        if (!paths[index] || !*paths[index]) {
            return stki_fail(failure, STK_E_INVALID, "path %" PRId64 " is NULL or empty", index);
        }
        STKI_TRY(add_pattern(request, paths[index], failure));
    }
    const char *first = request->paths.items[0];
    if (!stki_is_folder(first)) {
        STKI_TRY(stki_input_open(first, &request->first, failure));
    }
    if (!request->format) {
        STKI_TRY(stki_format_recognise(first, request->first, &request->format, failure));
        for (int64_t index = 1; index < request->paths.count; index++) {
            STKI_TRY(check_same_format(request, request->paths.items[index], failure));
        }
    }
    return stki_format_check_options(request->format, &request->opts, first, failure);
}

/* `required` is the only format allowed, or NULL. */
static stk_dataset *open_files(const char *const *paths, int64_t count, const stk_files_opts *opts,
                               const stki_format *required)
{
    stki_failure failure;
    files_request request = {.format = required};
    stk_status status = load_options(&request, opts, &failure);
    if (status == STK_OK && required && request.format != required) {
        status =
            stki_fail(&failure, STK_E_INVALID, "the format must be \"%s\" or unset, not \"%s\"",
                      required->name, request.opts.format);
    }
    if (status == STK_OK) {
        status = prepare(&request, paths, count, &failure);
    }
    stk_dataset *dataset;
    if (status == STK_OK) {
        dataset = request.format->open(request.paths.items, request.paths.count, request.first,
                                       &request.opts);
    } else {
        stki_input_close(request.first);
        dataset = stki_ds_fail(NULL, NULL, &failure);
    }
    stki_texts_free(&request.paths);
    return dataset;
}

stk_dataset *stk_from_files(const char *const *paths, int64_t count, const stk_files_opts *opts)
{
    return open_files(paths, count, opts, NULL);
}

stk_dataset *stk_from_path(const char *path, const stk_files_opts *opts)
{
    return open_files(&path, 1, opts, NULL);
}

stk_dataset *stk_from_image_folder(const char *root, const stk_files_opts *opts)
{
    return open_files(&root, 1, opts, &stki_format_folder);
}
