/* Parameters, gradients and buffers: their flat arrays, first values and names. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/random.h"
#include "lib/train/net/plan.h"

enum {
    UPLOAD_NUMBERS = 1 << 16
};

static stk_status make_flat(stk_net *net, stki_flat *flat, const char *name, stki_failure *failure)
{
    static const int64_t unit_stride = 1;
    flat->tensor = (stk_tensor){
        .struct_size = sizeof(stk_tensor),
        .name = name,
        .shape = &flat->count,
        .strides = &unit_stride,
        .bytes = (size_t)flat->count * sizeof(float),
        .ndim = 1,
        .dtype = STK_F32,
        .device = net->plan.device,
        .device_index = (int32_t)net->plan.device_index,
    };
    return stki_plan_allocate(net, (int64_t)flat->tensor.bytes, name, &flat->tensor.data, failure);
}

static float first_value(const stki_weights *weights, int64_t index, stki_random *random)
{
    switch (weights->fill) {
    case STKI_FILL_UNIFORM:
        return (float)(2 * stki_random_uniform(random) - 1) * weights->scale;
    case STKI_FILL_FORGET_GATE:
        return 4 * index / weights->count == 1 ? weights->scale : 0;
    default:
        return weights->scale;
    }
}

/* Keyed by the name, so that adding a layer leaves the others' weights as they were. */
static void initialise(stk_net *net, const stki_weights *weights, float *staging)
{
    stki_random random = {stki_combine_text(net->plan.seed, weights->tensor.name)};
    for (int64_t first = 0; first < weights->count; first += UPLOAD_NUMBERS) {
        int64_t count = stki_min(UPLOAD_NUMBERS, weights->count - first);
        for (int64_t index = 0; index < count; index++) {
            staging[index] = first_value(weights, first + index, &random);
        }
        net->backend->upload(net, (float *)weights->tensor.data + first, staging,
                             (size_t)count * sizeof(float));
    }
}

stk_status stki_plan_tensors(stk_net *net, stki_failure *failure)
{
    STKI_TRY(make_flat(net, &net->parameters, "parameters", failure));
    STKI_TRY(make_flat(net, &net->buffers, "buffers", failure));
    if (stki_plan_trains(net)) {
        net->gradients.count = net->parameters.count;
        STKI_TRY(make_flat(net, &net->gradients, "gradients", failure));
    }
    float *staging = malloc(UPLOAD_NUMBERS * sizeof *staging);
    if (!staging) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < net->tensor_count; index++) {
        stki_weights *weights = net->tensors[index];
        const stki_flat *flat = weights->is_buffer ? &net->buffers : &net->parameters;
        weights->tensor.data = (float *)flat->tensor.data + weights->offset;
        weights->tensor.device = net->plan.device;
        weights->tensor.device_index = (int32_t)net->plan.device_index;
        if (!weights->is_buffer && stki_plan_trains(net)) {
            weights->gradient = weights->tensor;
            weights->gradient.data = (float *)net->gradients.tensor.data + weights->offset;
        }
        initialise(net, weights, staging);
    }
    free(staging);
    return stki_net_check(net, failure);
}

static const stk_tensor *if_present(const stk_net *net, const stk_tensor *tensor)
{
    return net->phase >= STKI_PLANNED && tensor->data ? tensor : NULL;
}

static const stki_weights *find(const stk_net *net, const char *name)
{
    for (int32_t index = 0; name && index < net->tensor_count; index++) {
        if (strcmp(net->tensors[index]->tensor.name, name) == 0) {
            return net->tensors[index];
        }
    }
    return NULL;
}

int32_t stk_net_tensor_count(const stk_net *net)
{
    return net->phase >= STKI_PLANNED ? net->tensor_count : 0;
}

const stk_tensor *stk_net_tensor_at(const stk_net *net, int32_t index)
{
    return index >= 0 && index < stk_net_tensor_count(net) ? &net->tensors[index]->tensor : NULL;
}

const stk_tensor *stk_net_tensor(const stk_net *net, const char *name)
{
    const stki_weights *weights = find(net, name);
    return weights ? if_present(net, &weights->tensor) : NULL;
}

const stk_tensor *stk_net_gradient(const stk_net *net, const char *name)
{
    const stki_weights *weights = find(net, name);
    return weights ? if_present(net, &weights->gradient) : NULL;
}

const stk_tensor *stk_net_parameters(const stk_net *net)
{
    return if_present(net, &net->parameters.tensor);
}

const stk_tensor *stk_net_gradients(const stk_net *net)
{
    return if_present(net, &net->gradients.tensor);
}

const stk_tensor *stk_net_buffers(const stk_net *net)
{
    return if_present(net, &net->buffers.tensor);
}
