/* How many cores and how much memory this process may use. */
#ifndef STOKER_BASE_BUDGET_H
#define STOKER_BASE_BUDGET_H

#include <stdint.h>

enum {
    STKI_MOST_CPUS = 8192
};

/* The tightest CPU quota on this process's cgroup and its ancestors, in cores rounded up, or
 * INT32_MAX. `root` goes before /proc and /sys: it is "" except in tests. */
int32_t stki_cgroup_cores(const char *root);

/* The same for memory, in bytes, or STKI_NO_LIMIT. */
int64_t stki_cgroup_memory(const char *root);

/* The machine's memory or the cgroup's limit, whichever is less. */
int64_t stki_memory_budget(void);

#endif
