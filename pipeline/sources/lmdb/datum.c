#include "pipeline/sources/lmdb/datum.h"

#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/signature.h"

enum {
    FIELD_CHANNELS = 1,
    FIELD_HEIGHT = 2,
    FIELD_WIDTH = 3,
    FIELD_DATA = 4,
    FIELD_LABEL = 5,
    FIELD_FLOATS = 6,
    FIELD_ENCODED = 7,
    LAST_TAG = FIELD_ENCODED << 3,
    /* In a TensorProto of Caffe2. */
    TENSOR_TYPE = 2
};

/* False if the field has a type that a Datum does not give it. */
static bool take_field(const stki_proto_field *field, stki_datum *datum, int64_t *float_count)
{
    switch (field->number) {
    case FIELD_CHANNELS:
    case FIELD_HEIGHT:
    case FIELD_WIDTH:
        datum->shape[field->number - FIELD_CHANNELS] = (int32_t)field->varint;
        return field->wire_type == STKI_WIRE_VARINT;
    case FIELD_DATA:
        datum->data = field->content;
        return field->wire_type == STKI_WIRE_BYTES;
    case FIELD_LABEL:
        datum->label = (int32_t)field->varint;
        datum->has_label = true;
        return field->wire_type == STKI_WIRE_VARINT;
    case FIELD_FLOATS:
        *float_count += (int64_t)(field->content.size / sizeof(float));
        return field->wire_type == STKI_WIRE_FIXED32 ||
               (field->wire_type == STKI_WIRE_BYTES && field->content.size % sizeof(float) == 0);
    case FIELD_ENCODED:
        datum->kind = field->varint ? STKI_DATUM_ENCODED : STKI_DATUM_PIXELS;
        return field->wire_type == STKI_WIRE_VARINT;
    default:
        return true;
    }
}

static stk_status check_shape(const int64_t *shape, int64_t count, stki_failure *failure)
{
    if (shape[0] <= 0 || shape[1] <= 0 || shape[2] <= 0 ||
        stki_multiply_capped(shape[0] * shape[1], shape[2]) != count) {
        return stki_fail(failure, STK_E_DATA,
                         "the Datum declares %" PRId64 "x%" PRId64 "x%" PRId64
                         " values, but holds %" PRId64 " and is not marked as encoded",
                         shape[0], shape[1], shape[2], count);
    }
    return STK_OK;
}

stk_status stki_datum_parse(stki_proto message, stki_datum *datum, stki_failure *failure)
{
    *datum = (stki_datum){.kind = STKI_DATUM_PIXELS};
    /* A Datum's first byte is a small tag, which no image starts with. */
    if (message.size > 0 && *message.data > LAST_TAG &&
        stki_sure_image_format(message.data, message.size)) {
        *datum =
            (stki_datum){STKI_DATUM_ENCODED, {(int64_t)message.size}, message, .is_bare = true};
        return STK_OK;
    }
    int64_t float_count = 0;
    while (message.size > 0) {
        stki_proto_field field;
        if (!stki_proto_next(&message, &field) || !take_field(&field, datum, &float_count)) {
            return stki_fail(failure, STK_E_DATA, "the value is damaged, or is not a Caffe Datum");
        }
    }
    int64_t *shape = datum->shape;
    if (datum->data.size > 0 && datum->kind == STKI_DATUM_ENCODED) {
        shape[0] = (int64_t)datum->data.size;
        return STK_OK;
    }
    if (datum->data.size > 0) {
        return check_shape(shape, (int64_t)datum->data.size, failure);
    }
    if (float_count == 0) {
        return stki_fail(failure, STK_E_DATA, "the Datum holds no data");
    }
    datum->kind = STKI_DATUM_FLOATS;
    if (shape[0] == 0 && shape[1] == 0 && shape[2] == 0) {
        shape[0] = float_count;
        shape[1] = shape[2] = 1;
    }
    return check_shape(shape, float_count, failure);
}

static const stki_signature foreign_signatures[] = {
    STKI_SIGNATURE(0, "\x80\2", "a Python pickle"),
    STKI_SIGNATURE(0, "\x80\3", "a Python pickle"),
    STKI_SIGNATURE(0, "\x80\4", "a Python pickle"),
    STKI_SIGNATURE(0, "\x80\5", "a Python pickle"),
    STKI_SIGNATURE(0, "PK\3\4", "a zip archive, as torch.save() or numpy.savez() writes"),
    STKI_SIGNATURE(0, "\x93NUMPY", "a .npy file"),
    STKI_SIGNATURE(0, "\x92\xc4", "a MessagePack list, as Tensorpack writes"),
    STKI_SIGNATURE(0, "\x92\xc5", "a MessagePack list, as Tensorpack writes"),
    STKI_SIGNATURE(0, "\x92\xc6", "a MessagePack list, as Tensorpack writes"),
    STKI_SIGNATURE(0, "\x92\x85", "a MessagePack list, as Tensorpack writes"),
    STKI_SIGNATURE(0, "{\"", "a JSON object"),
};

static bool is_tensor(stki_proto message)
{
    bool has_type = false;
    for (stki_proto_field field; message.size > 0;) {
        if (!stki_proto_next(&message, &field)) {
            return false;
        }
        has_type |= field.number == TENSOR_TYPE && field.wire_type == STKI_WIRE_VARINT;
    }
    return has_type;
}

const char *stki_foreign_value(stki_proto value)
{
    const char *meaning = stki_signature_find(foreign_signatures, STKI_COUNT(foreign_signatures),
                                              value.data, value.size);
    stki_proto_field first;
    if (meaning || value.size == 0 || !stki_proto_next(&value, &first) || first.number != 1 ||
        first.wire_type != STKI_WIRE_BYTES) {
        return meaning;
    }
    stki_datum inner;
    stki_failure unheeded;
    if (stki_datum_parse(first.content, &inner, &unheeded) == STK_OK && inner.data.size > 0) {
        return "an AnnotatedDatum, as SSD's Caffe writes";
    }
    return is_tensor(first.content) ? "a TensorProtos of Caffe2" : NULL;
}

void stki_datum_floats(stki_proto message, float *values)
{
    stki_proto_field field;
    while (message.size > 0 && stki_proto_next(&message, &field)) {
        size_t size = field.number == FIELD_FLOATS ? field.content.size : 0;
        for (size_t offset = 0; offset < size; offset += sizeof(float)) {
            uint32_t bits = stki_load_le32(field.content.data + offset);
            memcpy(values++, &bits, sizeof bits);
        }
    }
}
