/* One read that a storage completes later, on a thread of its own.
 *
 * A storage's `submit` gets the fetch. Once it knows the file's size, it calls stki_fetch_accept(),
 * and puts `size` bytes from `offset` into `bytes`. In any case it then calls stki_fetch_finish(),
 * once, and soon after `cancel` is set. It may do all of that before `submit` returns. */
#ifndef STOKER_LIB_STORAGE_FETCH_H
#define STOKER_LIB_STORAGE_FETCH_H

#include "lib/storage/file.h"

enum {
    STKI_UNKNOWN_SIZE = -1
};

/* What fetching cost, as far as a storage counts it. */
typedef struct stki_traffic {
    int64_t requests;
    int64_t retries;   /* those of them that repeated another */
    int64_t throttled; /* those that the server turned away as too many */
    int64_t bytes;
    int64_t disk_cache_hits;
    /* The requests that succeeded, and their time before and after the first byte. */
    int64_t answers;
    int64_t latency_ns;
    int64_t receiving_ns;
} stki_traffic;

void stki_traffic_add(stki_traffic *sum, const stki_traffic *part);

typedef struct stki_fetch {
    /* With STKI_UNKNOWN_SIZE in its `info`, the whole file is wanted if it has at most `size`. */
    stki_file file;
    int64_t offset;
    int64_t size;
    uint8_t *bytes;
    const stki_cancel *cancel;
    /* For the storage's own use. */
    void *request;

    /* Whoever submits it sets these. Both functions run on the storage's thread. `admit` may be
     * NULL, and else says whether there is memory for `size` bytes; if not, none are read. */
    void *owner;
    bool (*admit)(struct stki_fetch *fetch);
    void (*on_finished)(struct stki_fetch *fetch);
    struct stki_fetch *next;

    stk_status status;
    int32_t os_error;
    char *cause;
    stki_traffic traffic;
} stki_fetch;

/* ---- For a storage ---- */

/* Fails if the file has changed. It may lower `size`, also to 0. */
stk_status stki_fetch_accept(stki_fetch *fetch, const stki_file_info *info, stki_failure *failure);

/* `failure` is looked at unless `status` is STK_OK. The fetch may be gone when this returns. */
void stki_fetch_finish(stki_fetch *fetch, stk_status status, const stki_failure *failure);

/* ---- For those who read ---- */

/* It has its own copy of the file. NULL with no memory. */
stki_fetch *stki_fetch_new(const stki_file *file, int64_t offset, int64_t size);

/* Frees it and those that follow it, none of which may be under way. NULL is fine. */
void stki_fetch_free(stki_fetch *fetch);

void stki_fetch_submit(stki_fetch *fetch);

/* Submits it and those that follow it, and waits until all have finished. NULL is fine. */
void stki_fetch_now(stki_fetch *first, const stki_cancel *cancel);

/* Has the calling thread add to `sum` what its stki_fetch_now() calls cost; NULL stops that. Gives
 * the sum that it replaces. */
stki_traffic *stki_fetch_count_into(stki_traffic *sum);

/* How a finished one went. */
stk_status stki_fetch_status(const stki_fetch *fetch, stki_failure *failure);

#endif
