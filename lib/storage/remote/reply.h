/* What the headers of a server's reply say. */
#ifndef STOKER_LIB_STORAGE_REMOTE_REPLY_H
#define STOKER_LIB_STORAGE_REMOTE_REPLY_H

#include "lib/storage/path.h"

enum {
    STKI_REGION_ROOM = 64
};

/* Numbers that are not given are -1, and texts are empty. */
typedef struct stki_reply {
    int64_t code;
    int64_t length; /* of the body */
    int64_t start;  /* of a range */
    int64_t total;  /* the size of the file that it is from */
    int64_t retry_after_seconds;
    /* Hashes of the ETag and of the time of modification, or 0. */
    uint64_t etag_hash;
    uint64_t modified_hash;
    /* Only one that If-Match can take. */
    char etag[STKI_ETAG_ROOM];
    char region[STKI_REGION_ROOM];
    char phrase[48];
} stki_reply;

void stki_reply_clear(stki_reply *reply);

/* Takes one line. A status line starts a new reply, as after a redirect. */
void stki_reply_add(stki_reply *reply, const char *line, size_t size);

/* The file that a reply of 200, 206 or 416 is about. Its size is -1 if that is not said. */
stki_file_info stki_reply_info(const stki_reply *reply);

#endif
