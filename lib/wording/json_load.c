#include "lib/wording/json_load.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>

/* The three bytes of "{}," become over 200 in a tree, so a limit on the text's size is not enough.
 */
enum {
    MOST_VALUES = 1 << 24,
    MOST_CONTAINERS = 1 << 21
};

static bool is_within_limits(const char *text, size_t size)
{
    size_t commas = 0;
    size_t containers = 0;
    bool is_in_string = false;
    for (size_t at = 0; at < size && commas < MOST_VALUES && containers <= MOST_CONTAINERS; at++) {
        if (is_in_string) {
            is_in_string = text[at] != '"';
            at += text[at] == '\\';
        } else {
            is_in_string = text[at] == '"';
            commas += text[at] == ',';
            containers += text[at] == '[' || text[at] == '{';
        }
    }
    return commas < MOST_VALUES && containers <= MOST_CONTAINERS;
}

json_t *stki_json_load(const char *text, size_t size, size_t flags, json_error_t *error)
{
    json_error_t unheeded;
    error = error ? error : &unheeded;
    if (size > MOST_CONTAINERS && !is_within_limits(text, size)) {
        *error = (json_error_t){.line = 1, .column = 1};
        snprintf(error->text, sizeof error->text, "it has over %d values, or %d lists and objects",
                 MOST_VALUES, MOST_CONTAINERS);
        return NULL;
    }
    errno = 0;
    json_t *root = json_loadb(text, size, flags, error);
    /* Jansson reports some failed allocations as bad syntax. */
    if (!root && errno == ENOMEM) {
        *error = (json_error_t){0};
    }
    return root;
}
