/* What the parts of the simulator share. One lock guards all of it. */
#ifndef STOKER_TESTS_SIM_INTERNAL_H
#define STOKER_TESTS_SIM_INTERNAL_H

#include <pthread.h>

#include "launch.h"
#include "sim.h"

typedef struct sim_state {
    int driver_version;
    int devices;
    sim_pace pace[SIM_SIDES];
    sim_counts counts;
    sim_cudnn_settings cudnn;
    size_t pinned_limit;
    size_t device_limit;
    bool capturing;
    bool faulted;
    int64_t calls_until_failure;
    bool failure_is_fatal;
    const char *failed_call;
    int64_t copy_cost;
    int64_t host_time;   /* no work queued from now on starts earlier */
    int64_t latest_time; /* when the last work run so far ended */
    int64_t resets;
} sim_state;

extern sim_state sim;
extern pthread_mutex_t sim_lock;

/* ---- machine.c ---- */

/* What kind of call is beginning. */
enum {
    SIM_USES_CONTEXT = 1 << 0,
    SIM_SPOILS_CAPTURE = 1 << 1,
    SIM_GIVES_BACK = 1 << 2, /* never made to fail, and works after a fault */
    SIM_REPORTS_FAULTS = 1 << 3,
    SIM_ALLOCATES = 1 << 4
};

/* Takes the lock, also when it gives an error. sim_end() drops it and returns `result`. */
cudaError_t sim_begin(const char *name, unsigned traits);
cudaError_t sim_end(cudaError_t result);

/* The body of a runtime function: evaluates `work` under the lock, unless the call is to fail. */
#define SIM_CALL(traits, work)                                                                     \
    cudaError_t refusal = sim_begin(__func__, (traits));                                           \
    return sim_end(refusal != cudaSuccess ? refusal : (work))

/* Notes the violation, and gives an error for the call to return. */
cudaError_t sim_violation(const char *text);

/* This thread's state. */
int sim_current_device(void);
int64_t sim_thread_time(void);
void sim_thread_waited(int64_t until);

/* Zeroed. The simulator gives up if there is no memory. */
void *sim_allocate(size_t bytes);

/* ---- stream.c ---- */

/* One item in a stream. Its argument is copied behind it. */
typedef struct sim_work {
    /* Returns how long it took. */
    int64_t (*run)(const void *argument, int64_t start_time);
    /* Up to two addresses that must stay allocated until it has run. */
    const void *uses[2];
    /* Optional. The stream stands still while this is false. */
    bool (*may_run)(const void *argument);
} sim_work;

cudaError_t sim_enqueue(cudaStream_t stream, sim_work work, const void *argument, size_t size);
bool sim_is_in_use(const void *memory, size_t bytes);
void sim_drop_queued_work(void);

/* NULL, after a violation, if `stream` does not exist. Resolves the default stream. */
cudaStream_t sim_find_stream(cudaStream_t stream);
int sim_stream_device(cudaStream_t stream);
sim_side sim_stream_side(cudaStream_t stream);
bool sim_stream_is_idle(cudaStream_t stream); /* it holds only marks, and waits that are over */
void sim_reset_default_streams(void);
cudaGraph_t *sim_stream_capture(cudaStream_t stream); /* it holds NULL unless capturing */

/* A place in a stream, which events and waits share. */
typedef struct sim_mark {
    cudaStream_t stream; /* NULL once it was reached */
    int64_t time;
    int references;
    int polls;
} sim_mark;

sim_mark *sim_mark_stream(cudaStream_t stream);
void sim_mark_release(sim_mark *mark);
void sim_enqueue_wait(cudaStream_t stream, sim_mark *mark);

/* Runs what `mark`, which the caller holds, needs. False if a stream that stands still is in the
 * way. */
bool sim_reach(sim_mark *mark);

/* The same, but blocks meanwhile. */
cudaError_t sim_wait_for(sim_mark *mark);

/* These block until all that is queued now has run. */
cudaError_t sim_drain(cudaStream_t stream);
void sim_drain_device(int device); /* or SIM_ALL_DEVICES */

enum {
    SIM_ALL_DEVICES = -1
};

/* Call it when work's may_run() may have become true. */
void sim_wake(void);

/* ---- memory.c ---- */

/* Device memory is poisoned for AddressSanitizer, except while the device works on it. */
void sim_expose_device_memory(int device, bool exposed);
bool sim_is_on_device(const void *memory, size_t bytes, int device);

/* ---- graph.c ---- */

/* If the stream is capturing, these take the work into its graph, and spoil that. */
bool sim_capture_work(cudaStream_t stream, sim_work work, const void *argument, size_t size);
void sim_forbid_capture(cudaStream_t stream);

/* ---- warp.c ---- */

enum {
    SIM_WARP_LANES = 32
};

/* Runs `body` for each threadIdx.x of a warp. */
void sim_run_warp(void (*body)(const void *closure), const void *closure, bool reversed);

#endif
