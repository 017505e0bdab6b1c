#include "pipeline/sources/find_files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/parallel.h"
#include "lib/storage/folder.h"
#include "lib/storage/url.h"
#include "pipeline/sources/common/braces.h"
#include "pipeline/sources/common/settled.h"

static stk_status add_path(stki_files_request *request, const char *path, bool is_folder,
                           stki_failure *failure)
{
    if (is_folder) {
        int64_t count_before = request->paths.count;
        const stk_files_opts *opts = &request->opts;
        const char *level =
            opts->class_level || !opts->like ? opts->class_level : opts->like->class_level;
        bool are_classes = level && strcmp(level, "archive") == 0;
        STKI_TRY(stki_find_shards(path, request->format, are_classes, &request->paths, failure));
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

typedef struct given_paths {
    stki_texts paths;
    bool *are_folders;
} given_paths;

static stk_status find_kind(void *user, int64_t index, stki_failure *failure)
{
    const given_paths *given = user;
    const char *path = given->paths.items[index];
    stki_file_info info;
    stk_status status = stki_stat(path, &info, failure);
    const char *scheme_end = strstr(path, "://");
    if (status != STK_OK && scheme_end && !stki_is_remote(path)) {
        /* The rest may hold secrets. */
        return stki_fail(failure, status,
                         "a URL must start with s3://, http:// or https://, not %.*s://; for "
                         "another store, give its S3 endpoint in AWS_ENDPOINT_URL",
                         (int)(scheme_end - path), path);
    }
    STKI_TRY(status);
    given->are_folders[index] = info.kind == STKI_ENTRY_FOLDER;
    return STK_OK;
}

static stk_status add_expanded(stki_files_request *request, given_paths *given,
                               const char *const *patterns, int64_t count, stki_failure *failure)
{
    const stki_texts *paths = &given->paths;
    for (int64_t index = 0; patterns && index < count; index++) {
        if (!patterns[index] || !*patterns[index]) {
            return stki_fail(failure, STK_E_INVALID, "path %" PRId64 " is NULL or empty", index);
        }
        stki_path_refresh(patterns[index]);
        const char *pattern = stki_url_conceal(patterns[index]);
        STKI_TRY(pattern ? stki_expand_path(pattern, &given->paths, failure)
                         : stki_fail_memory(failure));
    }
    if (paths->count == 0) {
        return stki_fail(failure, STK_E_INVALID, "no path was given");
    }
    given->are_folders = calloc((size_t)paths->count, sizeof *given->are_folders);
    if (!given->are_folders) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_parallel_for(paths->count, stki_path_threads(paths->items[0]), find_kind, given,
                               failure));
    for (int64_t index = 0; index < paths->count; index++) {
        STKI_TRY(add_path(request, paths->items[index], given->are_folders[index], failure));
    }
    return STK_OK;
}

static stk_status add_patterns(stki_files_request *request, const char *const *patterns,
                               int64_t count, stki_failure *failure)
{
    given_paths given = {0};
    stk_status status = add_expanded(request, &given, patterns, count, failure);
    stki_texts_free(&given.paths);
    free(given.are_folders);
    return status;
}

/* Fails if a path clearly has another format than the first. A damaged shard or an empty file is
 * left to the format, and so is a pipe, which can be opened only once. */
static stk_status check_same_format(void *user, int64_t later, stki_failure *failure)
{
    const stki_files_request *request = user;
    const char *path = request->paths.items[later + 1];
    const stki_format *format = request->format;
    stki_file_info file;
    STKI_TRY(stki_stat(path, &file, failure));
    bool is_file = file.kind == STKI_ENTRY_FILE;
    if (file.kind == STKI_ENTRY_OTHER ||
        (format == &stki_format_folder && stki_has_image_extension(path))) {
        return STK_OK;
    }
    stki_input *input = NULL;
    const stki_format *other = format;
    stk_status status = is_file ? stki_input_open(path, &input, failure) : STK_OK;
    if (status == STK_OK) {
        status = stki_format_recognise(path, input, &other, failure);
        bool fits_both = status == STK_OK && other != format && input && other->guesses &&
                         format->recognise(path, input);
        other = fits_both ? format : other;
    }
    stki_input_close(input);
    if (status == STK_OK && other != format) {
        return stki_fail(failure, STK_E_INVALID,
                         "the paths mix formats: %s is \"%s\", but %s is \"%s\"",
                         request->paths.items[0], format->name, path, other->name);
    }
    bool may_be_damaged = status == STK_E_DATA || status == STK_E_UNSUPPORTED;
    bool is_excused = format->comes_in_shards || file.size == 0;
    return may_be_damaged && is_file && is_excused ? STK_OK : status;
}

/* The format of the shards in a folder that `failure` says is nothing else, or NULL. Another
 * failure may take the place of that one. */
static const stki_format *find_side_files(const char *folder, stki_failure *failure)
{
    const stki_format *const formats[] = {&stki_format_parquet, &stki_format_jsonl};
    for (size_t index = 0; index < sizeof formats / sizeof *formats; index++) {
        stki_texts found = {0};
        stki_failure own;
        stk_status status = stki_find_shards(folder, formats[index], false, &found, &own);
        int64_t count = found.count;
        stki_texts_free(&found);
        if (status != STK_OK) {
            *failure = own;
            return NULL;
        }
        if (count > 0) {
            return formats[index];
        }
    }
    return NULL;
}

stk_status stki_find_files(stki_files_request *request, const char *const *paths, int64_t count,
                           stki_failure *failure)
{
    STKI_TRY(add_patterns(request, paths, count, failure));
    const char *first = request->paths.items[0];
    if (!stki_is_folder(first)) {
        STKI_TRY(stki_input_open(first, &request->first, failure));
    }
    if (!request->format) {
        stk_status status = stki_format_recognise(first, request->first, &request->format, failure);
        if (status == STK_E_UNSUPPORTED && !request->first &&
            (request->format = find_side_files(first, failure)) != NULL) {
            stki_texts_free(&request->paths);
            return stki_find_files(request, paths, count, failure);
        }
        /* Texts in a folder with no classes have nothing else by which they could be told. */
        const char *known = request->opts.ignore_labels ? request->like.format : NULL;
        if (status == STK_E_UNSUPPORTED && !request->first && known &&
            strcmp(known, stki_format_text.name) == 0) {
            request->format = &stki_format_text;
            return stki_format_check_options(request->format, &request->opts, first, failure);
        }
        STKI_TRY(status == STK_OK ? STK_OK : failure->status);
        STKI_TRY(stki_parallel_for(request->paths.count - 1, stki_path_threads(first),
                                   check_same_format, request, failure));
        /* This one stands for tables and lists too. Each checks the options once it is known. */
        if (request->format == &stki_format_text) {
            return STK_OK;
        }
    }
    return stki_format_check_options(request->format, &request->opts, first, failure);
}
