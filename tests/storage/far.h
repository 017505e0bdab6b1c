/* A storage for tests, which answers late and cannot map or write: "far://" and a local path. It is
 * as small as a storage can be, apart from what tests set and count. */
#ifndef STOKER_TESTS_STORAGE_FAR_H
#define STOKER_TESTS_STORAGE_FAR_H

#include <stdatomic.h>
#include <stdint.h>

typedef struct far_state {
    /* How long each read takes from now on. */
    atomic_llong latency_ms;
    /* It passes that time with this, if it is set. */
    void (*sleep)(int64_t nanoseconds);
    /* Reads of a file whose path ends with this fail. */
    _Atomic(const char *) failing;

    atomic_llong requests;
    atomic_llong bytes;
    atomic_llong in_flight;
    atomic_llong most_in_flight;
    /* Requests that a thread stood waiting for. */
    atomic_llong waited_for;
} far_state;

extern far_state far;

/* Zeroes `far`, while no read is in flight, and sets the latency. */
void far_reset(int64_t latency_ms);

/* The far path of a local one. It lasts until the next call. */
const char *far_path(const char *local);

#endif
