/* Tells JSON Lines from COCO files, other JSON and ordinary text. */
#include "lib/base/arith.h"
#include "lib/text/encoding.h"
#include "pipeline/sources/jsonl/jsonl.h"

enum {
    /* One of the first so many lines must be sound. */
    TRIED_LINES = 8
};

static bool is_named(const char *path)
{
    const char *name = stki_path_name(path);
    return strcasestr(name, ".jsonl") || strcasestr(name, ".ndjson");
}

static stki_span take_line(stki_span *rest)
{
    const char *feed = memchr(rest->data, '\n', rest->size);
    stki_span line = {rest->data, feed ? (size_t)(feed - rest->data) : rest->size};
    *rest = stki_line_content(stki_span_after(*rest, line.size));
    return line;
}

static bool goes_on(stki_span line)
{
    while (line.size > 0 && strchr(" \t\r", line.data[line.size - 1])) {
        line.size--;
    }
    return line.size > 0 && strchr("[{,", line.data[line.size - 1]);
}

/* The first line must open an object with a key, unless the name speaks for the file. */
static bool has_sound_line(stki_span text, bool is_cut, bool is_named_so)
{
    const char *end = text.data + text.size;
    for (int tried = 0; tried < TRIED_LINES && text.size > 0; tried++) {
        stki_span line = take_line(&text);
        bool has_key = stki_json_starts(line, '{') &&
                       stki_json_starts(stki_json_skip_space(stki_span_after(line, 1)), '"');
        if (tried == 0 && !has_key && !is_named_so) {
            return false;
        }
        stki_failure unheeded;
        if (has_key && ((is_cut && line.data + line.size == end) ||
                        stki_line_check(line, &unheeded) == STK_OK)) {
            return true;
        }
        /* One value goes on over several lines, of which a later one may look whole. */
        if (!is_named_so && goes_on(line)) {
            return false;
        }
    }
    return false;
}

/* With such a name, JSON that will be refused is taken too, since this format says best why. */
bool stki_jsonl_recognise(const char *path, stki_input *first)
{
    stki_span start;
    start.data = (const char *)stki_input_peek(first, &start.size);
    stki_span text = stki_line_content(start);
    bool is_cut = start.size == STKI_INPUT_PEEK_SIZE;
    if (!is_named(path)) {
        return has_sound_line(text, is_cut, false) && !stki_format_coco.recognise(path, first);
    }
    stki_encoding encoding = stki_encoding_detect(start);
    if (encoding.unit > 1) {
        return memchr(start.data, '{',
                      (size_t)stki_min((int64_t)start.size, 2 * (int64_t)encoding.unit));
    }
    stki_span inner = stki_json_skip_space(stki_span_after(text, text.size > 0));
    return text.size == 0 || (stki_json_starts(text, '{') && stki_json_starts(inner, '"')) ||
           (stki_json_starts(text, '[') && stki_json_starts(inner, '{')) ||
           has_sound_line(text, is_cut, true);
}
