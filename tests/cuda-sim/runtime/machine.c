/* Devices, contexts, injected failures and violations. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cuda.h>

#include "internal.h"

enum {
    MAX_PUSHED_CONTEXTS = 8,
    VIOLATION_SIZE = 256
};

#define DEFAULT_STATE                                                                              \
    {                                                                                              \
        .driver_version = CUDART_VERSION, .devices = 2, .pinned_limit = SIZE_MAX,                  \
        .device_limit = SIZE_MAX, .copy_cost = 1                                                   \
    }

sim_state sim = DEFAULT_STATE;
pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;

static struct CUctx_st {
    int references;
} contexts[SIM_MAX_DEVICES];

static char violation[VIOLATION_SIZE];
static bool violated;

static _Thread_local struct {
    int devices[MAX_PUSHED_CONTEXTS]; /* the current one is at `depth` */
    int depth;
    enum cudaStreamCaptureMode capture_mode;
    cudaError_t last_error;
    const char *call; /* NULL outside the simulator */
    bool spared;
    int64_t waits;
    int64_t time;
    int64_t resets; /* `time` counts only if this is up to date */
} thread;

void *sim_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (memory == NULL) {
        abort();
    }
    return memory;
}

cudaError_t sim_violation(const char *text)
{
    if (!violated) {
        snprintf(violation, sizeof violation, "%s (seen in %s)", text,
                 thread.call != NULL ? thread.call : "a test's call");
        violated = true;
    }
    return cudaErrorInvalidValue;
}

static cudaError_t inject_failure(unsigned traits)
{
    if (thread.spared || sim.calls_until_failure == 0 || --sim.calls_until_failure > 0) {
        return cudaSuccess;
    }
    sim.failed_call = thread.call;
    if (sim.failure_is_fatal || (traits & SIM_REPORTS_FAULTS) != 0) {
        sim.faulted = true;
        sim_drop_queued_work();
        return cudaErrorIllegalAddress;
    }
    return (traits & SIM_ALLOCATES) != 0 ? cudaErrorMemoryAllocation : cudaErrorUnknown;
}

cudaError_t sim_begin(const char *name, unsigned traits)
{
    pthread_mutex_lock(&sim_lock);
    thread.call = name;
    if (sim.driver_version < CUDART_VERSION / 1000 * 1000) {
        return cudaErrorInsufficientDriver;
    }
    if (sim.devices == 0) {
        return cudaErrorNoDevice;
    }
    if ((traits & SIM_USES_CONTEXT) != 0) {
        sim.counts.calls_on[sim_current_device()]++;
    }
    if ((traits & SIM_SPOILS_CAPTURE) != 0 && sim.capturing &&
        thread.capture_mode == cudaStreamCaptureModeGlobal) {
        sim_violation("a call spoiled another thread's graph capture");
    }
    if ((traits & SIM_GIVES_BACK) != 0) {
        return cudaSuccess;
    }
    return sim.faulted ? cudaErrorIllegalAddress : inject_failure(traits);
}

cudaError_t sim_end(cudaError_t result)
{
    if (result != cudaSuccess && result != cudaErrorNotReady) {
        thread.last_error = result;
    }
    thread.call = NULL;
    pthread_mutex_unlock(&sim_lock);
    return result;
}

int sim_current_device(void)
{
    return thread.devices[thread.depth];
}

int64_t sim_thread_time(void)
{
    return thread.resets == sim.resets && thread.time > sim.host_time ? thread.time : sim.host_time;
}

void sim_thread_waited(int64_t until)
{
    int64_t now = sim_thread_time();
    thread.time = until > now ? until : now;
    thread.resets = sim.resets;
    thread.waits++;
}

/* ---- The runtime's functions ---- */

static cudaError_t give(int *target, int value)
{
    *target = value;
    return cudaSuccess;
}

static cudaError_t start_device(int device)
{
    if (device < 0 || device >= sim.devices) {
        return cudaErrorInvalidDevice;
    }
    sim.counts.calls_on[device]++;
    return cudaSuccess;
}

static cudaError_t select_device(int device)
{
    cudaError_t result = start_device(device);
    return result != cudaSuccess ? result : give(&thread.devices[thread.depth], device);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    SIM_CALL(0, give(count, sim.devices));
}

cudaError_t cudaGetDevice(int *device)
{
    SIM_CALL(SIM_GIVES_BACK, give(device, sim_current_device()));
}

cudaError_t cudaSetDevice(int device)
{
    SIM_CALL(0, select_device(device));
}

cudaError_t cudaInitDevice(int device, unsigned deviceFlags, unsigned flags)
{
    SIM_CALL(SIM_ALLOCATES, (deviceFlags | flags) != 0
                                ? sim_violation("the program's device flags were changed")
                                : start_device(device));
}

static cudaError_t name_bus(char *name, int size, int device)
{
    /* In capitals, as the real one has them. */
    snprintf(name, (size_t)size, "0000:A%X:00.0", (unsigned)device);
    return device >= 0 && device < sim.devices ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    SIM_CALL(0, name_bus(pciBusId, len, device));
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    pthread_mutex_lock(&sim_lock);
    return sim_end(give(driverVersion, sim.driver_version));
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t result = thread.last_error;
    thread.last_error = cudaSuccess;
    return result;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorMemoryAllocation ? "out of memory" : "a simulated failure";
}

static cudaError_t exchange_mode(enum cudaStreamCaptureMode *mode)
{
    enum cudaStreamCaptureMode before = thread.capture_mode;
    thread.capture_mode = *mode;
    *mode = before;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    SIM_CALL(SIM_GIVES_BACK, exchange_mode(mode));
}

/* ---- The driver's functions, which are reached through the runtime ---- */

static cudaError_t count_reference(CUdevice device, int change)
{
    if (contexts[device].references + change < 0) {
        return sim_violation("a context was released more often than retained");
    }
    contexts[device].references += change;
    sim.counts.live += change;
    return cudaSuccess;
}

static cudaError_t change_depth(int change)
{
    if (thread.depth + change < 0 || thread.depth + change >= MAX_PUSHED_CONTEXTS) {
        return sim_violation("contexts were not pushed and popped in pairs");
    }
    thread.depth += change;
    return cudaSuccess;
}

static cudaError_t push(CUcontext context)
{
    if (context->references == 0) {
        return sim_violation("a context was used after its release");
    }
    cudaError_t result = change_depth(1);
    return result != cudaSuccess ? result : select_device((int)(context - contexts));
}

static cudaError_t identify_stream(cudaStream_t given, CUcontext *context)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    *context = &contexts[sim_stream_device(stream)];
    return cudaSuccess;
}

/* As SIM_CALL. The driver numbers its errors as the runtime does. */
#define DRIVER_CALL(traits, work)                                                                  \
    cudaError_t refusal = sim_begin(__func__, (traits));                                           \
    return (CUresult)sim_end(refusal != cudaSuccess ? refusal : (work))

static CUresult get_device(CUdevice *device, int index)
{
    DRIVER_CALL(0, give(device, index));
}

static CUresult retain_context(CUcontext *context, CUdevice device)
{
    *context = &contexts[device];
    DRIVER_CALL(SIM_ALLOCATES, count_reference(device, 1));
}

static CUresult release_context(CUdevice device)
{
    DRIVER_CALL(SIM_GIVES_BACK, count_reference(device, -1));
}

static CUresult push_context(CUcontext context)
{
    DRIVER_CALL(SIM_GIVES_BACK, push(context));
}

static CUresult pop_context(CUcontext *context)
{
    *context = &contexts[sim_current_device()];
    DRIVER_CALL(SIM_GIVES_BACK, change_depth(-1));
}

static CUresult get_stream_context(CUstream stream, CUcontext *context)
{
    DRIVER_CALL(SIM_USES_CONTEXT, identify_stream(stream, context));
}

static cudaError_t look_up(const char *name, void **function,
                           enum cudaDriverEntryPointQueryResult *found)
{
    static const struct {
        const char *name;
        void *function;
    } table[] = {
        {"cuDeviceGet", (void *)get_device},
        {"cuDevicePrimaryCtxRetain", (void *)retain_context},
        {"cuDevicePrimaryCtxRelease", (void *)release_context},
        {"cuCtxPushCurrent", (void *)push_context},
        {"cuCtxPopCurrent", (void *)pop_context},
        {"cuStreamGetCtx", (void *)get_stream_context},
    };
    *found = cudaDriverEntryPointSymbolNotFound;
    for (size_t index = 0; index < sizeof table / sizeof *table; index++) {
        if (strcmp(table[index].name, name) == 0) {
            memcpy(function, &table[index].function, sizeof *function);
            *found = cudaDriverEntryPointSuccess;
        }
    }
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    (void)cudaVersion;
    (void)flags;
    SIM_CALL(0, look_up(symbol, funcPtr, driverStatus));
}

/* ---- What tests set and ask ---- */

#define LOCKED(statement)                                                                          \
    do {                                                                                           \
        pthread_mutex_lock(&sim_lock);                                                             \
        statement;                                                                                 \
        pthread_mutex_unlock(&sim_lock);                                                           \
    } while (0)

void sim_reset(void)
{
    pthread_mutex_lock(&sim_lock);
    sim_state before = sim;
    sim = (sim_state)DEFAULT_STATE;
    sim.counts.live = before.counts.live;
    sim.counts.pinned_bytes = before.counts.pinned_bytes;
    sim.counts.device_bytes = before.counts.device_bytes;
    sim.resets = before.resets + 1;
    thread.waits = 0;
    thread.devices[thread.depth] = 0;
    thread.last_error = cudaSuccess;
    sim_reset_default_streams();
    pthread_mutex_unlock(&sim_lock);
}

void sim_set_machine(int driver_version, int devices)
{
    LOCKED(sim.driver_version = driver_version; sim.devices = devices);
}

void sim_fail_call(int64_t calls, bool fatal)
{
    LOCKED(sim.calls_until_failure = calls; sim.failure_is_fatal = fatal);
}

const char *sim_failed_call(void)
{
    const char *name;
    LOCKED(name = sim.failed_call);
    return name;
}

void sim_spare_thread(bool spared)
{
    thread.spared = spared;
}

void sim_limit_memory(size_t pinned_bytes, size_t device_bytes)
{
    LOCKED(sim.pinned_limit = pinned_bytes; sim.device_limit = device_bytes);
}

void sim_set_capturing(bool capturing)
{
    LOCKED(sim.capturing = capturing);
}

void sim_set_cudnn(sim_cudnn_settings settings)
{
    LOCKED(sim.cudnn = settings);
}

const char *sim_take_violation(void)
{
    const char *text;
    LOCKED(text = violated ? violation : NULL; violated = false);
    return text;
}

sim_counts sim_count(void)
{
    sim_counts counts;
    LOCKED(counts = sim.counts);
    counts.waits_by_caller = thread.waits;
    return counts;
}

bool sim_is_running(void)
{
    return thread.call != NULL;
}

void sim_set_copy_cost(int64_t nanoseconds_per_byte)
{
    LOCKED(sim.copy_cost = nanoseconds_per_byte);
}

void sim_pass_time(int64_t nanoseconds)
{
    LOCKED(sim.host_time = sim.latest_time += nanoseconds);
}

__attribute__((destructor)) static void judge_at_exit(void)
{
    const char *text = sim_take_violation();
    if (text == NULL && sim_count().live != 0) {
        text = "memory, a stream, an event or a context was never freed";
    }
    if (text != NULL) {
        fflush(NULL);
        fprintf(stderr, "CUDA simulator: %s\n", text);
        _exit(SIM_EXIT_STATUS);
    }
}
