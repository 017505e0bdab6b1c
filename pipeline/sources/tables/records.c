#include "pipeline/sources/tables/records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"

enum {
    MOST_PARTS = 2
};

static const stk_field target_field = {
    .struct_size = sizeof(stk_field),
    .name = "label",
    .dtype = STK_F32,
};

stki_records *stki_records_new(const stk_files_opts *opts)
{
    stki_records *records = calloc(1, sizeof *records);
    /* Empty content needs an address too. */
    if (!records || !STKI_RESERVE(records->content, records->content_capacity, 1)) {
        free(records);
        return NULL;
    }
    records->opts = opts;
    return records;
}

void stki_records_free(stki_records *records)
{
    if (records) {
        free(records->items);
        free(records->content);
        stki_texts_free(&records->paths);
        stki_texts_free(&records->notes);
        stki_texts_free(&records->column_names);
        stki_string_table_free(&records->causes);
        stki_string_table_free(&records->spellings);
        free(records->spelling_facts);
        stki_labels_free(records->labels);
        free(records);
    }
}

stk_status stki_records_start_file(stki_records *records, const char *path, stki_failure *failure)
{
    return stki_texts_add(&records->paths, failure, "%s", path);
}

stk_status stki_records_note(stki_records *records, stki_failure *failure, const char *format, ...)
{
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return stki_texts_add(&records->notes, failure, "%s: %s",
                          records->paths.items[records->paths.count - 1], text);
}

stk_status stki_records_begin(stki_records *records, int64_t line, stki_failure *failure)
{
    if (!STKI_RESERVE(records->items, records->capacity, records->count + 1)) {
        return stki_fail_memory(failure);
    }
    records->items[records->count] = (stki_record){
        .line = line,
        .end = records->content_size,
        .file = (int32_t)records->paths.count - 1,
        .cause = STKI_NONE,
        .label.spelling = STKI_NONE,
    };
    return STK_OK;
}

stk_status stki_records_content(stki_records *records, size_t size, void **content,
                                stki_failure *failure)
{
    if (size > (uint64_t)records->opts->max_record_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the record has %zu bytes, and max_record_bytes is %" PRId64, size,
                         records->opts->max_record_bytes);
    }
    if (!STKI_RESERVE(records->content, records->content_capacity, records->content_size + size)) {
        return stki_fail_memory(failure);
    }
    *content = records->content + records->content_size;
    records->items[records->count].end = records->content_size + size;
    return STK_OK;
}

stk_status stki_records_copy(stki_records *records, stki_span bytes, stki_failure *failure)
{
    void *content;
    STKI_TRY(stki_records_content(records, bytes.size, &content, failure));
    memcpy(content, bytes.data, bytes.size);
    return STK_OK;
}

stk_status stki_records_spoil(stki_records *records, stki_record *record, stki_failure *failure)
{
    return stki_string_table_add(&records->causes, stki_span_of(failure->cause), &record->cause,
                                 failure);
}

stk_status stki_records_end(stki_records *records, stk_status status, stki_failure *failure)
{
    stki_record *record = &records->items[records->count];
    if (status == STK_E_DATA) {
        record->end = records->content_size;
        status = stki_records_spoil(records, record, failure);
    }
    STKI_TRY(status);
    records->content_size = record->end;
    records->count++;
    return STK_OK;
}

stki_span stki_records_content_of(const stki_records *records, size_t index)
{
    size_t start = index > 0 ? records->items[index - 1].end : 0;
    return (stki_span){records->content + start, records->items[index].end - start};
}

/* ---- As a source ---- */

static stk_status read_record(stk_call *call, void *state)
{
    const stki_records *records = state;
    size_t index = (size_t)stk_call_record(call);
    const stki_record *record = &records->items[index];
    if (record->cause != STKI_NONE) {
        return stk_call_fail(call, STK_E_DATA,
                             stki_string_table_at(&records->causes, record->cause).data);
    }
    stki_span content = stki_records_content_of(records, index);
    size_t part_size = content.size / (size_t)records->part_count;
    int64_t length = (int64_t)(part_size / records->element_size);
    for (int32_t part = 0; part < records->part_count; part++) {
        STKI_TRY(
            stki_call_output_view(call, part, content.data + (size_t)part * part_size, &length));
    }
    return records->has_labels
               ? stki_call_output_view(call, records->part_count, &record->label, NULL)
               : STK_OK;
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
            hash = records->is_regression ? stki_fingerprint_number(hash, record->label.target)
                                          : stki_combine(hash, (uint64_t)record->label.number);
        }
    }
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

stk_dataset *stki_ds_records(stki_records *records, const char *format,
                             const stk_field *const *fields)
{
    records->opts = NULL;
    records->items = shrink(records->items, records->count * sizeof *records->items);
    records->content = shrink(records->content, records->content_size);
    records->element_size = stk_dtype_size(fields[0]->dtype);
    records->part_count = fields[1] ? MOST_PARTS : 1;
    const stk_field *outputs[MOST_PARTS + 2] = {fields[0], fields[1]};
    if (records->has_labels) {
        outputs[records->part_count] = records->is_regression ? &target_field : &stki_label_field;
    }
    return stki_ds_source(&(stki_source){
        .stage = {.kind = format,
                  .name = "read",
                  .outputs = outputs,
                  .state = records,
                  .run = read_record,
                  .destroy = destroy},
        .length = (int64_t)records->count,
        .describe = describe,
        .fingerprint = fingerprint,
        .label_of = records->labels ? label_of : NULL,
        .classes = records->labels ? stki_labels_classes(records->labels) : NULL,
        .notes = records->notes.items,
        .note_count = records->notes.count,
        .column_names = records->column_names.items,
        .column_name_count = records->column_names.count,
        .sparse_columns = records->sparse_columns,
    });
}
