/* From a JSON value to a member of a stage's arguments. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/stoker.h>

#include "pipeline/spec/nearest.h"
#include "pipeline/spec/read.h"
#include "pipeline/stages/decode/seek_index.h"
#include "pipeline/stages/text/vocab.h"

static stk_status expect(stki_json_reader *reader, const stki_param *param, const char *what)
{
    return stki_fail(&reader->failure, STK_E_INVALID, "%s must be %s", param->name, what);
}

/* 1e9 counts too, as far as a double tells which integer was meant. */
static bool get_integer(const json_t *value, int64_t *integer)
{
    double real = json_real_value(value);
    bool is_whole = json_is_real(value) && real == trunc(real) && fabs(real) <= 0x1p53;
    *integer = is_whole ? (int64_t)real : json_integer_value(value);
    return is_whole || json_is_integer(value);
}

/* JSON has no way to write these three as numbers. */
static bool get_number(const json_t *value, double *number)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    *number = json_number_value(value);
    *number = strcmp(text, "nan") == 0 ? NAN : *number;
    *number = strcmp(text, "inf") == 0 ? INFINITY : *number;
    *number = strcmp(text, "-inf") == 0 ? -INFINITY : *number;
    return json_is_number(value) || !isfinite(*number);
}

static stk_status read_integer(stki_json_reader *reader, const json_t *value,
                               const stki_param *param, void *arguments)
{
    int64_t integer;
    if (!get_integer(value, &integer)) {
        return expect(reader, param, "a whole number");
    }
    stki_param_set_integer(param, arguments, integer);
    return stki_param_integer(param, arguments) == integer
               ? STK_OK
               : expect(reader, param, "within 32 bits");
}

/* Many programs that read JSON round large integers, so digits in a string will do too. */
static stk_status read_unsigned(stki_json_reader *reader, const json_t *value,
                                const stki_param *param, uint64_t *member)
{
    const char *digits = json_string_value(value);
    int64_t integer;
    bool is_valid = get_integer(value, &integer) && integer >= 0;
    *member = (uint64_t)integer;
    if (digits && *digits && !digits[strspn(digits, "0123456789")]) {
        errno = 0;
        *member = strtoull(digits, NULL, 10);
        is_valid = errno == 0;
    }
    return is_valid ? STK_OK : expect(reader, param, "a whole number that is not negative");
}

static stk_status read_boolean(stki_json_reader *reader, const json_t *value,
                               const stki_param *param, void *arguments)
{
    uint64_t others = param->bit ? (uint64_t)stki_param_integer(param, arguments) & ~param->bit : 0;
    uint64_t own = json_is_true(value) ? (param->bit ? param->bit : 1) : 0;
    stki_param_set_integer(param, arguments, (int64_t)(others | own));
    return json_is_boolean(value) ? STK_OK : expect(reader, param, "true or false");
}

static stk_status read_choice(stki_json_reader *reader, const json_t *value,
                              const stki_param *param, void *arguments)
{
    stki_nearest nearest = {.given = json_string_value(value)};
    if (!nearest.given) {
        return stki_fail_choice(param, &reader->failure);
    }
    for (const stki_choice *choice = param->choices; choice->name; choice++) {
        if (strcmp(choice->name, nearest.given) == 0) {
            stki_param_set_integer(param, arguments, choice->value);
            return STK_OK;
        }
        stki_nearest_offer(&nearest, choice->name);
    }
    (void)stki_fail_choice(param, &reader->failure);
    return stki_fail(&reader->failure, STK_E_INVALID, "%s, and is \"%s\"; did you mean \"%s\"?",
                     reader->failure.cause, nearest.given, nearest.best);
}

/* Zeroed items, with one more at the end. A value that is no list counts as a list of itself. */
static stk_status start_list(stki_json_reader *reader, const json_t *value, size_t item_size,
                             stki_list *list)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    list->items = stki_arena_zeroed(&reader->arena, count + 1, item_size);
    list->count = list->items ? (int64_t)count : 0;
    return list->items ? STK_OK : stki_fail_memory(&reader->failure);
}

static const json_t *item_of(const json_t *value, int64_t index)
{
    return json_is_array(value) ? json_array_get(value, (size_t)index) : value;
}

static stk_status read_texts(stki_json_reader *reader, const json_t *value, const stki_param *param,
                             stki_list *list)
{
    STKI_TRY(start_list(reader, value, sizeof(char *), list));
    const char **texts = (const char **)list->items;
    for (int64_t index = 0; index < list->count; index++) {
        texts[index] = json_string_value(item_of(value, index));
        if (!texts[index]) {
            return expect(reader, param, "a list of texts");
        }
    }
    return STK_OK;
}

static stk_status read_numbers(stki_json_reader *reader, const json_t *value,
                               const stki_param *param, stki_list *list)
{
    bool is_float = param->type == STKI_PARAM_FLOATS;
    STKI_TRY(start_list(reader, value, is_float ? sizeof(float) : sizeof(double), list));
    for (int64_t index = 0; index < list->count; index++) {
        double number;
        if (!get_number(item_of(value, index), &number)) {
            return expect(reader, param, "a list of numbers");
        }
        if (is_float) {
            ((float *)list->items)[index] = (float)number;
        } else {
            ((double *)list->items)[index] = number;
        }
    }
    return STK_OK;
}

static stk_status read_pipelines(stki_json_reader *reader, const json_t *value,
                                 const stki_param *param, stki_list *list)
{
    STKI_TRY(start_list(reader, value, sizeof(stk_dataset *), list));
    for (int64_t index = 0; index < list->count; index++) {
        STKI_TRY(stki_read_pipeline(reader, item_of(value, index), param, (size_t)index + 1,
                                    (stk_dataset **)list->items + index));
    }
    return STK_OK;
}

/* A class map, a vocabulary or a seek index. */
static stk_status read_object(stki_json_reader *reader, const json_t *value,
                              const stki_param *param, void *member)
{
    stk_error *error = NULL;
    stk_status status = STK_OK;
    stki_list names = {0};
    if (param->type == STKI_PARAM_VOCABULARY && json_is_true(value) && reader->opts.vocab) {
        *(stk_vocab **)member = stki_vocab_share(reader->opts.vocab);
    } else if (param->type != STKI_PARAM_SEEK_INDEX) {
        STKI_TRY(json_is_array(value) ? read_texts(reader, value, param, &names)
                                      : expect(reader, param, "a list of texts"));
        status = param->type == STKI_PARAM_CLASSES
                     ? stk_classes_create(names.items, names.count, member, &error)
                     : stk_vocab_create(names.items, (int32_t)names.count, member, &error);
    } else if (!json_is_boolean(value)) {
        return expect(reader, param, "true or false");
    } else if (json_is_true(value) && reader->opts.seek_index) {
        stki_seek_index_ref(reader->opts.seek_index);
        *(stk_seek_index **)member = reader->opts.seek_index;
    } else if (json_is_true(value)) {
        status = stk_seek_index_create(NULL, member, &error);
    }
    if (error) {
        stki_failure_set(&reader->failure, status, 0, "%s: %s", param->name, error->cause);
    }
    stk_error_free(error);
    return status;
}

stk_status stki_read_value(stki_json_reader *reader, const json_t *value, const stki_param *param,
                           void *arguments)
{
    void *member = (char *)arguments + param->offset;
    stki_list names;
    switch (param->type) {
    case STKI_PARAM_INTEGER:
        return read_integer(reader, value, param, arguments);
    case STKI_PARAM_UNSIGNED:
        return read_unsigned(reader, value, param, member);
    case STKI_PARAM_NUMBER:
        return get_number(value, member) ? STK_OK : expect(reader, param, "a number");
    case STKI_PARAM_BOOLEAN:
        return read_boolean(reader, value, param, arguments);
    case STKI_PARAM_CHOICE:
        return read_choice(reader, value, param, arguments);
    case STKI_PARAM_TEXT:
        *(const char **)member = json_string_value(value);
        return json_is_string(value) ? STK_OK : expect(reader, param, "a text in quotes");
    case STKI_PARAM_NAMES:
        STKI_TRY(read_texts(reader, value, param, &names));
        *(const char *const **)member = names.items;
        return STK_OK;
    case STKI_PARAM_TEXTS:
        return read_texts(reader, value, param, member);
    case STKI_PARAM_NUMBERS:
    case STKI_PARAM_FLOATS:
        return read_numbers(reader, value, param, member);
    case STKI_PARAM_PIPELINE:
        return stki_read_pipeline(reader, value, param, 0, member);
    case STKI_PARAM_PIPELINES:
        return read_pipelines(reader, value, param, member);
    default:
        return read_object(reader, value, param, member);
    }
}

void stki_release_value(const stki_param *param, const void *arguments)
{
    const void *member = (const char *)arguments + param->offset;
    const stki_list *list = member;
    if (param->type == STKI_PARAM_PIPELINE) {
        stk_ds_release(*(stk_dataset *const *)member);
    } else if (param->type == STKI_PARAM_CLASSES) {
        stk_classes_free(*(stk_classes *const *)member);
    } else if (param->type == STKI_PARAM_VOCABULARY) {
        stk_vocab_free(*(stk_vocab *const *)member);
    } else if (param->type == STKI_PARAM_SEEK_INDEX) {
        stk_seek_index_release(*(stk_seek_index *const *)member);
    }
    for (int64_t index = 0; param->type == STKI_PARAM_PIPELINES && index < list->count; index++) {
        stk_ds_release(((stk_dataset *const *)list->items)[index]);
    }
}
