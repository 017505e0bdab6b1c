/* Convolution: by the algorithm of cuDNN that the search chose, or else by im2col and cuBLAS on as
 * many images at a time as the workspace holds. */
#include "lib/train/cuda/cuda.h"

enum {
    MOST_IMAGES = 1 << 15 /* in one batch of products */
};

/* The sizes of one group of one image. */
typedef struct group_sizes {
    int64_t filters, taps, pixels;
} group_sizes;

static group_sizes sizes_of(const stki_layer *layer)
{
    return (group_sizes){layer->shape.channels / layer->window.groups,
                         layer->tensors[STKI_WEIGHT]->strides[0],
                         layer->shape.height * layer->shape.width};
}

static int64_t column_numbers(const stki_layer *layer)
{
    group_sizes sizes = sizes_of(layer);
    return stki_multiply_capped(sizes.taps * layer->window.groups, sizes.pixels);
}

/* Its columns, and in training its own share of the filters' gradient. */
int64_t stki_cuda_im2col_numbers(const stki_layer *layer)
{
    return stki_add_capped(column_numbers(layer),
                           layer->has_backward ? layer->tensors[STKI_WEIGHT]->count : 0);
}

/* The output is filters by columns. `filters_step` is zero unless each image has its own. */
static stki_blas_product group_product(const stki_layer *layer, stki_conv_part made, float *filters,
                                       int64_t filters_step, float *columns, float *output)
{
    group_sizes sizes = sizes_of(layer);
    int64_t columns_step = column_numbers(layer);
    int64_t output_step = stki_row_size(&layer->shape);
    switch (made) {
    case STKI_CONV_OUTPUT:
        return (stki_blas_product){sizes.filters,
                                   sizes.pixels,
                                   sizes.taps,
                                   .left = {filters, false, filters_step},
                                   .right = {columns, false, columns_step},
                                   .out = output,
                                   .out_step = output_step};
    case STKI_CONV_INPUT:
        return (stki_blas_product){sizes.taps,
                                   sizes.pixels,
                                   sizes.filters,
                                   .left = {filters, true, filters_step},
                                   .right = {output, false, output_step},
                                   .out = columns,
                                   .out_step = columns_step};
    default:
        return (stki_blas_product){sizes.filters,
                                   sizes.taps,
                                   sizes.pixels,
                                   .left = {output, false, output_step},
                                   .right = {columns, true, columns_step},
                                   .out = filters,
                                   .out_step = filters_step};
    }
}

static void convolve_images(const stk_net *net, const stki_layer *layer, const stki_conv_job *job,
                            int64_t first, int64_t images)
{
    stki_launcher *on = stki_cuda_on(net);
    stki_gpu_window window = stki_cuda_window(layer, images);
    group_sizes sizes = sizes_of(layer);
    float *input =
        job->arrays[STKI_CONV_INPUT] + first * stki_row_size(&layer->inputs[0].from->shape);
    float *output = job->arrays[STKI_CONV_OUTPUT] + first * stki_row_size(&layer->shape);
    float *columns = job->workspace;
    bool learns = job->made == STKI_CONV_FILTERS;
    float *filters =
        learns ? columns + images * column_numbers(layer) : job->arrays[STKI_CONV_FILTERS];
    int32_t filters_step = learns ? (int32_t)layer->tensors[STKI_WEIGHT]->count : 0;
    if (job->made != STKI_CONV_INPUT) {
        stki_gpu_im2col(on, window, input, columns);
    }
    for (int64_t group = 0; group < layer->window.groups; group++) {
        stki_blas_product product =
            group_product(layer, job->made, filters + group * sizes.filters * sizes.taps,
                          filters_step, columns + group * sizes.taps * sizes.pixels,
                          output + group * sizes.filters * sizes.pixels);
        product.batch = images;
        stki_cuda_multiply(net, &product);
    }
    if (job->made == STKI_CONV_INPUT) {
        stki_gpu_col2im(on, window, columns, (stki_gpu_target){input, job->accumulate});
    } else if (learns) {
        stki_gpu_block block = {(int32_t)images, filters_step, .from_stride = filters_step};
        stki_gpu_target to = {job->arrays[STKI_CONV_FILTERS], job->accumulate || first > 0};
        stki_gpu_sum_rows(on, block, filters, to);
    }
}

static void convolve(const stk_net *net, const stki_layer *layer, stki_conv_job job)
{
    stki_cuda *cuda = stki_cuda_of(net);
    const stki_dnn_trial *chosen = &cuda->states[layer->index].algorithms[job.made];
    job.workspace = cuda->workspace;
    job.workspace_bytes = cuda->workspace_bytes;
    /* The search was for a full batch. For a smaller one, cuDNN may refuse or want more room. */
    if (chosen->worked && stki_dnn_describe(cuda->dnn, layer, net->rows, chosen->math) &&
        (net->rows == net->info.max_rows ||
         stki_dnn_measure(cuda->dnn, job.made, chosen->algorithm) <= job.workspace_bytes)) {
        STKI_CUDA_DO(cuda, stki_dnn_run(cuda->dnn, &job, chosen->algorithm, &cuda->failure));
        return;
    }
    int64_t room = stki_min((int64_t)(job.workspace_bytes / sizeof(float)), INT32_MAX);
    int64_t most = stki_min(room / stki_cuda_im2col_numbers(layer), MOST_IMAGES);
    for (int64_t first = 0; first < net->rows; first += most) {
        convolve_images(net, layer, &job, first, stki_min(most, net->rows - first));
    }
}

static void forward(stk_net *net, const stki_layer *layer)
{
    convolve(net, layer,
             (stki_conv_job){.made = STKI_CONV_OUTPUT,
                             .arrays = {layer->output, layer->inputs[0].from->output,
                                        stki_tensor_of(layer, STKI_WEIGHT)}});
    stki_cuda_bias_forward(net, layer);
}

static void backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_target to_filters = stki_cuda_to_tensor(net, layer, STKI_WEIGHT);
    stki_gpu_target to_input = stki_cuda_to_input(layer, 0);
    stki_cuda_bias_backward(net, layer);
    convolve(net, layer,
             (stki_conv_job){
                 .made = STKI_CONV_FILTERS,
                 .arrays = {layer->gradient, layer->inputs[0].from->output, to_filters.numbers},
                 .accumulate = to_filters.accumulate});
    if (to_input.numbers) {
        convolve(net, layer,
                 (stki_conv_job){.made = STKI_CONV_INPUT,
                                 .arrays = {layer->gradient, to_input.numbers,
                                            stki_tensor_of(layer, STKI_WEIGHT)},
                                 .accumulate = to_input.accumulate});
    }
}

const stki_cuda_layer stki_cuda_conv = {stki_cuda_measure_biased, forward, backward};
