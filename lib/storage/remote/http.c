/* Files on a web server. */
#include <string.h>

#include "lib/storage/remote/object.h"
#include "lib/storage/storage.h"
#include "lib/storage/url.h"

/* A URL stays as it is written. What none may hold comes from the name of a file in a list. */
static void add_encoded(stki_line *line, stki_span part)
{
    for (const char *at = part.data; at < part.data + part.size; at++) {
        bool is_escape = *at == '%' && strspn(at + 1, "0123456789abcdefABCDEF") >= 2;
        stki_line_encode(line, at, 1, is_escape ? "%" : "!$&'()*+,/:;=?@[]");
    }
}

static stk_status locate(const char *path, const char *query, stki_line *line,
                         stki_failure *failure)
{
    (void)query;
    stki_url url;
    STKI_TRY(stki_url_reveal(path, &url, failure));
    stki_line_add(line, "%.*s%.*s%.*s", STKI_SPAN_ARGUMENTS(url.scheme),
                  STKI_SPAN_ARGUMENTS(url.user), STKI_SPAN_ARGUMENTS(url.host));
    add_encoded(line, url.path);
    add_encoded(line, url.query);
    return STK_OK;
}

static const stki_protocol protocol = {locate, .follows_redirects = true};

static void submit(stki_fetch *fetch)
{
    stki_object_submit(&protocol, fetch);
}

/* A folder cannot be asked for, but the names in a list may be relative to one. */
static stk_status stat_path(const char *path, stki_file_info *info, stki_failure *failure)
{
    stki_url url;
    STKI_TRY(stki_url_reveal(path, &url, failure));
    if (url.query.size == 0 ? url.path.size == 0 || !*stki_path_separator(path)
                            : url.path.size > 1 && url.path.data[url.path.size - 1] == '/') {
        *info = (stki_file_info){.kind = STKI_ENTRY_FOLDER};
        return STK_OK;
    }
    return stki_object_stat(path, info, failure);
}

static stk_status list_folder(const char *path, stki_listing *listing, stki_failure *failure)
{
    (void)listing;
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "cannot list %s: HTTP has no listings; name the files, with a range such as "
                     "{0..9} or in a list",
                     path);
}

#define STORAGE(start)                                                                             \
    {                                                                                              \
        (start), STKI_REMOTE_REQUEST_BYTES, .stat = stat_path, .list = list_folder,                \
                                            .submit = submit                                       \
    }

const stki_storage stki_storage_http = STORAGE("http://");
const stki_storage stki_storage_https = STORAGE("https://");
