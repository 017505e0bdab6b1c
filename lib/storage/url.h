/* The secrets in a URL, which are its user info and its query. They are taken out as early as can
 * be, and wait in a table: "https://me:word@host/a.tar?key" becomes
 * "https://hidden~TAG@host/a.tar". Paths that are made from that one, such as those of the files
 * beside it, get the same secrets. */
#ifndef STOKER_LIB_STORAGE_URL_H
#define STOKER_LIB_STORAGE_URL_H

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/base/span.h"

/* Each part includes its punctuation: "https://", "me:word@", "host:80", "/a.tar" and "?key". */
typedef struct stki_url {
    stki_span scheme;
    stki_span user;
    stki_span host;
    stki_span path;
    stki_span query;
} stki_url;

/* False unless it starts with http:// or https://. */
bool stki_url_split(const char *text, stki_url *url);

/* `path` itself if it has no secrets; else a text that lasts for good, or NULL with no memory. */
const char *stki_url_conceal(const char *path);

/* The parts of a URL with its secrets put back. */
stk_status stki_url_reveal(const char *path, stki_url *url, stki_failure *failure);

#endif
