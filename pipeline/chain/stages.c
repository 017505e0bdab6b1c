/* Builders of the nodes that work on one sample at a time: sources, stages, select, rename and
 * policies. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/chain/schema.h"

static const int64_t scalar_shape[1];
static const stk_field index_field = {
    .struct_size = sizeof(stk_field),
    .name = STKI_INDEX_FIELD,
    .shape = scalar_shape,
    .dtype = STK_I64,
};

static bool is_listed(const char *const *names, const char *name)
{
    for (; names && *names; names++) {
        if (strcmp(*names, name) == 0) {
            return true;
        }
    }
    return false;
}

static stk_status copy_inputs(stk_dataset *node, const char *const *given, stki_failure *failure)
{
    int32_t count = 0;
    while (given && given[count]) {
        count++;
    }
    node->input_count = count;
    const char **names = stki_arena_zeroed(&node->arena, (size_t)count + 1, sizeof *names);
    if (!names) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < count; index++) {
        const stk_field *field;
        STKI_TRY(stki_ds_need_field(node->input, given[index], &field, failure));
        names[index] = field->name;
    }
    node->source.stage.inputs = names;
    return STK_OK;
}

static stk_status copy_outputs(stk_dataset *node, const stk_field *const *given,
                               stki_failure *failure)
{
    size_t count = 0;
    while (given && given[count]) {
        count++;
    }
    stk_field *fields = stki_arena_zeroed(&node->arena, count, sizeof *fields);
    const stk_field **list = stki_arena_zeroed(&node->arena, count + 1, sizeof *list);
    if (!fields || !list) {
        return stki_fail_memory(failure);
    }
    for (size_t index = 0; index < count; index++) {
        STKI_TRY(stki_field_copy(&fields[index], given[index], &node->arena, failure));
        list[index] = &fields[index];
        for (size_t earlier = 0; earlier < index; earlier++) {
            if (strcmp(fields[earlier].name, fields[index].name) == 0) {
                return stki_fail(failure, STK_E_INVALID, "two fields are called \"%s\"",
                                 fields[index].name);
            }
        }
    }
    node->source.stage.outputs = list;
    node->output_count = (int32_t)count;
    return STK_OK;
}

/* An output takes the place of the field that it replaces; others go last, before `index`. */
static stk_status derive_fields(stk_dataset *node, stki_failure *failure)
{
    const stki_stage *stage = &node->source.stage;
    const stk_field *before = node->fields;
    int32_t before_count = node->field_count;
    stk_field *fields = stki_arena_zeroed(
        &node->arena, (size_t)before_count + (size_t)node->output_count + 1, sizeof *fields);
    if (!fields) {
        return stki_fail_memory(failure);
    }
    node->fields = fields;
    node->field_count = 0;
    for (int32_t index = 0; index + 1 < before_count; index++) {
        bool stays = !(stage->flags & STKI_STAGE_CONSUMES_INPUTS) ||
                     !is_listed(stage->inputs, before[index].name);
        for (int32_t output = 0; output < node->output_count; output++) {
            stays |= strcmp(stage->outputs[output]->name, before[index].name) == 0;
        }
        if (stays) {
            fields[node->field_count++] = before[index];
        }
    }
    for (int32_t output = 0; output < node->output_count; output++) {
        int32_t place = stki_schema_find(node, stage->outputs[output]->name);
        fields[place >= 0 ? place : node->field_count++] = *stage->outputs[output];
    }
    fields[node->field_count++] = index_field;
    return STK_OK;
}

static uint64_t stage_settings(const stki_stage *stage)
{
    uint64_t hash = stki_combine(stki_combine_text(0, stage->kind), stage->settings);
    int32_t most = stage->own_fields > 0 ? stage->own_fields : INT32_MAX;
    for (int32_t index = 0; index < most && stage->inputs[index]; index++) {
        /* A fused stage may read what a field was made from, so the field's own name counts. */
        hash = stki_combine_text(hash, stage->own_fields > 0 ? stage->outputs[index]->name
                                                             : stage->inputs[index]);
    }
    for (int32_t index = 0; index < most && stage->outputs[index]; index++) {
        const stk_field *output = stage->outputs[index];
        hash = stki_combine(stki_combine_text(hash, output->name), (uint64_t)output->dtype);
        for (int32_t axis = 0; axis < output->ndim; axis++) {
            hash = stki_combine(hash, (uint64_t)output->shape[axis]);
        }
    }
    return hash;
}

/* The node gets `destroy` only once nothing can fail, so that add_node() runs it exactly once. */
static stk_status fill_stage(stk_dataset *node, const stki_source *given, stki_failure *failure)
{
    stki_stage *stage = &node->source.stage;
    node->source = *given;
    stage->destroy = NULL;
    stage->kind = stki_arena_text(&node->arena, given->stage.kind);
    stage->name = stki_arena_text(&node->arena, given->stage.name);
    if (!stage->kind || !stage->name) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(copy_inputs(node, given->stage.inputs, failure));
    STKI_TRY(copy_outputs(node, given->stage.outputs, failure));
    STKI_TRY(derive_fields(node, failure));
    if (stage->flags & STKI_STAGE_DROPS) {
        if (node->schedule.counts_survivors) {
            return stki_fail(
                failure, STK_E_UNSUPPORTED,
                "put it before the take or skip that counts an earlier filter's survivors");
        }
        node->traits.has_holes = true;
    }
    node->salt = stki_ds_next_salt(node->input, stage->kind);
    node->settings = stage_settings(stage);
    stage->destroy = given->stage.destroy;
    return STK_OK;
}

static stk_status fill_source(stk_dataset *node, const stki_source *source, stki_failure *failure)
{
    if (!source->stream && source->length < 0) {
        return stki_fail(failure, STK_E_INVALID, "the length is negative");
    }
    node->traits.positions = source->stream ? STK_LENGTH_UNKNOWN : source->length;
    node->traits.records = source->stream ? 0 : source->length;
    node->traits.is_stream = source->stream != NULL;
    node->traits.source_count = 1;
    node->traits.has_groups = source->groups.count > 0;
    return fill_stage(node, source, failure);
}

stk_status stki_node_become_source(stk_dataset *node, const stki_stage *stage,
                                   stki_failure *failure)
{
    node->field_count = 0;
    return fill_stage(node, &(const stki_source){.stage = *stage}, failure);
}

static stk_dataset *add_node(stk_dataset *dataset, stki_node_kind kind, const stki_source *given)
{
    stki_failure failure;
    if (stki_node_push(&dataset, kind, &failure) == STK_OK &&
        (kind == STKI_NODE_SOURCE ? fill_source : fill_stage)(dataset, given, &failure) == STK_OK) {
        return dataset;
    }
    dataset = stki_ds_fail(dataset, given->stage.kind, &failure);
    if (given->stage.destroy) {
        given->stage.destroy(given->stage.state);
    }
    return dataset;
}

stk_dataset *stki_ds_source(const stki_source *source)
{
    return add_node(NULL, STKI_NODE_SOURCE, source);
}

stk_dataset *stki_node_add_stage(stk_dataset *input, const stki_stage *stage)
{
    return add_node(input, STKI_NODE_STAGE, &(const stki_source){.stage = *stage});
}

stk_dataset *stki_ds_stage(stk_dataset *input, const stki_stage *stage)
{
    stki_failure failure;
    if (stki_node_check_samples(input, &failure) != STK_OK) {
        input = stki_ds_fail(input, stage->kind, &failure);
    }
    return stki_node_add_stage(input, stage);
}

const stki_stage *stki_ds_previous_stage(const stk_dataset *input)
{
    /* Reordering does not part two stages. A policy does, since it covers only the first, and
     * so does a rename, after which a name may mean another field. */
    for (; input && input->kind != STKI_NODE_POLICY && input->kind != STKI_NODE_RENAME &&
           input->kind != STKI_NODE_PACK && !input->second;
         input = input->input) {
        if (input->kind == STKI_NODE_STAGE) {
            return &input->source.stage;
        }
    }
    return NULL;
}

static uint64_t count_stages(const stk_dataset *node, const char *kind)
{
    uint64_t count = 0;
    for (; node; node = node->input) {
        count += node->kind == STKI_NODE_STAGE && strcmp(node->source.stage.kind, kind) == 0;
        count += count_stages(node->second, kind);
    }
    return count;
}

uint64_t stki_ds_next_salt(const stk_dataset *input, const char *kind)
{
    return stki_combine(stki_combine_text(0, kind), count_stages(input, kind));
}

typedef struct select_arguments {
    const char *const *names;
} select_arguments;

static stk_status build_select(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const char *const *names = ((const select_arguments *)arguments)->names;
    STKI_TRY(stki_node_check_samples(*dataset, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SELECT, failure));
    stk_dataset *node = *dataset;
    STKI_TRY(copy_inputs(node, names, failure));
    stk_field *fields = stki_arena_zeroed(&node->arena, (size_t)node->field_count, sizeof *fields);
    if (!fields) {
        return stki_fail_memory(failure);
    }
    int32_t count = 0;
    node->settings = stki_combine_text(0, "select");
    for (int32_t index = 0; index < node->field_count; index++) {
        if (index + 1 == node->field_count || is_listed(names, node->fields[index].name)) {
            fields[count++] = node->fields[index];
            node->settings = stki_combine_text(node->settings, node->fields[index].name);
        }
    }
    node->fields = fields;
    node->field_count = count;
    return STK_OK;
}

const stki_definition stki_def_select = {
    "select",
    "Keeps only these fields, and index",
    (const stki_param[]){
        {STKI_PARAM(select_arguments, names, NAMES), "The fields to keep", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(select_arguments),
    .build = build_select,
};

stk_dataset *stk_ds_select(stk_dataset *dataset, const char *const *names)
{
    return stki_ds_invoke(dataset, &stki_def_select,
                          &(select_arguments){names ? names : (const char *const[]){NULL}});
}

static stk_status build_drop(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const char *const *names = ((const select_arguments *)arguments)->names;
    for (const char *const *name = names; *name; name++) {
        const stk_field *field;
        STKI_TRY(stki_ds_need_field(*dataset, *name, &field, failure));
    }
    if (is_listed(names, STKI_INDEX_FIELD)) {
        return stki_fail(failure, STK_E_INVALID, "the field \"index\" stays");
    }
    const char **kept = calloc((size_t)(*dataset)->field_count + 1, sizeof *kept);
    if (!kept) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0, count = 0; index < (*dataset)->field_count; index++) {
        if (!is_listed(names, (*dataset)->fields[index].name)) {
            kept[count++] = (*dataset)->fields[index].name;
        }
    }
    stk_status status = build_select(dataset, &(select_arguments){kept}, failure);
    free((void *)kept);
    return status;
}

const stki_definition stki_def_drop = {
    "drop",
    "Keeps all fields but these",
    (const stki_param[]){
        {STKI_PARAM(select_arguments, names, NAMES), "The fields to drop", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(select_arguments),
    .build = build_drop,
};

typedef struct rename_arguments {
    const char *field;
    const char *to;
} rename_arguments;

static stk_status check_rename(const stk_dataset *input, const rename_arguments *given,
                               stki_failure *failure)
{
    if (strcmp(given->field, STKI_INDEX_FIELD) == 0) {
        return stki_fail(failure, STK_E_INVALID, "the field \"index\" keeps its name");
    }
    if (stk_ds_field(input, given->to)) {
        return stki_fail(failure, STK_E_INVALID, "there is a field \"%s\" already", given->to);
    }
    if (stki_node_collation(input, given->field) ||
        (given->to && stki_node_collation(input, given->to))) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "put it before pad_to_longest or ragged");
    }
    return STK_OK;
}

static stk_status build_rename(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const rename_arguments *given = arguments;
    const stk_field *field;
    STKI_TRY(stki_node_check_samples(*dataset, failure));
    STKI_TRY(stki_ds_need_field(*dataset, given->field, &field, failure));
    STKI_TRY(check_rename(*dataset, given, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_RENAME, failure));
    stk_dataset *node = *dataset;
    STKI_TRY(copy_inputs(node, (const char *const[]){given->field, NULL}, failure));
    stk_field *fields =
        stki_arena_copy(&node->arena, node->fields, (size_t)node->field_count * sizeof *fields);
    if (!fields) {
        return stki_fail_memory(failure);
    }
    stk_field renamed = *field;
    renamed.name = given->to;
    node->index = field - node->fields;
    node->fields = fields;
    STKI_TRY(stki_field_copy(&fields[node->index], &renamed, &node->arena, failure));
    node->settings = stki_combine_text(stki_combine_text(0, "rename"), given->field);
    node->settings = stki_combine_text(node->settings, given->to);
    return STK_OK;
}

const stki_definition stki_def_rename = {
    "rename",
    "Gives a field another name",
    (const stki_param[]){
        {STKI_PARAM(rename_arguments, field, TEXT), "Its name now", .is_required = true},
        {STKI_PARAM(rename_arguments, to, TEXT), "Its new name", .is_required = true},
        {0},
    },
    STKI_ARGUMENTS(rename_arguments),
    .build = build_rename,
};

stk_dataset *stk_ds_rename(stk_dataset *dataset, const char *field, const char *to)
{
    return stki_ds_invoke(dataset, &stki_def_rename, &(rename_arguments){field, to});
}

typedef struct policy_arguments {
    int32_t policy;
    stk_bad_opts opts;
} policy_arguments;

static stk_status build_policy(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const policy_arguments *given = arguments;
    STKI_TRY(stki_node_check_samples(*dataset, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_POLICY, failure));
    stk_dataset *node = *dataset;
    node->mode = given->policy;
    if (given->policy == STK_BAD_FAIL) {
        node->kind = STKI_NODE_SCHEDULE; /* which nothing looks at */
        return STK_OK;
    }
    if (node->traits.has_policy) {
        return stki_fail(
            failure, STK_E_UNSUPPORTED,
            "the chain has a policy already; keep one, after the last stage that can fail");
    }
    if (node->schedule.counts_survivors) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "put it before the take or skip that counts a filter's survivors");
    }
    if (given->policy == STK_BAD_REPLACE &&
        (node->traits.is_stream || node->traits.positions < 0)) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "replacing needs %s",
                         node->traits.is_stream ? "an indexed source; a stream can only skip"
                                                : "a finite dataset; put it before repeat");
    }
    node->count = given->opts.max_attempts;
    node->traits.has_policy = true;
    node->traits.has_holes |= given->policy == STK_BAD_SKIP;
    node->settings = stki_combine(stki_combine_text(0, "on_bad_sample"), (uint64_t)given->policy);
    return STK_OK;
}

static const stki_choice policies[] = {
    {"fail", STK_BAD_FAIL}, {"skip", STK_BAD_SKIP}, {"replace", STK_BAD_REPLACE}, {0}};

const stki_definition stki_def_on_bad_sample = {
    "on_bad_sample",
    "Says what happens to a sample that is bad in the source or in an earlier stage",
    (const stki_param[]){
        {STKI_PARAM(policy_arguments, policy, CHOICE),
         "End with the error, drop the sample, or use another", .is_required = true,
         .choices = policies},
        {STKI_OPTION(policy_arguments, max_attempts, INTEGER),
         "Replacements to try for one position", .number = 64, .least = 1, .most = INFINITY},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(policy_arguments),
    .build = build_policy,
};

stk_dataset *stk_ds_on_bad_sample(stk_dataset *dataset, int32_t policy, const stk_bad_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_on_bad_sample, &(policy_arguments){.policy = policy},
                         opts);
}
