/* From a row's number to its fields. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/element.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/fields/named_file.h"
#include "pipeline/sources/parquet/parquet.h"

static int64_t label_id(const stki_parquet *source, int64_t row)
{
    const stki_parquet_segment *segment =
        stki_parquet_find_segment(stki_parquet_column_of(source, source->fields.label), row);
    return segment->labels[row - segment->first_row];
}

static int64_t label_of(void *state, int64_t row)
{
    const stki_parquet *source = state;
    int64_t id = label_id(source, row);
    return id < 0 ? -1 : stki_labels_value(source->labels, (int32_t)id);
}

void stki_parquet_describe(void *state, int64_t record, char *text, size_t size)
{
    const stki_parquet *source = state;
    const stki_file *file = stki_parquet_find_segment(source->columns, record)->chunk->file;
    snprintf(text, size, "%s, row %" PRId64, file->name,
             record - source->file_starts[file - source->files]);
}

/* ---- One column ---- */

static stk_status name_field(stk_call *call, const stki_parquet *source, int32_t index,
                             stk_status status)
{
    return status == STK_E_DATA ? stki_field_fail(&source->fields, &source->fields.items[index],
                                                  stki_call_failure(call))
                                : status;
}

static stk_status output_named_classes(stk_call *call, const stki_parquet *source, int32_t index,
                                       const stki_stored *value)
{
    char names[STKI_NAMES_SIZE];
    STKI_TRY(name_field(call, source, index,
                        stki_parquet_spell(&source->fields.items[index],
                                           stki_parquet_column_of(source, index), value, names,
                                           stki_call_failure(call))));
    const stki_span text = stki_span_of(names);
    const stki_stored spelled = stki_stored_string(&text);
    return stki_field_output(call, &source->fields, index, &spelled);
}

static stk_status output_value(stk_call *call, const stki_parquet *source, int32_t index,
                               const stki_file *file, const stki_stored *value)
{
    const stki_source_field *field = &source->fields.items[index];
    if (stki_field_has_classes(field) && stki_parquet_column_of(source, index)->names) {
        return output_named_classes(call, source, index, value);
    }
    if (!stki_field_is_file(field) || !value->is_utf8 || value->count != 1) {
        return stki_field_output(call, &source->fields, index, value);
    }
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(stki_path_name(file->path) - file->path),
             file->path);
    return stki_named_file_output(call, &source->fields, index,
                                  source->root ? source->root : folder,
                                  *(const stki_span *)value->items, source->max_bytes);
}

static stki_range range_of(const stki_parquet_segment *segment, int64_t row)
{
    const stki_parquet_place *place = &segment->places[row - segment->first_row];
    return (stki_range){.offset = segment->offset + place->offset, .size = place->size};
}

static stk_status output_verbatim(stk_call *call, const stki_parquet *source, int32_t index,
                                  const stki_parquet_segment *segment)
{
    const stki_parquet_chunk *chunk = segment->chunk;
    stki_failure *failure = stki_call_failure(call);
    stki_range range = range_of(segment, stk_call_record(call));
    if (range.offset == segment->offset) {
        return name_field(call, source, index, stki_parquet_fail_null(&chunk->leaf, failure));
    }
    bool is_direct = stki_field_is_verbatim(&source->fields.items[index]) && !chunk->leaf.is_text;
    range.buffer = is_direct ? stk_call_output(call, index, &(int64_t){(int64_t)range.size})
                             : stk_call_scratch(call, range.size + 1);
    if (!range.buffer) {
        return STK_E_NOMEM;
    }
    const stki_reads reads = stki_call_reads(call);
    STKI_TRY(stki_file_read_ranges(chunk->file, &range, 1, &reads, failure));
    const stki_stored value = {.items = &(stki_span){range.buffer, range.size},
                               .count = 1,
                               .is_utf8 = chunk->leaf.is_text};
    return is_direct ? STK_OK : output_value(call, source, index, chunk->file, &value);
}

/* After STK_OK the segment is pinned. A null that `raw_cells` allows has no items. */
static stk_status pin_value(stk_call *call, stki_parquet *source, int32_t index,
                            stki_parquet_segment *segment, stki_stored *value)
{
    STKI_TRY(stki_parquet_cache_pin(&source->cache, segment, call));
    const stki_parquet_key *key = &source->keys[index];
    const int64_t row = stk_call_record(call) - segment->first_row;
    if ((key->has_raw_numbers || key->has_raw_words) &&
        stki_parquet_is_null(&segment->entry->unpacked, row)) {
        *value = (stki_stored){0};
        return STK_OK;
    }
    stk_status status =
        stki_parquet_value(segment, &segment->entry->unpacked, row, value, stki_call_failure(call));
    if (status != STK_OK) {
        stki_parquet_cache_unpin(&source->cache, segment);
    }
    return name_field(call, source, index, status);
}

static stk_status output_column(stk_call *call, stki_parquet *source, int32_t index)
{
    stki_parquet_segment *segment =
        stki_parquet_find_segment(stki_parquet_column_of(source, index), stk_call_record(call));
    if (segment->places) {
        return output_verbatim(call, source, index, segment);
    }
    stki_stored value;
    STKI_TRY(pin_value(call, source, index, segment, &value));
    stk_status status = output_value(call, source, index, segment->chunk->file, &value);
    stki_parquet_cache_unpin(&source->cache, segment);
    return status;
}

/* ---- A row ---- */

static stk_status output_vector(stk_call *call, stki_parquet *source, int32_t index)
{
    const stki_parquet_key *key = &source->keys[index];
    size_t size = stk_dtype_size(key->dtype);
    void *numbers = stk_call_scratch(call, (size_t)key->count * size);
    if (!numbers) {
        return STK_E_NOMEM;
    }
    for (int32_t at = 0; at < key->count; at++) {
        stki_parquet_segment *segment =
            stki_parquet_find_segment(&source->columns[key->columns[at]], stk_call_record(call));
        stki_stored value;
        STKI_TRY(pin_value(call, source, index, segment, &value));
        if (!value.items) {
            ((double *)numbers)[at] = NAN;
        } else if (value.dtype == key->dtype) {
            memcpy((char *)numbers + (size_t)at * size, value.items, size);
        } else {
            ((double *)numbers)[at] = (double)stki_element_load(value.items, 0, value.dtype);
        }
        stki_parquet_cache_unpin(&source->cache, segment);
    }
    const stki_stored vector = {key->dtype, numbers, key->count, .is_list = true};
    return stki_field_output(call, &source->fields, index, &vector);
}

/* Copies the value as a cell of a text. A number is spelt, as its column may be words elsewhere. */
static stk_status copy_cell(stk_call *call, const stki_stored *value, stki_span *cell)
{
    char digits[sizeof "-1.2345678901234567890e+4932"] = "";
    long double number = value->dtype ? stki_element_load(value->items, 0, value->dtype) : NAN;
    if (!isnan(number)) {
        snprintf(digits, sizeof digits, number == truncl(number) ? "%.20Lg" : "%.15Lg", number);
        /* The locale may have a decimal comma. */
        char *mark = strchr(digits, ',');
        if (mark) {
            *mark = '.';
        }
    }
    *cell = value->items && !value->dtype ? *(const stki_span *)value->items : stki_span_of(digits);
    char *copy = stk_call_scratch(call, cell->size + 1);
    for (size_t at = 0; copy && at < cell->size; at++) {
        copy[at] = (char)(cell->data[at] ? cell->data[at] : ' ');
    }
    cell->data = copy;
    return copy ? STK_OK : STK_E_NOMEM;
}

static stk_status output_words(stk_call *call, stki_parquet *source, int32_t index)
{
    const stki_parquet_key *key = &source->keys[index];
    stki_span *cells = stk_call_scratch(call, (size_t)key->count * sizeof *cells);
    if (!cells) {
        return STK_E_NOMEM;
    }
    size_t size = 0;
    for (int32_t at = 0; at < key->count; at++) {
        stki_parquet_segment *segment =
            stki_parquet_find_segment(&source->columns[key->columns[at]], stk_call_record(call));
        stki_stored value;
        STKI_TRY(pin_value(call, source, index, segment, &value));
        stk_status status = copy_cell(call, &value, &cells[at]);
        stki_parquet_cache_unpin(&source->cache, segment);
        STKI_TRY(status);
        size += cells[at].size + 1;
    }
    char *text = stk_call_scratch(call, size);
    if (!text) {
        return STK_E_NOMEM;
    }
    char *end = text;
    for (int32_t at = 0; at < key->count; at++) {
        end = mempcpy(end, cells[at].data, cells[at].size);
        *end++ = '\0';
    }
    const stki_stored joined = {.items = &(stki_span){text, size - 1}, .count = 1, .is_utf8 = true};
    return stki_field_output(call, &source->fields, index, &joined);
}

static stk_status output_label(stk_call *call, stki_parquet *source, int32_t index)
{
    int64_t id = label_id(source, stk_call_record(call));
    if (id < 0) {
        /* This finds out why. */
        return output_column(call, source, index);
    }
    int64_t label = stki_labels_value(source->labels, (int32_t)id);
    return label >= 0 ? stki_call_output_label(call, index, label)
                      : name_field(call, source, index,
                                   stki_fail(stki_call_failure(call), STK_E_DATA, STKI_UNLABELLED));
}

/* For the rest of a bad row: others may be waiting for what it has read ahead. */
static stk_status pass_over(stk_call *call, stki_parquet *source, const stki_parquet_key *key)
{
    for (int32_t at = 0; at < key->count; at++) {
        const stki_parquet_column *column = &source->columns[key->columns[at]];
        stki_parquet_segment *segment = stki_parquet_find_segment(column, stk_call_record(call));
        if (column->is_read && !segment->places) {
            const stki_failure cause = *stki_call_failure(call);
            STKI_TRY(stki_parquet_cache_pin(&source->cache, segment, call));
            stki_parquet_cache_unpin(&source->cache, segment);
            *stki_call_failure(call) = cause;
        }
    }
    return STK_E_DATA;
}

static stk_status read_row(stk_call *call, void *state)
{
    stki_parquet *source = state;
    stk_status status = STK_OK;
    for (int32_t index = 0; index < source->fields.count; index++) {
        const stki_parquet_key *key = &source->keys[index];
        if (status == STK_E_DATA) {
            status = pass_over(call, source, key);
        } else if (status == STK_OK && index == source->fields.label) {
            status = output_label(call, source, index);
        } else if (status == STK_OK && key->has_raw_words) {
            status = output_words(call, source, index);
        } else if (status == STK_OK) {
            bool is_vector = key->count > 1 || key->has_raw_numbers;
            status = (is_vector ? output_vector : output_column)(call, source, index);
        }
    }
    return status;
}

static int64_t request_column(stki_parquet *source, const stki_parquet_column *column, int64_t row,
                              stki_reads *reads)
{
    stki_parquet_segment *segment = stki_parquet_find_segment(column, row);
    const stki_parquet_chunk *chunk = segment->chunk;
    stki_range range = {.offset = segment->offset, .size = (size_t)segment->size};
    if (segment->places) {
        range = range_of(segment, row);
    } else if (!stki_parquet_cache_wants(&source->cache, segment, row)) {
        return 0;
    }
    int64_t bytes = range.size > 0 ? stki_file_request(chunk->file, &range, 1, reads) : 0;
    if (segment->needs_dictionary && !segment->places) {
        range = (stki_range){.offset = chunk->extent.offset,
                             .size = (size_t)(chunk->pages->offset - chunk->extent.offset)};
        bytes += stki_file_request(chunk->file, &range, 1, reads);
    }
    return bytes;
}

static int64_t will_need(void *state, int64_t row, stki_reads *reads)
{
    stki_parquet *source = state;
    int64_t bytes = 0;
    for (int32_t index = 0; index < source->column_count; index++) {
        const stki_parquet_column *column = &source->columns[index];
        bytes += column->is_read ? request_column(source, column, row, reads) : 0;
    }
    return bytes;
}

static stk_status join(void *state, void **local)
{
    *local = NULL;
    stki_parquet_cache_join(&((stki_parquet *)state)->cache);
    return STK_OK;
}

static void leave(void *state, void *local)
{
    (void)local;
    stki_parquet_cache_leave(&((stki_parquet *)state)->cache);
}

void stki_parquet_set_readers(stki_source *description)
{
    const stki_parquet *source = description->stage.state;
    description->stage.run = read_row;
    description->stage.worker_init = join;
    description->stage.worker_fini = leave;
    description->describe = stki_parquet_describe;
    description->will_need = will_need;
    description->label_of = source->fields.label == STKI_NO_FIELD ? NULL : label_of;
}
