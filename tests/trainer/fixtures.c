#include "tests/trainer/fixtures.h"

#include <math.h>

static stk_status read_point(stk_call *call, void *user, int64_t record)
{
    float *point = stk_call_output(call, 0, NULL);
    for (int feature = 0; feature < FEATURES; feature++) {
        float noise = 0.4F * sinf((float)(record * 37 + feature * 11));
        point[feature] = (float)(feature == record % CLUSTERS) + noise;
    }
    point[0] = record == (intptr_t)user ? NAN : point[0];
    *(int64_t *)stk_call_output(call, 1, NULL) = record % CLUSTERS;
    return STK_OK;
}

stk_dataset *points(int64_t poisoned)
{
    const stk_field data = {sizeof data, "data", SHAPE(FEATURES), 1, .dtype = STK_F32};
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    return stk_from_callback(FIELDS(&data, &label), POINTS, read_point, (void *)(intptr_t)poisoned,
                             NULL);
}

stk_iter *open_points(int64_t batch, const void *position, size_t position_size)
{
    stk_dataset *epoch = stk_ds_batch(stk_ds_shuffle(points(-1), NULL), batch, STK_TAIL_KEEP, NULL);
    return open_iter(stk_ds_repeat(epoch, STK_FOREVER),
                     STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE, .state = position,
                              .state_size = position_size));
}

stk_net *small_net(int64_t hidden, bool is_noisy, int32_t threads)
{
    stk_net *net = stk_net_new();
    stk_value value = stk_net_input(net, "data", 1, SHAPE(FEATURES), NULL);
    value = stk_net_linear(net, "hidden", value, hidden, NULL);
    if (is_noisy) {
        value =
            stk_net_dropout(net, NULL, stk_net_batch_norm(net, "norm", value, NULL), 0.25, NULL);
    }
    value = stk_net_linear(net, "scores", stk_net_tanh(net, NULL, value), CLUSTERS, NULL);
    stk_net_softmax_loss(net, NULL, value, "label", NULL);
    if (stk_net_plan(net, POINTS, STK_OPTS(stk_plan_opts, .threads = threads)) != STK_OK) {
        fail_msg("%s", stk_net_error(net)->message);
    }
    return net;
}

stk_trainer *new_trainer(stk_net *net, const stk_trainer_opts *opts)
{
    stk_trainer *trainer;
    stk_error *error;
    if (stk_trainer_create(net, opts, &trainer, &error) != STK_OK) {
        fail_msg("%s", error->message);
    }
    return trainer;
}

void train_steps(stk_trainer *trainer, stk_iter *iter, int steps)
{
    for (int step = 0; step < steps; step++) {
        stk_batch *batch = next_batch(iter);
        stk_error *error;
        if (stk_trainer_step(trainer, batch, &error) != STK_OK) {
            fail_msg("%s", error->message);
        }
        stk_batch_release(batch);
    }
}

void take_error(stk_status status, stk_error **error, stk_status expected, const char *text)
{
    assert_int_equal(status, expected);
    assert_error(*error, expected, text);
    stk_error_free(*error);
}
