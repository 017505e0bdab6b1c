/* Class columns are read whole when the source is opened, for the rule in labels.h. Hugging Face
 * stores a class as its place in a list of names, and the name is then the label. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/parquet/parquet.h"
#include "pipeline/sources/parquet/walk.h"

enum {
    UNCHECKED_LABELS = 1 << 24,
    MOST_LABELS_A_BYTE = 256
};

/* ---- Names ---- */

static const json_t *names_in(const stki_parquet_footer *footer, const stki_parquet_column *column)
{
    return json_object_get(stki_parquet_feature(footer, column->leaf.name), "names");
}

/* STK_END unless each is a label of its own. */
static stk_status copy_names(stki_arena *arena, const json_t *list, stki_parquet_column *column,
                             stki_failure *failure)
{
    size_t count = json_array_size(list);
    const char **names = stki_arena_zeroed(arena, count + 1, sizeof *names);
    for (size_t index = 0; names && index < count; index++) {
        const char *name = json_string_value(json_array_get(list, index));
        name = name && !strchr(name, '\n') && strlen(name) <= STKI_LONGEST_CLASS ? name : "";
        names[index] = stki_arena_text(arena, name);
        names = names[index] ? names : NULL;
    }
    stk_classes *classes = NULL;
    stk_status status = names ? stki_classes_new(names, (int64_t)count, &classes, failure)
                              : stki_fail_memory(failure);
    stk_classes_free(classes);
    column->names = names;
    column->name_count = (int64_t)count;
    return status == STK_E_INVALID ? STK_END : status;
}

stk_status stki_parquet_take_names(stki_parquet *source, const stki_parquet_footer *footer,
                                   const stk_files_opts *opts, stki_failure *failure)
{
    /* These speak of the numbers themselves. */
    bool are_usable = !opts->labels_as_stored && !(opts->labels_as_places && opts->classes) &&
                      !stki_label_rule_needs_all(stki_label_rule_of(opts));
    for (int32_t index = 0; index < source->fields.count && are_usable; index++) {
        stki_parquet_column *column = stki_parquet_column_of(source, index);
        if (!stki_field_has_classes(&source->fields.items[index])) {
            continue;
        }
        const json_t *list = names_in(footer, column);
        are_usable = json_array_size(list) > 0 && column->leaf.dtype;
        stk_status status = are_usable ? copy_names(&source->arena, list, column, failure) : STK_OK;
        if (status == STK_END) {
            are_usable = false;
            status = stki_texts_add(&source->notes, failure,
                                    "the names of the classes of column %s are not used: %s",
                                    column->leaf.name, failure->cause);
        }
        STKI_TRY(status);
    }
    /* All share one map, so either all go by names or none does. */
    for (int32_t index = 0; index < source->column_count && !are_usable; index++) {
        source->columns[index].names = NULL;
    }
    return STK_OK;
}

stk_status stki_parquet_check_names(const stki_parquet *source, const stki_file *file,
                                    const stki_parquet_footer *footer, stki_failure *failure)
{
    for (int32_t index = 0; index < source->column_count; index++) {
        const stki_parquet_column *column = &source->columns[index];
        const json_t *list = column->names ? names_in(footer, column) : NULL;
        bool are_same = !list || (int64_t)json_array_size(list) == column->name_count;
        for (size_t at = 0; list && are_same && at < json_array_size(list); at++) {
            const char *name = json_string_value(json_array_get(list, at));
            are_same = name && strcmp(name, column->names[at]) == 0;
        }
        if (!are_same) {
            return stki_fail(failure, STK_E_DATA, "%s: column \"%s\" has other classes than in %s",
                             file->name, column->leaf.name, source->files->name);
        }
    }
    return STK_OK;
}

stk_status stki_parquet_spell(const stki_source_field *field, const stki_parquet_column *column,
                              const stki_stored *value, char names[STKI_NAMES_SIZE],
                              stki_failure *failure)
{
    if (!column->names || (field->type == STKI_TYPE_CLASS && value->count != 1)) {
        return stki_field_spell(field, value, names, failure);
    }
    char *end = names;
    *end = '\0';
    for (int64_t at = 0; at < value->count; at++) {
        long double place = stki_element_load(value->items, (size_t)at, value->dtype);
        if (!(place >= -1 && place < column->name_count) || place != (int64_t)place) {
            return stki_fail(failure, STK_E_DATA,
                             "the label is %Lg, but the file names %" PRId64 " classes", place,
                             column->name_count);
        }
        if (end + STKI_LONGEST_CLASS + 2 > names + STKI_NAMES_SIZE) {
            return stki_fail(failure, STK_E_DATA, "its classes take over %d bytes",
                             STKI_NAMES_SIZE);
        }
        end = stpcpy(stpcpy(end, at > 0 ? "\n" : ""),
                     place < 0 ? "-1" : column->names[(int64_t)place]);
    }
    return STK_OK;
}

/* The names of all columns, each once; NULL if they have none. */
static stk_status make_map(const stki_parquet *source, stk_classes **map, stki_failure *failure)
{
    stki_texts names = {0};
    stk_status status = STK_OK;
    for (int32_t index = 0; index < source->column_count && status == STK_OK; index++) {
        const stki_parquet_column *column = &source->columns[index];
        for (int64_t at = 0; column->names && at < column->name_count && status == STK_OK; at++) {
            if (!*map || stk_classes_find(*map, column->names[at]) < 0) {
                status = stki_texts_add(&names, failure, "%s", column->names[at]);
            }
        }
        if (column->names && status == STK_OK) {
            stk_classes_free(*map);
            *map = NULL;
            status = stki_classes_new(names.items, names.count, map, failure);
        }
    }
    stki_texts_free(&names);
    return status;
}

/* ---- Reading ---- */

typedef struct scan {
    stki_parquet *source;
    int32_t field;
} scan;

/* A row that spells no class is left to fail when it is read. */
static stk_status add_rows(const scan *self, stki_parquet_segment *segment,
                           const stki_parquet_unpacked *unpacked, stki_failure *failure)
{
    stki_parquet *source = self->source;
    const stki_source_field *field = &source->fields.items[self->field];
    const stki_parquet_column *column = stki_parquet_column_of(source, self->field);
    bool is_label = self->field == source->fields.label;
    if (is_label && !(segment->labels = stki_arena_take(
                          &source->arena, (size_t)segment->rows * sizeof *segment->labels))) {
        return stki_fail_memory(failure);
    }
    for (int64_t row = 0; row < segment->rows; row++) {
        char names[STKI_NAMES_SIZE];
        stki_stored value;
        int32_t id = -1;
        stk_status status = STK_OK;
        if (stki_parquet_value(segment, unpacked, row, &value, failure) == STK_OK &&
            stki_parquet_spell(field, column, &value, names, failure) == STK_OK) {
            status = is_label ? stki_labels_add(source->labels, names, strlen(names), &id, failure)
                              : stki_labels_add_lines(source->labels, names, failure);
        }
        if (status != STK_OK) {
            stki_parquet_describe(source, segment->first_row + row, names, sizeof names);
            return stki_fail(failure, status, "%.2000s: %s", names, failure->cause);
        }
        *(is_label ? &segment->labels[row] : &id) = id;
    }
    return STK_OK;
}

static stk_status scan_segment(void *context, stki_parquet_walk *walk, const uint8_t *bytes,
                               stki_failure *failure)
{
    stki_parquet_unpacked unpacked = {0};
    stk_status status = stki_parquet_unpack(walk->segment, bytes, NULL, &unpacked, failure);
    status = status == STK_OK ? add_rows(context, walk->segment, &unpacked, failure) : status;
    stki_parquet_unpacked_free(&unpacked);
    walk->size = 0;
    return status;
}

/* A few bytes can stand for a run of any length, and each of its values takes time and memory. */
static stk_status check_density(const stki_parquet *source, const stki_parquet_column *column,
                                stki_failure *failure)
{
    int64_t values = 0;
    for (int64_t group = 0; group < source->group_count; group++) {
        const stki_parquet_chunk *chunk = &column->chunks[group];
        values = stki_add_capped(values, stki_max(chunk->extent.values, chunk->rows));
    }
    int64_t bytes = 0;
    for (int64_t file = 0; file < source->file_count; file++) {
        bytes = stki_add_capped(bytes, source->files[file].info.size);
    }
    if (values <= UNCHECKED_LABELS || values / MOST_LABELS_A_BYTE <= bytes) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "%s: column \"%s\" claims %" PRId64 " labels in only %" PRId64
                     " bytes of files; read it as numbers, with a field such as y=%s:i64",
                     source->files->name, column->leaf.name, values, bytes, column->leaf.name);
}

static stk_status scan_field(stki_parquet *source, int32_t field, stki_failure *failure)
{
    const stki_parquet_column *column = stki_parquet_column_of(source, field);
    STKI_TRY(check_density(source, column, failure));
    stki_parquet_walk *walks = calloc((size_t)column->segment_count, sizeof *walks);
    if (!walks) {
        return stki_fail_memory(failure);
    }
    for (int64_t index = 0; index < column->segment_count; index++) {
        stki_parquet_segment *segment = &column->segments[index];
        walks[index] =
            (stki_parquet_walk){segment->chunk, segment, segment->offset, .size = segment->size};
    }
    stk_status status = stki_parquet_walk_all(walks, column->segment_count, scan_segment,
                                              &(scan){source, field}, failure);
    free(walks);
    return status;
}

stk_status stki_parquet_read_classes(stki_parquet *source, const stk_files_opts *opts,
                                     stki_failure *failure)
{
    stki_label_rule rule = stki_label_rule_of(opts);
    rule.may_be_targets = !source->fields.are_named && !opts->label_dtype;
    stk_classes *own = NULL;
    stk_status status = make_map(source, &own, failure);
    rule.minus_one = own ? STK_MINUS_ONE_UNLABELLED : rule.minus_one;
    source->labels = stki_labels_new(opts->classes ? opts->classes : own, false);
    stk_classes_free(own);
    STKI_TRY(source->labels ? status : stki_fail_memory(failure));
    for (int32_t index = 0; index < source->fields.count; index++) {
        if (stki_field_has_classes(&source->fields.items[index])) {
            STKI_TRY(scan_field(source, index, failure));
        }
    }
    status = stki_labels_finish_by(source->labels, rule, failure);
    if (status != STK_OK) {
        return stki_fail(failure, status, "%s: %s", source->files->name, failure->cause);
    }
    return stki_fields_have(&source->fields, STKI_TYPE_MULTI)
               ? stki_labels_need_map(source->labels, failure)
               : STK_OK;
}
