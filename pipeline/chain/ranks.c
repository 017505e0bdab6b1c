/* Puts a shard into a chain that is complete. Nodes never change, so the stages from batch on are
 * built again, from how they were made. */
#include "pipeline/chain/node.h"

int32_t stk_ds_is_sharded(const stk_dataset *dataset)
{
    for (const stk_dataset *node = dataset; node; node = node->input) {
        if (node->kind == STKI_NODE_SHARD || stk_ds_is_sharded(node->second)) {
            return true;
        }
    }
    return false;
}

/* Consumes `input`, and adds to it what `made` added to its own. */
static stk_dataset *invoke_again(stk_dataset *input, const stki_invocation *made)
{
    stki_arena arena = {0};
    stki_failure failure;
    void *arguments = stki_arena_copy(&arena, made->arguments, made->definition->size);
    if (!arguments) {
        (void)stki_fail_memory(&failure);
        return stki_ds_fail(input, "shard", &failure);
    }
    stk_dataset *result = stki_ds_invoke(input, made->definition, arguments);
    stki_arena_free(&arena);
    return result;
}

static stk_dataset *shard_beneath(const stk_dataset *top, int64_t rank, int64_t world_size,
                                  int32_t tail)
{
    if (top->schedule.batch_size == 0) {
        return stk_ds_shard(stk_ds_ref((stk_dataset *)top), rank, world_size, tail, NULL);
    }
    const stki_invocation *made = &top->invocation;
    if (!made->input) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_UNSUPPORTED, 0,
                         "a registered source gives whole batches, so it must shard them itself");
        return stki_ds_fail(NULL, "shard", &failure);
    }
    return invoke_again(shard_beneath(made->input, rank, world_size, tail), made);
}

stk_dataset *stk_ds_for_rank(stk_dataset *dataset, int64_t rank, int64_t world_size)
{
    stki_failure failure;
    stk_status status = stki_node_check(dataset, &failure);
    if (status == STK_OK && stk_ds_is_sharded(dataset)) {
        status = stki_fail(&failure, STK_E_INVALID, "the pipeline has a shard stage of its own");
    }
    if (status != STK_OK) {
        return stki_ds_fail(dataset, "shard", &failure);
    }
    int32_t tail = dataset->schedule.tail == STK_TAIL_DROP ? STK_TAIL_DROP : STK_TAIL_PAD;
    stk_dataset *part = shard_beneath(dataset, rank, world_size, tail);
    stk_ds_release(dataset);
    return part;
}
