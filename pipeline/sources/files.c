/* stk_from_files(): checks the options, opens the format, and records what it settled. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/base/options.h"
#include "lib/storage/folder.h"
#include "lib/storage/local/disk_cache.h"
#include "lib/storage/outage.h"
#include "lib/storage/url.h"
#include "pipeline/sources/common/files_read.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/fields/field_list.h"
#include "pipeline/sources/find_files.h"
#include "pipeline/sources/labels/labels.h"

static stk_status load_options(stki_files_request *request, stki_failure *failure)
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
            "--field says what to read, so it takes the place of --data-key, --label-key, "
            "--label-column, --word-columns, --label-dtype, data_columns and member_kind");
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

/* Class folders called "0", "1" and "10" would be numbered 0, 1 and 2. Consumes `source`. */
static stk_dataset *reopen_with_numbers(stki_files_request *request, stk_dataset *source)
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
static stk_dataset *settle(const stki_files_request *request, stk_dataset *source)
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
static bool ignore_labels(stki_files_request *request)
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

static stk_dataset *open_prepared(stki_files_request *request)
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
    stki_files_request request = {.opts = given->opts, .format = given->only_format};
    request.opts.classes = classes;
    STKI_TRY(load_options(&request, failure));
    if (given->only_format && request.format != given->only_format) {
        return stki_fail(failure, STK_E_INVALID, "the format must be \"%s\" or unset, not \"%s\"",
                         given->only_format->name, request.opts.format);
    }
    STKI_TRY(open_disk_cache(&request.opts, failure));
    stk_status status = stki_find_files(&request, given->paths.items, given->paths.count, failure);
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
