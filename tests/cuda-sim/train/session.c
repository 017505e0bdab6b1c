#include "tests/cuda-sim/train/session.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    HIDDEN = 9,
    VOCABULARY = 23,
    MANY_EPOCHS = 100
};

static bool has_tokens(const session_spec *spec)
{
    return strcmp(spec->model, "lstm") == 0;
}

static stk_status make_row(stk_call *call, void *user, int64_t record)
{
    const session_spec *spec = user;
    void *data = stk_call_output(call, 0, NULL);
    int64_t *label = stk_call_output(call, 1, NULL);
    int32_t *length = stk_call_output(call, 2, NULL);
    if (!data || !label || !length) {
        return STK_E_NOMEM;
    }
    stki_random random = {stki_mix((uint64_t)record + 1)};
    int64_t count = spec->shape[0] * (spec->ndim == 3 ? spec->shape[1] * spec->shape[2] : 1);
    for (int64_t index = 0; index < count; index++) {
        if (has_tokens(spec)) {
            ((int32_t *)data)[index] = (int32_t)stki_random_below(&random, VOCABULARY);
        } else {
            ((float *)data)[index] =
                record && record == spec->nan_record ? NAN : random_float(&random);
        }
    }
    *label =
        record && record == spec->bad_record ? -1 : stki_random_below(&random, SESSION_CLASSES);
    *length = (int32_t)stki_random_below(&random, spec->shape[0] + 1);
    return STK_OK;
}

static stk_net *build(const session_spec *spec)
{
    bool has_hidden = spec->ndim == 1;
    return stk_net_model(spec->model,
                         STK_OPTS(stk_model_opts, .input_field = "x", .shape = spec->shape,
                                  .ndim = spec->ndim, .classes = SESSION_CLASSES,
                                  .hidden = has_hidden ? HIDDEN : 0,
                                  .vocabulary = has_tokens(spec) ? VOCABULARY : 0,
                                  .length_field = spec->has_lengths ? "length" : NULL));
}

stk_iter *session_iterate(const session *self, int64_t epochs)
{
    const session_spec *spec = self->spec;
    const stk_field data = {sizeof data, "x", spec->shape, spec->ndim,
                            .dtype = has_tokens(spec) ? STK_I32 : STK_F32};
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    const stk_field length = {sizeof length, "length", .dtype = STK_I32};
    stk_dataset *dataset =
        stk_from_callback((const stk_field *const[]){&data, &label, &length, NULL}, SESSION_RECORDS,
                          make_row, (void *)spec, NULL);
    dataset = stk_ds_repeat(stk_ds_batch(dataset, SESSION_BATCH, STK_TAIL_KEEP, NULL), epochs);
    stk_iter *iter =
        stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = 1, .device = self->device,
                                        .device_index = (int32_t)self->net->plan.device_index));
    stk_ds_release(dataset);
    return iter;
}

stk_status session_try(const session_spec *spec, int32_t device, session *opened)
{
    *opened = (session){spec, device, .net = build(spec)};
    int32_t devices = 1;
    if (device == STK_DEVICE_CUDA) {
        STKI_TRY(stk_cuda_device_count(&devices, NULL));
    }
    STKI_TRY(stk_net_plan(
        opened->net, SESSION_BATCH,
        device == STK_DEVICE_CUDA
            ? ON_CUDA(.flags = spec->flags, .seed = spec->seed, .device_index = devices - 1)
            : STK_OPTS(stk_plan_opts, .seed = spec->seed, .threads = 1)));
    stk_trainer_opts solver = spec->solver;
    solver.struct_size = sizeof solver;
    return stk_trainer_create(opened->net, &solver, &opened->trainer, NULL);
}

session session_open(const session_spec *spec, int32_t device)
{
    session self;
    if (session_try(spec, device, &self) != STK_OK) {
        fail_msg("%s: %s", spec->model,
                 stk_net_error(self.net) ? stk_net_error(self.net)->message : "no trainer");
    }
    self.iter = session_iterate(&self, MANY_EPOCHS);
    return self;
}

void session_close(session *self)
{
    stk_iter_close(self->iter);
    stk_trainer_free(self->trainer);
    stk_net_free(self->net);
}

stk_status session_step(session *self, stk_error **error)
{
    stk_batch *batch;
    STKI_TRY(stk_iter_next_on(self->iter, stk_net_stream(self->net), &batch));
    stk_status status = stk_trainer_step(self->trainer, batch, error);
    stk_batch_release(batch);
    return status;
}

void session_train(session *self, int steps)
{
    stk_error *error = NULL;
    stk_status status = STK_OK;
    for (int step = 0; step < steps && status == STK_OK; step++) {
        status = session_step(self, &error);
    }
    if (status != STK_OK || stk_trainer_wait(self->trainer, &error) != STK_OK) {
        fail_msg("%s: %s", self->spec->model,
                 (error ? error : stk_iter_error(self->iter))->message);
    }
}

static float *numbers_of(stk_net *net, int32_t index)
{
    const stk_tensor *tensor = stk_net_tensor_at(net, index);
    float *numbers = malloc(tensor->bytes);
    REQUIRE(numbers);
    net->backend->download(net, numbers, tensor->data, tensor->bytes);
    return numbers;
}

stk_net *session_first_weights(const session_spec *spec)
{
    stk_net *fresh = build(spec);
    assert_int_equal(stk_net_plan(fresh, 1,
                                  STK_OPTS(stk_plan_opts, .flags = STK_PLAN_NO_TRAINING,
                                           .seed = spec->seed, .threads = 1)),
                     STK_OK);
    return fresh;
}

double moves_apart(const session *got, const session *expected, const stk_net *start, int32_t index)
{
    const stk_tensor *first = stk_net_tensor_at(start, index);
    float *own = numbers_of(got->net, index);
    float *other = numbers_of(expected->net, index);
    double apart = 0;
    double moved = 0;
    for (size_t at = 0; at < first->bytes / sizeof(float); at++) {
        double difference = own[at] - other[at];
        double move = other[at] - ((const float *)first->data)[at];
        apart += difference * difference;
        moved += move * move;
    }
    free(own);
    free(other);
    return moved > 0 && !isnan(apart) ? sqrt(apart / moved) : INFINITY;
}

void expect_same_moves(const session *got, const session *expected, double tolerance)
{
    stk_net *start = session_first_weights(got->spec);
    for (int32_t index = 0; index < stk_net_tensor_count(start); index++) {
        double apart = moves_apart(got, expected, start, index);
        if (apart > tolerance) {
            fail_msg("%s: %s differs by %g of its move", got->spec->model,
                     stk_net_tensor_at(start, index)->name, apart);
        }
    }
    stk_net_free(start);
}
