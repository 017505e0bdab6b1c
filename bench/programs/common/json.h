/* Builds one JSON value, and prints it when it is closed. A `key` is NULL for the outermost value
 * and inside an array. A key that is put again gets the new value. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_JSON_H
#define STOKER_BENCH_PROGRAMS_COMMON_JSON_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/wording/json_load.h"
#include "lib/wording/json_values.h"

enum {
    JSON_DEEPEST = 8
};

typedef struct json_writer {
    FILE *stream;
    /* Numbers keep every digit, as settings must. Measurements need only nine. */
    bool is_exact;
    int depth;
    json_t *open[JSON_DEEPEST];
} json_writer;

/* `bracket` is '{' or '['. One that is there already under `key` is added to. */
void json_open(json_writer *json, const char *key, char bracket);
void json_close(json_writer *json);

/* Takes over `value`, which is NULL if there was no memory for it. */
void json_put(json_writer *json, const char *key, json_t *value);
#define json_put_integer(json, key, value) json_put(json, key, json_integer(value))
#define json_put_boolean(json, key, value) json_put(json, key, json_boolean(value))
#define json_put_number(json, key, value) json_put(json, key, stki_json_number(value))
#define json_put_string(json, key, value) json_put(json, key, stki_json_text(value))

/* Adds all members of the object in `text`, which the library gave; NULL if it had no memory. */
void json_put_members(json_writer *json, const char *text);

#endif
