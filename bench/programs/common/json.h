/* Writes JSON as it goes. A `key` is NULL for the outermost value and inside an array. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_JSON_H
#define STOKER_BENCH_PROGRAMS_COMMON_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct json_writer {
    FILE *stream;
    int depth;
    bool needs_comma;
} json_writer;

/* `bracket` is one of '{', '[' and then '}', ']'. */
void json_open(json_writer *json, const char *key, char bracket);
void json_close(json_writer *json, char bracket);

void json_integer(json_writer *json, const char *key, int64_t value);
void json_boolean(json_writer *json, const char *key, bool value);
/* NaN and infinity become null. */
void json_number(json_writer *json, const char *key, double value);
/* NULL becomes null. A byte that is not UTF-8 becomes the text \xNN, so the output is always valid.
 */
void json_string(json_writer *json, const char *key, const char *value);

#endif
