/* Forced into the sources that wait for a device, to make each wait removable at run time. */
#ifndef STOKER_TESTS_REMOVE_WAIT_H
#define STOKER_TESTS_REMOVE_WAIT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/device/device.h"

/* REMOVED_WAIT names one, as "file.c:line". */
static inline bool is_removed(const char *path, int line)
{
    const char *removed = getenv("REMOVED_WAIT");
    char site[128];
    snprintf(site, sizeof site, "%s:%d", strrchr(path, '/') + 1, line);
    return removed != NULL && strcmp(removed, site) == 0;
}

#define UNLESS_REMOVED(call) (is_removed(__FILE__, __LINE__) ? STK_OK : (call))
#define stki_stream_wait(...) UNLESS_REMOVED(stki_stream_wait(__VA_ARGS__))
#define stki_stream_drain(...) UNLESS_REMOVED(stki_stream_drain(__VA_ARGS__))
#define stki_event_wait(...) UNLESS_REMOVED(stki_event_wait(__VA_ARGS__))

#include "pipeline/staging/internal.h"

#define stki_staged_await_uses(...) UNLESS_REMOVED(stki_staged_await_uses(__VA_ARGS__))

#endif
