/* tf.train.Example: a map from names to lists of byte strings, floats or integers. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_EXAMPLE_H
#define STOKER_PIPELINE_SOURCES_SHARDS_EXAMPLE_H

#include "pipeline/sources/common/protobuf.h"
#include "pipeline/sources/fields/convert.h"

/* The numbers are those of the lists in a Feature message. */
typedef enum stki_feature_type {
    STKI_FEATURE_EMPTY = 0,
    STKI_FEATURE_BYTES = 1,
    STKI_FEATURE_FLOATS = 2,
    STKI_FEATURE_INTEGERS = 3
} stki_feature_type;

typedef struct stki_feature {
    stki_proto name;
    stki_feature_type type;
    stki_proto list;
} stki_feature;

/* Start with {payload}. */
typedef struct stki_example {
    stki_proto message;
    stki_proto features;
} stki_example;

/* Gives the next feature, or STK_END. */
stk_status stki_example_next(stki_example *example, stki_feature *feature, stki_failure *failure);

/* Reads one entry of the map. False if it is malformed. */
bool stki_feature_parse(stki_proto entry, stki_feature *feature);

bool stki_feature_is_named(const stki_feature *feature, const char *name);

/* Returns how many values there are, or -1 if the list is malformed, and stores the first `room` of
 * them as stki_span, float or int64_t. */
int64_t stki_feature_values(const stki_feature *feature, void *values, int64_t room);

/* A feature as a stored value, which points into it. */
typedef struct stki_feature_value {
    stki_stored stored;
    union {
        stki_span string;
        float real;
        int64_t integer;
    } only;
} stki_feature_value;

/* A list of several needs memory: then it gives STK_END, and stki_feature_fill() does the rest with
 * room for `stored.count` items of stki_feature_item_size(). */
stk_status stki_feature_open(const stki_feature *feature, stki_feature_value *value,
                             stki_failure *failure);
size_t stki_feature_item_size(const stki_feature *feature);
void stki_feature_fill(const stki_feature *feature, stki_feature_value *value, void *room);

/* Both steps, with room from `arena`. */
stk_status stki_feature_load(const stki_feature *feature, stki_arena *arena,
                             stki_feature_value *value, stki_failure *failure);

/* Spells out a feature that is one whole number or one name. */
stk_status stki_feature_label(const stki_feature *feature, char label[STKI_NAMES_SIZE],
                              stki_failure *failure);

/* "bytes", "float", "int64" or "empty". */
const char *stki_feature_type_name(stki_feature_type type);

#endif
