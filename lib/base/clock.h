/* Monotonic time. */
#ifndef STOKER_BASE_CLOCK_H
#define STOKER_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define STKI_NS_PER_SECOND INT64_C(1000000000)

/* A file may claim any time, so this wraps around. */
static inline int64_t stki_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * STKI_NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static inline int64_t stki_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return stki_nanoseconds(now);
}

static inline double stki_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / (double)STKI_NS_PER_SECOND;
}

#endif
