#include "pipeline/sources/fields/field_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/base/random.h"
#include "lib/text/encoding.h"
#include "pipeline/fingerprint.h"

#define ANY_SHAPE "[]"
#define PACKED "le"

enum {
    MOST_ADDED_FIELDS = 3
};

static const struct {
    const char *name;
    /* A field of this name has the type without saying so. */
    const char *implied_by;
    stk_dtype dtype;
    int32_t ndim;
    int32_t content;
} types[] = {
    [STKI_TYPE_IMAGE] = {"image", "image", STK_U8, 1, STK_CONTENT_ENCODED_IMAGE},
    [STKI_TYPE_MASK] = {"mask", "mask", STK_U8, 1, STK_CONTENT_ENCODED_MASK},
    [STKI_TYPE_CLASS] = {"class", "label", STK_I64, 0, STK_CONTENT_PLAIN},
    [STKI_TYPE_MULTI] = {"multi", NULL, STK_F32, 1, STK_CONTENT_PLAIN},
    [STKI_TYPE_TEXT] = {"text", "text", STK_U8, 1, STK_CONTENT_TEXT},
    [STKI_TYPE_BYTES] = {"bytes", NULL, STK_U8, 1, STK_CONTENT_PLAIN},
    [STKI_TYPE_NPY] = {.name = "npy"},
    [STKI_TYPE_DOCUMENT] = {NULL, NULL, STK_U8, 1, STK_CONTENT_TEXT},
    [STKI_TYPE_PACKED] = {.name = PACKED, .ndim = 1},
};

void stki_field_set_type(stki_field_list *list, stki_source_field *field, stki_field_type type,
                         stk_dtype dtype)
{
    type = type == STKI_TYPE_DOCUMENT && list->encoding ? STKI_TYPE_TEXT : type;
    field->type = type;
    field->output.dtype = dtype ? dtype : types[type].dtype;
    field->output.ndim = types[type].ndim;
    field->output.content = types[type].content;
    field->shape[0] = STK_DIM_ANY;
    if (type == STKI_TYPE_CLASS &&
        (list->label == STKI_NO_FIELD || strcmp(field->output.name, "label") == 0)) {
        list->label = (int32_t)(field - list->items);
    }
}

void stki_field_set_length(stki_source_field *field, int64_t length)
{
    field->output.ndim = 1;
    field->shape[0] = length;
}

stki_source_field *stki_fields_add(stki_field_list *list, const char *name, const char *key,
                                   stki_field_type type, stk_dtype dtype)
{
    stki_source_field *field = &list->items[list->count++];
    field->key = key;
    field->output =
        (stk_field){.struct_size = sizeof(stk_field), .name = name, .shape = field->shape};
    stki_field_set_type(list, field, type, dtype);
    return field;
}

/* Whether `word` is `name`; or, for a type with a shape of its own, that and ANY_SHAPE. */
static bool is_type(const char *word, const char *name, bool has_shape)
{
    size_t length = strlen(name);
    return strncmp(word, name, length) == 0 &&
           (!word[length] || (has_shape && strcmp(word + length, ANY_SHAPE) == 0));
}

static stki_field_type find_type(const char *word, stk_dtype *dtype)
{
    for (stki_field_type type = STKI_TYPE_IMAGE; type < STKI_TYPE_NUMBERS; type++) {
        if (is_type(word, types[type].name, type == STKI_TYPE_NPY)) {
            return type;
        }
    }
    for (stk_dtype each = STK_U8; stk_dtype_size(each) > 0; each++) {
        if (is_type(word, stk_dtype_name(each), true)) {
            *dtype = each;
            return STKI_TYPE_NUMBERS;
        }
        size_t length = strlen(stk_dtype_name(each));
        if (each != STK_BOOL && strncmp(word, stk_dtype_name(each), length) == 0 &&
            strcspn(word, "[") == length + strlen(PACKED) &&
            strncmp(word + length, PACKED, strlen(PACKED)) == 0) {
            *dtype = each;
            return STKI_TYPE_PACKED;
        }
    }
    return STKI_TYPE_UNSET;
}

static stki_field_type implied_type(const char *name)
{
    for (stki_field_type type = STKI_TYPE_IMAGE; type < STKI_TYPE_NUMBERS; type++) {
        if (types[type].implied_by && strcmp(name, types[type].implied_by) == 0) {
            return type;
        }
    }
    return STKI_TYPE_UNSET;
}

static stk_status check_name(const stki_field_list *list, const char *name, stki_failure *failure)
{
    if (strcmp(name, "index") == 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "no field can be called \"index\", which is the record's number");
    }
    for (int32_t at = 0; at < list->count; at++) {
        if (strcmp(name, list->items[at].output.name) == 0) {
            return stki_fail(failure, STK_E_INVALID, "two fields are called \"%.100s\"", name);
        }
    }
    return STK_OK;
}

/* `text` is like "[16,16,3]". */
static stk_status parse_shape(stki_source_field *field, const char *text, stki_failure *failure)
{
    char *end = (char *)text;
    bool is_sound = true;
    for (field->output.ndim = 0; is_sound && *end != ']';) {
        int64_t size = strtoll(end + 1, &end, 10);
        is_sound = size > 0 && size <= INT32_MAX && (*end == ',' || *end == ']') &&
                   field->output.ndim < STKI_FIELD_MOST_AXES;
        if (is_sound) {
            field->shape[field->output.ndim++] = size;
        }
    }
    return is_sound && !end[1]
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "field \"%s\": a shape is up to %d sizes from 1, as in [16,16,3]",
                           field->output.name, STKI_FIELD_MOST_AXES);
}

/* A key may hold colons, so what follows the last is a type only if it names one. */
static stk_status parse_field(stki_field_list *list, const char *text, stki_failure *failure)
{
    char *name = stki_arena_text(&list->arena, text);
    if (!name) {
        return stki_fail_memory(failure);
    }
    char *equals = strchr(name, '=');
    char *colon = equals ? strrchr(equals, ':') : NULL;
    stk_dtype dtype = 0;
    stki_field_type type = colon ? find_type(colon + 1, &dtype) : STKI_TYPE_UNSET;
    if (type != STKI_TYPE_UNSET) {
        *colon = '\0';
    }
    if (!equals || equals == name || !equals[1]) {
        return stki_fail(failure, STK_E_INVALID,
                         "the field \"%.200s\" is not like NAME=KEY or NAME=KEY:TYPE", text);
    }
    *equals = '\0';
    STKI_TRY(check_name(list, name, failure));
    stki_source_field *field =
        stki_fields_add(list, name, equals + 1, type ? type : implied_type(name), dtype);
    field->has_any_shape = type != STKI_TYPE_UNSET && strstr(colon + 1, ANY_SHAPE);
    const char *shape = type == STKI_TYPE_PACKED ? strchr(colon + 1, '[') : NULL;
    field->packed_type = type == STKI_TYPE_PACKED ? colon + 1 : NULL;
    return shape && strcmp(shape, ANY_SHAPE) != 0 ? parse_shape(field, shape, failure) : STK_OK;
}

static stk_status take_encoding(stki_field_list *list, const char *name, stki_failure *failure)
{
    if (!name || stki_encoding_is_utf8(name)) {
        return STK_OK;
    }
    list->encoding = stki_arena_text(&list->arena, name);
    char room[1];
    /* Converting nothing shows whether the system has it. */
    return list->encoding ? stki_encoding_convert((stki_encoding){.name = name}, stki_span_of(""),
                                                  room, &(size_t){0}, failure)
                          : stki_fail_memory(failure);
}

stk_status stki_fields_parse(stki_field_list *list, const stk_files_opts *opts,
                             stki_failure *failure)
{
    size_t count = 0;
    while (opts->fields && opts->fields[count]) {
        count++;
    }
    *list =
        (stki_field_list){.are_named = count > 0,
                          .label = STKI_NO_FIELD,
                          .max_bytes = opts->max_record_bytes,
                          .has_class_names = stki_label_rule_needs_all(stki_label_rule_of(opts))};
    list->items =
        stki_arena_zeroed(&list->arena, count ? count : MOST_ADDED_FIELDS, sizeof *list->items);
    if (!list->items) {
        return stki_fail_memory(failure);
    }
    for (size_t at = 0; at < count; at++) {
        STKI_TRY(parse_field(list, opts->fields[at], failure));
    }
    return take_encoding(list, opts->encoding, failure);
}

void stki_fields_free(stki_field_list *list)
{
    stki_arena_free(&list->arena);
}

bool stki_field_may_be_missing(const stk_field *field)
{
    return stki_dtype_is_real(field->dtype) && strcmp(field->name, "label") != 0 &&
           strcmp(field->name, "target") != 0;
}

bool stki_fields_have(const stki_field_list *list, stki_field_type type)
{
    for (int32_t at = 0; at < list->count; at++) {
        if (list->items[at].type == type) {
            return true;
        }
    }
    return false;
}

static const char *type_name(const stki_source_field *field)
{
    if (field->type == STKI_TYPE_PACKED) {
        return field->packed_type;
    }
    return field->type == STKI_TYPE_NUMBERS ? stk_dtype_name(field->output.dtype)
                                            : types[field->type].name;
}

static const char *text_of(stki_field_list *list, const stki_source_field *field)
{
    bool is_numbers = field->type == STKI_TYPE_NUMBERS;
    bool varies = false;
    for (int32_t axis = 0; axis < field->output.ndim; axis++) {
        varies |= (is_numbers || field->type == STKI_TYPE_NPY) && field->shape[axis] == STK_DIM_ANY;
    }
    return stki_arena_format(&list->arena, "%s=%s:%s%s", field->output.name, field->key,
                             type_name(field), varies ? ANY_SHAPE : "");
}

/* Batches are allocated by a shape that may have come from nothing but an array's header. */
static stk_status check_size(const stki_field_list *list, const stki_source_field *field,
                             stki_failure *failure)
{
    int64_t bytes = (int64_t)stk_dtype_size(field->output.dtype);
    for (int32_t axis = 0; axis < field->output.ndim; axis++) {
        bytes = stki_multiply_capped(bytes, stki_max(field->shape[axis], 1));
    }
    if (!list->are_named || bytes <= list->max_bytes) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_DATA,
                     "field \"%s\": the shape of \"%.200s\" takes %" PRId64
                     " bytes, and max_record_bytes is %" PRId64,
                     field->output.name, field->key, bytes, list->max_bytes);
}

stk_status stki_fields_finish(stki_field_list *list, const stk_classes *classes,
                              stki_failure *failure)
{
    list->classes = classes;
    size_t room = (size_t)list->count + 1;
    list->outputs = stki_arena_zeroed(&list->arena, room, sizeof *list->outputs);
    list->texts = stki_arena_zeroed(&list->arena, room, sizeof *list->texts);
    if (!list->outputs || !list->texts) {
        return stki_fail_memory(failure);
    }
    for (int32_t at = 0; at < list->count; at++) {
        stki_source_field *field = &list->items[at];
        if (field->type == STKI_TYPE_MULTI && !classes) {
            return stki_fail(failure, STK_E_INVALID,
                             "field \"%s\" needs a class map, as the classes are not known in "
                             "advance: the file is a pipe, or names none",
                             field->output.name);
        }
        if (field->type == STKI_TYPE_MULTI) {
            stki_field_set_length(field, stk_classes_count(classes));
        } else if (field->output.ndim > 0) {
            STKI_TRY(check_size(list, field, failure));
        }
        list->outputs[at] = &field->output;
        if (list->are_named && !(list->texts[at] = text_of(list, field))) {
            return stki_fail_memory(failure);
        }
    }
    list->texts = list->are_named ? list->texts : NULL;
    return STK_OK;
}

uint64_t stki_fields_hash(const stki_field_list *list, uint64_t hash)
{
    for (int32_t at = 0; at < list->count && list->are_named; at++) {
        const stki_source_field *field = &list->items[at];
        hash = stki_combine_text(stki_combine_text(hash, field->output.name), field->key);
        hash = stki_combine_text(hash, type_name(field));
    }
    return hash;
}

stk_status stki_field_fail(const stki_field_list *list, const stki_source_field *field,
                           stki_failure *failure)
{
    if (!list->are_named || failure->status != STK_E_DATA) {
        return failure->status;
    }
    return stki_fail(failure, STK_E_DATA, "field \"%s\": %s", field->output.name, failure->cause);
}

stk_status stki_field_fail_key(const stki_source_field *field, stki_failure *failure)
{
    return stki_fail(failure, STK_E_INVALID, "field \"%s\": %s%s", field->output.name,
                     failure->cause,
                     strchr(field->key, ':')
                         ? "; the types are image, mask, class, multi, text, bytes, npy, and those "
                           "of numbers, such as u8, i64 and f32"
                         : "");
}
