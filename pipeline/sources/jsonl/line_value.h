/* Values inside one line, by paths such as "a.b" and "a.0". They are those that
 * fields/json_value.h gives, but no tree is built, and only what is asked for is decoded. */
#ifndef STOKER_PIPELINE_SOURCES_JSONL_LINE_VALUE_H
#define STOKER_PIPELINE_SOURCES_JSONL_LINE_VALUE_H

#include "lib/text/json_walk.h"
#include "pipeline/sources/fields/convert.h"

enum {
    STKI_JSON_KEY_SIZE = 1024
};

/* Values lie in the scratch memory of `call`; or if that is NULL, in the arena. */
typedef struct stki_line_memory {
    stk_call *call;
    stki_arena arena;
} stki_line_memory;

void *stki_line_memory_take(stki_line_memory *memory, size_t size, stki_failure *failure);

/* The name that a walk's key stands for, which may lie in `room`. */
stki_span stki_line_key(stki_span key, char room[STKI_JSON_KEY_SIZE]);

/* Fails, saying where, unless the line is one object and nothing else. */
stk_status stki_line_check(stki_span line, stki_failure *failure);

/* Gives the text of the value. If a sound line has none, that is STK_END, and `failure` has
 * STK_E_DATA with the keys there are. Of two equal keys the last counts. */
stk_status stki_line_find(stki_span line, const char *path, stki_span *text, stki_failure *failure);

/* The members of a line that some fields want, so that the line is not walked for each of them. */
typedef struct stki_line_members {
    stki_span line;
    /* A hash table by key; NULL if there are few fields, or the line is broken. */
    struct stki_line_member *slots;
    size_t mask;
} stki_line_members;

stk_status stki_line_split(stki_span line, const stki_field_list *fields, stki_line_memory *memory,
                           stki_line_members *members, stki_failure *failure);

/* stki_line_find() for the key of one of those fields. */
stk_status stki_line_find_among(const stki_line_members *members, const char *path, stki_span *text,
                                stki_failure *failure);

/* Decodes a string, a number or a flat list of either. */
stk_status stki_line_decode(stki_span text, stki_line_memory *memory, stki_stored *value,
                            stki_failure *failure);

#endif
