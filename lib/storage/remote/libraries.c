#include "lib/storage/remote/libraries.h"

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/arith.h"

#define ENTRY(name) STKI_LIBRARY_ENTRY(stki_remote_functions, name)
#define LOAD(each, ...)                                                                            \
    load((const char *const[]){__VA_ARGS__, NULL}, (const stki_library_entry[]){each(ENTRY)},      \
         STKI_COUNT(((const stki_library_entry[]){each(ENTRY)})))

stki_remote_functions stki_remote;
static stki_failure outcome;
static bool is_loaded;

static bool load(const char *const *sonames, const stki_library_entry *entries, size_t count)
{
    void *handle;
    return stki_library_open(sonames, &handle, &outcome) == STK_OK &&
           stki_library_fill(handle, entries, count, &stki_remote, &outcome) == STK_OK;
}

static void load_all(void)
{
    is_loaded = LOAD(STKI_EACH_CURL_FUNCTION, "libcurl.so.4", "libcurl-gnutls.so.4") &&
                LOAD(STKI_EACH_CRYPTO_FUNCTION, "libcrypto.so.3", "libcrypto.so.1.1") &&
                LOAD(STKI_EACH_EXPAT_FUNCTION, "libexpat.so.1");
    if (is_loaded && stki_remote.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        is_loaded = false;
        stki_failure_set(&outcome, STK_E_UNSUPPORTED, 0, "libcurl does not start");
    }
}

stk_status stki_remote_load(const char *path, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_all);
    return is_loaded
               ? STK_OK
               : stki_fail(failure, STK_E_UNSUPPORTED, "cannot read %s: %s", path, outcome.cause);
}
