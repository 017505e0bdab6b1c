/* The node of a pack, which makes rows from documents.
 *
 * Its registers are the rows that are out, and then for concat the tokens of the present document
 * that are out; for fit, the rows of the present window that are out, and the window's number. The
 * input's follow, as they were before that document or window. */
#include <stdlib.h>
#include <string.h>

#include <stoker/tokens.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/exec/best_fit.h"
#include "pipeline/exec/documents.h"

/* The outputs, in the order that chain/packing.c declares. */
enum {
    TOKENS,
    TARGETS,
    SEGMENTS,
    POSITIONS,
    FIELDS
};

typedef struct stki_packer {
    stki_documents documents;
    int32_t *window;
    size_t window_capacity;
    stki_fitting fitting;
} stki_packer;

typedef struct row {
    stki_packet *packet;
    int32_t *fields[FIELDS];
    int64_t filled;
    int32_t segments;
} row;

static int32_t source_of(const stki_stream *stream)
{
    return stream->order->first_source + stream->order->node->traits.source_count - 1;
}

static bool run_out_of_memory(stki_streams *streams)
{
    streams->error = (stk_error *)&stki_error_no_memory;
    return false;
}

/* ---- Rows ---- */

static bool start_row(stki_streams *streams, const stki_stream *stream, row *made)
{
    const int64_t *length = &stream->order->node->packing.length;
    *made = (row){.packet = stki_stream_new_packet(streams)};
    stki_packet *packet = made->packet;
    if (!packet) {
        return false;
    }
    packet->id = (stki_sample_id){stream->registers[0], stream->pass, 0, source_of(stream)};
    /* Value 0 is the index. */
    packet->values = stki_arena_zeroed(&packet->arena, 1 + FIELDS, sizeof *packet->values);
    int32_t *memory = stki_arena_take(&packet->arena, (size_t)*length * sizeof(int32_t[FIELDS]));
    if (!packet->values || !memory) {
        return run_out_of_memory(streams);
    }
    for (int field = 0; field < FIELDS; field++) {
        made->fields[field] = memory + field * *length;
        packet->values[1 + field] = (stki_value){.data = made->fields[field], .shape = length};
    }
    return true;
}

/* Gives where the segment's tokens go. */
static int32_t *add_segment(row *made, int64_t count)
{
    int64_t start = made->filled;
    int32_t *restrict segments = made->fields[SEGMENTS] + start;
    int32_t *restrict positions = made->fields[POSITIONS] + start;
    int32_t number = ++made->segments;
    for (int32_t position = 0; position < (int32_t)count; position++) {
        segments[position] = number;
        positions[position] = position;
    }
    made->filled += count;
    return made->fields[TOKENS] + start;
}

static stki_packet *finish_row(stki_streams *streams, stki_stream *stream, const row *made,
                               int32_t last_target)
{
    const stki_packing *packing = &stream->order->node->packing;
    int32_t *const *fields = made->fields;
    memcpy(fields[TARGETS], fields[TOKENS] + 1, (size_t)(made->filled - 1) * sizeof(int32_t));
    fields[TARGETS][made->filled - 1] = last_target;
    for (int64_t place = made->filled; place < packing->length; place++) {
        fields[TOKENS][place] = packing->pad_token;
        fields[TARGETS][place] = STK_IGNORED_TARGET;
        fields[SEGMENTS][place] = fields[POSITIONS][place] = 0;
    }
    streams->worker->work.packed_tokens += packing->length;
    streams->worker->work.padding_tokens += packing->length - made->filled;
    stki_bad_samples_move(&made->packet->bad, &stream->packer->documents.bad);
    stream->registers[0]++;
    return made->packet;
}

static void save_place(stki_stream *stream)
{
    memcpy(stream->registers + STKI_OWN_REGISTERS, stream->packer->documents.place,
           (size_t)stream->input->register_count * sizeof(int64_t));
}

/* ---- Joining and cutting ---- */

/* Stands at a token, unless all are out. */
static bool find_token(stki_streams *streams, stki_documents *documents, int64_t *offset)
{
    while (stki_documents_peek(streams, documents)) {
        if ((uint64_t)*offset < (uint64_t)documents->size) {
            return true;
        }
        stki_documents_pass(documents);
        *offset = 0;
    }
    return false;
}

static stki_packet *pull_joined(stki_streams *streams, stki_stream *stream)
{
    stki_documents *documents = &stream->packer->documents;
    int64_t length = stream->order->node->packing.length;
    int64_t *offset = &stream->registers[1];
    row made;
    if (!find_token(streams, documents, offset) || !start_row(streams, stream, &made)) {
        return NULL;
    }
    /* After a resume, an earlier row has reported what the present document brings with it. */
    if (!stream->is_loaded && stream->registers[0] != 0) {
        stki_bad_samples_free(&documents->bad);
    }
    stream->is_loaded = true;
    bool has_more = true;
    while (has_more && made.filled < length) {
        int64_t count = stki_min(documents->size - *offset, length - made.filled);
        stki_documents_copy(documents, *offset, count, add_segment(&made, count));
        *offset += count;
        has_more = find_token(streams, documents, offset);
    }
    if (streams->error) {
        stki_streams_recycle(streams, made.packet);
        return NULL;
    }
    int32_t last_target = STK_IGNORED_TARGET;
    if (has_more) {
        stki_documents_copy(documents, *offset, 1, &last_target);
    }
    save_place(stream);
    return finish_row(streams, stream, &made, last_target);
}

/* ---- Best fit ---- */

static bool add_document(stki_packer *packer, int64_t start, int64_t row_length)
{
    stki_fitting *fitting = &packer->fitting;
    int64_t size = packer->documents.size;
    if (!STKI_RESERVE(packer->window, packer->window_capacity, start + size) ||
        !STKI_RESERVE(fitting->pieces, fitting->piece_capacity,
                      fitting->piece_count + stki_divide_up(size, row_length))) {
        return false;
    }
    stki_documents_copy(&packer->documents, 0, size, packer->window + start);
    for (int64_t done = 0; done < size; done += row_length) {
        fitting->pieces[fitting->piece_count++] =
            (stki_piece){start + done, .length = (int32_t)stki_min(size - done, row_length),
                         .goes_on = size - done > row_length};
    }
    return true;
}

static bool load_window(stki_streams *streams, stki_stream *stream)
{
    const stki_packing *packing = &stream->order->node->packing;
    stki_packer *packer = stream->packer;
    stki_documents *documents = &packer->documents;
    packer->fitting.piece_count = 0;
    save_place(stream);
    /* It looks one document further, so that bad ones at the very end have a row to report them. */
    for (int64_t tokens = 0;
         stki_documents_peek(streams, documents) && tokens < packing->window * packing->length;) {
        if (!add_document(packer, tokens, packing->length)) {
            return run_out_of_memory(streams);
        }
        tokens += documents->size;
        stki_documents_pass(documents);
    }
    if (streams->error) {
        return false;
    }
    if (!stki_best_fit(&packer->fitting, (int32_t)packing->length)) {
        return run_out_of_memory(streams);
    }
    /* After a resume, the window's first row has reported them already. */
    if (stream->registers[1] != 0) {
        stki_bad_samples_free(&documents->bad);
    }
    stki_order_window(stream->order, stream->pass, stream->registers[2], packer->fitting.row_count,
                      stream->permutation);
    stream->is_loaded = true;
    return true;
}

static stki_packet *pull_fitted(stki_streams *streams, stki_stream *stream)
{
    const stki_packer *packer = stream->packer;
    const stki_fitting *fitting = &packer->fitting;
    int64_t *registers = stream->registers;
    while (!stream->is_loaded || (uint64_t)registers[1] >= (uint64_t)fitting->row_count) {
        if (stream->is_loaded) {
            registers[1] = 0;
            registers[2] = (int64_t)((uint64_t)registers[2] + 1);
        }
        if (!load_window(streams, stream) || fitting->row_count == 0) {
            return NULL;
        }
    }
    row made;
    if (!start_row(streams, stream, &made)) {
        return NULL;
    }
    int32_t last_target = STK_IGNORED_TARGET;
    for (int64_t number = fitting->rows[stki_permute(stream->permutation, registers[1]++)];
         number >= 0; number = fitting->pieces[number].next) {
        const stki_piece *piece = &fitting->pieces[number];
        const int32_t *tokens = packer->window + piece->start;
        memcpy(add_segment(&made, piece->length), tokens, (size_t)piece->length * sizeof *tokens);
        last_target = piece->goes_on ? tokens[piece->length] : last_target;
    }
    return finish_row(streams, stream, &made, last_target);
}

/* ---- The node ---- */

bool stki_packer_init(stki_streams *streams, stki_stream *stream)
{
    stki_packer *packer = stream->packer = stki_arena_zeroed(&streams->arena, 1, sizeof *packer);
    if (!packer) {
        return false;
    }
    stki_documents *documents = &packer->documents;
    documents->input = stream->input;
    documents->end_token = stream->order->node->packing.end_token;
    documents->place =
        stki_arena_zeroed(&streams->arena, (size_t)stream->input->register_count, sizeof(int64_t));
    return documents->place != NULL;
}

void stki_packer_start(stki_streams *streams, stki_stream *stream)
{
    stki_documents_start(streams, &stream->packer->documents);
}

stki_packet *stki_packer_pull(stki_streams *streams, stki_stream *stream)
{
    stki_worker *worker = streams->worker;
    int32_t group = worker->plan->programs[source_of(stream)].steps->group;
    stream->packer->documents.group = group;
    atomic_store_explicit(&worker->group, group, memory_order_relaxed);
    bool fits = stream->order->node->packing.method == STK_PACK_FIT;
    return (fits ? pull_fitted : pull_joined)(streams, stream);
}

void stki_packer_free(stki_stream *stream)
{
    if (stream->packer) {
        stki_documents_free(&stream->packer->documents);
        stki_fitting_free(&stream->packer->fitting);
        free(stream->packer->window);
    }
}
