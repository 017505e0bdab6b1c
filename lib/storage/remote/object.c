#include "lib/storage/remote/object.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "lib/base/clock.h"
#include "lib/storage/remote/client.h"
#include "lib/storage/remote/libraries.h"
#include "lib/storage/storage.h"
#include "lib/storage/url.h"

/* ---- The disk cache ---- */

/* Bytes are kept under their file's version, so they cannot go stale. A file that is read whole has
 * not been asked for its version, so that is kept too, and confirmed once in each run. */
typedef struct known_version {
    stki_file_info info;
    int64_t confirmed_ns; /* since 1970 */
} known_version;

static int64_t run_started_ns;

static int64_t wall_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return stki_nanoseconds(now);
}

static void note_start(void)
{
    run_started_ns = wall_clock_ns();
}

static stki_cache_key hash_of(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (stki_cache_key){{hash.low64, hash.high64}};
}

static stki_cache_key key_of_bytes(const stki_request *request)
{
    const stki_fetch *fetch = request->fetch;
    const uint64_t words[] = {
        request->name.words[0],          request->name.words[1],
        (uint64_t)fetch->file.info.size, (uint64_t)fetch->file.info.modified_ns,
        (uint64_t)fetch->offset,         (uint64_t)fetch->size};
    return hash_of(words, sizeof words);
}

static void keep_version(const stki_request *request)
{
    known_version version;
    memset(&version, 0, sizeof version);
    version.info = request->fetch->file.info;
    version.confirmed_ns = wall_clock_ns();
    stki_disk_cache_put(request->cache, request->name, &version, sizeof version);
}

/* Gives STK_END if the server has to send the bytes after all. */
static stk_status take_cached(stki_request *request, stki_failure *failure)
{
    stki_fetch *fetch = request->fetch;
    const stki_file_info info = request->cached;
    request->cached = (stki_file_info){0};
    if (!request->is_accepted) {
        STKI_TRY(stki_fetch_accept(fetch, &info, failure));
        request->is_accepted = true;
    }
    if (fetch->size > 0 &&
        (request->done > 0 || !stki_disk_cache_get(request->cache, key_of_bytes(request),
                                                   fetch->bytes, (size_t)fetch->size))) {
        return STK_END;
    }
    fetch->traffic.disk_cache_hits++;
    return STK_OK;
}

static stk_status name_file(stki_request *request, stki_failure *failure)
{
    stki_line line;
    stki_url url;
    stki_line_clear(&line);
    STKI_TRY(request->protocol->locate(request->fetch->file.path, NULL, &line, failure));
    const char *name = stki_url_split(line.text, &url) ? url.host.data : line.text;
    request->name = hash_of(name, strlen(name));
    return STK_OK;
}

/* Gives STK_END if the server has to be asked. */
static stk_status look_in_cache(stki_request *request, stki_failure *failure)
{
    const stki_file_info *info = &request->fetch->file.info;
    STKI_TRY(name_file(request, failure));
    if (info->size != STKI_UNKNOWN_SIZE) {
        request->cached = *info;
        return take_cached(request, failure);
    }
    request->is_whole = true;
    known_version version;
    if (!stki_disk_cache_get(request->cache, request->name, &version, sizeof version) ||
        version.info.size < 0 || !memchr(version.info.etag, 0, sizeof version.info.etag)) {
        return STK_END;
    }
    request->cached = version.info;
    return version.confirmed_ns > run_started_ns ? take_cached(request, failure) : STK_END;
}

/* ---- Requests ---- */

static void finish(stki_request *request, stk_status status, const stki_failure *failure)
{
    stki_fetch *fetch = request->fetch;
    /* With no version, a change could not be noticed. */
    if (status == STK_OK && request->cache && fetch->file.info.modified_ns != 0) {
        if (request->done > 0) {
            stki_disk_cache_put(request->cache, key_of_bytes(request), fetch->bytes,
                                (size_t)fetch->size);
        }
        if (request->is_whole) {
            keep_version(request);
        }
    }
    free(request);
    stki_fetch_finish(fetch, status, failure);
}

/* Gives STK_END if the server has to be asked. */
static stk_status answer_locally(stki_request *request, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, note_start);
    stki_fetch *fetch = request->fetch;
    const stki_file_info info = fetch->file.info;
    STKI_TRY(stki_cancel_check(fetch->cancel, failure));
    STKI_TRY(stki_remote_load(fetch->file.path, failure));
    if (request->protocol->prepare) {
        STKI_TRY(request->protocol->prepare(fetch->file.path, fetch->cancel, failure));
    }
    if (info.size != STKI_UNKNOWN_SIZE && fetch->offset >= info.size) {
        return stki_fetch_accept(fetch, &info, failure);
    }
    request->cache = !request->query && fetch->size > 0 ? stki_disk_cache_current() : NULL;
    return request->cache ? look_in_cache(request, failure) : STK_END;
}

void stki_object_submit(const stki_protocol *protocol, stki_fetch *fetch)
{
    stki_failure failure;
    stki_request *request = malloc(sizeof *request);
    if (!request) {
        stki_fetch_finish(fetch, stki_fail_memory(&failure), &failure);
        return;
    }
    *request = (stki_request){fetch, protocol, fetch->request, finish, .take_cached = take_cached};
    stk_status status = answer_locally(request, &failure);
    if (status == STK_END && (status = stki_client_submit(request, &failure)) == STK_OK) {
        return;
    }
    free(request);
    stki_fetch_finish(fetch, status, &failure);
}

stk_status stki_object_fetch(const char *path, const char *query, int64_t size, stki_fetch **fetch,
                             stki_failure *failure)
{
    const stki_file file = {stki_storage_of(path), path, path, .info.size = STKI_UNKNOWN_SIZE,
                            .handle = STKI_NO_HANDLE};
    *fetch = stki_fetch_new(&file, 0, size);
    if (!*fetch) {
        return stki_fail_memory(failure);
    }
    (*fetch)->request = (void *)query;
    stki_fetch_now(*fetch, NULL);
    return stki_fetch_status(*fetch, failure);
}

stk_status stki_object_stat(const char *path, stki_file_info *info, stki_failure *failure)
{
    stki_fetch *fetch;
    stk_status status = stki_object_fetch(path, NULL, 0, &fetch, failure);
    if (status == STK_OK) {
        *info = fetch->file.info;
    }
    stki_fetch_free(fetch);
    return status;
}
