/* The sources of the stream tree, which turn records into packets. */
#include <stdlib.h>

#include "pipeline/exec/stream_node.h"

stki_packet *stki_stream_new_packet(stki_streams *streams)
{
    stki_packet *packet = streams->free_packets;
    if (packet) {
        streams->free_packets = packet->next_free;
    } else if ((packet = calloc(1, sizeof *packet))) {
        packet->next_made = streams->made_packets;
        streams->made_packets = packet;
    } else {
        streams->error = (stk_error *)&stki_error_no_memory;
        return NULL;
    }
    stki_arena_reset(&packet->arena);
    packet->id = (stki_sample_id){.source = STKI_NO_SOURCE};
    packet->origin = NULL;
    packet->fault = NULL;
    return packet;
}

void stki_streams_recycle(stki_streams *streams, stki_packet *packet)
{
    if (packet) {
        stki_bad_samples_free(&packet->bad);
        packet->next_free = streams->free_packets;
        streams->free_packets = packet;
    }
}

stki_packet *stki_stream_read_indexed(stki_streams *streams, stki_stream *stream)
{
    int64_t length = stki_order_length(stream->order);
    uint64_t position = (uint64_t)stream->registers[0];
    if (position >= (uint64_t)(length < 0 ? INT64_MAX : length)) {
        return NULL;
    }
    stki_packet *packet = stki_stream_new_packet(streams);
    if (packet) {
        stki_sample_ids *ids = &streams->worker->ids;
        ids->position[0] = stream->registers[0]++;
        ids->pass[0] = stream->pass;
        stki_order_resolve(stream->order, ids, 0, 1);
        packet->id = stki_sample_id_at(ids, 0);
    }
    return packet;
}

void stki_stream_close_source(stki_stream *stream)
{
    const stki_source *source = &stream->order->node->source;
    if (stream->is_open && source->stream->close) {
        source->stream->close(source->stage.state, stream->reader);
    }
    stream->is_open = false;
}

static stk_status open_source(stki_stream *stream, const stki_worker *worker, stki_failure *failure)
{
    const stki_source *source = &stream->order->node->source;
    const stki_cancel *cancel = &worker->monitor->is_cancelled;
    STKI_TRY(source->stream->open(source->stage.state, cancel, &stream->reader, failure));
    stream->is_open = true;
    if (source->stream->begin) {
        STKI_TRY(source->stream->begin(source->stage.state, stream->reader, worker->plan->seed,
                                       stream->pass, failure));
    }
    if (source->stream->go_to) {
        uint64_t key = stki_combine(stream->order->key, stream->pass);
        return source->stream->go_to(source->stage.state, stream->reader, key,
                                     stream->part_start + stream->registers[0], failure);
    }
    if (stream->registers[0] == 0) {
        return STK_OK;
    }
    stki_stream_place place = {{(uint64_t)stream->registers[1], (uint64_t)stream->registers[2]}};
    return source->stream->seek(source->stage.state, stream->reader, place, failure);
}

static stk_status read_record(stki_worker *worker, stki_stream *stream, stki_sample *sample)
{
    const stki_program *program = &worker->plan->programs[sample->id.source];
    const stki_source *source = program->source;
    stki_packet *packet = sample->packet;
    stk_call *call = &worker->call;
    size_t values = (size_t)program->steps->first_output + (size_t)program->steps->output_count;
    sample->values = packet->values = stki_arena_zeroed(&packet->arena, values, sizeof(stki_value));
    if (!sample->values) {
        return stki_fail_memory(&call->failure);
    }
    call->batch = NULL;
    call->kept = &packet->arena;
    call->keeps_all = true;
    stki_call_begin_step(call, program, program->steps);
    stki_call_begin(call, sample);
    stk_status status = source->stream->next(call, source->stage.state, stream->reader);
    stki_worker_end_strip(worker);
    if (status == STK_END && !call->has_failed) {
        return STK_END;
    }
    status = stki_call_end(call, status);
    if (status != STK_E_DATA) {
        return status;
    }
    /* A bad record keeps its position, and fails later, where the policy applies. */
    packet->fault = stki_arena_text(&packet->arena, call->failure.cause);
    return packet->fault ? STK_OK : stki_fail_memory(&call->failure);
}

stki_packet *stki_stream_read_source(stki_streams *streams, stki_stream *stream)
{
    stki_worker *worker = streams->worker;
    const stki_source *source = &stream->order->node->source;
    stki_failure *failure = &worker->call.failure;
    if (source->stream->go_to && stream->registers[0] >= stream->part_length) {
        stki_stream_close_source(stream);
        return NULL;
    }
    if (!stream->is_open && open_source(stream, worker, failure) != STK_OK) {
        streams->error = stki_error_new(failure, source->stage.name, NULL, -1);
        return NULL;
    }
    stki_packet *packet = stki_stream_new_packet(streams);
    if (!packet) {
        return NULL;
    }
    int64_t record = source->stream->record
                         ? source->stream->record(source->stage.state, stream->reader)
                         : stream->registers[0];
    packet->id = (stki_sample_id){record, stream->pass, 0, stream->order->first_source};
    stki_sample sample = {.id = packet->id, .packet = packet};
    stk_status status = read_record(worker, stream, &sample);
    if (status != STK_OK) {
        if (status != STK_END) {
            streams->error = stki_sample_error(worker->plan, &sample, source->stage.name, failure);
        }
        stki_streams_recycle(streams, packet);
        stki_stream_close_source(stream);
        return NULL;
    }
    stream->registers[0]++;
    if (source->stream->tell) {
        stki_stream_place place = source->stream->tell(source->stage.state, stream->reader);
        stream->registers[1] = (int64_t)place.words[0];
        stream->registers[2] = (int64_t)place.words[1];
    }
    return packet;
}
