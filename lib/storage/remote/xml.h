/* The two documents that S3 sends: a page of a listing, and an error. */
#ifndef STOKER_LIB_STORAGE_REMOTE_XML_H
#define STOKER_LIB_STORAGE_REMOTE_XML_H

#include "lib/storage/folder.h"

enum {
    STKI_XML_TEXT_ROOM = 4096
};

typedef struct stki_page {
    /* Its keys and prefixes, also those that stand for no entry. */
    int64_t count;
    /* What asks for the next page; empty after the last. */
    char token[STKI_XML_TEXT_ROOM];
} stki_page;

/* Adds what lies directly beneath `prefix`. Anything but a whole page is STK_E_DATA, and then
 * nothing is added. */
stk_status stki_xml_read_page(const void *xml, size_t size, const char *prefix, stki_page *page,
                              stki_listing *listing, stki_failure *failure);

/* Both are printable, and empty if the body does not have them. */
typedef struct stki_server_error {
    char code[64];
    char message[256];
} stki_server_error;

void stki_xml_read_error(const void *xml, size_t size, stki_server_error *error);

#endif
