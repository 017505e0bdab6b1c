/* An LMDB with a Caffe Datum, or an image file, under each key. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/labels/labels.h"
#include "pipeline/sources/lmdb/datum.h"
#include "pipeline/sources/lmdb/lmdb_index.h"
#include "pipeline/sources/lmdb/lmdb_tree.h"

/* Beside data.mdb, if `pipebench pack` wrote it. */
#define CLASS_FILE "stoker-classes.txt"

enum {
    /* The records that decide the fields. To look at all would read the whole database. */
    PROBE_COUNT = 64,
    FINGERPRINTED_BYTES = 64 << 20,
    LONGEST_SHOWN_KEY = 511,
    /* After this many records in the file's order, a worker reads ahead. */
    SCAN_STREAK = 4,
    SCAN_GAP = 4 * STKI_SMALL_RECORD,
    SCAN_WINDOW = 256 * 1024
};

typedef struct lmdb_source {
    stki_lmdb_index index;
    stki_datum typical;
    bool has_labels;
    /* NULL while labels are used as stored. */
    stk_classes *classes;
    stki_label_remark remark;
    /* For each database, the names of its stored labels, or NULL. */
    stk_classes **names;
    stki_texts notes;
    stki_texts warnings;
    /* The three sizes of raw pixels are height, width and channels. */
    bool is_interleaved;
    int64_t max_bytes;
} lmdb_source;

/* What a worker knows of its last reads. */
typedef struct scan_state {
    size_t offset;
    size_t requested_end;
    int64_t streak;
} scan_state;

/* ---- Reading ---- */

static stki_proto value_of(const lmdb_source *source, const stki_lmdb_record *record)
{
    return (stki_proto){source->index.files[record->file].bytes + record->value,
                        record->value_size};
}

static stk_status parse_record(const lmdb_source *source, int64_t number, stki_datum *datum,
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
    return stki_datum_parse(value_of(source, record), datum, failure);
}

static stk_status find_label(const lmdb_source *source, int64_t number, const stki_datum *datum,
                             int64_t *label, stki_failure *failure)
{
    const stk_classes *names = source->names[source->index.records[number].file];
    if (!names) {
        return stki_label_from_integer(source->classes, datum->label, label, failure);
    }
    const char *name = stk_classes_name(names, datum->label);
    if (!name) {
        return stki_fail(failure, STK_E_DATA, "the label %" PRId32 " has no name in " CLASS_FILE,
                         datum->label);
    }
    *label = stk_classes_find(source->classes, name);
    return *label >= 0 ? STK_OK
                       : stki_label_parse(source->classes, name, strlen(name), label, failure);
}

static int64_t channels_of(const lmdb_source *source, const stki_datum *datum)
{
    return datum->shape[source->is_interleaved ? 2 : 0];
}

static bool is_same_form(const lmdb_source *source, const stki_datum *left, const stki_datum *right)
{
    return left->kind == right->kind && left->is_bare == right->is_bare &&
           (left->kind == STKI_DATUM_ENCODED ||
            channels_of(source, left) == channels_of(source, right));
}

static stk_status refuse_form(const lmdb_source *source, const stki_datum *datum,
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
                     channels_of(source, datum), channels_of(source, typical));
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
    const lmdb_source *source = state;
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
    STKI_TRY(parse_record(source, number, &datum, failure));
    if (!is_same_form(source, &datum, &source->typical)) {
        return refuse_form(source, &datum, failure);
    }
    if (source->has_labels) {
        int64_t label;
        STKI_TRY(find_label(source, number, &datum, &label, failure));
        STKI_TRY(stki_call_output_label(call, 1, label));
    }
    if (datum.kind != STKI_DATUM_FLOATS) {
        return stki_call_output_view(call, 0, datum.data.data, datum.shape);
    }
    float *values = stk_call_output(call, 0, datum.shape);
    if (!values) {
        return STK_E_NOMEM;
    }
    stki_datum_floats(value_of(source, record), values);
    return STK_OK;
}

static int64_t will_need(void *state, int64_t number, stki_reads *reads)
{
    (void)reads;
    const lmdb_source *source = state;
    const stki_lmdb_record *record = &source->index.records[number];
    uint32_t size = record->value_size <= source->max_bytes ? record->value_size : 0;
    stki_mapping_request(&source->index.files[record->file], record->value, size);
    return size;
}

static stk_status check_files(void *state, stki_failure *failure)
{
    const stki_lmdb_index *index = &((const lmdb_source *)state)->index;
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
    bool is_known = parse_record(state, number, &datum, &failure) == STK_OK &&
                    find_label(state, number, &datum, &label, &failure) == STK_OK;
    return is_known ? label : -1;
}

/* A key that is not text is shown in hexadecimal. */
static void describe(void *state, int64_t number, char *text, size_t size)
{
    const stki_lmdb_index *index = &((const lmdb_source *)state)->index;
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
    const lmdb_source *source = state;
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
        stki_proto value = value_of(source, &index->records[number]);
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
    lmdb_source *source = state;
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

typedef struct probe_set {
    stki_datum datums[PROBE_COUNT];
    int64_t numbers[PROBE_COUNT];
    size_t count;
} probe_set;

static bool key_starts_with(const lmdb_source *source, size_t number, const char *start)
{
    const stki_lmdb_record *record = &source->index.records[number];
    return record->key_size >= strlen(start) &&
           memcmp(source->index.files[record->file].bytes + record->key, start, strlen(start)) == 0;
}

/* Gives STK_OK unless it knows the writer. The middle record is least likely to be bookkeeping. */
static stk_status refuse_foreign(const lmdb_source *source, size_t datums, stki_failure *failure)
{
    size_t count = source->index.count;
    const stki_lmdb_record *middle = &source->index.records[(count - 1) / 2];
    const char *meaning =
        datums == 0 && middle->value ? stki_foreign_value(value_of(source, middle)) : NULL;
    if (key_starts_with(source, 0, "image-") && key_starts_with(source, count - 1, "num-samples")) {
        meaning = "an image or its text under a key of its own, as for text recognition";
    }
    if (!meaning) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_DATA,
                     "%s has no usable Caffe Datum or image file: each value is %s; write the "
                     "samples out as a tar or a folder",
                     source->index.paths.items[0], meaning);
}

/* Parses evenly spaced records, and takes the commonest form among them as the database's. */
static stk_status probe(lmdb_source *source, probe_set *probes, stki_failure *failure)
{
    int64_t count = (int64_t)source->index.count;
    int64_t wanted = stki_min(count, PROBE_COUNT);
    for (int64_t step = wanted - 1; step >= 0; step--) {
        int64_t number = step * (count - 1) / stki_max(wanted - 1, 1);
        probes->numbers[probes->count] = number;
        probes->count +=
            parse_record(source, number, &probes->datums[probes->count], failure) == STK_OK;
    }
    STKI_TRY(refuse_foreign(source, probes->count, failure));
    if (probes->count == 0) {
        char origin[STKI_TEXT_SIZE];
        describe(source, 0, origin, sizeof origin);
        return stki_fail(failure, STK_E_DATA, "found no usable Caffe Datum; %s: %s", origin,
                         failure->cause);
    }
    size_t most_alike = 0;
    for (const stki_datum *datum = probes->datums; datum < probes->datums + probes->count;
         datum++) {
        size_t alike = 0;
        for (size_t other = 0; other < probes->count; other++) {
            alike += is_same_form(source, datum, &probes->datums[other]);
        }
        if (alike >= most_alike) {
            most_alike = alike;
            source->typical = *datum;
        }
        source->has_labels |= datum->has_label;
    }
    return STK_OK;
}

static stk_status collect_labels(lmdb_source *source, stki_labels *labels, stki_label_rule rule,
                                 stki_failure *failure)
{
    for (int64_t number = 0; number < (int64_t)source->index.count; number++) {
        stki_datum datum;
        int32_t id;
        if (parse_record(source, number, &datum, failure) == STK_OK) {
            STKI_TRY(stki_labels_add_integer(labels, datum.label, &id, failure));
        }
    }
    STKI_TRY(stki_labels_finish_by(labels, rule, failure));
    source->remark = stki_labels_remark(labels);
    source->has_labels = !stki_labels_are_absent(source->remark);
    const stk_classes *classes = source->has_labels ? stki_labels_classes(labels) : NULL;
    source->classes = classes ? stki_classes_copy(classes) : NULL;
    return source->classes || !classes ? STK_OK : stki_fail_memory(failure);
}

/* Reads every record's label. */
static stk_status apply_rule(lmdb_source *source, const stk_files_opts *opts, stki_failure *failure)
{
    stki_labels *labels = stki_labels_new(opts->classes, false);
    stk_status status = labels ? collect_labels(source, labels, stki_label_rule_of(opts), failure)
                               : stki_fail_memory(failure);
    stki_labels_free(labels);
    return status == STK_E_DATA
               ? stki_fail(failure, status, "%s: %s", source->index.paths.items[0], failure->cause)
               : status;
}

static stk_status use_given_classes(lmdb_source *source, const probe_set *probes,
                                    const stk_classes *given, stki_failure *failure)
{
    const char *path = source->index.paths.items[0];
    if (!source->has_labels) {
        return stki_fail(failure, STK_E_INVALID, "a class map was given, but %s has no labels",
                         path);
    }
    source->classes = stki_classes_copy(given);
    if (!source->classes) {
        return stki_fail_memory(failure);
    }
    for (size_t index = 0; index < probes->count; index++) {
        int64_t label;
        if (find_label(source, probes->numbers[index], &probes->datums[index], &label, failure) !=
            STK_OK) {
            return stki_fail(failure, STK_E_DATA, "%s: %s", path, failure->cause);
        }
    }
    return STK_OK;
}

static stk_status load_names(lmdb_source *source, int64_t file, stki_failure *failure)
{
    const char *database = source->index.paths.items[file];
    const char *base = stki_path_name(database);
    char path[STKI_TEXT_SIZE];
    if (strcmp(base, "data.mdb") == 0) {
        snprintf(path, sizeof path, "%.*s" CLASS_FILE, (int)(base - database), database);
    } else {
        snprintf(path, sizeof path, "%s/" CLASS_FILE, database);
    }
    stk_error *error = NULL;
    if (!stki_exists(path)) {
        return STK_OK;
    }
    if (stk_classes_load(path, &source->names[file], &error) == STK_OK) {
        return stki_texts_add(&source->index.inner_files, failure, "%s", path);
    }
    return stki_fail_with(failure, error);
}

static stk_status choose_labels(lmdb_source *source, const probe_set *probes,
                                const stk_files_opts *opts, stki_failure *failure)
{
    const stk_classes *given = opts->classes;
    bool has_names = false;
    source->names = calloc((size_t)source->index.paths.count, sizeof *source->names);
    if (!source->names) {
        return stki_fail_memory(failure);
    }
    for (int64_t file = 0; source->has_labels && file < source->index.paths.count; file++) {
        STKI_TRY(load_names(source, file, failure));
        given = given ? given : source->names[file];
        has_names |= source->names[file] != NULL;
    }
    bool needs_all = !given && stki_label_rule_needs_all(stki_label_rule_of(opts));
    for (size_t index = 0; index < probes->count; index++) {
        int32_t label = probes->datums[index].label;
        needs_all |= label < 0 && (!given || stki_classes_find_number(given, label) < 0);
    }
    if (needs_all && source->has_labels && !has_names) {
        return apply_rule(source, opts, failure);
    }
    return given ? use_given_classes(source, probes, given, failure) : STK_OK;
}

static bool is_bgr(const lmdb_source *source)
{
    const stki_datum *datum = &source->typical;
    return datum->kind == STKI_DATUM_PIXELS && datum->shape[0] == 3 && !source->is_interleaved;
}

static stk_status take_layout(lmdb_source *source, const char *layout, stki_failure *failure)
{
    source->is_interleaved = layout && strcmp(layout, "hwc") == 0;
    if (layout && !source->is_interleaved && strcmp(layout, "chw") != 0) {
        return stki_fail(failure, STK_E_INVALID, "datum_layout must be chw or hwc, not \"%.100s\"",
                         layout);
    }
    return STK_OK;
}

/* A vector is often stored as [count, 1, 1], and is no image. */
static stk_status warn_of_layout(lmdb_source *source, stki_failure *failure)
{
    const int64_t *shape = source->typical.shape;
    if (source->typical.kind != STKI_DATUM_PIXELS || stki_could_be_channels(shape[0]) ||
        shape[1] == 1 || !stki_could_be_channels(shape[2])) {
        return STK_OK;
    }
    return stki_warn_of_rival(&source->warnings, failure, "height, width and channels",
                              "--datum-layout hwc",
                              "%s: the sizes %" PRId64 ", %" PRId64 " and %" PRId64
                              " are taken for channels, height and width",
                              source->index.paths.items[0], shape[0], shape[1], shape[2]);
}

static stk_status prepare(lmdb_source *source, const char *const *paths, int64_t count,
                          const stk_files_opts *opts, stki_failure *failure)
{
    source->max_bytes = opts->max_record_bytes;
    for (int64_t index = 0; index < count; index++) {
        STKI_TRY(stki_lmdb_index_add(&source->index, paths[index], failure));
    }
    if (source->index.count == 0) {
        return stki_fail(failure, STK_E_DATA, "the database %s is empty", paths[0]);
    }
    probe_set probes = {0};
    STKI_TRY(take_layout(source, opts->datum_layout, failure));
    STKI_TRY(probe(source, &probes, failure));
    STKI_TRY(opts->datum_layout ? STK_OK : warn_of_layout(source, failure));
    STKI_TRY(choose_labels(source, &probes, opts, failure));
    if (!source->has_labels && !source->remark) {
        STKI_TRY(stki_texts_add(&source->notes, failure,
                                "no label was found in %zu evenly spaced records", probes.count));
    }
    if (is_bgr(source)) {
        STKI_TRY(stki_texts_add(&source->notes, failure,
                                "raw pixels are taken to be BGR, as Caffe's convert_imageset "
                                "writes them; the database does not record the order"));
    }
    return STK_OK;
}

static stk_dataset *open_lmdb(const char *const *paths, int64_t count, stki_input *first,
                              const stk_files_opts *opts)
{
    stki_failure failure;
    lmdb_source *source = calloc(1, sizeof *source);
    stk_status status = source ? STK_OK : stki_fail_memory(&failure);
    if (first && (stki_input_size(first) < 0 || strcmp(paths[0], "-") == 0)) {
        status = stki_fail(&failure, STK_E_UNSUPPORTED,
                           "%s: a database cannot come from a pipe or a gzipped file", paths[0]);
    }
    stki_input_close(first);
    if (status != STK_OK || prepare(source, paths, count, opts, &failure) != STK_OK) {
        destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    const stki_datum *typical = &source->typical;
    bool has_floats = typical->kind == STKI_DATUM_FLOATS;
    int64_t shape[] = {STK_DIM_ANY, STK_DIM_ANY, STK_DIM_ANY};
    shape[source->is_interleaved ? 2 : 0] = channels_of(source, typical);
    int32_t layout = source->is_interleaved ? STK_CONTENT_IMAGE_HWC : STK_CONTENT_IMAGE_CHW;
    const stk_field planes = {
        .struct_size = sizeof planes,
        .name = has_floats ? "data" : "image",
        .shape = shape,
        .ndim = 3,
        .dtype = has_floats ? STK_F32 : STK_U8,
        .content = has_floats ? STK_CONTENT_PLAIN : layout,
        .flags = is_bgr(source) ? STK_FIELD_BGR : 0,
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
        .describe = describe,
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
