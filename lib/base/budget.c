#include "lib/base/budget.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stoker/core.h>

#include "lib/base/arith.h"

enum {
    MOST_CPUS = 8192
};

typedef int64_t limit_reader(const char *folder);

/* Reads up to two numbers. One that is absent, or is "max", comes back as 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2])
{
    numbers[0] = numbers[1] = 0;
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        return;
    }
    char line[64];
    if (fgets(line, sizeof line, file)) {
        char *rest;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    fclose(file);
}

static int64_t cores_of_folder(const char *folder)
{
    int64_t quota[2];
    read_numbers(folder, "cpu.max", quota);
    if (quota[0] <= 0) {
        int64_t period[2];
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? stki_divide_up(quota[0], quota[1]) : STKI_NO_LIMIT;
}

static int64_t memory_of_folder(const char *folder)
{
    int64_t bytes[2];
    read_numbers(folder, "memory.max", bytes);
    if (bytes[0] <= 0) {
        read_numbers(folder, "memory.limit_in_bytes", bytes);
    }
    return bytes[0] > 0 ? bytes[0] : STKI_NO_LIMIT;
}

/* Walks up to the mount point. In a container only that may exist, standing for the whole path. */
static int64_t limit_of_group(const char *root, const char *controllers, const char *group,
                              limit_reader *read_limit)
{
    char folder[PATH_MAX];
    int mount_length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, controllers);
    if (mount_length < 0 || (size_t)mount_length >= sizeof folder) {
        return STKI_NO_LIMIT;
    }
    snprintf(folder + mount_length, sizeof folder - (size_t)mount_length, "%s", group);
    int64_t limit = STKI_NO_LIMIT;
    for (;;) {
        limit = stki_min(limit, read_limit(folder));
        char *slash = strrchr(folder + mount_length, '/');
        if (!slash) {
            return limit;
        }
        *slash = '\0';
    }
}

static int64_t tightest_limit(const char *root, const char *controller, limit_reader *read_limit)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file) {
        return STKI_NO_LIMIT;
    }
    int64_t limit = STKI_NO_LIMIT;
    /* Each line is "id:controllers:path"; version 2 names no controllers. */
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, controller))) {
            limit = stki_min(limit, limit_of_group(root, controllers, group, read_limit));
        }
    }
    fclose(file);
    return limit;
}

int32_t stki_cgroup_cores(const char *root)
{
    return (int32_t)stki_min(tightest_limit(root, "cpu", cores_of_folder), INT32_MAX);
}

int64_t stki_cgroup_memory(const char *root)
{
    return tightest_limit(root, "memory", memory_of_folder);
}

int64_t stki_memory_budget(void)
{
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return stki_min(machine, stki_cgroup_memory(""));
}

int32_t stk_cpu_budget(void)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    int cores = 1;
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0) {
        cores = CPU_COUNT_S(sizeof allowed, allowed);
    }
    return (int32_t)stki_clamp(cores, 1, stki_cgroup_cores(""));
}
