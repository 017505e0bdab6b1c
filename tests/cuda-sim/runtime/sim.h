/* A stand-in for the CUDA runtime, for tests only. It is linked in place of the real one, so the
 * code under test is the product's own. This header is what a test can set and ask.
 *
 * A stream is a queue, run by whichever thread needs its result. Work that is ordered correctly
 * gives the same bytes at any pace; work that is not, does not. Misuse that real CUDA would let
 * pass silently is a "violation". A program that exits with a violation untaken, or with anything
 * not freed, fails.
 */
#ifndef STOKER_TESTS_SIM_H
#define STOKER_TESTS_SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cuda_runtime_api.h>

enum {
    SIM_MAX_DEVICES = 4,
    SIM_EXIT_STATUS = 70,
    SIM_POLLS_UNTIL_READY = 3,
    SIM_FRESH_BYTE = 0xff /* fills new memory: a NaN in each float type */
};

/* Back to the defaults: two devices, lazy streams, no failures, counts and clocks at zero. */
void sim_reset(void);

/* A `driver_version` of zero means no driver. */
void sim_set_machine(int driver_version, int devices);

/* ---- Pace ---- */

/* A stream with a raised priority counts as the loader's, any other as the consumer's. */
typedef enum sim_side {
    SIM_LOADER,
    SIM_CONSUMER,
    SIM_SIDES
} sim_side;

typedef enum sim_pace {
    SIM_LAZY,  /* work runs only when something waits for it, or has polled for it a few times */
    SIM_EAGER, /* work runs as soon as it may */
    SIM_PAUSED /* work does not run, and whoever waits for it blocks */
} sim_pace;

void sim_set_pace(sim_side side, sim_pace pace);

/* ---- Failures ---- */

/* Makes the call that is `calls` from now (the next is 1) fail. With `fatal`, or if it waits or
 * polls, it acts as a kernel's fault: queued work is lost and all later calls fail too. Calls that
 * only give something back are not counted. */
void sim_fail_call(int64_t calls, bool fatal);

/* The name of the call that was made to fail, or NULL. */
const char *sim_failed_call(void);

/* While set, this thread's calls are not counted by sim_fail_call(). */
void sim_spare_thread(bool spared);

/* Allocations fail once they would pass these totals. */
void sim_limit_memory(size_t pinned_bytes, size_t device_bytes);

/* While set, some thread captures a graph in the global mode, which unsafe calls would spoil. */
void sim_set_capturing(bool capturing);

/* The first violation since the last call, or NULL. The text lasts until the next violation. */
const char *sim_take_violation(void);

/* ---- cuDNN ---- */

typedef struct sim_cudnn_settings {
    unsigned favourites;   /* a bit for each algorithm that is to be the fastest in f32 */
    size_t more_workspace; /* that every algorithm needs */
    /* The least error of any result, as a share of the typical one. Winograd and FFT have 1e-5. */
    double noise;
    /* The result that brings `convolutions` below to this count is too large by that share. */
    int64_t wrong_convolution;
    double wrong_by;
} sim_cudnn_settings;

void sim_set_cudnn(sim_cudnn_settings settings);

/* ---- Counts ---- */

typedef struct sim_counts {
    int64_t live;    /* allocations, streams, events and context references that exist now */
    int64_t created; /* allocations, streams and events ever made */
    int64_t pinned_bytes;
    int64_t device_bytes;
    int64_t uploads;
    int64_t uploaded_bytes;
    int64_t loader_kernels;
    int64_t convolutions; /* that cuDNN has run */
    int64_t tf32_convolutions;
    int64_t spinning_waits;  /* waits of the kinds that keep a core busy on real hardware */
    int64_t waits_by_caller; /* of any kind, by the thread that asks */
    int64_t blocked_threads; /* that now wait for a paused stream */
    int64_t calls_on[SIM_MAX_DEVICES]; /* that would need a context on each device */
} sim_counts;

sim_counts sim_count(void);

/* Whether this thread is inside the simulator, whose own allocations are not the product's. */
bool sim_is_running(void);

/* ---- The virtual clock. It exists to test arithmetic on event times, and models no GPU. ---- */

/* A copy takes this long for each byte; 1 by default. A kernel takes as long as it reads clock64(),
 * which counts nanoseconds. Nothing else takes any time. */
void sim_set_copy_cost(int64_t nanoseconds_per_byte);

/* Host work: whatever is queued from now on starts at least this long after all work run so far. */
void sim_pass_time(int64_t nanoseconds);

#endif
