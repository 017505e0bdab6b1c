/* The interpreter's stages on the fields of one sample. Each gives false for a bad sample. */
#include <inttypes.h>
#include <math.h>

#include "tests/combinations/own_stages.h"
#include "tests/combinations/reference.h"

#define EACH_TYPE(X)                                                                               \
    X(STK_BOOL, bool)                                                                              \
    X(STK_U8, uint8_t)                                                                             \
    X(STK_U16, uint16_t)                                                                           \
    X(STK_I16, int16_t)                                                                            \
    X(STK_I32, int32_t)                                                                            \
    X(STK_I64, int64_t)                                                                            \
    X(STK_F32, float)                                                                              \
    X(STK_F64, double)

double load_number(const array *given, int64_t index)
{
#define LOAD(code, type)                                                                           \
    if (given->field.dtype == (code)) {                                                            \
        return (double)((const type *)given->data)[index];                                         \
    }
    EACH_TYPE(LOAD)
    fail_msg("the interpreter has no %s", stk_dtype_name(given->field.dtype));
    return 0;
}

bool store_number(array *target, int64_t index, double number)
{
    stk_dtype dtype = target->field.dtype;
    bool is_real = dtype == STK_F32 || dtype == STK_F64;
    if (!is_real && !(fabs(number) < 0x1p62)) {
        return false;
    }
#define STORE(code, type)                                                                          \
    if (dtype == (code)) {                                                                         \
        ((type *)target->data)[index] = is_real ? (type)number : (type)(int64_t)number;            \
    }
    EACH_TYPE(STORE)
    double stored = load_number(target, index);
    return is_real ? isinf(stored) == isinf(number) : stored == number;
}

array *padded_to(const array *given, const int64_t *shape, double fill)
{
    array *made = new_value(given->field, shape);
    size_t size = stk_dtype_size(given->field.dtype);
    for (int64_t index = 0, count = element_count(made); index < count; index++) {
        int64_t from = 0;
        bool is_inside = true;
        for (int64_t axis = given->field.ndim - 1, rest = index, stride = 1; axis >= 0; axis--) {
            is_inside &= rest % shape[axis] < given->shape[axis];
            from += rest % shape[axis] * stride;
            rest /= shape[axis];
            stride *= given->shape[axis];
        }
        if (is_inside) {
            memcpy((char *)made->data + (size_t)index * size,
                   (const char *)given->data + (size_t)from * size, size);
        } else if (fill != 0) {
            REQUIRE(store_number(made, index, fill));
        }
    }
    return made;
}

static const array *field_of(const node *link, const sample *given)
{
    return need_value(given, string_of(link->stage, "field"));
}

static void put_number(sample *target, const char *name, stk_dtype dtype, int64_t number)
{
    array *made = new_scalar(name, dtype);
    REQUIRE(store_number(made, 0, (double)number));
    put_value(target, made);
}

static void put_copy(sample *target, const array *given, const char *name)
{
    array *copy = copy_of(given, sizeof *given);
    copy->field.name = name;
    put_value(target, copy);
}

/* ---- Names ---- */

static bool choose_fields(const node *link, sample *target)
{
    for (int field = target->count - 1; field >= 0; field--) {
        const char *name = target->values[field]->field.name;
        const char *names = dumped(json_object_get(link->stage, "names"));
        if ((strstr(names, text_of("\"%s\"", name)) != NULL) == is(link, "drop")) {
            remove_value(target, name);
        }
    }
    return true;
}

static bool rename_field(const node *link, sample *target)
{
    const array *given = field_of(link, target);
    remove_value(target, given->field.name);
    put_copy(target, given, string_of(link->stage, "to"));
    return true;
}

static bool name_source(const node *link, sample *target)
{
    put_number(target, "source", STK_I32, integer_of(link->stage, "number"));
    return true;
}

/* ---- Numbers ---- */

static array *like(const array *given, stk_dtype dtype)
{
    stk_field field = given->field;
    field.dtype = dtype;
    return new_value(field, given->shape);
}

static bool cast(const node *link, sample *target)
{
    stk_dtype dtype = STK_U8;
#define NAMED(code, type)                                                                          \
    dtype = is_same(stk_dtype_name(code), string_of(link->stage, "dtype")) ? (code) : dtype;
    EACH_TYPE(NAMED)
    const array *given = field_of(link, target);
    array *made = like(given, dtype);
    bool fits = true;
    for (int64_t index = 0, count = element_count(given); index < count; index++) {
        fits &= store_number(made, index, load_number(given, index));
    }
    put_value(target, made);
    return fits;
}

static bool fill_missing(const node *link, sample *target)
{
    const array *given = field_of(link, target);
    array *made = like(given, given->field.dtype);
    for (int64_t index = 0; index < element_count(given); index++) {
        double number = load_number(given, index);
        store_number(made, index,
                     isfinite(number) ? number : number_at(link->stage, "values", index));
    }
    put_value(target, made);
    return true;
}

static bool standardize(const node *link, sample *target)
{
    const array *given = field_of(link, target);
    const array *indices = find_value(target, string_of(link->stage, "indices"));
    array *made = like(given, STK_F32);
    bool is_sound = !indices || indices->shape[0] == given->shape[0];
    for (int64_t index = 0; is_sound && index < element_count(given); index++) {
        int64_t column = indices ? (int64_t)load_number(indices, index) : index;
        double stddev = number_at(link->stage, "stddev", column);
        double distance = load_number(given, index) - number_at(link->stage, "mean", column);
        is_sound = column >= 0 && column < count_of(link->stage, "stddev") &&
                   store_number(made, index, stddev == 0 ? 0 : distance / stddev);
    }
    put_value(target, made);
    return is_sound;
}

/* For a field with one cell. */
static bool one_hot(const node *link, sample *target)
{
    const array *given = field_of(link, target);
    const array *into = find_value(target, string_of(link->stage, "into"));
    const char *cell = given->field.content == STK_CONTENT_TEXT
                           ? copy_of(given->data, byte_count(given))
                           : text_of("%.0f", load_number(given, 0));
    const json_t *categories = json_object_get(link->stage, "categories");
    int64_t leading = into ? element_count(into) : 0;
    const char *name = string_of(link->stage, "into");
    array *made = new_vector(*name ? name : given->field.name, STK_F32,
                             leading + (int64_t)json_array_size(categories));
    for (int64_t index = 0; index < element_count(made); index++) {
        const json_t *category = json_array_get(categories, (size_t)(index - leading));
        store_number(made, index,
                     index < leading ? load_number(into, index)
                                     : is_same(json_string_value(category), cell));
    }
    remove_value(target, given->field.name);
    put_value(target, made);
    return true;
}

/* ---- Lengths ---- */

static bool pad_to(const node *link, sample *target)
{
    const array *given = field_of(link, target);
    int64_t length = integer_of(link->stage, "length");
    int64_t *shape = copy_of(given->shape, sizeof given->shape);
    shape[0] = length;
    array *made = padded_to(given, shape, (double)integer_of(link->stage, "value"));
    ((int64_t *)made->field.shape)[0] = length;
    put_value(target, made);
    put_number(target, string_of(link->stage, "length_field"), STK_I64,
               given->shape[0] < length ? given->shape[0] : length);
    return true;
}

static bool note_length(const node *link, sample *target)
{
    put_number(target, string_of(link->stage, "length_field"), STK_I64,
               field_of(link, target)->shape[0]);
    return true;
}

static bool document_fields(const node *link, sample *target)
{
    add_document_fields(link->stage, target);
    return true;
}

/* ---- Views and callbacks ---- */

static bool is_annotation(const stk_field *field)
{
    return field->content >= STK_CONTENT_ENCODED_MASK || (field->flags & STK_FIELD_PER_BOX);
}

/* Of an image whose layout is declared. Whose the annotations are, the library must decide. */
static bool is_plain_view(const node *link, const sample *given)
{
    int32_t content = field_of(link, given)->field.content;
    bool is_plain = content == STK_CONTENT_IMAGE_HWC || content == STK_CONTENT_IMAGE_CHW;
    for (int field = 0; field < given->count; field++) {
        is_plain &= !is_annotation(&given->values[field]->field);
    }
    return is_plain;
}

static bool view(const node *link, sample *target)
{
    put_copy(target, field_of(link, target), string_of(link->stage, "to"));
    return true;
}

static bool stamp(const node *link, const position *at, sample *target)
{
    uint64_t side = 0;
    for (int depth = 0; depth < link->zip_depth; depth++) {
        side = stki_combine(side, (uint64_t)link->sides[depth] + 1);
    }
    uint64_t salt = stki_combine(stki_combine_text(0, "map"), count_earlier(link, "stamp")) + side;
    uint64_t key = stki_combine(stki_combine(link->owner->seed, salt), (uint64_t)at->source);
    stki_random random = {stki_combine(stki_combine(key, (uint64_t)at->record), at->pass)};
    uint64_t draw = stki_random_next(&random);
    put_number(target, string_of(link->stage, "to"), STK_I32, stamp_of(draw));
    return !is_bad_draw(draw, integer_of(link->stage, "bad_one_in"));
}

static const struct {
    const char *name;
    bool (*apply)(const node *link, sample *target);
} stages[] = {
    {"select", choose_fields},
    {"drop", choose_fields},
    {"rename", rename_field},
    {"name_source", name_source},
    {"cast", cast},
    {"fill_missing", fill_missing},
    {"standardize", standardize},
    {"one_hot", one_hot},
    {"pad_to", pad_to},
    {"pad_to_longest", note_length},
    {"document_fields", document_fields},
    {"view", view},
};

bool apply_known_stage(const node *link, const position *at, outcome *result)
{
    if (is(link, "thin")) {
        result->is_hole = is_thinned(at->record, integer_of(link->stage, "one_in"));
        return true;
    }
    if (is(link, "stamp")) {
        result->failure = stamp(link, at, &result->sample) ? NO_FAILURE : at->record;
        return true;
    }
    for (size_t index = 0; index < COUNT(stages); index++) {
        if (is(link, stages[index].name) &&
            (!is(link, "view") || is_plain_view(link, &result->sample))) {
            result->failure = stages[index].apply(link, &result->sample) ? NO_FAILURE : at->record;
            return true;
        }
    }
    return changes_order(link) || is(link, "on_bad_sample") || is(link, "ragged");
}
