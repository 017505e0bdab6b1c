/* Class maps on disk. A saved one is the line "# stoker classes VERSION COUNT", then a line for
 * each name, in which a backslash, a line feed and a carriage return are written \\, \n and \r. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/grow.h"
#include "pipeline/sources/class_map.h"

#define SIGNATURE "# stoker classes "
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ESCAPED "\\\n\r"
#define ESCAPE_LETTERS "\\nr"

enum {
    VERSION = 1,
    HEADER_ROOM = 64,
    READ_SIZE = 64 * 1024,
    LARGEST_FILE = 1 << 30
};

/* The lines point into the text. */
typedef struct class_file {
    char *text;
    size_t text_capacity;
    char **lines;
    size_t line_count;
    size_t line_capacity;
} class_file;

static stk_status read_text(class_file *file, int descriptor, stki_failure *failure)
{
    for (size_t size = 0; size <= LARGEST_FILE;) {
        if (!STKI_RESERVE(file->text, file->text_capacity, size + READ_SIZE + 1)) {
            return stki_fail_memory(failure);
        }
        ssize_t got = read(descriptor, file->text + size, READ_SIZE);
        if (got == 0) {
            file->text[size] = '\0';
            return STK_OK;
        }
        if (got < 0 && errno != EINTR) {
            return stki_fail_system(failure, errno, "cannot read it");
        }
        if (got > 0 && memchr(file->text + size, 0, (size_t)got)) {
            return stki_fail(failure, STK_E_DATA, "it is binary or UTF-16; save it as UTF-8 text");
        }
        size += got > 0 ? (size_t)got : 0;
    }
    return stki_fail(failure, STK_E_DATA, "it is too large for a class map");
}

/* A line ends with LF, CRLF or CR. */
static stk_status split_lines(class_file *file, char *text, stki_failure *failure)
{
    while (*text) {
        if (!STKI_RESERVE(file->lines, file->line_capacity, file->line_count + 1)) {
            return stki_fail_memory(failure);
        }
        file->lines[file->line_count++] = text;
        char *end = text + strcspn(text, "\r\n");
        text = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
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

static stk_status decode_saved(class_file *file, bool ends_a_line, stki_failure *failure)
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
    if (count != (long long)file->line_count - 1 || !ends_a_line) {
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
    char *text = file->text;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        text += strlen(BYTE_ORDER_MARK);
    }
    bool is_saved = strncmp(text, SIGNATURE, strlen(SIGNATURE)) == 0;
    bool ends_a_line = *text && text[strlen(text) - 1] == '\n';
    STKI_TRY(split_lines(file, text, failure));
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
        STKI_TRY(decode_saved(file, ends_a_line, failure));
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
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    class_file file = {0};
    stk_status status = read_text(&file, descriptor, failure);
    close(descriptor);
    if (status == STK_OK) {
        status = parse(&file, classes, failure);
    }
    free(file.text);
    free(file.lines);
    if (status != STK_OK) {
        int os_error = failure->os_error;
        stki_failure_set(failure, status, 0, "%s: %s", path, failure->cause);
        failure->os_error = os_error;
    }
    return status;
}

static char *put_name(char *out, const char *name)
{
    for (; *name; name++) {
        size_t which = strcspn(ESCAPED, (const char[]){*name, '\0'});
        if (which < strlen(ESCAPED)) {
            *out++ = '\\';
            *out++ = ESCAPE_LETTERS[which];
        } else {
            *out++ = *name;
        }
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
        room += 2 * strlen(stk_classes_name(classes, label)) + 1;
    }
    char *text = malloc(room);
    if (!text) {
        return stki_fail_memory(failure);
    }
    char *end = text + snprintf(text, HEADER_ROOM, SIGNATURE "%d %" PRId64 "\n", VERSION, count);
    for (int64_t label = 0; label < count; label++) {
        end = put_name(end, stk_classes_name(classes, label));
    }
    stk_status status = stki_file_write_atomically(path, text, (size_t)(end - text), failure);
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
