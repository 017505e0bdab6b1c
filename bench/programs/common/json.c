#include "bench/programs/common/json.h"

#include <inttypes.h>
#include <math.h>

#include "bench/programs/common/terminal.h"

static void put_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        int length = cli_printable_length(text);
        if (byte == '"' || byte == '\\') {
            fprintf(stream, "\\%c", byte);
        } else if (length > 0) {
            fwrite(text, 1, (size_t)length, stream);
        } else {
            fprintf(stream, byte < 0x80 ? "\\u%04x" : "\\\\x%02x", byte);
        }
        text += length > 0 ? length : 1;
    }
    fputc('"', stream);
}

static void begin_value(json_writer *json, const char *key)
{
    if (json->needs_comma) {
        fputs(", ", json->stream);
    }
    json->needs_comma = true;
    if (key) {
        put_string(json->stream, key);
        fputs(": ", json->stream);
    }
}

void json_open(json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc(bracket, json->stream);
    json->needs_comma = false;
    json->depth++;
}

void json_close(json_writer *json, char bracket)
{
    fputc(bracket, json->stream);
    json->needs_comma = true;
    if (--json->depth == 0) {
        fputc('\n', json->stream);
    }
}

void json_integer(json_writer *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_boolean(json_writer *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}

void json_number(json_writer *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value)) {
        fprintf(json->stream, "%.9g", value);
    } else {
        fputs("null", json->stream);
    }
}

void json_string(json_writer *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value) {
        put_string(json->stream, value);
    } else {
        fputs("null", json->stream);
    }
}
