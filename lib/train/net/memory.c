/* The memory plan: when each output, gradient and scratch area is in use, and where it lies.
 *
 * With n layers, layer i runs forward at moment i and backward at moment 2n - 1 - i. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/train/net/plan.h"

enum {
    BLOCK_ALIGNMENT = 64
};

/* The blocks of a layer. */
enum {
    OUTPUT,
    GRADIENT,
    SAVED,
    FORWARD_SCRATCH,
    BACKWARD_SCRATCH,
    BLOCKS_PER_LAYER
};

static int by_falling_size(const void *left_address, const void *right_address)
{
    const stki_block *left = *(stki_block *const *)left_address;
    const stki_block *right = *(stki_block *const *)right_address;
    if (left->bytes != right->bytes) {
        return left->bytes > right->bytes ? -1 : 1;
    }
    return left < right ? -1 : 1;
}

static int64_t end_of(const stki_block *block)
{
    int64_t units = stki_divide_up(block->bytes, BLOCK_ALIGNMENT);
    return stki_add_capped(block->offset, stki_multiply_capped(units, BLOCK_ALIGNMENT));
}

/* The lowest gap that the block fits in. `placed` is sorted by offset. */
static void fit(stki_block *block, stki_block *const *placed, size_t count)
{
    block->offset = 0;
    for (size_t index = 0; index < count && end_of(block) > placed[index]->offset; index++) {
        if (placed[index]->first <= block->last && block->first <= placed[index]->last) {
            block->offset = stki_max(block->offset, end_of(placed[index]));
        }
    }
}

int64_t stki_place_blocks(stki_block *blocks, size_t count)
{
    stki_block **order = calloc(count + 1, sizeof *order);
    if (!order) {
        return -1;
    }
    for (size_t index = 0; index < count; index++) {
        order[index] = &blocks[index];
    }
    /* Large blocks go first, and small ones fill the gaps that they leave. */
    qsort(order, count, sizeof *order, by_falling_size);
    int64_t span = 0;
    for (size_t index = 0; index < count; index++) {
        stki_block *block = order[index];
        fit(block, order, index);
        span = stki_max(span, end_of(block));
        size_t place = index;
        for (; place > 0 && order[place - 1]->offset > block->offset; place--) {
            order[place] = order[place - 1];
        }
        order[place] = block;
    }
    free(order);
    return span;
}

static stki_block *blocks_of(stki_block *blocks, const stki_layer *layer)
{
    return &blocks[(size_t)layer->index * BLOCKS_PER_LAYER];
}

static void note_lifetimes(const stk_net *net, const stki_layer *layer, stki_block *blocks)
{
    int64_t end = 2 * (int64_t)net->layer_count;
    int64_t forward = layer->index;
    int64_t backward = end - 1 - forward;
    int64_t last_pass = layer->has_backward ? backward : forward;
    int64_t bytes = 0;
    if (layer->shape.form != STKI_SPARSE && !layer->applied_loss) {
        bytes =
            stki_multiply_capped(net->info.max_rows * stki_row_size(&layer->shape), sizeof(float));
    }
    bool reread = layer->needs.backward_reads_output || layer->applies_relu;
    stki_block *own = blocks_of(blocks, layer);
    own[OUTPUT] = (stki_block){bytes, forward, layer->kept ? end : reread ? last_pass : forward, 0};
    own[GRADIENT] = (stki_block){layer->has_gradient ? bytes : 0, backward,
                                 layer->input_count == 0 ? end : backward, 0};
    own[SAVED] = (stki_block){layer->needs.saved_bytes, forward, last_pass, 0};
    own[FORWARD_SCRATCH] = (stki_block){layer->needs.forward_bytes, forward, forward, 0};
    own[BACKWARD_SCRATCH] =
        (stki_block){layer->has_backward ? layer->needs.backward_bytes : 0, backward, backward, 0};

    for (int32_t place = 0; place < layer->input_count; place++) {
        stki_block *input = blocks_of(blocks, layer->inputs[place].from);
        input[OUTPUT].last =
            stki_max(input[OUTPUT].last, layer->needs.backward_reads_inputs ? last_pass : forward);
        if (layer->has_backward) {
            input[GRADIENT].first = stki_min(input[GRADIENT].first, backward);
        }
    }
}

static void *address_of(const stk_net *net, const stki_block *block)
{
    return block->bytes > 0 ? (char *)net->values + block->offset : NULL;
}

static stk_status place_values(stk_net *net, stki_block *blocks, size_t count,
                               stki_failure *failure)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        if (!net->layers[index]->fused) {
            note_lifetimes(net, net->layers[index], blocks);
        }
    }
    int64_t span = stki_place_blocks(blocks, count);
    if (span < 0) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_plan_allocate(net, span, "the layers' values", &net->values, failure));
    net->info.value_bytes = (uint64_t)span;
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        const stki_block *own = blocks_of(blocks, layer);
        layer->output =
            layer->fused ? layer->inputs[0].from->output : address_of(net, &own[OUTPUT]);
        layer->gradient = address_of(net, &own[GRADIENT]);
        layer->saved = address_of(net, &own[SAVED]);
        layer->forward_scratch = address_of(net, &own[FORWARD_SCRATCH]);
        layer->backward_scratch = address_of(net, &own[BACKWARD_SCRATCH]);
    }
    return STK_OK;
}

stk_status stki_plan_values(stk_net *net, stki_failure *failure)
{
    size_t count = (size_t)net->layer_count * BLOCKS_PER_LAYER;
    stki_block *blocks = calloc(count, sizeof *blocks);
    if (!blocks) {
        return stki_fail_memory(failure);
    }
    stk_status status = place_values(net, blocks, count, failure);
    free(blocks);
    return status;
}
