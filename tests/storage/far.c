#include "tests/storage/far.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lib/base/arith.h"
#include "lib/storage/storage.h"

#define PREFIX "far://"

enum {
    REQUEST_BYTES = 64 * 1024,
    NS_PER_MS = 1000 * 1000
};

far_state far;

void far_reset(int64_t latency_ms)
{
    far.latency_ms = latency_ms;
    far.failing = NULL;
    far.requests = far.bytes = far.most_in_flight = far.waited_for = 0;
}

const char *far_path(const char *local)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, PREFIX "%s", local);
    return path;
}

static const char *local_path(const char *path)
{
    return path + strlen(PREFIX);
}

static stk_status stat_path(const char *path, stki_file_info *info, stki_failure *failure)
{
    return stki_stat(local_path(path), info, failure);
}

static stk_status list_folder(const char *path, stki_listing *listing, stki_failure *failure)
{
    return stki_storage_of("")->list(local_path(path), listing, failure);
}

static bool is_failing(const char *path)
{
    const char *end = far.failing;
    return end && strlen(path) >= strlen(end) && !strcmp(path + strlen(path) - strlen(end), end);
}

static void really_sleep(int64_t nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

static stk_status serve(stki_fetch *fetch, stki_failure *failure)
{
    for (int64_t left_ms = far.latency_ms; left_ms > 0; left_ms -= STKI_CANCEL_POLL_MS) {
        STKI_TRY(stki_cancel_check(fetch->cancel, failure));
        (far.sleep ? far.sleep : really_sleep)(NS_PER_MS * stki_min(left_ms, STKI_CANCEL_POLL_MS));
    }
    if (is_failing(fetch->file.path)) {
        return stki_fail_system(failure, ECONNRESET, "cannot read %s", fetch->file.name);
    }
    stki_file file;
    STKI_TRY(stki_file_open(&file, local_path(fetch->file.path), fetch->file.name, NULL, failure));
    stk_status status = stki_fetch_accept(fetch, &file.info, failure);
    if (status == STK_OK) {
        status = stki_file_read(&file, fetch->bytes, fetch->size, fetch->offset, NULL, failure);
        far.bytes += fetch->size;
    }
    stki_file_close(&file);
    return status;
}

static void *answer(void *fetch)
{
    stki_failure failure;
    stk_status status = serve(fetch, &failure);
    far.in_flight--;
    stki_fetch_finish(fetch, status, &failure);
    return NULL;
}

static void submit(stki_fetch *fetch)
{
    far.requests++;
    far.waited_for += !fetch->admit;
    long long now = ++far.in_flight;
    for (long long most = far.most_in_flight;
         most < now && !atomic_compare_exchange_weak(&far.most_in_flight, &most, now);) {
    }
    /* glibc's pthread_detach() may touch the freed stack of a thread that ends just then. */
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    if (far.latency_ms == 0 || pthread_create(&thread, &detached, answer, fetch) != 0) {
        answer(fetch);
    }
    pthread_attr_destroy(&detached);
}

static const stki_storage far_storage = {
    .prefix = PREFIX,
    .request_bytes = REQUEST_BYTES,
    .stat = stat_path,
    .list = list_folder,
    .submit = submit,
};

/* The linker takes this list in place of the library's. */
extern const stki_storage stki_storage_local;
const stki_storage *const stki_storages[] = {&stki_storage_local, &far_storage, NULL};
