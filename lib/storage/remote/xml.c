#include "lib/storage/remote/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/storage/remote/libraries.h"

/* ---- Elements ---- */

/* Is called at the end of each element, with a path such as "/Error/Code". */
typedef stk_status (*element_fn)(void *user, const char *path, const char *text);

typedef struct xml_walk {
    XML_Parser parser;
    element_fn take;
    void *user;
    stk_status status;
    char path[256];
    size_t length;
    char text[STKI_XML_TEXT_ROOM];
} xml_walk;

static void stop(xml_walk *walk, stk_status status)
{
    walk->status = status;
    stki_remote.XML_StopParser(walk->parser, XML_FALSE);
}

static void start_element(void *user, const char *name, const char **attributes)
{
    (void)attributes;
    xml_walk *walk = user;
    size_t length = strlen(walk->path);
    if (length + 1 + strlen(name) >= sizeof walk->path) {
        stop(walk, STK_E_DATA);
        return;
    }
    stpcpy(stpcpy(walk->path + length, "/"), name);
    walk->length = 0;
}

static void add_text(void *user, const char *text, int size)
{
    xml_walk *walk = user;
    if ((size_t)size >= sizeof walk->text - walk->length) {
        stop(walk, STK_E_DATA);
        return;
    }
    memcpy(walk->text + walk->length, text, (size_t)size);
    walk->length += (size_t)size;
}

static void end_element(void *user, const char *name)
{
    xml_walk *walk = user;
    if (walk->status != STK_OK) {
        return;
    }
    walk->text[walk->length] = '\0';
    stk_status status = walk->take(walk->user, walk->path, walk->text);
    walk->path[strlen(walk->path) - strlen(name) - 1] = '\0';
    walk->length = 0;
    if (status != STK_OK) {
        stop(walk, status);
    }
}

/* S3 sends none, and its entities could expand without end. */
static void refuse_doctype(void *user, const char *name, const char *system_id,
                           const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    stop(user, STK_E_DATA);
}

static stk_status walk_xml(const void *xml, size_t size, element_fn take, void *user)
{
    xml_walk walk = {stki_remote.XML_ParserCreate(NULL), take, .user = user};
    if (!walk.parser) {
        return STK_E_NOMEM;
    }
    stki_remote.XML_SetUserData(walk.parser, &walk);
    stki_remote.XML_SetElementHandler(walk.parser, start_element, end_element);
    stki_remote.XML_SetCharacterDataHandler(walk.parser, add_text);
    stki_remote.XML_SetStartDoctypeDeclHandler(walk.parser, refuse_doctype);
    if (stki_remote.XML_Parse(walk.parser, xml, (int)size, XML_TRUE) != XML_STATUS_OK &&
        walk.status == STK_OK) {
        bool lacks_memory = stki_remote.XML_GetErrorCode(walk.parser) == XML_ERROR_NO_MEMORY;
        walk.status = lacks_memory ? STK_E_NOMEM : STK_E_DATA;
    }
    stki_remote.XML_ParserFree(walk.parser);
    return walk.status;
}

/* ---- Listings ---- */

#define PAGE "/ListBucketResult"

/* Whether the keys are encoded may be said after them. */
typedef struct page_reader {
    stki_page *page;
    stki_arena arena;
    char **keys;
    size_t capacity;
    bool is_page;
    bool is_encoded;
    bool is_truncated;
} page_reader;

static stk_status take_page_element(void *user, const char *path, const char *text)
{
    page_reader *reader = user;
    if (strcmp(path, PAGE "/Contents/Key") == 0 ||
        strcmp(path, PAGE "/CommonPrefixes/Prefix") == 0) {
        char *key = (char *)stki_arena_text(&reader->arena, text);
        if (!key || !STKI_RESERVE(reader->keys, reader->capacity, reader->page->count + 1)) {
            return STK_E_NOMEM;
        }
        reader->keys[reader->page->count++] = key;
    } else if (strcmp(path, PAGE "/NextContinuationToken") == 0) {
        stpcpy(reader->page->token, text);
    }
    reader->is_page |= strcmp(path, PAGE) == 0;
    reader->is_encoded |= strcmp(path, PAGE "/EncodingType") == 0 && strcmp(text, "url") == 0;
    reader->is_truncated |= strcmp(path, PAGE "/IsTruncated") == 0 && strcmp(text, "true") == 0;
    return STK_OK;
}

static bool decode_key(char *key)
{
    char *decoded = key;
    for (; *key; key++) {
        char byte = (char)(*key == '+' ? ' ' : *key);
        if (*key == '%') {
            if (strspn(key + 1, "0123456789abcdefABCDEF") < 2) {
                return false;
            }
            byte = (char)strtol((const char[]){key[1], key[2], '\0'}, NULL, 16);
            key += 2;
        }
        if (!byte) {
            return false;
        }
        *decoded++ = byte;
    }
    *decoded = '\0';
    return true;
}

/* A server that ignored the prefix or the delimiter would silently give another data set. */
static bool check_page(const page_reader *reader, const char *prefix)
{
    for (int64_t index = 0; index < reader->page->count; index++) {
        char *key = reader->keys[index];
        if ((reader->is_encoded && !decode_key(key)) || strncmp(key, prefix, strlen(prefix)) != 0) {
            return false;
        }
        const char *slash = strchr(key + strlen(prefix), '/');
        if (slash && slash[1]) {
            return false;
        }
    }
    return reader->is_page && (!reader->is_truncated || *reader->page->token);
}

static stk_status add_entries(const page_reader *reader, const char *prefix, stki_listing *listing,
                              stki_failure *failure)
{
    for (int64_t index = 0; index < reader->page->count; index++) {
        char *name = reader->keys[index] + strlen(prefix);
        char *end = name + strcspn(name, "/");
        stki_entry_kind kind = *end ? STKI_ENTRY_FOLDER : STKI_ENTRY_FILE;
        *end = '\0';
        /* Consoles make an empty object with the folder's own name. */
        STKI_TRY(*name ? stki_listing_add(listing, name, kind, failure) : STK_OK);
    }
    return STK_OK;
}

stk_status stki_xml_read_page(const void *xml, size_t size, const char *prefix, stki_page *page,
                              stki_listing *listing, stki_failure *failure)
{
    *page = (stki_page){0};
    page_reader reader = {.page = page};
    stk_status status = walk_xml(xml, size, take_page_element, &reader);
    if (status == STK_E_NOMEM) {
        status = stki_fail_memory(failure);
    } else if (status != STK_OK || !check_page(&reader, prefix)) {
        status = stki_fail(failure, STK_E_DATA, "the server's answer is not a listing of it");
    } else {
        status = add_entries(&reader, prefix, listing, failure);
    }
    if (!reader.is_truncated) {
        *page->token = '\0';
    }
    free(reader.keys);
    stki_arena_free(&reader.arena);
    return status;
}

/* ---- Errors ---- */

static void keep_printable(char *target, size_t room, const char *text)
{
    for (; *text && room > 1; text++, room--) {
        *target++ = (char)(*text >= ' ' && *text <= '~' ? *text : ' ');
    }
    *target = '\0';
}

static stk_status take_error_element(void *user, const char *path, const char *text)
{
    stki_server_error *error = user;
    if (strcmp(path, "/Error/Code") == 0) {
        keep_printable(error->code, sizeof error->code, text);
    } else if (strcmp(path, "/Error/Message") == 0) {
        keep_printable(error->message, sizeof error->message, text);
    }
    return STK_OK;
}

void stki_xml_read_error(const void *xml, size_t size, stki_server_error *error)
{
    *error = (stki_server_error){0};
    (void)walk_xml(xml, size, take_error_element, error);
}
