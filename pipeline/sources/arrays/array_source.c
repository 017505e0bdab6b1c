#include "pipeline/sources/arrays/array_source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/prefetch.h"
#include "pipeline/chain/schema.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/labels/labels.h"

enum {
    /* From here on, two system calls cost little beside the copy. */
    FETCHED_ROW_BYTES = 32 * 1024,
    SMALLEST_GREY_SIDE = 4
};

/* ---- Chains ---- */

stk_status stki_array_chain_add(stki_array_chain *chain, const char *path, stki_array *array,
                                stki_failure *failure)
{
    int64_t index = chain->paths.count;
    if (!STKI_RESERVE(chain->parts, chain->capacity, index + 1) ||
        stki_texts_add(&chain->paths, failure, "%s", path) != STK_OK) {
        stki_mapping_free(&array->mapping);
        return stki_fail_memory(failure);
    }
    array->file.path = array->file.name = chain->paths.items[index];
    chain->parts[index] = (stki_array_part){chain->rows, stki_array_is_native(array), *array};
    chain->rows += array->rows;
    chain->is_remote |= !array->data && stki_is_remote(path);
    return STK_OK;
}

static const char *type_name(const stki_array *array)
{
    return array->dtype < 0 ? "text" : stk_dtype_name(array->dtype);
}

stk_status stki_array_chain_check(const stki_array_chain *chain, stki_failure *failure)
{
    for (int64_t index = 1; index < chain->paths.count; index++) {
        const stki_array *first = &chain->parts[0].array;
        const stki_array *other = &chain->parts[index].array;
        char shapes[2][STKI_SHAPE_TEXT_SIZE];
        if (!stki_array_has_same_rows(first, other)) {
            return stki_fail(
                failure, STK_E_INVALID,
                "the rows of %s are %s%s, but those of %s are %s%s; pass only arrays of "
                "one kind, and labels through the option `labels`",
                chain->paths.items[0], type_name(first),
                stki_shape_text(first->shape, first->ndim, shapes[0]), chain->paths.items[index],
                type_name(other), stki_shape_text(other->shape, other->ndim, shapes[1]));
        }
    }
    return STK_OK;
}

static void free_chain(stki_array_chain *chain)
{
    for (int64_t index = 0; index < chain->paths.count; index++) {
        stki_mapping_free(&chain->parts[index].array.mapping);
    }
    free(chain->parts);
    stki_texts_free(&chain->paths);
}

/* The last part that starts at or before `row`, which is never an empty one. */
static const stki_array_part *find_part(const stki_array_chain *chain, int64_t row)
{
    const stki_array_part *part = chain->parts;
    for (int64_t count = chain->paths.count; count > 1; count -= count / 2) {
        part += part[count / 2].first_row <= row ? count / 2 : 0;
    }
    return part;
}

/* ---- Reading ---- */

static stki_range range_of(const stki_array *array, int64_t row, void *buffer)
{
    return (stki_range){array->data_offset + row * array->row_bytes, (size_t)array->row_bytes,
                        buffer};
}

static stk_status read_row(stk_call *call, int32_t index, const stki_array *array, int64_t row)
{
    stki_range range = range_of(array, row, stk_call_output(call, index, NULL));
    if (!range.buffer) {
        return STK_E_NOMEM;
    }
    const stki_reads reads = stki_call_reads(call);
    STKI_TRY(stki_file_read_ranges(&array->file, &range, 1, &reads, stki_call_failure(call)));
    if (array->is_swapped) {
        stki_array_swap_row(array, range.buffer);
    }
    return STK_OK;
}

static stk_status output_row(stk_call *call, int32_t index, const stki_array_chain *chain,
                             int64_t record)
{
    const stki_array_part *part = find_part(chain, record);
    const stki_array *array = &part->array;
    int64_t row = record - part->first_row;
    if (!array->data) {
        return read_row(call, index, array, row);
    }
    const uint8_t *bytes = array->data + row * array->row_stride;
    STKI_TRY(stki_watch_check(array->mapping.watch, stki_call_watch_since(call, chain->paths.count),
                              stki_call_failure(call)));
    if (array->row_bytes >= FETCHED_ROW_BYTES && !array->is_column_major) {
        STKI_TRY(stki_mapping_fetch(&array->mapping, (size_t)(bytes - array->mapping.bytes),
                                    (size_t)array->row_bytes, stki_call_failure(call)));
    }
    if (part->is_native) {
        stki_prefetch_row(bytes, array->row_bytes);
        return stki_call_output_view(call, index, bytes, NULL);
    }
    void *output = stk_call_output(call, index, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    stki_array_copy_row(array, row, output);
    return STK_OK;
}

static bool has_labels(const stki_array_source *source)
{
    return source->labels.parts && !stki_labels_are_absent(source->remark);
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_array_source *source = state;
    int64_t record = stk_call_record(call);
    STKI_TRY(output_row(call, 0, &source->data, record));
    if (!source->label_numbers) {
        return has_labels(source) ? output_row(call, 1, &source->labels, record) : STK_OK;
    }
    const int64_t *label = &source->label_numbers[record];
    if (source->label_limit > 0 && *label < 0) {
        return stki_fail(stki_call_failure(call), STK_E_DATA, "the label is not below %" PRId64,
                         source->label_limit);
    }
    if (*label < 0) {
        return stki_fail(stki_call_failure(call), STK_E_DATA, STKI_UNLABELLED);
    }
    return stki_call_output_view(call, 1, label, NULL);
}

static int64_t will_need(void *state, int64_t record, stki_reads *reads)
{
    const stki_array_part *part = find_part(&((const stki_array_source *)state)->data, record);
    const stki_array *array = &part->array;
    if (!array->data) {
        stki_range range = range_of(array, record - part->first_row, NULL);
        return stki_file_request(&array->file, &range, 1, reads);
    }
    if (array->mapping.watch && !array->is_column_major) {
        const uint8_t *row = array->data + (record - part->first_row) * array->row_stride;
        stki_mapping_request(&array->mapping, (size_t)(row - array->mapping.bytes),
                             (size_t)array->row_bytes);
    }
    return array->row_bytes;
}

static stk_status check_files(void *state, stki_failure *failure)
{
    const stki_array_source *source = state;
    const stki_array_chain *chains[] = {&source->data, &source->labels};
    for (size_t chain = 0; chain < STKI_COUNT(chains); chain++) {
        for (int64_t part = 0; part < chains[chain]->paths.count; part++) {
            STKI_TRY(stki_watch_check(chains[chain]->parts[part].array.mapping.watch, INT64_MAX,
                                      failure));
        }
    }
    return STK_OK;
}

static int64_t label_of(void *state, int64_t record)
{
    return ((const stki_array_source *)state)->label_numbers[record];
}

static void describe(void *state, int64_t record, char *text, size_t size)
{
    const stki_array_chain *chain = &((const stki_array_source *)state)->data;
    const stki_array_part *part = find_part(chain, record);
    snprintf(text, size, "%s, row %" PRId64, chain->paths.items[part - chain->parts],
             record - part->first_row);
}

static uint64_t fingerprint_chain(uint64_t hash, const stki_array_chain *chain)
{
    for (int64_t index = 0; index < chain->paths.count; index++) {
        const stki_array *array = &chain->parts[index].array;
        hash = array->data
                   ? stki_fingerprint_sampled(hash, array->mapping.bytes + array->file_start,
                                              array->mapping.size - array->file_start)
                   : stki_fingerprint_file(hash, &array->file);
    }
    return hash;
}

static uint64_t fingerprint(void *state)
{
    const stki_array_source *source = state;
    uint64_t hash = fingerprint_chain(stki_classes_fingerprint(source->classes, 0), &source->data);
    if (!source->label_numbers) {
        return fingerprint_chain(hash, &source->labels);
    }
    return stki_fingerprint_sampled(hash, source->label_numbers,
                                    (size_t)source->data.rows * sizeof *source->label_numbers);
}

static void destroy(void *state)
{
    stki_array_source *source = state;
    if (source) {
        free_chain(&source->data);
        free_chain(&source->labels);
        free(source->label_numbers);
        stk_classes_free(source->classes);
        stki_texts_free(&source->notes);
        stki_texts_free(&source->warnings);
        stki_texts_free(&source->unused_keys);
        free(source);
    }
}

/* ---- Opening ---- */

stk_status stki_array_source_load(stki_array_source *source, stki_array_chain *chain,
                                  stki_input *input, stki_header_parser parse,
                                  stki_failure *failure)
{
    const char *path = stki_input_path(input);
    stki_array array = {0};
    bool has_surplus = false;
    stk_status status =
        stki_array_load(input, parse, chain == &source->data, &array, &has_surplus, failure);
    if (status != STK_OK) {
        stki_mapping_free(&array.mapping);
        return status;
    }
    STKI_TRY(stki_array_chain_add(chain, path, &array, failure));
    if (has_surplus) {
        return stki_texts_add(&source->notes, failure,
                              "%s goes on after its array; the rest is not read", path);
    }
    return STK_OK;
}

static stk_field field_of(const stki_array *array, const char *name)
{
    return (stk_field){.struct_size = sizeof(stk_field),
                       .name = name,
                       .shape = array->shape,
                       .ndim = array->ndim,
                       .dtype = array->dtype};
}

/* Names the field `image` and gives its layout, if the rows look like images. */
static stk_status choose_data_field(stki_array_source *source, stk_field *field,
                                    stki_failure *failure)
{
    const stki_array *array = &source->data.parts[0].array;
    const int64_t *shape = array->shape;
    *field = field_of(array, "data");
    bool channels_lead = array->ndim == 3 && stki_could_be_channels(shape[0]);
    bool channels_trail = array->ndim == 3 && stki_could_be_channels(shape[2]);
    bool is_grey = array->ndim == 2 && stki_min(shape[0], shape[1]) >= SMALLEST_GREY_SIDE;
    if (array->dtype != STK_U8 || !(source->layout || channels_lead || channels_trail || is_grey)) {
        return STK_OK;
    }
    field->name = "image";
    if (source->layout) {
        field->content = source->layout;
    } else if (channels_lead && channels_trail) {
        return stki_texts_add(&source->notes, failure,
                              "the shape does not tell whether channels come first or last");
    } else {
        field->content = channels_lead ? STK_CONTENT_IMAGE_CHW : STK_CONTENT_IMAGE_HWC;
    }
    return STK_OK;
}

static stk_status check_data(const stki_array_source *source, const stk_files_opts *opts,
                             stki_failure *failure)
{
    STKI_TRY(stki_array_chain_check(&source->data, failure));
    const stki_array *array = &source->data.parts[0].array;
    const char *path = source->data.paths.items[0];
    if (array->dtype < 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "%s holds strings, which only labels may be",
                         path);
    }
    if (array->row_bytes > opts->max_record_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "%s: a row has %" PRId64 " bytes, and max_record_bytes is %" PRId64, path,
                         array->row_bytes, opts->max_record_bytes);
    }
    return STK_OK;
}

/* Closes `input`. */
static stk_status add_files(stki_array_source *source, const stki_array_format *format,
                            const char *const *paths, int64_t count, stki_input *input,
                            const stk_files_opts *opts, stki_failure *failure)
{
    for (int64_t next = 1;; next++) {
        stk_status status = format->add_file(source, input, opts, failure);
        stki_input_close(input);
        STKI_TRY(status);
        if (next == count) {
            break;
        }
        STKI_TRY(stki_input_open(paths[next], &input, failure));
    }
    STKI_TRY(check_data(source, opts, failure));
    if (format->has_label_files) {
        STKI_TRY(stki_array_find_labels(source, opts->labels, failure));
    }
    return stki_array_number_labels(source, opts, failure);
}

stk_dataset *stki_open_arrays(const stki_array_format *format, const char *const *paths,
                              int64_t count, stki_input *first, const stk_files_opts *opts)
{
    stki_failure failure;
    stki_array_source *source = calloc(1, sizeof *source);
    if (!source) {
        stki_input_close(first);
        stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
        return stki_ds_fail(NULL, NULL, &failure);
    }
    stk_field data;
    if (add_files(source, format, paths, count, first, opts, &failure) != STK_OK ||
        choose_data_field(source, &data, &failure) != STK_OK) {
        destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    stk_field label = has_labels(source) && !source->label_numbers
                          ? field_of(&source->labels.parts[0].array, "label")
                          : stki_label_field;
    const stk_field *outputs[] = {&data, has_labels(source) ? &label : NULL, NULL};
    stki_label_remark remark = source->remark;
    stk_dataset *dataset = stki_ds_source(&(stki_source){
        .stage = {.kind = format->name,
                  .name = "read",
                  .outputs = outputs,
                  .state = source,
                  .run = read_record,
                  .destroy = destroy},
        .length = source->data.rows,
        .describe = describe,
        .fingerprint = fingerprint,
        .label_of = source->label_numbers ? label_of : NULL,
        .will_need = will_need,
        .check_files = check_files,
        .reads_scans_ahead = true,
        .is_remote = source->data.is_remote,
        .classes = source->classes,
        .notes = source->notes.items,
        .note_count = source->notes.count,
        .warnings = source->warnings.items,
        .warning_count = source->warnings.count,
        .unused_keys = source->unused_keys.items,
        .unused_key_count = source->unused_keys.count,
        .files = source->labels.paths.items,
        .file_count = format->has_label_files ? source->labels.paths.count : 0,
    });
    return stki_ds_remark_on_labels(dataset, remark, paths[0]);
}
