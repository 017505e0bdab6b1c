#include "pipeline/sources/jsonl/line_value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/fingerprint.h"

enum {
    MOST_LISTED = 40,
    /* For fewer, walking the line again is quicker than hashing its keys. */
    FEWEST_HASHED_FIELDS = 4
};

void *stki_line_memory_take(stki_line_memory *memory, size_t size, stki_failure *failure)
{
    if (memory->call) {
        return stk_call_scratch(memory->call, size);
    }
    void *room = stki_arena_take(&memory->arena, size);
    if (!room) {
        (void)stki_fail_memory(failure);
    }
    return room;
}

/* ---- Finding ---- */

stki_span stki_line_key(stki_span key, char room[STKI_JSON_KEY_SIZE])
{
    stki_failure unheeded;
    size_t size;
    if (stki_span_has(key, '\\') && key.size <= STKI_JSON_KEY_SIZE &&
        stki_json_read_string(key, room, &size, &unheeded) == STK_OK) {
        return (stki_span){room, size};
    }
    return (stki_span){key.data + 1, key.size - 2};
}

/* `walk` has gone through `value`, and stopped. */
static stk_status check_end(const stki_json_walk *walk, stki_span value, stki_failure *failure)
{
    stki_span rest = stki_json_skip_space(walk->rest);
    if (!walk->is_broken && rest.size == 0) {
        return STK_OK;
    }
    if (walk->closer == '}' && !stki_json_starts(value, '{')) {
        return stki_fail(failure, STK_E_DATA, "the line is not a JSON object: %s",
                         stki_excerpt_of(value).text);
    }
    if (!walk->is_broken) {
        return stki_fail(failure, STK_E_DATA, "bad JSON: the line goes on after its object: %s%s",
                         stki_excerpt_of(rest).text,
                         *walk->rest.data == '\r' ? "; lines must end with LF or CRLF, not CR"
                                                  : "");
    }
    if (rest.size == 0 || (!strchr(",:]}", *rest.data) && stki_json_value_size(rest) == 0)) {
        return stki_fail(failure, STK_E_DATA,
                         "bad JSON: the line is cut short, or something in it is never closed");
    }
    return stki_fail(failure, STK_E_DATA, "bad JSON from here on: %s", stki_excerpt_of(rest).text);
}

stk_status stki_line_check(stki_span line, stki_failure *failure)
{
    stki_json_walk walk = stki_json_enter(line, '{');
    while (stki_json_next(&walk)) {
    }
    return check_end(&walk, line, failure);
}

/* A key that holds dots goes before the way through its parts. */
static stk_status find_member(stki_span object, const char **path, stki_span *child,
                              stki_failure *failure)
{
    const stki_span whole = stki_span_of(*path);
    const stki_span step = {*path, strcspn(*path, ".")};
    size_t taken = 0;
    stki_json_walk walk = stki_json_enter(object, '{');
    while (stki_json_next(&walk)) {
        char room[STKI_JSON_KEY_SIZE];
        stki_span key = stki_line_key(walk.key, room);
        if (stki_span_equals(key, whole) || (taken < whole.size && stki_span_equals(key, step))) {
            *child = walk.value;
            taken = key.size;
        }
    }
    *path += taken + ((*path)[taken] == '.');
    return check_end(&walk, object, failure);
}

static stk_status find_item(stki_span list, const char **path, stki_span *child,
                            stki_failure *failure)
{
    size_t length = strcspn(*path, ".");
    if (length == 0 || strspn(*path, "0123456789") != length) {
        return STK_OK;
    }
    uint64_t wanted = strtoull(*path, NULL, 10);
    *path += length + ((*path)[length] == '.');
    stki_json_walk walk = stki_json_enter(list, '[');
    for (uint64_t at = 0; stki_json_next(&walk); at++) {
        *child = at == wanted ? walk.value : *child;
    }
    return check_end(&walk, list, failure);
}

static stk_status refuse_key(stki_span parent, const char *path, stki_failure *failure)
{
    stki_failure_set(failure, STK_E_DATA, 0, "the JSON has no value \"%.200s\"", path);
    stki_json_walk walk = stki_json_enter(parent, '{');
    for (int listed = 0; listed < MOST_LISTED && stki_json_next(&walk); listed++) {
        char room[STKI_JSON_KEY_SIZE];
        stki_failure_set(failure, STK_E_DATA, 0, "%s%s \"%s\"", failure->cause,
                         listed ? "," : "; the keys there are",
                         stki_excerpt_of(stki_line_key(walk.key, room)).text);
    }
    return STK_END;
}

/* `*text` is the value to which the part of `path` before `rest` leads. */
static stk_status follow(const char *path, const char *rest, stki_span *text, stki_failure *failure)
{
    while (*rest) {
        stki_span child = {0};
        if (rest == path || stki_json_starts(*text, '{')) {
            STKI_TRY(find_member(*text, &rest, &child, failure));
        } else if (stki_json_starts(*text, '[')) {
            STKI_TRY(find_item(*text, &rest, &child, failure));
        }
        if (child.size == 0) {
            return refuse_key(*text, path, failure);
        }
        *text = child;
    }
    return STK_OK;
}

stk_status stki_line_find(stki_span line, const char *path, stki_span *text, stki_failure *failure)
{
    *text = line;
    return follow(path, path, text, failure);
}

/* ---- Finding many ---- */

typedef struct stki_line_member {
    stki_span key;
    stki_span value;
} line_member;

/* The key's slot, or else an empty one. */
static line_member *slot_of(const stki_line_members *members, stki_span key)
{
    size_t at = stki_fingerprint_bytes(0, key.data, key.size) & members->mask;
    while (members->slots[at].key.data && !stki_span_equals(members->slots[at].key, key)) {
        at = (at + 1) & members->mask;
    }
    return &members->slots[at];
}

stk_status stki_line_split(stki_span line, const stki_field_list *fields, stki_line_memory *memory,
                           stki_line_members *members, stki_failure *failure)
{
    *members = (stki_line_members){.line = line};
    if (fields->count < FEWEST_HASHED_FIELDS) {
        return STK_OK;
    }
    /* A field wants its whole key, or that key's first part. */
    while (members->mask < 3 * (size_t)fields->count) {
        members->mask = 2 * members->mask + 1;
    }
    size_t size = (members->mask + 1) * sizeof *members->slots;
    if (!(members->slots = stki_line_memory_take(memory, size, failure))) {
        return STK_E_NOMEM;
    }
    memset(members->slots, 0, size);
    for (int32_t index = 0; index < fields->count; index++) {
        const stki_span whole = stki_span_of(fields->items[index].key);
        const stki_span step = {whole.data, strcspn(whole.data, ".")};
        slot_of(members, whole)->key = whole;
        slot_of(members, step)->key = step;
    }
    stki_json_walk walk = stki_json_enter(line, '{');
    while (stki_json_next(&walk)) {
        char room[STKI_JSON_KEY_SIZE];
        line_member *slot = slot_of(members, stki_line_key(walk.key, room));
        slot->value = slot->key.data ? walk.value : slot->value;
    }
    members->slots = check_end(&walk, line, failure) == STK_OK ? members->slots : NULL;
    return STK_OK;
}

stk_status stki_line_find_among(const stki_line_members *members, const char *path, stki_span *text,
                                stki_failure *failure)
{
    const stki_span keys[] = {stki_span_of(path), {path, strcspn(path, ".")}};
    for (size_t index = 0; members->slots && index < 2; index++) {
        *text = slot_of(members, keys[index])->value;
        if (text->size > 0 && keys[index].size > 0) {
            const char *rest = path + keys[index].size;
            return follow(path, rest + (*rest == '.'), text, failure);
        }
    }
    return stki_line_find(members->line, path, text, failure);
}

/* ---- Decoding ---- */

typedef struct json_item {
    /* As in stki_stored. */
    stk_dtype dtype;
    int64_t integer;
    double real;
} json_item;

static stk_status fail_missing(stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "the value is null, NaN, infinite or beyond 64 bits");
}

static stk_status fail_nested(stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA,
                     "the value is not a string, a number or a flat list of either");
}

/* STK_END if it is not all digits. */
static stk_status read_integer(stki_span text, int64_t *integer, stki_failure *failure)
{
    bool is_negative = *text.data == '-';
    bool overflows = false;
    *integer = 0;
    for (size_t at = is_negative; at < text.size; at++) {
        if (!stki_is_digit(text.data[at])) {
            return STK_END;
        }
        int digit = text.data[at] - '0';
        overflows |= __builtin_mul_overflow(*integer, 10, integer);
        overflows |= __builtin_add_overflow(*integer, is_negative ? -digit : digit, integer);
    }
    return overflows ? fail_missing(failure) : text.size > is_negative ? STK_OK : STK_END;
}

static stk_status read_item(stki_span text, json_item *item, stki_failure *failure)
{
    static const char *const truths[] = {"false", "true", NULL};
    static const char *const absences[] = {"null", "NaN", "Infinity", "-Infinity", NULL};
    *item = (json_item){.dtype = *text.data == '"' ? 0 : STK_I64};
    stk_status status = item->dtype ? read_integer(text, &item->integer, failure) : STK_OK;
    if (status != STK_END) {
        return status;
    }
    if (stki_number_parse(text, STKI_PLAIN_NUMBERS, &item->real)) {
        item->dtype = STK_F64;
        return isfinite(item->real) ? STK_OK : fail_missing(failure);
    }
    item->dtype = STK_BOOL;
    item->integer = stki_span_among(text, truths);
    if (item->integer >= 0) {
        return STK_OK;
    }
    if (stki_span_among(text, absences) >= 0) {
        return fail_missing(failure);
    }
    return *text.data == '[' || *text.data == '{'
               ? fail_nested(failure)
               : stki_fail(failure, STK_E_DATA, "bad JSON: %s is no value",
                           stki_excerpt_of(text).text);
}

/* The integers of a list become reals once it has one. */
static void make_real(void *items, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        int64_t integer;
        memcpy(&integer, (int64_t *)items + at, sizeof integer);
        memcpy((double *)items + at, &(double){(double)integer}, sizeof(double));
    }
}

static stk_status append_item(stki_span text, stki_line_memory *memory, stki_stored *value,
                              void *items, stki_failure *failure)
{
    json_item item;
    STKI_TRY(read_item(text, &item, failure));
    size_t at = (size_t)value->count++;
    if (value->dtype == STK_I64 && item.dtype == STK_F64) {
        make_real(items, at);
    } else if (value->dtype == STK_F64 && item.dtype == STK_I64) {
        item = (json_item){STK_F64, .real = (double)item.integer};
    } else if (at > 0 && value->dtype != item.dtype) {
        return fail_nested(failure);
    }
    value->dtype = item.dtype;
    if (item.dtype == STK_I64) {
        ((int64_t *)items)[at] = item.integer;
    } else if (item.dtype == STK_F64) {
        ((double *)items)[at] = item.real;
    } else if (item.dtype == STK_BOOL) {
        ((uint8_t *)items)[at] = (uint8_t)item.integer;
    } else {
        stki_span *string = (stki_span *)items + at;
        char *room = stki_line_memory_take(memory, text.size, failure);
        string->data = room;
        return room ? stki_json_read_string(text, room, &string->size, failure) : STK_E_NOMEM;
    }
    return STK_OK;
}

stk_status stki_line_decode(stki_span text, stki_line_memory *memory, stki_stored *value,
                            stki_failure *failure)
{
    bool is_list = stki_json_starts(text, '[');
    size_t most = 1;
    for (size_t at = 0; is_list && at < text.size; at++) {
        most += text.data[at] == ',';
    }
    void *items = stki_line_memory_take(memory, most * sizeof(stki_span), failure);
    if (!items) {
        return STK_E_NOMEM;
    }
    *value = (stki_stored){.items = items, .is_list = is_list, .is_utf8 = true};
    if (!is_list) {
        return append_item(text, memory, value, items, failure);
    }
    stki_json_walk walk = stki_json_enter(text, '[');
    while (stki_json_next(&walk)) {
        STKI_TRY(append_item(walk.value, memory, value, items, failure));
    }
    return check_end(&walk, text, failure);
}
