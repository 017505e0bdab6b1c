/* Who waits for what: shown by pausing streams, and by the statistics on the virtual clock. */
#include <math.h>
#include <string.h>

#include "stamps.h"

enum {
    STEPS = 100,
    /* An upload ends with the last byte of `index` or of the words, whichever comes last. */
    FEWEST_UPLOAD_BYTES = BATCH_BYTES / 2,
    STEP_NS = 1000000,
    TRACE_EVENTS = 100 * STEPS
};

#define assert_near(actual, expected) assert_true(fabs((actual) - (expected)) < 1e-6)

static void test_the_host_does_not_wait_for_the_copy(void **state)
{
    (void)state;
    sim_set_pace(SIM_LOADER, SIM_PAUSED);
    sim_set_pace(SIM_CONSUMER, SIM_EAGER);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    consume(&user, iter, 2);
    sim_set_pace(SIM_LOADER, SIM_LAZY);
    consume(&user, iter, STEPS - 2);
    assert_int_equal(sim_count().waits_by_caller, 0);
    assert_int_equal(sim_count().spinning_waits, 0);
    stk_iter_close(iter);
    consumer_finish(&user);
}

/* Inline, nothing is loaded unless this thread does it. So a timeout shows that nothing can be. */
static int64_t run_ahead_until_stopped(stk_iter *iter, consumer *user)
{
    int64_t before = user->steps;
    for (int tries = 0; tries < 3 && user->steps < user->capacity;) {
        if (stk_iter_wait(iter, 10 * STEP_NS) == STK_OK) {
            consume(user, iter, 1);
        } else {
            tries += user->steps >= before + 2;
        }
    }
    return user->steps - before;
}

static void test_a_host_far_ahead_is_held_back(void **state)
{
    (void)state;
    sim_set_pace(SIM_LOADER, SIM_EAGER);
    sim_set_pace(SIM_CONSUMER, SIM_PAUSED);
    stk_iter *iter = open_iter(
        stamped(STEPS), ON_CUDA(.threads = STK_THREADS_INLINE, .memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    assert_int_equal(run_ahead_until_stopped(iter, &user), 2);
    stk_iter_cancel(iter);
    stk_batch *batch;
    assert_int_equal(stk_iter_next_on(iter, user.stream, &batch), STK_E_CANCELLED);
    sim_set_pace(SIM_CONSUMER, SIM_LAZY);
    stk_iter_close(iter);
    consumer_finish(&user);
}

static void test_closing_waits_for_uploads_that_nobody_took(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.threads = 1));
    assert_int_equal(stk_iter_wait(iter, INT64_MAX), STK_OK);
    stk_iter_close(iter);
    assert_true(sim_count().uploads > 0);
}

static void test_next_waits_for_the_copy(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stamped(1), ON_CUDA(.threads = 1));
    consumer user = consumer_start(new_stream(), 1);
    stk_batch *batch = next_batch(iter);
    consumer_step(&user, batch_data(batch, "words"));
    consumer_finish(&user);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_a_release_after_closing_waits_for_the_stream(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stamped(1), ON_CUDA(.threads = 1));
    consumer user = consumer_start(new_stream(), 1);
    stk_batch *batch = next_on(iter, user.stream);
    stk_iter_close(iter);
    consumer_step(&user, batch_data(batch, "words"));
    stk_batch_release(batch);
    assert_true(sim_count().waits_by_caller > 1);
    consumer_finish(&user);
}

static void test_small_batches_share_an_upload(void **state)
{
    (void)state;
    const stk_field field = {.struct_size = sizeof field, .name = "byte", .dtype = STK_U8};
    static const uint8_t bytes[STEPS * STEPS];
    stk_dataset *rows =
        stk_from_arrays(FIELDS(&field), (const void *[]){bytes}, COUNT(bytes), NULL);
    stk_iter *iter = open_iter(stk_ds_batch(rows, 1, STK_TAIL_DROP, NULL), ON_CUDA(.threads = 1));
    for (size_t step = 0; step < COUNT(bytes); step++) {
        stk_batch_release(next_on(iter, NULL));
    }
    stk_iter_close(iter);
    assert_true(sim_count().uploads < (int64_t)COUNT(bytes) / 4);
}

typedef struct device_spans {
    double wait, upload;
    double latest_upload_end;
} device_spans;

static void add_span(const stk_trace_event *event, void *user)
{
    device_spans *spans = user;
    if (event->track == STK_TRACK_STAGER) {
        spans->upload += event->seconds;
        spans->latest_upload_end = event->start + event->seconds;
    } else if (event->track == STK_TRACK_DEVICE && strcmp(event->name, "wait") == 0) {
        spans->wait += event->seconds;
    } else if (event->track == STK_TRACK_DEVICE) {
        assert_true(event->start > spans->latest_upload_end - 1e-6);
    }
}

/* Closes the iterator. */
static stk_stats *final_stats(stk_iter *iter, consumer *user)
{
    consumer_finish(user);
    stk_stats *stats = NULL;
    for (int poll = 0; poll < SIM_POLLS_UNTIL_READY; poll++) {
        stk_stats_free(stats);
        stats = stk_iter_stats(iter);
    }
    device_spans spans = {0};
    stk_iter_read_trace(iter, add_span, &spans);
    stk_iter_close(iter);
    REQUIRE(stats != NULL);
    assert_near(spans.wait, stats->wait_seconds);
    assert_near(spans.upload, stats->upload_seconds);
    assert_int_equal(stats->uploads, STEPS);
    assert_int_equal(stats->upload_bytes, sim_count().uploaded_bytes);
    const stk_stage_stats *upload = stats->stages[stats->stage_count - 1];
    assert_string_equal(upload->name, "upload");
    assert_int_equal(upload->samples, STEPS * ROWS);
    assert_near(upload->busy_seconds, stats->upload_seconds);
    return stats;
}

/* With `takes_turns`, the host's time moves on to the end of each step. */
static stk_stats *take_timed_steps(stk_iter *iter, bool waits_first, bool takes_turns)
{
    consumer user = consumer_start(new_stream(), STEPS);
    for (int step = 0; step < STEPS; step++) {
        assert_int_equal(waits_first ? stk_iter_wait(iter, INT64_MAX) : STK_OK, STK_OK);
        stk_batch *batch = next_on(iter, user.stream);
        CUDA(launch_delay(STEP_NS, user.stream));
        consumer_step(&user, batch_data(batch, "words"));
        stk_batch_release(batch);
        if (takes_turns) {
            sim_pass_time(0);
        }
    }
    return final_stats(iter, &user);
}

/* The host runs ahead and waits for slabs nearly all the time, and none of that is a stall. */
static void check_slow_consumer(bool waits_first)
{
    sim_reset();
    sim_set_copy_cost(100);
    sim_set_pace(SIM_LOADER, SIM_EAGER);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.threads = STK_THREADS_INLINE,
                                                       .memory_limit = ONE_BATCH_A_SLAB,
                                                       .trace_events = TRACE_EVENTS));
    stk_stats *stats = take_timed_steps(iter, waits_first, false);
    double copy_seconds = (double)stats->upload_bytes / STEPS * 100e-9;
    assert_near(stats->upload_seconds, STEPS * copy_seconds);
    assert_near(stats->wait_seconds, copy_seconds);
    assert_near(stats->stall, copy_seconds / (copy_seconds + (STEPS - 1) * STEP_NS * 1e-9));
    assert_near(stats->steady_stall, 0);
    assert_near(stats->copy_overlap, 1 - 1.0 / STEPS);
    assert_near(stats->queue_fill, 1 - 1.0 / STEPS);
    assert_string_equal(stats->bottleneck, "consumer");
    stk_stats_free(stats);
}

static void test_back_pressure_is_no_stall(void **state)
{
    (void)state;
    check_slow_consumer(false);
    check_slow_consumer(true);
}

static void test_slow_uploads_are_the_bottleneck(void **state)
{
    (void)state;
    sim_set_copy_cost(STEP_NS / FEWEST_UPLOAD_BYTES);
    stk_iter *iter = open_iter(
        stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB, .trace_events = TRACE_EVENTS));
    consumer user = consumer_start(new_stream(), STEPS);
    consume(&user, iter, STEPS);
    stk_stats *stats = final_stats(iter, &user);
    assert_near(stats->stall, 1);
    assert_near(stats->wait_seconds, stats->upload_seconds);
    assert_near(stats->copy_overlap, 0);
    assert_near(stats->queue_fill, 0);
    assert_string_equal(stats->bottleneck, "upload");
    stk_stats_free(stats);
}

static stk_status write_slowly(stk_call *call, void *user, int64_t record)
{
    sim_pass_time(3 * STEP_NS / ROWS);
    return write_stamps(call, user, record);
}

/* Loading a batch takes three times as long as a step, and the two take turns. */
static void check_slow_loader(bool waits_first)
{
    sim_reset();
    sim_set_copy_cost(0);
    sim_set_pace(SIM_LOADER, SIM_EAGER);
    sim_set_pace(SIM_CONSUMER, SIM_EAGER);
    stk_dataset *rows =
        stk_from_callback(FIELDS(&words_field), STEPS * ROWS, write_slowly, NULL, NULL);
    stk_iter *iter =
        open_iter(stk_ds_batch(rows, ROWS, STK_TAIL_DROP, NULL),
                  ON_CUDA(.threads = STK_THREADS_INLINE, .memory_limit = ONE_BATCH_A_SLAB,
                          .trace_events = TRACE_EVENTS));
    stk_stats *stats = take_timed_steps(iter, waits_first, true);
    assert_near(stats->wait_seconds, STEPS * 3 * STEP_NS * 1e-9);
    assert_near(stats->steady_stall, 0.75);
    assert_near(stats->queue_fill, 0);
    assert_string_not_equal(stats->bottleneck, "consumer");
    assert_string_not_equal(stats->bottleneck, "upload");
    stk_stats_free(stats);
}

static void test_a_slow_loader_stalls_the_stream(void **state)
{
    (void)state;
    check_slow_loader(false);
    check_slow_loader(true);
}

static void take_steps(stk_iter *iter, consumer *user, int steps)
{
    for (; steps > 0; steps--) {
        CUDA(launch_delay(STEP_NS, user->stream));
        consume(user, iter, 1);
    }
}

static stk_stats *settled_stats(stk_iter *iter, consumer *user)
{
    consumer_finish(user);
    for (int poll = 1; poll < SIM_POLLS_UNTIL_READY; poll++) {
        stk_stats_free(stk_iter_stats(iter));
    }
    stk_stats *stats = stk_iter_stats(iter);
    stk_iter_close(iter);
    REQUIRE(stats != NULL);
    return stats;
}

static void test_a_pause_of_the_stream_is_left_out(void **state)
{
    (void)state;
    sim_set_copy_cost(4 * STEP_NS / FEWEST_UPLOAD_BYTES);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    take_steps(iter, &user, STEPS / 2);
    CUDA(launch_delay(INT64_C(100000) * STEP_NS, user.stream));
    take_steps(iter, &user, STEPS / 2);
    stk_stats *stats = settled_stats(iter, &user);
    assert_int_equal(stats->pauses, 1);
    assert_near(stats->paused_seconds, 100);
    assert_string_equal(stats->bottleneck, "upload");
    stk_stats_free(stats);
}

static void test_a_reset_leaves_out_uploads_that_are_still_under_way(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    take_steps(iter, &user, 30);
    stk_iter_reset_stats(iter);
    take_steps(iter, &user, STEPS - 30);
    stk_stats *stats = settled_stats(iter, &user);
    assert_int_equal(stats->batches, STEPS - 30);
    assert_int_equal(stats->uploads, STEPS - 30);
    stk_stats_free(stats);
}

/* The device's time for all steps, if a byte takes `copy_ns` to upload. */
static double time_with_copy_cost(int64_t copy_ns, double *predicted_gain)
{
    sim_reset();
    sim_set_copy_cost(copy_ns);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    take_steps(iter, &user, STEPS);
    stk_stats *stats = settled_stats(iter, &user);
    assert_non_null(strstr(stats->advice, "Halve the bytes"));
    double seconds = stats->wait_seconds / stats->stall;
    *predicted_gain = stats->predicted_gain;
    stk_stats_free(stats);
    return seconds;
}

static void test_halving_the_uploads_gains_what_was_predicted(void **state)
{
    (void)state;
    const int64_t copy_ns = 8 * STEP_NS / FEWEST_UPLOAD_BYTES;
    double predicted;
    double ignored;
    double before = time_with_copy_cost(copy_ns, &predicted);
    assert_true(fabs(before / time_with_copy_cost(copy_ns / 2, &ignored) - predicted) < 0.05);
}

typedef struct marked_steps {
    cudaStream_t stream;
    void *zero;    /* on the device */
    uint8_t *mark; /* pinned */
    int64_t count;
} marked_steps;

/* The first step's work comes after its release, so that nothing in the iterator waits for it. */
static stk_status take_marked_step(stk_batch *batch, void *user)
{
    marked_steps *steps = user;
    stk_batch_release(batch);
    if (steps->count++ == 0) {
        CUDA(cudaMemsetAsync(steps->zero, 0, 1, steps->stream));
        CUDA(cudaMemcpyAsync(steps->mark, steps->zero, 1, cudaMemcpyDeviceToHost, steps->stream));
    } else {
        assert_int_equal(*steps->mark, 0);
    }
    return STK_OK;
}

static void test_a_trial_is_timed_from_the_end_of_its_first_step_on_the_device(void **state)
{
    (void)state;
    marked_steps steps = {new_stream(), new_device_memory(1), new_pinned(1), 0};
    *steps.mark = 1;
    stk_dataset *batches = stamped(STEPS);
    const stk_tune_opts *opts = STK_OPTS(
        stk_tune_opts, .iter = ON_CUDA(.threads = 1), .step = take_marked_step, .user = &steps,
        .stream = steps.stream, .prefetch = 1, .batches = 2, .flags = STK_TUNE_NO_WARM_UP);
    stk_tuning *tuning = NULL;
    assert_int_equal(stk_tune(batches, opts, &tuning, NULL), STK_OK);
    assert_true(steps.count > 1);
    stk_tuning_free(tuning);
    stk_ds_release(batches);
    CUDA(cudaFreeHost(steps.mark));
    CUDA(cudaFree(steps.zero));
    CUDA(cudaStreamDestroy(steps.stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_the_host_does_not_wait_for_the_copy),
        CUDA_TEST(test_next_waits_for_the_copy),
        CUDA_TEST(test_a_release_after_closing_waits_for_the_stream),
        CUDA_TEST(test_a_host_far_ahead_is_held_back),
        CUDA_TEST(test_closing_waits_for_uploads_that_nobody_took),
        CUDA_TEST(test_back_pressure_is_no_stall),
        CUDA_TEST(test_slow_uploads_are_the_bottleneck),
        CUDA_TEST(test_a_slow_loader_stalls_the_stream),
        CUDA_TEST(test_small_batches_share_an_upload),
        CUDA_TEST(test_a_pause_of_the_stream_is_left_out),
        CUDA_TEST(test_a_reset_leaves_out_uploads_that_are_still_under_way),
        CUDA_TEST(test_halving_the_uploads_gains_what_was_predicted),
        CUDA_TEST(test_a_trial_is_timed_from_the_end_of_its_first_step_on_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
