/* Turns the path from each source to the top of the dataset into a program, and decides which steps
 * prepare a sample, which write it, and where each value lives. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/chain/schema.h"
#include "pipeline/plan/plan.h"

/* The latest value of that name, among the first `count`. The builders made sure that it exists. */
static int32_t find_value(const stki_program *program, int32_t count, const char *name)
{
    int32_t value = count - 1;
    while (value > 0 && strcmp(program->values[value].name, name) != 0) {
        value--;
    }
    return value;
}

static int32_t find_local(stki_plan *plan, const stki_stage *stage)
{
    if (!stage->worker_init) {
        return -1;
    }
    for (int32_t local = 0; local < plan->local_count; local++) {
        if (plan->locals[local] == stage) {
            return local;
        }
    }
    plan->locals[plan->local_count] = stage;
    return plan->local_count++;
}

static void add_value(stki_program *program, const stk_field *field)
{
    program->values[program->value_count++] = (stki_value_plan){
        .field = field,
        .name = field->name,
        .fixed_bytes = stki_field_is_fixed(field) ? stki_shape_bytes(field, field->shape) : -1,
        .writer = program->step_count,
        .column = -1,
    };
}

static void list_cache(stki_plan *plan, stki_cache *cache)
{
    for (int32_t index = 0; index < plan->cache_count; index++) {
        if (plan->caches[index] == cache) {
            return;
        }
    }
    plan->caches[plan->cache_count++] = cache;
    plan->cache_budget = stki_add_capped(plan->cache_budget, stki_cache_budget(cache));
}

/* Adds to `inputs` every field but `index` that the stage does not replace. Returns how many. */
static int32_t add_cached_values(const stki_program *program, const stk_dataset *node,
                                 int32_t *inputs)
{
    int32_t count = 0;
    for (int32_t field = 0; field + 1 < stk_ds_field_count(node->input); field++) {
        const char *name = stk_ds_field_at(node->input, field)->name;
        int32_t value = find_value(program, program->value_count, name);
        bool is_replaced = false;
        for (int32_t index = 0; index < node->output_count; index++) {
            is_replaced |= strcmp(node->source.stage.outputs[index]->name, name) == 0;
        }
        if (!is_replaced) {
            inputs[node->input_count + count++] = value;
        }
    }
    return count;
}

/* `first_slot` counts the records of the sources beneath `node` that are left of the program's. */
static stk_status add_step(stki_plan *plan, stki_program *program, const stk_dataset *node,
                           int64_t first_slot, stki_failure *failure)
{
    const stki_stage *stage = &node->source.stage;
    if (stage->flags & STKI_STAGE_ABSORBS_PREVIOUS) {
        program->value_count = program->steps[--program->step_count].first_output;
    }
    int32_t room = node->input_count + (node->cache ? program->value_count : 0);
    int32_t *inputs = stki_arena_zeroed(&plan->arena, (size_t)room, sizeof *inputs);
    int32_t group = stki_plan_group(plan, stage->name);
    if (!inputs || group < 0) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < node->input_count; index++) {
        inputs[index] = find_value(program, program->value_count, stage->inputs[index]);
        plan->most_axes =
            (int32_t)stki_max(plan->most_axes, program->values[inputs[index]].field->ndim);
    }
    plan->most_inputs = (int32_t)stki_max(plan->most_inputs, node->input_count);
    int32_t cached_count = 0;
    if (node->cache) {
        cached_count = add_cached_values(program, node, inputs);
        program->last_cache_step = program->step_count;
        list_cache(plan, node->cache);
    }
    program->steps[program->step_count] = (stki_step){
        .stage = stage,
        .inputs = inputs,
        .input_count = node->input_count + cached_count,
        .first_output = program->value_count,
        .output_count = node->output_count,
        .local = find_local(plan, stage),
        .group = group,
        .salt = node->salt,
        .cache = node->cache,
        .cached_count = cached_count,
        .first_slot = first_slot,
    };
    for (int32_t index = 0; index < node->output_count; index++) {
        add_value(program, stage->outputs[index]);
    }
    program->step_count++;
    program->read_count = node->kind != STKI_NODE_STAGE ? program->step_count : program->read_count;
    plan->takes_strips |= (stage->flags & STKI_STAGE_TAKES_STRIPS) != 0;
    plan->calls_user |= (stage->flags & STKI_STAGE_CALLS_USER) != 0;
    if (stage->flags & STKI_STAGE_DROPS) {
        program->prepare_count = program->step_count;
    }
    return STK_OK;
}

static void add_policy(stki_program *program, const stk_dataset *node)
{
    program->policy = node->mode;
    program->covered_count = program->step_count;
    if (node->mode == STK_BAD_SKIP) {
        program->prepare_count = program->step_count;
    }
}

/* Values are found by name, so one that had the new name, and was dropped since, loses it. */
static void rename_value(stki_program *program, const stk_dataset *node)
{
    const stk_field *renamed = &node->fields[node->index];
    int32_t value = find_value(program, program->value_count, node->source.stage.inputs[0]);
    for (int32_t later = value + 1; later < program->value_count; later++) {
        if (strcmp(program->values[later].name, renamed->name) == 0) {
            program->values[later].name = "";
        }
    }
    program->values[value].name = renamed->name;
}

static stk_status add_zip(stki_plan *plan, stki_program *program, const stk_dataset *zip,
                          const stki_zip_side *outer, stki_failure *failure);

/* Adds the steps of `node` and of all beneath it, which lie on one side of a zip. */
static stk_status add_side(stki_plan *plan, stki_program *program, const stk_dataset *node,
                           const stki_zip_side *side, stki_failure *failure)
{
    if (node->sides[0]) {
        return add_zip(plan, program, node, side, failure);
    }
    STKI_TRY(node->input ? add_side(plan, program, node->input, side, failure) : STK_OK);
    if (node->kind == STKI_NODE_RENAME) {
        rename_value(program, node);
    } else if (node->kind == STKI_NODE_SOURCE || node->kind == STKI_NODE_STAGE) {
        STKI_TRY(add_step(plan, program, node, 0, failure));
        program->steps[program->step_count - 1].side = side;
    }
    return STK_OK;
}

static stk_status add_zip(stki_plan *plan, stki_program *program, const stk_dataset *zip,
                          const stki_zip_side *outer, stki_failure *failure)
{
    for (int number = 0; number < 2; number++) {
        stki_zip_side *side = stki_arena_take(&plan->arena, sizeof *side);
        if (!side) {
            return stki_fail_memory(failure);
        }
        *side = (stki_zip_side){stki_zip_order(zip, number), outer,
                                stki_combine(outer ? outer->salt : 0, (uint64_t)number + 1)};
        int32_t value = program->value_count;
        STKI_TRY(add_side(plan, program, zip->sides[number], side, failure));
        /* What this side has dropped must not hide the other's field of that name. */
        for (; value < program->value_count; value++) {
            if (!stk_ds_field(zip->sides[number], program->values[value].name)) {
                program->values[value].name = "";
            }
        }
    }
    return STK_OK;
}

/* Counts the stages of `node`, which are many for a zip, and their outputs. */
static void count_steps(const stk_dataset *node, size_t *steps, size_t *values)
{
    *steps += node->source.stage.kind != NULL;
    *values += (size_t)node->output_count;
    for (int number = 0; number < 2; number++) {
        for (const stk_dataset *each = node->sides[number]; each; each = each->input) {
            count_steps(each, steps, values);
        }
    }
}

static void link_columns(const stki_plan *plan, stki_program *program)
{
    for (int32_t column = 0; column < plan->field_count; column++) {
        int32_t value = find_value(program, program->value_count, plan->columns[column].field.name);
        program->column_values[column] = value;
        if (plan->columns[column].kind != STKI_COLUMN_FIXED) {
            program->prepare_count =
                (int32_t)stki_max(program->prepare_count, program->values[value].writer + 1);
        }
    }
}

/* The documents are finished before the pack sees them, and have no row of their own. */
static void link_pack(stki_program *program, const stk_dataset *pack)
{
    program->document_value = find_value(program, program->value_count, pack->packing.field);
    program->values[program->document_value].is_kept = true;
    program->prepare_count = program->step_count;
}

/* `path` runs down to a source or a pack, from the top of the dataset or from beneath `pack`. */
static stk_status build_program(stki_plan *plan, const stk_dataset *const *path, size_t length,
                                const stk_dataset *pack, stki_failure *failure)
{
    const stk_dataset *source = path[length - 1];
    int32_t number = plan->program_count++;
    stki_program *program = &plan->programs[number];
    size_t steps = 0;
    size_t values = 1;
    for (size_t index = 0; index < length; index++) {
        count_steps(path[index], &steps, &values);
    }
    *program = (stki_program){
        .source = &source->source,
        .steps = stki_arena_zeroed(&plan->arena, steps, sizeof *program->steps),
        .values = stki_arena_zeroed(&plan->arena, values, sizeof *program->values),
        .column_values =
            stki_arena_zeroed(&plan->arena, (size_t)plan->field_count, sizeof(int32_t)),
        .policy = STK_BAD_FAIL,
        .replacements = stki_order_policy(plan->order, number),
    };
    if (!program->steps || !program->values || !program->column_values) {
        return stki_fail_memory(failure);
    }
    add_value(program, stk_ds_field(source, STKI_INDEX_FIELD));
    int64_t first_slot = 0;
    for (size_t index = length; index-- > 0;) {
        const stk_dataset *node = path[index];
        if (node->sides[0]) {
            STKI_TRY(add_zip(plan, program, node, NULL, failure));
        } else if (node == source || node->kind == STKI_NODE_STAGE) {
            STKI_TRY(add_step(plan, program, node, first_slot, failure));
        } else if (node->kind == STKI_NODE_POLICY) {
            add_policy(program, node);
        } else if (node->kind == STKI_NODE_RENAME) {
            rename_value(program, node);
        } else if (node->input && path[index + 1] != node->input) {
            first_slot = stki_add_capped(first_slot, node->input->traits.records);
        }
    }
    if (pack) {
        link_pack(program, pack);
    } else {
        link_columns(plan, program);
    }
    plan->can_read_ahead |= source->source.will_need && !plan->dataset->traits.is_stream;
    plan->most_values = (int32_t)stki_max(plan->most_values, program->value_count);
    return STK_OK;
}

/* A pack is numbered after the sources beneath it, which so keep their draws. */
static stk_status walk(stki_plan *plan, const stk_dataset *node, const stk_dataset **path,
                       size_t length, const stk_dataset *pack, stki_failure *failure)
{
    path[length++] = node;
    if (node->kind == STKI_NODE_PACK) {
        plan->packs = true;
        STKI_TRY(walk(plan, node->input, path + length, 0, node, failure));
    }
    if (!node->input || node->kind == STKI_NODE_PACK) {
        return build_program(plan, path, length, pack, failure);
    }
    STKI_TRY(walk(plan, node->input, path, length, pack, failure));
    return node->second ? walk(plan, node->second, path, length, pack, failure) : STK_OK;
}

static size_t count_stages(const stk_dataset *node)
{
    size_t count = 0;
    for (; node; node = node->input) {
        size_t values = 0;
        count_steps(node, &count, &values);
        count += count_stages(node->second);
    }
    return count;
}

static void place_values(const stki_plan *plan, stki_program *program)
{
    for (int32_t step = program->prepare_count; step < program->step_count; step++) {
        for (int32_t index = 0; index < program->steps[step].input_count; index++) {
            stki_value_plan *value = &program->values[program->steps[step].inputs[index]];
            value->is_kept = value->writer < program->prepare_count;
        }
    }
    for (int32_t column = 0; column < plan->field_count; column++) {
        stki_value_plan *value = &program->values[program->column_values[column]];
        if (value->writer < program->prepare_count) {
            value->is_kept = true;
        } else {
            value->column = column;
        }
    }
}

static bool has_direct_order(const stki_plan *plan)
{
    /* Padding must come last in its batch. Only a final shard's own padding does so by itself. */
    const stki_order *shard = stki_plan_final_shard(plan);
    const stki_traits *unsharded = &(shard ? shard->input : plan->order)->node->traits;
    return !unsharded->has_padding && !unsharded->is_stream;
}

stk_status stki_plan_programs(stki_plan *plan, stki_failure *failure)
{
    const stki_traits *traits = &plan->dataset->traits;
    stki_arena *arena = &plan->arena;
    const stk_dataset **path = stki_arena_zeroed(arena, (size_t)traits->depth + 1, sizeof *path);
    plan->programs = stki_arena_zeroed(arena, (size_t)traits->source_count, sizeof *plan->programs);
    size_t stages = count_stages(plan->dataset);
    plan->locals = stki_arena_zeroed(arena, stages, sizeof *plan->locals);
    plan->caches = stki_arena_zeroed(arena, stages, sizeof *plan->caches);
    if (!path || !plan->programs || !plan->locals || !plan->caches) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(walk(plan, plan->dataset, path, 0, NULL, failure));

    bool any_prepares = false;
    bool any_is_remote = false;
    for (int32_t number = 0; number < plan->program_count; number++) {
        any_prepares |= plan->programs[number].prepare_count > 0;
        any_is_remote |= plan->programs[number].source->is_remote;
    }
    plan->is_direct = !any_prepares && has_direct_order(plan);
    /* Remote reads arrive by position, and unless the plan is direct, writing goes by row. */
    plan->fetches = any_is_remote && plan->can_read_ahead;
    bool prepares_reads = plan->fetches && !plan->is_direct;
    for (int32_t number = 0; number < plan->program_count; number++) {
        /* A replacement may be dropped or have another size, so it cannot be left to the write. */
        stki_program *program = &plan->programs[number];
        if (program->document_value) {
            continue;
        }
        if (any_prepares || prepares_reads) {
            int64_t least =
                stki_max(program->covered_count, prepares_reads ? program->read_count : 0);
            program->prepare_count = (int32_t)stki_max(program->prepare_count, least);
        }
        /* Preparing runs ahead of writing, and would miss what is still waiting to be kept. A stage
         * that also computes stays where it is, or its cache would decide when a fault is seen. */
        const stki_step *next = &program->steps[program->prepare_count];
        program->prepare_count += program->prepare_count > 0 &&
                                  program->prepare_count < program->step_count && next->cache &&
                                  next->output_count == 0;
        place_values(plan, program);
    }
    return STK_OK;
}
