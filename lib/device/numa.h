/* Keeps threads and pinned memory on the NUMA node of a GPU (docs/cuda.md). This only saves time,
 * so whatever the system does not tell or allow is left as it is. */
#ifndef STOKER_DEVICE_NUMA_H
#define STOKER_DEVICE_NUMA_H

#include <pthread.h>
#include <sched.h>

#include "lib/base/budget.h"
#include "lib/device/device.h"

enum {
    STKI_NO_NODE = -1
};

typedef struct stki_cpus {
    cpu_set_t sets[STKI_MOST_CPUS / CPU_SETSIZE];
} stki_cpus;

typedef struct stki_numa {
    int32_t node;     /* STKI_NO_NODE if nothing is placed */
    int32_t workers;  /* how many stay on it, counting from the first */
    const char *note; /* a static string */
    stki_cpus allowed;
    stki_cpus near; /* those of them on the node */
} stki_numa;

/* For the CUDA device `index`, within this thread's affinity. STOKER_NUMA may turn it off too. */
stk_status stki_numa_open(stki_numa *numa, int32_t index, bool is_wanted, stki_failure *failure);

/* Its choice, for any affinity. */
stk_status stki_numa_choose(stki_numa *numa, int32_t index, const stki_cpus *allowed,
                            stki_failure *failure);

/* For a thread that has just been started. Threads that mostly sleep count as worker 0. */
void stki_numa_place(const stki_numa *numa, pthread_t thread, int32_t worker);

/* stki_pinned_allocate(), from the node while it has room. */
stk_status stki_numa_allocate(const stki_numa *numa, size_t bytes, void **memory,
                              stki_failure *failure);

#endif
