#include "pipeline/sources/parquet/cache.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/source.h"

enum {
    /* Nothing signals a cancellation here. */
    POLL_NS = 10 * 1000 * 1000,
    /* A carrier is nearly always an earlier row, which another worker is about to reach. If it is
     * not, or is passed over, the segment is read once more. */
    CARRIER_PATIENCE_NS = 500 * 1000 * 1000
};

void stki_parquet_cache_init(stki_parquet_cache *cache)
{
    pthread_mutex_init(&cache->lock, NULL);
    stki_condition_init(&cache->changed);
}

static void drop(stki_parquet_cache *cache, stki_parquet_entry *entry)
{
    stki_parquet_entry **link = &cache->entries;
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    cache->bytes -= entry->bytes;
    entry->segment->entry = NULL;
    stki_parquet_unpacked_free(&entry->unpacked);
    free(entry);
}

static void drop_all(stki_parquet_cache *cache)
{
    while (cache->entries) {
        drop(cache, cache->entries);
    }
}

void stki_parquet_cache_free(stki_parquet_cache *cache)
{
    drop_all(cache);
    pthread_cond_destroy(&cache->changed);
    pthread_mutex_destroy(&cache->lock);
}

void stki_parquet_cache_join(stki_parquet_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->workers++;
    pthread_mutex_unlock(&cache->lock);
}

void stki_parquet_cache_leave(stki_parquet_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    if (--cache->workers == 0) {
        drop_all(cache);
        cache->age++;
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool has_other_carrier(const stki_parquet_cache *cache, const stki_parquet_segment *segment,
                              int64_t row)
{
    return segment->carrier && segment->carrier != row + 1 && segment->carrier_age == cache->age;
}

bool stki_parquet_cache_wants(stki_parquet_cache *cache, stki_parquet_segment *segment, int64_t row)
{
    pthread_mutex_lock(&cache->lock);
    bool wants = !segment->entry && !has_other_carrier(cache, segment, row);
    if (wants) {
        segment->carrier = row + 1;
        segment->carrier_age = cache->age;
    } else if (segment->entry && segment->entry->uses >= segment->rows) {
        /* The next epoch has come back to it. */
        segment->entry->uses = 0;
        segment->entry->last_use = ++cache->clock;
    }
    pthread_mutex_unlock(&cache->lock);
    return wants;
}

/* One that has given each of its rows, unless all can stay; else the stalest, if room is short. */
static stki_parquet_entry *choose_victim(const stki_parquet_cache *cache, int64_t needed,
                                         int64_t room)
{
    if (cache->whole_bytes <= room && cache->bytes <= room - needed) {
        return NULL;
    }
    stki_parquet_entry *stalest = NULL;
    for (stki_parquet_entry *entry = cache->entries; entry; entry = entry->next) {
        if (entry->pins > 0) {
            continue;
        }
        if (entry->uses >= entry->segment->rows && cache->whole_bytes > room) {
            return entry;
        }
        stalest = !stalest || entry->last_use < stalest->last_use ? entry : stalest;
    }
    return cache->bytes > room - needed ? stalest : NULL;
}

/* Room that other loads have taken comes back soon. Pinned entries are not waited for, because
 * their workers may be waiting for memory themselves. */
static bool make_room(stki_parquet_cache *cache, const stki_parquet_segment *segment, int64_t room)
{
    for (stki_parquet_entry *victim; (victim = choose_victim(cache, segment->memory, room));) {
        drop(cache, victim);
    }
    return cache->loads == 0 || cache->bytes <= room - segment->memory - segment->size;
}

/* Gives up the lock meanwhile. */
static stk_status load(stki_parquet_cache *cache, stki_parquet_segment *segment, stk_call *call)
{
    stki_parquet_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        return stki_fail_memory(stki_call_failure(call));
    }
    *entry = (stki_parquet_entry){.unpacked.returns_pages =
                                      stki_call_shared_room(call) < cache->wanted_bytes,
                                  .segment = segment,
                                  .next = cache->entries,
                                  .bytes = segment->memory + segment->size,
                                  .pins = 1};
    cache->entries = segment->entry = entry;
    cache->bytes += entry->bytes;
    cache->loads++;
    segment->carrier = 0;
    pthread_mutex_unlock(&cache->lock);
    const stki_reads reads = stki_call_reads(call);
    stk_status status =
        stki_parquet_load(segment, &reads, &entry->unpacked, stki_call_failure(call));
    pthread_mutex_lock(&cache->lock);
    cache->loads--;
    cache->bytes += entry->unpacked.memory - entry->bytes;
    entry->bytes = entry->unpacked.memory;
    entry->is_ready = true;
    entry->pins--;
    if (status != STK_OK) {
        drop(cache, entry);
    }
    pthread_cond_broadcast(&cache->changed);
    return status;
}

static stk_status make_ready(stki_parquet_cache *cache, stki_parquet_segment *segment,
                             stk_call *call)
{
    int64_t room = stki_call_shared_room(call);
    if (segment->memory / 2 > room) {
        return stki_fail(stki_call_failure(call), STK_E_NOMEM,
                         "the rows that are stored with this one need %" PRId64
                         " bytes, which the memory limit does not allow",
                         segment->memory);
    }
    bool is_remote = stki_is_remote(segment->chunk->file->path);
    int64_t deadline = stki_now_ns() + (is_remote ? CARRIER_PATIENCE_NS : 0);
    while (!segment->entry || !segment->entry->is_ready) {
        int64_t now = stki_now_ns();
        bool awaits_carrier =
            now < deadline && has_other_carrier(cache, segment, stk_call_record(call));
        if (!segment->entry && !awaits_carrier && make_room(cache, segment, room)) {
            return load(cache, segment, call);
        }
        if (stk_call_cancelled(call)) {
            return stki_fail(stki_call_failure(call), STK_E_CANCELLED, "it was cancelled");
        }
        stki_condition_wait(&cache->changed, &cache->lock, now + POLL_NS);
    }
    return STK_OK;
}

stk_status stki_parquet_cache_pin(stki_parquet_cache *cache, stki_parquet_segment *segment,
                                  stk_call *call)
{
    pthread_mutex_lock(&cache->lock);
    bool is_ready = segment->entry && segment->entry->is_ready;
    stk_status status = is_ready ? STK_OK : make_ready(cache, segment, call);
    if (status == STK_OK) {
        segment->entry->pins++;
        segment->entry->uses++;
        segment->entry->last_use = ++cache->clock;
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void stki_parquet_cache_unpin(stki_parquet_cache *cache, stki_parquet_segment *segment)
{
    pthread_mutex_lock(&cache->lock);
    segment->entry->pins--;
    pthread_mutex_unlock(&cache->lock);
}
