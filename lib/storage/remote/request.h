/* One fetch on its way over HTTP. object.c makes it and ends it, client.c decides when it is tried,
 * and attempt.c tries it. What differs between S3 and plain HTTP is in a protocol. */
#ifndef STOKER_LIB_STORAGE_REMOTE_REQUEST_H
#define STOKER_LIB_STORAGE_REMOTE_REQUEST_H

#include <sys/queue.h>

#include "lib/storage/fetch.h"
#include "lib/storage/local/disk_cache.h"
#include "lib/storage/remote/reply.h"
#include "lib/storage/remote/target.h"
#include "lib/storage/remote/xml.h"

typedef struct stki_protocol {
    /* Adds the URL of a file or, with a query, that of a listing. */
    stk_status (*locate)(const char *path, const char *query, stki_line *url,
                         stki_failure *failure);
    /* libcurl keeps a URL's password from other hosts, but not the headers of a signature. */
    bool follows_redirects;

    /* The rest may be NULL. Only `prepare` may wait; it comes first, on the submitter's thread. */
    stk_status (*prepare)(const char *path, const stki_cancel *cancel, stki_failure *failure);
    /* Fills in all of the target but its URL. */
    stk_status (*sign)(const char *path, stki_target *target, stki_failure *failure);
    /* Whether the bucket has now been moved to this region. */
    bool (*relocate)(const char *path, const char *region);
    /* Adds to a failure what else is known about a refusal. */
    void (*explain)(const char *path, int64_t code, const stki_server_error *error,
                    stki_failure *failure);
} stki_protocol;

enum {
    /* The first, and a second for a straggler. */
    STKI_PARALLEL_ATTEMPTS = 2
};

typedef struct stki_request {
    stki_fetch *fetch;
    const stki_protocol *protocol;
    /* For a listing, whose body is taken whole, up to the fetch's size. */
    const char *query;
    /* Is called once, and frees the request. */
    void (*finish)(struct stki_request *request, stk_status status, const stki_failure *failure);

    /* The attempts fill in the fetch. Its first `done` bytes are there. */
    bool is_accepted;
    int64_t done;

    /* The disk cache, or NULL. With an ETag in `cached`, the server may answer that it still holds,
     * and `take_cached` then says whether the bytes were found. */
    stki_disk_cache *cache;
    stki_cache_key name;
    bool is_whole; /* its size was not known */
    stki_file_info cached;
    stk_status (*take_cached)(struct stki_request *request, stki_failure *failure);

    /* The client's. */
    TAILQ_ENTRY(stki_request) link;
    struct stki_attempt *attempts[STKI_PARALLEL_ATTEMPTS];
    int64_t retry_at_ns;
    int64_t done_at_failure;
    int32_t failures;
    bool is_hedged;
    bool is_relocated;
} stki_request;

#endif
