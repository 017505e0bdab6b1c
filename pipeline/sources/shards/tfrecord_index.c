/* Finds each record and its label while skipping its large features, so that opening does not read
 * the whole data set. Checksums of payloads are therefore left until a record is read. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/shards/tfrecord.h"

enum {
    /* A larger entry of the map of features holds no label, unless its name is long too. */
    SMALL_ENTRY = 1024,
    LONGEST_VARINT = 10,
    WIRE_TYPE_BITS = 3,
    /* Field 1 holds the features in an Example, and the entries in those. */
    NESTED_TAG = 1 << WIRE_TYPE_BITS | STKI_WIRE_BYTES
};

/* The functions that take one give STK_END if the record is malformed; reading it will say so. */
typedef struct label_search {
    stki_input *input;
    const stki_field_list *fields;
    /* 0 if there are no classes to look for. */
    int64_t largest_entry;
    stki_failure *failure;
    /* The label, or nothing; and the other fields' classes, each after a line feed. */
    char label[STKI_NAMES_SIZE];
    char *others;
    size_t others_size;
    size_t others_capacity;
    stki_arena arena;
    uint8_t *entry;
    size_t entry_capacity;
} label_search;

static stk_status read_varint(label_search *search, int64_t end, uint64_t *value)
{
    uint8_t bytes[LONGEST_VARINT];
    for (size_t count = 0; count < LONGEST_VARINT && stki_input_offset(search->input) < end;) {
        size_t got;
        STKI_TRY(stki_input_read(search->input, &bytes[count], 1, &got, search->failure));
        if (got == 0) {
            break;
        }
        if (stki_proto_varint(&(stki_proto){bytes, ++count}, value)) {
            return STK_OK;
        }
    }
    return STK_END;
}

/* Reads up to a field's content, and gives the size of that. */
static stk_status read_field_start(label_search *search, int64_t end, uint64_t *tag, int64_t *size)
{
    STKI_TRY(read_varint(search, end, tag));
    uint64_t wire_type = *tag & ((1 << WIRE_TYPE_BITS) - 1);
    uint64_t value = wire_type == STKI_WIRE_FIXED64 ? sizeof(uint64_t) : sizeof(uint32_t);
    if (wire_type == STKI_WIRE_VARINT || wire_type == STKI_WIRE_BYTES) {
        STKI_TRY(read_varint(search, end, &value));
    }
    *size = wire_type == STKI_WIRE_VARINT ? 0 : (int64_t)value;
    return *size >= 0 && *size <= end - stki_input_offset(search->input) ? STK_OK : STK_END;
}

static stk_status keep_others(label_search *search, const stki_source_field *field,
                              const stki_feature *feature)
{
    stki_feature_value value;
    stki_arena_reset(&search->arena);
    STKI_TRY(stki_feature_load(feature, &search->arena, &value, search->failure));
    if (!STKI_RESERVE(search->others, search->others_capacity,
                      search->others_size + 1 + STKI_NAMES_SIZE)) {
        return stki_fail_memory(search->failure);
    }
    char *end = search->others + search->others_size;
    *end = '\n';
    STKI_TRY(stki_field_spell(field, &value.stored, end + 1, search->failure));
    search->others_size += strlen(end);
    return STK_OK;
}

static stk_status read_entry(label_search *search, int64_t size)
{
    size_t got;
    STKI_TRY(stki_input_read_growing(search->input, &search->entry, &search->entry_capacity,
                                     (size_t)size, &got, search->failure));
    stki_feature feature;
    if (!stki_feature_parse((stki_proto){search->entry, got}, &feature)) {
        return STK_END;
    }
    for (int32_t index = 0; index < search->fields->count; index++) {
        const stki_source_field *field = &search->fields->items[index];
        if (!stki_field_has_classes(field) || !stki_feature_is_named(&feature, field->key)) {
            continue;
        }
        if (index == search->fields->label) {
            if (stki_feature_label(&feature, search->label, search->failure) != STK_OK) {
                *search->label = '\0';
            }
        } else if (keep_others(search, field, &feature) == STK_E_NOMEM) {
            return STK_E_NOMEM;
        }
    }
    return STK_OK;
}

static stk_status search_payload(label_search *search, int64_t payload_size)
{
    int64_t offset = stki_input_offset(search->input);
    int64_t payload_end = offset + payload_size;
    for (int64_t features_end = 0; offset < payload_end;
         offset = stki_input_offset(search->input)) {
        bool is_inner = offset < features_end;
        uint64_t tag;
        int64_t size;
        STKI_TRY(read_field_start(search, is_inner ? features_end : payload_end, &tag, &size));
        if (tag == NESTED_TAG && !is_inner) {
            features_end = stki_input_offset(search->input) + size;
        } else if (tag == NESTED_TAG && size <= search->largest_entry) {
            STKI_TRY(read_entry(search, size));
        } else {
            STKI_TRY(stki_input_skip(search->input, size, &size, search->failure));
        }
    }
    return STK_OK;
}

static stk_status add_record(const stki_tfrecord_reader *reader, label_search *search,
                             stki_shard_index *index, stki_failure *failure)
{
    *search->label = '\0';
    search->others_size = 0;
    stk_status status =
        search->largest_entry ? search_payload(search, reader->payload_size) : STK_END;
    /* Damage to compressed data shows again at the next frame. */
    if (status < 0 && status != STK_E_DATA) {
        return status;
    }
    const char *detail = status == STK_OK ? search->label : "";
    if (status == STK_OK && search->others_size > 0) {
        stki_arena_reset(&search->arena);
        detail = stki_arena_format(&search->arena, "%s%.*s", detail, (int)search->others_size,
                                   search->others);
        STKI_TRY(detail ? STK_OK : stki_fail_memory(failure));
    }
    stki_shard_entry entry = {.offset = reader->offset,
                              .size = reader->payload_size,
                              .detail = *detail ? STKI_DETAIL_LABEL : STKI_DETAIL_NONE};
    return stki_index_add(index, entry, "", detail, failure);
}

static stk_status scan(const void *state, stki_input *input, stki_shard_index *index,
                       stki_failure *failure)
{
    const stki_tfrecord *source = state;
    stki_tfrecord_reader reader = {.input = input};
    const stki_field_list *fields = &source->shards.fields;
    label_search search = {.input = input, .fields = fields, .failure = failure};
    for (int32_t at = 0; at < fields->count; at++) {
        const stki_source_field *field = &fields->items[at];
        int64_t size = field->type == STKI_TYPE_MULTI ? 2 * STKI_NAMES_SIZE : SMALL_ENTRY;
        if (stki_field_has_classes(field)) {
            search.largest_entry =
                stki_max(search.largest_entry, size + (int64_t)strlen(field->key));
        }
    }
    stk_status status = STK_OK;
    while (status == STK_OK) {
        status = stki_tfrecord_next(&reader, failure);
        if (status == STK_OK) {
            status = add_record(&reader, &search, index, failure);
        } else if (status == STK_E_DATA) {
            status = stki_shards_add_damage(state, index, reader.offset, failure);
        }
    }
    free(search.entry);
    free(search.others);
    stki_arena_free(&search.arena);
    return status == STK_END ? STK_OK : status;
}

stk_status stki_tfrecord_read_entry(const stki_shard *shard, const stki_shard_entry *entry,
                                    uint8_t *buffer, const stki_reads *reads, stki_failure *failure)
{
    size_t size = (size_t)entry->size;
    STKI_TRY(stki_file_read(&shard->file, buffer, size + STKI_TFRECORD_CHECKSUM_SIZE,
                            entry->offset + STKI_TFRECORD_HEADER_SIZE, reads, failure));
    return stki_tfrecord_verify(buffer, size, failure);
}

/* A damaged label would add a class, and so shift the numbers of others, or would be missing from a
 * given map. So each distinct label must occur in a record whose checksum is right. */
typedef struct label_audit {
    stki_labels *seen;
    bool *is_proven;
    size_t count;
    size_t capacity;
    uint8_t *buffer;
    size_t buffer_capacity;
} label_audit;

static stk_status audit_label(label_audit *audit, stki_span label, const stki_shard *shard,
                              stki_shard_entry *entry, stki_failure *failure)
{
    int32_t id;
    STKI_TRY(stki_labels_add(audit->seen, label.data, label.size, &id, failure));
    if (!STKI_RESERVE(audit->is_proven, audit->capacity, audit->count + 1)) {
        return stki_fail_memory(failure);
    }
    if ((size_t)id == audit->count) {
        audit->is_proven[audit->count++] = false;
    }
    if (audit->is_proven[id]) {
        return STK_OK;
    }
    if (!STKI_RESERVE(audit->buffer, audit->buffer_capacity,
                      entry->size + STKI_TFRECORD_CHECKSUM_SIZE)) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_tfrecord_read_entry(shard, entry, audit->buffer, NULL, failure);
    audit->is_proven[id] = status == STK_OK;
    if (status == STK_E_DATA) {
        entry->detail = STKI_DETAIL_NONE;
        return STK_OK;
    }
    return status;
}

static stk_status audit_entry(const stki_shards *shards, label_audit *audit,
                              const stki_shard *shard, stki_shard_entry *entry,
                              stki_failure *failure)
{
    const char *line = stki_entry_detail(&shard->index, entry);
    while (*line && entry->detail == STKI_DETAIL_LABEL && entry->size <= shards->max_record_bytes) {
        size_t length = strcspn(line, "\n");
        STKI_TRY(length ? audit_label(audit, (stki_span){line, length}, shard, entry, failure)
                        : STK_OK);
        line += length + (line[length] == '\n');
    }
    return STK_OK;
}

static stk_status audit_labels(stki_shards *shards, stki_failure *failure)
{
    label_audit audit = {.seen = stki_labels_new(NULL, true)};
    stk_status status = audit.seen ? STK_OK : stki_fail_memory(failure);
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard *shard = &shards->items[number];
        for (size_t place = 0;
             place < shard->index.count && !shard->compression && status == STK_OK; place++) {
            status = audit_entry(shards, &audit, shard, &shard->index.entries[place], failure);
        }
    }
    stki_labels_free(audit.seen);
    free(audit.is_proven);
    free(audit.buffer);
    return status;
}

stk_status stki_tfrecord_index(stki_tfrecord *source, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    const char *label_name = source->layout.names[STKI_PART_LABEL];
    uint64_t settings =
        stki_combine_text(stki_combine_text(0, "tfrecord"), label_name ? label_name : "");
    STKI_TRY(stki_shards_index(shards, scan, stki_fields_hash(&shards->fields, settings), failure));
    if (!stki_fields_have_classes(&shards->fields)) {
        return STK_OK;
    }
    stk_status status = stki_shards_label(shards, stki_label_in_detail, NULL, failure);
    bool made_classes = status == STK_OK && !shards->given_classes && stki_shards_classes(shards);
    if (!made_classes && status != STK_E_DATA) {
        return status;
    }
    STKI_TRY(audit_labels(shards, failure));
    return stki_shards_label(shards, stki_label_in_detail, NULL, failure);
}
