/* Finds the files that hold the labels of array files. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/folder.h"
#include "pipeline/sources/arrays/array_source.h"
#include "pipeline/sources/common/braces.h"

enum {
    PATH_ROOM = PATH_MAX + 32
};

/* A word in a data file's name, and what stands in its place in the name of the labels. */
static const struct {
    const char *data;
    const char *labels[4];
} conventions[] = {
    {"images-idx3", {"labels-idx1"}},
    {"images.idx3", {"labels.idx1"}},
    {"images", {"labels", "targets"}},
    {"image", {"label", "labels"}},
    {"imgs", {"labels"}},
    {"img", {"label", "labels"}},
    {"features", {"labels", "targets"}},
    {"inputs", {"labels", "targets"}},
    {"data", {"labels", "label", "targets", "target"}},
    {"Images", {"Labels"}},
    {"Data", {"Labels", "Label"}},
    {"x", {"y"}},
    {"X", {"y", "Y"}},
    {".npy", {"_labels.npy", "-labels.npy", ".labels.npy"}},
};

static bool is_lower(char letter)
{
    return letter >= 'a' && letter <= 'z';
}

static bool is_upper(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The x of "x_train", "trainX" and "xtest" is a word; that of "index" and "32x32" is not. */
static bool is_word(const char *name, const char *word, size_t length)
{
    const char *after = word + length;
    bool starts = word == name || *word == '.' || strchr("_-. ", word[-1]) ||
                  (is_upper(*word) && is_lower(word[-1]));
    bool ends = !(is_lower(*after) || (is_upper(*after) && is_upper(after[-1]))) ||
                starts_with(after, "train") || starts_with(after, "test") ||
                starts_with(after, "val");
    return starts && ends;
}

/* One of a pair is often gzipped and the other not. */
static bool exists_in_some_form(char *path)
{
    if (stki_exists(path)) {
        return true;
    }
    size_t length = strlen(path);
    if (stki_has_extension(path, "gz")) {
        path[length - strlen(".gz")] = '\0';
    } else {
        memcpy(path + length, ".gz", sizeof ".gz");
    }
    return stki_exists(path);
}

/* Finds the labels of `path` that are called `wanted`, or with NULL any that exist. */
static bool find_conventional(const char *path, const char *wanted, char found[PATH_ROOM])
{
    const char *name = stki_path_name(path);
    for (size_t row = 0; row < STKI_COUNT(conventions); row++) {
        const char *data = conventions[row].data;
        const char *const *labels = conventions[row].labels;
        for (const char *word = strstr(name, data); word; word = strstr(word + 1, data)) {
            size_t choices =
                is_word(name, word, strlen(data)) ? STKI_COUNT(conventions->labels) : 0;
            for (size_t choice = 0; choice < choices && labels[choice]; choice++) {
                snprintf(found, PATH_ROOM - sizeof ".gz", "%.*s%s%s", (int)(word - path), path,
                         labels[choice], word + strlen(data));
                if (wanted ? strcmp(found, wanted) == 0 : exists_in_some_form(found)) {
                    return true;
                }
            }
        }
    }
    return false;
}

bool stki_array_names_pair(const char *data, const char *labels)
{
    char found[PATH_ROOM];
    return find_conventional(data, labels, found);
}

static stk_status list_conventional(stki_array_source *source, stki_texts *paths,
                                    stki_failure *failure)
{
    const stki_texts *data_paths = &source->data.paths;
    const char *unlabelled = NULL;
    for (int64_t index = 0; index < data_paths->count; index++) {
        char found[PATH_ROOM];
        if (find_conventional(data_paths->items[index], NULL, found)) {
            STKI_TRY(stki_texts_add(paths, failure, "%s", found));
        } else {
            unlabelled = data_paths->items[index];
        }
    }
    if (paths->count == 0) {
        return STK_OK;
    }
    if (unlabelled) {
        return stki_fail(failure, STK_E_INVALID,
                         "found the labels %s, but none for %s; set `labels` to a file or \"none\"",
                         paths->items[0], unlabelled);
    }
    return stki_texts_add(&source->notes, failure, "the labels come from %s%s", paths->items[0],
                          paths->count > 1 ? " and the like" : "");
}

static stk_status load_labels(stki_array_source *source, const char *path, stki_failure *failure)
{
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, failure));
    size_t size;
    const uint8_t *bytes = stki_input_peek(input, &size);
    stki_header_parser parse = stki_npy_has_signature(bytes, size)   ? stki_npy_parse
                               : stki_idx_has_signature(bytes, size) ? stki_idx_parse
                                                                     : NULL;
    stk_status status =
        parse
            ? stki_array_source_load(source, &source->labels, input, parse, failure)
            : stki_fail(failure, STK_E_UNSUPPORTED, "the labels %s are neither .npy nor IDX", path);
    stki_input_close(input);
    return status;
}

static stk_status check_counts(const stki_array_source *source, stki_failure *failure)
{
    const stki_array_chain *data = &source->data;
    const stki_array_chain *labels = &source->labels;
    bool are_paired = data->paths.count == labels->paths.count;
    for (int64_t index = 0; index < (are_paired ? data->paths.count : 1); index++) {
        int64_t rows = are_paired ? data->parts[index].array.rows : data->rows;
        int64_t label_count = are_paired ? labels->parts[index].array.rows : labels->rows;
        if (rows != label_count) {
            return stki_fail(failure, STK_E_DATA,
                             "%s%s has %" PRId64 " rows, but %s has %" PRId64
                             " labels; set `labels` to the right file or \"none\"",
                             are_paired ? "" : "the set that starts with ",
                             data->paths.items[index], rows, labels->paths.items[index],
                             label_count);
        }
    }
    return STK_OK;
}

stk_status stki_array_find_labels(stki_array_source *source, const char *given,
                                  stki_failure *failure)
{
    if (given && strcmp(given, "none") == 0) {
        return STK_OK;
    }
    stki_texts paths = {0};
    stk_status status = given ? stki_expand_path(given, &paths, failure)
                              : list_conventional(source, &paths, failure);
    for (int64_t index = 0; index < paths.count && status == STK_OK; index++) {
        status = load_labels(source, paths.items[index], failure);
    }
    stki_texts_free(&paths);
    return status == STK_OK && source->labels.parts ? check_counts(source, failure) : status;
}
