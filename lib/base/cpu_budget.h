/* How many cores this process may keep busy. */
#ifndef STOKER_BASE_CPU_BUDGET_H
#define STOKER_BASE_CPU_BUDGET_H

#include <stdint.h>

/* The tightest CPU quota on this process's cgroup and its ancestors, in cores rounded up, or
 * INT32_MAX. `root` goes before /proc and /sys: it is "" except in tests. */
int32_t stki_cgroup_cores(const char *root);

#endif
