/* TFRecord files of tf.Example as samples. An entry's offset is its frame's, and its size the
 * payload's. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_TFRECORD_H
#define STOKER_PIPELINE_SOURCES_SHARDS_TFRECORD_H

#include "pipeline/sources/shards/example_layout.h"
#include "pipeline/sources/shards/tfrecord_frame.h"

typedef struct stki_tfrecord {
    stki_shards shards;
    /* With no named fields. */
    stki_example_layout layout;
    /* The features to look for: the fields' in their order, or those of the layout. */
    const char **names;
    size_t name_count;
    /* The field in whose output a record is read, as it may be a view of that; or STKI_NO_FIELD. */
    int32_t host;
    /* While opening: why the first record gave no layout. */
    stki_failure refusal;
} stki_tfrecord;

/* Indexes the shards, and numbers the labels. */
stk_status stki_tfrecord_index(stki_tfrecord *source, stki_failure *failure);

/* Reads an entry's payload and checksum into `buffer`, and verifies them. */
stk_status stki_tfrecord_read_entry(const stki_shard *shard, const stki_shard_entry *entry,
                                    uint8_t *buffer, const stki_reads *reads,
                                    stki_failure *failure);

#endif
