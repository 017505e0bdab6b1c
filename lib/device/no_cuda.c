/* The device layer of a build without CUDA. No device opens, so the rest is never reached. */
#include "lib/device/device.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static stk_status refuse(stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "this build of Stoker has no CUDA support; configure it with -Dcuda=enabled");
}

stk_status stki_device_count(int32_t *count, stki_failure *failure)
{
    *count = 0;
    return refuse(failure);
}

stk_status stki_device_address(int32_t index, stki_bus_address *address, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_device_open(int32_t index, stki_device **device, stki_failure *failure)
{
    *device = NULL;
    return refuse(failure);
}

void stki_device_close(stki_device *device)
{
}

void stki_range_begin(const char *name)
{
}

void stki_range_end(void)
{
}

stk_status stki_device_enter(const stki_device *device, stki_device_scope *scope,
                             stki_failure *failure)
{
    return refuse(failure);
}

void stki_device_leave(const stki_device_scope *scope)
{
}

stk_status stki_device_check(int64_t result, const char *action, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_pinned_allocate(size_t bytes, void **memory, stki_failure *failure)
{
    return refuse(failure);
}

void stki_pinned_free(void *memory)
{
}

stk_status stki_device_allocate(size_t bytes, void **memory, stki_failure *failure)
{
    return refuse(failure);
}

void stki_device_free(void *memory)
{
}

stk_status stki_stream_create(stki_stream **stream, stki_failure *failure)
{
    return refuse(failure);
}

void stki_stream_destroy(stki_stream *stream)
{
}

stk_status stki_stream_validate(const stki_device *device, stki_stream *stream,
                                stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_stream_upload(stki_stream *stream, void *target, const void *pinned, size_t bytes,
                              stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_stream_wait(stki_stream *stream, stki_event *event, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_stream_drain(stki_stream *stream, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_event_create(bool timed, stki_event **event, stki_failure *failure)
{
    return refuse(failure);
}

void stki_event_destroy(stki_event *event)
{
}

stk_status stki_event_record(stki_event *event, stki_stream *stream, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_event_query(stki_event *event, bool *reached, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_event_wait(stki_event *event, stki_failure *failure)
{
    return refuse(failure);
}

stk_status stki_event_interval(stki_event *from, stki_event *to, int64_t *nanoseconds,
                               stki_failure *failure)
{
    return refuse(failure);
}
