/* What a server sends: the page of a listing, an error, and headers. */
#include <stdlib.h>
#include <string.h>

#include "lib/storage/remote/libraries.h"
#include "lib/storage/remote/reply.h"
#include "lib/storage/remote/xml.h"
#include "tests/fuzz/fuzz.h"

static void read_page(const uint8_t *data, size_t size)
{
    stki_failure failure;
    stki_page page;
    stki_listing listing = {0};
    if (stki_xml_read_page(data, size, "p/", &page, &listing, &failure) != STK_OK &&
        listing.count > 0) {
        abort();
    }
    for (size_t index = 0; index < listing.count; index++) {
        const char *name = listing.entries[index].name;
        if (!*name || *name == '.' || strchr(name, '/')) {
            abort();
        }
    }
    stki_listing_free(&listing);
}

static void read_headers(const char *text, size_t size)
{
    stki_reply reply;
    stki_reply_clear(&reply);
    for (const char *end; (end = memchr(text, '\n', size));
         size -= end + 1 - text, text = end + 1) {
        stki_reply_add(&reply, text, (size_t)(end + 1 - text));
    }
    const stki_file_info info = stki_reply_info(&reply);
    if (info.size < -1 || strpbrk(info.etag, "\r\n")) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stki_failure failure;
    stki_server_error error;
    if (stki_remote_load("nothing", &failure) != STK_OK) {
        abort();
    }
    read_page(data, size);
    stki_xml_read_error(data, size, &error);
    read_headers((const char *)data, size);
    return 0;
}
