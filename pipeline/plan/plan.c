#include "pipeline/plan/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/chain/schema.h"

int32_t stki_plan_group(stki_plan *plan, const char *name)
{
    for (int32_t group = 0; group < plan->group_count; group++) {
        if (strcmp(plan->groups[group], name) == 0) {
            return group;
        }
    }
    size_t count = (size_t)plan->group_count;
    const char **groups = stki_arena_zeroed(&plan->arena, count + 1, sizeof *groups);
    if (!groups) {
        return -1;
    }
    for (size_t group = 0; group < count; group++) {
        groups[group] = plan->groups[group];
    }
    groups[count] = name;
    plan->groups = groups;
    return plan->group_count++;
}

bool stki_plan_group_may_wait(const stki_plan *plan, int32_t group)
{
    for (const stki_program *program = plan->programs;
         program < plan->programs + plan->program_count; program++) {
        for (int32_t index = 0; index < program->step_count; index++) {
            const stki_step *step = &program->steps[index];
            if (step->group == group &&
                (index == 0 || (step->stage->flags & STKI_STAGE_CALLS_USER))) {
                return true;
            }
        }
    }
    return false;
}

const stki_order *stki_plan_final_shard(const stki_plan *plan)
{
    return plan->order->node->kind == STKI_NODE_SHARD ? plan->order : NULL;
}

void stki_plan_describe(const stki_plan *plan, int32_t number, int64_t record,
                        char text[STKI_TEXT_SIZE])
{
    const stki_source *source = plan->programs[number].source;
    if (source->describe && !source->stream) {
        source->describe(source->stage.state, record, text, STKI_TEXT_SIZE);
    } else if (plan->program_count > 1) {
        snprintf(text, STKI_TEXT_SIZE, "record %" PRId64 " of source %d", record, number);
    } else {
        snprintf(text, STKI_TEXT_SIZE, "record %" PRId64, record);
    }
}

static stk_status plan_batch_stage(stki_plan *plan, stki_failure *failure)
{
    const stk_dataset *node = plan->dataset;
    while (node && node->kind != STKI_NODE_BATCH_STAGE) {
        node = node->input;
    }
    if (!node) {
        return STK_OK;
    }
    plan->batch_stage = node;
    for (int index = 0; node->batch_stage.fields[index]; index++) {
        plan->batch_stage_columns[index] =
            stki_schema_find(plan->dataset, node->batch_stage.fields[index]);
    }
    plan->batch_stage_group = stki_plan_group(plan, node->batch_stage.kind);
    return plan->batch_stage_group < 0 ? stki_fail_memory(failure) : STK_OK;
}

stk_status stki_plan_compile(stki_plan *plan, const stk_dataset *dataset, const stk_iter_opts *opts,
                             stki_failure *failure)
{
    if (dataset->schedule.batch_size == 0) {
        return stki_fail(failure, STK_E_INVALID, "the dataset is not batched; add stk_ds_batch()");
    }
    plan->dataset = stk_ds_ref((stk_dataset *)dataset);
    plan->schedule = dataset->schedule;
    plan->seed = opts->seed;
    plan->first_epoch = opts->first_epoch;
    plan->order = stki_order_compile(dataset, opts->seed, &plan->arena);
    if (!plan->order) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_plan_columns(plan, failure));
    STKI_TRY(stki_plan_programs(plan, failure));
    plan->copy_group = stki_plan_group(plan, "batch");
    if (plan->copy_group < 0) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(plan_batch_stage(plan, failure));
    if (opts->device == STK_DEVICE_CUDA && !plan->packs &&
        !(opts->flags & STK_ITER_FINISH_ON_CPU)) {
        STKI_TRY(stki_plan_finishing(plan, failure));
    }
    stki_plan_promises(plan);
    return STK_OK;
}

void stki_plan_free(stki_plan *plan)
{
    stk_ds_release(plan->dataset);
    stki_arena_free(&plan->arena);
}
