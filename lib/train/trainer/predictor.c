/* From a net's outputs, and the samples that were skipped, to predictions in order. */
#include "lib/train/trainer/predictor.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stoker/dataset.h>
#include <stoker/device.h>
#include <stoker/fitted.h>

#include "lib/base/grow.h"
#include "lib/base/options.h"
#include "lib/train/trainer/trainer.h"
#include "lib/wording/json_load.h"

#define ORIGIN_FIELD "origin"

enum {
    ORIGIN_SIZE = 1024
};

static stk_status write_origin(stk_call *call, void *user)
{
    (void)user;
    char *origin = stk_call_output(call, 0, NULL);
    if (origin) {
        stk_call_origin(call, memset(origin, 0, ORIGIN_SIZE), ORIGIN_SIZE);
    }
    return origin ? STK_OK : STK_E_NOMEM;
}

stk_dataset *stk_ds_keep_origins(stk_dataset *samples)
{
    const stk_field origin = {sizeof origin, ORIGIN_FIELD, (const int64_t[]){ORIGIN_SIZE}, 1,
                              .dtype = STK_U8};
    return stk_ds_is_indexed(samples) && !stk_ds_source_at(samples, 1)
               ? samples
               : stk_ds_map(samples, (const char *const[]){NULL},
                            (const stk_field *const[]){&origin, NULL}, write_origin, NULL,
                            STK_OPTS(stk_fn_opts, .name = ORIGIN_FIELD));
}

static stk_status find_outputs(stk_predictor *predictor, stki_failure *failure)
{
    static const char *const losses[] = {[STKI_ONE_CLASS] = "softmax_loss",
                                         [STKI_SEVERAL_LABELS] = "sigmoid_loss",
                                         [STKI_TARGETS] = "squared_loss"};
    stk_net *net = predictor->net;
    const int64_t *shape;
    int32_t ndim = stk_net_shape(net, stk_net_output(net), &shape);
    if (ndim == 0 || ndim == 2) {
        return stki_fail(failure, STK_E_INVALID, "the net has no loss, or one at each step");
    }
    predictor->width = ndim == 1 ? shape[0] : shape[0] * shape[1] * shape[2];
    const stk_layer_info *layer;
    for (int32_t index = 0; (layer = stk_net_layer_at(net, index)); index++) {
        for (stki_output_kind kind = STKI_ONE_CLASS; kind <= STKI_TARGETS; kind++) {
            predictor->kind = strcmp(layer->kind, losses[kind]) == 0 ? kind : predictor->kind;
        }
    }
    return STK_OK;
}

static stk_status allocate(stk_predictor *predictor, stki_failure *failure)
{
    stki_arena *arena = &predictor->arena;
    size_t width = (size_t)predictor->width;
    size_t rows = (size_t)stk_net_describe(predictor->net)->max_rows;
    const stk_field *origin = stk_ds_field(predictor->batches, ORIGIN_FIELD);
    if (origin && origin->dtype == STK_U8 && origin->ndim == 1 && *origin->shape == ORIGIN_SIZE &&
        !(predictor->origins = stki_arena_zeroed(arena, rows, ORIGIN_SIZE))) {
        return stki_fail_memory(failure);
    }
    predictor->scores = stki_arena_zeroed(arena, rows * width, sizeof(float));
    predictor->records = stki_arena_zeroed(arena, rows, sizeof(int64_t));
    predictor->output_names = stki_arena_zeroed(arena, width, sizeof(char *));
    predictor->means = stki_arena_zeroed(arena, width, sizeof(double));
    predictor->deviations = stki_arena_zeroed(arena, width, sizeof(double));
    predictor->values = stki_arena_zeroed(arena, width, sizeof(double));
    predictor->labels = stki_arena_zeroed(arena, width, sizeof(int64_t));
    predictor->names = stki_arena_zeroed(arena, width, sizeof(char *));
    return predictor->scores && predictor->records && predictor->output_names && predictor->means &&
                   predictor->deviations && predictor->values && predictor->labels &&
                   predictor->names
               ? STK_OK
               : stki_fail_memory(failure);
}

static stk_status name_outputs(stk_predictor *predictor, const stk_checkpoint *checkpoint,
                               const stk_classes *given, stki_failure *failure)
{
    const stk_classes *classes = given ? given : stk_checkpoint_classes(checkpoint);
    const char *stored =
        classes ? NULL : stk_checkpoint_setting(checkpoint, STKI_SETTING_OUTPUT_NAMES);
    json_t *columns = stored ? stki_json_load(stored, strlen(stored), 0, NULL) : NULL;
    bool is_whole = !stored || columns;
    for (int64_t at = 0; is_whole && at < predictor->width; at++) {
        const char *name = columns ? json_string_value(json_array_get(columns, (size_t)at))
                                   : stk_classes_name(classes, at);
        predictor->output_names[at] = name ? stki_arena_text(&predictor->arena, name)
                                           : stki_arena_format(&predictor->arena, "%" PRId64, at);
        is_whole = predictor->output_names[at] != NULL;
    }
    json_decref(columns);
    return is_whole ? STK_OK
                    : stki_fail(failure, STK_E_NOMEM, "cannot read the names of the outputs");
}

static stk_status find_units(stk_predictor *predictor, const stk_checkpoint *checkpoint,
                             stki_failure *failure)
{
    const char *stored = stk_checkpoint_setting(checkpoint, STKI_SETTING_TARGETS);
    stk_fitted *targets = NULL;
    stk_error *error;
    if (stored && stk_fitted_from_json(stored, &targets, &error) != STK_OK) {
        return stki_fail_with(failure, error);
    }
    for (int64_t at = 0; at < predictor->width; at++) {
        stk_fitted_scale(targets, "label", at, &predictor->means[at], &predictor->deviations[at]);
    }
    stk_fitted_free(targets);
    return STK_OK;
}

static void end_with(stk_predictor *predictor, const stk_error *error)
{
    if (!predictor->error) {
        predictor->error = stki_error_copy(error);
        predictor->end = predictor->error->status;
    }
}

static void keep_skipped(const stk_error *error, void *user)
{
    stk_predictor *predictor = user;
    stk_error *copy = stki_error_copy(error);
    if (copy->status != STK_E_NOMEM && STKI_RESERVE(predictor->skipped, predictor->skipped_capacity,
                                                    predictor->skipped_count + 1)) {
        predictor->skipped[predictor->skipped_count++] = copy;
        return;
    }
    stk_error_free(copy);
    end_with(predictor, &stki_error_no_memory);
}

static stk_status open_iterator(stk_predictor *predictor, const stk_iter_opts *given,
                                stki_failure *failure)
{
    stk_iter_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    opts.struct_size = sizeof opts;
    opts.on_bad_sample = keep_skipped;
    opts.on_bad_sample_user = predictor;
    predictor->iter = stk_iter_open(predictor->batches, &opts);
    const stk_error *error = stk_iter_error(predictor->iter);
    return error ? stki_fail(failure, error->status, "%s", error->message) : STK_OK;
}

stk_status stki_predictor_start(stk_predictor *predictor, stk_net *net,
                                const stk_checkpoint *checkpoint, stk_dataset *batches,
                                const stk_predictor_opts *opts, stki_failure *failure)
{
    STKI_TRY(stki_need_planned(net, failure));
    if (!batches || opts->top < 0) {
        return stki_fail(failure, STK_E_INVALID, "`batches` is NULL, or `top` is negative");
    }
    predictor->net = net;
    predictor->batches = stk_ds_ref(batches);
    predictor->top = opts->top;
    STKI_TRY(find_outputs(predictor, failure));
    STKI_TRY(allocate(predictor, failure));
    STKI_TRY(name_outputs(predictor, checkpoint, opts->classes, failure));
    STKI_TRY(find_units(predictor, checkpoint, failure));
    return open_iterator(predictor, opts->iter, failure);
}

stk_status stki_predictor_hand_over(stk_predictor *made, stk_status status,
                                    const stki_failure *failure, stk_predictor **predictor,
                                    stk_error **error)
{
    if (status != STK_OK || !predictor) {
        stk_predictor_close(made);
    }
    if (predictor) {
        *predictor = status == STK_OK ? made : NULL;
    }
    return stki_error_hand_over(status, failure, error);
}

stk_status stk_predictor_create(stk_net *net, const stk_checkpoint *checkpoint,
                                stk_dataset *batches, const stk_predictor_opts *opts,
                                stk_predictor **predictor, stk_error **error)
{
    stki_failure failure;
    stk_predictor_opts loaded;
    stk_predictor *made = calloc(1, sizeof *made);
    stk_status status = !predictor ? stki_fail(&failure, STK_E_INVALID, "`predictor` is NULL")
                        : made     ? STKI_LOAD_OPTIONS(&loaded, opts, &failure)
                                   : stki_fail_memory(&failure);
    if (status == STK_OK) {
        status = stki_predictor_start(made, net, checkpoint, batches, &loaded, &failure);
    }
    return stki_predictor_hand_over(made, status, &failure, predictor, error);
}

static void run_batch(stk_predictor *predictor, const stk_batch *batch)
{
    stki_failure failure;
    if (predictor->stored &&
        stki_stored_model_fit(predictor->stored, batch, &predictor->net, &failure) != STK_OK) {
        stk_error *error = stki_error_new(&failure, NULL, NULL, -1);
        end_with(predictor, error);
        stk_error_free(error);
        return;
    }
    stk_net *net = predictor->net;
    int64_t rows = stk_batch_valid_rows(batch);
    if (stk_net_forward(net, batch, STK_PASS_PREDICT, NULL) != STK_OK ||
        stk_net_read(net, stk_net_output(net), predictor->scores,
                     (size_t)(rows * predictor->width)) != STK_OK) {
        end_with(predictor, stk_net_error(net));
        return;
    }
    memcpy(predictor->records, stk_batch_field(batch, "index")->data,
           (size_t)rows * sizeof(int64_t));
    if (predictor->origins) {
        memcpy(predictor->origins, stk_batch_host_field(batch, ORIGIN_FIELD)->data,
               (size_t)rows * ORIGIN_SIZE);
    }
    predictor->rows = rows;
}

static void load_batch(stk_predictor *predictor)
{
    void *stream = stk_net_stream(predictor->net);
    stk_batch *batch;
    stk_status status = stream ? stk_iter_next_on(predictor->iter, stream, &batch)
                               : stk_iter_next(predictor->iter, &batch);
    predictor->rows = predictor->next_row = 0;
    if (status == STK_OK && !predictor->error) {
        run_batch(predictor, batch);
    } else if (status < 0) {
        end_with(predictor, stk_iter_error(predictor->iter));
    } else if (!predictor->error) {
        predictor->end = STK_END;
    }
    stk_batch_release(batch);
}

/* By insertion, since only a few are wanted. Scores decide, as they do for the accuracy. */
static int64_t rank_labels(stk_predictor *predictor, const float *scores)
{
    bool takes_likely = predictor->kind == STKI_SEVERAL_LABELS && predictor->top == 0;
    int64_t most = takes_likely ? predictor->width : predictor->top ? predictor->top : 1;
    int64_t *labels = predictor->labels;
    int64_t count = 0;
    for (int64_t label = 0; label < predictor->width; label++) {
        if ((takes_likely && scores[label] <= 0) ||
            (count == most && scores[label] <= scores[labels[count - 1]])) {
            continue;
        }
        int64_t place = count < most ? count++ : count - 1;
        for (; place > 0 && scores[label] > scores[labels[place - 1]]; place--) {
            labels[place] = labels[place - 1];
        }
        labels[place] = label;
    }
    for (int64_t place = 0; place < count; place++) {
        predictor->names[place] = predictor->output_names[labels[place]];
    }
    return count;
}

static void softmax(const float *scores, int64_t count, double highest, double *values)
{
    double sum = 0;
    for (int64_t at = 0; at < count; at++) {
        sum += values[at] = exp(scores[at] - highest);
    }
    for (int64_t at = 0; at < count; at++) {
        values[at] /= sum;
    }
}

static void take_row(stk_predictor *predictor, stk_prediction *prediction)
{
    const float *scores = predictor->scores + predictor->next_row * predictor->width;
    int64_t row = predictor->next_row++;
    prediction->record = predictor->records[row];
    if (predictor->origins) {
        snprintf(predictor->origin, sizeof predictor->origin, "%.*s", ORIGIN_SIZE,
                 predictor->origins + row * ORIGIN_SIZE);
    } else {
        stk_ds_record_origin(predictor->batches, prediction->record, predictor->origin,
                             sizeof predictor->origin);
    }
    prediction->origin = predictor->origin;
    for (int64_t at = 0; at < predictor->width; at++) {
        if (!isfinite(scores[at])) {
            prediction->problem = "the output is not finite: the sample holds NaN or a huge number";
            return;
        }
    }
    prediction->value_count = predictor->width;
    prediction->label_count = predictor->kind == STKI_TARGETS ? 0 : rank_labels(predictor, scores);
    if (predictor->kind == STKI_ONE_CLASS) {
        softmax(scores, predictor->width, scores[*predictor->labels], predictor->values);
        return;
    }
    for (int64_t at = 0; at < predictor->width; at++) {
        predictor->values[at] = predictor->kind == STKI_TARGETS
                                    ? scores[at] * predictor->deviations[at] + predictor->means[at]
                                    : 1 / (1 + exp(-(double)scores[at]));
    }
}

static void take_skipped(stk_predictor *predictor, stk_prediction *prediction)
{
    const stk_error *error = predictor->skipped[predictor->next_skipped++];
    prediction->origin = error->origin;
    prediction->record = error->record;
    prediction->problem = error->cause;
}

static void forget_skipped(stk_predictor *predictor)
{
    while (predictor->skipped_count > 0) {
        stk_error_free(predictor->skipped[--predictor->skipped_count]);
    }
    predictor->next_skipped = 0;
}

stk_status stk_predictor_next(stk_predictor *predictor, const stk_prediction **prediction,
                              stk_error **error)
{
    if (!predictor || !prediction) {
        static const stk_error misuse =
            STKI_CONSTANT_ERROR(STK_E_INVALID, "`predictor` or `prediction` is NULL");
        return stki_pass_on(&misuse, error);
    }
    if (predictor->next_skipped == predictor->skipped_count) {
        forget_skipped(predictor);
    }
    while (predictor->next_row == predictor->rows && predictor->end == STK_OK) {
        load_batch(predictor);
    }
    *prediction = NULL;
    bool has_row = predictor->next_row < predictor->rows;
    bool has_skipped = predictor->next_skipped < predictor->skipped_count;
    if (predictor->error || (!has_row && !has_skipped)) {
        return predictor->error ? stki_pass_on(predictor->error, error) : STK_END;
    }
    predictor->prediction = (stk_prediction){
        .struct_size = sizeof(stk_prediction),
        .values = predictor->values,
        .labels = predictor->labels,
        .names = predictor->names,
    };
    if (has_row && (!has_skipped || predictor->records[predictor->next_row] <
                                        predictor->skipped[predictor->next_skipped]->record)) {
        take_row(predictor, &predictor->prediction);
    } else {
        take_skipped(predictor, &predictor->prediction);
    }
    *prediction = &predictor->prediction;
    return STK_OK;
}

const char *stk_predictor_output_name(const stk_predictor *predictor, int64_t output)
{
    return predictor && output >= 0 && output < predictor->width ? predictor->output_names[output]
                                                                 : NULL;
}

void stk_predictor_close(stk_predictor *predictor)
{
    if (!predictor) {
        return;
    }
    stk_iter_close(predictor->iter);
    stk_ds_release(predictor->batches);
    forget_skipped(predictor);
    free(predictor->skipped);
    stk_error_free(predictor->error);
    stki_stored_model_free(predictor->stored);
    stki_arena_free(&predictor->arena);
    free(predictor);
}
