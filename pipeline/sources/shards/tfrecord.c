/* The format "tfrecord": turns records into samples, by the index or in sequence. */
#include "pipeline/sources/shards/tfrecord.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/settled.h"

enum {
    /* How many records of a file may be looked at to decide the layout. */
    PROBED_RECORDS = 16,
    FULL_MERIT = 3,
    /* So many cannot overflow an int64_t. */
    SAFE_DIGITS = 18
};

/* ---- From a payload to outputs ---- */

static stki_feature_type sample_type(const stki_example_layout *layout)
{
    if (layout->content == STKI_EXAMPLE_FLOATS) {
        return STKI_FEATURE_FLOATS;
    }
    return layout->content == STKI_EXAMPLE_INTEGERS ? STKI_FEATURE_INTEGERS : STKI_FEATURE_BYTES;
}

/* A sample that was not named must be like the first. A raw image gets its shape here. */
static stk_status check_sample(const stki_example_layout *layout, const stki_feature *parts,
                               stki_feature_value *value, int64_t shape[3], stki_failure *failure)
{
    stki_feature_type type = parts[STKI_PART_SAMPLE].type;
    if (type != sample_type(layout)) {
        return stki_fail(failure, STK_E_DATA,
                         "the feature \"%s\" is %s, but %s in the first record",
                         layout->names[STKI_PART_SAMPLE], stki_feature_type_name(type),
                         stki_feature_type_name(sample_type(layout)));
    }
    if (layout->content != STKI_EXAMPLE_RAW_IMAGE || value->stored.count != 1) {
        return STK_OK;
    }
    if (!stki_example_image_shape(parts, value->only.string.size, shape)) {
        return stki_fail(failure, STK_E_DATA,
                         "the image's %zu bytes do not fit its height, width and depth",
                         value->only.string.size);
    }
    if (shape[2] != layout->channels) {
        return stki_fail(failure, STK_E_DATA, "the image has %d channels, but the first has %d",
                         (int)shape[2], (int)layout->channels);
    }
    value->stored.shape = shape;
    return STK_OK;
}

static stk_status output_field(stk_call *call, const stki_tfrecord *source, int32_t index,
                               const stki_feature *features, bool may_view)
{
    const stki_field_list *fields = &source->shards.fields;
    const stki_feature *feature = &features[index];
    stki_failure *failure = stki_call_failure(call);
    stki_feature_value value;
    stk_status status = stki_feature_open(feature, &value, failure);
    if (status < 0) {
        return stki_field_fail(fields, &fields->items[index], failure);
    }
    value.stored.may_view = may_view && feature->type == STKI_FEATURE_BYTES;
    if (status == STK_END) {
        size_t size = (size_t)value.stored.count * stki_feature_item_size(feature);
        value.stored.may_view = value.stored.dtype == fields->items[index].output.dtype;
        void *room = value.stored.may_view ? stki_call_output_space(call, index, size)
                                           : stk_call_scratch(call, size);
        if (!room) {
            return STK_E_NOMEM;
        }
        stki_feature_fill(feature, &value, room);
    }
    int64_t shape[3];
    if (!fields->are_named && index == STKI_PART_SAMPLE) {
        STKI_TRY(check_sample(&source->layout, features, &value, shape, failure));
    }
    return stki_field_output(call, fields, index, &value.stored);
}

/* The usual label, checked without spelling it out: one integer from 0, which `indexed` spells. */
static bool is_indexed_integer(const stki_feature *feature, const char *indexed)
{
    int64_t stored;
    if (feature->type != STKI_FEATURE_INTEGERS || stki_feature_values(feature, &stored, 1) != 1) {
        return false;
    }
    int64_t number = 0;
    int digits = 0;
    for (; indexed[digits] >= '0' && indexed[digits] <= '9' && digits < SAFE_DIGITS; digits++) {
        number = 10 * number + (indexed[digits] - '0');
    }
    return digits > 0 && !indexed[digits] && number == stored;
}

/* Sampling goes by the index, so the record must agree with that. */
static stk_status output_indexed_label(stk_call *call, const stki_shards *shards,
                                       const stki_feature *feature, const stki_shard *shard,
                                       const stki_shard_entry *entry)
{
    const char *indexed = stki_entry_detail(&shard->index, entry);
    if (is_indexed_integer(feature, indexed)) {
        return stki_shards_output_label(call, shards, entry);
    }
    const stki_field_list *fields = &shards->fields;
    stki_failure *failure = stki_call_failure(call);
    char label[STKI_NAMES_SIZE];
    if (stki_feature_label(feature, label, failure) != STK_OK) {
        return stki_field_fail(fields, &fields->items[fields->label], failure);
    }
    if (!stki_span_equals(stki_span_of(label), (stki_span){indexed, strcspn(indexed, "\n")})) {
        return stki_fail(failure, STK_E_DATA, "the label is not the one that was indexed");
    }
    return stki_shards_output_label(call, shards, entry);
}

/* `shard` and `entry` are NULL in a stream. Otherwise the payload lies in the host's space. */
static stk_status output_record(stk_call *call, const stki_tfrecord *source, stki_proto payload,
                                const stki_shard *shard, const stki_shard_entry *entry)
{
    const stki_field_list *fields = &source->shards.fields;
    stki_failure *failure = stki_call_failure(call);
    stki_feature few[STKI_PART_COUNT];
    size_t count = source->name_count;
    stki_feature *features =
        count <= STKI_PART_COUNT ? few : stk_call_scratch(call, count * sizeof *features);
    STKI_TRY(features ? stki_example_find(payload, source->names, count, features, failure)
                      : STK_E_NOMEM);
    for (size_t index = 0; index < count; index++) {
        if (source->names[index] && !features[index].name.data) {
            stki_failure_set(failure, STK_E_DATA, 0, "the record has no feature \"%s\"",
                             source->names[index]);
            return fields->are_named ? stki_field_fail(fields, &fields->items[index], failure)
                                     : STK_E_DATA;
        }
    }
    for (int32_t index = 0; index < fields->count; index++) {
        STKI_TRY(entry && index == fields->label
                     ? output_indexed_label(call, &source->shards, &features[index], shard, entry)
                     : output_field(call, source, index, features, entry && index == source->host));
    }
    return STK_OK;
}

/* ---- By the index ---- */

static stk_status read_record(stk_call *call, void *state)
{
    const stki_tfrecord *source = state;
    stki_failure *failure = stki_call_failure(call);
    const stki_shard *shard;
    const stki_shard_entry *entry =
        stki_shards_find(&source->shards, stk_call_record(call), &shard);
    STKI_TRY(stki_shards_check_entry(&source->shards, shard, entry, failure));

    size_t room = (size_t)entry->size + STKI_TFRECORD_CHECKSUM_SIZE;
    uint8_t *buffer = source->host != STKI_NO_FIELD
                          ? stki_call_output_space(call, source->host, room)
                          : stk_call_scratch(call, room);
    if (!buffer) {
        return STK_E_NOMEM;
    }
    const stki_reads reads = stki_call_reads(call);
    STKI_TRY(stki_tfrecord_read_entry(shard, entry, buffer, &reads, failure));
    return output_record(call, source, (stki_proto){buffer, (size_t)entry->size}, shard, entry);
}

/* ---- In sequence ---- */

typedef struct tfrecord_cursor {
    stki_tfrecord_reader reader;
    uint8_t *buffer;
    size_t capacity;
} tfrecord_cursor;

static void start(const void *source, void *state, stki_input *input)
{
    (void)source;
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
    return output_record(call, state, payload_of(cursor), NULL, NULL);
}

static stk_status spell_label(const void *state, void *cursor, char *names, stki_failure *failure)
{
    const stki_field_list *fields = &((const stki_shards *)state)->fields;
    stki_feature feature;
    STKI_TRY(stki_example_find(payload_of(cursor), &fields->items[fields->label].key, 1, &feature,
                               failure));
    return stki_feature_label(&feature, names, failure);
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
                                           .spell_label = spell_label,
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

static stk_status see_features(stki_shards *shards, stki_proto payload, stki_failure *failure)
{
    stki_example example = {.message = payload};
    stki_feature feature;
    while (stki_example_next(&example, &feature, failure) == STK_OK) {
        const stki_span name = {feature.name.size ? (const char *)feature.name.data : "",
                                feature.name.size};
        STKI_TRY(stki_shards_see_key(shards, name, failure));
    }
    return STK_OK;
}

static bool is_delivered(const void *state, const char *key)
{
    const stki_tfrecord *source = state;
    bool is_named = false;
    for (size_t index = 0; index < source->name_count; index++) {
        is_named |= source->names[index] && strcmp(source->names[index], key) == 0;
    }
    return is_named;
}

static stk_status warn_of_wide_pixels(stki_tfrecord *source, stki_failure *failure)
{
    const stki_example_layout *layout = &source->layout;
    const char *sample = layout->names[STKI_PART_SAMPLE];
    const char *label = layout->names[STKI_PART_LABEL];
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--field %.1000s%s%.1000s",
             stki_word("data=%s:%s", sample, layout->wide_type).text, label ? " --field " : "",
             label ? stki_word("label=%s", label).text : "");
    return stki_warn_of_rival(&source->shards.warnings, failure, "numbers of that width", flags,
                              "%s: the feature %s is delivered as bytes, but has several for each "
                              "of height x width x depth values",
                              source->shards.items[0].file.name, sample);
}

static stk_status look_at_record(stki_tfrecord *source, stki_proto payload, stki_failure *failure)
{
    STKI_TRY(see_features(&source->shards, payload, failure));
    if (source->shards.fields.are_named) {
        return stki_example_observe(&source->shards.fields, payload, failure);
    }
    stki_example_layout layout;
    STKI_TRY(stki_example_choose_layout(&source->shards, payload, &layout, failure));
    bool is_better = layout_merit(source, &layout) > layout_merit(source, &source->layout);
    source->layout = is_better ? layout : source->layout;
    return STK_OK;
}

/* Whether another record may change the layout, or a named field's shape. */
static bool wants_more(const stki_tfrecord *source, int count, bool is_found)
{
    const stki_field_list *fields = &source->shards.fields;
    if (!fields->are_named) {
        return count < PROBED_RECORDS && layout_merit(source, &source->layout) < FULL_MERIT;
    }
    return count < STKI_OBSERVED_VALUES &&
           (!is_found || stki_fields_have(fields, STKI_TYPE_NUMBERS) ||
            stki_fields_have(fields, STKI_TYPE_NPY));
}

static stk_status look_at_start(void *state, stki_input *input, stki_failure *failure)
{
    stki_tfrecord *source = state;
    tfrecord_cursor cursor = {.reader = {.input = input}};
    stk_status status = STK_OK;
    bool is_found = false;
    for (int count = 0; wants_more(source, count, is_found); count++) {
        status = advance(source, &cursor, failure);
        if (status == STK_OK) {
            status = look_at_record(source, payload_of(&cursor), failure);
        }
        if (status == STK_OK) {
            is_found = true;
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
    return is_found ? STK_OK : STK_END;
}

static stk_status add_found_fields(stki_tfrecord *source, stki_failure *failure)
{
    static const struct {
        const char *name;
        stki_field_type type;
        stk_dtype dtype;
    } samples[] = {
        [STKI_EXAMPLE_BYTES] = {"data", STKI_TYPE_BYTES, 0},
        [STKI_EXAMPLE_TEXT] = {"text", STKI_TYPE_DOCUMENT, 0},
        [STKI_EXAMPLE_ENCODED_IMAGE] = {"image", STKI_TYPE_IMAGE, 0},
        [STKI_EXAMPLE_RAW_IMAGE] = {"image", STKI_TYPE_BYTES, 0},
        [STKI_EXAMPLE_FLOATS] = {"data", STKI_TYPE_NUMBERS, STK_F32},
        [STKI_EXAMPLE_INTEGERS] = {"data", STKI_TYPE_NUMBERS, STK_I64},
    };
    stki_example_layout *layout = &source->layout;
    stki_field_list *fields = &source->shards.fields;
    const char *label = layout->names[STKI_PART_LABEL];
    stki_source_field *sample =
        stki_fields_add(fields, samples[layout->content].name, layout->names[STKI_PART_SAMPLE],
                        samples[layout->content].type, samples[layout->content].dtype);
    stki_field_set_length(sample, STK_DIM_ANY);
    if (layout->content == STKI_EXAMPLE_RAW_IMAGE) {
        sample->shape[1] = STK_DIM_ANY;
        sample->shape[2] = layout->channels;
        sample->output.ndim = 3;
        sample->output.content = STK_CONTENT_IMAGE_HWC;
    }
    if (label) {
        stki_fields_add(fields, "label", label, STKI_TYPE_CLASS, 0);
    }
    source->names = layout->names;
    source->name_count = STKI_PART_COUNT;
    return stki_texts_add(&source->shards.notes, failure, "the sample is the feature %s, and %s%s",
                          sample->key, label ? "the label is " : "there is no label",
                          label ? label : "");
}

static stk_status list_names(stki_tfrecord *source, stki_failure *failure)
{
    const stki_field_list *fields = &source->shards.fields;
    source->name_count = (size_t)fields->count;
    source->names =
        stki_arena_zeroed(&source->shards.arena, source->name_count, sizeof *source->names);
    for (int32_t index = 0; index < fields->count && source->names; index++) {
        source->names[index] = fields->items[index].key;
    }
    return source->names ? STK_OK : stki_fail_memory(failure);
}

static stk_status prepare(stki_tfrecord *source, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    const stki_field_list *fields = &shards->fields;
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
    STKI_TRY(fields->are_named ? list_names(source, failure) : add_found_fields(source, failure));
    STKI_TRY(stki_shards_list_unused(shards, is_delivered, failure));
    STKI_TRY(source->layout.wide_type ? warn_of_wide_pixels(source, failure) : STK_OK);
    source->host = STKI_NO_FIELD;
    for (int32_t index = fields->count - 1; index >= 0; index--) {
        source->host = stki_field_is_verbatim(&fields->items[index]) ? index : source->host;
    }
    /* Names can be numbered only once all are known. */
    bool needs_classes =
        fields->has_class_names && stki_fields_have_classes(fields) && !shards->given_classes;
    bool is_indexed = !shards->is_stream || (needs_classes && !shards->has_pipe);
    return is_indexed ? stki_tfrecord_index(source, failure) : STK_OK;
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
    const stk_files_opts found = {.data_key = source->layout.names[STKI_PART_SAMPLE],
                                  .label_key = source->layout.names[STKI_PART_LABEL]};
    return stki_ds_settle(stki_shards_source(&source->shards, "tfrecord", read_record), &found,
                          STKI_SHARD_OPTIONS);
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
