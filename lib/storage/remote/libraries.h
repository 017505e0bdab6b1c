/* libcurl, OpenSSL's hashes and Expat. With what they need they are many times Stoker's size, so
 * they are loaded for the first URL. */
#ifndef STOKER_LIB_STORAGE_REMOTE_LIBRARIES_H
#define STOKER_LIB_STORAGE_REMOTE_LIBRARIES_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <expat.h>
#include <openssl/hmac.h>

#include "lib/base/library.h"

/* These macros only count the arguments, and would hide the members. */
#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt

/* clang-format off */
#define STKI_EACH_CURL_FUNCTION(X) \
    X(curl_global_init) X(curl_version_info) X(curl_slist_append) X(curl_slist_free_all) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_easy_strerror) \
    X(curl_easy_cleanup) X(curl_multi_init) X(curl_multi_setopt) X(curl_multi_add_handle) \
    X(curl_multi_remove_handle) X(curl_multi_socket_action) X(curl_multi_info_read) \
    X(curl_multi_cleanup)
#define STKI_EACH_CRYPTO_FUNCTION(X) X(EVP_sha256) X(EVP_Digest) X(HMAC)
#define STKI_EACH_EXPAT_FUNCTION(X) \
    X(XML_ParserCreate) X(XML_SetUserData) X(XML_SetElementHandler) X(XML_SetCharacterDataHandler) \
    X(XML_SetStartDoctypeDeclHandler) X(XML_Parse) X(XML_StopParser) X(XML_GetErrorCode) \
    X(XML_ParserFree)
/* clang-format on */

typedef struct stki_remote_functions {
    STKI_EACH_CURL_FUNCTION(STKI_LIBRARY_MEMBER)
    STKI_EACH_CRYPTO_FUNCTION(STKI_LIBRARY_MEMBER)
    STKI_EACH_EXPAT_FUNCTION(STKI_LIBRARY_MEMBER)
} stki_remote_functions;

/* To be used once stki_remote_load() has succeeded. */
extern stki_remote_functions stki_remote;

/* Its failure names `path`. */
stk_status stki_remote_load(const char *path, stki_failure *failure);

#endif
