#include "pipeline/sources/shards/example.h"

#include "lib/base/bytes.h"

enum {
    /* Of the features in an Example, the entries in those, a name in an entry, a list's values. */
    FIRST_FIELD = 1,
    ENTRY_VALUE_FIELD = 2
};

static bool holds_message(const stki_proto_field *field, uint32_t number)
{
    return field->number == number && field->wire_type == STKI_WIRE_BYTES;
}

/* Of lists of different types the last counts. Two of one type, or two values in an entry, would
 * have to be merged; no writer splits a list so, and it is refused. */
static bool parse_list(stki_proto message, stki_feature *feature)
{
    while (message.size > 0) {
        stki_proto_field field;
        if (!stki_proto_next(&message, &field)) {
            return false;
        }
        if (field.number <= STKI_FEATURE_INTEGERS) {
            if (field.wire_type != STKI_WIRE_BYTES || field.number == feature->type) {
                return false;
            }
            feature->type = (stki_feature_type)field.number;
            feature->list = field.content;
        }
    }
    return true;
}

bool stki_feature_parse(stki_proto entry, stki_feature *feature)
{
    *feature = (stki_feature){.name = {entry.data, 0}};
    while (entry.size > 0) {
        stki_proto_field field;
        if (!stki_proto_next(&entry, &field) ||
            (holds_message(&field, ENTRY_VALUE_FIELD) && !parse_list(field.content, feature))) {
            return false;
        }
        if (holds_message(&field, FIRST_FIELD)) {
            feature->name = field.content;
        }
    }
    return true;
}

stk_status stki_example_next(stki_example *example, stki_feature *feature, stki_failure *failure)
{
    while (example->features.size > 0 || example->message.size > 0) {
        bool is_inner = example->features.size > 0;
        stki_proto_field field;
        bool is_sound = stki_proto_next(is_inner ? &example->features : &example->message, &field);
        if (is_sound && holds_message(&field, FIRST_FIELD)) {
            if (!is_inner) {
                example->features = field.content;
            } else if (stki_feature_parse(field.content, feature)) {
                return STK_OK;
            } else {
                is_sound = false;
            }
        }
        if (!is_sound) {
            return stki_fail(failure, STK_E_DATA, "the record is not a tf.Example");
        }
    }
    return STK_END;
}

bool stki_feature_is_named(const stki_feature *feature, const char *name)
{
    return strlen(name) == feature->name.size &&
           memcmp(name, feature->name.data, feature->name.size) == 0;
}

/* Each takes the values in one field, packed or single, and adds to `*count`. */
static bool take_floats(const stki_proto_field *field, float *values, int64_t room, int64_t *count)
{
    if ((field->wire_type != STKI_WIRE_BYTES && field->wire_type != STKI_WIRE_FIXED32) ||
        field->content.size % sizeof(float) != 0) {
        return false;
    }
    int64_t added = (int64_t)(field->content.size / sizeof(float));
    for (int64_t index = 0; index < added && *count + index < room; index++) {
        uint32_t bits = stki_load_le32(field->content.data + (size_t)index * sizeof bits);
        memcpy(&values[*count + index], &bits, sizeof bits);
    }
    *count += added;
    return true;
}

static bool take_integers(const stki_proto_field *field, int64_t *values, int64_t room,
                          int64_t *count)
{
    if (field->wire_type != STKI_WIRE_BYTES && field->wire_type != STKI_WIRE_VARINT) {
        return false;
    }
    stki_proto packed = field->content;
    uint64_t value = field->varint;
    for (bool is_single = field->wire_type == STKI_WIRE_VARINT; is_single || packed.size > 0;
         is_single = false) {
        if (!is_single && !stki_proto_varint(&packed, &value)) {
            return false;
        }
        if (*count < room) {
            values[*count] = (int64_t)value;
        }
        ++*count;
    }
    return true;
}

static bool take_bytes(const stki_proto_field *field, stki_span *values, int64_t room,
                       int64_t *count)
{
    if (*count < room) {
        values[*count] = (stki_span){(const char *)field->content.data, field->content.size};
    }
    ++*count;
    return field->wire_type == STKI_WIRE_BYTES;
}

int64_t stki_feature_values(const stki_feature *feature, void *values, int64_t room)
{
    int64_t count = 0;
    for (stki_proto list = feature->list; list.size > 0;) {
        stki_proto_field field;
        bool is_sound = stki_proto_next(&list, &field);
        if (is_sound && field.number == FIRST_FIELD) {
            if (feature->type == STKI_FEATURE_FLOATS) {
                is_sound = take_floats(&field, values, room, &count);
            } else if (feature->type == STKI_FEATURE_INTEGERS) {
                is_sound = take_integers(&field, values, room, &count);
            } else {
                is_sound = take_bytes(&field, values, room, &count);
            }
        }
        if (!is_sound) {
            return -1;
        }
    }
    return count;
}

stk_status stki_feature_open(const stki_feature *feature, stki_feature_value *value,
                             stki_failure *failure)
{
    static const stk_dtype dtypes[] = {
        [STKI_FEATURE_FLOATS] = STK_F32, [STKI_FEATURE_INTEGERS] = STK_I64};
    value->stored = (stki_stored){dtypes[feature->type], &value->only,
                                  .count = stki_feature_values(feature, &value->only, 1)};
    if (value->stored.count < 0) {
        return stki_fail(failure, STK_E_DATA, "the feature's list is malformed");
    }
    return value->stored.count > 1 ? STK_END : STK_OK;
}

size_t stki_feature_item_size(const stki_feature *feature)
{
    if (feature->type == STKI_FEATURE_BYTES) {
        return sizeof(stki_span);
    }
    return feature->type == STKI_FEATURE_FLOATS ? sizeof(float) : sizeof(int64_t);
}

void stki_feature_fill(const stki_feature *feature, stki_feature_value *value, void *room)
{
    stki_feature_values(feature, room, value->stored.count);
    value->stored.items = room;
}

stk_status stki_feature_load(const stki_feature *feature, stki_arena *arena,
                             stki_feature_value *value, stki_failure *failure)
{
    stk_status status = stki_feature_open(feature, value, failure);
    if (status != STK_END) {
        return status;
    }
    void *room =
        stki_arena_take(arena, (size_t)value->stored.count * stki_feature_item_size(feature));
    if (!room) {
        return stki_fail_memory(failure);
    }
    stki_feature_fill(feature, value, room);
    return STK_OK;
}

stk_status stki_feature_label(const stki_feature *feature, char label[STKI_NAMES_SIZE],
                              stki_failure *failure)
{
    static const stki_source_field one_class = {.type = STKI_TYPE_CLASS};
    /* Any count but 1 is refused before an item is looked at. */
    stki_feature_value value;
    (void)stki_feature_open(feature, &value, failure);
    return stki_field_spell(&one_class, &value.stored, label, failure);
}

const char *stki_feature_type_name(stki_feature_type type)
{
    static const char *const names[] = {"empty", "bytes", "float", "int64"};
    return names[type];
}
