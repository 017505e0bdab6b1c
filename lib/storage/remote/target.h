/* Where a request goes, and what it carries. */
#ifndef STOKER_LIB_STORAGE_REMOTE_TARGET_H
#define STOKER_LIB_STORAGE_REMOTE_TARGET_H

#include <limits.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "lib/base/error.h"

enum {
    STKI_LINE_ROOM = 16384
};

/* Text that is built in pieces. What does not fit sets `is_cut`. */
typedef struct stki_line {
    size_t length;
    bool is_cut;
    char text[STKI_LINE_ROOM];
} stki_line;

void stki_line_clear(stki_line *line);
void stki_line_add(stki_line *line, const char *format, ...) STKI_PRINTF(2, 3);

/* Percent-encodes all but letters, digits, "-._~" and what is in `kept`. */
void stki_line_encode(stki_line *line, const char *text, size_t length, const char *kept);

typedef struct stki_target {
    stki_line url;
    /* Each ends with a newline. */
    stki_line headers;
    /* Empty for the usual certificates. */
    char ca_bundle[PATH_MAX];
} stki_target;

/* Whether clouds keep a machine's credentials at such an address. None is ever connected to. */
bool stki_is_metadata_address(const struct sockaddr *address);

#endif
