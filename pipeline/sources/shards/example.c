#include "pipeline/sources/shards/example.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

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

static bool take_bytes(const stki_proto_field *field, stki_proto *values, int64_t room,
                       int64_t *count)
{
    if (*count < room) {
        values[*count] = field->content;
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

static stk_status copy_name(stki_proto name, char *label, stki_failure *failure)
{
    bool is_name = name.size > 0 && name.size <= STKI_EXAMPLE_LONGEST_LABEL;
    for (size_t at = 0; is_name && at < name.size; at++) {
        is_name = name.data[at] >= ' ';
        label[at] = (char)name.data[at];
    }
    if (!is_name) {
        return stki_fail(failure, STK_E_DATA, "the label is not a line of text of 1 to %d bytes",
                         STKI_EXAMPLE_LONGEST_LABEL);
    }
    label[name.size] = '\0';
    return STK_OK;
}

stk_status stki_feature_label(const stki_feature *feature,
                              char label[STKI_EXAMPLE_LONGEST_LABEL + 1], stki_failure *failure)
{
    union {
        stki_proto name;
        float real;
        int64_t integer;
    } value = {0};
    if (stki_feature_values(feature, &value, 1) != 1) {
        return stki_fail(failure, STK_E_DATA, "the label does not have exactly one value");
    }
    if (feature->type == STKI_FEATURE_BYTES) {
        return copy_name(value.name, label, failure);
    }
    if (feature->type == STKI_FEATURE_FLOATS) {
        if (!(fabsf(value.real) < 0x1p63F) || value.real != truncf(value.real)) {
            return stki_fail(failure, STK_E_DATA, "the label is not a whole number");
        }
        int64_t whole = (int64_t)value.real;
        value.integer = whole;
    }
    snprintf(label, STKI_EXAMPLE_LONGEST_LABEL + 1, "%" PRId64, value.integer);
    return STK_OK;
}

const char *stki_feature_type_name(stki_feature_type type)
{
    static const char *const names[] = {"empty", "bytes", "float", "int64"};
    return names[type];
}
