#include "lib/train/cpu/chunks.h"

enum {
    /* Less work than this does not pay for handing it to another thread. */
    LEAST_CHUNK_NUMBERS = 16384
};

typedef struct chunk_job {
    stki_chunk common;
    int64_t items;
    int64_t size;
    stki_chunk_fn *run;
} chunk_job;

static void run_chunk(void *context, int64_t task, int32_t thread)
{
    const chunk_job *job = context;
    stki_chunk chunk = job->common;
    chunk.index = task;
    chunk.first = task * job->size;
    chunk.count = stki_min(job->size, job->items - chunk.first);
    chunk.thread = thread;
    job->run(&chunk);
}

int64_t stki_chunk_size(int64_t items, int64_t item_size)
{
    return stki_max(stki_divide_up(items, STKI_MOST_CHUNKS),
                    stki_divide_up(LEAST_CHUNK_NUMBERS, stki_max(item_size, 1)));
}

int64_t stki_run_chunks(const stk_net *net, const stki_layer *layer, int64_t items,
                        int64_t item_size, stki_chunk_fn *run)
{
    stki_cpu *cpu = stki_cpu_of(net);
    chunk_job job = {
        .common = {.net = net,
                   .kernels = &cpu->kernels,
                   .layer = layer,
                   .input = layer->input_count > 0 ? layer->inputs[0].from : NULL},
        .items = items,
        .size = stki_chunk_size(items, item_size),
        .run = run,
    };
    int64_t chunks = stki_divide_up(items, job.size);
    stki_task_pool_run(cpu->pool, chunks, run_chunk, &job);
    return chunks;
}

int64_t stki_run_pixels(const stk_net *net, const stki_layer *layer, stki_chunk_fn *run)
{
    return stki_run_chunks(net, layer, stki_pixels(net, &layer->shape), layer->shape.channels, run);
}

void stki_sum_partials(const float *partials, int64_t count, int64_t stride, int64_t width,
                       float *totals, bool accumulate)
{
    for (int64_t row = 0; row < count; row++, partials += stride, accumulate = true) {
        for (int64_t column = 0; column < width; column++) {
            totals[column] = partials[column] + (accumulate ? totals[column] : 0);
        }
    }
}

static void mask_and_sum(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    int64_t channels = layer->shape.channels;
    float *partials = layer->backward_scratch;
    chunk->kernels->mask_and_sum(
        layer->applies_relu ? stki_chunk_start(chunk, layer->output) : NULL,
        stki_chunk_start(chunk, layer->gradient), chunk->count, channels,
        layer->tensors[STKI_BIAS] ? partials + chunk->index * stki_whole_lines(channels) : NULL);
}

void stki_backward_bias_relu(const stk_net *net, const stki_layer *layer)
{
    float *bias_gradient = stki_gradient_of(layer, STKI_BIAS);
    int64_t channels = layer->shape.channels;
    int64_t chunks =
        bias_gradient || layer->applies_relu ? stki_run_pixels(net, layer, mask_and_sum) : 0;
    if (bias_gradient) {
        stki_sum_partials(layer->backward_scratch, chunks, stki_whole_lines(channels), channels,
                          bias_gradient, net->accumulates);
    }
}
