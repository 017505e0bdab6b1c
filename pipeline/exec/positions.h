/* The positions of an epoch that are read. Where samples are prepared, the schedule counts
 * survivors, and any position may be needed. */
#ifndef STOKER_PIPELINE_EXEC_POSITIONS_H
#define STOKER_PIPELINE_EXEC_POSITIONS_H

#include "lib/base/arith.h"
#include "pipeline/plan/plan.h"

static inline int64_t stki_plan_first_position(const stki_plan *plan)
{
    return plan->is_direct ? plan->schedule.skip : 0;
}

static inline int64_t stki_plan_count_positions(const stki_plan *plan)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t length = stki_order_length(plan->order);
    int64_t count = length < 0 ? STKI_NO_LIMIT : length - stki_plan_first_position(plan);
    if (plan->is_direct) {
        count = stki_min(count, schedule->take);
        count -= schedule->tail == STK_TAIL_DROP ? count % schedule->batch_size : 0;
    }
    return stki_max(count, 1);
}

#endif
