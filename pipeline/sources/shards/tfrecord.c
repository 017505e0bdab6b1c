/* The format "tfrecord": turns records into samples, by the index or in sequence. */
#include "pipeline/sources/shards/tfrecord.h"

#include <stdlib.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/settled.h"

enum {
    /* How many records of a file may be looked at to decide the layout. */
    PROBED_RECORDS = 16,
    FULL_MERIT = 3
};

/* ---- From a payload to outputs ---- */

static stk_status output_numbers(stk_call *call, const stki_feature *feature)
{
    int64_t count = stki_feature_values(feature, NULL, 0);
    if (count < 0) {
        return stki_fail(stki_call_failure(call), STK_E_DATA, "the sample's list is malformed");
    }
    void *values = stk_call_output(call, 0, &count);
    if (!values) {
        return STK_E_NOMEM;
    }
    stki_feature_values(feature, values, count);
    return STK_OK;
}

/* `may_view` says that the payload lies in the output's own space. */
static stk_status output_string(stk_call *call, const stki_example_layout *layout,
                                const stki_feature *parts, bool may_view)
{
    stki_failure *failure = stki_call_failure(call);
    stki_proto string;
    if (stki_feature_values(&parts[STKI_PART_SAMPLE], &string, 1) != 1) {
        return stki_fail(failure, STK_E_DATA, "the sample is not exactly one byte string");
    }
    if (layout->content == STKI_EXAMPLE_TEXT) {
        return stki_call_output_text(call, string.data, string.size);
    }
    int64_t shape[3] = {(int64_t)string.size};
    if (layout->content == STKI_EXAMPLE_RAW_IMAGE) {
        if (!stki_example_image_shape(parts, string.size, shape)) {
            return stki_fail(failure, STK_E_DATA,
                             "the image's %zu bytes do not fit its height, width and depth",
                             string.size);
        }
        if (shape[2] != layout->channels) {
            return stki_fail(failure, STK_E_DATA, "the image has %d channels, but the first has %d",
                             (int)shape[2], (int)layout->channels);
        }
    }
    return may_view ? stki_call_output_view(call, 0, string.data, shape)
                    : stki_call_output_copy(call, string.data, string.size, shape);
}

static stki_feature_type sample_type(const stki_example_layout *layout)
{
    if (layout->content == STKI_EXAMPLE_FLOATS) {
        return STKI_FEATURE_FLOATS;
    }
    return layout->content == STKI_EXAMPLE_INTEGERS ? STKI_FEATURE_INTEGERS : STKI_FEATURE_BYTES;
}

/* Gives output 0, and spells out the label if there is one. */
static stk_status output_sample(stk_call *call, const stki_example_layout *layout,
                                stki_proto payload, bool may_view, char *label)
{
    stki_failure *failure = stki_call_failure(call);
    stki_feature parts[STKI_PART_COUNT];
    STKI_TRY(stki_example_find_parts(layout, payload, parts, failure));
    if (layout->names[STKI_PART_LABEL]) {
        STKI_TRY(stki_feature_label(&parts[STKI_PART_LABEL], label, failure));
    }
    stki_feature_type type = parts[STKI_PART_SAMPLE].type;
    if (type != sample_type(layout)) {
        return stki_fail(failure, STK_E_DATA,
                         "the feature \"%s\" is %s, but %s in the first record",
                         layout->names[STKI_PART_SAMPLE], stki_feature_type_name(type),
                         stki_feature_type_name(sample_type(layout)));
    }
    return type == STKI_FEATURE_BYTES ? output_string(call, layout, parts, may_view)
                                      : output_numbers(call, &parts[STKI_PART_SAMPLE]);
}

/* ---- By the index ---- */

static stk_status read_record(stk_call *call, void *state)
{
    const stki_tfrecord *source = state;
    const stki_example_layout *layout = &source->layout;
    stki_failure *failure = stki_call_failure(call);
    const stki_shard *shard;
    const stki_shard_entry *entry =
        stki_shards_find(&source->shards, stk_call_record(call), &shard);
    STKI_TRY(stki_shards_check_entry(&source->shards, shard, entry, failure));

    bool may_view =
        sample_type(layout) == STKI_FEATURE_BYTES && layout->content != STKI_EXAMPLE_TEXT;
    size_t room = (size_t)entry->size + STKI_TFRECORD_CHECKSUM_SIZE;
    uint8_t *buffer =
        may_view ? stki_call_output_space(call, 0, room) : stk_call_scratch(call, room);
    if (!buffer) {
        return STK_E_NOMEM;
    }
    const stki_reads reads = stki_call_reads(call);
    STKI_TRY(stki_tfrecord_read_entry(shard, entry, buffer, &reads, failure));
    char label[STKI_EXAMPLE_LONGEST_LABEL + 1];
    STKI_TRY(
        output_sample(call, layout, (stki_proto){buffer, (size_t)entry->size}, may_view, label));
    if (!layout->names[STKI_PART_LABEL]) {
        return STK_OK;
    }
    if (strcmp(label, stki_entry_detail(&shard->index, entry)) != 0) {
        return stki_fail(failure, STK_E_DATA, "the label is not the one that was indexed");
    }
    return stki_shards_output_label(call, &source->shards, entry);
}

/* ---- In sequence ---- */

typedef struct tfrecord_cursor {
    stki_tfrecord_reader reader;
    uint8_t *buffer;
    size_t capacity;
} tfrecord_cursor;

static void start(void *state, stki_input *input)
{
    tfrecord_cursor *cursor = state;
    cursor->reader = (stki_tfrecord_reader){.input = input};
}

static stk_status advance(const void *shards, void *state, stki_failure *failure)
{
    tfrecord_cursor *cursor = state;
    STKI_TRY(stki_tfrecord_next(&cursor->reader, failure));
    STKI_TRY(stki_shards_check_size(shards, cursor->reader.payload_size, failure));
    return stki_tfrecord_read(&cursor->reader, &cursor->buffer, &cursor->capacity, failure);
}

static stki_proto payload_of(const tfrecord_cursor *cursor)
{
    return (stki_proto){cursor->buffer, (size_t)cursor->reader.payload_size};
}

static const char *locate(const void *state, int64_t *offset)
{
    const tfrecord_cursor *cursor = state;
    *offset = cursor->reader.offset;
    return "";
}

static stk_status deliver(stk_call *call, const void *state, void *cursor)
{
    const stki_tfrecord *source = state;
    char text[STKI_EXAMPLE_LONGEST_LABEL + 1];
    STKI_TRY(output_sample(call, &source->layout, payload_of(cursor), false, text));
    if (!source->layout.names[STKI_PART_LABEL]) {
        return STK_OK;
    }
    int64_t label;
    STKI_TRY(stki_label_parse(stki_shards_classes(&source->shards), text, strlen(text), &label,
                              stki_call_failure(call)));
    return stki_call_output_label(call, 1, label);
}

static void release(void *state)
{
    tfrecord_cursor *cursor = state;
    free(cursor->buffer);
}

static const stki_cursor_ops cursor_ops = {.size = sizeof(tfrecord_cursor),
                                           .start = start,
                                           .advance = advance,
                                           .locate = locate,
                                           .deliver = deliver,
                                           .release = release};

/* ---- Opening ---- */

/* A record with a known content and a label settles the layout; else the best of the first few. */
static int layout_merit(const stki_tfrecord *source, const stki_example_layout *layout)
{
    if (!layout->names[STKI_PART_SAMPLE]) {
        return 0;
    }
    return 1 + (layout->content != STKI_EXAMPLE_BYTES) +
           (layout->names[STKI_PART_LABEL] || source->shards.labels_unwanted);
}

static stk_status look_at_start(void *state, stki_input *input, stki_failure *failure)
{
    stki_tfrecord *source = state;
    tfrecord_cursor cursor = {.reader = {.input = input}};
    stk_status status = STK_OK;
    for (int count = 0;
         count < PROBED_RECORDS && layout_merit(source, &source->layout) < FULL_MERIT; count++) {
        stki_example_layout layout;
        status = advance(source, &cursor, failure);
        if (status == STK_OK) {
            status =
                stki_example_choose_layout(&source->shards, payload_of(&cursor), &layout, failure);
        }
        if (status == STK_OK) {
            bool is_better = layout_merit(source, &layout) > layout_merit(source, &source->layout);
            source->layout = is_better ? layout : source->layout;
        } else if (status != STK_E_DATA && status != STK_E_INVALID) {
            break;
        } else if (source->refusal.status == STK_OK) {
            stki_failure_set(&source->refusal, status, 0, "%s: %s", stki_input_path(input),
                             failure->cause);
        }
    }
    release(&cursor);
    if (status == STK_E_NOMEM || status == STK_E_IO) {
        return status;
    }
    return source->layout.names[STKI_PART_SAMPLE] ? STK_OK : STK_END;
}

static stk_status prepare(stki_tfrecord *source, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    shards->cursor_ops = &cursor_ops;
    shards->frame_bytes = STKI_TFRECORD_HEADER_SIZE + STKI_TFRECORD_CHECKSUM_SIZE;
    stk_status status = stki_shards_probe(shards, look_at_start, failure);
    if (status == STK_END && source->refusal.status != STK_OK) {
        *failure = source->refusal;
        return failure->status;
    }
    if (status == STK_END) {
        return stki_fail(failure, STK_E_DATA, "%s holds no records", shards->items[0].file.name);
    }
    STKI_TRY(status);
    const char *label = source->layout.names[STKI_PART_LABEL];
    STKI_TRY(stki_texts_add(&shards->notes, failure, "the sample is the feature %s, and %s%s",
                            source->layout.names[STKI_PART_SAMPLE],
                            label ? "the label is " : "there is no label", label ? label : ""));
    /* Names can be numbered only once all are known. */
    bool needs_classes = source->layout.label_is_name && !shards->given_classes;
    bool is_indexed = !shards->is_stream || (needs_classes && !shards->has_pipe);
    return is_indexed ? stki_tfrecord_index(source, failure) : STK_OK;
}

static stk_dataset *make_source(stki_tfrecord *source)
{
    const stki_example_layout *layout = &source->layout;
    const int64_t image_shape[] = {STK_DIM_ANY, STK_DIM_ANY, layout->channels};
    stk_field field = stki_bytes_field;
    if (layout->content == STKI_EXAMPLE_TEXT) {
        field = stki_text_field;
    } else if (layout->content == STKI_EXAMPLE_ENCODED_IMAGE) {
        field = stki_encoded_image_field;
    } else if (layout->content == STKI_EXAMPLE_RAW_IMAGE) {
        field = stki_encoded_image_field;
        field.shape = image_shape;
        field.ndim = 3;
        field.content = STK_CONTENT_IMAGE_HWC;
    } else if (layout->content != STKI_EXAMPLE_BYTES) {
        field.dtype = layout->content == STKI_EXAMPLE_FLOATS ? STK_F32 : STK_I64;
    }
    const stk_files_opts found = {.data_key = layout->names[STKI_PART_SAMPLE],
                                  .label_key = layout->names[STKI_PART_LABEL]};
    stk_dataset *dataset =
        stki_shards_source(&source->shards, "tfrecord", read_record, &field, found.label_key);
    return stki_ds_settle(dataset, &found, STKI_SHARD_OPTIONS);
}

static stk_dataset *open_tfrecord(const char *const *paths, int64_t count, stki_input *first,
                                  const stk_files_opts *opts)
{
    stki_failure failure;
    stki_tfrecord *source = stki_shards_open(sizeof *source, paths, count, first, opts, &failure);
    if (!source || prepare(source, &failure) != STK_OK) {
        stki_shards_destroy(source);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    return make_source(source);
}

/* The extension speaks for a file that is empty, or whose first header is damaged. */
static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *bytes = stki_input_peek(first, &size);
    bool is_named = stki_has_extension(path, "tfrecord") || stki_has_extension(path, "tfrecords") ||
                    stki_has_extension(path, "tfrec");
    /* A length's high bytes are zero, so this is not a text such as a Git LFS pointer. */
    return stki_tfrecord_is_header(bytes, size) ||
           (is_named && (size == 0 || memchr(bytes, 0, size)));
}

const stki_format stki_format_tfrecord = {
    .name = "tfrecord",
    .options = STKI_SHARD_OPTIONS,
    .comes_in_shards = true,
    .recognise = recognise,
    .open = open_tfrecord,
};
