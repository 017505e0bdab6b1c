/* What the CUDA tests share. Each program is built twice: with SIMULATED set to 1 against the
 * simulator, and with 0 against the real runtime. */
#ifndef STOKER_TESTS_CUDA_RIG_H
#define STOKER_TESTS_CUDA_RIG_H

#include "kernels.h"
#include "runtime/sim.h"
#include "tests/support/support.h"

#define CUDA(call) assert_int_equal((call), cudaSuccess)

/* A test that starts from a fresh simulator, and must leave no violation and no leak. */
#define CUDA_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int rig_set_up(void **state);
int rig_tear_down(void **state);

/* Skips the test unless there are that many devices. */
void need_devices(int count);

/* The ways in which streams can race. On hardware there is only one: its own. */
int pace_count(void);
void set_paces(int index);

/* A graph capture in the global mode. The test fails if something spoils it. */
void begin_capture(cudaStream_t stream);
void end_capture(cudaStream_t stream);

cudaStream_t new_stream(void);
void *new_pinned(size_t bytes);
void *new_device_memory(size_t bytes);

/* A copy of device memory as `stream` sees it; free() it. */
void *download(const void *memory, size_t bytes, cudaStream_t stream);

#endif
