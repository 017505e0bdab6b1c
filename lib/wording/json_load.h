/* Jansson's parser with a limit, for JSON that comes from a file. */
#ifndef STOKER_LIB_WORDING_JSON_LOAD_H
#define STOKER_LIB_WORDING_JSON_LOAD_H

#include <jansson.h>

/* json_loadb(), but it refuses JSON with so many values that its tree would take gigabytes. After a
 * failure to allocate, the text of `error` is empty. `error` may be NULL. */
json_t *stki_json_load(const char *text, size_t size, size_t flags, json_error_t *error);

#endif
