/* What a net tells of itself. */
#include "lib/train/net/graph.h"

const stk_net_info *stk_net_describe(const stk_net *net)
{
    return &net->info;
}

stk_value stk_net_output(const stk_net *net)
{
    for (int32_t index = net->layer_count - 1; index >= 0; index--) {
        if (stki_is_loss(net->layers[index])) {
            return net->layers[index]->inputs[0].from->index;
        }
    }
    return STK_NO_VALUE;
}

int32_t stk_net_shape(const stk_net *net, stk_value value, const int64_t **shape)
{
    const stki_layer *layer = stki_net_layer(net, value);
    if (shape) {
        *shape = layer ? layer->info.shape : NULL;
    }
    return layer ? (int32_t)layer->info.ndim : 0;
}

int32_t stk_net_layer_count(const stk_net *net)
{
    return net->layer_count;
}

const stk_layer_info *stk_net_layer_at(stk_net *net, int32_t index)
{
    const stki_layer *layer = stki_net_layer(net, index);
    return layer ? &layer->info : NULL;
}

void stk_net_reset_times(stk_net *net)
{
    for (int32_t index = 0; index < net->layer_count; index++) {
        net->layers[index]->info.forward_seconds = 0;
        net->layers[index]->info.backward_seconds = 0;
    }
}

void stk_net_set_timing(stk_net *net, int32_t is_on)
{
    net->is_timing = is_on && (net->plan.flags & STK_PLAN_TIME_LAYERS);
}

void *stk_net_stream(const stk_net *net)
{
    return net->stream;
}

const stk_net_result *stk_net_last_result(stk_net *net)
{
    stki_failure failure;
    if (net->awaits_result) {
        net->awaits_result = false;
        net->backend->await_result(net, STKI_LAST_RESULT, &net->result);
        if (stki_net_check(net, &failure) != STK_OK) {
            (void)stki_net_report(net, NULL, &failure);
        }
    }
    return &net->result;
}
