/* Indexed shards as a source. */
#include "pipeline/sources/shards/shards.h"
#include "lib/text/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/common/settled.h"

enum {
    RANGES_AT_ONCE = 32
};

void stki_shards_destroy(void *state)
{
    stki_shards *shards = state;
    if (!shards) {
        return;
    }
    for (int64_t number = 0; number < shards->count; number++) {
        stki_shard *shard = &shards->items[number];
        stki_file_close(&shard->file);
        stki_index_free(&shard->index);
    }
    stki_input_close(shards->pipe);
    stki_fields_free(&shards->fields);
    stki_labels_free(shards->labels);
    stk_classes_free(shards->given_classes);
    stki_texts_free(&shards->notes);
    stki_texts_free(&shards->ignored);
    stki_texts_free(&shards->warnings);
    stki_string_table_free(&shards->seen_keys);
    stki_texts_free(&shards->unused_keys);
    stki_arena_free(&shards->arena);
    free(state);
}

const stki_shard_entry *stki_shards_find(const stki_shards *shards, int64_t record,
                                         const stki_shard **shard)
{
    /* The last shard that starts at or before the record, which passes over empty ones. */
    int64_t low = 0;
    for (int64_t high = shards->count; high - low > 1;) {
        int64_t middle = low + (high - low) / 2;
        if (shards->items[middle].first_record <= record) {
            low = middle;
        } else {
            high = middle;
        }
    }
    *shard = &shards->items[low];
    return &(*shard)->index.entries[(size_t)(record - (*shard)->first_record) *
                                    stki_entries_per_record(shards)];
}

stk_status stki_shards_check_size(const stki_shards *shards, int64_t size, stki_failure *failure)
{
    if (size > shards->max_record_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "the record has %" PRId64 " bytes, and max_record_bytes is %" PRId64, size,
                         shards->max_record_bytes);
    }
    return STK_OK;
}

stk_status stki_shards_check_entry(const stki_shards *shards, const stki_shard *shard,
                                   const stki_shard_entry *entry, stki_failure *failure)
{
    if (entry->detail == STKI_DETAIL_PROBLEM) {
        return stki_fail(failure, STK_E_DATA, "%s", stki_entry_detail(&shard->index, entry));
    }
    return stki_shards_check_size(shards, entry->size, failure);
}

stk_status stki_shard_read(stk_call *call, const stki_shard *shard, stki_range *ranges,
                           size_t count)
{
    const stki_reads reads = stki_call_reads(call);
    return stki_file_read_ranges(&shard->file, ranges, count, &reads, stki_call_failure(call));
}

static int64_t will_need(void *state, int64_t record, stki_reads *reads)
{
    const stki_shards *shards = state;
    const stki_shard *shard;
    const stki_shard_entry *entry = stki_shards_find(shards, record, &shard);
    stki_range ranges[RANGES_AT_ONCE];
    size_t count = 0;
    int64_t bytes = 0;
    for (size_t left = stki_entries_per_record(shards); left-- > 0; entry++) {
        if (entry->detail == STKI_DETAIL_PROBLEM || entry->size > shards->max_record_bytes) {
            return bytes;
        }
        bool is_read =
            !shards->has_entry_per_field || (entry->size > 0 && entry->detail == STKI_DETAIL_NONE);
        for (size_t earlier = 0; earlier < count; earlier++) {
            is_read = is_read && ranges[earlier].offset != entry->offset;
        }
        ranges[count] =
            (stki_range){entry->offset, (size_t)(entry->size + shards->frame_bytes), NULL};
        count += is_read;
        if (count == RANGES_AT_ONCE || (left == 0 && count > 0)) {
            bytes += stki_file_request(&shard->file, ranges, count, reads);
            count = 0;
        }
    }
    return bytes;
}

void stki_shards_describe(const stki_shards *shards, const stki_shard *shard, const char *name,
                          int64_t place, char *text, size_t size)
{
    if (shards->line_of) {
        snprintf(text, size, "%s:%" PRId64, shard->file.name, place);
    } else if (*name) {
        snprintf(text, size, "%s, member %s", shard->file.name, name);
    } else {
        snprintf(text, size, "%s, byte %" PRId64, shard->file.name, place);
    }
}

static void describe_entry(const stki_shards *shards, const stki_shard *shard,
                           const stki_shard_entry *entry, char *text, size_t size)
{
    int64_t place = shards->line_of ? shards->line_of(&shard->index, entry) : entry->offset;
    stki_shards_describe(shards, shard, stki_entry_name(&shard->index, entry), place, text, size);
}

static void describe(void *state, int64_t record, char *text, size_t size)
{
    const stki_shard *shard;
    const stki_shard_entry *entry = stki_shards_find(state, record, &shard);
    describe_entry(state, shard, entry, text, size);
}

const char *stki_label_in_detail(const void *state, const stki_shard_index *index,
                                 const stki_shard_entry *entry, size_t *length)
{
    (void)state;
    const char *detail = stki_entry_detail(index, entry);
    *length = strlen(detail);
    return entry->detail == STKI_DETAIL_LABEL ? detail : NULL;
}

static stk_status add_labels(stki_shards *shards, stki_shard_entry *entry, const char *text,
                             size_t length, stki_failure *failure)
{
    if (shards->fields.are_named) {
        length = strcspn(text, "\n");
        STKI_TRY(stki_labels_add_lines(shards->labels, text + length, failure));
        if (length == 0) {
            return STK_OK;
        }
    }
    return stki_labels_add(shards->labels, text, length, &entry->label, failure);
}

static stk_status label_shard(stki_shards *shards, stki_shard *shard, stki_label_text_fn label_text,
                              stki_failure *failure)
{
    for (size_t number = 0; number < shard->index.count; number++) {
        stki_shard_entry *entry = &shard->index.entries[number];
        size_t length;
        const char *text = label_text(shards, &shard->index, entry, &length);
        entry->label = -1;
        stk_status status = text ? add_labels(shards, entry, text, length, failure) : STK_OK;
        if (status == STK_E_DATA) {
            char origin[STKI_TEXT_SIZE];
            describe_entry(shards, shard, entry, origin, sizeof origin);
            return stki_fail(failure, STK_E_DATA, "%s: %s", origin, failure->cause);
        }
        STKI_TRY(status);
    }
    return STK_OK;
}

stk_status stki_shards_label(stki_shards *shards, stki_label_text_fn label_text,
                             const stki_tree *folders, stki_failure *failure)
{
    stki_labels_free(shards->labels);
    shards->labels = stki_labels_new(shards->given_classes, folders != NULL);
    if (!shards->labels) {
        return stki_fail_memory(failure);
    }
    for (int64_t number = 0; number < shards->count; number++) {
        STKI_TRY(label_shard(shards, &shards->items[number], label_text, failure));
    }
    STKI_TRY(folders
                 ? stki_tree_keep_empty_classes(folders, shards->labels, &shards->notes, failure)
                 : STK_OK);
    if (stki_labels_finish_by(shards->labels, shards->label_rule, failure) != STK_OK) {
        return stki_fail_at_line(failure, shards->items[0].file.name, 0);
    }
    return stki_fields_have(&shards->fields, STKI_TYPE_MULTI)
               ? stki_labels_need_map(shards->labels, failure)
               : STK_OK;
}

const stk_classes *stki_shards_classes(const stki_shards *shards)
{
    return shards->labels ? stki_labels_classes(shards->labels) : shards->given_classes;
}

static int64_t label_of_entry(const stki_shards *shards, const stki_shard_entry *entry)
{
    return entry->label < 0 ? -1 : stki_labels_value(shards->labels, entry->label);
}

static int64_t label_of_record(const stki_shards *shards, const stki_shard_entry *first)
{
    return label_of_entry(shards,
                          shards->has_entry_per_field ? first + shards->fields.label : first);
}

static int64_t label_of(void *state, int64_t record)
{
    const stki_shard *shard;
    return label_of_record(state, stki_shards_find(state, record, &shard));
}

stk_status stki_shards_output_label(stk_call *call, const stki_shards *shards,
                                    const stki_shard_entry *entry)
{
    int64_t label = label_of_record(shards, entry);
    if (label < 0) {
        const stki_shard_entry *own =
            shards->has_entry_per_field ? entry + shards->fields.label : entry;
        return stki_fail(stki_call_failure(call), STK_E_DATA, "%s",
                         own->label < 0 ? "the index has no label for it" : STKI_UNLABELLED);
    }
    return stki_call_output_label(call, shards->fields.label, label);
}

uint64_t stki_shards_key_hash(const stki_shards *shards)
{
    uint64_t hash =
        stki_combine_text(shards->labels_unwanted, shards->data_key ? shards->data_key : "");
    hash = stki_combine_text(hash, shards->label_key ? shards->label_key : "");
    hash = shards->root ? stki_combine_text(hash, shards->root) : hash;
    return stki_fields_hash(&shards->fields, hash);
}

static uint64_t fingerprint(void *state)
{
    const stki_shards *shards = state;
    uint64_t hash = stki_shards_key_hash(shards);
    hash = shards->fields.encoding ? stki_combine_text(hash, shards->fields.encoding) : hash;
    hash = shards->shuffles ? stki_combine_text(hash, "shuffled") : hash;
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard *shard = &shards->items[number];
        hash = stki_combine(hash, (uint64_t)shard->stamp.size);
        hash = stki_combine(hash, shard->stamp.content_hash);
        for (size_t place = 0; place < shard->index.count; place++) {
            const stki_shard_entry *entry = &shard->index.entries[place];
            hash = stki_combine(hash, (uint64_t)entry->offset);
            hash = stki_combine(hash, (uint64_t)entry->size);
            hash = stki_combine(hash, (uint64_t)label_of_entry(shards, entry));
        }
    }
    hash = shards->is_stream ? stki_places_fingerprint(shards->given_classes, hash) : hash;
    return stki_classes_fingerprint(stki_shards_classes(shards), hash);
}

stk_status stki_shards_see_key(stki_shards *shards, stki_span key, stki_failure *failure)
{
    return shards->seen_keys.count < STKI_MOST_SEEN_KEYS
               ? stki_string_table_add(&shards->seen_keys, key, &(int32_t){0}, failure)
               : STK_OK;
}

stk_status stki_shards_list_unused(stki_shards *shards,
                                   bool (*is_delivered)(const void *state, const char *key),
                                   stki_failure *failure)
{
    for (int32_t id = 0; id < shards->seen_keys.count; id++) {
        const char *key = stki_string_table_at(&shards->seen_keys, id).data;
        STKI_TRY(is_delivered(shards, key)
                     ? STK_OK
                     : stki_texts_add(&shards->unused_keys, failure, "%s", key));
    }
    return STK_OK;
}

static stk_status finish_fields(stki_shards *shards, stki_failure *failure)
{
    if (shards->given_classes && !stki_fields_have_classes(&shards->fields)) {
        return stki_fail(failure, STK_E_INVALID, "a class map was given, but %s has no labels",
                         shards->items[0].file.name);
    }
    stki_field_list *fields = &shards->fields;
    if (stki_labels_are_absent(stki_labels_remark(shards->labels)) && !fields->are_named) {
        /* It was added last. */
        fields->count--;
        fields->label = STKI_NO_FIELD;
        return stki_fields_finish(fields, NULL, failure);
    }
    return stki_fields_finish(fields, stki_shards_classes(shards), failure);
}

stk_dataset *stki_shards_source(stki_shards *shards, const char *format,
                                stk_status (*read)(stk_call *call, void *state))
{
    stki_failure failure;
    if (finish_fields(shards, &failure) != STK_OK ||
        (shards->is_stream && stki_shards_prepare_order(shards, &failure) != STK_OK)) {
        stki_shards_destroy(shards);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    const stk_files_opts found = {.fields = shards->fields.texts};
    stki_source source = {
        .stage = {.kind = format,
                  .name = "read",
                  .outputs = shards->raw_outputs ? shards->raw_outputs : shards->fields.outputs,
                  .state = shards,
                  .destroy = stki_shards_destroy},
        .is_raw = shards->raw_outputs != NULL,
        .fingerprint = fingerprint,
        .classes = shards->fields.classes,
        .notes = shards->notes.items,
        .note_count = shards->notes.count,
        .warnings = shards->warnings.items,
        .warning_count = shards->warnings.count,
        .unused_keys = shards->unused_keys.items,
        .unused_key_count = shards->unused_keys.count,
        .ignored_files = shards->ignored.items,
        .ignored_file_count = shards->ignored.count,
    };
    for (int64_t number = 0; number < shards->count; number++) {
        stki_shard *shard = &shards->items[number];
        if (!shards->is_stream) {
            shard->record_count = (int64_t)(shard->index.count / stki_entries_per_record(shards));
        }
        source.is_remote |= stki_is_remote(shard->file.path);
        shard->first_record = source.length;
        source.length += shard->record_count;
    }
    if (shards->is_stream) {
        source.stream = shards->has_pipe   ? &stki_shard_pipe_stream
                        : shards->shuffles ? &stki_shard_shuffled_stream
                                           : &stki_shard_file_stream;
    } else {
        source.stage.run = read;
        source.describe = describe;
        source.will_need = will_need;
        source.reads_scans_ahead = true;
        source.label_of = shards->labels && shards->fields.label != STKI_NO_FIELD ? label_of : NULL;
    }
    stki_label_remark remark = stki_labels_remark(shards->labels);
    stk_dataset *dataset = stki_ds_settle(stki_ds_source(&source), &found, STKI_SHARD_OPTIONS);
    return stk_ds_error(dataset)
               ? dataset
               : stki_ds_remark_on_labels(dataset, remark, shards->items[0].file.name);
}
