#include "lib/storage/remote/attempt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/grow.h"

enum {
    RECEIVE_BUFFER = 64 * 1024,
    MOST_REDIRECTS = 5,
    /* Reading this much that is not wanted is cheaper than a new connection. */
    LONGEST_DRAIN = 64 * 1024,
    /* From a server that ignores ranges, each read costs all that comes before it. */
    LONGEST_SKIP = 64 << 20
};

/* ---- Receiving ---- */

static const char *path_of(const stki_attempt *attempt)
{
    return attempt->request->fetch->file.path;
}

static bool has_file_bytes(const stki_attempt *attempt)
{
    return !attempt->request->query && (attempt->reply.code == 200 || attempt->reply.code == 206);
}

static stk_status begin_file(stki_attempt *attempt, stki_failure *failure)
{
    stki_request *request = attempt->request;
    stki_fetch *fetch = request->fetch;
    const stki_file_info info = stki_reply_info(&attempt->reply);
    if (info.size < 0) {
        return stki_fail(failure, STK_E_IO, "cannot read %s: the server does not give its size",
                         path_of(attempt));
    }
    STKI_TRY(request->is_accepted ? stki_file_check_unchanged(&fetch->file, &info, failure)
                                  : stki_fetch_accept(fetch, &info, failure));
    request->is_accepted = true;
    int64_t start = attempt->reply.code == 206 ? attempt->reply.start : 0;
    int64_t skipped = fetch->offset + request->done - start;
    if (start < 0 || skipped < 0 || skipped > LONGEST_SKIP) {
        return stki_fail(failure, STK_E_IO,
                         "cannot read %s: the server does not send the range that is asked for",
                         path_of(attempt));
    }
    attempt->position = start;
    return STK_OK;
}

static bool begin_or_refuse(stki_attempt *attempt)
{
    stki_failure failure;
    if (attempt->position >= 0 || begin_file(attempt, &failure) == STK_OK) {
        return true;
    }
    attempt->refusal = malloc(sizeof failure);
    attempt->lacks_memory = !attempt->refusal;
    if (attempt->refusal) {
        *attempt->refusal = failure;
    }
    return false;
}

/* Two attempts may run at once. They have the same version of the file, so either may add to it. */
static bool take_file_bytes(stki_attempt *attempt, const char *bytes, int64_t size)
{
    stki_request *request = attempt->request;
    stki_fetch *fetch = request->fetch;
    int64_t wanted_from = fetch->offset + request->done;
    int64_t end = fetch->offset + fetch->size;
    int64_t count = stki_min(attempt->position + size, end) - wanted_from;
    if (count > 0) {
        memcpy(fetch->bytes + request->done, bytes + (wanted_from - attempt->position),
               (size_t)count);
        request->done += count;
    }
    attempt->position += size;
    return attempt->position <= end || attempt->position - end <= LONGEST_DRAIN;
}

static bool take_body(stki_attempt *attempt, const char *bytes, size_t size)
{
    size_t limit =
        attempt->reply.code == 200 ? (size_t)attempt->request->fetch->size : STKI_ERROR_BODY_ROOM;
    size_t count = size < limit - attempt->body_size ? size : limit - attempt->body_size;
    if (!STKI_RESERVE(attempt->body, attempt->body_room, attempt->body_size + count + 1)) {
        attempt->lacks_memory = true;
        return false;
    }
    memcpy(attempt->body + attempt->body_size, bytes, count);
    attempt->body_size += count;
    return count == size;
}

static size_t receive_body(char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    stki_attempt *attempt = user;
    attempt->heard_ns = stki_now_ns();
    attempt->request->fetch->traffic.bytes += (int64_t)size;
    bool goes_on = has_file_bytes(attempt)
                       ? begin_or_refuse(attempt) && take_file_bytes(attempt, bytes, (int64_t)size)
                       : take_body(attempt, bytes, size);
    return goes_on ? size : 0;
}

static size_t receive_header(char *line, size_t one, size_t size, void *user)
{
    (void)one;
    stki_attempt *attempt = user;
    /* What follows the body may not change its meaning. */
    if (attempt->position < 0 && !attempt->body) {
        stki_reply_add(&attempt->reply, line, size);
        attempt->answered_ns = attempt->heard_ns = stki_now_ns();
    }
    return size;
}

static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    if (stki_is_metadata_address(&address->addr)) {
        ((stki_attempt *)user)->is_forbidden = true;
        return CURL_SOCKET_BAD;
    }
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* ---- Asking ---- */

/* A range is asked for even where the whole file is wanted, as its answer always has the size. */
static void add_conditions(const stki_request *request, stki_line *headers)
{
    const stki_fetch *fetch = request->fetch;
    int64_t first = fetch->offset + request->done;
    int64_t last = stki_max(stki_add_capped(fetch->offset, fetch->size) - 1, first);
    stki_line_add(headers, "Range: bytes=%" PRId64 "-%" PRId64 "\n", first, last);
    if (*fetch->file.info.etag) {
        stki_line_add(headers, "If-Match: %s\n", fetch->file.info.etag);
    } else if (*request->cached.etag) {
        stki_line_add(headers, "If-None-Match: %s\n", request->cached.etag);
    }
}

static stk_status aim(const stki_request *request, stki_target *target, stki_failure *failure)
{
    const char *path = request->fetch->file.path;
    stki_line_clear(&target->url);
    stki_line_clear(&target->headers);
    *target->ca_bundle = '\0';
    STKI_TRY(request->protocol->locate(path, request->query, &target->url, failure));
    if (request->protocol->sign && !target->url.is_cut) {
        STKI_TRY(request->protocol->sign(path, target, failure));
    }
    if (!request->query) {
        add_conditions(request, &target->headers);
    }
    return target->url.is_cut || target->headers.is_cut
               ? stki_fail_system(failure, ENAMETOOLONG, "cannot read %s", path)
               : STK_OK;
}

static bool list_headers(stki_attempt *attempt, char *lines)
{
    for (char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        *end = '\0';
        struct curl_slist *longer = stki_remote.curl_slist_append(attempt->headers, lines);
        if (!longer) {
            return false;
        }
        attempt->headers = longer;
    }
    return true;
}

#define SET(option, value) (stki_remote.curl_easy_setopt(transfer, (option), (value)) == CURLE_OK)

/* With a folder of certificates too, libcurl would parse the bundle again for each connection. */
static bool set_certificates(CURL *transfer, const char *bundle)
{
    const curl_version_info_data *version = stki_remote.curl_version_info(CURLVERSION_NOW);
    if (*bundle || (version->age >= CURLVERSION_SEVENTH && version->cainfo)) {
        (void)SET(CURLOPT_CAPATH, (const char *)NULL);
    }
    return !*bundle || SET(CURLOPT_CAINFO, bundle);
}

/* The option that takes names is too new for some systems. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static bool allow_redirects(CURL *transfer, const char *url)
{
    bool is_secure = strncmp(url, "https:", strlen("https:")) == 0;
    return SET(CURLOPT_REDIR_PROTOCOLS,
               (long)(CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP))) &&
           SET(CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS) && SET(CURLOPT_FOLLOWLOCATION, 1L);
}
#pragma GCC diagnostic pop

/* HTTP/2 would put all the reads on one connection, and stores limit the rate of each. */
static bool configure(stki_attempt *attempt, const stki_target *target, const char *ca_bundle)
{
    CURL *transfer = attempt->transfer;
    return SET(CURLOPT_URL, target->url.text) && SET(CURLOPT_HTTPHEADER, attempt->headers) &&
           SET(CURLOPT_USERAGENT, "stoker") && SET(CURLOPT_NOSIGNAL, 1L) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER) && SET(CURLOPT_PRIVATE, attempt) &&
           SET(CURLOPT_HEADERFUNCTION, receive_header) && SET(CURLOPT_HEADERDATA, attempt) &&
           SET(CURLOPT_WRITEFUNCTION, receive_body) && SET(CURLOPT_WRITEDATA, attempt) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) && SET(CURLOPT_OPENSOCKETDATA, attempt) &&
           SET(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           set_certificates(transfer, *target->ca_bundle ? target->ca_bundle : ca_bundle) &&
           (!attempt->request->protocol->follows_redirects ||
            allow_redirects(transfer, target->url.text));
}

stk_status stki_attempt_new(stki_request *request, const char *ca_bundle, stki_attempt **attempt,
                            stki_failure *failure)
{
    stki_target target;
    STKI_TRY(aim(request, &target, failure));
    stki_attempt *made = malloc(sizeof *made);
    if (!made) {
        return stki_fail_memory(failure);
    }
    int64_t now_ns = stki_now_ns();
    *made = (stki_attempt){request, stki_remote.curl_easy_init(), .started_ns = now_ns,
                           .heard_ns = now_ns, .position = -1};
    stki_reply_clear(&made->reply);
    if (!made->transfer || !list_headers(made, target.headers.text) ||
        !configure(made, &target, ca_bundle)) {
        stki_attempt_free(made);
        return stki_fail_memory(failure);
    }
    *attempt = made;
    return STK_OK;
}

void stki_attempt_free(stki_attempt *attempt)
{
    stki_remote.curl_easy_cleanup(attempt->transfer);
    stki_remote.curl_slist_free_all(attempt->headers);
    free(attempt->refusal);
    free(attempt->body);
    free(attempt);
}

/* ---- Judging ---- */

/* libcurl's longer messages may quote a URL or a proxy's password. */
static stki_outcome judge_transport(const stki_attempt *attempt, CURLcode result,
                                    stki_failure *failure)
{
    long os_error = 0;
    if (result == CURLE_COULDNT_CONNECT) {
        stki_remote.curl_easy_getinfo(attempt->transfer, CURLINFO_OS_ERRNO, &os_error);
    }
    stki_failure_set(failure, STK_E_IO, (int)os_error, "cannot read %s: %s", path_of(attempt),
                     attempt->is_forbidden ? "it leads to a link-local or metadata address"
                     : result == CURLE_OK  ? "the server sent too few bytes"
                     : result == CURLE_UNSUPPORTED_PROTOCOL
                         ? "the server's answer is not HTTP, or redirects to a weaker protocol"
                         : stki_remote.curl_easy_strerror(result));
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return attempt->is_forbidden ? STKI_FAILED_FOR_GOOD : STKI_UNREACHABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return STKI_FAILED_FOR_GOOD;
    default:
        return STKI_FAILED_FOR_NOW;
    }
}

static stki_outcome judge_refusal(stki_attempt *attempt, stki_failure *failure)
{
    stki_request *request = attempt->request;
    const stki_protocol *protocol = request->protocol;
    const stki_reply *reply = &attempt->reply;
    stki_server_error error;
    stki_xml_read_error(attempt->body, attempt->body_size, &error);
    stki_failure_set(failure, STK_E_IO, 0, "cannot read %s: the server answered %" PRId64 "%s%s",
                     path_of(attempt), reply->code, *error.code ? " " : "",
                     *error.code ? error.code : reply->phrase);
    if (protocol->explain) {
        protocol->explain(path_of(attempt), reply->code, &error, failure);
    }
    /* A bucket that is gone is not one file that is missing. */
    bool is_missing = reply->code == 404 && strcmp(error.code, "NoSuchBucket") != 0;
    failure->os_error = is_missing ? ENOENT : reply->code == 401 || reply->code == 403 ? EACCES : 0;
    if (reply->code == 503 || reply->code == 429) {
        return STKI_THROTTLED;
    }
    if (reply->code == 500 || reply->code == 502 || reply->code == 504 || reply->code == 408 ||
        strcmp(error.code, "RequestTimeout") == 0) {
        return STKI_FAILED_FOR_NOW;
    }
    if ((reply->code == 301 || reply->code == 307 || reply->code == 400) && protocol->relocate &&
        !request->is_relocated && protocol->relocate(path_of(attempt), reply->region)) {
        request->is_relocated = true;
        return STKI_REDIRECTED;
    }
    return STKI_FAILED_FOR_GOOD;
}

static stki_outcome judge_file(stki_attempt *attempt, CURLcode result, stki_failure *failure)
{
    stki_request *request = attempt->request;
    if (attempt->position < 0 && result == CURLE_OK && begin_file(attempt, failure) != STK_OK) {
        return STKI_FAILED_FOR_GOOD;
    }
    return request->is_accepted && request->done == request->fetch->size
               ? STKI_SUCCEEDED
               : judge_transport(attempt, result, failure);
}

static stki_outcome judge_listing(stki_attempt *attempt, CURLcode result, stki_failure *failure)
{
    /* One that is too long is cut, and then does not parse. */
    if (result != CURLE_OK && result != CURLE_WRITE_ERROR) {
        return judge_transport(attempt, result, failure);
    }
    attempt->request->fetch->bytes = (uint8_t *)attempt->body;
    attempt->request->fetch->size = (int64_t)attempt->body_size;
    attempt->body = NULL;
    return STKI_SUCCEEDED;
}

stki_outcome stki_attempt_judge(stki_attempt *attempt, CURLcode result, stki_failure *failure)
{
    stki_request *request = attempt->request;
    int64_t code = attempt->reply.code;
    if (attempt->lacks_memory || result == CURLE_OUT_OF_MEMORY) {
        (void)stki_fail_memory(failure);
        return STKI_FAILED_FOR_GOOD;
    }
    if (attempt->refusal) {
        *failure = *attempt->refusal;
        return STKI_FAILED_FOR_GOOD;
    }
    if (code == 200 && request->query) {
        return judge_listing(attempt, result, failure);
    }
    if (has_file_bytes(attempt) || (code == 416 && !request->query)) {
        return judge_file(attempt, result, failure);
    }
    if (code < 400 && result != CURLE_OK && result != CURLE_WRITE_ERROR) {
        return judge_transport(attempt, result, failure);
    }
    if (code == 412) {
        stki_failure_set(failure, STK_E_IO, 0, "%s has changed since it was opened",
                         path_of(attempt));
        return STKI_FAILED_FOR_GOOD;
    }
    if (code == 304 && *request->cached.etag) {
        stk_status status = request->take_cached(request, failure);
        return status == STK_OK    ? STKI_SUCCEEDED
               : status == STK_END ? STKI_REDIRECTED
                                   : STKI_FAILED_FOR_GOOD;
    }
    return judge_refusal(attempt, failure);
}
