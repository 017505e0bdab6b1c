#include "tests/train/reference.h"

#include <math.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/train/net/dropout.h"

/* One number of a layer's output. For a sequence, `y` is the step. */
typedef struct spot {
    int64_t row, channel, y, x;
} spot;

static double *at(const reference *model, const stki_layer *layer, spot place)
{
    const stki_shape *shape = &layer->shape;
    int64_t index = shape->packing
                        ? place.y * shape->channels + place.channel
                        : (place.channel * shape->height + place.y) * shape->width + place.x;
    return &model->values[layer->index][place.row * stki_row_size(shape) + index];
}

static double input_at(const reference *model, const stki_layer *layer, spot place)
{
    return *at(model, layer->inputs[0].from, place);
}

static int32_t tensor_index(const reference *model, const stki_layer *layer, int place)
{
    int32_t index = 0;
    while (model->graph->tensors[index] != layer->tensors[place]) {
        index++;
    }
    return index;
}

/* Zero where the layer has no such tensor. */
static double tensor_at(const reference *model, const stki_layer *layer, int place, int64_t index)
{
    return layer->tensors[place] ? model->tensors[tensor_index(model, layer, place)][index] : 0;
}

static int64_t height_of(const reference *model, const stki_layer *layer, int64_t row)
{
    return layer->shape.packing ? model->lengths[row] : layer->shape.height;
}

static const void *data_of(const reference *model, const stki_layer *layer, int place)
{
    const stk_tensor *field = field_of(model->batch, layer->fields[place].name);
    return field ? field->data : NULL;
}

/* False for a tap in the padding. */
static bool find_tap(const stki_layer *layer, spot place, int64_t tap, spot *found)
{
    const stki_shape *input = &layer->inputs[0].from->shape;
    *found = place;
    found->y = place.y * layer->window.stride - layer->window.padding +
               tap / layer->window.width * layer->window.dilation;
    found->x = place.x * layer->window.stride - layer->window.padding +
               tap % layer->window.width * layer->window.dilation;
    return found->y >= 0 && found->y < input->height && found->x >= 0 && found->x < input->width;
}

static double convolve(const reference *model, const stki_layer *layer, spot place)
{
    int64_t channels = layer->inputs[0].from->shape.channels / layer->window.groups;
    int64_t group = place.channel / (layer->shape.channels / layer->window.groups);
    int64_t taps = layer->window.height * layer->window.width;
    double sum = tensor_at(model, layer, STKI_BIAS, place.channel);
    for (int64_t tap = 0; tap < taps; tap++) {
        spot from;
        bool inside = find_tap(layer, place, tap, &from);
        for (int64_t channel = 0; inside && channel < channels; channel++) {
            from.channel = group * channels + channel;
            sum += input_at(model, layer, from) *
                   tensor_at(model, layer, STKI_WEIGHT,
                             (place.channel * channels + channel) * taps + tap);
        }
    }
    return sum;
}

static double pool(const reference *model, const stki_layer *layer, spot place)
{
    const stki_shape *input = &layer->inputs[0].from->shape;
    double highest = -INFINITY;
    double sum = 0;
    double counted = 0;
    for (int64_t tap = 0; tap < layer->window.height * layer->window.width; tap++) {
        spot from;
        if (find_tap(layer, place, tap, &from)) {
            highest = fmax(highest, input_at(model, layer, from));
            sum += input_at(model, layer, from);
        }
        counted += from.y < input->height + layer->window.padding &&
                   from.x < input->width + layer->window.padding;
    }
    return layer->kind == STKI_MAX_POOL ? highest : sum / counted;
}

static double normalize_locally(const reference *model, const stki_layer *layer, spot place)
{
    double squares = 0;
    for (spot from = {place.row, 0, place.y, place.x}; from.channel < layer->shape.channels;
         from.channel++) {
        if (2 * stki_max(from.channel - place.channel, place.channel - from.channel) <
            layer->lrn.size) {
            squares += pow(input_at(model, layer, from), 2);
        }
    }
    return input_at(model, layer, place) /
           pow(layer->lrn.k + layer->lrn.alpha * squares / (double)layer->lrn.size,
               layer->lrn.beta);
}

/* The input at the place's row and step, times one row of a matrix. */
static double dot(const reference *model, const stki_layer *layer, const stki_layer *input,
                  int matrix, spot place)
{
    int64_t first = place.channel * input->shape.channels;
    double sum = 0;
    for (place.channel = 0; place.channel < input->shape.channels; place.channel++) {
        sum += *at(model, input, place) * tensor_at(model, layer, matrix, first + place.channel);
    }
    return sum;
}

static double concatenate(const reference *model, const stki_layer *layer, spot place)
{
    const stki_edge *edge = layer->inputs;
    for (; place.channel >= edge->from->shape.channels; edge++) {
        place.channel -= edge->from->shape.channels;
    }
    return *at(model, edge->from, place);
}

static double drop(const reference *model, const stki_layer *layer, spot place)
{
    int64_t index =
        (place.y * layer->shape.width + place.x) * layer->shape.channels + place.channel;
    bool kept = stki_dropout_keeps(stki_dropout_row_key(model->graph, layer, place.row), index,
                                   layer->drop_probability);
    return input_at(model, layer, place) *
           (model->training ? kept / (1 - layer->drop_probability) : 1);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double evaluate(const reference *model, const stki_layer *layer, spot place)
{
    const stki_layer *input = layer->inputs[0].from;
    switch (layer->kind) {
    case STKI_CONV:
        return convolve(model, layer, place);
    case STKI_MAX_POOL:
    case STKI_AVERAGE_POOL:
        return pool(model, layer, place);
    case STKI_LRN:
        return normalize_locally(model, layer, place);
    case STKI_RELU:
        return fmax(input_at(model, layer, place), 0);
    case STKI_SIGMOID:
        return sigmoid(input_at(model, layer, place));
    case STKI_TANH:
        return tanh(input_at(model, layer, place));
    case STKI_DROPOUT:
        return drop(model, layer, place);
    case STKI_FLATTEN:
        return model->values[input->index][place.row * layer->shape.channels + place.channel];
    case STKI_LINEAR:
    case STKI_SPARSE_LINEAR:
        return dot(model, layer, input, STKI_WEIGHT, place) +
               tensor_at(model, layer, STKI_BIAS, place.channel);
    case STKI_CONCAT:
        return concatenate(model, layer, place);
    case STKI_ADD:
        return *at(model, input, place) + *at(model, layer->inputs[1].from, place);
    case STKI_EMBEDDING: {
        int64_t token = (int64_t)*at(model, input, (spot){place.row, 0, place.y, 0});
        return tensor_at(model, layer, STKI_WEIGHT, token * layer->shape.channels + place.channel);
    }
    default:
        REQUIRE(layer->kind == STKI_LAST_STEP);
        place.y = model->lengths[place.row] - 1;
        return place.y >= 0 ? *at(model, input, place) : 0;
    }
}

/* With next_spot(), visits one channel of every valid row. */
static spot before(int64_t channel)
{
    return (spot){.channel = channel, .x = -1};
}

static bool next_spot(const reference *model, const stki_layer *layer, spot *place)
{
    if (++place->x == layer->shape.width) {
        place->x = 0;
        place->y++;
    }
    while (place->row < model->batch->rows && place->y >= height_of(model, layer, place->row)) {
        place->y = 0;
        place->row++;
    }
    return place->row < model->batch->rows;
}

static void normalize_batch(reference *model, const stki_layer *layer, int64_t channel)
{
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (spot place = before(channel); next_spot(model, layer, &place);) {
        count++;
        sum += input_at(model, layer, place);
        squares += input_at(model, layer, place) * input_at(model, layer, place);
    }
    double mean = tensor_at(model, layer, STKI_RUNNING_MEAN, channel);
    double variance = tensor_at(model, layer, STKI_RUNNING_VARIANCE, channel);
    double share = model->training ? layer->norm.momentum : 0;
    double spread = squares - sum * sum / count;
    model->updated[tensor_index(model, layer, STKI_RUNNING_MEAN)][channel] =
        (1 - share) * mean + share * sum / count;
    model->updated[tensor_index(model, layer, STKI_RUNNING_VARIANCE)][channel] =
        (1 - share) * variance + share * spread / (count - 1);
    mean = model->training ? sum / count : mean;
    variance = model->training ? spread / count : variance;
    double scale =
        tensor_at(model, layer, STKI_WEIGHT, channel) / sqrt(variance + layer->norm.epsilon);
    for (spot place = before(channel); next_spot(model, layer, &place);) {
        *at(model, layer, place) = (input_at(model, layer, place) - mean) * scale +
                                   tensor_at(model, layer, STKI_BIAS, channel);
    }
}

static int32_t segment_at(const reference *model, int64_t row, int64_t step)
{
    const stk_tensor *field = field_of(model->batch, "segments");
    return field ? ((const int32_t *)field->data)[row * field->shape[1] + step] : 1;
}

static bool starts_document(const reference *model, spot place)
{
    return place.y == 0 ||
           segment_at(model, place.row, place.y) != segment_at(model, place.row, place.y - 1);
}

static double gate_sum(const reference *model, const stki_layer *layer, spot place, int gate)
{
    place.channel += gate * layer->shape.channels;
    double sum = dot(model, layer, layer->inputs[0].from, STKI_WEIGHT, place) +
                 tensor_at(model, layer, STKI_BIAS, place.channel);
    spot earlier = {place.row, place.channel, place.y - 1, 0};
    return starts_document(model, place) ? sum
                                         : sum + dot(model, layer, layer, STKI_RECURRENT, earlier);
}

static void run_lstm(const reference *model, const stki_layer *layer, int64_t row)
{
    double cells[128] = {0};
    int64_t hidden = layer->shape.channels;
    REQUIRE(hidden <= (int64_t)COUNT(cells));
    for (spot place = {.row = row}; place.y < model->lengths[row]; place.y++) {
        for (int64_t unit = 0; unit < hidden; unit++) {
            place.channel = unit;
            double c = starts_document(model, place) ? 0 : cells[unit];
            double i = sigmoid(gate_sum(model, layer, place, 0) +
                               c * tensor_at(model, layer, STKI_PEEPHOLE, unit));
            double f = sigmoid(gate_sum(model, layer, place, 1) +
                               c * tensor_at(model, layer, STKI_PEEPHOLE, hidden + unit));
            c = cells[unit] = i * tanh(gate_sum(model, layer, place, 2)) + f * c;
            double o = sigmoid(gate_sum(model, layer, place, 3) +
                               c * tensor_at(model, layer, STKI_PEEPHOLE, 2 * hidden + unit));
            *at(model, layer, place) = o * tanh(c);
        }
    }
}

static double target_at(const reference *model, const stki_layer *layer, int64_t row, int64_t index)
{
    const stk_tensor *field = field_of(model->batch, layer->fields[STKI_FIELD_DATA].name);
    REQUIRE(field);
    if (field->dtype == STK_F32) {
        return ((const float *)field->data)[row * field->shape[1] + index];
    }
    const int64_t *others = data_of(model, layer, STKI_FIELD_OTHER_LABEL);
    const float *weights = data_of(model, layer, STKI_FIELD_LABEL_WEIGHT);
    double own = ((const int64_t *)field->data)[row] == index;
    return others && weights ? weights[row] * own + (1.0 - weights[row]) * (others[row] == index)
                             : own;
}

static void score(reference *model, const stki_layer *layer, int64_t row)
{
    int64_t width = layer->inputs[0].from->shape.channels;
    const double *scores = at(model, layer->inputs[0].from, (spot){.row = row});
    bool softmax = layer->kind == STKI_SOFTMAX_LOSS;
    double total = 0;
    int64_t label = 0;
    for (int64_t index = 0; softmax && index < width; index++) {
        total += exp(scores[index]);
        label = target_at(model, layer, row, index) > target_at(model, layer, row, label) ? index
                                                                                          : label;
    }
    int64_t better = 0;
    for (int64_t index = 0; index < width; index++) {
        double target = target_at(model, layer, row, index);
        double miss = scores[index] - target;
        model->totals.loss_sum +=
            layer->loss_weight *
            (softmax ? -target * log(exp(scores[index]) / total) : miss * miss / 2);
        better += scores[index] > scores[label];
    }
    model->totals.correct += softmax && better == 0;
    model->totals.correct_top5 += softmax && better < 5;
}

static void score_labels(reference *model, const stki_layer *layer, int64_t row)
{
    bool all_right = true;
    for (int64_t index = 0; index < layer->inputs[0].from->shape.channels; index++) {
        double chance = sigmoid(input_at(model, layer, (spot){row, index, 0, 0}));
        double target = target_at(model, layer, row, index);
        model->totals.loss_sum -=
            layer->loss_weight * (target * log(chance) + (1 - target) * log(1 - chance));
        all_right &= (chance > 0.5) == (target > 0.5);
    }
    model->totals.correct += all_right;
    model->totals.correct_top5 += all_right;
}

static void score_steps(reference *model, const stki_layer *layer, int64_t row)
{
    const stki_layer *input = layer->inputs[0].from;
    const int32_t *targets = data_of(model, layer, STKI_FIELD_DATA);
    REQUIRE(targets);
    model->totals.rows--;
    for (int64_t step = 0; step < model->lengths[row]; step++) {
        int32_t target = targets[row * input->shape.height + step];
        if (target == STK_IGNORED_TARGET) {
            continue;
        }
        const double *scores = at(model, input, (spot){row, 0, step, 0});
        double total = 0;
        int64_t better = 0;
        for (int64_t word = 0; word < input->shape.channels; word++) {
            total += exp(scores[word]);
            better += scores[word] > scores[target];
        }
        model->totals.rows++;
        model->totals.loss_sum -= layer->loss_weight * log(exp(scores[target]) / total);
        model->totals.correct += better == 0;
        model->totals.correct_top5 += better < 5;
    }
}

static void run_layer(reference *model, const stki_layer *layer)
{
    for (int64_t row = 0; row < model->batch->rows; row++) {
        if (layer->kind == STKI_SIGMOID_LOSS) {
            score_labels(model, layer, row);
        } else if (layer->kind == STKI_TOKEN_LOSS) {
            score_steps(model, layer, row);
        } else if (stki_is_loss(layer)) {
            score(model, layer, row);
        } else if (layer->kind == STKI_LSTM) {
            run_lstm(model, layer, row);
        }
    }
    for (int64_t channel = 0; channel < layer->shape.channels; channel++) {
        if (layer->kind == STKI_BATCH_NORM) {
            normalize_batch(model, layer, channel);
        } else if (layer->kind != STKI_LSTM) {
            for (spot place = before(channel); next_spot(model, layer, &place);) {
                *at(model, layer, place) = evaluate(model, layer, place);
            }
        }
    }
}

double reference_run(reference *model)
{
    model->totals = (stk_net_result){.rows = model->batch->rows};
    for (int32_t index = 0; index < model->graph->layer_count; index++) {
        if (model->graph->layers[index]->input_count > 0) {
            run_layer(model, model->graph->layers[index]);
        }
    }
    return model->totals.loss_sum;
}

static void *take(reference *model, int64_t count, size_t size)
{
    void *memory = stki_arena_zeroed(&model->arena, (size_t)count + 1, size);
    REQUIRE(memory);
    return memory;
}

static void load_sparse(reference *model, const stki_layer *layer)
{
    const float *values = data_of(model, layer, STKI_FIELD_DATA);
    const int32_t *indices = data_of(model, layer, STKI_FIELD_INDICES);
    const int64_t *offsets = data_of(model, layer, STKI_FIELD_OFFSETS);
    REQUIRE(values && indices && offsets);
    for (int64_t row = 0; row < model->batch->rows; row++) {
        for (int64_t entry = offsets[row]; entry < offsets[row + 1]; entry++) {
            if (indices[entry] < layer->shape.channels) {
                *at(model, layer, (spot){row, indices[entry], 0, 0}) += values[entry];
            }
        }
    }
}

static void load_dense(reference *model, const stki_layer *layer)
{
    const void *data = data_of(model, layer, STKI_FIELD_DATA);
    const int64_t *lengths = data_of(model, layer, STKI_FIELD_LENGTH);
    REQUIRE(data);
    for (int64_t row = 0; layer->shape.packing && row < model->batch->rows; row++) {
        model->lengths[row] = lengths ? lengths[row] : layer->shape.height;
        while (model->lengths[row] > 0 && segment_at(model, row, model->lengths[row] - 1) == 0) {
            model->lengths[row]--;
        }
    }
    for (int64_t channel = 0; channel < layer->shape.channels; channel++) {
        for (spot place = before(channel); next_spot(model, layer, &place);) {
            int64_t index = at(model, layer, place) - model->values[layer->index];
            *at(model, layer, place) = layer->kind == STKI_TOKEN_INPUT
                                           ? (double)((const int32_t *)data)[index]
                                           : ((const float *)data)[index];
        }
    }
}

static void load_tensors(reference *model, const net_case *self)
{
    stk_net *planned = plan_case(self, 1, STK_OPTS(stk_plan_opts, .threads = 1));
    model->tensors = take(model, planned->tensor_count, sizeof(double *));
    model->updated = take(model, planned->tensor_count, sizeof(double *));
    for (int32_t index = 0; index < planned->tensor_count; index++) {
        const stki_weights *weights = planned->tensors[index];
        model->tensors[index] = take(model, weights->count, sizeof(double));
        model->updated[index] = take(model, weights->count, sizeof(double));
        for (int64_t place = 0; place < weights->count; place++) {
            model->tensors[index][place] = ((const float *)weights->tensor.data)[place];
        }
    }
    stk_net_free(planned);
}

reference reference_open(const net_case *self, const sample_batch *batch, int32_t mode)
{
    reference model = {
        .graph = build_case(self), .batch = batch, .training = mode == STK_PASS_TRAIN};
    model.graph->pass = rig_pass;
    model.lengths = take(&model, batch->rows, sizeof *model.lengths);
    model.values = take(&model, model.graph->layer_count, sizeof(double *));
    for (int32_t index = 0; index < model.graph->layer_count; index++) {
        const stki_layer *layer = model.graph->layers[index];
        model.values[index] =
            take(&model, batch->rows * stki_row_size(&layer->shape), sizeof(double));
        if (layer->kind == STKI_SPARSE_INPUT) {
            load_sparse(&model, layer);
        } else if (layer->input_count == 0) {
            load_dense(&model, layer);
        }
    }
    load_tensors(&model, self);
    return model;
}

void reference_close(reference *model)
{
    stk_net_free(model->graph);
    stki_arena_free(&model->arena);
}
