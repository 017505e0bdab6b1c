/* Reads a JSON object of long arrays, and holds only one of their elements at a time. */
#ifndef STOKER_PIPELINE_SOURCES_COCO_JSON_STREAM_H
#define STOKER_PIPELINE_SOURCES_COCO_JSON_STREAM_H

#include "lib/storage/input.h"
#include "lib/text/utf8.h"

typedef struct stki_json_array {
    const char *key;
    /* `offset` is the element's place in the input. */
    stk_status (*visit)(void *user, stki_span element, int64_t offset, stki_failure *failure);
} stki_json_array;

/* Visits the elements of `arrays`, which ends with a zeroed one, and passes over the other members.
 * A value of more than `max_bytes` is refused. Bad data is named by the file and the offset. */
stk_status stki_json_stream(stki_input *input, int64_t max_bytes, const stki_json_array *arrays,
                            void *user, stki_failure *failure);

#endif
