/* Steps through JSON text without building a tree, and gives each value as its place in the text.
 * A value that is passed over is only checked for closing its strings and brackets. So a large file
 * costs no memory, and the NaN that Python writes harms only those who ask for it. */
#ifndef STOKER_LIB_TEXT_JSON_WALK_H
#define STOKER_LIB_TEXT_JSON_WALK_H

#include "lib/base/error.h"
#include "lib/text/utf8.h"

stki_span stki_json_skip_space(stki_span text);

/* The size of the value that `text` starts with; 0 if there is none, or it may go on past the end.
 */
size_t stki_json_value_size(stki_span text);

static inline bool stki_json_starts(stki_span value, char first)
{
    return value.size > 0 && value.data[0] == first;
}

/* Whether `key`, with its quotes, is `name`. */
bool stki_json_key_is(stki_span key, const char *name);

typedef struct stki_json_walk {
    stki_span rest;
    char closer;
    bool has_started;
    /* Why it ended: the text is not JSON, or not the kind of value that was asked for. */
    bool is_broken;
    /* Of the latest step. An array has no keys. */
    stki_span key;
    stki_span value;
} stki_json_walk;

/* `opener` is '[' or '{'. */
stki_json_walk stki_json_enter(stki_span value, char opener);
bool stki_json_next(stki_json_walk *walk);

/* Sets `values[i]` to the member called `names[i]`, or to an empty span if it is missing or null.
 * `names` ends with NULL. False if `object` is no sound object. */
bool stki_json_members(stki_span object, const char *const *names, stki_span *values);

/* A finite number, which may be in quotes. */
bool stki_json_read_number(stki_span value, double *number);
bool stki_json_read_integer(stki_span value, int64_t *number);

/* Writes a string's content to `room`, which has space for `value.size` bytes. It may hold NUL,
 * and bytes that were not valid UTF-8 stay as they are. */
stk_status stki_json_read_string(stki_span value, char *room, size_t *size, stki_failure *failure);

#endif
