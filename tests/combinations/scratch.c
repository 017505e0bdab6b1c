#include "tests/combinations/scratch.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arena.h"

static stki_arena arena;
static json_t *values;

void *take(size_t size)
{
    void *memory = stki_arena_zeroed(&arena, 1, size + 1);
    REQUIRE(memory);
    return memory;
}

void *copy_of(const void *data, size_t size)
{
    return size > 0 ? memcpy(take(size), data, size) : take(0);
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *made;
    int size = vasprintf(&made, format, arguments);
    va_end(arguments);
    REQUIRE(size >= 0);
    char *text = copy_of(made, (size_t)size);
    free(made);
    return text;
}

json_t *kept(json_t *value)
{
    values = values ? values : json_array();
    REQUIRE(value && json_array_append_new(values, value) == 0);
    return value;
}

json_t *parsed(const char *text)
{
    char *quoted = text_of("%s", text);
    for (char *quote = quoted; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    json_error_t error;
    json_t *value = json_loads(quoted, 0, &error);
    if (!value) {
        fail_msg("%s in %s", error.text, quoted);
    }
    return kept(value);
}

char *dumped(const json_t *value)
{
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT);
    char *text = take(size + 1);
    json_dumpb(value, text, size, JSON_COMPACT);
    return text;
}

json_t *joined(const json_t *first, json_t *second)
{
    json_t *both = kept(json_copy((json_t *)first));
    REQUIRE((json_is_array(second) ? json_array_extend : json_array_append)(both, second) == 0);
    return both;
}

void clear_scratch(void)
{
    json_decref(values);
    values = NULL;
    stki_arena_free(&arena);
}

void visit_stages(json_t *stages, void (*visit)(json_t *stage, void *user), void *user)
{
    for (size_t index = 0; index < json_array_size(stages); index++) {
        json_t *stage = json_array_get(stages, index);
        visit(stage, user);
        visit_stages(json_object_get(stage, "second"), visit, user);
        for (int64_t part = 0; part < count_of(stage, "datasets"); part++) {
            visit_stages(json_array_get(json_object_get(stage, "datasets"), (size_t)part), visit,
                         user);
        }
    }
}
