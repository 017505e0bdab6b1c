#include "lib/device/device.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include "lib/base/span.h"

enum {
    DRIVER_INTERFACE = 12000, /* the version whose signatures stki_device declares */
    VERSION_MAJOR_UNIT = 1000,
    VERSION_MINOR_UNIT = 10,
    NS_PER_MS = 1000000
};

/* The device is selected by pushing its primary context. cudaSetDevice() would not do: going back
 * to a fresh thread's device 0 creates a context there, which takes much of that GPU's memory. The
 * driver's functions are looked up through the runtime, so that nothing links to the driver. */
struct stki_device {
    CUdevice handle;
    CUcontext context;
    CUresult (*get_handle)(CUdevice *handle, int index);
    CUresult (*retain)(CUcontext *context, CUdevice handle);
    CUresult (*release)(CUdevice handle);
    CUresult (*push)(CUcontext context);
    CUresult (*pop)(CUcontext *context);
    CUresult (*get_stream_context)(CUstream stream, CUcontext *context);
};

stk_status stki_device_check(int64_t result, const char *action, stki_failure *failure)
{
    if (result == cudaSuccess) {
        return STK_OK;
    }
    /* A program that shares our runtime must not find our error in its own next check. */
    (void)cudaGetLastError();
    stk_status status = result == cudaErrorMemoryAllocation ? STK_E_NOMEM : STK_E_DEVICE;
    return stki_fail(failure, status, "CUDA cannot %s: %s (error %d)", action,
                     cudaGetErrorString((cudaError_t)result), (int)result);
}

/* The runtime gives one error for a missing driver and an old one; the version tells them apart. */
static stk_status fail_for_driver(stki_failure *failure)
{
    int version = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
        return stki_fail(failure, STK_E_DEVICE, "no CUDA driver is installed");
    }
    return stki_fail(failure, STK_E_DEVICE,
                     "the CUDA driver is too old: it supports CUDA %d.%d, and this build needs %d",
                     version / VERSION_MAJOR_UNIT,
                     version % VERSION_MAJOR_UNIT / VERSION_MINOR_UNIT,
                     CUDART_VERSION / VERSION_MAJOR_UNIT);
}

stk_status stki_device_count(int32_t *count, stki_failure *failure)
{
    *count = 0;
    int found = 0;
    cudaError_t result = cudaGetDeviceCount(&found);
    stk_status status = stki_device_check(result, "count the devices", failure);
    if (result == cudaErrorInsufficientDriver || result == cudaErrorStubLibrary) {
        return fail_for_driver(failure);
    }
    if (result == cudaErrorNoDevice || (result == cudaSuccess && found == 0)) {
        return stki_fail(failure, STK_E_DEVICE,
                         "the CUDA driver finds no device, or CUDA_VISIBLE_DEVICES hides them all");
    }
    STKI_TRY(status);
    *count = found;
    return STK_OK;
}

stk_status stki_device_address(int32_t index, stki_bus_address *address, stki_failure *failure)
{
    *address = (stki_bus_address){0};
    cudaError_t result = cudaDeviceGetPCIBusId(address->text, sizeof address->text - 1, index);
    for (char *letter = address->text; *letter; letter++) {
        *letter = (char)stki_ascii_lower(*letter);
    }
    stk_status status = stki_device_check(result, "find the device's bus", failure);
    return result == cudaErrorNotSupported ? STK_OK : status;
}

static stk_status look_up(const char *name, void *function, stki_failure *failure)
{
    enum cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
    STKI_TRY(stki_device_check(cudaGetDriverEntryPointByVersion(name, function, DRIVER_INTERFACE,
                                                                cudaEnableLegacyStream, &found),
                               "look up a function of the driver", failure));
    if (found != cudaDriverEntryPointSuccess) {
        return stki_fail(failure, STK_E_DEVICE, "the CUDA driver lacks %s", name);
    }
    return STK_OK;
}

static stk_status attach(stki_device *device, int32_t index, stki_failure *failure)
{
    STKI_TRY(stki_device_check(cudaInitDevice(index, 0, 0), "start the device", failure));
    STKI_TRY(look_up("cuDeviceGet", &device->get_handle, failure));
    STKI_TRY(look_up("cuDevicePrimaryCtxRetain", &device->retain, failure));
    STKI_TRY(look_up("cuDevicePrimaryCtxRelease", &device->release, failure));
    STKI_TRY(look_up("cuCtxPushCurrent", &device->push, failure));
    STKI_TRY(look_up("cuCtxPopCurrent", &device->pop, failure));
    STKI_TRY(look_up("cuStreamGetCtx", &device->get_stream_context, failure));
    STKI_TRY(
        stki_device_check(device->get_handle(&device->handle, index), "find the device", failure));
    return stki_device_check(device->retain(&device->context, device->handle), "open the device",
                             failure);
}

stk_status stki_device_open(int32_t index, stki_device **device, stki_failure *failure)
{
    *device = NULL;
    int32_t count;
    STKI_TRY(stki_device_count(&count, failure));
    if (index < 0 || index >= count) {
        return stki_fail(failure, STK_E_DEVICE, "there is no CUDA device %d: the driver finds %d",
                         index, count);
    }
    stki_device *opened = calloc(1, sizeof *opened);
    if (opened == NULL) {
        return stki_fail_memory(failure);
    }
    stk_status status = attach(opened, index, failure);
    if (status != STK_OK) {
        free(opened);
        return status;
    }
    *device = opened;
    return STK_OK;
}

void stki_device_close(stki_device *device)
{
    if (device != NULL) {
        device->release(device->handle);
        free(device);
    }
}

static void start_ranges(void)
{
    nvtxInitialize(NULL);
}

void stki_range_begin(const char *name)
{
    /* NVTX sets itself up on first use, which threads would race to do. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_ranges);
    nvtxRangePushA(name);
}

void stki_range_end(void)
{
    nvtxRangePop();
}

stk_status stki_device_enter(const stki_device *device, stki_device_scope *scope,
                             stki_failure *failure)
{
    scope->device = NULL;
    STKI_TRY(stki_device_check(device->push(device->context), "select the device", failure));
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaError_t result = cudaThreadExchangeStreamCaptureMode(&mode);
    if (result != cudaSuccess) {
        CUcontext popped;
        device->pop(&popped);
        return stki_device_check(result, "set the capture mode", failure);
    }
    *scope = (stki_device_scope){.device = device, .capture_mode = (int)mode};
    return STK_OK;
}

void stki_device_leave(const stki_device_scope *scope)
{
    if (scope->device == NULL) {
        return;
    }
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)scope->capture_mode;
    cudaThreadExchangeStreamCaptureMode(&mode);
    CUcontext popped;
    scope->device->pop(&popped);
}

static stk_status check_allocation(cudaError_t result, const char *action, size_t bytes,
                                   void **memory, stki_failure *failure)
{
    stk_status status = stki_device_check(result, action, failure);
    if (status != STK_OK) {
        *memory = NULL;
        return stki_fail(failure, status, "%s; %zu bytes were asked for", failure->cause, bytes);
    }
    return STK_OK;
}

stk_status stki_pinned_allocate(size_t bytes, void **memory, stki_failure *failure)
{
    return check_allocation(cudaHostAlloc(memory, bytes, cudaHostAllocPortable),
                            "allocate pinned memory", bytes, memory, failure);
}

void stki_pinned_free(void *memory)
{
    if (memory != NULL) {
        cudaFreeHost(memory);
    }
}

stk_status stki_device_allocate(size_t bytes, void **memory, stki_failure *failure)
{
    return check_allocation(cudaMalloc(memory, bytes), "allocate device memory", bytes, memory,
                            failure);
}

void stki_device_free(void *memory)
{
    if (memory != NULL) {
        cudaFree(memory);
    }
}

stk_status stki_stream_create(stki_stream **stream, stki_failure *failure)
{
    *stream = NULL;
    int lowest;
    int highest;
    STKI_TRY(stki_device_check(cudaDeviceGetStreamPriorityRange(&lowest, &highest),
                               "read the stream priorities", failure));
    cudaStream_t created;
    STKI_TRY(
        stki_device_check(cudaStreamCreateWithPriority(&created, cudaStreamNonBlocking, highest),
                          "create a stream", failure));
    *stream = created;
    return STK_OK;
}

void stki_stream_destroy(stki_stream *stream)
{
    if (stream != NULL) {
        cudaStreamDestroy(stream);
    }
}

stk_status stki_stream_validate(const stki_device *device, stki_stream *stream,
                                stki_failure *failure)
{
    if (stream == cudaStreamPerThread) {
        return stki_fail(failure, STK_E_INVALID,
                         "cudaStreamPerThread is another stream on each thread; create a stream");
    }
    CUcontext context;
    STKI_TRY(stki_device_check(device->get_stream_context(stream, &context), "identify the stream",
                               failure));
    if (context != device->context) {
        return stki_fail(failure, STK_E_INVALID,
                         "the stream belongs to another device or context than the batches");
    }
    return STK_OK;
}

stk_status stki_stream_upload(stki_stream *stream, void *target, const void *pinned, size_t bytes,
                              stki_failure *failure)
{
    return stki_device_check(cudaMemcpyAsync(target, pinned, bytes, cudaMemcpyHostToDevice, stream),
                             "upload", failure);
}

stk_status stki_stream_wait(stki_stream *stream, stki_event *event, stki_failure *failure)
{
    return stki_device_check(cudaStreamWaitEvent(stream, event, 0), "make a stream wait", failure);
}

stk_status stki_stream_drain(stki_stream *stream, stki_failure *failure)
{
    return stki_device_check(cudaStreamSynchronize(stream), "wait for a stream", failure);
}

stk_status stki_event_create(bool timed, stki_event **event, stki_failure *failure)
{
    *event = NULL;
    unsigned flags = cudaEventBlockingSync | (timed ? 0U : cudaEventDisableTiming);
    cudaEvent_t created;
    STKI_TRY(
        stki_device_check(cudaEventCreateWithFlags(&created, flags), "create an event", failure));
    *event = created;
    return STK_OK;
}

void stki_event_destroy(stki_event *event)
{
    if (event != NULL) {
        cudaEventDestroy(event);
    }
}

stk_status stki_event_record(stki_event *event, stki_stream *stream, stki_failure *failure)
{
    return stki_device_check(cudaEventRecord(event, stream), "record an event", failure);
}

stk_status stki_event_query(stki_event *event, bool *reached, stki_failure *failure)
{
    cudaError_t result = cudaEventQuery(event);
    *reached = result == cudaSuccess;
    if (result == cudaErrorNotReady) {
        (void)cudaGetLastError();
        return STK_OK;
    }
    return stki_device_check(result, "query an event", failure);
}

stk_status stki_event_wait(stki_event *event, stki_failure *failure)
{
    return stki_device_check(cudaEventSynchronize(event), "wait for an event", failure);
}

stk_status stki_event_interval(stki_event *from, stki_event *to, int64_t *nanoseconds,
                               stki_failure *failure)
{
    float milliseconds = 0;
    STKI_TRY(stki_device_check(cudaEventElapsedTime(&milliseconds, from, to),
                               "read the time between events", failure));
    *nanoseconds = llround((double)milliseconds * NS_PER_MS);
    return STK_OK;
}
