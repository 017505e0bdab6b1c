/* The simulator's own tests: a correct upload ring passes at every pace, and each check can fail.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ASAN 1
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define WITH_ASAN 1
#endif

enum {
    WORDS = 40,
    BYTES = WORDS * sizeof(uint32_t),
    SLOTS = 2,
    STEPS = 8
};

typedef enum ring_bug {
    NO_BUG,
    COMPUTES_BEFORE_UPLOAD,
    OVERWRITES_DEVICE_SLOT,
    REFILLS_PINNED_SLOT,
    READS_RESULT_EARLY,
    RING_BUGS
} ring_bug;

static void assert_violation(const char *text)
{
    const char *violation = sim_take_violation();
    REQUIRE(violation != NULL);
    assert_non_null(strstr(violation, text));
}

static cudaStream_t new_loader_stream(void)
{
    cudaStream_t stream = NULL;
    CUDA(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
    return stream;
}

static cudaEvent_t new_event(unsigned flags)
{
    cudaEvent_t event = NULL;
    CUDA(cudaEventCreateWithFlags(&event, flags));
    return event;
}

/* Returns whether anything was seen to be wrong. */
static bool run_ring(ring_bug bug)
{
    cudaStream_t copy = new_loader_stream();
    cudaStream_t compute = new_stream();
    uint32_t *pinned = new_pinned(SLOTS * BYTES);
    uint32_t *device = new_device_memory(SLOTS * BYTES);
    unsigned long long *sums = new_device_memory(STEPS * sizeof *sums);
    unsigned long long *results = new_pinned(STEPS * sizeof *results);
    cudaEvent_t copied[SLOTS] = {new_event(0), new_event(0)};
    cudaEvent_t used[SLOTS] = {new_event(0), new_event(0)};
    CUDA(cudaMemsetAsync(sums, 0, STEPS * sizeof *sums, compute));
    for (uint32_t step = 0; step < STEPS; step++) {
        size_t slot = step % SLOTS;
        CUDA(bug == REFILLS_PINNED_SLOT ? cudaSuccess : cudaEventSynchronize(copied[slot]));
        for (size_t word = 0; word < WORDS; word++) {
            pinned[slot * WORDS + word] = step;
        }
        CUDA(bug == OVERWRITES_DEVICE_SLOT ? cudaSuccess
                                           : cudaStreamWaitEvent(copy, used[slot], 0));
        CUDA(cudaMemcpyAsync(&device[slot * WORDS], &pinned[slot * WORDS], BYTES,
                             cudaMemcpyHostToDevice, copy));
        CUDA(cudaEventRecord(copied[slot], copy));
        CUDA(bug == COMPUTES_BEFORE_UPLOAD ? cudaSuccess
                                           : cudaStreamWaitEvent(compute, copied[slot], 0));
        CUDA(launch_checksum(&device[slot * WORDS], WORDS, &sums[step], compute));
        CUDA(cudaEventRecord(used[slot], compute));
    }
    CUDA(cudaMemcpyAsync(results, sums, STEPS * sizeof *sums, cudaMemcpyDeviceToHost, compute));
    CUDA(bug == READS_RESULT_EARLY ? cudaSuccess : cudaStreamSynchronize(compute));
    bool wrong = false;
    for (uint32_t step = 0; step < STEPS; step++) {
        wrong |= results[step] != step * WORDS * (WORDS + 1) / 2;
    }
    CUDA(cudaStreamSynchronize(compute) | cudaStreamSynchronize(copy));
    CUDA(cudaFree(device) | cudaFree(sums) | cudaFreeHost(pinned) | cudaFreeHost(results));
    for (size_t slot = 0; slot < SLOTS; slot++) {
        CUDA(cudaEventDestroy(copied[slot]) | cudaEventDestroy(used[slot]));
    }
    CUDA(cudaStreamDestroy(copy) | cudaStreamDestroy(compute));
    return sim_take_violation() != NULL || wrong;
}

static void test_a_correct_ring_passes_at_every_pace(void **state)
{
    (void)state;
    for (int pace = 0; pace < pace_count(); pace++) {
        set_paces(pace);
        assert_false(run_ring(NO_BUG));
    }
}

static void test_lazy_streams_expose_each_missing_wait(void **state)
{
    (void)state;
    for (ring_bug bug = NO_BUG + 1; bug < RING_BUGS; bug++) {
        assert_true(run_ring(bug));
    }
}

static void test_bad_copies_are_violations(void **state)
{
    (void)state;
    char pageable[BYTES] = {0};
    char *pinned = new_pinned(BYTES);
    char *device = new_device_memory(BYTES);
    cudaMemcpyAsync(device, pageable, BYTES, cudaMemcpyHostToDevice, NULL);
    assert_violation("pageable");
    cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyHostToDevice, NULL);
    assert_violation("direction");
    cudaMemcpyAsync(device + 1, pinned, BYTES, cudaMemcpyHostToDevice, NULL);
    assert_violation("bounds");

    CUDA(cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, NULL));
    cudaFreeHost(pinned);
    assert_violation("queued copy");
    cudaFree(device);
    assert_violation("queued copy");
    pinned[BYTES - 1] = 0;
    CUDA(cudaStreamSynchronize(NULL));
    assert_violation("in flight");

    cudaFree(pinned);
    assert_violation("other kind");
    CUDA(cudaFree(device) | cudaFreeHost(pinned));
    cudaFree(device);
    assert_violation("not allocated");
}

static void test_bad_handles_and_shapes_are_violations(void **state)
{
    (void)state;
    cudaStream_t stream = new_stream();
    cudaEvent_t event = new_event(0);
    launch_nothing(0, 1, stream);
    assert_violation("limits");
    launch_nothing(1, 1025, stream);
    assert_violation("limits");
    CUDA(cudaStreamDestroy(stream) | cudaEventDestroy(event));
    launch_nothing(1, 1, stream);
    assert_violation("stream was used that does not exist");
    cudaEventRecord(event, NULL);
    assert_violation("event was used that does not exist");
    cudaStreamDestroy(NULL);
    assert_violation("not created");
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    assert_violation("default stream");
    cudaInitDevice(0, cudaDeviceScheduleSpin, cudaInitDeviceFlagsAreValid);
    assert_violation("flags");
}

static void test_devices_do_not_mix(void **state)
{
    (void)state;
    cudaEvent_t event = new_event(0);
    void *memory = new_device_memory(BYTES);
    assert_int_equal(sim_count().calls_on[1], 0);
    assert_int_equal(cudaSetDevice(2), cudaErrorInvalidDevice);
    CUDA(cudaSetDevice(1));
    cudaStream_t stream = new_stream();
    assert_int_equal(sim_count().calls_on[1], 2);
    cudaEventRecord(event, stream);
    assert_violation("another device");
    cudaMemsetAsync(memory, 0, BYTES, stream);
    assert_violation("wrong device");
    CUDA(cudaSetDevice(0));
    launch_nothing(1, 1, stream);
    assert_violation("another device");
    CUDA(cudaEventDestroy(event) | cudaFree(memory) | cudaStreamDestroy(stream));
}

static void test_only_relaxed_threads_leave_a_capture_alone(void **state)
{
    (void)state;
    sim_set_capturing(true);
    void *memory = new_device_memory(BYTES);
    assert_violation("capture");
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    CUDA(cudaFree(memory));
    CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
}

static void test_events_are_polled_and_timed(void **state)
{
    (void)state;
    cudaEvent_t start = new_event(0);
    cudaEvent_t end = new_event(0);
    cudaEvent_t untimed = new_event(cudaEventDisableTiming | cudaEventBlockingSync);
    CUDA(cudaEventQuery(end));
    CUDA(cudaEventRecord(start, NULL));
    CUDA(launch_delay(2000000, NULL));
    CUDA(cudaEventRecord(untimed, NULL) | cudaEventRecord(end, NULL));
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, end);
    assert_violation("before both were reached");
    for (int poll = 1; poll < SIM_POLLS_UNTIL_READY; poll++) {
        assert_int_equal(cudaEventQuery(end), cudaErrorNotReady);
    }
    CUDA(cudaEventQuery(end));
    cudaEventElapsedTime(&milliseconds, start, untimed);
    assert_violation("untimed");
    CUDA(cudaEventElapsedTime(&milliseconds, start, end));
    assert_true(milliseconds == 2);

    sim_pass_time(3000000);
    CUDA(cudaEventRecord(end, NULL) | cudaEventSynchronize(untimed));
    assert_int_equal(sim_count().spinning_waits, 0);
    CUDA(cudaEventSynchronize(end));
    assert_int_equal(sim_count().spinning_waits, 1);
    assert_int_equal(sim_count().waits_by_caller, 2);
    CUDA(cudaEventElapsedTime(&milliseconds, start, end));
    assert_true(milliseconds == 5);
    CUDA(cudaEventDestroy(start) | cudaEventDestroy(end) | cudaEventDestroy(untimed));
}

static void *drain(void *stream)
{
    return cudaStreamSynchronize(stream) == cudaSuccess ? stream : NULL;
}

static void test_a_paused_stream_blocks_its_waiters(void **state)
{
    (void)state;
    cudaStream_t stream = new_stream();
    sim_set_pace(SIM_CONSUMER, SIM_PAUSED);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, drain, stream), 0);
    while (sim_count().blocked_threads == 0) {
        sched_yield();
    }
    sim_set_pace(SIM_CONSUMER, SIM_LAZY);
    void *result;
    pthread_join(thread, &result);
    assert_ptr_equal(result, stream);
    CUDA(cudaStreamDestroy(stream));
}

static void *free_on_device(void *memory)
{
    return cudaFree(memory) == cudaSuccess ? memory : NULL;
}

static void *free_pinned(void *memory)
{
    return cudaFreeHost(memory) == cudaSuccess ? memory : NULL;
}

static void test_freeing_waits_for_unrelated_work(void **state)
{
    (void)state;
    for (int pinned = 0; pinned < 2; pinned++) {
        void *memory = pinned ? new_pinned(BYTES) : new_device_memory(BYTES);
        sim_set_pace(SIM_CONSUMER, SIM_PAUSED);
        CUDA(launch_nothing(1, 1, NULL));
        pthread_t thread;
        assert_int_equal(
            pthread_create(&thread, NULL, pinned ? free_pinned : free_on_device, memory), 0);
        while (sim_count().live > 0) {
            sched_yield();
        }
        assert_int_equal(sim_count().blocked_threads, 1);
        sim_set_pace(SIM_CONSUMER, SIM_LAZY);
        void *result;
        pthread_join(thread, &result);
        assert_ptr_equal(result, memory);
    }
}

static void test_failures_are_injected(void **state)
{
    (void)state;
    void *memory = NULL;
    sim_fail_call(2, false);
    CUDA(launch_nothing(1, 1, NULL));
    assert_null(sim_failed_call());
    assert_int_equal(cudaMalloc(&memory, BYTES), cudaErrorMemoryAllocation);
    assert_string_equal(sim_failed_call(), "cudaMalloc");
    CUDA(cudaMalloc(&memory, BYTES));

    sim_limit_memory(0, 2 * BYTES - 1);
    void *refused;
    assert_int_equal(cudaMalloc(&refused, BYTES), cudaErrorMemoryAllocation);
    assert_int_equal(cudaHostAlloc(&refused, 1, 0), cudaErrorMemoryAllocation);

    sim_fail_call(1, true);
    assert_int_equal(launch_nothing(1, 1, NULL), cudaErrorIllegalAddress);
    assert_int_equal(launch_nothing(1, 1, NULL), cudaErrorIllegalAddress);
    CUDA(cudaFree(memory));
}

/* The exit status of a silenced child that runs `misdeed`. */
static int status_after(void (*misdeed)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        misdeed();
        exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void leak_an_event(void)
{
    new_event(0);
}

static void leave_a_violation(void)
{
    launch_nothing(0, 0, NULL);
}

static void test_leaks_and_violations_fail_the_program(void **state)
{
    (void)state;
    assert_int_equal(status_after(leak_an_event), SIM_EXIT_STATUS);
    assert_int_equal(status_after(leave_a_violation), SIM_EXIT_STATUS);
}

static void read_device_memory_on_the_host(void)
{
    volatile char *memory = new_device_memory(BYTES);
    _exit(memory[0] == 0);
}

static void overrun_in_a_kernel(void)
{
    launch_checksum(new_device_memory(BYTES), WORDS + 1, new_device_memory(BYTES), NULL);
    _exit((int)cudaStreamSynchronize(NULL));
}

static void test_address_sanitizer_guards_device_memory(void **state)
{
    (void)state;
#ifndef WITH_ASAN
    skip();
#endif
    assert_int_not_equal(status_after(read_device_memory_on_the_host), 0);
    assert_int_not_equal(status_after(overrun_in_a_kernel), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_a_correct_ring_passes_at_every_pace),
        CUDA_TEST(test_lazy_streams_expose_each_missing_wait),
        CUDA_TEST(test_bad_copies_are_violations),
        CUDA_TEST(test_bad_handles_and_shapes_are_violations),
        CUDA_TEST(test_devices_do_not_mix),
        CUDA_TEST(test_only_relaxed_threads_leave_a_capture_alone),
        CUDA_TEST(test_events_are_polled_and_timed),
        CUDA_TEST(test_failures_are_injected),
        CUDA_TEST(test_leaks_and_violations_fail_the_program),
        CUDA_TEST(test_address_sanitizer_guards_device_memory),
        CUDA_TEST(test_a_paused_stream_blocks_its_waiters),
        CUDA_TEST(test_freeing_waits_for_unrelated_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
