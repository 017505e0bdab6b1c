#include "lib/train/cpu/chunks.h"

enum {
    /* Less work than this does not pay for handing it to another thread. */
    LEAST_SPAN_NUMBERS = 16384
};

typedef struct span_job {
    stki_span common;
    int64_t items;
    int64_t size;
    stki_span_fn *run;
} span_job;

static void run_span(void *context, int64_t task, int32_t thread)
{
    const span_job *job = context;
    stki_span span = job->common;
    span.index = task;
    span.first = task * job->size;
    span.count = stki_min(job->size, job->items - span.first);
    span.thread = thread;
    job->run(&span);
}

int64_t stki_span_size(int64_t items, int64_t item_size)
{
    return stki_max(stki_divide_up(items, STKI_MOST_SPANS),
                    stki_divide_up(LEAST_SPAN_NUMBERS, stki_max(item_size, 1)));
}

int64_t stki_run_spans(const stk_net *net, const stki_layer *layer, int64_t items,
                       int64_t item_size, stki_span_fn *run)
{
    stki_cpu *cpu = stki_cpu_of(net);
    span_job job = {
        .common = {.net = net,
                   .kernels = &cpu->kernels,
                   .layer = layer,
                   .input = layer->input_count > 0 ? layer->inputs[0].from : NULL},
        .items = items,
        .size = stki_span_size(items, item_size),
        .run = run,
    };
    int64_t spans = stki_divide_up(items, job.size);
    stki_pool_run(cpu->pool, spans, run_span, &job);
    return spans;
}

int64_t stki_run_pixels(const stk_net *net, const stki_layer *layer, stki_span_fn *run)
{
    return stki_run_spans(net, layer, stki_pixels(net, &layer->shape), layer->shape.channels, run);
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

static void mask_and_sum(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    int64_t channels = layer->shape.channels;
    float *partials = layer->backward_scratch;
    span->kernels->mask_and_sum(
        layer->applies_relu ? stki_span_start(span, layer->output) : NULL,
        stki_span_start(span, layer->gradient), span->count, channels,
        layer->tensors[STKI_BIAS] ? partials + span->index * stki_whole_lines(channels) : NULL);
}

void stki_backward_bias_relu(const stk_net *net, const stki_layer *layer)
{
    float *bias_gradient = stki_gradient_of(layer, STKI_BIAS);
    int64_t channels = layer->shape.channels;
    int64_t spans =
        bias_gradient || layer->applies_relu ? stki_run_pixels(net, layer, mask_and_sum) : 0;
    if (bias_gradient) {
        stki_sum_partials(layer->backward_scratch, spans, stki_whole_lines(channels), channels,
                          bias_gradient, net->accumulates);
    }
}
