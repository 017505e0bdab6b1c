/* What S3 and HTTP do alike: reading a file, by way of the disk cache if there is one. */
#ifndef STOKER_LIB_STORAGE_REMOTE_OBJECT_H
#define STOKER_LIB_STORAGE_REMOTE_OBJECT_H

#include "lib/storage/remote/request.h"

enum {
    /* Reads overlap, so a gap is worth less than the bytes that could come in one's latency. */
    STKI_REMOTE_REQUEST_BYTES = 64 * 1024
};

/* A storage's `submit`. If the fetch's `request` is set, that is the query of a listing. */
void stki_object_submit(const stki_protocol *protocol, stki_fetch *fetch);

/* Waits for up to `size` bytes of a listing or, with no query, of a whole file. Free `*fetch`,
 * also after a failure. */
stk_status stki_object_fetch(const char *path, const char *query, int64_t size, stki_fetch **fetch,
                             stki_failure *failure);

/* It asks for one byte, as a refused HEAD gives no reason and a signed URL allows only GET. */
stk_status stki_object_stat(const char *path, stki_file_info *info, stki_failure *failure);

#endif
