#include "lib/storage/url.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/random.h"

#define MARK "hidden~"

enum {
    TAG_ROOM = sizeof MARK "123456789abc@"
};

typedef struct concealed {
    const struct concealed *next;
    /* Both lie in `texts`. */
    stki_url real;
    stki_url shown;
    char texts[];
} concealed;

/* It only grows, so it needs no lock. */
static const concealed *_Atomic table;

bool stki_url_split(const char *text, stki_url *url)
{
    if (strncmp(text, "http://", strlen("http://")) != 0 &&
        strncmp(text, "https://", strlen("https://")) != 0) {
        return false;
    }
    const char *user = strchr(text, '/') + 2;
    const char *path = user + strcspn(user, "/?");
    const char *at = memrchr(user, '@', (size_t)(path - user));
    const char *host = at ? at + 1 : user;
    const char *query = path + strcspn(path, "?");
    *url = (stki_url){stki_span_between(text, user), stki_span_between(user, host),
                      stki_span_between(host, path), stki_span_between(path, query),
                      stki_span_between(query, query + strlen(query))};
    return true;
}

static bool is_concealed(const stki_url *url)
{
    return strncmp(url->user.data, MARK, strlen(MARK)) == 0;
}

const char *stki_url_conceal(const char *path)
{
    stki_url url;
    if (!stki_url_split(path, &url) || is_concealed(&url) || url.user.size + url.query.size == 0) {
        return path;
    }
    for (const concealed *each = table; each; each = each->next) {
        if (strcmp(each->texts, path) == 0) {
            return each->shown.scheme.data;
        }
    }
    concealed *added = malloc(sizeof *added + 2 * (strlen(path) + 1) + TAG_ROOM);
    if (!added) {
        return NULL;
    }
    /* The tag says nothing about the secrets, and means nothing to another process. */
    uint64_t tag = stki_combine((uint64_t)stki_now_ns(), (uintptr_t)added + (uint64_t)getpid());
    char *shown = stpcpy(added->texts, path) + 1;
    sprintf(shown, "%.*s" MARK "%012" PRIx64 "@%.*s%.*s", STKI_SPAN_ARGUMENTS(url.scheme),
            tag >> 16, STKI_SPAN_ARGUMENTS(url.host), STKI_SPAN_ARGUMENTS(url.path));
    stki_url_split(added->texts, &added->real);
    stki_url_split(shown, &added->shown);
    added->next = table;
    while (!atomic_compare_exchange_weak(&table, &added->next, added)) {
    }
    return shown;
}

stk_status stki_url_reveal(const char *path, stki_url *url, stki_failure *failure)
{
    if (!stki_url_split(path, url) || url->host.size == 0) {
        return stki_fail(failure, STK_E_INVALID, "%s is not a URL with a host", path);
    }
    if (!is_concealed(url)) {
        return STK_OK;
    }
    for (const concealed *each = table; each; each = each->next) {
        if (stki_span_equals(each->shown.user, url->user) &&
            stki_span_equals(each->real.host, url->host) &&
            stki_span_equals(each->real.scheme, url->scheme)) {
            url->user = each->real.user;
            url->query = url->query.size > 0 ? url->query : each->real.query;
            return STK_OK;
        }
    }
    return stki_fail(failure, STK_E_INVALID,
                     "%s was saved without its password or its query; give the whole URL again",
                     path);
}
