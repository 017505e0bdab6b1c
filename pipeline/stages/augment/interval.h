/* A parameter that is one number, or a least and a greatest to draw between. */
#ifndef STOKER_PIPELINE_STAGES_AUGMENT_INTERVAL_H
#define STOKER_PIPELINE_STAGES_AUGMENT_INTERVAL_H

#include "lib/base/error.h"
#include "lib/base/random.h"
#include "pipeline/chain/definition.h"

typedef struct stki_interval {
    double low;
    double high;
} stki_interval;

/* Reads `given`, a list of doubles, which must lie within `limits`. `*range` is left as it is if
 * the list is not given. */
stk_status stki_interval_read(stki_interval *range, const char *name, stki_list given,
                              stki_interval limits, stki_failure *failure);

uint64_t stki_interval_hash(uint64_t hash, stki_interval range);

static inline bool stki_interval_is_random(stki_interval range)
{
    return range.low < range.high;
}

/* It takes one draw, also for a single number. */
static inline double stki_interval_draw(stki_interval range, stki_random *random)
{
    return range.low + stki_random_uniform(random) * (range.high - range.low);
}

#endif
