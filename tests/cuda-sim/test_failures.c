/* Every failure reaches the caller, with nothing leaked and no hang; and steady state is free of
 * allocations. The rig's tear-down checks for leaks of CUDA's, and the sanitizer for the rest. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stamps.h"

enum {
    STEPS = 5,
    SIDE = 4
};

/* ---- The library's own allocations, which the linker sends here ---- */

static atomic_llong allocations;
static atomic_llong failing_allocation; /* 0 for none */

static bool refuses_allocation(void)
{
    return !sim_is_running() && ++allocations == failing_allocation;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, parameters, arguments, refusal)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return refuses_allocation() ? (refusal) : __real_##name arguments;                         \
    }
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *memory, size_t size), (memory, size), NULL)
WRAP(int, posix_memalign, (void **memory, size_t step, size_t size), (memory, step, size), ENOMEM)
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

/* ---- Tests ---- */

static void assert_open_fails(int32_t device, int32_t index, stk_status status, const char *text)
{
    stk_dataset *data = stamped(STEPS);
    stk_iter *iter =
        stk_iter_open(data, STK_OPTS(stk_iter_opts, .device = device, .device_index = index));
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), status);
    assert_error(stk_iter_error(iter), status, text);
    stk_iter_close(iter);
    stk_ds_release(data);
}

static void test_the_error_says_what_is_missing(void **state)
{
    (void)state;
    static const struct {
        int driver;
        int devices;
        const char *text;
    } machines[] = {
        {0, 0, "no CUDA driver"},
        {11040, 1, "too old: it supports CUDA 11.4"},
        {CUDART_VERSION, 0, "finds no device"},
    };
    for (size_t index = 0; index < COUNT(machines); index++) {
        sim_set_machine(machines[index].driver, machines[index].devices);
        int32_t count = -1;
        stk_error *error;
        assert_int_equal(stk_cuda_device_count(&count, &error), STK_E_DEVICE);
        assert_int_equal(count, 0);
        assert_error(error, STK_E_DEVICE, machines[index].text);
        stk_error_free(error);
        assert_open_fails(STK_DEVICE_CUDA, 0, STK_E_DEVICE, machines[index].text);
        assert_open_fails(STK_DEVICE_PINNED, 0, STK_E_DEVICE, machines[index].text);
    }
    sim_reset();
    assert_open_fails(STK_DEVICE_CUDA, 2, STK_E_DEVICE, "no CUDA device 2");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
}

static void test_running_out_of_either_memory(void **state)
{
    (void)state;
    sim_limit_memory(0, SIZE_MAX);
    assert_open_fails(STK_DEVICE_CUDA, 0, STK_E_NOMEM, "pinned memory");
    assert_open_fails(STK_DEVICE_PINNED, 0, STK_E_NOMEM, "pinned memory");
    sim_limit_memory(SIZE_MAX, 0);
    assert_open_fails(STK_DEVICE_CUDA, 0, STK_E_NOMEM, "device memory");
}

/* Endless, with a finishing kernel. Each value of a batch is 1. */
static stk_dataset *ones(void)
{
    static const uint8_t pixels[SIDE * SIDE];
    static const float mean = -1;
    const stk_field field = {sizeof field, "image", SHAPE(SIDE, SIDE), 2, STK_U8, 0, 0};
    stk_dataset *data = stk_from_arrays(FIELDS(&field), (const void *[]){pixels}, 1, NULL);
    data = stk_ds_normalize(data, "image", 1, &mean, NULL, STK_F32, STK_CHW, NULL);
    return stk_ds_batch(stk_ds_repeat(data, STK_FOREVER), 1, STK_TAIL_DROP, NULL);
}

typedef struct trial {
    stk_dataset *data;
    int32_t device;
    cudaStream_t streams[2];
    float *seen; /* pinned */
} trial;

/* One step, through every call that reaches CUDA. */
static stk_status take_step(const trial *run, stk_iter *iter, int step)
{
    stk_batch *batch = NULL;
    stk_status status = step % 2 == 0 ? stk_iter_wait(iter, INT64_MAX) : STK_OK;
    if (status == STK_OK) {
        status = step == 1 ? stk_iter_next(iter, &batch)
                           : stk_iter_next_on(iter, run->streams[0], &batch);
    }
    if (status != STK_OK) {
        assert_int_equal(stk_iter_error(iter)->status, status);
        return status;
    }
    status = stk_batch_use_on(batch, run->streams[1], NULL);
    if (status == STK_OK && run->device == STK_DEVICE_CUDA) {
        /* It fails after a fault. Otherwise it keeps the batch in use well after its release. */
        sim_spare_thread(true);
        cudaMemcpyAsync(run->seen, batch_data(batch, "image"), sizeof(float),
                        cudaMemcpyDeviceToHost, run->streams[1]);
        sim_spare_thread(false);
    }
    stk_batch_release(batch);
    return status;
}

/* Goes on for STEPS steps, and after a failure in CUDA until that is reported. */
static stk_status run_trial(const trial *run)
{
    stk_iter *iter =
        stk_iter_open(run->data, STK_OPTS(stk_iter_opts, .device = run->device,
                                          .threads = STK_THREADS_INLINE, .memory_limit = 4096));
    stk_status status = STK_OK;
    for (int step = 0; status == STK_OK && (step < STEPS || sim_failed_call() != NULL); step++) {
        REQUIRE(step < 10 * STEPS);
        status = take_step(run, iter, step);
        stk_stats_free(stk_iter_stats(iter));
    }
    stk_iter_close(iter);
    const char *violation = sim_take_violation();
    if (violation != NULL) {
        fail_msg("%s, after a failure of %s", violation, sim_failed_call());
    }
    return status;
}

static trial start_trial(int32_t device)
{
    return (trial){ones(), device, {new_stream(), new_stream()}, new_pinned(sizeof(float))};
}

static void end_trial(const trial *run)
{
    stk_ds_release(run->data);
    CUDA(cudaStreamDestroy(run->streams[0]) | cudaStreamDestroy(run->streams[1]));
    CUDA(cudaFreeHost(run->seen));
}

static void fail_each_cuda_call(int32_t device, bool fatal)
{
    sim_reset();
    trial run = start_trial(device);
    int64_t live = sim_count().live;
    int64_t reported = 0;
    for (int64_t call = 1;; call++) {
        sim_reset();
        sim_fail_call(call, fatal);
        stk_status status = run_trial(&run);
        assert_int_equal(sim_count().live, live);
        if (sim_failed_call() == NULL) {
            assert_int_equal(status, STK_OK);
            break;
        }
        /* It is STK_OK only if the call came after the last step. */
        assert_true(status == STK_E_DEVICE || status == STK_E_NOMEM || status == STK_OK);
        reported += status != STK_OK;
    }
    assert_true(reported > 4 * STEPS);
    sim_reset();
    end_trial(&run);
}

static void test_each_cuda_call_fails_once(void **state)
{
    (void)state;
    fail_each_cuda_call(STK_DEVICE_CUDA, false);
    fail_each_cuda_call(STK_DEVICE_PINNED, false);
}

static void test_the_context_is_lost_at_each_call(void **state)
{
    (void)state;
    fail_each_cuda_call(STK_DEVICE_CUDA, true);
}

static void test_each_allocation_fails(void **state)
{
    (void)state;
    trial run = start_trial(STK_DEVICE_CUDA);
    int64_t live = sim_count().live;
    int64_t reported = 0;
    for (int64_t number = 1; number == 1 || allocations >= number - 1; number++) {
        allocations = 0;
        failing_allocation = number;
        stk_status status = run_trial(&run);
        failing_allocation = 0;
        assert_true(status == STK_E_NOMEM || status == STK_OK);
        assert_int_equal(sim_count().live, live);
        reported += status != STK_OK;
    }
    assert_true(reported > STEPS);
    end_trial(&run);
}

/* The pools' high-water marks depend on how the threads happen to run, so they may be reached late.
 * They do not depend on the number of steps. */
static void test_steady_state_allocates_nothing(void **state)
{
    (void)state;
    enum {
        STRETCH = 200,
        STRETCHES = 10
    };
    stk_iter *iter = open_iter(stamped(STRETCH * STRETCHES),
                               ON_CUDA(.threads = 2, .memory_limit = ONE_BATCH_A_SLAB));
    consumer user = consumer_start(new_stream(), STRETCH * STRETCHES);
    bool is_steady = false;
    for (int stretch = 0; stretch < STRETCHES && !is_steady; stretch++) {
        int64_t before = allocations + sim_count().created;
        consume(&user, iter, STRETCH);
        is_steady = allocations + sim_count().created == before;
        assert_true(stretch > 0 || !is_steady);
    }
    assert_true(is_steady);
    stk_iter_close(iter);
    consumer_finish(&user);
}

static void test_the_child_of_a_fork_gets_an_error(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(stamped(STEPS), ON_CUDA(.threads = 1));
    stk_batch *batch = next_on(iter, NULL);
    assert_int_equal(stk_iter_wait(iter, INT64_MAX), STK_OK);
    pid_t child = fork();
    if (child == 0) {
        bool is_refused = stk_batch_use_on(batch, NULL, NULL) == STK_E_UNSUPPORTED;
        stk_batch_release(batch);
        _exit(is_refused ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_each_cuda_call_fails_once),
        CUDA_TEST(test_the_context_is_lost_at_each_call),
        CUDA_TEST(test_each_allocation_fails),
        CUDA_TEST(test_the_error_says_what_is_missing),
        CUDA_TEST(test_running_out_of_either_memory),
        CUDA_TEST(test_steady_state_allocates_nothing),
        CUDA_TEST(test_the_child_of_a_fork_gets_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
