/* The nodes behind stream.h. */
#ifndef STOKER_PIPELINE_EXEC_STREAM_NODE_H
#define STOKER_PIPELINE_EXEC_STREAM_NODE_H

#include "pipeline/exec/stream.h"

/* Every node has this many registers of its own, followed by those of its inputs. The first is a
 * count; a source keeps its place in the other two. */
enum {
    STKI_OWN_REGISTERS = 3
};

typedef struct stki_stream {
    const stki_order *order;
    struct stki_stream *input;
    struct stki_stream *second;
    int64_t *registers;
    int32_t register_count; /* with its inputs' */
    uint64_t pass;
    bool has_ended;

    /* Of a source. */
    void *reader;
    bool is_open;
    /* Of a source that has `go_to`: the positions of its order that this rank reads. */
    int64_t part_start;
    int64_t part_length;

    /* Of a shard: the source beneath it that reads only this rank's part, or NULL. */
    const struct stki_stream *divided;

    /* Of a window. Its input runs ahead on registers of its own, and the window's list shows them
     * as they were when the window began. */
    stki_packet **window;
    size_t window_capacity;
    int64_t window_length;
    bool is_loaded;
    stki_permutation *permutation;

    /* Of a pack. Its input runs ahead in the same way. */
    struct stki_packer *packer;
} stki_stream;

/* These give NULL at the end, or on an error, which they leave in `streams->error`. */
stki_packet *stki_stream_read_source(stki_streams *streams, stki_stream *stream);
stki_packet *stki_stream_read_indexed(stki_streams *streams, stki_stream *stream);
stki_packet *stki_stream_new_packet(stki_streams *streams);

void stki_stream_close_source(stki_stream *stream);
void stki_streams_recycle(stki_streams *streams, stki_packet *packet);

/* Replaces the samples of `run` by the next `wanted` positions of `stream`. */
void stki_stream_fill_run(stki_streams *streams, stki_stream *stream, stki_run *run,
                          int64_t wanted);

/* The node of a pack. Its input is built; the first gives false with no memory. */
bool stki_packer_init(stki_streams *streams, stki_stream *stream);
void stki_packer_start(stki_streams *streams, stki_stream *stream);
stki_packet *stki_packer_pull(stki_streams *streams, stki_stream *stream);
void stki_packer_free(stki_stream *stream);

#endif
