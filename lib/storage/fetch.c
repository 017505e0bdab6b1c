#include "lib/storage/fetch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/outage.h"
#include "lib/storage/storage.h"

void stki_traffic_add(stki_traffic *sum, const stki_traffic *part)
{
    sum->requests += part->requests;
    sum->retries += part->retries;
    sum->throttled += part->throttled;
    sum->bytes += part->bytes;
    sum->disk_cache_hits += part->disk_cache_hits;
    sum->answers += part->answers;
    sum->latency_ns += part->latency_ns;
    sum->receiving_ns += part->receiving_ns;
}

stki_fetch *stki_fetch_new(const stki_file *file, int64_t offset, int64_t size)
{
    stki_fetch *fetch = malloc(sizeof *fetch + strlen(file->path) + strlen(file->name) + 2);
    if (fetch) {
        *fetch = (stki_fetch){.file = *file, .offset = offset, .size = size};
        char *path = (char *)(fetch + 1);
        char *name = stpcpy(path, file->path) + 1;
        stpcpy(name, file->name);
        fetch->file.path = path;
        fetch->file.name = name;
    }
    return fetch;
}

void stki_fetch_free(stki_fetch *fetch)
{
    while (fetch) {
        stki_fetch *next = fetch->next;
        free(fetch->bytes);
        free(fetch->cause);
        free(fetch);
        fetch = next;
    }
}

void stki_fetch_submit(stki_fetch *fetch)
{
    fetch->file.storage->submit(fetch);
}

stk_status stki_fetch_accept(stki_fetch *fetch, const stki_file_info *info, stki_failure *failure)
{
    if (fetch->file.info.size == STKI_UNKNOWN_SIZE) {
        fetch->file.info = *info;
        fetch->size = info->size <= fetch->size ? info->size : 0;
    }
    STKI_TRY(stki_file_check_unchanged(&fetch->file, info, failure));
    fetch->size = stki_clamp(info->size - fetch->offset, 0, fetch->size);
    if (fetch->admit && !fetch->admit(fetch)) {
        fetch->size = 0;
    }
    fetch->bytes = malloc((size_t)fetch->size + 1);
    return fetch->bytes ? STK_OK : stki_fail_memory(failure);
}

void stki_fetch_finish(stki_fetch *fetch, stk_status status, const stki_failure *failure)
{
    if (status != STK_OK) {
        fetch->cause = strdup(failure->cause);
        fetch->status = fetch->cause ? status : STK_E_NOMEM;
        fetch->os_error = failure->os_error;
    }
    fetch->on_finished(fetch);
}

stk_status stki_fetch_status(const stki_fetch *fetch, stki_failure *failure)
{
    if (fetch->status != STK_OK) {
        stki_failure_set(failure, fetch->status, 0, "%s",
                         fetch->cause ? fetch->cause : stki_error_no_memory.cause);
        failure->os_error = fetch->os_error;
    }
    return stki_outage_note(fetch->status, failure);
}

typedef struct waiter {
    pthread_mutex_t lock;
    pthread_cond_t wakes;
    int64_t finished;
} waiter;

static void wake_waiter(stki_fetch *fetch)
{
    waiter *owner = fetch->owner;
    pthread_mutex_lock(&owner->lock);
    owner->finished++;
    pthread_cond_signal(&owner->wakes);
    pthread_mutex_unlock(&owner->lock);
}

static _Thread_local stki_traffic *counted;

stki_traffic *stki_fetch_count_into(stki_traffic *sum)
{
    stki_traffic *outer = counted;
    counted = sum;
    return outer;
}

void stki_fetch_now(stki_fetch *first, const stki_cancel *cancel)
{
    waiter self = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    int64_t count = 0;
    for (stki_fetch *fetch = first; fetch; fetch = fetch->next, count++) {
        fetch->cancel = cancel;
        fetch->owner = &self;
        fetch->on_finished = wake_waiter;
        const stki_failure *outage = stki_outage_seen();
        if (outage) {
            stki_fetch_finish(fetch, outage->status, outage);
        } else {
            stki_fetch_submit(fetch);
        }
    }
    pthread_mutex_lock(&self.lock);
    while (self.finished < count) {
        pthread_cond_wait(&self.wakes, &self.lock);
    }
    pthread_mutex_unlock(&self.lock);
    pthread_cond_destroy(&self.wakes);
    pthread_mutex_destroy(&self.lock);
    for (const stki_fetch *fetch = first; counted && fetch; fetch = fetch->next) {
        stki_traffic_add(counted, &fetch->traffic);
    }
}
