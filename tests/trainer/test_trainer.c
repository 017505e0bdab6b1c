/* The trainer's loop: learning, accumulation, padding, divergence and evaluation. */
#include <math.h>
#include <unistd.h>

#include "tests/trainer/fixtures.h"

static stk_scores evaluate(stk_net *net, int64_t batch, int32_t tail)
{
    stk_iter *iter = open_iter(stk_ds_batch(points(-1), batch, tail, NULL), NULL);
    stk_scores scores = {.struct_size = sizeof scores};
    assert_int_equal(stk_net_evaluate(net, iter, NULL, &scores, NULL), STK_OK);
    stk_iter_close(iter);
    return scores;
}

static void every_solver_learns(void **state)
{
    (void)state;
    for (int32_t solver = STK_SOLVER_SGD; solver <= STK_SOLVER_ADAMW; solver++) {
        stk_net *net = small_net(16, true, 1);
        stk_scores before = evaluate(net, POINTS, STK_TAIL_KEEP);
        stk_trainer *trainer = new_trainer(net, STK_OPTS(stk_trainer_opts, .solver = solver));
        stk_iter *iter = open_points(10, NULL, 0);
        train_steps(trainer, iter, 400);
        stk_scores after = evaluate(net, POINTS, STK_TAIL_KEEP);
        assert_true(after.accuracy > 0.95 && after.loss < before.loss / 3);
        const stk_progress *progress = stk_trainer_progress(trainer);
        assert_int_equal(progress->samples, 4000);
        assert_int_equal(progress->epoch, 79);
        assert_true(progress->epoch_accuracy > 0.8 && progress->epoch_loss < before.loss / 2);
        stk_iter_close(iter);
        stk_trainer_free(trainer);
        stk_net_free(net);
    }
}

static stk_net *train_three_epochs(int64_t batch, int64_t accumulate)
{
    stk_net *net = small_net(8, false, 1);
    stk_trainer *trainer = new_trainer(
        net, STK_OPTS(stk_trainer_opts, .rate = 0.1, .clip_norm = 0.3, .accumulate = accumulate));
    stk_iter *iter = open_points(batch, NULL, 0);
    train_steps(trainer, iter, 3 * (int)((POINTS + batch - 1) / batch));
    stk_trainer_flush(trainer);
    assert_int_equal(stk_trainer_progress(trainer)->updates, 6);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    return net;
}

/* An epoch's second update has 14 rows: as one batch, or as 12 and 2 with the third missing. */
static void accumulating_equals_a_larger_batch(void **state)
{
    (void)state;
    stk_net *whole = train_three_epochs(36, 1);
    stk_net *pieces = train_three_epochs(12, 3);
    const float *expected = stk_net_parameters(whole)->data;
    const float *found = stk_net_parameters(pieces)->data;
    for (size_t at = 0; at < stk_net_parameters(whole)->bytes / sizeof(float); at++) {
        assert_true(fabsf(found[at] - expected[at]) < 1e-5F);
    }
    stk_net_free(whole);
    stk_net_free(pieces);
}

static void threads_change_no_bit(void **state)
{
    (void)state;
    uint64_t digests[2];
    for (int trial = 0; trial < 2; trial++) {
        stk_net *net = small_net(20000, false, 1 + 2 * trial);
        stk_trainer *trainer = new_trainer(
            net, STK_OPTS(stk_trainer_opts, .solver = STK_SOLVER_ADAM, .clip_norm = 0.01));
        stk_iter *iter = open_points(5, NULL, 0);
        train_steps(trainer, iter, 3);
        digests[trial] = stk_net_digest(net);
        stk_iter_close(iter);
        stk_trainer_free(trainer);
        stk_net_free(net);
    }
    assert_int_equal(digests[0], digests[1]);
}

static void a_batch_of_padding_moves_nothing(void **state)
{
    (void)state;
    stk_net *net = small_net(8, true, 1);
    stk_trainer *trainer = new_trainer(net, STK_OPTS(stk_trainer_opts, .weight_decay = 0.1));
    stk_dataset *shard = stk_ds_shard(points(-1), 2, 3, STK_TAIL_PAD, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(shard, 16, STK_TAIL_PAD, NULL), NULL);
    uint64_t untrained = stk_net_digest(net);
    train_steps(trainer, iter, 1);
    uint64_t trained = stk_net_digest(net);
    assert_int_not_equal(trained, untrained);
    train_steps(trainer, iter, 1);
    assert_int_equal(stk_net_digest(net), trained);
    const stk_progress *progress = stk_trainer_progress(trainer);
    assert_true(progress->steps == 2 && progress->updates == 1 && progress->samples == 16);
    assert_true(progress->loss == progress->epoch_loss);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

static void a_loss_that_is_not_finite_stops_all_until_a_restore(void **state)
{
    (void)state;
    const char *path = temporary_path("diverged.safetensors");
    stk_net *net = small_net(8, false, 1);
    stk_trainer *trainer = new_trainer(net, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(points(25), 10, STK_TAIL_KEEP, NULL), NULL);
    train_steps(trainer, iter, 2);
    assert_int_equal(stk_trainer_save(trainer, path, NULL, NULL), STK_OK);
    uint64_t good = stk_net_digest(net);
    stk_error *error;
    for (int step = 0; step < 2; step++) {
        stk_batch *batch = next_batch(iter);
        take_error(stk_trainer_step(trainer, batch, &error), &error, STK_E_DIVERGED, "at step 3");
        stk_batch_release(batch);
    }
    assert_int_equal(stk_net_digest(net), good);
    take_error(stk_trainer_save(trainer, path, NULL, &error), &error, STK_E_DIVERGED, path);

    stk_checkpoint *checkpoint;
    assert_int_equal(stk_checkpoint_open(path, &checkpoint, NULL), STK_OK);
    assert_int_equal(stk_trainer_restore(trainer, checkpoint, NULL), STK_OK);
    stk_checkpoint_close(checkpoint);
    train_steps(trainer, iter, 1);

    const char *other = temporary_path("infinite.safetensors");
    *(float *)stk_net_tensor(net, "scores.bias")->data = INFINITY;
    take_error(stk_trainer_save(trainer, other, NULL, &error), &error, STK_E_DIVERGED,
               "scores.bias");
    assert_int_not_equal(access(other, F_OK), 0);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

static void evaluation_counts_each_sample_once_and_changes_nothing(void **state)
{
    (void)state;
    stk_net *net = small_net(8, true, 1);
    uint64_t digest = stk_net_digest(net);
    stk_scores whole = evaluate(net, POINTS, STK_TAIL_KEEP);
    stk_scores padded = evaluate(net, 16, STK_TAIL_PAD);
    assert_true(whole.samples == POINTS && padded.samples == POINTS);
    assert_true(whole.accuracy == padded.accuracy && padded.top5 == 1);
    assert_true(fabs(whole.loss - padded.loss) < 1e-5);
    assert_int_equal(stk_net_digest(net), digest);
    stk_net_free(net);
}

static void the_rate_can_be_set_by_hand(void **state)
{
    (void)state;
    stk_net *net = small_net(8, false, 1);
    stk_trainer *trainer =
        new_trainer(net, STK_OPTS(stk_trainer_opts, .momentum = STK_NO_MOMENTUM));
    stk_iter *iter = open_points(10, NULL, 0);
    train_steps(trainer, iter, 1);
    uint64_t digest = stk_net_digest(net);
    assert_int_equal(stk_trainer_set_rate(trainer, -1, NULL), STK_E_INVALID);
    assert_int_equal(stk_trainer_set_rate(trainer, 0, NULL), STK_OK);
    train_steps(trainer, iter, 2);
    assert_int_equal(stk_net_digest(net), digest);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

static void misuse_is_an_error(void **state)
{
    (void)state;
    stk_trainer *trainer;
    stk_error *error;
    stk_net *net = stk_net_model("mlp", STK_OPTS(stk_model_opts, .hidden = 2));
    take_error(stk_trainer_create(NULL, NULL, &trainer, &error), &error, STK_E_INVALID, "NULL");
    take_error(stk_trainer_create(net, NULL, &trainer, &error), &error, STK_E_INVALID, "planned");
    assert_int_equal(stk_net_plan(net, 1, STK_OPTS(stk_plan_opts, .flags = STK_PLAN_NO_TRAINING)),
                     STK_OK);
    take_error(stk_trainer_create(net, NULL, &trainer, &error), &error, STK_E_INVALID,
               "NO_TRAINING");
    stk_net_free(net);

    /* A batch that the net refuses is not a step, and the trainer goes on. */
    net = small_net(8, false, 1);
    trainer = new_trainer(net, NULL);
    stk_iter *iter = open_iter(
        stk_ds_batch(stk_ds_select(points(-1), NAMES("data")), 5, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    take_error(stk_trainer_step(trainer, batch, &error), &error, STK_E_INVALID, "label");
    stk_batch_release(batch);
    stk_iter_close(iter);
    iter = open_points(5, NULL, 0);
    train_steps(trainer, iter, 1);
    assert_int_equal(stk_trainer_progress(trainer)->steps, 1);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_solver_learns),
        cmocka_unit_test(accumulating_equals_a_larger_batch),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(a_batch_of_padding_moves_nothing),
        cmocka_unit_test(a_loss_that_is_not_finite_stops_all_until_a_restore),
        cmocka_unit_test(evaluation_counts_each_sample_once_and_changes_nothing),
        cmocka_unit_test(the_rate_can_be_set_by_hand),
        cmocka_unit_test(misuse_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
