#include "pipeline/exec/fetcher.h"

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/storage/fetch.h"
#include "pipeline/exec/cached.h"
#include "pipeline/exec/positions.h"

enum {
    /* The window doubles in each round trip in which workers lack data, so a short run or a near
     * storage wastes little. */
    FIRST_WINDOW = 8,
    WIDEST_WINDOW = 512,
    /* Sizes may be known only when the answers come, so the plan is for this part of the room. */
    PLANNED_PART = 2,
    RECORDS_IN_MEAN = 32
};

bool stki_fetcher_init(stki_fetcher *fetcher, stki_arena *arena)
{
    if (!fetcher->plan->fetches) {
        return true;
    }
    fetcher->unused = stki_arena_zeroed(arena, WIDEST_WINDOW, sizeof *fetcher->unused);
    for (int index = 1; fetcher->unused && index < WIDEST_WINDOW; index++) {
        fetcher->unused[index - 1].next = &fetcher->unused[index];
    }
    return fetcher->unused != NULL;
}

/* ---- Lists and places ---- */

static void append(stki_fetched_list *list, stki_fetched *item)
{
    item->next = NULL;
    *(list->count++ > 0 ? &list->last->next : &list->first) = item;
    list->last = item;
}

static stki_fetched *pop(stki_fetched_list *list)
{
    stki_fetched *item = list->first;
    list->first = item->next;
    list->count--;
    return item;
}

static bool is_before(stki_place left, stki_place right)
{
    return left.epoch != right.epoch ? left.epoch < right.epoch : left.position < right.position;
}

/* Goes on from the first place at or after `place` that is read. */
static void move_to(stki_fetcher *fetcher, stki_place place)
{
    const stki_plan *plan = fetcher->plan;
    int64_t first = stki_plan_first_position(plan);
    bool has_ended = plan->resumed.is_set && place.epoch == plan->resumed.epoch
                         ? place.position >= stki_plan_epoch_length(plan, place.epoch)
                         : place.position - first >= stki_plan_count_positions(plan);
    fetcher->next = has_ended ? (stki_place){place.epoch + 1, first}
                              : (stki_place){place.epoch, stki_max(place.position, first)};
}

static bool has_more(const stki_fetcher *fetcher)
{
    return fetcher->left > 0 && fetcher->next.epoch < fetcher->plan->schedule.epochs;
}

void stki_fetcher_start(stki_fetcher *fetcher, const stki_cursor *cursor)
{
    const stki_schedule *schedule = &fetcher->plan->schedule;
    move_to(fetcher, (stki_place){cursor->epoch, cursor->position});
    /* Nothing is known yet of the records' sizes. */
    fetcher->window = fetcher->budget->limit == STKI_NO_LIMIT ? FIRST_WINDOW : 1;
    fetcher->left = fetcher->plan->is_direct
                        ? stki_multiply_capped(stki_max(schedule->batch_limit - cursor->batches, 0),
                                               schedule->batch_size)
                        : STKI_NO_LIMIT;
}

/* ---- On the storage's threads, without the lock ---- */

static bool admit(stki_fetch *fetch)
{
    stki_fetched *item = fetch->owner;
    stki_fetcher *fetcher = item->fetcher;
    stki_budget *budget = fetcher->budget;
    pthread_mutex_lock(&fetcher->monitor->lock);
    /* A record on its own may pass the limit, or it could never be read. */
    bool fits = budget->fetched_bytes == item->bytes ||
                fetch->size <= budget->fetch_room - budget->fetched_bytes;
    item->bytes += fits ? fetch->size : 0;
    budget->fetched_bytes += fits ? fetch->size : 0;
    item->size += fetch->size;
    pthread_mutex_unlock(&fetcher->monitor->lock);
    return fits;
}

static void count_down(stki_fetched *item)
{
    if (atomic_fetch_sub(&item->unfinished, 1) > 1) {
        return;
    }
    stki_fetcher *fetcher = item->fetcher;
    stki_monitor *monitor = fetcher->monitor;
    pthread_mutex_lock(&monitor->lock);
    item->has_arrived = true;
    fetcher->in_flight--;
    fetcher->measured = stki_min(fetcher->measured + 1, RECORDS_IN_MEAN);
    fetcher->mean_size += (item->size - fetcher->mean_size) / fetcher->measured;
    fetcher->metrics->work.usage.storage_bytes += item->bytes;
    fetcher->metrics->work.records_read_ahead += item->reads.fetches != NULL;
    for (const stki_fetch *fetch = item->reads.fetches; fetch; fetch = fetch->next) {
        stki_traffic_add(&fetcher->metrics->work.traffic, &fetch->traffic);
    }
    if (stki_is_cancelled(monitor)) {
        pthread_cond_broadcast(&monitor->parked_wake);
    } else if (item == fetcher->queue.first) {
        stki_wake_worker(monitor);
    }
    pthread_mutex_unlock(&monitor->lock);
}

static void note_finished(stki_fetch *fetch)
{
    count_down(fetch->owner);
}

/* ---- Asking ---- */

static int64_t fitting_records(const stki_fetcher *fetcher)
{
    return stki_max(fetcher->budget->fetch_room / PLANNED_PART / (fetcher->mean_size + 1), 1);
}

bool stki_fetcher_ask(stki_fetcher *fetcher, stki_fetched_list *asked)
{
    int64_t room = stki_min(fetcher->window, fitting_records(fetcher)) - fetcher->in_use;
    *asked = (stki_fetched_list){0};
    for (; asked->count < stki_min(room, STKI_STRIP) && has_more(fetcher); asked->count++) {
        stki_fetched *item = fetcher->unused;
        fetcher->unused = item->next;
        *item = (stki_fetched){.fetcher = fetcher, .place = fetcher->next, .unfinished = 1};
        append(&fetcher->queue, item);
        asked->first = asked->first ? asked->first : item;
        move_to(fetcher, (stki_place){item->place.epoch, item->place.position + 1});
        fetcher->left--;
    }
    fetcher->in_use += asked->count;
    fetcher->in_flight += asked->count;
    return asked->count > 0;
}

static void submit_record(const stki_plan *plan, stki_fetched *item)
{
    const stki_program *program = &plan->programs[item->source];
    const stki_source *source = program->source;
    if (source->is_remote && source->will_need && !stki_cache_has(program, item->record)) {
        source->will_need(source->stage.state, item->record, &item->reads);
    }
    for (stki_fetch *fetch = item->reads.fetches; fetch; fetch = fetch->next) {
        fetch->cancel = &item->fetcher->monitor->is_cancelled;
        fetch->owner = item;
        fetch->admit = admit;
        fetch->on_finished = note_finished;
        item->unfinished++;
        stki_fetch_submit(fetch);
    }
}

void stki_fetcher_submit(stki_worker *worker, const stki_fetched_list *asked)
{
    stki_sample_ids *ids = &worker->ids;
    stki_fetched *items[STKI_STRIP];
    atomic_store_explicit(&worker->group, STKI_READ_GROUP, memory_order_relaxed);
    /* Others may be appending to the last, and each is theirs once it is counted down. */
    for (int index = 0; index < asked->count; index++) {
        items[index] = index == 0 ? asked->first : items[index - 1]->next;
        ids->position[index] = items[index]->place.position;
        ids->pass[index] = stki_plan_pass(worker->plan, items[index]->place.epoch);
    }
    stki_order_resolve(worker->plan->order, ids, 0, (int)asked->count);
    for (int index = 0; index < asked->count; index++) {
        items[index]->asked_ns = worker->task_start_ns;
        items[index]->source = ids->source[index];
        items[index]->record = ids->position[index];
        if (ids->source[index] != STKI_NO_SOURCE) {
            submit_record(worker->plan, items[index]);
        }
        count_down(items[index]);
    }
    stki_worker_charge(worker, STKI_READ_GROUP, 0);
}

/* ---- Taking ---- */

static void recycle(stki_fetcher *fetcher, stki_fetched *item)
{
    stki_fetch_free(item->reads.fetches);
    fetcher->budget->fetched_bytes -= item->bytes;
    fetcher->in_use--;
    item->next = fetcher->unused;
    fetcher->unused = item;
}

void stki_fetcher_release(stki_fetcher *fetcher, stki_fetched_list *taken)
{
    while (taken->count > 0) {
        recycle(fetcher, pop(taken));
    }
}

/* A task has got less than it wanted. */
static void widen(stki_fetcher *fetcher, stki_place place)
{
    if (fetcher->in_use >= fetcher->window && fetcher->window < fitting_records(fetcher) &&
        !is_before(place, fetcher->widen_from)) {
        fetcher->window = stki_min(2 * fetcher->window, WIDEST_WINDOW);
        fetcher->widen_from = fetcher->next;
    }
}

static void note_starving(stki_fetcher *fetcher, bool is_starved)
{
    stki_metrics *metrics = fetcher->metrics;
    if (is_starved != metrics->awaits_storage) {
        stki_metrics_settle(metrics, stki_now_ns());
        metrics->awaits_storage = is_starved;
    }
    if (is_starved && fetcher->measured > 0) {
        metrics->is_fetch_room_short = fetcher->budget->fetch_room < STKI_LARGEST_FETCH_ROOM &&
                                       fitting_records(fetcher) <= fetcher->window;
    }
}

int64_t stki_fetcher_take(stki_fetcher *fetcher, stki_place place, int64_t wanted,
                          stki_fetched_list *taken)
{
    /* Padding is passed over, and so is the rest of an epoch that has enough survivors. */
    stki_fetched_list *queue = &fetcher->queue;
    while (queue->first && queue->first->has_arrived && is_before(queue->first->place, place)) {
        recycle(fetcher, pop(queue));
    }
    if (is_before(fetcher->next, place)) {
        move_to(fetcher, place);
    }
    bool is_coming = queue->first ? !is_before(place, queue->first->place)
                                  : has_more(fetcher) && !is_before(place, fetcher->next);
    int64_t count = is_coming ? 0 : 1;
    for (; is_coming && count < wanted && queue->first && queue->first->has_arrived; count++) {
        append(taken, pop(queue));
    }
    if (count < wanted) {
        widen(fetcher, place);
    }
    note_starving(fetcher, count == 0 && queue->first);
    return count;
}

const stki_fetched *stki_fetcher_awaited(const stki_fetcher *fetcher)
{
    return fetcher->metrics->awaits_storage ? fetcher->queue.first : NULL;
}

void stki_fetcher_stop(stki_fetcher *fetcher)
{
    stki_monitor *monitor = fetcher->monitor;
    pthread_mutex_lock(&monitor->lock);
    while (fetcher->in_flight > 0) {
        pthread_cond_wait(&monitor->parked_wake, &monitor->lock);
    }
    stki_fetcher_release(fetcher, &fetcher->queue);
    pthread_mutex_unlock(&monitor->lock);
}
