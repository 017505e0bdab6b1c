/* Buckets of S3, and of the stores that copy its interface. A prefix up to a slash is a folder. */
#include <errno.h>
#include <string.h>

#include "lib/storage/remote/aws_settings.h"
#include "lib/storage/remote/object.h"
#include "lib/storage/remote/signature.h"
#include "lib/storage/storage.h"

#define PREFIX "s3://"

enum {
    KEYS_IN_PAGE = 1000,
    LARGEST_PAGE = 16 << 20,
    PAGE_ATTEMPTS = 3,
    /* A server may answer with an empty page, but not for ever. */
    MOST_EMPTY_PAGES = 1000
};

typedef struct place {
    char bucket[256];
    /* With room for a slash. */
    char key[PATH_MAX + 1];
} place;

/* ---- Names ---- */

/* "a//b", "./b" and "a/../b" mean what they would on a disk, since lists hold such names. */
static void tidy_key(const char *given, char *key)
{
    char *end = key;
    while (*given) {
        size_t length = strcspn(given, "/");
        if (length == 2 && strncmp(given, "..", 2) == 0) {
            char *slash = memrchr(key, '/', (size_t)(end - key));
            end = slash ? slash : key;
        } else if (length > 1 || (length == 1 && *given != '.')) {
            end = mempcpy(end > key ? stpcpy(end, "/") : end, given, length);
        }
        given += length + (given[length] == '/');
    }
    *end = '\0';
}

static stk_status parse(const char *path, place *where, stki_failure *failure)
{
    const char *bucket = path + strlen(PREFIX);
    size_t length = strspn(bucket, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789.-_");
    if (length == 0 || length >= sizeof where->bucket || *bucket == '.' ||
        (bucket[length] && bucket[length] != '/')) {
        /* What was put in the bucket's place may be a secret. */
        return stki_fail(
            failure, STK_E_INVALID,
            "an S3 path is " PREFIX "BUCKET/KEY, and a bucket's name has only letters, "
            "digits, dots and dashes; credentials and the endpoint go in AWS_* variables");
    }
    if (strlen(bucket + length) >= PATH_MAX) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot read %s", path);
    }
    *(char *)mempcpy(where->bucket, bucket, length) = '\0';
    tidy_key(bucket + length, where->key);
    return STK_OK;
}

/* ---- The protocol ---- */

static stk_status prepare(const char *path, const stki_cancel *cancel, stki_failure *failure)
{
    place where;
    STKI_TRY(parse(path, &where, failure));
    stk_status status = stki_aws_prepare(where.bucket, cancel, failure);
    if (status != STK_OK && status != STK_E_NOMEM) {
        stki_failure_set(failure, status, 0, "cannot read %s: %s", path, failure->cause);
    }
    return status;
}

static stk_status look_up(const char *path, place *where, stki_aws_profile *settings,
                          stki_failure *failure)
{
    STKI_TRY(parse(path, where, failure));
    stki_aws_get(where->bucket, settings);
    return STK_OK;
}

static stk_status locate(const char *path, const char *query, stki_line *url, stki_failure *failure)
{
    place where;
    stki_aws_profile settings;
    STKI_TRY(look_up(path, &where, &settings, failure));
    stki_s3_url(&settings, where.bucket, query ? "" : where.key, query, url);
    return STK_OK;
}

static stk_status sign(const char *path, stki_target *target, stki_failure *failure)
{
    place where;
    stki_aws_profile settings;
    STKI_TRY(look_up(path, &where, &settings, failure));
    stpcpy(target->ca_bundle, settings.ca_bundle);
    return !*settings.keys.key_id || stki_s3_sign(&settings, time(NULL), target)
               ? STK_OK
               : stki_fail(failure, STK_E_IO, "cannot sign the request for %s", path);
}

static bool relocate(const char *path, const char *region)
{
    place where;
    stki_failure unheeded;
    return parse(path, &where, &unheeded) == STK_OK && stki_aws_set_region(where.bucket, region);
}

/* A message may have been cut in the middle of one. */
static bool quotes(const char *message, const char *secret)
{
    return *secret && memmem(message, strlen(message), secret, strnlen(secret, 8));
}

static void explain(const char *path, int64_t code, const stki_server_error *error,
                    stki_failure *failure)
{
    place where;
    stki_aws_profile settings;
    stki_failure unheeded;
    if (look_up(path, &where, &settings, &unheeded) != STK_OK) {
        return;
    }
    const char *message = error->message;
    const stki_aws_keys *keys = &settings.keys;
    if (*message && !quotes(message, keys->key_id) && !quotes(message, keys->secret) &&
        !quotes(message, keys->token) && !strstr(message, "Signature=")) {
        stki_failure_set(failure, STK_E_IO, 0, "%s (%s)", failure->cause, message);
    }
    if ((code == 401 || code == 403) && !*keys->key_id) {
        stki_failure_set(failure, STK_E_IO, 0,
                         "%s; no credentials were found in AWS_ACCESS_KEY_ID or the AWS files",
                         failure->cause);
    }
}

static const stki_protocol protocol = {
    .locate = locate, .prepare = prepare, .sign = sign, .relocate = relocate, .explain = explain};

/* ---- Listing ---- */

static stk_status read_page(const char *path, const char *prefix, int most_keys, stki_page *page,
                            stki_listing *listing, stki_failure *failure)
{
    stki_line query;
    stki_line_clear(&query);
    if (*page->token) {
        stki_line_add(&query, "continuation-token=");
        stki_line_encode(&query, page->token, strlen(page->token), "");
        stki_line_add(&query, "&");
    }
    stki_line_add(&query,
                  "delimiter=%%2F&encoding-type=url&list-type=2&max-keys=%d&prefix=", most_keys);
    stki_line_encode(&query, prefix, strlen(prefix), "");
    /* S3 sends its 200 early, so an error may follow in the body. */
    stk_status status = STK_E_DATA;
    for (int attempt = 0; attempt < PAGE_ATTEMPTS && status == STK_E_DATA; attempt++) {
        stki_fetch *fetch;
        status = stki_object_fetch(path, query.text, LARGEST_PAGE, &fetch, failure);
        if (status == STK_OK) {
            status = stki_xml_read_page(fetch->bytes, (size_t)fetch->size, prefix, page, listing,
                                        failure);
        }
        stki_fetch_free(fetch);
    }
    return status == STK_E_DATA
               ? stki_fail_system(failure, EPROTO, "cannot list %s: %s", path, failure->cause)
               : status;
}

/* With `is_glance`, it only finds out whether anything is there. */
static stk_status read_pages(const char *path, bool is_glance, stki_listing *listing,
                             stki_failure *failure)
{
    place where;
    STKI_TRY(parse(path, &where, failure));
    stpcpy(where.key + strlen(where.key), stki_path_separator(where.key));
    stki_page page = {0};
    /* The token of the latest page whose number is a power of two, which any circle comes back to.
     */
    char marked[sizeof page.token] = "";
    uint64_t pages = 0;
    int64_t count = 0;
    int empty_pages = 0;
    do {
        if (__builtin_popcountll(pages++) == 1) {
            stpcpy(marked, page.token);
        }
        STKI_TRY(read_page(path, where.key, is_glance ? 1 : KEYS_IN_PAGE, &page, listing, failure));
        count += page.count;
        empty_pages = page.count > 0 ? 0 : empty_pages + 1;
        if (*page.token && (strcmp(page.token, marked) == 0 || empty_pages > MOST_EMPTY_PAGES)) {
            return stki_fail(failure, STK_E_IO, "cannot list %s: the server's pages never end",
                             path);
        }
    } while (*page.token && !(is_glance && count > 0));
    return count > 0 || !*where.key ? STK_OK
                                    : stki_fail_system(failure, ENOENT, "cannot open %s", path);
}

/* ---- The storage ---- */

static stk_status list_folder(const char *path, stki_listing *listing, stki_failure *failure)
{
    return read_pages(path, false, listing, failure);
}

static stk_status stat_folder(const char *path, stki_file_info *info, stki_failure *failure)
{
    stki_listing listing = {0};
    stk_status status = read_pages(path, true, &listing, failure);
    stki_listing_free(&listing);
    *info = (stki_file_info){.kind = STKI_ENTRY_FOLDER};
    return status;
}

static stk_status stat_path(const char *path, stki_file_info *info, stki_failure *failure)
{
    place where;
    STKI_TRY(parse(path, &where, failure));
    if (!*where.key || !*stki_path_separator(path)) {
        return stat_folder(path, info, failure);
    }
    stk_status status = stki_object_stat(path, info, failure);
    if (status != STK_E_IO || (failure->os_error != ENOENT && failure->os_error != EACCES)) {
        return status;
    }
    /* A policy for "folder/" and what is in it refuses the name "folder". */
    stki_failure other;
    if (stat_folder(path, info, &other) == STK_OK) {
        return STK_OK;
    }
    if (other.os_error != ENOENT && other.os_error != EACCES) {
        *failure = other;
    }
    return failure->status;
}

static void submit(stki_fetch *fetch)
{
    stki_object_submit(&protocol, fetch);
}

static void refresh(const char *path)
{
    place where;
    stki_failure unheeded;
    if (parse(path, &where, &unheeded) == STK_OK) {
        stki_aws_forget(where.bucket);
    }
}

const stki_storage stki_storage_s3 = {
    .prefix = PREFIX,
    .request_bytes = STKI_REMOTE_REQUEST_BYTES,
    .stat = stat_path,
    .list = list_folder,
    .submit = submit,
    .refresh = refresh,
};
