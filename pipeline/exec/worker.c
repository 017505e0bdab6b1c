/* Runs a program's steps on a strip of samples, and applies the bad-sample policy. */
#include "pipeline/exec/worker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/cached.h"
#include "pipeline/exec/fetcher.h"
#include "pipeline/exec/queue.h"

enum {
    MOST_FETCHED_DOCUMENTS = 256,
    MOST_FETCHED_BYTES = 16 << 20
};

stki_worker *stki_worker_new(stki_queue *queue)
{
    const stki_plan *plan = queue->pool->plan;
    stki_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        return NULL;
    }
    worker->queue = queue;
    worker->monitor = queue->monitor;
    worker->trace = queue->trace;
    worker->budget = queue->pool->budget;
    worker->plan = plan;
    worker->kept_bytes = STKI_NO_LIMIT;
    worker->call.worker = worker;
    stki_arena *arena = &worker->arena;
    size_t values = (size_t)plan->most_values;
    stki_value *strip_values = stki_arena_zeroed(arena, STKI_STRIP * values, sizeof *strip_values);
    worker->work.stages =
        stki_arena_zeroed(arena, (size_t)plan->group_count, sizeof(stki_stage_counts));
    worker->locals = stki_arena_zeroed(arena, (size_t)plan->local_count, sizeof(stki_local));
    size_t inputs = (size_t)plan->most_inputs;
    stk_call *call = &worker->call;
    call->inputs = stki_arena_zeroed(arena, inputs, sizeof *call->inputs);
    call->input_strides =
        stki_arena_zeroed(arena, inputs * (size_t)plan->most_axes, sizeof(int64_t));
    if (!strip_values || !worker->work.stages || !worker->locals || !call->inputs ||
        !call->input_strides) {
        stki_worker_free(worker);
        return NULL;
    }
    for (size_t index = 0; index < STKI_STRIP; index++) {
        worker->strip[index].values = strip_values + index * values;
    }
    return worker;
}

void stki_worker_free(stki_worker *worker)
{
    for (int32_t index = 0; worker->locals && index < worker->plan->local_count; index++) {
        const stki_stage *stage = worker->plan->locals[index];
        if (worker->locals[index].is_ready && stage->worker_fini) {
            stage->worker_fini(stage->state, worker->locals[index].state);
        }
    }
    stki_arena_free(&worker->scratch);
    stki_arena_free(&worker->arena);
    free(worker);
}

void stki_worker_charge(stki_worker *worker, int32_t group, int64_t samples)
{
    int64_t now = stki_now_ns();
    worker->work.stages[group].busy_ns += now - worker->clock_ns;
    worker->work.stages[group].samples += samples;
    if (worker->trace->entries) {
        stki_trace_span_extend(worker->trace, worker->number, &worker->span,
                               worker->plan->groups[group], worker->clock_ns, now);
    }
    worker->clock_ns = now;
}

static stk_status need_local(stk_call *call)
{
    const stki_stage *stage = call->step->stage;
    stki_local *local = &call->worker->locals[call->step->local];
    if (!local->is_ready) {
        stk_status status = stage->worker_init(stage->state, &local->state);
        if (status != STK_OK) {
            /* Not the sample's fault, so it must not look like a bad sample. */
            stk_status reported = status == STK_E_NOMEM ? STK_E_NOMEM : STK_E_CALLBACK;
            return stki_fail(&call->failure, reported, "setting up a worker failed with %s",
                             stk_status_name(status));
        }
        local->is_ready = true;
    }
    call->local = local->state;
    return STK_OK;
}

/* Step 0 for a stream, whose record has been read already. */
static stk_status unpack(stk_call *call, void *state)
{
    (void)state;
    const stki_packet *packet = call->sample->packet;
    if (packet->fault) {
        return stki_fail(&call->failure, STK_E_DATA, "%s", packet->fault);
    }
    int32_t first = call->step->first_output;
    memcpy(call->sample->values + first, packet->values + first,
           (size_t)call->step->output_count * sizeof(stki_value));
    return STK_OK;
}

/* Gives the stage all the samples in one run. If that fails, they are still to do, one by one,
 * which tells whose fault it is. */
static bool run_together(stki_worker *worker, int32_t step_index, stki_sample *samples,
                         int64_t count)
{
    stk_call *call = &worker->call;
    const stki_step *step = call->step;
    stki_sample *served[STKI_STRIP];
    int32_t served_count = 0;
    for (stki_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->outcome == STKI_ALIVE && step_index >= sample->first_step) {
            stki_call_begin(call, sample);
            served[served_count++] = sample;
        }
    }
    if (served_count < 2 || stki_is_cancelled(worker->monitor) ||
        (step->local >= 0 && need_local(call) != STK_OK)) {
        return false;
    }
    call->sample = served[0];
    call->served = served;
    call->served_count = served_count;
    stk_status status = step->stage->run(call, step->stage->state);
    call->served = NULL;
    for (int32_t index = 0; index < served_count; index++) {
        call->sample = served[index];
        status = stki_call_end(call, status);
    }
    for (int32_t index = 0; index < served_count; index++) {
        served[index]->outcome = status == STK_OK ? served[index]->outcome : STKI_ALIVE;
        worker->work.stages[step->group].dropped += served[index]->outcome == STKI_DROPPED;
    }
    stki_worker_charge(worker, step->group, status == STK_OK ? served_count : 0);
    return status == STK_OK;
}

static void run_step(stki_worker *worker, const stki_program *program, int32_t step_index,
                     stki_sample *samples, int64_t count)
{
    const stki_step *step = &program->steps[step_index];
    stki_stage_counts *counts = &worker->work.stages[step->group];
    stk_status (*run)(stk_call *, void *) = step->stage->run ? step->stage->run : unpack;
    stk_call *call = &worker->call;
    stki_call_begin_step(call, program, step);
    call->strip_end = samples + count;
    if ((step->stage->flags & STKI_STAGE_TAKES_STRIPS) &&
        run_together(worker, step_index, samples, count)) {
        return;
    }
    int64_t started = 0;
    for (stki_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->outcome != STKI_ALIVE || step_index < sample->first_step) {
            continue;
        }
        if (stki_is_cancelled(worker->monitor)) {
            sample->outcome = STKI_DROPPED;
            continue;
        }
        started++;
        stki_call_begin(call, sample);
        stk_status status = step->local >= 0 ? need_local(call) : STK_OK;
        status = stki_call_end(call, status == STK_OK ? run(call, step->stage->state) : status);
        if (status != STK_OK) {
            sample->outcome = STKI_FAILED;
            sample->failed_step = step_index;
            sample->error =
                stki_sample_error(worker->plan, sample, step->stage->name, &call->failure);
            counts->failed++;
        } else if (sample->outcome == STKI_DROPPED) {
            counts->dropped++;
        }
    }
    stki_worker_charge(worker, step->group, started);
}

/* `samples` are of one source. */
static void run_phase(stki_worker *worker, stki_sample *samples, int64_t count)
{
    const stki_program *program = &worker->plan->programs[samples->id.source];
    bool is_writing = worker->call.batch != NULL;
    int32_t end = is_writing ? program->step_count : program->prepare_count;
    for (stki_sample *sample = samples; sample < samples + count; sample++) {
        sample->values[0].data = &sample->id.record;
    }
    int32_t begin = is_writing ? program->prepare_count : 0;
    if (program->last_cache_step > 0 && begin == 0 && end > 0) {
        stki_cache_recall(worker, program, samples, count);
    }
    for (int32_t step = begin; step < end; step++) {
        run_step(worker, program, step, samples, count);
    }
}

static bool is_bad(const stki_plan *plan, const stki_sample *sample)
{
    return sample->outcome == STKI_FAILED && sample->error->status == STK_E_DATA &&
           sample->failed_step < plan->programs[sample->id.source].covered_count;
}

/* Moves the sample's error to its list of bad samples, so that it is reported and ends nothing. */
static bool keep_as_bad(stki_sample *sample)
{
    if (!stki_bad_samples_add(&sample->bad, sample->error)) {
        stk_error_free(sample->error);
        sample->error = (stk_error *)&stki_error_no_memory;
        return false;
    }
    sample->error = NULL;
    return true;
}

/* Depends only on the bad sample's id, so it is the same on any thread and at any world size. */
static stki_sample_id draw_replacement(stki_worker *worker, const stki_order *policy,
                                       const stki_sample_id *bad, int64_t attempt)
{
    uint64_t key = stki_combine(policy->key, (uint64_t)bad->source);
    key = stki_combine(stki_combine(key, (uint64_t)bad->record), bad->pass);
    key = stki_combine(key, (uint64_t)attempt);
    stki_random random = {key};
    stki_sample_ids *ids = &worker->ids;
    ids->position[0] = stki_random_below(&random, stki_order_length(policy));
    ids->pass[0] = bad->policy_pass;
    stki_order_resolve(policy, ids, 0, 1);
    /* A pass of its own, so that it draws differently from that record's own turn. */
    ids->pass[0] = key;
    return stki_sample_id_at(ids, 0);
}

static void give_up(stki_worker *worker, stki_sample *sample, int64_t attempts)
{
    const stk_error *first = sample->bad.first->error;
    stki_failure *failure = &worker->call.failure;
    stki_failure_set(failure, STK_E_DATA, 0, "%s (and %" PRId64 " replacements were bad too)",
                     first->cause, attempts);
    sample->error = stki_error_new(failure, first->stage, first->origin, first->record);
    sample->outcome = STKI_FAILED;
}

static void replace(stki_worker *worker, stki_sample *sample, const stki_order *policy)
{
    const stki_sample_id bad = sample->id;
    if (!keep_as_bad(sample)) {
        return;
    }
    for (int64_t attempt = 0; attempt < policy->node->count; attempt++) {
        stki_sample_start(sample, draw_replacement(worker, policy, &bad, attempt));
        if (sample->outcome == STKI_PADDING) {
            continue;
        }
        run_phase(worker, sample, 1);
        if (!is_bad(worker->plan, sample)) {
            return;
        }
        /* A bad replacement is reported when its own turn comes, so each is counted once. */
        stk_error_free(sample->error);
        sample->error = NULL;
    }
    give_up(worker, sample, policy->node->count);
}

void stki_worker_run(stki_worker *worker, stki_sample *samples, int64_t count, stk_batch *batch)
{
    worker->call.batch = batch;
    worker->call.kept = batch ? NULL : &samples->run->arena;
    worker->call.keeps_all = false;
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && samples[end].id.source == samples[begin].id.source) {
            end++;
        }
        if (samples[begin].outcome != STKI_PADDING) {
            run_phase(worker, samples + begin, end - begin);
        }
    }
    for (stki_sample *sample = samples; sample < samples + count; sample++) {
        if (!is_bad(worker->plan, sample)) {
            continue;
        }
        const stki_program *program = &worker->plan->programs[sample->id.source];
        if (program->policy == STK_BAD_REPLACE) {
            replace(worker, sample, program->replacements);
        } else if (keep_as_bad(sample)) {
            sample->outcome = STKI_DROPPED;
        }
    }
}

static void prepare_strips(stki_worker *worker, stki_sample *samples, int64_t count)
{
    for (int64_t done = 0; done < count; done += worker->strip_size) {
        stki_worker_run(worker, samples + done, stki_min(count - done, worker->strip_size), NULL);
        stki_worker_end_strip(worker);
    }
}

/* The fetcher does not serve streams, but a pack's documents come in long runs. */
static bool is_remote_document(const stki_plan *plan, const stki_sample *sample)
{
    if (sample->outcome == STKI_PADDING) {
        return false;
    }
    const stki_program *program = &plan->programs[sample->id.source];
    return program->document_value && program->source->is_remote && program->source->will_need &&
           !stki_cache_has(program, sample->id.record);
}

/* Fetches the first of these all at once and prepares them. Gives how many that was. */
__attribute__((noinline)) static int64_t prepare_fetched(stki_worker *worker, stki_sample *samples,
                                                         int64_t count)
{
    stki_fetched items[MOST_FETCHED_DOCUMENTS];
    stki_reads all = {0};
    int64_t taken = 0;
    for (int64_t bytes = 0;
         taken < stki_min(count, MOST_FETCHED_DOCUMENTS) && bytes < MOST_FETCHED_BYTES; taken++) {
        const stki_sample_id *id = &samples[taken].id;
        if (is_remote_document(worker->plan, &samples[taken])) {
            const stki_source *source = worker->plan->programs[id->source].source;
            bytes += source->will_need(source->stage.state, id->record, &all);
            worker->work.records_read_ahead++;
        }
        /* The list grows at its front, so each finds its own fetches first. */
        items[taken] = (stki_fetched){.source = id->source, .record = id->record, .reads = all};
        items[stki_max(taken - 1, 0)].next = taken > 0 ? &items[taken] : NULL;
    }
    atomic_store_explicit(&worker->group, STKI_READ_GROUP, memory_order_relaxed);
    stki_fetch_now(all.fetches, &worker->monitor->is_cancelled);
    stki_worker_charge(worker, STKI_READ_GROUP, 0);
    worker->fetched = items;
    prepare_strips(worker, samples, taken);
    worker->fetched = NULL;
    stki_fetch_free(all.fetches);
    return taken;
}

void stki_worker_prepare(stki_worker *worker, stki_run *run)
{
    int64_t done = 0;
    while (done < run->count && !is_remote_document(worker->plan, &run->samples[done])) {
        done++;
    }
    prepare_strips(worker, run->samples, done);
    while (done < run->count) {
        done += prepare_fetched(worker, run->samples + done, run->count - done);
    }
}
