/* Pinned and device memory, and copies between them. */
#include <stdlib.h>
#include <string.h>

#include <sanitizer/asan_interface.h>
#include <xxhash.h>

#include "internal.h"

enum {
    ALIGNMENT = 256,
    PINNED = -1 /* in place of a device's number */
};

typedef struct allocation {
    struct allocation *next;
    char *memory;
    size_t bytes;
    int device;
} allocation;

typedef struct transfer {
    void *target;
    const void *source; /* NULL to fill with `value` */
    size_t bytes;
    int value;
    bool is_upload;
    uint64_t source_hash; /* of an upload, when it was queued */
} transfer;

static allocation *allocations;

static const allocation *find(const void *memory, size_t bytes)
{
    for (const allocation *entry = allocations; entry != NULL; entry = entry->next) {
        uintptr_t offset = (uintptr_t)memory - (uintptr_t)entry->memory;
        if (offset < entry->bytes && bytes <= entry->bytes - offset) {
            return entry;
        }
    }
    return NULL;
}

static void expose(const allocation *entry, bool exposed)
{
    if (entry == NULL || entry->device == PINNED) {
        return;
    }
    if (exposed) {
        ASAN_UNPOISON_MEMORY_REGION(entry->memory, entry->bytes);
        return;
    }
    ASAN_POISON_MEMORY_REGION(entry->memory, entry->bytes);
}

void sim_expose_device_memory(int device, bool exposed)
{
    for (const allocation *entry = allocations; entry != NULL; entry = entry->next) {
        if (entry->device == device) {
            expose(entry, exposed);
        }
    }
}

static int64_t *bytes_in_use(int device)
{
    return device == PINNED ? &sim.counts.pinned_bytes : &sim.counts.device_bytes;
}

static cudaError_t allocate(void **memory, size_t bytes, int device)
{
    *memory = NULL;
    if (bytes == 0) {
        return cudaSuccess;
    }
    size_t limit = device == PINNED ? sim.pinned_limit : sim.device_limit;
    if (bytes > limit || (size_t)*bytes_in_use(device) > limit - bytes ||
        posix_memalign(memory, ALIGNMENT, bytes) != 0) {
        return cudaErrorMemoryAllocation;
    }
    memset(*memory, SIM_FRESH_BYTE, bytes);
    allocation *entry = sim_allocate(sizeof *entry);
    *entry = (allocation){allocations, *memory, bytes, device};
    allocations = entry;
    expose(entry, false);
    *bytes_in_use(device) += (int64_t)bytes;
    sim.counts.live++;
    sim.counts.created++;
    return cudaSuccess;
}

/* Real CUDA waits for the device here, but does not promise to. So this does both the things that
 * could hurt: it frees at once, and then waits. Pinned memory is mapped on every device. */
static cudaError_t give_back(void *memory, bool pinned)
{
    if (memory == NULL) {
        return cudaSuccess;
    }
    allocation **link = &allocations;
    while (*link != NULL && (*link)->memory != memory) {
        link = &(*link)->next;
    }
    allocation *entry = *link;
    if (entry == NULL || (entry->device == PINNED) != pinned) {
        return sim_violation("memory was freed that is not allocated, or is of the other kind");
    }
    if (sim_is_in_use(memory, entry->bytes)) {
        return sim_violation("memory was freed while a queued copy uses it");
    }
    *link = entry->next;
    expose(entry, true);
    *bytes_in_use(entry->device) -= (int64_t)entry->bytes;
    sim.counts.live--;
    int device = pinned ? SIM_ALL_DEVICES : entry->device;
    free(memory);
    free(entry);
    sim_drain_device(device);
    return cudaSuccess;
}

static int64_t run_transfer(const void *argument, int64_t start_time)
{
    (void)start_time;
    const transfer *copy = argument;
    if (copy->is_upload && XXH3_64bits(copy->source, copy->bytes) != copy->source_hash) {
        sim_violation("pinned memory changed while its upload was in flight");
    }
    const allocation *target = find(copy->target, copy->bytes);
    const allocation *source = find(copy->source, copy->bytes);
    expose(target, true);
    expose(source, true);
    if (copy->source != NULL) {
        memcpy(copy->target, copy->source, copy->bytes);
    } else {
        memset(copy->target, copy->value, copy->bytes);
    }
    expose(target, false);
    expose(source, false);
    return copy->source != NULL ? (int64_t)copy->bytes * sim.copy_cost : 0;
}

bool sim_is_on_device(const void *memory, size_t bytes, int device)
{
    const allocation *entry = find(memory, bytes);
    return entry != NULL && entry->device == device;
}

static cudaError_t queue_transfer(transfer copy, enum cudaMemcpyKind kind, cudaStream_t given)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    if (copy.bytes == 0) {
        return cudaSuccess;
    }
    int device = sim_stream_device(stream);
    copy.is_upload = kind == cudaMemcpyHostToDevice;
    if (!sim_is_on_device(copy.target, copy.bytes,
                          kind == cudaMemcpyDeviceToHost ? PINNED : device) ||
        (copy.source != NULL &&
         !sim_is_on_device(copy.source, copy.bytes, copy.is_upload ? PINNED : device))) {
        return sim_violation("a copy uses pageable memory, the wrong direction or the wrong "
                             "device, or runs out of bounds");
    }
    if (copy.is_upload) {
        copy.source_hash = XXH3_64bits(copy.source, copy.bytes);
        sim.counts.uploads++;
        sim.counts.uploaded_bytes += (int64_t)copy.bytes;
    }
    sim_work work = {run_transfer, .uses = {copy.target, copy.source}};
    return sim_enqueue(stream, work, &copy, sizeof copy);
}

enum {
    ALLOCATION = SIM_USES_CONTEXT | SIM_SPOILS_CAPTURE | SIM_ALLOCATES,
    DEALLOCATION = SIM_USES_CONTEXT | SIM_SPOILS_CAPTURE | SIM_GIVES_BACK
};

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    SIM_CALL(ALLOCATION, allocate(devPtr, size, sim_current_device()));
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    (void)flags;
    SIM_CALL(ALLOCATION, allocate(pHost, size, PINNED));
}

cudaError_t cudaFree(void *devPtr)
{
    SIM_CALL(DEALLOCATION, give_back(devPtr, false));
}

cudaError_t cudaFreeHost(void *ptr)
{
    SIM_CALL(DEALLOCATION, give_back(ptr, true));
}

static cudaError_t measure(size_t *free_bytes, size_t *total_bytes)
{
    *total_bytes = sim.device_limit;
    *free_bytes = sim.device_limit - (size_t)sim.counts.device_bytes;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    SIM_CALL(SIM_USES_CONTEXT, measure(free, total));
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    transfer copy = {.target = dst, .source = src, .bytes = count};
    SIM_CALL(SIM_USES_CONTEXT, queue_transfer(copy, kind, stream));
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    transfer fill = {.target = devPtr, .bytes = count, .value = value};
    SIM_CALL(SIM_USES_CONTEXT, queue_transfer(fill, cudaMemcpyDeviceToDevice, stream));
}
