/* Works out which guarantees of docs/semantics.md a chain keeps, and why not. */
#include "lib/base/arith.h"
#include "pipeline/plan/plan.h"

static int count_shards(const stki_order *order)
{
    int count = 0;
    for (; order; order = order->input) {
        count += (order->node->kind == STKI_NODE_SHARD) + count_shards(order->second);
    }
    return count;
}

static bool is_uneven(const stki_order *order)
{
    int64_t length = order->input ? stki_order_length(order->input) : 0;
    return order->node->kind == STKI_NODE_SHARD && order->node->mode == STK_TAIL_KEEP &&
           order->node->count > 1 && length != STK_LENGTH_ENDLESS &&
           (length == STK_LENGTH_UNKNOWN || length % order->node->count != 0);
}

static bool has_uneven_shard(const stki_order *order)
{
    for (; order; order = order->input) {
        if (is_uneven(order) || has_uneven_shard(order->second)) {
            return true;
        }
    }
    return false;
}

static bool has_uneven_pack(const stki_order *order)
{
    for (; order; order = order->input) {
        if ((order->node->kind == STKI_NODE_PACK && stki_pack_is_uneven(order->node)) ||
            has_uneven_pack(order->second)) {
            return true;
        }
    }
    return false;
}

/* Shards that differ by a sample still get as many batches, unless that sample decides one. */
static bool extra_sample_changes_steps(const stki_plan *plan, const stki_order *shard)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t length = stki_order_length(shard->input);
    if (length == STK_LENGTH_UNKNOWN) {
        return true;
    }
    int64_t shorter = length / shard->node->count - schedule->skip;
    if (shorter < 0 || shorter >= schedule->take) {
        return false;
    }
    return (shorter + (schedule->tail == STK_TAIL_DROP)) % schedule->batch_size == 0;
}

static const char *why_unequal(const stki_plan *plan)
{
    const stki_schedule *schedule = &plan->schedule;
    bool never_runs_out = stki_order_length(plan->order) == STK_LENGTH_ENDLESS &&
                          (schedule->take == STKI_NO_LIMIT || !schedule->bucket_budget);
    if (never_runs_out) {
        return NULL;
    }
    if (has_uneven_pack(plan->order)) {
        return "a shard before pack gives each rank a different number of rows; shard after it, "
               "or repeat the documents for ever";
    }
    if (plan->dataset->traits.has_holes) {
        return "a filter or the skip policy drops a different number of samples on each rank";
    }
    if (schedule->bucket_budget) {
        return "max_elements cuts a different number of batches on each rank";
    }
    const stki_order *shard = stki_plan_final_shard(plan);
    if (has_uneven_shard(shard ? shard->input : plan->order) ||
        (shard && is_uneven(shard) && extra_sample_changes_steps(plan, shard))) {
        return "shards that keep their tail can differ by a sample; pad or drop it";
    }
    return NULL;
}

static const char *why_no_resume(const stki_plan *plan)
{
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_stream_ops *stream = plan->programs[number].source->stream;
        if (stream && !stream->seek && !stream->go_to) {
            return "a stream that cannot seek, such as a pipe, has no position to save";
        }
    }
    return NULL;
}

const char *stki_plan_why_not_elastic(const stki_plan *plan, bool has_holes,
                                      const stki_order *final_shard)
{
    if (plan->dataset->traits.is_stream && !plan->dataset->traits.is_elastic_stream) {
        return "the source is a stream";
    }
    if (has_holes) {
        return "a filter or the skip policy leaves each rank at a position of its own";
    }
    if (plan->schedule.bucket_field) {
        return "each rank sorts buckets of its own";
    }
    if (count_shards(plan->order) > (final_shard ? 1 : 0)) {
        return "the shard is not the last change of order, or replacement, before batch";
    }
    return NULL;
}

static const char *why_extra_copy(const stki_plan *plan)
{
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_program *program = &plan->programs[number];
        for (int32_t column = 0; column < plan->field_count && !program->document_value; column++) {
            const stki_value_plan *value = &program->values[program->column_values[column]];
            if (value->is_kept && value->writer > 0) {
                return "a field is computed before its row is known, because a stage at or after "
                       "it "
                       "can drop a sample or gives one whose size varies";
            }
        }
    }
    return NULL;
}

void stki_plan_promises(stki_plan *plan)
{
    plan->promises = (stk_promises){
        .struct_size = sizeof plan->promises,
        .unequal_steps = why_unequal(plan),
        .no_resume = why_no_resume(plan),
        .no_elastic = stki_plan_why_not_elastic(plan, plan->dataset->traits.has_holes,
                                                stki_plan_final_shard(plan)),
        .extra_copy = why_extra_copy(plan),
    };
}
