/* How a record's content holds its fields, and the source that delivers them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/element.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/tables/records.h"

static bool is_last_part(const stki_field_list *fields, int32_t field)
{
    return field + 1 + (field + 1 == fields->label) == fields->count;
}

stk_status stki_records_part(stki_records *records, int32_t field, stki_span bytes,
                             stki_failure *failure)
{
    size_t prefix = is_last_part(&records->fields, field) ? 0 : sizeof bytes.size;
    void *content;
    STKI_TRY(stki_records_content(records, prefix + bytes.size, 1, &content, failure));
    memcpy(mempcpy(content, &bytes.size, prefix), bytes.data, bytes.size);
    return STK_OK;
}

/* Takes a field's part off `*rest`, and gives the number of its elements. */
static inline const char *take_part(const stki_field_list *fields, int32_t index, stki_span *rest,
                                    int64_t *length)
{
    const stki_source_field *field = &fields->items[index];
    size_t element = 1;
    size_t count = rest->size;
    if (field->type == STKI_TYPE_NUMBERS) {
        element = stk_dtype_size(field->output.dtype);
        *rest = stki_span_after(*rest, -(uintptr_t)rest->data & (element - 1));
        /* A sparse row has as many values as indices. */
        size_t parts = is_last_part(fields, index) ? 1 : 2;
        count = field->output.ndim == 0          ? 1
                : field->shape[0] == STK_DIM_ANY ? rest->size / parts / element
                                                 : (size_t)field->shape[0];
    } else if (!is_last_part(fields, index)) {
        memcpy(&count, rest->data, sizeof count);
        *rest = stki_span_after(*rest, sizeof count);
    }
    const char *data = rest->data;
    *rest = stki_span_after(*rest, count * element);
    *length = (int64_t)count;
    return data;
}

/* For a field whose part is a file's name, or names of classes. */
static stk_status output_named(stk_call *call, const stki_records *records, int32_t index,
                               stki_span name)
{
    const stki_stored value = stki_stored_string(&name);
    if (!stki_field_is_file(&records->fields.items[index])) {
        return stki_field_output(call, &records->fields, index, &value);
    }
    const char *root = records->roots.items[records->items[stk_call_record(call)].file];
    return stki_named_file_output(call, &records->fields, index, root, name,
                                  records->max_file_bytes);
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_records *records = state;
    const stki_field_list *fields = &records->fields;
    size_t number = (size_t)stk_call_record(call);
    const stki_record *record = &records->items[number];
    if (record->cause != STKI_NONE) {
        return stk_call_fail(call, STK_E_DATA,
                             stki_string_table_at(&records->causes, record->cause).data);
    }
    stki_span rest = stki_records_content_of(records, number);
    for (int32_t index = 0; index < fields->count; index++) {
        const stki_source_field *field = &fields->items[index];
        if (index == fields->label) {
            STKI_TRY(stki_call_output_view(call, index, &record->label, NULL));
            continue;
        }
        int64_t length;
        const char *data = take_part(fields, index, &rest, &length);
        STKI_TRY(stki_field_is_file(field) || stki_field_has_classes(field)
                     ? output_named(call, records, index, (stki_span){data, (size_t)length})
                     : stki_call_output_view(call, index, data, &length));
    }
    return STK_OK;
}

/* Adds up what `visit` gives for each file that a record names. */
static int64_t sum_over_files(const stki_records *records, size_t number,
                              int64_t (*visit)(const char *path, int64_t limit, stki_reads *reads),
                              stki_reads *reads)
{
    const stki_field_list *fields = &records->fields;
    const stki_record *record = &records->items[number];
    stki_span rest = stki_records_content_of(records, number);
    int64_t sum = 0;
    for (int32_t index = 0; index < fields->count && record->cause == STKI_NONE; index++) {
        int64_t length = 0;
        const char *name = index == fields->label ? NULL : take_part(fields, index, &rest, &length);
        if (stki_field_is_file(&fields->items[index])) {
            char path[STKI_CELL_PATH_SIZE];
            stki_named_file_path(records->roots.items[record->file],
                                 (stki_span){name, (size_t)length}, path);
            sum += visit(path, records->max_file_bytes, reads);
        }
    }
    return sum;
}

static int64_t will_need(void *state, int64_t number, stki_reads *reads)
{
    return sum_over_files(state, (size_t)number, stki_path_request, reads);
}

static int64_t count_remote(const char *path, int64_t limit, stki_reads *reads)
{
    (void)limit;
    (void)reads;
    return stki_is_remote(path);
}

/* A cell may name a file on any storage, wherever the table itself is. */
static bool names_remote_file(const stki_records *records)
{
    bool does = false;
    for (size_t number = 0; records->roots.count > 0 && number < records->count && !does;
         number++) {
        does = sum_over_files(records, number, count_remote, NULL) > 0;
    }
    return does;
}

static int64_t label_of(void *state, int64_t index)
{
    const stki_record *record = &((const stki_records *)state)->items[index];
    return record->cause == STKI_NONE ? record->label.number : -1;
}

static void describe(void *state, int64_t index, char *text, size_t size)
{
    const stki_records *records = state;
    const stki_record *record = &records->items[index];
    snprintf(text, size, "%s:%" PRId64, records->paths.items[record->file], record->line);
}

/* Of the values, so a file that was saved again in another encoding is the same data set. */
static uint64_t fingerprint(void *state)
{
    const stki_records *records = state;
    uint64_t hash = stki_fingerprint_bytes(records->count, records->content, records->content_size);
    for (const stki_record *record = records->items; record < records->items + records->count;
         record++) {
        hash = stki_combine(hash, record->cause == STKI_NONE ? record->end : UINT64_MAX);
        if (record->cause == STKI_NONE && records->has_labels) {
            hash =
                records->is_regression
                    ? stki_fingerprint_number(
                          hash, (double)stki_element_load(&record->label, 0, records->target_dtype))
                    : stki_combine(hash, (uint64_t)record->label.number);
        }
    }
    hash = stki_fields_hash(&records->fields, hash);
    return records->labels ? stki_labels_fingerprint(records->labels, hash) : hash;
}

static void destroy(void *state)
{
    stki_records_free(state);
}

static void *shrink(void *block, size_t size)
{
    void *smaller = size > 0 ? realloc(block, size) : NULL;
    return smaller ? smaller : block;
}

stk_dataset *stki_ds_records(stki_records *records, const char *format)
{
    records->opts = NULL;
    records->items = shrink(records->items, records->count * sizeof *records->items);
    records->content = shrink(records->content, records->content_size);
    return stki_ds_source(&(stki_source){
        .stage = {.kind = format,
                  .name = "read",
                  .outputs = records->fields.outputs,
                  .state = records,
                  .run = read_record,
                  .destroy = destroy},
        .length = (int64_t)records->count,
        .describe = describe,
        .fingerprint = fingerprint,
        .label_of = records->has_labels && !records->is_regression ? label_of : NULL,
        .will_need = records->roots.count > 0 ? will_need : NULL,
        .is_remote = names_remote_file(records),
        .classes = records->fields.classes,
        .notes = records->notes.items,
        .note_count = records->notes.count,
        .column_names = records->column_names.items,
        .column_name_count = records->column_names.count,
        .word_names = records->word_names.items,
        .word_name_count = records->word_names.count,
        .sparse_columns = records->sparse_columns,
    });
}
