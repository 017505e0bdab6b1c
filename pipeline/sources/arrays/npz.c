/* NumPy's .npz: a zip archive of .npy files, of which one is the data and one may be the labels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/budget.h"
#include "lib/base/bytes.h"
#include "lib/storage/zip_archive.h"
#include "pipeline/sources/arrays/array_source.h"
#include "pipeline/sources/common/rivals.h"

#define SUFFIX ".npy"

enum {
    /* In a member's own header. */
    NAME_LENGTH_AT = 26,
    NAME_AT = 30,
    MOST_LISTED = 40
};

static int key_length(const stki_zip_member *member)
{
    return (int)(strlen(member->name) - strlen(SUFFIX));
}

static bool is_array(const stki_zip_member *member)
{
    return stki_has_extension(member->name, "npy");
}

static const stki_zip_member *find_key(const stki_zip_archive *archive, const char *key)
{
    for (size_t place = 0; place < archive->count; place++) {
        const stki_zip_member *member = &archive->members[place];
        if (is_array(member) && key_length(member) == (int)strlen(key) &&
            strncmp(member->name, key, strlen(key)) == 0) {
            return member;
        }
    }
    return NULL;
}

/* The member that holds the labels of `data`, if the two were files in a folder. */
static const stki_zip_member *find_labels(const stki_zip_archive *archive,
                                          const stki_zip_member *data)
{
    for (size_t place = 0; place < archive->count; place++) {
        if (stki_array_names_pair(data->name, archive->members[place].name)) {
            return &archive->members[place];
        }
    }
    return NULL;
}

/* The only array, or the only one that has labels; else NULL. `*example` is a likely one. */
static const stki_zip_member *find_data(const stki_zip_archive *archive,
                                        const stki_zip_member *labels,
                                        const stki_zip_member **example)
{
    size_t arrays = 0;
    size_t labelled = 0;
    int64_t best = -1;
    for (size_t place = 0; place < archive->count && place < MOST_LISTED; place++) {
        const stki_zip_member *member = &archive->members[place];
        if (is_array(member) && member != labels) {
            bool has_labels = find_labels(archive, member) != NULL;
            int64_t merit = member->size + (has_labels ? INT64_MAX / 2 : 0) +
                            (strstr(member->name, "train") ? INT64_MAX / 4 : 0);
            arrays++;
            labelled += has_labels;
            *example = merit > best ? member : *example;
            best = merit > best ? merit : best;
        }
    }
    return (arrays == 1 || labelled == 1) && archive->count <= MOST_LISTED ? *example : NULL;
}

/* Ends the cause with the keys. */
static stk_status refuse(const stki_zip_archive *archive, stki_failure *failure)
{
    for (size_t place = 0, listed = 0; place < archive->count && listed < MOST_LISTED; place++) {
        const stki_zip_member *member = &archive->members[place];
        if (is_array(member)) {
            stki_failure_set(failure, STK_E_INVALID, 0, "%s%s %.*s", failure->cause,
                             listed++ == 0 ? "; the arrays are" : ",", key_length(member),
                             member->name);
        }
    }
    return STK_E_INVALID;
}

static stk_status need_key(const stki_zip_archive *archive, const char *key,
                           const stki_zip_member **member, stki_failure *failure)
{
    if (key && !(*member = find_key(archive, key))) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s has no array \"%.200s\"",
                         archive->file.name, key);
        return refuse(archive, failure);
    }
    return STK_OK;
}

/* A stored member is used where it lies. Sets `*start` to its first byte in the mapping. */
static stk_status bring_in(const stki_zip_archive *archive, const stki_zip_member *member,
                           stki_mapping *mapping, size_t *start, stki_failure *failure)
{
    STKI_TRY(stki_zip_member_check(member, failure));
    if (!member->is_deflated && stki_can_map(archive->file.path)) {
        *start = (size_t)member->offset;
        size_t end = *start + (size_t)member->size;
        STKI_TRY(stki_mapping_open(archive->file.name, end, mapping, failure));
        return mapping->size == end ? STK_OK : stki_fail(failure, STK_E_IO, "the file has shrunk");
    }
    /* malloc() would grant it, and the kernel then kill the process. */
    if (member->size > stki_memory_budget()) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "its %" PRId64 " bytes do not fit in this machine's memory; unpack the "
                         "archive to a disk",
                         member->size);
    }
    *mapping = (stki_mapping){malloc((size_t)member->size + 1), (size_t)member->size, NULL};
    uint8_t *scratch = malloc(member->is_deflated ? (size_t)member->stored_size + 1 : 1);
    stk_status status =
        mapping->bytes && scratch
            ? stki_zip_member_read(archive, member, scratch, mapping->bytes, NULL, failure)
            : stki_fail(failure, STK_E_NOMEM, "out of memory for its %" PRId64 " bytes",
                        member->size);
    free(scratch);
    return status;
}

static stk_status load(const stki_zip_archive *archive, const stki_zip_member *member,
                       stki_array_chain *chain, stki_failure *failure)
{
    stki_array array = {0};
    stk_status status = bring_in(archive, member, &array.mapping, &array.file_start, failure);
    if (status == STK_OK) {
        status = stki_array_in_memory(array.mapping.bytes + array.file_start, (size_t)member->size,
                                      stki_npy_parse, &array, failure);
    }
    char origin[STKI_TEXT_SIZE];
    snprintf(origin, sizeof origin, "%s, member %s", archive->file.name, member->name);
    if (status != STK_OK) {
        stki_mapping_free(&array.mapping);
        stki_failure_set(failure, status, failure->os_error, "%s: %s", origin, failure->cause);
        return status;
    }
    return stki_array_chain_add(chain, origin, &array, failure);
}

/* An unused array may be the labels, if none were found. */
static stk_status tell_of_rest(stki_array_source *source, const stki_zip_archive *archive,
                               const stki_zip_member *data, const stki_zip_member *labels,
                               bool may_warn, stki_failure *failure)
{
    STKI_TRY(stki_texts_add(&source->notes, failure, "the samples are %s, and the labels %s",
                            data->name, labels ? labels->name : "are absent"));
    for (size_t place = 0; place < archive->count; place++) {
        const stki_zip_member *member = &archive->members[place];
        if (is_array(member) && member != data && member != labels) {
            STKI_TRY(stki_texts_add(&source->unused_keys, failure, "%.*s", key_length(member),
                                    member->name));
        }
    }
    if (labels || !may_warn || source->unused_keys.count == 0) {
        return STK_OK;
    }
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--label-key %.1000s",
             stki_word("%s", source->unused_keys.items[0]).text);
    return stki_warn_of_rival(&source->warnings, failure, "another array as the labels", flags,
                              "%s: the samples have no labels", archive->file.name);
}

static stk_status add_arrays(stki_array_source *source, const stki_zip_archive *archive,
                             const stk_files_opts *opts, stki_failure *failure)
{
    bool wants_labels = !opts->label_key || strcmp(opts->label_key, "none") != 0;
    const stki_zip_member *data = NULL;
    const stki_zip_member *labels = NULL;
    const stki_zip_member *example = NULL;
    STKI_TRY(need_key(archive, opts->data_key, &data, failure));
    STKI_TRY(need_key(archive, wants_labels ? opts->label_key : NULL, &labels, failure));
    if (!data && !(data = find_data(archive, labels, &example))) {
        stki_failure_set(failure, STK_E_INVALID, 0,
                         "%s: cannot tell which array holds the samples; name it, as in "
                         "--data-key %s",
                         archive->file.name,
                         example ? stki_word("%.*s", key_length(example), example->name).text
                                 : "x");
        return refuse(archive, failure);
    }
    labels = opts->label_key ? labels : find_labels(archive, data);
    if (source->data.paths.count == 0) {
        STKI_TRY(tell_of_rest(source, archive, data, labels, wants_labels, failure));
    } else if ((labels != NULL) != (source->labels.parts != NULL)) {
        return stki_fail(failure, STK_E_DATA, "%s has %s labels, unlike the files before it",
                         archive->file.name, labels ? "its own" : "no");
    }
    STKI_TRY(load(archive, data, &source->data, failure));
    STKI_TRY(labels ? load(archive, labels, &source->labels, failure) : STK_OK);
    if (labels && source->labels.rows != source->data.rows) {
        return stki_fail(failure, STK_E_DATA,
                         "%s: %s does not have a label for each row of %s; set label_key to the "
                         "right array or \"none\"",
                         archive->file.name, labels->name, data->name);
    }
    return STK_OK;
}

static stk_status add_file(stki_array_source *source, stki_input *input, const stk_files_opts *opts,
                           stki_failure *failure)
{
    if (stki_input_size(input) < 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s: an .npz file cannot come from a pipe or a compressed file",
                         stki_input_path(input));
    }
    stki_zip_archive archive;
    stk_status status = stki_zip_archive_open(&archive, stki_input_path(input), failure);
    status = status == STK_OK ? add_arrays(source, &archive, opts, failure) : status;
    stki_zip_archive_close(&archive);
    return status;
}

static stk_dataset *open_npz(const char *const *paths, int64_t count, stki_input *first,
                             const stk_files_opts *opts)
{
    return stki_open_arrays(&(stki_array_format){"npz", add_file, false}, paths, count, first,
                            opts);
}

/* By its extension, or by a first member that is an array at the top, as NumPy writes it. */
static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    if (!stki_zip_has_signature(bytes, size)) {
        return false;
    }
    size_t length = size > NAME_AT ? stki_load_le16(bytes + NAME_LENGTH_AT) : 0;
    return stki_has_extension(path, "npz") ||
           (length > strlen(SUFFIX) && NAME_AT + length <= size &&
            !memchr(bytes + NAME_AT, '/', length) &&
            memcmp(bytes + NAME_AT + length - strlen(SUFFIX), SUFFIX, strlen(SUFFIX)) == 0);
}

const stki_format stki_format_npz = {
    .name = "npz",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_DATA_KEY | STKI_OPTION_LABEL_KEY |
               STKI_OPTION_LABEL_DTYPE,
    .recognise = recognise,
    .open = open_npz,
};
