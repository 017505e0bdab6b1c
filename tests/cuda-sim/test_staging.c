/* Batches reach the device intact, however the streams race. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/staging/dlpack.h"
#include "stamps.h"

enum {
    STEPS = 200,
    DELAY_TICKS = 20000,
    WORDS_BYTES = ROWS * WORDS * sizeof(uint32_t)
};

static void *in_a_fresh_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    pthread_join(thread, &result);
    return result;
}

static void assert_holds_batch(const void *memory, int64_t number, cudaStream_t stream)
{
    uint32_t *words = download(memory, WORDS_BYTES, stream);
    for (int64_t word = 0; word < ROWS * WORDS; word++) {
        assert_int_equal(words[word], number * ROWS * WORDS + word);
    }
    free(words);
}

static void test_every_pace_and_thread_count(void **state)
{
    (void)state;
    need_devices(1);
    static const int32_t threads[] = {STK_THREADS_INLINE, 1, 3};
    for (size_t variant = 0; variant < 2 * COUNT(threads) * (size_t)pace_count(); variant++) {
        set_paces((int)(variant / 2 / COUNT(threads)));
        stk_iter *iter =
            open_iter(stamped(STEPS), ON_CUDA(.threads = threads[variant / 2 % COUNT(threads)],
                                              .memory_limit = variant % 2 ? ONE_BATCH_A_SLAB : 0));
        consumer user = consumer_start(variant % 5 ? new_stream() : NULL, STEPS);
        consume(&user, iter, STEPS);
        stk_batch *batch;
        assert_int_equal(stk_iter_next_on(iter, user.stream, &batch), STK_END);
        stk_iter_close(iter);
        consumer_finish(&user);
    }
}

/* On hardware, a stream that uploads without pause is what slows the iterator's copies. */
static void test_slow_copies_and_then_a_slow_consumer(void **state)
{
    (void)state;
    need_devices(1);
    enum {
        PHASE = 5000,
        BALLAST_BYTES = SIMULATED ? 1 : 1 << 20,
        SLOW_COPIES = 2,
        SLOW_CONSUMER = 1
    };
    void *ballast = new_pinned(BALLAST_BYTES);
    void *sink = new_device_memory(BALLAST_BYTES);
    cudaStream_t rival = new_stream();
    stk_iter *iter = open_iter(stamped(2 * PHASE), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), 2 * PHASE);
    set_paces(SLOW_COPIES);
    for (int step = 0; step < PHASE; step++) {
        CUDA(cudaMemcpyAsync(sink, ballast, BALLAST_BYTES, cudaMemcpyHostToDevice, rival));
        consume(&user, iter, 1);
    }
    set_paces(SLOW_CONSUMER);
    for (int step = 0; step < PHASE; step++) {
        CUDA(launch_delay(10 * DELAY_TICKS, user.stream));
        consume(&user, iter, 1);
    }
    consumer_finish(&user);
    stk_iter_close(iter);
    CUDA(cudaStreamSynchronize(rival));
    CUDA(cudaStreamDestroy(rival) | cudaFree(sink) | cudaFreeHost(ballast));
}

static void test_next_gives_complete_data_and_describes_it(void **state)
{
    (void)state;
    need_devices(1);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.threads = 2));
    for (int64_t step = 0; step < STEPS; step++) {
        stk_batch *batch = next_batch(iter);
        const stk_tensor *words = stk_batch_field(batch, "words");
        const stk_tensor *index = stk_batch_field(batch, "index");
        assert_int_equal(words->device, STK_DEVICE_CUDA);
        assert_memory_equal(words->shape, SHAPE(ROWS, WORDS), 2 * sizeof(int64_t));
        assert_int_equal((uintptr_t)words->data % 256, 0);
        assert_int_equal(index->device, STK_DEVICE_HOST);
        assert_int_equal(*(int64_t *)index->data, step * ROWS);
        assert_holds_batch(words->data, step, NULL);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

static void test_a_second_stream_is_ordered_too(void **state)
{
    (void)state;
    need_devices(1);
    for (int pace = 0; pace < pace_count(); pace++) {
        set_paces(pace);
        stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
        cudaStream_t first = new_stream();
        consumer user = consumer_start(new_stream(), STEPS);
        for (int step = 0; step < STEPS; step++) {
            stk_batch *batch = next_on(iter, first);
            assert_int_equal(stk_batch_use_on(batch, user.stream, NULL), STK_OK);
            assert_int_equal(stk_batch_use_on(batch, first, NULL), STK_OK);
            CUDA(launch_delay(DELAY_TICKS, user.stream));
            consumer_step(&user, batch_data(batch, "words"));
            stk_batch_release(batch);
        }
        CUDA(cudaStreamDestroy(first));
        stk_iter_close(iter);
        consumer_finish(&user);
    }
}

static void test_pinned_batches_outlast_the_users_upload(void **state)
{
    (void)state;
    need_devices(1);
    stk_iter *iter = open_iter(stamped(STEPS), STK_OPTS(stk_iter_opts, .device = STK_DEVICE_PINNED,
                                                        .memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STEPS);
    void *target = new_device_memory(WORDS_BYTES);
    for (int step = 0; step < STEPS; step++) {
        stk_batch *batch = next_on(iter, user.stream);
        const stk_tensor *words = stk_batch_field(batch, "words");
        assert_int_equal(words->device, STK_DEVICE_PINNED);
        assert_int_equal(*(uint32_t *)words->data, step * ROWS * WORDS);
        CUDA(launch_delay(DELAY_TICKS, user.stream));
        CUDA(
            cudaMemcpyAsync(target, words->data, WORDS_BYTES, cudaMemcpyHostToDevice, user.stream));
        consumer_step(&user, target);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
    consumer_finish(&user);
    CUDA(cudaFree(target));
}

static void test_held_batches_stay_intact(void **state)
{
    (void)state;
    need_devices(1);
    static const int32_t limits[][2] = {{3, 0}, {100, 3 * BATCH_BYTES}};
    for (size_t variant = 0; variant < COUNT(limits); variant++) {
        stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.max_held = limits[variant][0],
                                                           .memory_limit = limits[variant][1]));
        stk_batch *held[] = {next_on(iter, NULL), next_on(iter, NULL), next_on(iter, NULL)};
        stk_batch *refused;
        assert_int_equal(stk_iter_next_on(iter, NULL, &refused), STK_E_BUSY);
        for (int step = COUNT(held); step < STEPS; step++) {
            stk_batch_release(held[1]);
            held[1] = next_on(iter, NULL);
        }
        assert_holds_batch(batch_data(held[0], "words"), 0, NULL);
        assert_holds_batch(batch_data(held[2], "words"), 2, NULL);
        assert_holds_batch(batch_data(held[1], "words"), STEPS - 1, NULL);
        for (size_t index = 0; index < COUNT(held); index++) {
            stk_batch_release(held[index]);
        }
        stk_iter_close(iter);
    }
}

static void *release(void *batch)
{
    stk_batch_release(batch);
    return NULL;
}

static void *delete_export(void *tensor)
{
    ((stki_dlpack_tensor *)tensor)->deleter(tensor);
    return NULL;
}

static void test_release_from_any_thread_after_close(void **state)
{
    (void)state;
    need_devices(1);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), 2);
    stk_batch *first = next_on(iter, user.stream);
    stk_batch *second = next_batch(iter);
    stk_iter_close(iter);

    stki_dlpack_tensor *tensor;
    assert_int_equal(stk_batch_to_dlpack(second, "words", &tensor, NULL), STK_OK);
    assert_int_equal(stk_batch_use_on(second, user.stream, NULL), STK_OK);
    assert_int_equal(tensor->view.device_type, STKI_DLPACK_CUDA);
    stk_batch_release(second);
    CUDA(launch_delay(1000 * DELAY_TICKS, user.stream));
    consumer_step(&user, batch_data(first, "words"));
    in_a_fresh_thread(release, first);
    consumer_step(&user, tensor->view.data);
    in_a_fresh_thread(delete_export, tensor);
    consumer_finish(&user);
}

static void test_closing_at_any_moment(void **state)
{
    (void)state;
    need_devices(1);
    for (int round = 0; round < 100; round++) {
        set_paces(round % pace_count());
        stk_iter *iter = open_iter(stk_ds_prefetch(stamped(STEPS), 4), ON_CUDA(.threads = 2));
        consumer user = consumer_start(new_stream(), STEPS);
        consume(&user, iter, round % 7);
        assert_int_equal(round % 3 ? stk_iter_wait(iter, INT64_MAX) : STK_OK, STK_OK);
        stk_iter_close(iter);
        consumer_finish(&user);
    }
}

static void *consume_alone(void *argument)
{
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.device_index = *(int *)argument));
    CUDA(cudaSetDevice(*(int *)argument));
    consumer user = consumer_start(new_stream(), STEPS);
    consume(&user, iter, STEPS);
    stk_iter_close(iter);
    consumer_finish(&user);
    return NULL;
}

static void test_several_iterators_at_once(void **state)
{
    (void)state;
    need_devices(1);
    int32_t count;
    assert_int_equal(stk_cuda_device_count(&count, NULL), STK_OK);
    int devices[] = {0, 0, count - 1};
    pthread_t threads[COUNT(devices)];
    for (size_t index = 0; index < COUNT(devices); index++) {
        assert_int_equal(pthread_create(&threads[index], NULL, consume_alone, &devices[index]), 0);
    }
    for (size_t index = 0; index < COUNT(devices); index++) {
        pthread_join(threads[index], NULL);
    }
}

static void *use_device_one(void *unused)
{
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.device_index = 1));
    for (int step = 0; step < STEPS; step++) {
        stk_batch *batch = step % 2 ? next_on(iter, NULL) : next_batch(iter);
        assert_int_equal(stk_batch_field(batch, "words")->device_index, 1);
        stk_batch_release(batch);
    }
    stk_stats_free(stk_iter_stats(iter));
    stk_iter_close(iter);
    int current = -1;
    CUDA(cudaGetDevice(&current));
    assert_int_equal(current, 0);
    return unused;
}

static void test_device_one_from_a_fresh_thread(void **state)
{
    (void)state;
    need_devices(2);
    in_a_fresh_thread(use_device_one, NULL);
#if SIMULATED
    assert_int_equal(sim_count().calls_on[0], 0);
    assert_true(sim_count().calls_on[1] > STEPS);
#endif
    stk_iter *iter = open_iter(stamped(1), ON_CUDA(.device_index = 1));
    cudaStream_t foreign = new_stream();
    stk_batch *batch;
    assert_int_equal(stk_iter_next_on(iter, foreign, &batch), STK_E_INVALID);
    assert_error(stk_iter_error(iter), STK_E_INVALID, "another device");
    stk_iter_close(iter);
    CUDA(cudaStreamDestroy(foreign));
}

static void test_the_per_thread_stream_is_refused(void **state)
{
    (void)state;
    need_devices(1);
    stk_iter *iter = open_iter(stamped(1), ON_CUDA(.threads = 1));
    stk_batch *batch;
    assert_int_equal(stk_iter_next_on(iter, cudaStreamPerThread, &batch), STK_E_INVALID);
    batch = next_on(iter, cudaStreamLegacy);
    stk_error *error;
    assert_int_equal(stk_batch_use_on(batch, cudaStreamPerThread, &error), STK_E_INVALID);
    assert_error(error, STK_E_INVALID, "cudaStreamPerThread");
    stk_error_free(error);
    assert_holds_batch(batch_data(batch, "words"), 0, cudaStreamLegacy);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_a_graph_capture_is_left_alone(void **state)
{
    (void)state;
    need_devices(1);
    cudaStream_t captured = new_stream();
    consumer user = consumer_start(new_stream(), STEPS);
    begin_capture(captured);
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.threads = 2));
    consume(&user, iter, STEPS - 1);
    stk_batch_release(next_batch(iter));
    stk_stats_free(stk_iter_stats(iter));
    end_capture(captured);
    stk_iter_close(iter);
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(mode, cudaStreamCaptureModeGlobal);
    consumer_finish(&user);
    CUDA(cudaStreamDestroy(captured));
}

/* Record n is n * n copies of the byte n, so batches outgrow the slabs before it. */
static stk_status write_growing(stk_call *call, void *user, int64_t record)
{
    (void)user;
    void *bytes = stk_call_output(call, 0, SHAPE(record * record));
    if (bytes != NULL) {
        memset(bytes, (int)record, (size_t)(record * record));
    }
    return STK_OK;
}

static void test_batches_of_varying_size(void **state)
{
    (void)state;
    need_devices(1);
    const stk_field field = {sizeof field, "bytes", SHAPE(STK_DIM_ANY), 1, STK_U8, 0, 0};
    stk_dataset *rows = stk_from_callback(FIELDS(&field), STEPS, write_growing, NULL, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(rows, 1, STK_TAIL_KEEP, NULL), ON_CUDA(.threads = 2));
    for (size_t record = 0; record < STEPS; record++) {
        stk_batch *batch = next_on(iter, NULL);
        const stk_tensor *tensor = stk_batch_field(batch, "bytes");
        assert_int_equal(tensor->bytes, record * record);
        uint8_t *bytes = download(tensor->data, tensor->bytes, NULL);
        stk_batch_release(batch);
        for (size_t index = 0; index < record * record; index++) {
            REQUIRE(bytes[index] == record);
        }
        free(bytes);
    }
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_next_gives_complete_data_and_describes_it),
        CUDA_TEST(test_release_from_any_thread_after_close),
        CUDA_TEST(test_closing_at_any_moment),
        CUDA_TEST(test_every_pace_and_thread_count),
        CUDA_TEST(test_a_second_stream_is_ordered_too),
        CUDA_TEST(test_pinned_batches_outlast_the_users_upload),
        CUDA_TEST(test_held_batches_stay_intact),
        CUDA_TEST(test_several_iterators_at_once),
        CUDA_TEST(test_device_one_from_a_fresh_thread),
        CUDA_TEST(test_the_per_thread_stream_is_refused),
        CUDA_TEST(test_a_graph_capture_is_left_alone),
        CUDA_TEST(test_batches_of_varying_size),
        CUDA_TEST(test_slow_copies_and_then_a_slow_consumer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
