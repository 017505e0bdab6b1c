/* Values inside a JSON document, by paths such as "a.b" and "a.0". */
#ifndef STOKER_PIPELINE_SOURCES_FIELDS_JSON_VALUE_H
#define STOKER_PIPELINE_SOURCES_FIELDS_JSON_VALUE_H

#include "pipeline/sources/fields/convert.h"

/* It starts zeroed, and may be freed after a failure. */
typedef struct stki_json_document {
    struct json_t *root;
    stki_arena arena;
} stki_json_document;

stk_status stki_json_document_parse(stki_json_document *document, stki_span text,
                                    stki_failure *failure);

/* Leaves it zeroed. */
void stki_json_document_free(stki_json_document *document);

/* The value lasts as long as the document. If there is none, the cause lists the keys there are. */
stk_status stki_json_document_find(stki_json_document *document, const char *path,
                                   stki_stored *value, stki_failure *failure);

#endif
