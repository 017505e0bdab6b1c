/* The life of a node, and the questions that can be asked of one. */
#include "pipeline/chain/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/files.h>

#include "lib/base/arith.h"
#include "pipeline/chain/schema.h"

enum {
    /* Planning recurses over the tree, so its depth is bounded by what a small stack can take. */
    DEEPEST_CHAIN = 2000,
    MOST_WARNINGS = 64
};

static const stk_dataset no_memory = {
    .kind = STKI_NODE_FAILED,
    .error = (stk_error *)&stki_error_no_memory,
};

static stk_dataset *new_node(stki_node_kind kind)
{
    stk_dataset *node = calloc(1, sizeof *node);
    if (node) {
        atomic_init(&node->references, 1);
        node->kind = kind;
        node->schedule =
            (stki_schedule){.take = STKI_NO_LIMIT, .epochs = 1, .batch_limit = STKI_NO_LIMIT};
    }
    return node;
}

stk_dataset *stk_ds_ref(stk_dataset *dataset)
{
    if (dataset && dataset != &no_memory) {
        atomic_fetch_add(&dataset->references, 1);
    }
    return dataset;
}

void stk_ds_release(stk_dataset *dataset)
{
    while (dataset && dataset != &no_memory && atomic_fetch_sub(&dataset->references, 1) == 1) {
        stk_dataset *input = dataset->input;
        const stki_stage *stage = &dataset->source.stage;
        if (stage->destroy) {
            stage->destroy(stage->state);
        }
        stki_cache_free(dataset->cache);
        stk_ds_release(dataset->second);
        stk_ds_release(dataset->sides[0]);
        stk_ds_release(dataset->sides[1]);
        stk_error_free(dataset->error);
        stki_arena_free(&dataset->arena);
        free(dataset);
        dataset = input;
    }
}

stk_dataset *stki_ds_failed(const char *origin, const char *builder, const stki_failure *failure)
{
    stk_dataset *node = new_node(STKI_NODE_FAILED);
    if (!node) {
        return (stk_dataset *)&no_memory;
    }
    node->error = stki_error_new(failure, builder, origin, -1);
    return node;
}

stk_dataset *stki_ds_fail(stk_dataset *input, const char *builder, const stki_failure *failure)
{
    if (input && input->error) {
        return input;
    }
    stk_dataset *failed = stki_ds_failed(NULL, builder, failure);
    stk_ds_release(input);
    return failed;
}

stk_status stki_node_check(const stk_dataset *input, stki_failure *failure)
{
    if (!input) {
        return stki_fail(failure, STK_E_INVALID, "the dataset is NULL");
    }
    if (input->error) {
        return stki_fail(failure, STK_E_INVALID, "%s", input->error->message);
    }
    return STK_OK;
}

stk_status stki_node_check_samples(const stk_dataset *input, stki_failure *failure)
{
    STKI_TRY(stki_node_check(input, failure));
    if (input->schedule.batch_size > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "this works on samples; put it before batch");
    }
    return STK_OK;
}

stk_status stki_node_push(stk_dataset **dataset, stki_node_kind kind, stki_failure *failure)
{
    stk_dataset *input = *dataset;
    if (kind != STKI_NODE_SOURCE) {
        STKI_TRY(stki_node_check(input, failure));
    }
    stk_dataset *node = new_node(kind);
    if (!node) {
        return stki_fail_memory(failure);
    }
    *dataset = node;
    if (kind == STKI_NODE_SOURCE) {
        return STK_OK;
    }
    node->input = input;
    node->fields = input->fields;
    node->field_count = input->field_count;
    node->traits = input->traits;
    node->schedule = input->schedule;
    node->warnings = input->warnings;
    node->warning_count = input->warning_count;
    if (++node->traits.depth > DEEPEST_CHAIN) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "a chain may have at most %d stages",
                         DEEPEST_CHAIN);
    }
    return STK_OK;
}

stk_status stki_node_add_warning(stk_dataset *node, const char *text, stki_failure *failure)
{
    for (int32_t index = 0; index < node->warning_count; index++) {
        if (strcmp(node->warnings[index], text) == 0) {
            return STK_OK;
        }
    }
    if (node->warning_count == MOST_WARNINGS) {
        return STK_OK;
    }
    size_t count = (size_t)node->warning_count;
    const char **warnings = stki_arena_zeroed(&node->arena, count + 1, sizeof *warnings);
    if (!warnings) {
        return stki_fail_memory(failure);
    }
    for (size_t index = 0; index < count; index++) {
        warnings[index] = node->warnings[index];
    }
    bool is_last = count + 1 == MOST_WARNINGS;
    warnings[count] = is_last ? "there are more warnings" : stki_arena_text(&node->arena, text);
    node->warnings = warnings;
    node->warning_count += warnings[count] != NULL;
    return warnings[count] ? STK_OK : stki_fail_memory(failure);
}

stk_dataset *stki_ds_warn(stk_dataset *dataset, const char *format, ...)
{
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    stki_failure failure;
    if (dataset->error || stki_node_add_warning(dataset, text, &failure) == STK_OK) {
        return dataset;
    }
    return stki_ds_fail(dataset, NULL, &failure);
}

const char *stk_ds_warning(const stk_dataset *dataset, int64_t index)
{
    return dataset && index >= 0 && index < dataset->warning_count ? dataset->warnings[index]
                                                                   : NULL;
}

const stk_error *stk_ds_error(const stk_dataset *dataset)
{
    static const stk_error is_null = STKI_CONSTANT_ERROR(STK_E_INVALID, "the dataset is NULL");
    return dataset ? dataset->error : &is_null;
}

static int64_t count_batches(const stki_schedule *schedule, int64_t positions)
{
    int64_t samples = positions == STK_LENGTH_ENDLESS
                          ? schedule->take
                          : stki_clamp(positions - schedule->skip, 0, schedule->take);
    int64_t batches = STKI_NO_LIMIT;
    if (samples != STKI_NO_LIMIT) {
        batches = schedule->tail == STK_TAIL_DROP ? samples / schedule->batch_size
                                                  : stki_divide_up(samples, schedule->batch_size);
    }
    batches = stki_min(stki_multiply_capped(batches, schedule->epochs), schedule->batch_limit);
    return batches == STKI_NO_LIMIT ? STK_LENGTH_ENDLESS : batches;
}

int64_t stk_ds_length(const stk_dataset *dataset)
{
    if (stk_ds_error(dataset)) {
        return STK_LENGTH_UNKNOWN;
    }
    const stki_schedule *schedule = &dataset->schedule;
    int64_t positions = dataset->traits.positions;
    if (dataset->traits.has_holes || positions == STK_LENGTH_UNKNOWN || schedule->bucket_budget) {
        bool endless = schedule->epochs == STKI_NO_LIMIT ||
                       (positions == STK_LENGTH_ENDLESS && schedule->take == STKI_NO_LIMIT);
        return endless && schedule->batch_limit == STKI_NO_LIMIT ? STK_LENGTH_ENDLESS
                                                                 : STK_LENGTH_UNKNOWN;
    }
    return schedule->batch_size > 0 ? count_batches(schedule, positions) : positions;
}

int32_t stk_ds_is_indexed(const stk_dataset *dataset)
{
    return !stk_ds_error(dataset) && !dataset->traits.is_stream &&
           !dataset->schedule.counts_survivors;
}

int32_t stk_ds_field_count(const stk_dataset *dataset)
{
    return dataset ? dataset->field_count : 0;
}

const stk_field *stk_ds_field_at(const stk_dataset *dataset, int32_t index)
{
    return index >= 0 && index < stk_ds_field_count(dataset) ? &dataset->fields[index] : NULL;
}

const stk_field *stk_ds_field(const stk_dataset *dataset, const char *name)
{
    return dataset && name ? stk_ds_field_at(dataset, stki_schema_find(dataset, name)) : NULL;
}

const stki_collation *stki_node_collation(const stk_dataset *node, const char *field)
{
    for (; node && node->kind != STKI_NODE_PACK; node = node->input) {
        if (node->kind == STKI_NODE_COLLATE && strcmp(node->collation.field, field) == 0) {
            return &node->collation;
        }
        const stki_collation *other = stki_node_collation(node->second, field);
        if (other) {
            return other;
        }
    }
    return NULL;
}

const stki_source *stki_ds_first_source(const stk_dataset *dataset)
{
    while (dataset && dataset->kind != STKI_NODE_SOURCE) {
        dataset = dataset->input;
    }
    return dataset ? &dataset->source : NULL;
}

const char *stk_ds_format(const stk_dataset *dataset)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source ? source->stage.kind : "";
}

const stk_classes *stk_ds_classes(const stk_dataset *dataset)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source ? source->classes : NULL;
}

int64_t stk_ds_class_count(const stk_dataset *dataset)
{
    const stki_source *source = stki_ds_first_source(dataset);
    if (!source || source->classes || source->stream || !source->label_of) {
        return stk_classes_count(stk_ds_classes(dataset));
    }
    int64_t largest = -1;
    for (int64_t record = 0; record < source->length; record++) {
        largest = stki_max(largest, source->label_of(source->stage.state, record));
    }
    return largest < 0 ? 0 : stki_add_capped(largest, 1);
}

const char *stk_ds_note(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->note_count ? source->notes[index] : NULL;
}

const char *stk_ds_ignored_file(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->ignored_file_count ? source->ignored_files[index]
                                                                      : NULL;
}

bool stki_node_has_filter(const stk_dataset *node)
{
    for (; node && node->kind != STKI_NODE_PACK; node = node->input) {
        if ((node->source.stage.flags & STKI_STAGE_DROPS) || stki_node_has_filter(node->second)) {
            return true;
        }
    }
    return false;
}
