/* stk_from_files(): from paths and options to the format that opens them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/base/options.h"
#include "lib/base/parallel.h"
#include "lib/storage/folder.h"
#include "lib/storage/local/disk_cache.h"
#include "lib/storage/outage.h"
#include "lib/storage/url.h"
#include "pipeline/sources/common/braces.h"
#include "pipeline/sources/common/files_read.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/fields/field_list.h"
#include "pipeline/sources/formats.h"
#include "pipeline/sources/labels/labels.h"

typedef struct files_request {
    stk_files_opts opts;
    stk_files_opts like;
    const stki_format *format;
    stki_texts paths;
    stki_input *first;
    const char **unlabelled_fields;
} files_request;

static stk_status load_options(files_request *request, stki_failure *failure)
{
    stk_files_opts *opts = &request->opts;
    if (opts->like) {
        STKI_TRY(STKI_LOAD_OPTIONS(&request->like, opts->like, failure));
        opts->like = &request->like;
    }
    opts->fields = opts->fields && *opts->fields ? opts->fields : NULL;
    if (opts->fields && stki_options_choose_parts(opts)) {
        return stki_fail(
            failure, STK_E_INVALID,
            "`fields` says what to read, so it takes the place of data_key, label_key, "
            "label_column, data_columns, word_columns, label_dtype and member_kind");
    }
    if (opts->zero_based && opts->one_based) {
        return stki_fail(failure, STK_E_INVALID, "zero_based contradicts one_based");
    }
    if (opts->labels_as_stored && (opts->classes || stki_dtype_is_real(opts->label_dtype))) {
        return stki_fail(failure, STK_E_INVALID,
                         "labels_as_stored contradicts a class map, and a label_dtype for targets");
    }
    if (opts->labels_as_stored && opts->labels_from_one) {
        return stki_fail(failure, STK_E_INVALID, "labels_as_stored contradicts labels_from_one");
    }
    opts->raw_cells |= opts->word_columns || (opts->like && opts->like->word_columns);
    /* Bare tokens have nothing by which they could be told. */
    bool has_bare_tokens = opts->token_dtype || (opts->like && opts->like->token_dtype);
    opts->format = !opts->format && has_bare_tokens ? stki_format_tokens.name : opts->format;
    return opts->format ? stki_format_by_name(opts->format, &request->format, failure) : STK_OK;
}

static stk_status add_path(files_request *request, const char *path, bool is_folder,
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

static stk_status add_expanded(files_request *request, given_paths *given,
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

static stk_status add_patterns(files_request *request, const char *const *patterns, int64_t count,
                               stki_failure *failure)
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
    const files_request *request = user;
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

static stk_status prepare(files_request *request, const char *const *paths, int64_t count,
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
            return prepare(request, paths, count, failure);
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
    }
    return stki_format_check_options(request->format, &request->opts, first, failure);
}

/* Class folders called "0", "1" and "10" would be numbered 0, 1 and 2. Consumes `source`. */
static stk_dataset *reopen_with_numbers(files_request *request, stk_dataset *source)
{
    stki_failure failure;
    const char *path = request->paths.items[0];
    stk_files_opts opts = request->opts;
    stk_classes *numbers = NULL;
    stki_input *first = NULL;
    stk_status status = stki_classes_as_numbers(stk_ds_classes(source), path, &numbers, &failure);
    stk_ds_release(source);
    if (status == STK_OK && !stki_is_folder(path)) {
        status = stki_input_open(path, &first, &failure);
    }
    opts.classes = numbers;
    source = status == STK_OK
                 ? request->format->open(request->paths.items, request->paths.count, first, &opts)
                 : stki_ds_fail(NULL, NULL, &failure);
    stk_classes_free(numbers);
    return source;
}

/* Named fields say by themselves which are classes, whatever they are called. */
static stk_status find_classes(const stk_dataset *source, bool *has_classes, stki_failure *failure)
{
    stki_field_list fields;
    stk_status status = stki_fields_parse(&fields, stk_ds_files_opts(source), failure);
    *has_classes = status == STK_OK && stki_fields_have_classes(&fields);
    stki_fields_free(&fields);
    return status;
}

/* Holds the labels to what was asked for, and records how they were read. Consumes `source`. */
static stk_dataset *settle(const files_request *request, stk_dataset *source)
{
    stki_failure failure;
    const stki_format *format;
    if (stk_ds_error(source)) {
        return source;
    }
    const stk_field *label = stk_ds_field(source, "label");
    bool has_classes = label && label->dtype == STK_I64 && label->ndim == 0;
    stk_files_opts found = request->opts;
    stk_dtype targets =
        label && stki_dtype_is_real(label->dtype) && !found.fields ? label->dtype : 0;
    if (found.fields && find_classes(source, &has_classes, &failure) != STK_OK) {
        return stki_ds_fail(source, NULL, &failure);
    }
    if (found.like && stki_dtype_is_real(found.label_dtype) && targets != found.label_dtype) {
        stki_failure_set(&failure, STK_E_DATA, 0, "%s has no labels that are targets of type %s",
                         request->paths.items[0], stk_dtype_name(found.label_dtype));
        return stki_ds_fail(source, NULL, &failure);
    }
    if (found.labels_as_stored && !has_classes) {
        stki_failure_set(&failure, STK_E_DATA, 0, "%s has no labels that are class numbers",
                         request->paths.items[0]);
        return stki_ds_fail(source, NULL, &failure);
    }
    if (found.labels_from_one && has_classes && !stk_ds_classes(source)) {
        stki_failure_set(&failure, STK_E_INVALID, 0,
                         "%s does not show its labels in advance, so labels_from_one needs a class "
                         "map",
                         request->paths.items[0]);
        return stki_ds_fail(source, NULL, &failure);
    }
    found.format = stk_ds_format(source);
    if (stki_format_by_name(found.format, &format, &failure) != STK_OK) {
        return stki_ds_fail(source, NULL, &failure);
    }
    found.classes = stk_ds_classes(source);
    found.labels_as_stored = has_classes && !found.classes;
    found.label_dtype = targets;
    found.labels = label || found.fields ? found.labels : "none";
    found.label_key = label || found.fields ? found.label_key : "none";
    return stki_ds_keep_paths(stki_ds_settle(source, &found, format->options), &request->paths);
}

/* The map may come from a source that looked its labels up in another way. */
static stk_classes *copy_for_lookup(const stk_files_opts *opts)
{
    int32_t first = opts->labels_from_one ? 1 : opts->labels_as_places ? 0 : STKI_BY_NAME;
    return stki_classes_with_places(opts->classes, first);
}

/* False with no memory. */
static bool ignore_labels(files_request *request)
{
    size_t count = 0;
    while (request->opts.fields && request->opts.fields[count]) {
        count++;
    }
    request->unlabelled_fields = calloc(count + 1, sizeof *request->unlabelled_fields);
    if (request->unlabelled_fields) {
        stki_options_ignore_labels(&request->opts, &request->like, request->unlabelled_fields);
    }
    return request->unlabelled_fields != NULL;
}

static stk_dataset *open_prepared(files_request *request)
{
    stk_files_opts *opts = &request->opts;
    if (opts->like) {
        stki_options_inherit(opts, request->format);
    }
    bool has_memory = !opts->ignore_labels || ignore_labels(request);
    stk_classes *classes = opts->classes && has_memory ? copy_for_lookup(opts) : NULL;
    if (!has_memory || (opts->classes && !classes)) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
        stki_input_close(request->first);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    opts->classes = classes;
    stk_dataset *source =
        request->format->open(request->paths.items, request->paths.count, request->first, opts);
    if (opts->labels_as_stored && stk_ds_classes(source)) {
        source = reopen_with_numbers(request, source);
    }
    source = stki_ds_raise_warnings(settle(request, source), opts->strict);
    stk_classes_free(classes);
    return source;
}

static stk_status open_disk_cache(const stk_files_opts *opts, stki_failure *failure)
{
    const char *folder = opts->disk_cache;
    int64_t size = opts->disk_cache_size;
    if (!folder || !*folder) {
        return size == 0 ? STK_OK
                         : stki_fail(failure, STK_E_INVALID, "disk_cache_size needs a disk_cache");
    }
    if (stki_is_remote(folder) || (size != 0 && size < STKI_SMALLEST_DISK_CACHE)) {
        return stki_fail(failure, STK_E_INVALID,
                         "a disk cache needs a local folder, and a size of 1 MiB or more");
    }
    return stki_disk_cache_open(folder, size, failure);
}

static stk_status open_files(stk_dataset **dataset, const stki_files_arguments *given,
                             const stk_classes *classes, stki_failure *failure)
{
    files_request request = {.opts = given->opts, .format = given->only_format};
    request.opts.classes = classes;
    STKI_TRY(load_options(&request, failure));
    if (given->only_format && request.format != given->only_format) {
        return stki_fail(failure, STK_E_INVALID, "the format must be \"%s\" or unset, not \"%s\"",
                         given->only_format->name, request.opts.format);
    }
    STKI_TRY(open_disk_cache(&request.opts, failure));
    stk_status status = prepare(&request, given->paths.items, given->paths.count, failure);
    if (status == STK_OK) {
        *dataset = open_prepared(&request);
    } else {
        stki_input_close(request.first);
    }
    stki_texts_free(&request.paths);
    free((void *)request.unlabelled_fields);
    return status;
}

/* Leaves in `given` what opens the same source again, and lasts as long as `source`. */
static void describe(stki_files_arguments *given, const stk_dataset *source)
{
    stk_files_opts *opts = &given->opts;
    if (opts->like) {
        *opts = *stk_ds_files_opts(source);
    }
    opts->classes = opts->classes && !given->classes_file ? stk_ds_classes(source) : NULL;
    opts->format = given->only_format ? given->only_format->name : opts->format;
}

/* A format never sees a URL's secrets, so it cannot show them. */
static stk_status conceal_urls(stk_files_opts *opts, stki_failure *failure)
{
    const char **paths[] = {&opts->labels, &opts->root, &opts->masks, &opts->index_cache};
    for (size_t index = 0; index < STKI_COUNT(paths); index++) {
        if (*paths[index] && !(*paths[index] = stki_url_conceal(*paths[index]))) {
            return stki_fail_memory(failure);
        }
    }
    return STK_OK;
}

static stk_status open_unless_down(stk_dataset **dataset, const stki_files_arguments *given,
                                   const stk_classes *classes, stki_failure *failure)
{
    stki_outage outage;
    stki_outage_watch(&outage);
    stk_status status = open_files(dataset, given, classes, failure);
    stk_status down = stki_outage_end(&outage, failure);
    if (down != STK_OK && status == STK_OK) {
        stk_ds_release(*dataset);
    }
    return down != STK_OK ? down : status;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    stki_files_arguments *given = arguments;
    stk_classes *loaded = NULL;
    stk_error *error;
    STKI_TRY(conceal_urls(&given->opts, failure));
    if (given->classes_file && given->opts.classes) {
        return stki_fail(failure, STK_E_INVALID, "it takes one class map: classes or classes_file");
    }
    if (given->classes_file && stk_classes_load(given->classes_file, &loaded, &error) != STK_OK) {
        return stki_fail_with(failure, error);
    }
    if (open_unless_down(dataset, given, loaded ? loaded : given->opts.classes, failure) !=
        STK_OK) {
        /* The cause names the file, and needs no stage in front. */
        *dataset = stki_ds_fail(NULL, NULL, failure);
    } else if (!stk_ds_error(*dataset)) {
        describe(given, *dataset);
    }
    stk_classes_free(loaded);
    return STK_OK;
}

const stki_definition stki_def_files = {
    "files",           "Reads files or folders of any known format",
    stki_files_params, STKI_ARGUMENTS_WITH_OPTS(stki_files_arguments),
    .is_source = true, .build = build,
};

const char *stk_conceal_url(const char *path)
{
    return path ? stki_url_conceal(path) : NULL;
}

stk_dataset *stk_from_files(const char *const *paths, int64_t count, const stk_files_opts *opts)
{
    return stki_ds_build(NULL, &stki_def_files, &(stki_files_arguments){.paths = {paths, count}},
                         opts);
}

stk_dataset *stk_from_path(const char *path, const stk_files_opts *opts)
{
    return stk_from_files(&path, 1, opts);
}

stk_dataset *stk_from_image_folder(const char *root, const stk_files_opts *opts)
{
    stki_files_arguments arguments = {.paths = {&root, 1}, .only_format = &stki_format_folder};
    return stki_ds_build(NULL, &stki_def_files, &arguments, opts);
}
