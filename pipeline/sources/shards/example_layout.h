/* Which features of a tf.Example are the sample and its label, and how they become fields. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_EXAMPLE_LAYOUT_H
#define STOKER_PIPELINE_SOURCES_SHARDS_EXAMPLE_LAYOUT_H

#include "pipeline/sources/shards/example.h"
#include "pipeline/sources/shards/shards.h"

typedef enum stki_example_content {
    STKI_EXAMPLE_BYTES,
    STKI_EXAMPLE_TEXT,
    STKI_EXAMPLE_ENCODED_IMAGE,
    STKI_EXAMPLE_RAW_IMAGE,
    STKI_EXAMPLE_FLOATS,
    STKI_EXAMPLE_INTEGERS
} stki_example_content;

/* The parts that features can play. */
enum {
    STKI_PART_SAMPLE,
    STKI_PART_LABEL,
    STKI_PART_HEIGHT,
    STKI_PART_WIDTH,
    STKI_PART_DEPTH,
    STKI_PART_COUNT
};

typedef struct stki_example_layout {
    /* The feature that plays each part, or NULL. The last three are for a raw image. */
    const char *names[STKI_PART_COUNT];
    stki_example_content content;
    int64_t channels;
    /* If the sample is bytes that fit its sizes only as wider numbers: the field's type for that.
     */
    const char *wide_type;
} stki_example_layout;

/* Decides from one record and the options; the names go in the arena of `shards`. If it cannot
 * tell, it fails with STK_E_INVALID and a list of the features. */
stk_status stki_example_choose_layout(stki_shards *shards, stki_proto payload,
                                      stki_example_layout *layout, stki_failure *failure);

/* For named fields: observes the values of one record. If it lacks one that no earlier record had,
 * it fails in the same way. */
stk_status stki_example_observe(stki_field_list *fields, stki_proto payload, stki_failure *failure);

/* Finds the feature for each of `names` that is not NULL. One that the record lacks is left zeroed.
 */
stk_status stki_example_find(stki_proto payload, const char *const *names, size_t count,
                             stki_feature *features, stki_failure *failure);

/* The height, width and depth of a raw image of `size` bytes. False if they do not fit that. */
bool stki_example_image_shape(const stki_feature parts[STKI_PART_COUNT], size_t size,
                              int64_t shape[3]);

#endif
