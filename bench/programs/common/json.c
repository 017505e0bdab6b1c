#include "bench/programs/common/json.h"

#include "bench/programs/common/terminal.h"

void json_put(json_writer *json, const char *key, json_t *value)
{
    json_t *outer = json->open[json->depth - 1];
    int failed = key ? json_object_set_new(outer, key, value) : json_array_append_new(outer, value);
    cli_need(failed ? NULL : outer);
}

void json_put_members(json_writer *json, const char *text)
{
    json_t *members = json_loads(text, 0, NULL);
    cli_need(json_object_update(json->open[json->depth - 1], members) ? NULL : members);
    json_decref(members);
}

void json_open(json_writer *json, const char *key, char bracket)
{
    json_t *inner = key ? json_object_get(json->open[json->depth - 1], key) : NULL;
    if (!inner) {
        inner = cli_need(bracket == '{' ? json_object() : json_array());
        if (json->depth > 0) {
            json_put(json, key, inner);
        }
    }
    json->open[json->depth++] = inner;
}

void json_close(json_writer *json)
{
    if (--json->depth == 0) {
        json_dumpf(json->open[0], json->stream, json->is_exact ? 0 : STKI_JSON_FORMAT);
        fputc('\n', json->stream);
        json_decref(json->open[0]);
    }
}
