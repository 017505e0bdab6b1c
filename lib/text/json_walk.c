#include "lib/text/json_walk.h"

#include <math.h>
#include <string.h>

#include "lib/text/number.h"

enum {
    SPACE = 1,
    /* A quote or a bracket. */
    STRUCTURE = 2,
    SEPARATOR = 4
};

static const uint8_t kinds[UINT8_MAX + 1] = {
    [' '] = SPACE,     ['\t'] = SPACE,    ['\r'] = SPACE,    ['\n'] = SPACE,
    ['"'] = STRUCTURE, ['['] = STRUCTURE, [']'] = STRUCTURE, ['{'] = STRUCTURE,
    ['}'] = STRUCTURE, [','] = SEPARATOR, [':'] = SEPARATOR,
};

static int kind_at(stki_span text, size_t at)
{
    return kinds[(uint8_t)text.data[at]];
}

stki_span stki_json_skip_space(stki_span text)
{
    size_t at = 0;
    while (at < text.size && kind_at(text, at) == SPACE) {
        at++;
    }
    return stki_span_after(text, at);
}

/* The place of the quote that closes the one at `at`; the text's size if there is none. */
static size_t string_end(stki_span text, size_t at)
{
    for (;;) {
        const char *quote = memchr(text.data + at + 1, '"', text.size - at - 1);
        if (!quote) {
            return text.size;
        }
        at = (size_t)(quote - text.data);
        /* The opening quote ends this search at the latest. */
        size_t backslashes = 0;
        while (text.data[at - 1 - backslashes] == '\\') {
            backslashes++;
        }
        if (backslashes % 2 == 0) {
            return at;
        }
    }
}

size_t stki_json_value_size(stki_span text)
{
    size_t at = 0;
    if (text.size == 0 || kind_at(text, 0) != STRUCTURE) {
        while (at < text.size && !kind_at(text, at)) {
            at++;
        }
        return at < text.size ? at : 0;
    }
    for (int64_t depth = 0;; at++) {
        while (at < text.size && kind_at(text, at) != STRUCTURE) {
            at++;
        }
        if (at < text.size && text.data[at] == '"') {
            at = string_end(text, at);
        } else if (at < text.size) {
            depth += text.data[at] == '[' || text.data[at] == '{' ? 1 : -1;
        }
        if (at >= text.size || depth <= 0) {
            return at < text.size && depth == 0 ? at + 1 : 0;
        }
    }
}

bool stki_json_key_is(stki_span key, const char *name)
{
    return key.size == strlen(name) + 2 && memcmp(key.data + 1, name, key.size - 2) == 0;
}

static bool take_mark(stki_span *rest, char mark)
{
    *rest = stki_json_skip_space(*rest);
    bool is_there = stki_json_starts(*rest, mark);
    *rest = stki_span_after(*rest, is_there);
    return is_there;
}

static bool take_value(stki_span *rest, stki_span *value)
{
    *rest = stki_json_skip_space(*rest);
    *value = (stki_span){rest->data, stki_json_value_size(*rest)};
    *rest = stki_span_after(*rest, value->size);
    return value->size > 0;
}

stki_json_walk stki_json_enter(stki_span value, char opener)
{
    stki_json_walk walk = {.rest = value, .closer = opener == '[' ? ']' : '}'};
    walk.is_broken = value.size == 0 || !take_mark(&walk.rest, opener);
    return walk;
}

bool stki_json_next(stki_json_walk *walk)
{
    stki_span *rest = &walk->rest;
    if (walk->is_broken || take_mark(rest, walk->closer)) {
        return false;
    }
    bool is_sound = !walk->has_started || take_mark(rest, ',');
    if (is_sound && walk->closer == '}') {
        is_sound = take_value(rest, &walk->key) && stki_json_starts(walk->key, '"') &&
                   take_mark(rest, ':');
    }
    walk->has_started = true;
    walk->is_broken = !is_sound || !take_value(rest, &walk->value);
    return !walk->is_broken;
}

bool stki_json_members(stki_span object, const char *const *names, stki_span *values)
{
    for (size_t index = 0; names[index]; index++) {
        values[index] = (stki_span){"", 0};
    }
    stki_json_walk walk = stki_json_enter(object, '{');
    while (stki_json_next(&walk)) {
        for (size_t index = 0; names[index]; index++) {
            if (walk.key.data[1] == names[index][0] && stki_json_key_is(walk.key, names[index]) &&
                !stki_span_is(walk.value, "null")) {
                values[index] = walk.value;
            }
        }
    }
    return !walk.is_broken;
}

static stki_span without_quotes(stki_span value)
{
    return stki_json_starts(value, '"') ? (stki_span){value.data + 1, value.size - 2} : value;
}

bool stki_json_read_number(stki_span value, double *number)
{
    return stki_number_parse(without_quotes(value), STKI_PLAIN_NUMBERS, number) &&
           isfinite(*number);
}

bool stki_json_read_integer(stki_span value, int64_t *number)
{
    double real;
    bool is_whole = stki_json_read_number(value, &real) && stki_number_is_whole(real);
    *number = is_whole ? (int64_t)real : 0;
    return is_whole;
}
