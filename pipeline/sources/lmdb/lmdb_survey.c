/* Decides from a few records what a database holds: the form of its samples, and its labels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/lmdb/lmdb_source.h"

enum {
    /* The records that decide the fields. To look at all would read the whole database. */
    PROBE_COUNT = 64
};

typedef struct probe_set {
    stki_datum datums[PROBE_COUNT];
    int64_t numbers[PROBE_COUNT];
    size_t count;
} probe_set;

static bool key_starts_with(const stki_lmdb *source, size_t number, const char *start)
{
    const stki_lmdb_record *record = &source->index.records[number];
    return record->key_size >= strlen(start) &&
           memcmp(source->index.files[record->file].bytes + record->key, start, strlen(start)) == 0;
}

/* Gives STK_OK unless it knows the writer. The middle record is least likely to be bookkeeping. */
static stk_status refuse_foreign(const stki_lmdb *source, size_t datums, stki_failure *failure)
{
    size_t count = source->index.count;
    const stki_lmdb_record *middle = &source->index.records[(count - 1) / 2];
    const char *meaning =
        datums == 0 && middle->value ? stki_foreign_value(stki_lmdb_value(source, middle)) : NULL;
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
static stk_status probe(stki_lmdb *source, probe_set *probes, stki_failure *failure)
{
    int64_t count = (int64_t)source->index.count;
    int64_t wanted = stki_min(count, PROBE_COUNT);
    for (int64_t step = wanted - 1; step >= 0; step--) {
        int64_t number = step * (count - 1) / stki_max(wanted - 1, 1);
        probes->numbers[probes->count] = number;
        probes->count +=
            stki_lmdb_parse(source, number, &probes->datums[probes->count], failure) == STK_OK;
    }
    STKI_TRY(refuse_foreign(source, probes->count, failure));
    if (probes->count == 0) {
        char origin[STKI_TEXT_SIZE];
        stki_lmdb_describe(source, 0, origin, sizeof origin);
        return stki_fail(failure, STK_E_DATA, "found no usable Caffe Datum; %s: %s", origin,
                         failure->cause);
    }
    size_t most_alike = 0;
    for (const stki_datum *datum = probes->datums; datum < probes->datums + probes->count;
         datum++) {
        size_t alike = 0;
        for (size_t other = 0; other < probes->count; other++) {
            alike += stki_lmdb_is_same_form(source, datum, &probes->datums[other]);
        }
        if (alike >= most_alike) {
            most_alike = alike;
            source->typical = *datum;
        }
        source->has_labels |= datum->has_label;
    }
    return STK_OK;
}

static stk_status collect_labels(stki_lmdb *source, stki_labels *labels, stki_label_rule rule,
                                 stki_failure *failure)
{
    for (int64_t number = 0; number < (int64_t)source->index.count; number++) {
        stki_datum datum;
        int32_t id;
        if (stki_lmdb_parse(source, number, &datum, failure) == STK_OK) {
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
static stk_status apply_rule(stki_lmdb *source, const stk_files_opts *opts, stki_failure *failure)
{
    stki_labels *labels = stki_labels_new(opts->classes, false);
    stk_status status = labels ? collect_labels(source, labels, stki_label_rule_of(opts), failure)
                               : stki_fail_memory(failure);
    stki_labels_free(labels);
    return status == STK_E_DATA
               ? stki_fail(failure, status, "%s: %s", source->index.paths.items[0], failure->cause)
               : status;
}

static stk_status use_given_classes(stki_lmdb *source, const probe_set *probes,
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
        if (stki_lmdb_label(source, probes->numbers[index], &probes->datums[index], &label,
                            failure) != STK_OK) {
            return stki_fail(failure, STK_E_DATA, "%s: %s", path, failure->cause);
        }
    }
    return STK_OK;
}

static stk_status load_names(stki_lmdb *source, int64_t file, stki_failure *failure)
{
    const char *database = source->index.paths.items[file];
    const char *base = stki_path_name(database);
    char path[STKI_TEXT_SIZE];
    if (strcmp(base, "data.mdb") == 0) {
        snprintf(path, sizeof path, "%.*s" STKI_LMDB_CLASS_FILE, (int)(base - database), database);
    } else {
        snprintf(path, sizeof path, "%s/" STKI_LMDB_CLASS_FILE, database);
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

static stk_status choose_labels(stki_lmdb *source, const probe_set *probes,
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

static stk_status take_layout(stki_lmdb *source, const char *layout, stki_failure *failure)
{
    source->is_interleaved = layout && strcmp(layout, "hwc") == 0;
    if (layout && !source->is_interleaved && strcmp(layout, "chw") != 0) {
        return stki_fail(failure, STK_E_INVALID, "datum_layout must be chw or hwc, not \"%.100s\"",
                         layout);
    }
    return STK_OK;
}

/* A vector is often stored as [count, 1, 1], and is no image. */
static stk_status warn_of_layout(stki_lmdb *source, stki_failure *failure)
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

stk_status stki_lmdb_survey(stki_lmdb *source, const char *const *paths, int64_t count,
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
    if (stki_lmdb_is_bgr(source)) {
        STKI_TRY(stki_texts_add(&source->notes, failure,
                                "raw pixels are taken to be BGR, as Caffe's convert_imageset "
                                "writes them; the database does not record the order"));
    }
    return STK_OK;
}
