/* The life of a node, and the questions that can be asked of one. */
#include "pipeline/chain/node.h"

#include <stdlib.h>

#include <stoker/files.h>

#include "lib/base/arith.h"
#include "pipeline/chain/schema.h"

/* Planning recurses over the tree, so its depth is bounded by what a small stack can take. */
enum {
    DEEPEST_CHAIN = 2000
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
        stk_error_free(dataset->error);
        stki_arena_free(&dataset->arena);
        free(dataset);
        dataset = input;
    }
}

stk_dataset *stki_ds_fail(stk_dataset *input, const char *builder, const stki_failure *failure)
{
    if (input && input->error) {
        return input;
    }
    stk_dataset *node = new_node(STKI_NODE_FAILED);
    if (node) {
        node->error = stki_error_new(failure, builder, NULL, -1);
    }
    stk_ds_release(input);
    return node ? node : (stk_dataset *)&no_memory;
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

static stk_status inherit(stk_dataset *node, stk_dataset *input, stki_failure *failure)
{
    STKI_TRY(stki_node_check(input, failure));
    node->input = stk_ds_ref(input);
    node->fields = input->fields;
    node->field_count = input->field_count;
    node->traits = input->traits;
    node->schedule = input->schedule;
    if (++node->traits.depth > DEEPEST_CHAIN) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "a chain may have at most %d stages",
                         DEEPEST_CHAIN);
    }
    return STK_OK;
}

stk_dataset *stki_node_build(stk_dataset *input, stki_node_kind kind, const char *name,
                             stki_node_builder builder, const void *arguments)
{
    stki_failure failure;
    stk_dataset *node = new_node(kind);
    stk_status status = node ? STK_OK : stki_fail_memory(&failure);
    if (status == STK_OK && kind != STKI_NODE_SOURCE) {
        status = inherit(node, input, &failure);
    }
    if (status == STK_OK) {
        status = builder(node, arguments, &failure);
    }
    if (status != STK_OK) {
        stk_dataset *failed = stki_ds_fail(input, name, &failure);
        stk_ds_release(node);
        return failed;
    }
    stk_ds_release(input);
    return node;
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
