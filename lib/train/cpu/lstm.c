/* The LSTM. One product covers the inputs of all steps. Each step is then shared out in blocks of
 * rows and units, which take their recurrent product and their gates while they are in the cache.
 *
 * The layer saves each position's gates, then each position's cell. */
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/cpu/multiply.h"

enum {
    BLOCK_ROWS = 96
};

typedef struct lstm_job {
    const stki_cpu *cpu;
    const stki_layer *layer;
    const stki_packing *packing;
    int64_t hidden;
    int64_t gate_width;
    int64_t panels;
    float *gates;
    float *cells;
    float *packed; /* the recurrent weights */
    int64_t step;
    /* Of the backward pass. */
    float *cell_gradients; /* [rows, hidden] */
    float *sums;           /* [row blocks, STKI_LSTM_SUMS, hidden] */
} lstm_job;

typedef struct block {
    int64_t first_row, rows;
    int64_t first_unit, units;
} block;

static lstm_job job_of(const stk_net *net, const stki_layer *layer, void *scratch)
{
    int64_t hidden = layer->shape.channels;
    float *gates = layer->saved;
    return (lstm_job){
        .cpu = stki_cpu_of(net),
        .layer = layer,
        .packing = layer->shape.packing,
        .hidden = hidden,
        .gate_width = STKI_LSTM_GATES * hidden,
        .panels = stki_divide_up(hidden, STKI_PANEL),
        .gates = gates,
        .cells = gates + stki_most_pixels(net, &layer->shape) * STKI_LSTM_GATES * hidden,
        .packed = scratch,
    };
}

static int64_t rows_at(const stki_packing *packing, int64_t step)
{
    return step < packing->longest ? packing->starts[step + 1] - packing->starts[step] : 0;
}

static void run_step(lstm_job *job, stki_task_fn *run)
{
    int64_t row_blocks = stki_divide_up(rows_at(job->packing, job->step), BLOCK_ROWS);
    stki_task_pool_run(job->cpu->pool, row_blocks * job->panels, run, job);
}

static block block_of(const lstm_job *job, int64_t task)
{
    int64_t rows = rows_at(job->packing, job->step);
    int64_t size = stki_even_part(rows, BLOCK_ROWS, 1);
    int64_t row = task / job->panels * size;
    int64_t unit = task % job->panels * STKI_PANEL;
    return (block){row, stki_min(size, rows - row), unit, stki_min(STKI_PANEL, job->hidden - unit)};
}

static int64_t position_of(const lstm_job *job, block part, int64_t step)
{
    return job->packing->starts[step] + part.first_row;
}

/* Where the block starts at a step, in a matrix of positions by units. */
static int64_t offset_of(const lstm_job *job, block part, int64_t step)
{
    return position_of(job, part, step) * job->hidden + part.first_unit;
}

static bool is_reset(const stki_packing *packing, int64_t position)
{
    return packing->resets && packing->resets[position];
}

/* Whether the first row of the block takes over the state of the step before. */
static bool continues(const lstm_job *job, block part, int64_t step)
{
    return step > 0 && !is_reset(job->packing, position_of(job, part, step));
}

/* Takes from `rest` the first rows, which at this step all continue or all start afresh. */
static block take_run(const lstm_job *job, block *rest, int64_t step)
{
    const stki_packing *packing = job->packing;
    int64_t first = position_of(job, *rest, step);
    block run = *rest;
    run.rows = packing->resets && step > 0 ? 1 : rest->rows;
    while (run.rows < rest->rows &&
           is_reset(packing, first + run.rows) == is_reset(packing, first)) {
        run.rows++;
    }
    rest->first_row += run.rows;
    rest->rows -= run.rows;
    return run;
}

static stki_lstm_step gates_of(const lstm_job *job, block part)
{
    const float *peephole = stki_tensor_of(job->layer, STKI_PEEPHOLE);
    return (stki_lstm_step){
        .rows = part.rows,
        .units = part.units,
        .hidden = job->hidden,
        .gates = job->gates + position_of(job, part, job->step) * job->gate_width + part.first_unit,
        .cell = job->cells + offset_of(job, part, job->step),
        .previous_cell = continues(job, part, job->step)
                             ? job->cells + offset_of(job, part, job->step - 1)
                             : NULL,
        .peephole = peephole ? peephole + part.first_unit : NULL,
    };
}

/* One gate's recurrent weights, transposed, from `unit` on. */
static stki_matrix gate_weights(const lstm_job *job, int64_t gate, int64_t unit)
{
    const float *memory = job->packed + gate * stki_packed_size(job->hidden, job->hidden);
    return stki_matrix_at(stki_packed(job->cpu, memory, job->hidden, job->hidden), 0, unit);
}

static void pack_forward(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const lstm_job *job = context;
    int64_t gate = task / job->panels;
    int64_t unit = task % job->panels * STKI_PANEL;
    stki_matrix panel = gate_weights(job, gate, unit);
    stki_block_layout layout = {stki_min(STKI_PANEL, job->hidden - unit), job->hidden, job->hidden,
                                panel.stride};
    const float *weights = stki_tensor_of(job->layer, STKI_RECURRENT);
    job->cpu->kernels.transpose(&layout, weights + (gate * job->hidden + unit) * job->hidden,
                                (float *)panel.data, false);
}

static void forward_run(const lstm_job *job, block part, int32_t thread)
{
    const stki_lstm_step step = gates_of(job, part);
    float *outputs = job->layer->output;
    for (int64_t gate = 0; step.previous_cell && gate < STKI_LSTM_GATES; gate++) {
        stki_product product = {
            .rows = part.rows,
            .columns = part.units,
            .depth = job->hidden,
            .left = stki_rows_of(outputs + position_of(job, part, job->step - 1) * job->hidden,
                                 job->hidden),
            .right = gate_weights(job, gate, part.first_unit),
            .out = step.gates + gate * job->hidden,
            .out_stride = job->gate_width,
            .accumulate = true,
        };
        stki_multiply_tile(job->cpu, &product, thread);
    }
    job->cpu->kernels.lstm(&step, outputs + offset_of(job, part, job->step));
}

static void forward_block(void *context, int64_t task, int32_t thread)
{
    const lstm_job *job = context;
    for (block rest = block_of(job, task); rest.rows > 0;) {
        forward_run(job, take_run(job, &rest, job->step), thread);
    }
}

static void forward(stk_net *net, const stki_layer *layer)
{
    lstm_job job = job_of(net, layer, layer->forward_scratch);
    stki_linear_forward(net, layer, job.gates);
    stki_task_pool_run(job.cpu->pool, STKI_LSTM_GATES * job.panels, pack_forward, &job);
    for (; job.step < job.packing->longest; job.step++) {
        run_step(&job, forward_block);
    }
}

static stki_matrix unit_weights(const lstm_job *job, int64_t unit)
{
    return stki_matrix_at(stki_packed(job->cpu, job->packed, job->gate_width, job->hidden), 0,
                          unit);
}

static void pack_backward(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const lstm_job *job = context;
    int64_t unit = task * STKI_PANEL;
    stki_matrix panel = unit_weights(job, unit);
    stki_block_layout layout = {job->gate_width, stki_min(STKI_PANEL, job->hidden - unit),
                                job->hidden, panel.stride};
    job->cpu->kernels.copy(&layout, stki_tensor_of(job->layer, STKI_RECURRENT) + unit,
                           (float *)panel.data, false);
}

/* Adds what the next step's gates pass back to this step's output. */
static void take_back_gates(const lstm_job *job, block part, int32_t thread)
{
    stki_product product = {
        .rows = part.rows,
        .columns = part.units,
        .depth = job->gate_width,
        .left = stki_rows_of(job->gates + position_of(job, part, job->step + 1) * job->gate_width,
                             job->gate_width),
        .right = unit_weights(job, part.first_unit),
        .out = job->layer->gradient + offset_of(job, part, job->step),
        .out_stride = job->hidden,
        .accumulate = true,
    };
    stki_multiply_tile(job->cpu, &product, thread);
}

static void backward_run(const lstm_job *job, block part, float *sums)
{
    const stki_lstm_step step = gates_of(job, part);
    float *cell_gradient = job->cell_gradients + part.first_row * job->hidden + part.first_unit;
    job->cpu->kernels.lstm_backward(&step, job->layer->gradient + offset_of(job, part, job->step),
                                    cell_gradient, sums + part.first_unit);
    for (int64_t row = 0; !step.previous_cell && row < part.rows; row++) {
        memset(cell_gradient + row * job->hidden, 0, (size_t)part.units * sizeof(float));
    }
}

static void backward_block(void *context, int64_t task, int32_t thread)
{
    const lstm_job *job = context;
    block rest = block_of(job, task);
    block longer = rest;
    longer.rows = stki_min(rest.rows, rows_at(job->packing, job->step + 1) - rest.first_row);
    while (longer.rows > 0) {
        block run = take_run(job, &longer, job->step + 1);
        if (continues(job, run, job->step + 1)) {
            take_back_gates(job, run, thread);
        }
    }
    while (rest.rows > 0) {
        backward_run(job, take_run(job, &rest, job->step),
                     job->sums + task / job->panels * STKI_LSTM_SUMS * job->hidden);
    }
}

/* A chunk is of steps. The output's gradient has served, and gives way to each position's previous
 * output, so that one product can pair them with the gates. */
static void shift_outputs(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_packing *packing = layer->shape.packing;
    int64_t hidden = layer->shape.channels;
    for (int64_t step = chunk->first; step < chunk->first + chunk->count; step++) {
        memcpy(layer->gradient + packing->starts[step + 1] * hidden,
               layer->output + packing->starts[step] * hidden,
               (size_t)(rows_at(packing, step + 1) * hidden) * sizeof(float));
        for (int64_t position = packing->starts[step + 1]; position < packing->starts[step + 2];
             position++) {
            if (is_reset(packing, position)) {
                memset(layer->gradient + position * hidden, 0, (size_t)hidden * sizeof(float));
            }
        }
    }
}

static void recurrent_gradient(const stk_net *net, const lstm_job *job)
{
    const stki_layer *layer = job->layer;
    const stki_packing *packing = job->packing;
    int64_t second = packing->starts[1];
    stki_product product = {
        .rows = job->gate_width,
        .columns = job->hidden,
        .depth = packing->starts[packing->longest] - second,
        .left = stki_transpose_of(job->gates + second * job->gate_width, job->gate_width),
        .right = stki_rows_of(layer->gradient + second * job->hidden, job->hidden),
        .out = stki_gradient_of(layer, STKI_RECURRENT),
        .out_stride = job->hidden,
        .accumulate = net->accumulates,
    };
    if (product.depth > 0) {
        stki_run_chunks(net, layer, packing->longest - 1, second * job->hidden, shift_outputs);
        stki_multiply_shared(job->cpu, &product);
    } else if (!net->accumulates) {
        memset(product.out, 0, layer->tensors[STKI_RECURRENT]->gradient.bytes);
    }
}

/* The rows of the cells' gradients and of the sums, together. */
static int64_t carried_rows(int64_t rows)
{
    return rows + stki_divide_up(rows, BLOCK_ROWS) * STKI_LSTM_SUMS;
}

static void backward(stk_net *net, const stki_layer *layer)
{
    lstm_job job = job_of(net, layer, layer->backward_scratch);
    job.cell_gradients = job.packed + stki_packed_size(job.gate_width, job.hidden);
    job.sums = job.cell_gradients + net->rows * job.hidden;
    memset(job.cell_gradients, 0, (size_t)stki_float_bytes(carried_rows(net->rows), job.hidden));
    stki_task_pool_run(job.cpu->pool, job.panels, pack_backward, &job);
    for (job.step = job.packing->longest - 1; job.step >= 0; job.step--) {
        run_step(&job, backward_block);
    }
    int64_t row_blocks = stki_divide_up(net->rows, BLOCK_ROWS);
    int64_t sums_size = STKI_LSTM_SUMS * job.hidden;
    stki_sum_partials(job.sums, row_blocks, sums_size, job.gate_width,
                      stki_gradient_of(layer, STKI_BIAS), net->accumulates);
    if (layer->tensors[STKI_PEEPHOLE]) {
        stki_sum_partials(job.sums + job.gate_width, row_blocks, sums_size,
                          sums_size - job.gate_width, stki_gradient_of(layer, STKI_PEEPHOLE),
                          net->accumulates);
    }
    recurrent_gradient(net, &job);
    stki_linear_backward(net, layer, job.gates);
}

static void measure(const stk_net *net, stki_layer *layer)
{
    int64_t hidden = layer->shape.channels;
    int64_t packed = stki_float_bytes(STKI_LSTM_GATES, stki_packed_size(hidden, hidden));
    layer->needs = (stki_needs){
        .saved_bytes =
            stki_float_bytes(stki_most_pixels(net, &layer->shape), (STKI_LSTM_GATES + 1) * hidden),
        .forward_bytes = packed,
        .backward_bytes = packed + stki_float_bytes(carried_rows(net->info.max_rows), hidden),
        .backward_reads_inputs = true,
        .backward_reads_output = true,
    };
}

const stki_cpu_layer stki_cpu_lstm = {measure, NULL, forward, backward};
