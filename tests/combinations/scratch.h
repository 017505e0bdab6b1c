/* Memory and JSON that last for one random pipeline. Nothing here returns NULL. */
#ifndef STOKER_TESTS_COMBINATIONS_SCRATCH_H
#define STOKER_TESTS_COMBINATIONS_SCRATCH_H

#include <string.h>

#include <jansson.h>

#include "tests/support/support.h"

/* Zeroed. */
void *take(size_t size);
void *copy_of(const void *data, size_t size);
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Takes over the reference to `value`, and gives it back. */
json_t *kept(json_t *value);

/* JSON with ' for ". */
json_t *parsed(const char *text);
char *dumped(const json_t *value);

/* A new list: those of `first`, and then `second`, which is a list or one item. */
json_t *joined(const json_t *first, json_t *second);

/* Frees all of the above. */
void clear_scratch(void);

static inline bool is_same(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

/* The parameters of a stage. One that is left out is 0, or "". */
static inline int64_t integer_of(const json_t *stage, const char *key)
{
    return json_integer_value(json_object_get(stage, key));
}

static inline const char *string_of(const json_t *stage, const char *key)
{
    const char *text = json_string_value(json_object_get(stage, key));
    return text ? text : "";
}

static inline double number_at(const json_t *stage, const char *key, int64_t index)
{
    return json_number_value(json_array_get(json_object_get(stage, key), (size_t)index));
}

static inline int64_t count_of(const json_t *stage, const char *key)
{
    return (int64_t)json_array_size(json_object_get(stage, key));
}

static inline bool is_stage(const json_t *stage, const char *name)
{
    return is_same(string_of(stage, "stage"), name);
}

/* Calls `visit` for each stage of a list, and of the pipelines within it. */
void visit_stages(json_t *stages, void (*visit)(json_t *stage, void *user), void *user);

#endif
