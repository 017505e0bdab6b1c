/* A clock for tests that moves only when every thread is waiting, and then jumps to the next
 * wake-up. So real code takes no time at all, and each figure follows from the planted delays,
 * whatever the machine's speed. The linker puts it under the library's clock and conditions. */
#ifndef STOKER_TESTS_PIPELINE_VIRTUAL_TIME_H
#define STOKER_TESTS_PIPELINE_VIRTUAL_TIME_H

#include <stdint.h>

#define MS INT64_C(1000000)

void virtual_sleep(int64_t nanoseconds);

/* The same, but it counts as this thread's CPU time. There is a core for every thread. */
void virtual_compute(int64_t nanoseconds);

/* Sleeps, and counts as reading a block from storage. */
void virtual_read_storage(int64_t nanoseconds);

#endif
