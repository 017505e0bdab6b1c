#include "pipeline/sources/tables/records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"

stki_records *stki_records_new(const stk_files_opts *opts)
{
    stki_records *records = calloc(1, sizeof *records);
    /* Empty content needs an address too. */
    if (!records || !STKI_RESERVE(records->content, records->content_capacity, 1)) {
        free(records);
        return NULL;
    }
    records->opts = opts;
    records->max_file_bytes = opts->max_record_bytes;
    return records;
}

void stki_records_free(stki_records *records)
{
    if (records) {
        free(records->items);
        free(records->content);
        stki_texts_free(&records->paths);
        stki_texts_free(&records->roots);
        stki_fields_free(&records->fields);
        stki_texts_free(&records->notes);
        stki_texts_free(&records->column_names);
        stki_texts_free(&records->word_names);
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

stk_status stki_records_content(stki_records *records, size_t size, size_t alignment,
                                void **content, stki_failure *failure)
{
    size_t *end = &records->items[records->count].end;
    size_t start = *end + (-*end & (alignment - 1));
    size_t total = start + size - records->content_size;
    if (total > (uint64_t)records->opts->max_record_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the record has %zu bytes, and max_record_bytes is %" PRId64, total,
                         records->opts->max_record_bytes);
    }
    if (!STKI_RESERVE(records->content, records->content_capacity, start + size)) {
        return stki_fail_memory(failure);
    }
    memset(records->content + *end, 0, start - *end);
    *content = records->content + start;
    *end = start + size;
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
