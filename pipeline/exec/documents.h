/* The documents that a pack takes, one after the other. The task that reads the streams pulls
 * their positions a few runs ahead, and any worker may prepare such a run. If the one that is
 * needed is not ready, that task prepares runs itself, and waits only for those under way. */
#ifndef STOKER_PIPELINE_EXEC_DOCUMENTS_H
#define STOKER_PIPELINE_EXEC_DOCUMENTS_H

#include "pipeline/exec/stream_node.h"

enum {
    STKI_MOST_DOCUMENT_RUNS = 32
};

typedef struct stki_documents {
    stki_stream *input;
    int32_t end_token; /* or negative */
    int32_t group;     /* of the pack, in the statistics */

    /* The present document. `size` counts the end token too, and is 0 if none is taken yet. */
    const int32_t *ids;
    int64_t length;
    int64_t size;
    /* The input's registers, from which it would give the present document, or else the next. */
    int64_t *place;
    stki_bad_samples bad; /* that were passed over, for the next row to report */

    stki_run runs[STKI_MOST_DOCUMENT_RUNS]; /* a ring */
    int32_t oldest;
    int32_t run_count;
    int64_t run_length;
    int64_t run_tokens;
    int64_t tokenless; /* positions in a row */
    bool has_read_all;
    bool has_given_any;
} stki_documents;

/* Lets go of all that was read ahead. The input's registers are set for the new start. */
void stki_documents_start(stki_streams *streams, stki_documents *documents);

/* Makes sure that there is a present document. False at the end, or with `streams->error` set. */
bool stki_documents_peek(stki_streams *streams, stki_documents *documents);

/* Copies a part of the present document. */
void stki_documents_copy(const stki_documents *documents, int64_t offset, int64_t count,
                         int32_t *target);

/* Is done with the present document. */
void stki_documents_pass(stki_documents *documents);

void stki_documents_free(stki_documents *documents);

#endif
