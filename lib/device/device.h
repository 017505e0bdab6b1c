/* CUDA behind a thin layer, so that no other C file needs its headers. In a build without CUDA,
 * every function that can fail gives STK_E_UNSUPPORTED.
 *
 * All functions below stki_device_enter() must be called between it and stki_device_leave(). Those
 * that free something accept NULL.
 */
#ifndef STOKER_DEVICE_DEVICE_H
#define STOKER_DEVICE_DEVICE_H

#include <stdbool.h>

#include "lib/base/error.h"

typedef struct stki_device stki_device;
typedef struct CUstream_st stki_stream; /* a pointer to it is a cudaStream_t */
typedef struct CUevent_st stki_event;

/* At least one, or a failure that says whether the build, the driver or the device is missing. */
stk_status stki_device_count(int32_t *count, stki_failure *failure);

/* As /sys spells it: "0000:3b:00.0". Empty for a device that is not on a PCI bus. */
typedef struct stki_bus_address {
    char text[32];
} stki_bus_address;

stk_status stki_device_address(int32_t index, stki_bus_address *address, stki_failure *failure);

/* Touches no other device, and leaves the thread's current one alone. */
stk_status stki_device_open(int32_t index, stki_device **device, stki_failure *failure);
void stki_device_close(stki_device *device);

/* Ranges on Nsight's time line. They nest, and cost next to nothing with no profiler attached. */
void stki_range_begin(const char *name);
void stki_range_end(void);

/* What stki_device_leave() puts back. */
typedef struct stki_device_scope {
    const stki_device *device;
    int capture_mode;
} stki_device_scope;

/* Makes `device` current on this thread, in the relaxed capture mode, so that our calls do not
 * spoil a graph that the program is capturing meanwhile. After a failure, leaving does nothing. */
stk_status stki_device_enter(const stki_device *device, stki_device_scope *scope,
                             stki_failure *failure);
void stki_device_leave(const stki_device_scope *scope);

/* Turns a cudaError_t into a status; or a CUresult, since the driver numbers its errors alike. */
stk_status stki_device_check(int64_t result, const char *action, stki_failure *failure);

/* ---- Memory, aligned to at least 256 bytes. These may wait for the whole device. ---- */

stk_status stki_pinned_allocate(size_t bytes, void **memory, stki_failure *failure);
void stki_pinned_free(void *memory);
stk_status stki_device_allocate(size_t bytes, void **memory, stki_failure *failure);
void stki_device_free(void *memory);

/* ---- Streams ---- */

/* It does not synchronise with the default stream, and its kernels go ahead of ordinary ones. */
stk_status stki_stream_create(stki_stream **stream, stki_failure *failure);
void stki_stream_destroy(stki_stream *stream);

/* STK_E_INVALID unless a user's `stream` belongs to `device` and means the same on every thread. */
stk_status stki_stream_validate(const stki_device *device, stki_stream *stream,
                                stki_failure *failure);

stk_status stki_stream_upload(stki_stream *stream, void *target, const void *pinned, size_t bytes,
                              stki_failure *failure);

/* Later work on `stream` waits for what `event` has recorded by now, which may be nothing. */
stk_status stki_stream_wait(stki_stream *stream, stki_event *event, stki_failure *failure);

/* This may spin, so it is for when no event can be had. */
stk_status stki_stream_drain(stki_stream *stream, stki_failure *failure);

/* ---- Events ---- */

/* Only a `timed` event can be given to stki_event_interval(); an untimed one is cheaper. */
stk_status stki_event_create(bool timed, stki_event **event, stki_failure *failure);
void stki_event_destroy(stki_event *event);
stk_status stki_event_record(stki_event *event, stki_stream *stream, stki_failure *failure);
stk_status stki_event_query(stki_event *event, bool *reached, stki_failure *failure);

/* Sleeps until the event is reached. */
stk_status stki_event_wait(stki_event *event, stki_failure *failure);

/* For two events that were reached; negative if `to` was reached first. It has the precision of a
 * float, so the two should be near each other. */
stk_status stki_event_interval(stki_event *from, stki_event *to, int64_t *nanoseconds,
                               stki_failure *failure);

#endif
