/* The format "zip": an archive of an image folder, read in place as that folder would be. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/grow.h"
#include "lib/storage/zip_archive.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/shards/tar.h"

typedef struct zip_record {
    const stki_zip_member *member;
    int32_t archive;
    int32_t label_id;
} zip_record;

typedef struct zip_source {
    stki_zip_archive *archives;
    int64_t archive_count;
    zip_record *records;
    size_t count;
    size_t capacity;
    /* NULL if there are none. */
    stki_labels *labels;
    int64_t max_bytes;
    stki_texts notes;
    stki_texts warnings;
    stki_texts ignored;
} zip_source;

/* ---- Reading ---- */

static int64_t label_of(void *state, int64_t number)
{
    const zip_source *source = state;
    return stki_labels_value(source->labels, source->records[number].label_id);
}

static bool is_too_large(const zip_source *source, const stki_zip_member *member)
{
    return member->size > source->max_bytes || member->stored_size / 2 > source->max_bytes;
}

static stk_status read_record(stk_call *call, void *state)
{
    const zip_source *source = state;
    const zip_record *record = &source->records[stk_call_record(call)];
    const stki_zip_member *member = record->member;
    stki_failure *failure = stki_call_failure(call);
    STKI_TRY(stki_zip_member_check(member, failure));
    if (is_too_large(source, member)) {
        return stki_fail(failure, STK_E_DATA,
                         "the member has %" PRId64 " bytes, and max_record_bytes is %" PRId64,
                         member->size, source->max_bytes);
    }
    uint8_t *content = stk_call_output(call, 0, &member->size);
    uint8_t *scratch =
        member->is_deflated ? stk_call_scratch(call, (size_t)member->stored_size + 1) : content;
    if (!content || !scratch) {
        return STK_E_NOMEM;
    }
    const stki_reads reads = stki_call_reads(call);
    STKI_TRY(stki_zip_member_read(&source->archives[record->archive], member, scratch, content,
                                  &reads, failure));
    return source->labels ? stki_call_output_label(call, 1, label_of(state, stk_call_record(call)))
                          : STK_OK;
}

static int64_t will_need(void *state, int64_t number, stki_reads *reads)
{
    const zip_source *source = state;
    const zip_record *record = &source->records[number];
    if (record->member->size == 0 || is_too_large(source, record->member)) {
        return 0;
    }
    stki_range range = {record->member->offset, (size_t)record->member->stored_size, NULL};
    return stki_file_request(&source->archives[record->archive].file, &range, 1, reads);
}

static void describe(void *state, int64_t number, char *text, size_t size)
{
    const zip_source *source = state;
    const zip_record *record = &source->records[number];
    snprintf(text, size, "%s, member %s", source->archives[record->archive].file.name,
             record->member->name);
}

/* The same files, packed anew, are the same data set. */
static uint64_t fingerprint(void *state)
{
    const zip_source *source = state;
    uint64_t hash = source->labels ? stki_labels_fingerprint(source->labels, 0) : 0;
    for (int64_t number = 0; number < (int64_t)source->count; number++) {
        const stki_zip_member *member = source->records[number].member;
        hash = stki_combine(stki_combine_text(hash, member->name), member->checksum);
        hash = source->labels ? stki_combine(hash, (uint64_t)label_of(state, number)) : hash;
    }
    return hash;
}

static void destroy(void *state)
{
    zip_source *source = state;
    if (source) {
        for (int64_t number = 0; number < source->archive_count; number++) {
            stki_zip_archive_close(&source->archives[number]);
        }
        free(source->archives);
        free(source->records);
        stki_labels_free(source->labels);
        stki_texts_free(&source->notes);
        stki_texts_free(&source->warnings);
        stki_texts_free(&source->ignored);
        free(source);
    }
}

/* ---- Opening ---- */

static stk_status ignore(zip_source *source, const zip_record *record, stki_failure *failure)
{
    return stki_texts_add(&source->ignored, failure, "%s, member %s",
                          source->archives[record->archive].file.name, record->member->name);
}

static stk_status add_member(zip_source *source, zip_record record, stki_tree *tree,
                             stki_failure *failure)
{
    const char *name = record.member->name;
    bool is_image = stki_has_image_extension(name);
    STKI_TRY(stki_tree_add(tree, name, is_image, failure));
    if (!is_image) {
        return *stki_path_name(name) ? ignore(source, &record, failure) : STK_OK;
    }
    if (!STKI_RESERVE(source->records, source->capacity, source->count + 1)) {
        return stki_fail_memory(failure);
    }
    source->records[source->count++] = record;
    return STK_OK;
}

static stk_status add_archive(zip_source *source, const char *path, const char *root,
                              stki_tree *tree, stki_failure *failure)
{
    int32_t number = (int32_t)source->archive_count++;
    stki_zip_archive *archive = &source->archives[number];
    STKI_TRY(stki_zip_archive_open(archive, path, failure));
    size_t first = source->count;
    for (size_t place = 0; place < archive->count; place++) {
        const stki_zip_member *member = &archive->members[place];
        if (!stki_member_is_hidden(member->name) && stki_is_in_root(member->name, root)) {
            STKI_TRY(add_member(source, (zip_record){member, number, -1}, tree, failure));
        }
    }
    if (first == source->count) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is a zip archive with no images%s%s; unpack it", path,
                         root ? " in the folder " : "", root ? root : "");
    }
    for (size_t place = first; place < source->count; place++) {
        if (!source->records[place].member->obstacle) {
            return STK_OK;
        }
    }
    const stki_zip_member *member = source->records[first].member;
    return stki_fail(failure, STK_E_UNSUPPORTED, "%s: no image can be read; the member %s %s", path,
                     member->name, member->obstacle);
}

/* Leaves out the images that are in no class. */
static stk_status label(zip_source *source, const stki_tree *tree, const stki_class_level *level,
                        stki_failure *failure)
{
    source->labels = stki_labels_new(tree->given_classes, true);
    STKI_TRY(source->labels ? STK_OK : stki_fail_memory(failure));
    size_t kept = 0;
    for (size_t number = 0; number < source->count; number++) {
        zip_record record = source->records[number];
        size_t length;
        const char *name = stki_class_in(level, record.member->name, &length);
        stk_status status =
            name ? stki_labels_add(source->labels, name, length, &record.label_id, failure)
                 : ignore(source, &record, failure);
        if (status != STK_OK) {
            return stki_fail(failure, status, "%s, member %s: %s",
                             source->archives[record.archive].file.name, record.member->name,
                             failure->cause);
        }
        source->records[kept] = record;
        kept += name != NULL;
    }
    source->count = kept;
    STKI_TRY(stki_tree_keep_empty_classes(tree, source->labels, &source->notes, failure));
    return stki_labels_finish(source->labels, failure);
}

static stk_status prepare(zip_source *source, const char *const *paths, int64_t count,
                          const stk_files_opts *opts, stki_tree *tree, stki_failure *failure)
{
    stki_class_level level;
    STKI_TRY(stki_class_level_parse(opts->class_level, &level, failure));
    source->max_bytes = opts->max_record_bytes;
    source->archives = calloc((size_t)count, sizeof *source->archives);
    STKI_TRY(source->archives ? STK_OK : stki_fail_memory(failure));
    for (int64_t number = 0; number < count; number++) {
        STKI_TRY(add_archive(source, paths[number], opts->root, tree, failure));
    }
    STKI_TRY(stki_tree_settle(tree, &level, &source->notes, &source->warnings, failure));
    if (level.kind != STKI_LEVEL_NONE) {
        return label(source, tree, &level, failure);
    }
    return opts->classes ? stki_fail(failure, STK_E_INVALID,
                                     "a class map was given, but %s has no labels", paths[0])
                         : STK_OK;
}

static stk_dataset *open_zip(const char *const *paths, int64_t count, stki_input *first,
                             const stk_files_opts *opts)
{
    stki_failure failure;
    zip_source *source = calloc(1, sizeof *source);
    stk_status status = source ? STK_OK : stki_fail_memory(&failure);
    if (stki_input_size(first) < 0) {
        status =
            stki_fail(&failure, STK_E_UNSUPPORTED,
                      "%s: a zip archive cannot come from a pipe or a compressed file", paths[0]);
    }
    stki_input_close(first);
    stki_tree tree = {.path = paths[0], .is_archive = true, .given_classes = opts->classes};
    status = status == STK_OK ? prepare(source, paths, count, opts, &tree, &failure) : status;
    stki_tree_free(&tree);
    if (status != STK_OK) {
        destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    bool is_remote = false;
    for (int64_t number = 0; number < count; number++) {
        is_remote |= stki_is_remote(paths[number]);
    }
    const stk_field *outputs[] = {&stki_encoded_image_field,
                                  source->labels ? &stki_label_field : NULL, NULL};
    return stki_ds_source(&(stki_source){
        .stage = {.kind = "zip",
                  .name = "read",
                  .outputs = outputs,
                  .state = source,
                  .run = read_record,
                  .destroy = destroy},
        .length = (int64_t)source->count,
        .describe = describe,
        .fingerprint = fingerprint,
        .label_of = source->labels ? label_of : NULL,
        .will_need = will_need,
        .is_remote = is_remote,
        .classes = source->labels ? stki_labels_classes(source->labels) : NULL,
        .notes = source->notes.items,
        .note_count = source->notes.count,
        .warnings = source->warnings.items,
        .warning_count = source->warnings.count,
        .ignored_files = source->ignored.items,
        .ignored_file_count = source->ignored.count,
    });
}

static bool recognise(const char *path, stki_input *first)
{
    (void)path;
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    return stki_zip_has_signature(bytes, size);
}

const stki_format stki_format_zip = {
    .name = "zip",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_CLASS_LEVEL | STKI_OPTION_ROOT,
    .recognise = recognise,
    .open = open_zip,
};
