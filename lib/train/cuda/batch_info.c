/* How a batch reaches the kernels. Its fields' addresses, its lengths and its keys for dropout go
 * into one block before each forward pass, so that a captured graph serves every batch. */
#include <stoker/device.h>

#include "lib/base/grow.h"
#include "lib/train/cuda/cuda.h"
#include "lib/train/net/dropout.h"
#include "lib/train/net/plan.h"

static bool has_fields(const stki_layer *layer)
{
    return layer->fields[STKI_FIELD_DATA].name != NULL;
}

static bool owns_packing(const stki_layer *layer)
{
    return layer->shape.packing && layer->input_count == 0;
}

/* The packing's starts, then its rows, then its lengths. */
static size_t rows_place(const stki_layer *layer)
{
    return (size_t)layer->shape.height + 1;
}

static size_t lengths_place(const stk_net *net, const stki_layer *layer)
{
    return rows_place(layer) + (size_t)net->info.max_rows;
}

stk_status stki_cuda_plan_batch_info(stk_net *net, stki_failure *failure)
{
    stki_cuda *cuda = stki_cuda_of(net);
    size_t bytes = sizeof(stki_gpu_totals);
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        stki_cuda_state *state = &cuda->states[index];
        state->info_offset = bytes;
        bytes += has_fields(layer)             ? STKI_MOST_FIELDS * sizeof(stki_gpu_field)
                 : layer->kind == STKI_DROPOUT ? sizeof(stki_gpu_dropout_key)
                                               : 0;
        if (owns_packing(layer)) {
            state->packing = bytes;
            bytes += (lengths_place(net, layer) + (size_t)net->info.max_rows) * sizeof(int32_t);
            bytes = stki_align_up(bytes, sizeof(int64_t));
        } else if (layer->shape.packing) {
            state->packing = cuda->states[layer->inputs[0].from->index].packing;
        }
    }
    void *memory;
    STKI_TRY(stki_plan_allocate(net, (int64_t)bytes, "the rows' lengths", &memory, failure));
    cuda->batch_info = memory;
    cuda->batch_info_bytes = bytes;
    cuda->host_batch_info = stki_arena_zeroed(&net->arena, 1, bytes);
    return cuda->host_batch_info ? STK_OK : stki_fail_memory(failure);
}

static void write_fields(const stki_layer *layer, stki_gpu_field *info)
{
    for (int place = 0; place < STKI_MOST_FIELDS; place++) {
        const stki_field *field = &layer->fields[place];
        info[place].data = field->data ? field->device_data : NULL;
        info[place].row_count = field->row_count;
        info[place].dtype = field->dtype;
    }
}

static void write_packing(const stk_net *net, const stki_layer *layer, int32_t *info)
{
    const stki_packing *packing = layer->shape.packing;
    for (int64_t step = 0; step <= packing->longest; step++) {
        info[step] = (int32_t)packing->starts[step];
    }
    for (size_t row = 0; row < (size_t)net->rows; row++) {
        info[rows_place(layer) + row] = (int32_t)packing->rows[row];
        info[lengths_place(net, layer) + row] = (int32_t)packing->lengths[row];
    }
}

/* The host's totals stay zero, so this clears the device's. */
void stki_cuda_send_batch_info(stk_net *net)
{
    stki_cuda *cuda = stki_cuda_of(net);
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        void *info = cuda->host_batch_info + cuda->states[index].info_offset;
        if (has_fields(layer)) {
            write_fields(layer, info);
        } else if (layer->kind == STKI_DROPOUT) {
            *(stki_gpu_dropout_key *)info = (stki_gpu_dropout_key){
                stki_dropout_step_key(net, layer), (uint64_t)net->pass.first_row,
                (uint64_t)net->pass.row_stride};
        }
        if (owns_packing(layer)) {
            write_packing(net, layer,
                          (void *)(cuda->host_batch_info + cuda->states[index].packing));
        }
    }
    stki_gpu_send(&cuda->on, cuda->batch_info, cuda->host_batch_info, cuda->batch_info_bytes);
}

const void *stki_cuda_batch_info(const stk_net *net, const stki_layer *layer)
{
    const stki_cuda *cuda = stki_cuda_of(net);
    return cuda->batch_info + cuda->states[layer->index].info_offset;
}

stki_gpu_packing stki_cuda_packing(const stk_net *net, const stki_layer *layer)
{
    const stki_cuda *cuda = stki_cuda_of(net);
    const int32_t *starts = (const void *)(cuda->batch_info + cuda->states[layer->index].packing);
    return (stki_gpu_packing){
        .starts = starts,
        .rows = starts + rows_place(layer),
        .lengths = starts + lengths_place(net, layer),
        .row_count = (int32_t)net->rows,
        .longest = (int32_t)layer->shape.packing->longest,
        .width = (int32_t)layer->shape.channels,
    };
}

/* Lengths, and every number whose range is checked, such as those that kernels use as indices. */
static bool is_read_by_host(const stki_layer *layer, int place)
{
    switch (layer->kind) {
    case STKI_TOKEN_INPUT:
    case STKI_SIGMOID_LOSS:
        return true;
    case STKI_SEQUENCE_INPUT:
    case STKI_SPARSE_INPUT:
        return place != STKI_FIELD_DATA;
    case STKI_SOFTMAX_LOSS:
        return place != STKI_FIELD_LABEL_WEIGHT && layer->fields[place].row_count == 1;
    default:
        return false;
    }
}

static stk_status copy_to_host(stk_net *net, stki_layer *layer, int place, stki_failure *failure)
{
    stki_cuda_state *state = &stki_cuda_of(net)->states[layer->index];
    stki_field *field = &layer->fields[place];
    size_t bytes =
        (size_t)stki_multiply_capped(field->count, (int64_t)stk_dtype_size(field->dtype));
    if (!STKI_RESERVE(state->copies[place], state->copy_bytes[place], bytes)) {
        return stki_fail_memory(failure);
    }
    field->data = state->copies[place];
    if (bytes > 0) {
        stki_cuda_download(net, state->copies[place], field->device_data, bytes);
    }
    return stki_cuda_status(net, failure);
}

stk_status stki_cuda_adopt(stk_net *net, stki_layer *layer, int place, const stk_batch *batch,
                           const stk_tensor *tensor, stki_failure *failure)
{
    if (tensor->device_index != net->plan.device_index) {
        return stki_fail(failure, STK_E_INVALID,
                         "the field '%s' is on cuda:%d, and the net on cuda:%d", tensor->name,
                         tensor->device_index, (int)net->plan.device_index);
    }
    stk_error *error;
    if (batch && stk_batch_use_on((stk_batch *)batch, net->stream, &error) != STK_OK) {
        return stki_fail_with(failure, error);
    }
    layer->fields[place].device_data = tensor->data;
    if (!is_read_by_host(layer, place)) {
        return STK_OK;
    }
    const stk_tensor *original = stk_batch_host_field(batch, tensor->name);
    if (!original) {
        return copy_to_host(net, layer, place, failure);
    }
    layer->fields[place].data = original->data;
    return STK_OK;
}
