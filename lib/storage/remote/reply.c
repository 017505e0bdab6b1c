#include "lib/storage/remote/reply.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/random.h"
#include "lib/base/span.h"

enum {
    /* No header that matters is longer. */
    HEADER_ROOM = 512
};

void stki_reply_clear(stki_reply *reply)
{
    *reply = (stki_reply){-1, -1, -1, -1, .retry_after_seconds = -1};
}

/* Moves `*text` past the digits. Gives -1 if there are none, or too many. */
static int64_t take_number(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    int64_t number = digits > 0 && digits <= 18 ? 0 : -1;
    for (; digits > 0; digits--, ++*text) {
        number = number < 0 ? -1 : 10 * number + (**text - '0');
    }
    return number;
}

static void take_status(stki_reply *reply, const char *line)
{
    stki_reply_clear(reply);
    line += strcspn(line, " ");
    line += strspn(line, " ");
    reply->code = take_number(&line);
    snprintf(reply->phrase, sizeof reply->phrase, "%.*s", (int)sizeof reply->phrase - 1, line);
}

/* "bytes 0-9/100" */
static void take_range(stki_reply *reply, const char *value)
{
    const char *total = strchr(value, '/');
    if (total && strncmp(value, "bytes ", strlen("bytes ")) == 0) {
        value += strlen("bytes ");
        total++;
        reply->start = take_number(&value);
        reply->total = take_number(&total);
    }
}

static void keep_if_short(char *target, size_t room, const char *value)
{
    stpcpy(target, strlen(value) < room ? value : "");
}

static void take_header(stki_reply *reply, const char *name, const char *value)
{
    if (strcmp(name, "content-length") == 0) {
        reply->length = take_number(&value);
    } else if (strcmp(name, "content-range") == 0) {
        take_range(reply, value);
    } else if (strcmp(name, "retry-after") == 0) {
        reply->retry_after_seconds = take_number(&value);
    } else if (strcmp(name, "etag") == 0) {
        reply->etag_hash = stki_combine_text(0, value);
        keep_if_short(reply->etag, sizeof reply->etag, *value == '"' ? value : "");
    } else if (strcmp(name, "last-modified") == 0) {
        reply->modified_hash = stki_combine_text(0, value);
    } else if (strcmp(name, "x-amz-bucket-region") == 0) {
        keep_if_short(reply->region, sizeof reply->region, value);
    }
}

void stki_reply_add(stki_reply *reply, const char *line, size_t size)
{
    char text[HEADER_ROOM] = "";
    while (size > 0 && (unsigned char)line[size - 1] <= ' ') {
        size--;
    }
    /* Parts of it may be shown, or sent back. */
    for (size_t index = 0; index < size && index < sizeof text - 1; index++) {
        text[index] = (char)(line[index] >= ' ' && line[index] <= '~' ? line[index] : ' ');
    }
    char *colon = strchr(text, ':');
    if (strncmp(text, "HTTP/", strlen("HTTP/")) == 0) {
        take_status(reply, text);
    } else if (colon) {
        *colon = '\0';
        for (char *letter = text; letter < colon; letter++) {
            *letter = (char)stki_ascii_lower(*letter);
        }
        take_header(reply, text, colon + 1 + strspn(colon + 1, " "));
    }
}

stki_file_info stki_reply_info(const stki_reply *reply)
{
    stki_file_info info = {.kind = STKI_ENTRY_FILE,
                           .size = reply->code == 200   ? reply->length
                                   : reply->code == 206 ? reply->total
                                                        : stki_max(reply->total, 0)};
    /* An empty file has no range, and a refusal no version. */
    if (info.size != 0) {
        info.modified_ns = (int64_t)(reply->etag_hash ? reply->etag_hash : reply->modified_hash);
        memcpy(info.etag, reply->etag, sizeof info.etag);
    }
    return info;
}
