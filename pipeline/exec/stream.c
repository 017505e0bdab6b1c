#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/exec/runs.h"
#include "pipeline/exec/stream_node.h"

/* Saved registers are not trusted, and counts beyond this could overflow. */
#define LARGEST_COUNT (INT64_C(1) << 61)

static stki_packet *pull(stki_streams *streams, stki_stream *stream);

static bool is_stream(const stki_order *order)
{
    return order->node->traits.is_stream;
}

/* A shard that deals whole rounds needs none. Without them, state fits a chain with no shard. */
static int32_t count_own_registers(const stki_order *order)
{
    const stk_dataset *node = order->node;
    return node->kind == STKI_NODE_SHARD && node->traits.is_elastic_stream ? 0 : STKI_OWN_REGISTERS;
}

static int32_t count_registers(const stki_order *order)
{
    if (!order) {
        return 0;
    }
    return count_own_registers(order) +
           (is_stream(order) ? count_registers(order->input) + count_registers(order->second) : 0);
}

/* Where only windows lie between a shard and a source that can start anywhere, each rank takes
 * one stretch of the source, and so reads no more than that. */
static void divide(stki_stream *shard)
{
    stki_stream *below = shard->input;
    while (below->order->node->kind == STKI_NODE_WINDOW) {
        below = below->input;
    }
    const stk_dataset *source = below->order->node;
    if (source->kind != STKI_NODE_SOURCE || !source->source.stream->go_to) {
        return;
    }
    const stk_dataset *node = shard->order->node;
    int64_t each = source->source.length / node->count;
    int64_t rest = node->mode == STK_TAIL_DROP ? 0 : source->source.length % node->count;
    below->part_start = node->index * each + stki_min(node->index, rest);
    below->part_length = each + (node->index < rest);
    shard->divided = below;
}

/* Such a node also permutes: a window its positions, and a pack the rows that it has fitted. */
static bool runs_ahead(const stki_order *order)
{
    return is_stream(order) &&
           (order->node->kind == STKI_NODE_WINDOW || order->node->kind == STKI_NODE_PACK);
}

static stki_stream *build(stki_streams *streams, const stki_order *order, int64_t *registers)
{
    stki_arena *arena = &streams->arena;
    stki_stream *stream = stki_arena_zeroed(arena, 1, sizeof *stream);
    if (!stream || !registers) {
        return NULL;
    }
    stream->order = order;
    stream->registers = registers;
    stream->register_count = count_registers(order);
    if (!is_stream(order) || !order->input) {
        stream->part_length = order->node->source.length;
        return stream;
    }
    int64_t *below = registers + count_own_registers(order);
    if (runs_ahead(order)) {
        stream->permutation = stki_arena_take(arena, sizeof *stream->permutation);
        below = stream->permutation
                    ? stki_arena_zeroed(arena, (size_t)stream->register_count, sizeof *below)
                    : NULL;
    }
    stream->input = build(streams, order->input, below);
    if (stream->input && order->node->kind == STKI_NODE_SHARD) {
        divide(stream);
    }
    if (stream->input && order->node->kind == STKI_NODE_PACK &&
        !stki_packer_init(streams, stream)) {
        return NULL;
    }
    if (stream->input && order->second) {
        stream->second = build(streams, order->second, below + stream->input->register_count);
    }
    return stream->input && (stream->second || !order->second) ? stream : NULL;
}

static void copy_registers(int64_t *target, const int64_t *source, int32_t count)
{
    if (source) {
        memcpy(target, source, (size_t)count * sizeof *target);
    } else {
        memset(target, 0, (size_t)count * sizeof *target);
    }
}

static void empty_window(stki_streams *streams, stki_stream *stream)
{
    for (int64_t index = 0; index < stream->window_length; index++) {
        stki_streams_recycle(streams, stream->window[index]);
    }
    stream->window_length = 0;
    stream->is_loaded = false;
}

/* Makes a subtree go on from its registers. Sources open when they are first read. */
static void start(stki_streams *streams, stki_stream *stream, uint64_t pass)
{
    if (!stream) {
        return;
    }
    stream->pass = pass;
    stream->has_ended = (uint64_t)stream->registers[0] > LARGEST_COUNT;
    stki_stream_close_source(stream);
    if (stream->permutation) {
        empty_window(streams, stream);
        copy_registers(stream->input->registers, stream->registers + STKI_OWN_REGISTERS,
                       stream->input->register_count);
    } else if (stream->order->node->kind == STKI_NODE_REPEAT) {
        pass = stki_order_repeat_pass(stream->order, pass, stream->registers[0]);
    }
    if (stream->packer) {
        stki_packer_start(streams, stream);
    }
    start(streams, stream->input, pass);
    start(streams, stream->second, pass);
}

/* Registers: the epoch, and whether it has given anything. An empty one ends even endless repeats.
 */
static stki_packet *pull_repeat(stki_streams *streams, stki_stream *stream)
{
    int64_t *registers = stream->registers;
    while (registers[0] < stream->order->node->count) {
        stki_packet *packet = pull(streams, stream->input);
        if (packet) {
            registers[1] = 1;
        }
        if (packet || streams->error || !registers[1]) {
            return packet;
        }
        registers[0]++;
        copy_registers(registers + 1, NULL, stream->register_count - 1);
        start(streams, stream, stream->pass);
    }
    return NULL;
}

static void load_window(stki_streams *streams, stki_stream *stream)
{
    copy_registers(stream->registers + STKI_OWN_REGISTERS, stream->input->registers,
                   stream->input->register_count);
    while (stream->window_length < stream->order->node->count) {
        if (!STKI_RESERVE(stream->window, stream->window_capacity, stream->window_length + 1)) {
            streams->error = (stk_error *)&stki_error_no_memory;
            return;
        }
        stki_packet *packet = pull(streams, stream->input);
        if (!packet) {
            break;
        }
        stream->window[stream->window_length++] = packet;
    }
    stki_order_window(stream->order, stream->pass, stream->registers[0], stream->window_length,
                      stream->permutation);
    stream->is_loaded = true;
}

/* Registers: the window's number, and how many of its positions are out. */
static stki_packet *pull_window(stki_streams *streams, stki_stream *stream)
{
    int64_t *registers = stream->registers;
    for (;;) {
        if (!stream->is_loaded) {
            load_window(streams, stream);
        }
        if (streams->error) {
            return NULL;
        }
        if ((uint64_t)registers[1] < (uint64_t)stream->window_length) {
            stki_packet **place =
                &stream->window[stki_permute(stream->permutation, registers[1]++)];
            stki_packet *packet = *place;
            *place = NULL;
            return packet;
        }
        if (stream->window_length < stream->order->node->count) {
            return NULL;
        }
        empty_window(streams, stream);
        registers[0]++;
        registers[1] = 0;
    }
}

/* Register: how many positions are out. A part that is one short of the longest may be padded. */
static stki_packet *pull_part(stki_streams *streams, stki_stream *stream)
{
    const stk_dataset *node = stream->order->node;
    int64_t longest = stki_divide_up(stream->divided->order->node->source.length, node->count);
    stki_packet *packet = pull(streams, stream->input);
    if (!packet && !streams->error && node->mode == STK_TAIL_PAD &&
        stream->registers[0] == stream->divided->part_length && stream->registers[0] < longest) {
        packet = stki_stream_new_packet(streams);
    }
    stream->registers[0] += packet != NULL;
    return packet;
}

/* Every rank reads a whole round and keeps its own record, so all agree on where the data ends. */
static stki_packet *pull_shard(stki_streams *streams, stki_stream *stream)
{
    const stk_dataset *node = stream->order->node;
    stki_packet *ours = NULL;
    int64_t got = 0;
    for (stki_packet *packet; got < node->count && (packet = pull(streams, stream->input)); got++) {
        if (got == node->index) {
            ours = packet;
        } else {
            stki_streams_recycle(streams, packet);
        }
    }
    if (streams->error || (got < node->count && node->mode == STK_TAIL_DROP)) {
        stki_streams_recycle(streams, ours);
        return NULL;
    }
    return !ours && got > 0 && node->mode == STK_TAIL_PAD ? stki_stream_new_packet(streams) : ours;
}

static stki_packet *pull_skip(stki_streams *streams, stki_stream *stream)
{
    for (; stream->registers[0] < stream->order->node->count; stream->registers[0]++) {
        stki_packet *packet = pull(streams, stream->input);
        if (!packet) {
            return NULL;
        }
        stki_streams_recycle(streams, packet);
    }
    return pull(streams, stream->input);
}

static stki_packet *pull_take(stki_streams *streams, stki_stream *stream)
{
    if (stream->registers[0] >= stream->order->node->count) {
        return NULL;
    }
    stream->registers[0]++;
    return pull(streams, stream->input);
}

static stki_packet *pull_concat(stki_streams *streams, stki_stream *stream)
{
    if (stream->registers[0] == 0) {
        stki_packet *packet = pull(streams, stream->input);
        if (packet || streams->error) {
            return packet;
        }
        stream->registers[0] = 1;
    }
    return pull(streams, stream->second);
}

/* The share of the node's second input, at a position of the whole blend. */
static double share_at(const stki_blending *blending, int64_t position)
{
    int64_t phase = stki_count_up_to(blending->starts, blending->phase_count, position) - 1;
    double own = blending->own[phase];
    double earlier = blending->earlier[phase];
    if (blending->interpolates && phase + 1 < blending->phase_count) {
        const int64_t *start = &blending->starts[phase];
        double way = (double)(position - start[0]) / (double)(start[1] - start[0]);
        own = own * (1 - way) + blending->own[phase + 1] * way;
        earlier = earlier * (1 - way) + blending->earlier[phase + 1] * way;
    }
    return own > 0 ? own / (own + earlier) : 0;
}

/* Registers: how many positions are out, and the part of a turn that is due to the second input. */
static stki_packet *pull_blend(stki_streams *streams, stki_stream *stream)
{
    const int64_t turn = INT64_C(1) << 52;
    int64_t position = stream->registers[0]++;
    stki_stream *part = NULL;
    for (; !part; stream = stream->input) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a blend has both its inputs. */
        const stki_blending *blending = &stream->order->node->blending;
        int64_t due = stki_clamp(stream->registers[1], -turn / 2, turn / 2 - 1) +
                      (int64_t)(share_at(blending, position) * (double)turn);
        bool is_seconds = due >= turn / 2;
        stream->registers[1] = is_seconds ? due - turn : due;
        part = is_seconds ? stream->second : blending->continues ? NULL : stream->input;
    }
    stki_packet *packet = pull(streams, part);
    if (!packet && !streams->error) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_DATA, 0, "one of its datasets has no samples");
        streams->error = stki_error_new(&failure, "blend", NULL, -1);
    }
    return packet;
}

static stki_packet *pull_by_kind(stki_streams *streams, stki_stream *stream)
{
    if (!is_stream(stream->order)) {
        return stki_stream_read_indexed(streams, stream);
    }
    switch (stream->order->node->kind) {
    case STKI_NODE_REPEAT:
        return pull_repeat(streams, stream);
    case STKI_NODE_WINDOW:
        return pull_window(streams, stream);
    case STKI_NODE_SHARD:
        return (stream->divided ? pull_part : pull_shard)(streams, stream);
    case STKI_NODE_SKIP:
        return pull_skip(streams, stream);
    case STKI_NODE_TAKE:
        return pull_take(streams, stream);
    case STKI_NODE_CONCAT:
        return pull_concat(streams, stream);
    case STKI_NODE_PACK:
        return stki_packer_pull(streams, stream);
    case STKI_NODE_BLEND:
        return pull_blend(streams, stream);
    default:
        return stki_stream_read_source(streams, stream);
    }
}

static stki_packet *pull(stki_streams *streams, stki_stream *stream)
{
    if (stream->has_ended || stki_is_cancelled(streams->worker->monitor)) {
        return NULL;
    }
    stki_packet *packet = pull_by_kind(streams, stream);
    stream->has_ended = !packet;
    return packet;
}

bool stki_streams_init(stki_streams *streams, const stki_plan *plan)
{
    streams->epoch = -1;
    streams->register_count = count_registers(plan->order);
    streams->registers =
        stki_arena_zeroed(&streams->arena, (size_t)streams->register_count, sizeof(int64_t));
    streams->root = build(streams, plan->order, streams->registers);
    return streams->root != NULL;
}

void stki_streams_start(stki_streams *streams, uint64_t pass, const int64_t *registers)
{
    copy_registers(streams->registers, registers, streams->register_count);
    start(streams, streams->root, pass);
}

void stki_stream_fill_run(stki_streams *streams, stki_stream *stream, stki_run *run, int64_t wanted)
{
    stki_worker *worker = streams->worker;
    for (int64_t index = 0; index < run->count; index++) {
        stki_streams_recycle(streams, run->samples[index].packet);
    }
    stki_run_clear(run);
    if (!stki_run_allocate(run, worker->plan, wanted, stream->register_count)) {
        return;
    }
    for (; run->count < wanted; run->count++) {
        stki_sample *sample = &run->samples[run->count];
        sample->packet = pull(streams, stream);
        if (!sample->packet) {
            run->ends_epoch = true;
            break;
        }
        stki_sample_start(sample, sample->packet->id);
        stki_bad_samples_move(&sample->bad, &sample->packet->bad);
        copy_registers(run->registers + run->count * stream->register_count, stream->registers,
                       stream->register_count);
    }
    run->error = streams->error;
    streams->error = NULL;
    /* The records are counted when step 0 unpacks them. */
    stki_worker_charge(worker, atomic_load_explicit(&worker->group, memory_order_relaxed), 0);
}

void stki_streams_read(stki_streams *streams, stki_worker *worker, stki_run *run, int64_t wanted)
{
    streams->worker = worker;
    if (streams->epoch != run->epoch) {
        streams->epoch = run->epoch;
        stki_streams_start(streams, stki_plan_pass(worker->plan, run->epoch), NULL);
    }
    stki_stream_fill_run(streams, streams->root, run, wanted);
}

static void free_nodes(stki_stream *stream)
{
    for (; stream; stream = stream->input) {
        stki_stream_close_source(stream);
        free(stream->window);
        stki_packer_free(stream);
        free_nodes(stream->second);
    }
}

void stki_streams_free(stki_streams *streams)
{
    free_nodes(streams->root);
    while (streams->made_packets) {
        stki_packet *packet = streams->made_packets;
        streams->made_packets = packet->next_made;
        stki_bad_samples_free(&packet->bad);
        stki_arena_free(&packet->arena);
        free(packet);
    }
    stki_arena_free(&streams->arena);
}
