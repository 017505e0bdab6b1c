/* The loss at each step of a sequence, alone or fused into the linear layer that gives its scores.
 *
 * Fused, the scores exist for one block of positions at a time. So the forward pass also takes each
 * block back through the linear layer, and saves the gradients for the backward pass to hand on. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/cpu/multiply.h"
#include "lib/train/net/numbers.h"
#include "lib/train/net/plan.h"

enum {
    BLOCK_POSITIONS = STKI_PRODUCT_SIDE,
    /* A task takes one slab of the vocabulary, in pieces that stay in the cache. */
    MOST_SLABS = 32,
    PIECE_WORDS = 4 * STKI_PANEL,
    PIECE_STRIDE = PIECE_WORDS + STKI_LINE
};

/* The forward scratch starts with one for each position. */
typedef struct step_score {
    int32_t target;
    float own; /* the target's score */
    /* Of the whole softmax. */
    float highest;
    int32_t better;
    double total;
} step_score;

static const stki_shape *scores_shape(const stki_layer *loss)
{
    return &loss->inputs[0].from->shape;
}

static double target_at(const stki_layer *loss, int64_t row, int64_t step)
{
    const stki_field *targets = &loss->fields[STKI_FIELD_DATA];
    return stki_number_at(targets, row * targets->row_count + step);
}

static stk_status check_targets(const stk_net *net, const stki_layer *loss, stki_failure *failure)
{
    const stki_shape *shape = scores_shape(loss);
    for (int64_t row = 0; row < net->rows; row++) {
        for (int64_t step = 0; step < shape->packing->lengths[row]; step++) {
            double target = target_at(loss, row, step);
            if (target != STK_IGNORED_TARGET && !stki_is_index(target, shape->channels)) {
                return stki_fail(failure, STK_E_DATA,
                                 "row %" PRId64 " has the target %.17g, which is neither %d nor "
                                 "from 0 to %" PRId64,
                                 row, target, STK_IGNORED_TARGET, shape->channels - 1);
            }
        }
    }
    return STK_OK;
}

static void gather_targets(const stk_net *net, const stki_layer *loss, step_score *steps)
{
    const stki_packing *packing = scores_shape(loss)->packing;
    for (int64_t place = 0; place < net->rows; place++) {
        int64_t row = packing->rows[place];
        for (int64_t step = 0; step < packing->lengths[row]; step++) {
            steps[packing->starts[step] + place].target = (int32_t)target_at(loss, row, step);
        }
    }
}

/* `parts` lie `stride` apart. */
static void join_parts(step_score *step, const stki_softmax_part *parts, int64_t count,
                       int64_t stride)
{
    step->highest = -INFINITY;
    step->better = 0;
    step->total = 0;
    for (int64_t index = 0; index < count; index++) {
        step->highest = fmaxf(step->highest, parts[index * stride].highest);
        step->better += parts[index * stride].better;
    }
    for (int64_t index = 0; index < count; index++) {
        step->total +=
            parts[index * stride].total * expf(parts[index * stride].highest - step->highest);
    }
}

/* Turns the powers of a part, which has `count` words from `first`, into their scores' gradients.
 */
static void differentiate(const stki_nn_kernels *kernels, const stki_layer *loss,
                          const step_score *step, const stki_softmax_part *part, int64_t first,
                          int64_t count, float *powers)
{
    if (step->target == STK_IGNORED_TARGET) {
        memset(powers, 0, (size_t)count * sizeof *powers);
        return;
    }
    kernels->scale(powers, count,
                   (float)(loss->loss_weight * expf(part->highest - step->highest) / step->total));
    if (step->target >= first && step->target < first + count) {
        powers[step->target - first] -= (float)loss->loss_weight;
    }
}

static void add_up(stk_net *net, const stki_layer *loss, const step_score *steps)
{
    stk_net_result *result = &net->result;
    int64_t positions = stki_pixels(net, scores_shape(loss));
    for (const step_score *step = steps; step < steps + positions; step++) {
        if (step->target != STK_IGNORED_TARGET) {
            result->rows++;
            result->loss_sum +=
                loss->loss_weight * ((double)step->highest - step->own + log(step->total));
            result->correct += step->better == 0 && !isnan(step->own);
            result->correct_top5 += step->better < STKI_TOP_CLASSES && !isnan(step->own);
        }
    }
}

static int64_t steps_bytes(const stk_net *net, const stki_shape *shape)
{
    return stki_whole_lines(stki_most_pixels(net, shape)) * (int64_t)sizeof(step_score);
}

/* ---- On scores that are there in full ---- */

static bool is_fused(const stki_layer *loss)
{
    return loss->inputs[0].from->applied_loss != NULL;
}

static void score_chunk(const stki_chunk *chunk)
{
    const stki_layer *loss = chunk->layer;
    int64_t words = scores_shape(loss)->channels;
    step_score *steps = loss->forward_scratch;
    for (int64_t position = chunk->first; position < chunk->first + chunk->count; position++) {
        const float *scores = chunk->input->output + position * words;
        float *powers = (float *)loss->saved + position * words;
        step_score *step = &steps[position];
        stki_softmax_part whole = {0};
        if (step->target != STK_IGNORED_TARGET) {
            step->own = scores[step->target];
            whole = chunk->kernels->exponentiate(scores, words, step->target, step->own, powers);
            join_parts(step, &whole, 1, 0);
        }
        differentiate(chunk->kernels, loss, step, &whole, 0, words, powers);
    }
}

static void loss_forward(stk_net *net, const stki_layer *loss)
{
    const stki_shape *shape = scores_shape(loss);
    if (!is_fused(loss)) {
        gather_targets(net, loss, loss->forward_scratch);
        stki_run_chunks(net, loss, stki_pixels(net, shape), shape->channels, score_chunk);
        add_up(net, loss, loss->forward_scratch);
    }
}

typedef struct handover {
    const stki_nn_kernels *kernels;
    const float *from;
    float *to;
    int64_t count;
    bool accumulate;
} handover;

enum {
    HANDOVER_PART = 64 * 1024
};

static void hand_over_part(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const handover *job = context;
    int64_t first = task * HANDOVER_PART;
    stki_block_layout layout = {.rows = 1, .columns = stki_min(HANDOVER_PART, job->count - first)};
    job->kernels->copy(&layout, job->from + first, job->to + first, job->accumulate);
}

/* Copies or adds a saved gradient, on all threads. `to` may be NULL. */
static void hand_over(const stk_net *net, const float *from, float *to, int64_t count,
                      bool accumulate)
{
    const stki_cpu *cpu = stki_cpu_of(net);
    handover job = {&cpu->kernels, from, to, count, accumulate};
    stki_task_pool_run(cpu->pool, to ? stki_divide_up(count, HANDOVER_PART) : 0, hand_over_part,
                       &job);
}

static void hand_over_to_input(const stk_net *net, const stki_layer *layer)
{
    const stki_layer *input = layer->inputs[0].from;
    hand_over(net, layer->saved, input->gradient,
              stki_pixels(net, &input->shape) * input->shape.channels,
              layer->inputs[0].accumulates);
}

static void loss_backward(stk_net *net, const stki_layer *loss)
{
    if (!is_fused(loss)) {
        hand_over_to_input(net, loss);
    }
}

static void loss_measure(const stk_net *net, stki_layer *loss)
{
    const stki_shape *shape = scores_shape(loss);
    if (!is_fused(loss)) {
        loss->needs.saved_bytes = stki_float_bytes(stki_most_pixels(net, shape), shape->channels);
        loss->needs.forward_bytes = steps_bytes(net, shape);
    }
}

const stki_cpu_layer stki_cpu_token_loss = {loss_measure, check_targets, loss_forward,
                                            loss_backward};

/* ---- Fused ---- */

typedef struct fused_job {
    const stki_cpu *cpu;
    const stki_layer *layer;
    int64_t words;
    int64_t width; /* of the input */
    int64_t pieces;
    int64_t slab_words;
    int64_t slabs;
    int64_t block_positions;
    /* The present block. */
    int64_t first;
    int64_t count;
    /* In the forward scratch. */
    step_score *steps;
    stki_softmax_part *parts; /* [pieces, block_positions] */
    float *powers;            /* [pieces, block_positions, PIECE_STRIDE]; NULL unless training */
    float *packed_input;
    float *partials; /* each slab's part of the input's gradient */
    /* Saved, after the input's gradient. */
    float *weight_gradient;
    float *bias_gradient;
} fused_job;

static fused_job sizes_of(const stk_net *net, const stki_layer *layer)
{
    int64_t words = layer->shape.channels;
    int64_t slab_words = stki_divide_up(words, MOST_SLABS * PIECE_WORDS) * PIECE_WORDS;
    return (fused_job){
        .cpu = stki_cpu_of(net),
        .layer = layer,
        .words = words,
        .width = layer->inputs[0].from->shape.channels,
        .pieces = stki_divide_up(words, PIECE_WORDS),
        .slab_words = slab_words,
        .slabs = stki_divide_up(words, slab_words),
        .block_positions = stki_min(BLOCK_POSITIONS, stki_most_pixels(net, &layer->shape)),
    };
}

static int64_t count_parts(const fused_job *job)
{
    return stki_whole_lines(job->pieces * job->block_positions);
}

static float *saved_weight_gradient(const stk_net *net, const stki_layer *layer)
{
    const stki_shape *input = &layer->inputs[0].from->shape;
    return (float *)layer->saved + stki_whole_lines(stki_most_pixels(net, input) * input->channels);
}

static const float *block_input(const fused_job *job)
{
    return job->layer->inputs[0].from->output + job->first * job->width;
}

static int64_t slab_end(const fused_job *job, int64_t slab)
{
    return stki_min((slab + 1) * job->slab_words, job->words);
}

/* Where the piece with this word starts in `parts`, and among the rows of `powers`. */
static int64_t piece_start(const fused_job *job, int64_t word)
{
    return word / PIECE_WORDS * job->block_positions;
}

/* Every piece needs the target's score to rank it, so that comes first. */
static void score_target(void *context, int64_t position, int32_t thread)
{
    (void)thread;
    const fused_job *job = context;
    step_score *step = &job->steps[job->first + position];
    if (step->target == STK_IGNORED_TARGET) {
        return;
    }
    const float *bias = stki_tensor_of(job->layer, STKI_BIAS);
    const float *weights = stki_tensor_of(job->layer, STKI_WEIGHT) + step->target * job->width;
    const float *input = block_input(job) + position * job->width;
    double sum = bias ? bias[step->target] : 0;
    for (int64_t index = 0; index < job->width; index++) {
        sum += (double)weights[index] * input[index];
    }
    step->own = (float)sum;
}

static void score_piece(const fused_job *job, int64_t word, int32_t thread)
{
    const float *bias = stki_tensor_of(job->layer, STKI_BIAS);
    const float *weights = stki_tensor_of(job->layer, STKI_WEIGHT) + word * job->width;
    int64_t start = piece_start(job, word);
    stki_product product = {
        .rows = job->count,
        .columns = stki_min(PIECE_WORDS, job->words - word),
        .depth = job->width,
        .left = stki_rows_of(block_input(job), job->width),
        .right = stki_transpose_of(weights, job->width),
        .out = stki_thread_tile(job->cpu, thread),
        .out_stride = PIECE_STRIDE,
        .bias = bias ? bias + word : NULL,
    };
    stki_multiply_tile(job->cpu, &product, thread);
    float *powers = job->powers ? job->powers + start * PIECE_STRIDE : product.out;
    for (int64_t position = 0; position < job->count; position++) {
        const step_score *step = &job->steps[job->first + position];
        if (step->target == STK_IGNORED_TARGET) {
            continue;
        }
        float *scores = product.out + position * PIECE_STRIDE;
        int64_t label = step->target - word;
        /* The product rounds differently, and the target must not outrank itself. */
        if (label >= 0 && label < product.columns) {
            scores[label] = step->own;
        }
        job->parts[start + position] = job->cpu->kernels.exponentiate(
            scores, product.columns, label, step->own, powers + position * PIECE_STRIDE);
    }
}

static void score_slab(void *context, int64_t slab, int32_t thread)
{
    const fused_job *job = context;
    for (int64_t word = slab * job->slab_words; word < slab_end(job, slab); word += PIECE_WORDS) {
        score_piece(job, word, thread);
    }
}

static void join_pieces(void *context, int64_t position, int32_t thread)
{
    (void)thread;
    const fused_job *job = context;
    step_score *step = &job->steps[job->first + position];
    if (step->target != STK_IGNORED_TARGET) {
        join_parts(step, job->parts + position, job->pieces, job->block_positions);
    }
}

static void pack_input(void *context, int64_t panel, int32_t thread)
{
    (void)thread;
    const fused_job *job = context;
    int64_t column = panel * STKI_PANEL;
    stki_matrix packed = stki_packed(job->cpu, job->packed_input, job->count, job->width);
    stki_block_layout layout = {job->count, stki_min(STKI_PANEL, job->width - column), job->width,
                                packed.stride};
    job->cpu->kernels.copy(&layout, block_input(job) + column,
                           (float *)stki_matrix_at(packed, 0, column).data, false);
}

static float *partial_of(const fused_job *job, int64_t slab)
{
    return job->partials + slab * job->block_positions * job->width;
}

static void take_piece_back(const fused_job *job, int64_t slab, int64_t word, int32_t thread)
{
    const stki_nn_kernels *kernels = &job->cpu->kernels;
    int64_t words = stki_min(PIECE_WORDS, job->words - word);
    int64_t start = piece_start(job, word);
    float *piece = job->powers + start * PIECE_STRIDE;
    for (int64_t position = 0; position < job->count; position++) {
        float *row = piece + position * PIECE_STRIDE;
        differentiate(kernels, job->layer->applied_loss, &job->steps[job->first + position],
                      &job->parts[start + position], word, words, row);
        kernels->copy(&(stki_block_layout){.rows = 1, .columns = words}, row,
                      job->bias_gradient + word, true);
    }
    stki_product to_weights = {
        .rows = words,
        .columns = job->width,
        .depth = job->count,
        .left = stki_transpose_of(piece, PIECE_STRIDE),
        .right = stki_packed(job->cpu, job->packed_input, job->count, job->width),
        .out = job->weight_gradient + word * job->width,
        .out_stride = job->width,
        .accumulate = job->first > 0,
    };
    stki_multiply_tile(job->cpu, &to_weights, thread);
    stki_product to_input = {
        .rows = job->count,
        .columns = job->width,
        .depth = words,
        .left = stki_rows_of(piece, PIECE_STRIDE),
        .right =
            stki_rows_of(stki_tensor_of(job->layer, STKI_WEIGHT) + word * job->width, job->width),
        .out = partial_of(job, slab),
        .out_stride = job->width,
        .accumulate = word > slab * job->slab_words,
    };
    stki_multiply_tile(job->cpu, &to_input, thread);
}

static void take_slab_back(void *context, int64_t slab, int32_t thread)
{
    const fused_job *job = context;
    for (int64_t word = slab * job->slab_words; word < slab_end(job, slab); word += PIECE_WORDS) {
        take_piece_back(job, slab, word, thread);
    }
}

static void sum_partials(void *context, int64_t position, int32_t thread)
{
    (void)thread;
    const fused_job *job = context;
    stki_sum_partials(job->partials + position * job->width, job->slabs,
                      job->block_positions * job->width, job->width,
                      (float *)job->layer->saved + (job->first + position) * job->width, false);
}

static void run_block(fused_job *job, bool trains)
{
    stki_task_pool *pool = job->cpu->pool;
    stki_task_pool_run(pool, job->count, score_target, job);
    stki_task_pool_run(pool, job->slabs, score_slab, job);
    stki_task_pool_run(pool, job->count, join_pieces, job);
    if (trains) {
        stki_task_pool_run(pool, stki_divide_up(job->width, STKI_PANEL), pack_input, job);
        stki_task_pool_run(pool, job->slabs, take_slab_back, job);
        stki_task_pool_run(pool, job->count, sum_partials, job);
    }
}

static void fused_forward(stk_net *net, const stki_layer *layer)
{
    if (net->mode == STK_PASS_PREDICT) {
        return;
    }
    bool trains = net->mode == STK_PASS_TRAIN;
    fused_job job = sizes_of(net, layer);
    job.steps = layer->forward_scratch;
    job.parts = (void *)((char *)layer->forward_scratch + steps_bytes(net, &layer->shape));
    if (trains) {
        job.powers = (void *)(job.parts + count_parts(&job));
        job.packed_input = job.powers + count_parts(&job) * PIECE_STRIDE;
        job.partials = job.packed_input + stki_packed_size(job.block_positions, job.width);
        job.weight_gradient = saved_weight_gradient(net, layer);
        job.bias_gradient = job.weight_gradient + job.words * job.width;
        memset(job.bias_gradient, 0, (size_t)job.words * sizeof(float));
    }
    gather_targets(net, layer->applied_loss, job.steps);
    int64_t positions = stki_pixels(net, &layer->shape);
    int64_t size = stki_even_part(positions, BLOCK_POSITIONS, STKI_ROW_UNIT);
    for (; job.first < positions; job.first += size) {
        job.count = stki_min(size, positions - job.first);
        run_block(&job, trains);
    }
    add_up(net, layer->applied_loss, job.steps);
}

static void fused_backward(stk_net *net, const stki_layer *layer)
{
    const float *saved = saved_weight_gradient(net, layer);
    int64_t weights = layer->tensors[STKI_WEIGHT]->count;
    hand_over_to_input(net, layer);
    hand_over(net, saved, stki_gradient_of(layer, STKI_WEIGHT), weights, net->accumulates);
    hand_over(net, saved + weights, stki_gradient_of(layer, STKI_BIAS), layer->shape.channels,
              net->accumulates);
}

static void fused_measure(const stk_net *net, stki_layer *layer)
{
    const fused_job job = sizes_of(net, layer);
    int64_t scratch = count_parts(&job) * (int64_t)(sizeof(stki_softmax_part) / sizeof(float));
    stki_need_tile(stki_cpu_of(net), job.block_positions * PIECE_STRIDE);
    if (stki_plan_trains(net)) {
        int64_t inputs = stki_whole_lines(stki_most_pixels(net, &layer->shape) * job.width);
        layer->needs.saved_bytes = stki_float_bytes(inputs + job.words * (job.width + 1), 1);
        scratch += count_parts(&job) * PIECE_STRIDE +
                   stki_packed_size(job.block_positions, job.width) +
                   job.slabs * job.block_positions * job.width;
    }
    layer->needs.forward_bytes = steps_bytes(net, &layer->shape) + stki_float_bytes(scratch, 1);
}

const stki_cpu_layer stki_cpu_linear_token_loss = {fused_measure, NULL, fused_forward,
                                                   fused_backward};
