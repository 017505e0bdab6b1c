/* JSON values for what Jansson alone would refuse. Each is NULL only with no memory. */
#ifndef STOKER_LIB_WORDING_JSON_VALUES_H
#define STOKER_LIB_WORDING_JSON_VALUES_H

#include <jansson.h>

#define STKI_JSON_FORMAT JSON_REAL_PRECISION(9)

/* NaN and infinity become null, and a whole number has no point. */
json_t *stki_json_number(double value);

/* NULL becomes null. A byte that is not UTF-8, as in a file's name, becomes the text \xNN. */
json_t *stki_json_text(const char *text);

#endif
