/* The losses. The forward pass saves the gradient, and each row's score in its scratch. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/net/numbers.h"

typedef struct row_score {
    double loss;
    int64_t rank; /* of the label: 0 if it is the best class */
} row_score;

static int64_t width_of(const stki_layer *layer)
{
    return layer->inputs[0].from->shape.channels;
}

static bool has_classes(const stki_layer *layer)
{
    return layer->fields[STKI_FIELD_DATA].row_count == 1;
}

static bool is_mixed(const stki_layer *layer)
{
    return layer->fields[STKI_FIELD_OTHER_LABEL].data != NULL;
}

static stk_status check_labels(const stk_net *net, const stki_layer *layer, stki_failure *failure)
{
    int last_field = is_mixed(layer) ? STKI_FIELD_OTHER_LABEL : STKI_FIELD_DATA;
    for (int place = STKI_FIELD_DATA; has_classes(layer) && place <= last_field; place++) {
        for (int64_t row = 0; row < net->rows; row++) {
            double label = stki_number_at(&layer->fields[place], row);
            if (!stki_is_index(label, width_of(layer))) {
                return stki_fail(failure, STK_E_DATA,
                                 "row %" PRId64 " has the %s %.17g, which is no class from 0 to "
                                 "%" PRId64,
                                 row, layer->fields[place].name, label, width_of(layer) - 1);
            }
        }
    }
    return STK_OK;
}

static stk_status check_targets(const stk_net *net, const stki_layer *layer, stki_failure *failure)
{
    const stki_field *targets = &layer->fields[STKI_FIELD_DATA];
    for (int64_t index = 0; index < net->rows * width_of(layer); index++) {
        double target = stki_number_at(targets, index);
        if (!(target >= 0 && target <= 1)) {
            return stki_fail(failure, STK_E_DATA,
                             "row %" PRId64 " has the %s %.17g, which is not from 0 to 1",
                             index / width_of(layer), targets->name, target);
        }
    }
    return STK_OK;
}

/* Writes the row's probability for each class. */
static void spread_label(const stki_layer *layer, int64_t row, float *target)
{
    const stki_field *fields = layer->fields;
    int64_t classes = width_of(layer);
    if (!has_classes(layer)) {
        stki_numbers_to_floats(&fields[STKI_FIELD_DATA], row * classes, classes, target);
        return;
    }
    memset(target, 0, (size_t)classes * sizeof *target);
    float own = 1;
    if (is_mixed(layer)) {
        own = (float)stki_number_at(&fields[STKI_FIELD_LABEL_WEIGHT], row);
        target[(int64_t)stki_number_at(&fields[STKI_FIELD_OTHER_LABEL], row)] = 1 - own;
    }
    target[(int64_t)stki_number_at(&fields[STKI_FIELD_DATA], row)] += own;
}

static int64_t first_maximum(const float *numbers, int64_t count)
{
    int64_t best = 0;
    for (int64_t index = 1; index < count; index++) {
        best = numbers[index] > numbers[best] ? index : best;
    }
    return best;
}

static int64_t rank_of(const float *scores, int64_t classes, int64_t label)
{
    if (isnan(scores[label])) {
        return INT64_MAX;
    }
    int64_t better = 0;
    for (int64_t other = 0; other < classes; other++) {
        better += other < label ? scores[other] >= scores[label] : scores[other] > scores[label];
    }
    return better;
}

static row_score score_softmax(const stki_chunk *chunk, int64_t row, const float *scores,
                               float *gradient)
{
    int64_t classes = width_of(chunk->layer);
    float *target = stki_thread_tile(stki_cpu_of(chunk->net), chunk->thread);
    spread_label(chunk->layer, row, target);
    float highest = scores[first_maximum(scores, classes)];
    double total = 0;
    double mass = 0;
    double loss = 0;
    for (int64_t index = 0; index < classes; index++) {
        gradient[index] = expf(scores[index] - highest);
        total += gradient[index];
        mass += target[index];
        loss += target[index] != 0 ? target[index] * ((double)highest - scores[index]) : 0;
    }
    double scale = mass / total;
    for (int64_t index = 0; index < classes; index++) {
        gradient[index] =
            (float)(chunk->layer->loss_weight * (gradient[index] * scale - target[index]));
    }
    return (row_score){loss + mass * log(total),
                       rank_of(scores, classes, first_maximum(target, classes))};
}

static row_score score_sigmoids(const stki_chunk *chunk, int64_t row, const float *scores,
                                float *gradient)
{
    const stki_layer *layer = chunk->layer;
    int64_t width = width_of(layer);
    stki_numbers_to_floats(&layer->fields[STKI_FIELD_DATA], row * width, width, gradient);
    double loss = 0;
    bool all_right = true;
    for (int64_t index = 0; index < width; index++) {
        double score = scores[index];
        double target = gradient[index];
        /* This form overflows for no score. */
        double small = exp(-fabs(score));
        loss += fmax(score, 0) - score * target + log1p(small);
        all_right &= target > 0.5 ? score > 0 : score <= 0;
        gradient[index] =
            (float)(layer->loss_weight * ((score > 0 ? 1 : small) / (1 + small) - target));
    }
    return (row_score){loss, all_right ? 0 : INT64_MAX};
}

static row_score score_squares(const stki_chunk *chunk, int64_t row, const float *prediction,
                               float *gradient)
{
    const stki_layer *layer = chunk->layer;
    int64_t width = width_of(layer);
    stki_numbers_to_floats(&layer->fields[STKI_FIELD_DATA], row * width, width, gradient);
    double squares = 0;
    for (int64_t index = 0; index < width; index++) {
        double difference = (double)prediction[index] - gradient[index];
        squares += difference * difference;
        gradient[index] = (float)(layer->loss_weight * difference);
    }
    return (row_score){.loss = squares / 2};
}

static void score_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    row_score *scores = layer->forward_scratch;
    for (int64_t row = chunk->first; row < chunk->first + chunk->count; row++) {
        const float *input = chunk->input->output + row * width_of(layer);
        float *gradient = (float *)layer->saved + row * width_of(layer);
        scores[row] = layer->kind == STKI_SOFTMAX_LOSS ? score_softmax(chunk, row, input, gradient)
                      : layer->kind == STKI_SIGMOID_LOSS
                          ? score_sigmoids(chunk, row, input, gradient)
                          : score_squares(chunk, row, input, gradient);
    }
}

static void forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, width_of(layer), score_chunk);
    const row_score *scores = layer->forward_scratch;
    int64_t correct = 0;
    int64_t correct_top5 = 0;
    for (int64_t row = 0; row < net->rows; row++) {
        net->result.loss_sum += layer->loss_weight * scores[row].loss;
        correct += scores[row].rank == 0;
        correct_top5 += scores[row].rank < STKI_TOP_CLASSES;
    }
    if (layer->kind != STKI_SQUARED_LOSS) {
        net->result.correct = correct;
        net->result.correct_top5 = correct_top5;
    }
}

static void backward(stk_net *net, const stki_layer *layer)
{
    const stki_block_layout layout = {.rows = 1, .columns = net->rows * width_of(layer)};
    stki_cpu_of(net)->kernels.copy(&layout, layer->saved, layer->inputs[0].from->gradient,
                                   layer->inputs[0].accumulates);
}

static void measure(const stk_net *net, stki_layer *layer)
{
    if (layer->kind == STKI_SOFTMAX_LOSS) {
        stki_need_tile(stki_cpu_of(net), width_of(layer));
    }
    layer->needs.saved_bytes = stki_float_bytes(net->info.max_rows, width_of(layer));
    layer->needs.forward_bytes = net->info.max_rows * (int64_t)sizeof(row_score);
}

const stki_cpu_layer stki_cpu_softmax_loss = {measure, check_labels, forward, backward};
const stki_cpu_layer stki_cpu_squared_loss = {measure, NULL, forward, backward};
const stki_cpu_layer stki_cpu_sigmoid_loss = {measure, check_targets, forward, backward};
