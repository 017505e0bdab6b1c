/* An entry is a list of values, then their shapes and data, then the stage's own part. */
#include "pipeline/exec/cached.h"

#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/cache/cache.h"
#include "pipeline/chain/schema.h"
#include "pipeline/exec/budget.h"

typedef struct entry {
    const void *own;
    stki_value values[];
} entry;

static size_t padded(size_t bytes)
{
    return stki_align_up(bytes, _Alignof(max_align_t));
}

static const int32_t *cached_values(const stki_step *step)
{
    return step->inputs + step->input_count - step->cached_count;
}

/* The latest cache that has the record wins, since it spares the most. */
static const entry *find(const stki_program *program, int64_t record, int32_t *step_index)
{
    for (*step_index = program->last_cache_step; *step_index > 0; --*step_index) {
        const stki_step *step = &program->steps[*step_index];
        const entry *found =
            step->cache ? stki_cache_find(step->cache, step->first_slot + record) : NULL;
        if (found) {
            return found;
        }
    }
    return NULL;
}

bool stki_cache_has(const stki_program *program, int64_t record)
{
    int32_t step;
    return find(program, record, &step) != NULL;
}

void stki_cache_recall(stki_worker *worker, const stki_program *program, stki_sample *samples,
                       int64_t count)
{
    int64_t hits = 0;
    for (stki_sample *sample = samples; sample < samples + count; sample++) {
        const entry *found = find(program, sample->id.record, &sample->first_step);
        if (!found) {
            continue;
        }
        const stki_step *step = &program->steps[sample->first_step];
        for (int32_t index = 0; index < step->cached_count; index++) {
            sample->values[cached_values(step)[index]] = found->values[index];
        }
        sample->cached = found->own;
        hits++;
    }
    worker->work.cache_hits += hits;
    worker->work.cache_misses += count - hits;
}

const void *stki_call_cached(const stk_call *call)
{
    const stki_sample *sample = call->sample;
    return call->step == &call->program->steps[sample->first_step] ? sample->cached : NULL;
}

static int64_t slot_of(const stk_call *call)
{
    return call->step->first_slot + call->sample->id.record;
}

/* Gives the offset of the stage's own part. Only measures while `target` is NULL. */
static size_t lay_out(const stk_call *call, entry *target)
{
    const stki_step *step = call->step;
    size_t offset = padded(sizeof *target + (size_t)step->cached_count * sizeof(stki_value));
    for (int32_t index = 0; index < step->cached_count; index++) {
        const stki_value_plan *planned = &call->program->values[cached_values(step)[index]];
        const stki_value *value = &call->sample->values[cached_values(step)[index]];
        bool is_fixed = planned->fixed_bytes >= 0;
        size_t shape_bytes = is_fixed ? 0 : (size_t)planned->field->ndim * sizeof *value->shape;
        size_t bytes = (size_t)(is_fixed ? planned->fixed_bytes
                                         : stki_shape_bytes(planned->field, value->shape));
        if (target) {
            unsigned char *place = (unsigned char *)target + offset;
            target->values[index] = (stki_value){
                .data = memcpy(place + padded(shape_bytes), value->data, bytes),
                .shape =
                    is_fixed ? planned->field->shape : memcpy(place, value->shape, shape_bytes),
            };
        }
        offset += padded(shape_bytes) + padded(bytes);
    }
    return offset;
}

/* The caches of a plan share what the memory limit leaves them, in proportion to their budgets. */
static int64_t allowance_of(const stki_worker *worker, const stki_cache *cache)
{
    if (worker->budget->cache_room == worker->plan->cache_budget) {
        return STKI_NO_LIMIT;
    }
    double share = stki_share(stki_cache_budget(cache), worker->plan->cache_budget);
    return (int64_t)(share * (double)worker->budget->cache_room);
}

bool stki_call_admit(stk_call *call, size_t own_bytes, size_t working_bytes,
                     stki_admission *admission)
{
    const stki_budget *budget = call->worker->budget;
    stki_cache *cache = call->step->cache;
    /* Filling the cache must never be why a sample passes the memory limit. */
    if ((int64_t)working_bytes > budget->limit - budget->batch_bytes - budget->cache_room) {
        return false;
    }
    size_t offset = lay_out(call, NULL);
    int64_t bytes = (int64_t)(offset + own_bytes);
    entry *added = stki_cache_take(cache, slot_of(call), bytes, allowance_of(call->worker, cache));
    if (!added) {
        return false;
    }
    lay_out(call, added);
    *admission = (stki_admission){(unsigned char *)added + offset, added, bytes};
    added->own = admission->own;
    return true;
}

const void *stki_call_publish(stk_call *call, const stki_admission *admission)
{
    const entry *standing =
        stki_cache_publish(call->step->cache, slot_of(call), admission->entry, admission->bytes);
    return standing ? standing->own : NULL;
}

void stki_call_refuse(stk_call *call, const stki_admission *admission)
{
    stki_cache_refuse(call->step->cache, slot_of(call), admission->entry, admission->bytes);
}
