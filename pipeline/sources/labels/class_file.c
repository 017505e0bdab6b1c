/* Class maps on disk. A saved one is the line "# stoker classes VERSION COUNT", then a line for
 * each name, in which a backslash, a line feed and a carriage return are written \\, \n and \r.
 * Any other byte that reading it as text could change is written as in \xe9. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/storage/file.h"
#include "lib/text/reader.h"
#include "pipeline/sources/labels/class_map.h"

#define SIGNATURE "# stoker classes "
#define ESCAPED "\\\n\r"
#define ESCAPE_LETTERS "\\nr"

enum {
    VERSION = 1,
    HEADER_ROOM = 64,
    LONGEST_ESCAPE = 4,
    BYTE_ORDER_MARK = 0xfeff
};

/* The lines point into the text. */
typedef struct class_file {
    stki_text text;
    char **lines;
    size_t line_count;
    size_t line_capacity;
} class_file;

/* Gives each line a terminator in place of its end. */
static stk_status split_lines(class_file *file, stki_failure *failure)
{
    stki_lines lines = stki_lines_of(&file->text);
    for (stki_span line; stki_lines_next(&lines, &line);) {
        if (stki_span_has(line, '\0') || !stki_utf8_is_valid(line)) {
            return stki_fail(failure, STK_E_DATA, "line %" PRId64 " is binary or damaged",
                             lines.number);
        }
        if (!STKI_RESERVE(file->lines, file->line_capacity, file->line_count + 1)) {
            return stki_fail_memory(failure);
        }
        char *name = (char *)line.data;
        name[line.size] = '\0';
        file->lines[file->line_count++] = name;
    }
    return STK_OK;
}

static bool unescape(char *name)
{
    char *out = name;
    for (; *name; name++) {
        if (*name != '\\') {
            *out++ = *name;
            continue;
        }
        name++;
        if (*name == 'x' && isxdigit((uint8_t)name[1]) && isxdigit((uint8_t)name[2])) {
            *out = (char)strtol((const char[]){name[1], name[2], '\0'}, NULL, 16);
            name += 2;
            if (*out++ == '\0') {
                return false;
            }
            continue;
        }
        size_t which = strcspn(ESCAPE_LETTERS, (const char[]){*name, '\0'});
        if (which == strlen(ESCAPE_LETTERS)) {
            return false;
        }
        *out++ = ESCAPED[which];
    }
    *out = '\0';
    return true;
}

static char *trim(char *line)
{
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t')) {
        line[--length] = '\0';
    }
    return line;
}

static stk_status decode_saved(class_file *file, stki_failure *failure)
{
    char *rest;
    long long version = strtoll(file->lines[0] + strlen(SIGNATURE), &rest, 10);
    if (version > VERSION) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "version %lld needs a newer Stoker", version);
    }
    long long count = strtoll(rest, &rest, 10);
    if (version != VERSION || *rest != '\0') {
        return stki_fail(failure, STK_E_DATA, "line 1 is damaged");
    }
    if (count != (long long)file->line_count - 1 || file->text.was_unfinished) {
        return stki_fail(failure, STK_E_DATA, "it does not hold the %lld names that it declares",
                         count);
    }
    for (size_t line = 1; line < file->line_count; line++) {
        if (!unescape(file->lines[line])) {
            return stki_fail(failure, STK_E_DATA, "line %zu has a stray backslash", line + 1);
        }
    }
    return STK_OK;
}

static stk_status parse(class_file *file, stk_classes **classes, stki_failure *failure)
{
    STKI_TRY(split_lines(file, failure));
    bool is_saved =
        file->line_count > 0 && strncmp(file->lines[0], SIGNATURE, strlen(SIGNATURE)) == 0;
    for (size_t line = 0; line < file->line_count && !is_saved; line++) {
        file->lines[line] = trim(file->lines[line]);
    }
    while (file->line_count > 0 && !*file->lines[file->line_count - 1]) {
        file->line_count--;
    }
    if (file->line_count == 0) {
        return stki_fail(failure, STK_E_DATA, "it holds no names");
    }
    if (is_saved) {
        STKI_TRY(decode_saved(file, failure));
    }
    /* To skip a blank line would move every later label. */
    for (size_t line = 0; line < file->line_count; line++) {
        if (!*file->lines[line]) {
            return stki_fail(failure, STK_E_DATA, "line %zu is blank", line + 1);
        }
    }
    stk_status status = stki_classes_new((const char *const *)file->lines + is_saved,
                                         (int64_t)file->line_count - is_saved, classes, failure);
    return status == STK_E_INVALID ? stki_fail(failure, STK_E_DATA, "%s", failure->cause) : status;
}

static stk_status load(const char *path, stk_classes **classes, stki_failure *failure)
{
    if (classes) {
        *classes = NULL;
    }
    if (!path || !classes) {
        return stki_fail(failure, STK_E_INVALID, "`path` or `classes` is NULL");
    }
    class_file file = {0};
    STKI_TRY(stki_text_load(path, STKI_DEFAULT_LINE_LIMIT, &file.text, failure));
    stk_status status = parse(&file, classes, failure);
    stki_text_free(&file.text);
    free(file.lines);
    return status == STK_OK ? STK_OK : stki_fail_at_line(failure, path, 0);
}

static char *put_name(char *out, stki_span name)
{
    while (name.size > 0) {
        int32_t code;
        size_t size = stki_utf8_decode(name, &code);
        size_t which = strcspn(ESCAPED, (const char[]){*name.data, '\0'});
        if (which < strlen(ESCAPED)) {
            *out++ = '\\';
            *out++ = ESCAPE_LETTERS[which];
        } else if (size == 0 || code < ' ' || code == BYTE_ORDER_MARK) {
            out += sprintf(out, "\\x%02x", (uint8_t)*name.data);
            size = 1;
        } else {
            out = mempcpy(out, name.data, size);
        }
        name = stki_span_after(name, size);
    }
    *out++ = '\n';
    return out;
}

static stk_status save(const stk_classes *classes, const char *path, stki_failure *failure)
{
    if (!classes || !path) {
        return stki_fail(failure, STK_E_INVALID, "`classes` or `path` is NULL");
    }
    int64_t count = stk_classes_count(classes);
    size_t room = HEADER_ROOM;
    for (int64_t label = 0; label < count; label++) {
        room += LONGEST_ESCAPE * strlen(stk_classes_name(classes, label)) + 1;
    }
    char *text = malloc(room);
    if (!text) {
        return stki_fail_memory(failure);
    }
    char *end = text + snprintf(text, HEADER_ROOM, SIGNATURE "%d %" PRId64 "\n", VERSION, count);
    for (int64_t label = 0; label < count; label++) {
        end = put_name(end, stki_span_of(stk_classes_name(classes, label)));
    }
    stk_status status = stki_write_file(path, text, (size_t)(end - text), failure);
    free(text);
    return status;
}

stk_status stk_classes_load(const char *path, stk_classes **classes, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(load(path, classes, &failure), &failure, error);
}

stk_status stk_classes_save(const stk_classes *classes, const char *path, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(save(classes, path, &failure), &failure, error);
}
