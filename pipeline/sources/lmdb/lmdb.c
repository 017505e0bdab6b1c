/* An LMDB with a Caffe Datum, or an image file, under each key. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/lmdb/lmdb_source.h"
#include "pipeline/sources/lmdb/lmdb_tree.h"

enum {
    FINGERPRINTED_BYTES = 64 << 20,
    LONGEST_SHOWN_KEY = 511,
    /* After this many records in the file's order, a worker reads ahead. */
    SCAN_STREAK = 4,
    SCAN_GAP = 4 * STKI_SMALL_RECORD,
    SCAN_WINDOW = 256 * 1024
};

/* What a worker knows of its last reads. */
typedef struct scan_state {
    size_t offset;
    size_t requested_end;
    int64_t streak;
} scan_state;

/* ---- Reading ---- */

stk_status stki_lmdb_parse(const stki_lmdb *source, int64_t number, stki_datum *datum,
                           stki_failure *failure)
{
    const stki_lmdb_record *record = &source->index.records[number];
    if (record->value == 0) {
        return stki_fail(failure, STK_E_DATA, "the value lies outside the file");
    }
    if (record->value_size > source->max_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the value has %" PRIu32 " bytes, and max_record_bytes is %" PRId64,
                         record->value_size, source->max_bytes);
    }
    return stki_datum_parse(stki_lmdb_value(source, record), datum, failure);
}

stk_status stki_lmdb_label(const stki_lmdb *source, int64_t number, const stki_datum *datum,
                           int64_t *label, stki_failure *failure)
{
    const stk_classes *names = source->names[source->index.records[number].file];
    if (!names) {
        return stki_label_from_integer(source->classes, datum->label, label, failure);
    }
    const char *name = stk_classes_name(names, datum->label);
    if (!name) {
        return stki_fail(failure, STK_E_DATA,
                         "the label %" PRId32 " has no name in " STKI_LMDB_CLASS_FILE,
                         datum->label);
    }
    *label = stk_classes_find(source->classes, name);
    return *label >= 0 ? STK_OK
                       : stki_label_parse(source->classes, name, strlen(name), label, failure);
}

static stk_status refuse_form(const stki_lmdb *source, const stki_datum *datum,
                              stki_failure *failure)
{
    static const char *const kinds[] = {"an encoded image", "raw pixels", "floats"};
    const stki_datum *typical = &source->typical;
    if (datum->is_bare != typical->is_bare) {
        return stki_fail(failure, STK_E_DATA, "the value is %s, unlike the others",
                         datum->is_bare ? "a plain image file" : "a Datum");
    }
    if (datum->kind != typical->kind) {
        return stki_fail(failure, STK_E_DATA, "the Datum holds %s, but the others hold %s",
                         kinds[datum->kind], kinds[typical->kind]);
    }
    return stki_fail(failure, STK_E_DATA,
                     "the Datum has %" PRId64 " channels, but the others have %" PRId64,
                     stki_lmdb_channels(source, datum), stki_lmdb_channels(source, typical));
}

/* The map is set for random access, in which a scan of small records would fault on every page. */
static void read_ahead(scan_state *scan, const stki_mapping *file, size_t offset)
{
    size_t distance = offset > scan->offset ? offset - scan->offset : scan->offset - offset;
    scan->offset = offset;
    if (distance > SCAN_GAP) {
        scan->streak = 0;
        scan->requested_end = 0;
    } else if (++scan->streak >= SCAN_STREAK && offset + SCAN_WINDOW / 2 > scan->requested_end) {
        size_t start = offset > scan->requested_end ? offset : scan->requested_end;
        stki_mapping_request(file, start, SCAN_WINDOW);
        scan->requested_end = start + SCAN_WINDOW;
    }
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_lmdb *source = state;
    stki_failure *failure = stki_call_failure(call);
    int64_t number = stk_call_record(call);
    const stki_lmdb_record *record = &source->index.records[number];
    const stki_mapping *file = &source->index.files[record->file];
    STKI_TRY(stki_watch_check(file->watch, stki_call_watch_since(call, source->index.paths.count),
                              failure));
    read_ahead(stk_call_local(call), file, record->value);
    if (record->value_size <= source->max_bytes) {
        STKI_TRY(stki_mapping_fetch(file, record->value, record->value_size, failure));
    }
    stki_datum datum;
    STKI_TRY(stki_lmdb_parse(source, number, &datum, failure));
    if (!stki_lmdb_is_same_form(source, &datum, &source->typical)) {
        return refuse_form(source, &datum, failure);
    }
    if (source->has_labels) {
        int64_t label;
        STKI_TRY(stki_lmdb_label(source, number, &datum, &label, failure));
        STKI_TRY(stki_call_output_label(call, 1, label));
    }
    if (datum.kind != STKI_DATUM_FLOATS) {
        return stki_call_output_view(call, 0, datum.data.data, datum.shape);
    }
    float *values = stk_call_output(call, 0, datum.shape);
    if (!values) {
        return STK_E_NOMEM;
    }
    stki_datum_floats(stki_lmdb_value(source, record), values);
    return STK_OK;
}

static int64_t will_need(void *state, int64_t number, stki_reads *reads)
{
    (void)reads;
    const stki_lmdb *source = state;
    const stki_lmdb_record *record = &source->index.records[number];
    uint32_t size = record->value_size <= source->max_bytes ? record->value_size : 0;
    stki_mapping_request(&source->index.files[record->file], record->value, size);
    return size;
}

static stk_status check_files(void *state, stki_failure *failure)
{
    const stki_lmdb_index *index = &((const stki_lmdb *)state)->index;
    for (int64_t file = 0; file < index->paths.count; file++) {
        STKI_TRY(stki_watch_check(index->files[file].watch, INT64_MAX, failure));
    }
    return STK_OK;
}

static int64_t label_of(void *state, int64_t number)
{
    stki_failure failure;
    stki_datum datum;
    int64_t label;
    bool is_known = stki_lmdb_parse(state, number, &datum, &failure) == STK_OK &&
                    stki_lmdb_label(state, number, &datum, &label, &failure) == STK_OK;
    return is_known ? label : -1;
}

/* A key that is not text is shown in hexadecimal. */
void stki_lmdb_describe(void *state, int64_t number, char *text, size_t size)
{
    const stki_lmdb_index *index = &((const stki_lmdb *)state)->index;
    const stki_lmdb_record *record = &index->records[number];
    const uint8_t *key = index->files[record->file].bytes + record->key;
    int length = (int)stki_min(record->key_size, LONGEST_SHOWN_KEY);
    const char *path = index->paths.items[record->file];
    stki_failure ignored;
    if (stki_watch_check(index->files[record->file].watch, INT64_MAX, &ignored) != STK_OK) {
        snprintf(text, size, "%s", path);
        return;
    }
    char digits[2 * LONGEST_SHOWN_KEY + 1] = "";
    bool is_text = true;
    for (int place = 0; place < length; place++) {
        is_text &= key[place] >= ' ';
        sprintf(digits + 2 * place, "%02x", key[place]);
    }
    if (is_text) {
        snprintf(text, size, "%s, key %.*s", path, length, (const char *)key);
    } else {
        snprintf(text, size, "%s, key 0x%s", path, digits);
    }
}

/* It leaves out where things lie in the file, so a compacted copy is the same data set. */
static uint64_t fingerprint(void *state)
{
    const stki_lmdb *source = state;
    const stki_lmdb_index *index = &source->index;
    uint64_t hash = stki_classes_fingerprint(source->classes, index->count);
    hash = stki_places_fingerprint(source->classes, hash);
    hash = source->is_interleaved ? stki_combine_text(hash, "hwc") : hash;
    int64_t total = 1;
    for (size_t number = 0; number < index->count; number++) {
        const stki_lmdb_record *record = &index->records[number];
        hash = stki_fingerprint_bytes(stki_combine(hash, record->value_size),
                                      index->files[record->file].bytes + record->key,
                                      record->key_size);
        total += record->value_size;
    }
    size_t spacing = (size_t)stki_divide_up(total, FINGERPRINTED_BYTES);
    for (size_t number = 0; number < index->count; number += spacing) {
        const stki_lmdb_record *record = &index->records[number];
        stki_mapping_request(&index->files[record->file], record->value, record->value_size);
    }
    for (size_t number = 0; number < index->count; number += spacing) {
        stki_proto value = stki_lmdb_value(source, &index->records[number]);
        hash = stki_fingerprint_bytes(hash, value.data, value.size);
    }
    return hash;
}

static stk_status start_worker(void *state, void **local)
{
    (void)state;
    *local = calloc(1, sizeof(scan_state));
    return *local ? STK_OK : STK_E_NOMEM;
}

static void end_worker(void *state, void *local)
{
    (void)state;
    free(local);
}

static void destroy(void *state)
{
    stki_lmdb *source = state;
    if (source) {
        for (int64_t file = 0; source->names && file < source->index.paths.count; file++) {
            stk_classes_free(source->names[file]);
        }
        free(source->names);
        stki_lmdb_index_free(&source->index);
        stk_classes_free(source->classes);
        stki_texts_free(&source->notes);
        stki_texts_free(&source->warnings);
        free(source);
    }
}

/* ---- Opening ---- */

static stk_dataset *open_lmdb(const char *const *paths, int64_t count, stki_input *first,
                              const stk_files_opts *opts)
{
    stki_failure failure;
    stki_lmdb *source = calloc(1, sizeof *source);
    stk_status status = source ? STK_OK : stki_fail_memory(&failure);
    if (first && (stki_input_size(first) < 0 || strcmp(paths[0], "-") == 0)) {
        status = stki_fail(&failure, STK_E_UNSUPPORTED,
                           "%s: a database cannot come from a pipe or a gzipped file", paths[0]);
    }
    stki_input_close(first);
    if (status != STK_OK || stki_lmdb_survey(source, paths, count, opts, &failure) != STK_OK) {
        destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    const stki_datum *typical = &source->typical;
    bool has_floats = typical->kind == STKI_DATUM_FLOATS;
    int64_t shape[] = {STK_DIM_ANY, STK_DIM_ANY, STK_DIM_ANY};
    shape[source->is_interleaved ? 2 : 0] = stki_lmdb_channels(source, typical);
    int32_t layout = source->is_interleaved ? STK_CONTENT_IMAGE_HWC : STK_CONTENT_IMAGE_CHW;
    const stk_field planes = {
        .struct_size = sizeof planes,
        .name = has_floats ? "data" : "image",
        .shape = shape,
        .ndim = 3,
        .dtype = has_floats ? STK_F32 : STK_U8,
        .content = has_floats ? STK_CONTENT_PLAIN : layout,
        .flags = stki_lmdb_is_bgr(source) ? STK_FIELD_BGR : 0,
    };
    const stk_field *outputs[] = {
        typical->kind == STKI_DATUM_ENCODED ? &stki_encoded_image_field : &planes,
        source->has_labels ? &stki_label_field : NULL,
        NULL,
    };
    stki_label_remark remark = source->remark;
    stk_dataset *dataset = stki_ds_source(&(stki_source){
        .stage = {.kind = "lmdb",
                  .name = "read",
                  .outputs = outputs,
                  .state = source,
                  .run = read_record,
                  .destroy = destroy,
                  .worker_init = start_worker,
                  .worker_fini = end_worker},
        .length = (int64_t)source->index.count,
        .describe = stki_lmdb_describe,
        .fingerprint = fingerprint,
        .label_of = source->has_labels ? label_of : NULL,
        .will_need = will_need,
        .check_files = check_files,
        .reads_scans_ahead = true,
        .classes = source->classes,
        .notes = source->notes.items,
        .note_count = source->notes.count,
        .warnings = source->warnings.items,
        .warning_count = source->warnings.count,
        .files = source->index.inner_files.items,
        .file_count = source->index.inner_files.count,
    });
    return stki_ds_remark_on_labels(dataset, remark, paths[0]);
}

static bool recognise(const char *path, stki_input *first)
{
    if (!first) {
        char data_path[STKI_TEXT_SIZE];
        snprintf(data_path, sizeof data_path, "%s/data.mdb", path);
        return stki_exists(data_path);
    }
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    return stki_lmdb_has_signature(bytes, size);
}

const stki_format stki_format_lmdb = {
    .name = "lmdb",
    .options = STKI_OPTION_DATUM_LAYOUT | STKI_OPTION_CLASSES,
    .takes_folders = true,
    .recognise = recognise,
    .open = open_lmdb,
};
