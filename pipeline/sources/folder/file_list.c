#include "pipeline/sources/folder/file_list.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/parallel.h"
#include "lib/storage/folder.h"
#include "lib/storage/outage.h"
#include "lib/text/utf8.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/stages/decode/probe.h"

enum {
    TRUSTED_PIXELS = 1 << 24,
    NO_LABEL = -1,
    /* The record's name is its origin, and the cause follows that in `names`. */
    BAD_RECORD = -2,
    FINGERPRINTED_SIZES = 2048,
    PATH_ROOM = 3 * PATH_MAX + 2
};

typedef struct file_record {
    size_t name; /* an offset in `names` */
    int32_t label_id;
    int32_t root;
} file_record;

struct stki_file_list {
    file_record *records;
    size_t count;
    size_t capacity;
    char *names;
    size_t names_size;
    size_t names_capacity;
    stki_labels *labels;
    int64_t labelled_count;
    int64_t unlabelled_count;
    bool has_given_classes;
    bool is_remote;
    bool is_scanned;
    stki_texts roots;
    stki_texts notes;
    stki_texts warnings;
    stki_texts ignored;
    int64_t max_bytes;
    stk_status (*convert)(stk_call *call, const uint8_t *bytes, size_t size);
    stki_annotations annotations;
    char working_folder[PATH_MAX];
};

/* ---- Building ---- */

stki_file_list *stki_file_list_new(const stk_files_opts *opts, bool labels_are_names)
{
    stki_file_list *list = calloc(1, sizeof *list);
    if (!list) {
        return NULL;
    }
    list->max_bytes = opts->max_record_bytes;
    list->has_given_classes = opts->classes != NULL;
    list->labels = stki_labels_new(opts->classes, labels_are_names);
    stki_working_folder(list->working_folder);
    stki_failure failure;
    if (!list->labels || stki_file_list_set_root(list, "", &failure) != STK_OK) {
        stki_file_list_free(list);
        return NULL;
    }
    return list;
}

void stki_file_list_free(stki_file_list *list)
{
    if (list) {
        if (list->annotations.destroy) {
            list->annotations.destroy(list->annotations.state);
        }
        free(list->records);
        free(list->names);
        stki_labels_free(list->labels);
        stki_texts_free(&list->roots);
        stki_texts_free(&list->notes);
        stki_texts_free(&list->warnings);
        stki_texts_free(&list->ignored);
        free(list);
    }
}

int64_t stki_file_list_count(const stki_file_list *list)
{
    return (int64_t)list->count;
}

stki_texts *stki_file_list_notes(stki_file_list *list)
{
    return &list->notes;
}

stki_texts *stki_file_list_ignored(stki_file_list *list)
{
    return &list->ignored;
}

stki_texts *stki_file_list_warnings(stki_file_list *list)
{
    return &list->warnings;
}

stki_labels *stki_file_list_labels(stki_file_list *list)
{
    return list->labels;
}

void stki_file_list_mark_scanned(stki_file_list *list)
{
    list->is_scanned = true;
}

const char *stki_file_list_name(const stki_file_list *list, int64_t record)
{
    return list->names + list->records[record].name;
}

void stki_file_list_annotate(stki_file_list *list, const stki_annotations *annotations)
{
    list->annotations = *annotations;
    list->is_remote |= annotations->is_remote;
}

stk_status stki_file_list_set_root(stki_file_list *list, const char *root, stki_failure *failure)
{
    if (strlen(root) >= PATH_MAX) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot open %.200s", root);
    }
    list->is_remote |= stki_is_remote(root);
    return stki_texts_add(&list->roots, failure, "%s%s", root, stki_path_separator(root));
}

static stk_status append_name(stki_file_list *list, const char *name, size_t length,
                              stki_failure *failure)
{
    if (!STKI_RESERVE(list->names, list->names_capacity, list->names_size + length + 1)) {
        return stki_fail_memory(failure);
    }
    memcpy(list->names + list->names_size, name, length);
    list->names[list->names_size + length] = '\0';
    list->names_size += length + 1;
    return STK_OK;
}

static stk_status append_record(stki_file_list *list, const char *name, size_t length,
                                int32_t label_id, stki_failure *failure)
{
    if (!STKI_RESERVE(list->records, list->capacity, list->count + 1)) {
        return stki_fail_memory(failure);
    }
    file_record record = {list->names_size, label_id, (int32_t)list->roots.count - 1};
    STKI_TRY(append_name(list, name, length, failure));
    name = list->names + record.name;
    /* The first root is empty. */
    bool is_absolute = stki_path_is_absolute(name);
    record.root = label_id == BAD_RECORD || is_absolute ? 0 : record.root;
    list->is_remote |= is_absolute && stki_is_remote(name);
    list->records[list->count++] = record;
    return STK_OK;
}

stk_status stki_file_list_add(stki_file_list *list, const char *name, size_t name_length,
                              const char *label, size_t label_length, stki_failure *failure)
{
    if (name_length == 0 || name_length >= PATH_MAX || memchr(name, 0, name_length)) {
        return stki_fail(failure, STK_E_DATA, "that cannot be the name of a file");
    }
    if ((label ? list->unlabelled_count : list->labelled_count) > 0) {
        return stki_fail(failure, STK_E_DATA, "it has %s label, unlike the files before it",
                         label ? "a" : "no");
    }
    int32_t label_id = NO_LABEL;
    if (label) {
        STKI_TRY(stki_labels_add(list->labels, label, label_length, &label_id, failure));
    }
    list->labelled_count += label != NULL;
    list->unlabelled_count += label == NULL;
    return append_record(list, name, name_length, label_id, failure);
}

stk_status stki_file_list_add_bad(stki_file_list *list, const char *origin, const char *cause,
                                  stki_failure *failure)
{
    STKI_TRY(append_record(list, origin, strlen(origin), BAD_RECORD, failure));
    return append_name(list, cause, strlen(cause), failure);
}

/* ---- Reading ---- */

static const char *root_of(const stki_file_list *list, const file_record *record)
{
    return list->roots.items[record->root];
}

static void build_path(const stki_file_list *list, const char *root, const char *name, char *path)
{
    if (!stki_path_is_absolute(*root ? root : name)) {
        path = stpcpy(path, list->working_folder);
    }
    stpcpy(stpcpy(path, root), name);
}

stk_status stki_check_annotated_size(const stk_image_info *image, bool exif, const char *what,
                                     int64_t height, int64_t width, stki_failure *failure)
{
    bool can_turn = stki_image_is_sideways(image);
    int64_t own_height = can_turn && exif ? image->width : image->height;
    int64_t own_width = can_turn && exif ? image->height : image->width;
    if (own_height == height && own_width == width) {
        return STK_OK;
    }
    bool would_fit = can_turn && own_height == width && own_width == height;
    return stki_fail(failure, STK_E_DATA,
                     "the image is %" PRId64 "x%" PRId64 ", but %s is %" PRId64 "x%" PRId64 "%s",
                     own_width, own_height, what, width, height,
                     !would_fit ? ""
                     : exif     ? "; they would fit without `exif`"
                                : "; they would fit with `exif`, for the source and for decoding");
}

static stk_status read_annotations(stk_call *call, const stki_file_list *list, const uint8_t *bytes,
                                   size_t size)
{
    stk_image_info image = {.struct_size = sizeof image};
    STKI_TRY(stki_image_probe(bytes, size, &image, stki_call_failure(call)));
    /* Masks are painted at this size before any decoder has doubted it. */
    if (stki_multiply_capped(image.height, image.width) > TRUSTED_PIXELS) {
        STKI_TRY(stki_image_check_length(bytes, size, stki_call_failure(call)));
    }
    return list->annotations.read(call, list->annotations.state, 1 + (list->labelled_count > 0),
                                  &image);
}

static stk_status read_content(stk_call *call, const stki_file_list *list, const stki_file *file,
                               const stki_reads *reads)
{
    stki_failure *failure = stki_call_failure(call);
    if (file->info.kind != STKI_ENTRY_FILE) {
        return stki_fail(failure, STK_E_DATA, "it is not a regular file");
    }
    int64_t size = file->info.size;
    if (size > list->max_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the file has %" PRId64 " bytes, and max_record_bytes is %" PRId64, size,
                         list->max_bytes);
    }
    uint8_t *bytes =
        list->convert ? stk_call_scratch(call, (size_t)size + 1) : stk_call_output(call, 0, &size);
    if (!bytes) {
        return STK_E_NOMEM;
    }
    STKI_TRY(stki_file_read(file, bytes, (size_t)size, 0, reads, failure));
    if (list->annotations.read) {
        return read_annotations(call, list, bytes, (size_t)size);
    }
    return list->convert ? list->convert(call, bytes, (size_t)size) : STK_OK;
}

static int64_t label_of(void *state, int64_t record)
{
    const stki_file_list *list = state;
    int32_t id = list->records[record].label_id;
    return id < 0 ? -1 : stki_labels_value(list->labels, id);
}

/* A list that names a file which is not there has a bad entry. But a file that vanished, or a whole
 * folder that is missing, is the system's fault, and skipping it could not be repeated. */
static stk_status fail_to_open(const stki_file_list *list, const file_record *record,
                               stki_failure *failure)
{
    int code = failure->os_error;
    const char *root = root_of(list, record);
    char folder[PATH_ROOM];
    build_path(list, root, "", folder);
    if (!list->is_scanned && (code == ENOENT || code == ENOTDIR) &&
        stki_is_folder(*folder ? folder : ".")) {
        bool is_absolute = stki_path_is_absolute(list->names + record->name);
        return stki_fail(failure, STK_E_DATA, "the list names this file, but it does not exist%s%s",
                         is_absolute ? "" : "; the root of its names is ",
                         is_absolute ? ""
                         : *root     ? root
                                     : "the working folder");
    }
    return failure->status;
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_file_list *list = state;
    const file_record *record = &list->records[stk_call_record(call)];
    if (record->label_id == BAD_RECORD) {
        const char *origin = list->names + record->name;
        return stk_call_fail(call, STK_E_DATA, origin + strlen(origin) + 1);
    }
    char path[PATH_ROOM];
    build_path(list, root_of(list, record), list->names + record->name, path);
    const stki_reads reads = stki_call_reads(call);
    stki_file file;
    if (stki_file_open(&file, path, "the file", &reads, stki_call_failure(call)) != STK_OK) {
        return fail_to_open(list, record, stki_call_failure(call));
    }
    stk_status status = read_content(call, list, &file, &reads);
    stki_file_close(&file);
    if (status != STK_OK || record->label_id == NO_LABEL) {
        return status;
    }
    return stki_call_output_label(call, 1, stki_labels_value(list->labels, record->label_id));
}

static int64_t will_need(void *state, int64_t index, stki_reads *reads)
{
    const stki_file_list *list = state;
    const file_record *record = &list->records[index];
    if (record->label_id == BAD_RECORD) {
        return 0;
    }
    char path[PATH_ROOM];
    build_path(list, root_of(list, record), list->names + record->name, path);
    const stki_annotations *more = &list->annotations;
    int64_t size = stki_path_request(path, list->max_bytes, reads);
    return size + (more->will_need ? more->will_need(more->state, index, reads) : 0);
}

static void describe(void *state, int64_t index, char *text, size_t size)
{
    const stki_file_list *list = state;
    const file_record *record = &list->records[index];
    snprintf(text, size, "%s%s", root_of(list, record), list->names + record->name);
    if (list->is_remote) {
        stki_redact_urls(text);
    }
}

/* The sizes of evenly spaced files; 0 for one that is missing. */
typedef struct size_sample {
    const stki_file_list *list;
    int64_t spacing;
    int64_t sizes[FINGERPRINTED_SIZES];
} size_sample;

static stk_status find_size(void *user, int64_t number, stki_failure *failure)
{
    size_sample *sample = user;
    const stki_file_list *list = sample->list;
    const file_record *record = &list->records[number * sample->spacing];
    if (record->label_id == BAD_RECORD) {
        return STK_OK;
    }
    char path[PATH_ROOM];
    stki_file_info info;
    build_path(list, root_of(list, record), list->names + record->name, path);
    stk_status status = stki_stat(path, &info, failure);
    sample->sizes[number] = status == STK_OK ? info.size : 0;
    /* A server that is down would be waited for again and again. */
    return list->is_remote && stki_is_outage(status, failure) ? status : STK_OK;
}

static uint64_t fingerprint(void *state)
{
    const stki_file_list *list = state;
    uint64_t hash = stki_labels_fingerprint(list->labels, list->count);
    int64_t spacing = stki_max(stki_divide_up((int64_t)list->count, FINGERPRINTED_SIZES), 1);
    size_sample sample = {list, .spacing = spacing};
    stki_failure failure;
    int64_t threads = list->is_remote ? STKI_MOST_LOOP_THREADS : 1;
    int64_t count = stki_divide_up((int64_t)list->count, spacing);
    (void)stki_outage_note(stki_parallel_for(count, threads, find_size, &sample, &failure),
                           &failure);
    for (int64_t index = 0; index < (int64_t)list->count; index++) {
        const file_record *record = &list->records[index];
        hash = stki_combine(hash, (uint64_t)label_of(state, index));
        if (record->label_id == BAD_RECORD) {
            continue;
        }
        const char *name = list->names + record->name;
        hash = stki_fingerprint_bytes(hash, name, strlen(name));
        if (index % spacing == 0) {
            hash = stki_combine(hash, (uint64_t)sample.sizes[index / spacing]);
        }
    }
    const stki_annotations *more = &list->annotations;
    return more->fingerprint ? stki_combine(hash, more->fingerprint(more->state)) : hash;
}

static void destroy(void *state)
{
    stki_file_list_free(state);
}

/* Gives back the room that growing left over. */
static void shrink(stki_file_list *list)
{
    if (list->count > 0) {
        file_record *records = realloc(list->records, list->count * sizeof *records);
        char *names = realloc(list->names, list->names_size);
        list->records = records ? records : list->records;
        list->names = names ? names : list->names;
    }
}

/* A run of 1.0 that skipped these as bad samples now gets them, which must not happen unseen. */
static stk_status note_newer_formats(stki_file_list *list, stki_failure *failure)
{
    static const char *const extensions[] = {"tif", "tiff", "pgm", "ppm", "pnm", NULL};
    size_t count = 0;
    for (size_t index = 0; index < list->count; index++) {
        const char *dot = strrchr(list->names + list->records[index].name, '.');
        /* The first letter rules out nearly every name, of which there may be millions. */
        count += dot && ((dot[1] | ' ') == 't' || (dot[1] | ' ') == 'p') &&
                 stki_span_among(stki_span_of(dot + 1), extensions) >= 0;
    }
    return count == 0 || count == list->count
               ? STK_OK
               : stki_texts_add(&list->notes, failure,
                                "TIFF, PGM or PPM files among the others: %zu; Stoker 1.0 took "
                                "them for bad samples, as decoding with basic_formats does",
                                count);
}

static stk_status finish(stki_file_list *list, stki_failure *failure)
{
    if (list->has_given_classes && list->unlabelled_count > 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "a class map was given, but the files have no labels");
    }
    shrink(list);
    STKI_TRY(note_newer_formats(list, failure));
    return stki_labels_finish(list->labels, failure);
}

stk_dataset *stki_ds_file_list(stki_file_list *list, const stki_file_reader *reader)
{
    stki_failure failure;
    bool has_labels = list->labelled_count > 0;
    if (finish(list, &failure) != STK_OK) {
        stki_file_list_free(list);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    list->convert = reader->convert;
    const stk_field *outputs[STKI_MOST_ANNOTATIONS + 3] = {reader->field,
                                                           has_labels ? &stki_label_field : NULL};
    for (int at = 0; list->annotations.outputs && list->annotations.outputs[at]; at++) {
        outputs[1 + has_labels + at] = list->annotations.outputs[at];
    }
    return stki_ds_source(&(stki_source){
        .stage = {.kind = reader->format,
                  .name = "read",
                  .outputs = outputs,
                  .state = list,
                  .run = read_record,
                  .destroy = destroy},
        .length = (int64_t)list->count,
        .describe = describe,
        .records_are_files = true,
        .fingerprint = fingerprint,
        .label_of = has_labels ? label_of : NULL,
        .will_need = will_need,
        .is_remote = list->is_remote,
        .classes = stki_labels_classes(list->labels),
        .notes = list->notes.items,
        .note_count = list->notes.count,
        .warnings = list->warnings.items,
        .warning_count = list->warnings.count,
        .ignored_files = list->ignored.items,
        .ignored_file_count = list->ignored.count,
    });
}
