#include "pipeline/exec/documents.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/queue.h"
#include "pipeline/exec/runs.h"

enum {
    /* A run aims at this many, which take about a millisecond to tokenise. */
    RUN_TOKENS = 32 * 1024,
    LONGEST_RUN = 1024,
    RUNS_PER_THREAD = 2,
    /* So many positions without a token, beyond a few passes, end an endless input. */
    MOST_TOKENLESS = 1000000,
    TOKENLESS_PASSES = 3
};

/* ---- Between the workers, under the lock ---- */

stki_run *stki_document_runs_take(stki_document_runs *runs)
{
    stki_run *run = runs->oldest;
    if (run) {
        runs->oldest = run->next;
        run->phase = STKI_RUN_BUSY;
    }
    return run;
}

void stki_document_runs_wake(const stki_document_runs *runs, stki_monitor *monitor)
{
    if (runs->is_awaited) {
        pthread_cond_broadcast(&monitor->parked_wake);
    }
}

/* Gives how many runs are worth having ahead. */
static int32_t offer(stki_streams *streams, stki_run *run)
{
    stki_document_runs *runs = &streams->documents;
    stki_worker *worker = streams->worker;
    pthread_mutex_lock(&worker->monitor->lock);
    run->next = NULL;
    run->phase = STKI_RUN_READ;
    *(runs->oldest ? &runs->newest->next : &runs->oldest) = run;
    runs->newest = run;
    int64_t helpers = stki_max(worker->queue->metrics->awake_threads - 1, 0);
    stki_budget *budget = worker->queue->pool->budget;
    bool has_room = stki_budget_slab_room(budget) >= budget->slab_bytes;
    if (helpers > 0) {
        stki_wake_worker(worker->monitor);
    }
    pthread_mutex_unlock(&worker->monitor->lock);
    return has_room ? (int32_t)stki_min(1 + RUNS_PER_THREAD * helpers, STKI_MOST_DOCUMENT_RUNS) : 1;
}

static void sleep_until_prepared(stki_streams *streams)
{
    stki_worker *worker = streams->worker;
    stki_budget *budget = worker->queue->pool->budget;
    /* A worker that waits for memory must not count on this task to free any. */
    budget->waiting_claims++;
    streams->documents.is_awaited = true;
    pthread_cond_wait(&worker->monitor->parked_wake, &worker->monitor->lock);
    streams->documents.is_awaited = false;
    budget->waiting_claims--;
    worker->clock_ns = stki_now_ns();
}

/* False if the iterator was cancelled, after which another worker may still have the run. */
static bool await_run(stki_streams *streams, const stki_run *needed)
{
    stki_worker *worker = streams->worker;
    stki_monitor *monitor = worker->monitor;
    pthread_mutex_lock(&monitor->lock);
    while (needed->phase != STKI_RUN_PREPARED && !stki_is_cancelled(monitor)) {
        stki_run *run = stki_document_runs_take(&streams->documents);
        if (!run) {
            sleep_until_prepared(streams);
            continue;
        }
        pthread_mutex_unlock(&monitor->lock);
        stki_worker_prepare(worker, run);
        pthread_mutex_lock(&monitor->lock);
        stki_run_note_prepared(run, worker->queue->pool->budget);
    }
    pthread_mutex_unlock(&monitor->lock);
    return !stki_is_cancelled(monitor);
}

/* ---- The ring ---- */

static stki_run *run_at(stki_documents *documents, int32_t place)
{
    return &documents->runs[(documents->oldest + place) % STKI_MOST_DOCUMENT_RUNS];
}

static void read_ahead(stki_streams *streams, stki_documents *documents)
{
    /* After a cancel the ring may be full, and a worker may still have its oldest run. */
    for (int32_t wanted = (int32_t)stki_min(documents->run_count + 1, STKI_MOST_DOCUMENT_RUNS);
         documents->run_count < wanted && !documents->has_read_all;) {
        stki_run *run = run_at(documents, documents->run_count++);
        run->placed = 0;
        run->ends_epoch = false;
        stki_stream_fill_run(streams, documents->input, run, documents->run_length);
        documents->has_read_all = run->ends_epoch || run->error;
        wanted = offer(streams, run);
    }
}

/* A spent run gives its memory to the place that is filled next, so a ring that is mostly empty
 * keeps little. */
static void retire_oldest(stki_documents *documents)
{
    stki_run *spent = run_at(documents, 0);
    int64_t ideal = RUN_TOKENS * spent->count / stki_max(documents->run_tokens, 1);
    documents->run_length = stki_clamp(ideal, 1, stki_min(2 * documents->run_length, LONGEST_RUN));
    documents->run_tokens = 0;
    stki_run *next = run_at(documents, documents->run_count);
    if (!next->samples) {
        *next = *spent;
        *spent = (stki_run){0};
    }
    documents->oldest = (documents->oldest + 1) % STKI_MOST_DOCUMENT_RUNS;
    documents->run_count--;
}

void stki_documents_start(stki_streams *streams, stki_documents *documents)
{
    while (documents->run_count > 0 && await_run(streams, run_at(documents, 0))) {
        retire_oldest(documents);
    }
    stki_bad_samples_free(&documents->bad);
    memcpy(documents->place, documents->input->registers,
           (size_t)documents->input->register_count * sizeof *documents->place);
    documents->run_length = stki_max(documents->run_length, 1);
    documents->size = documents->tokenless = 0;
    documents->has_read_all = documents->has_given_any = false;
}

void stki_documents_free(stki_documents *documents)
{
    for (int32_t place = 0; place < STKI_MOST_DOCUMENT_RUNS; place++) {
        stki_run_clear(&documents->runs[place]);
        stki_arena_free(&documents->runs[place].arena);
    }
    stki_bad_samples_free(&documents->bad);
}

/* ---- Documents ---- */

void stki_documents_pass(stki_documents *documents)
{
    stki_run *run = run_at(documents, 0);
    int32_t count = documents->input->register_count;
    memcpy(documents->place, run->registers + run->placed++ * count,
           (size_t)count * sizeof *documents->place);
    documents->size = 0;
}

static void fail_without_tokens(stki_streams *streams, const stki_documents *documents)
{
    const stki_bad_sample *last = documents->bad.last;
    stki_failure failure;
    stki_failure_set(&failure, STK_E_DATA, 0, "%" PRId64 " documents in a row gave no token%s%s",
                     documents->tokenless, last ? "; the last bad one was " : "",
                     last ? last->error->message : "");
    streams->error = stki_error_new(&failure, "pack", NULL, -1);
}

static void take_sample(stki_streams *streams, stki_documents *documents, stki_sample *sample)
{
    stki_bad_samples_move(&documents->bad, &sample->bad);
    if (sample->outcome == STKI_FAILED) {
        streams->error = sample->error;
        sample->error = NULL;
        return;
    }
    if (sample->outcome == STKI_ALIVE) {
        const stki_program *program = &streams->worker->plan->programs[sample->id.source];
        const stki_value *value = &sample->values[program->document_value];
        documents->ids = value->data;
        documents->length = value->shape[0];
        documents->size = documents->length + (documents->end_token >= 0);
        documents->run_tokens += documents->size;
    }
    if (documents->size > 0) {
        documents->tokenless = 0;
        documents->has_given_any = true;
        return;
    }
    stki_documents_pass(documents);
    const stki_traits *traits = &documents->input->order->node->traits;
    if (++documents->tokenless - MOST_TOKENLESS >
            stki_multiply_capped(traits->records, TOKENLESS_PASSES) &&
        traits->positions == STK_LENGTH_ENDLESS) {
        fail_without_tokens(streams, documents);
    }
}

/* False if there is none. */
static bool start_run(stki_streams *streams, stki_documents *documents)
{
    stki_worker *worker = streams->worker;
    stki_worker_charge(worker, documents->group, 0);
    read_ahead(streams, documents);
    bool is_ready = documents->run_count > 0 && await_run(streams, run_at(documents, 0));
    atomic_store_explicit(&worker->group, documents->group, memory_order_relaxed);
    return is_ready;
}

bool stki_documents_peek(stki_streams *streams, stki_documents *documents)
{
    while (documents->size == 0 && !streams->error) {
        stki_run *run = run_at(documents, 0);
        if ((documents->run_count == 0 || run->placed == 0) && !start_run(streams, documents)) {
            /* With no row to report them, the bad documents would go unmentioned. */
            if (documents->bad.first && !documents->has_given_any) {
                fail_without_tokens(streams, documents);
            }
            return false;
        }
        if (run->placed < run->count) {
            take_sample(streams, documents, &run->samples[run->placed]);
        } else {
            streams->error = run->error;
            run->error = NULL;
            retire_oldest(documents);
        }
    }
    return !streams->error;
}

void stki_documents_copy(const stki_documents *documents, int64_t offset, int64_t count,
                         int32_t *target)
{
    int64_t stored = stki_min(count, documents->length - offset);
    memcpy(target, documents->ids + offset, (size_t)stored * sizeof *target);
    if (stored < count) {
        target[stored] = documents->end_token;
    }
}
