#include "lib/base/budget.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stoker/core.h>

#include "lib/base/arith.h"

enum {
    FIELDS_BEFORE_TOP = 3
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

/* Above memory.high a process is not killed, but it is throttled until it barely moves. */
static int64_t memory_of_folder(const char *folder)
{
    static const char *const names[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    int64_t limit = STKI_NO_LIMIT;
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        int64_t bytes[2];
        read_numbers(folder, names[index], bytes);
        limit = bytes[0] > 0 ? stki_min(limit, bytes[0]) : limit;
    }
    return limit;
}

static bool is_listed(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++) {
        if ((at == list || at[-1] == ',') && strchr(",\n", at[length])) {
            return true;
        }
    }
    return false;
}

static FILE *open_own(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/%s", root, name);
    return fopen(path, "re");
}

/* Each line is "id:controllers:path". Version 2 names no controllers, and is asked for by NULL. */
static bool find_group(const char *root, const char *controller, char group[PATH_MAX])
{
    FILE *file = open_own(root, "cgroup");
    if (!file) {
        return false;
    }
    bool is_found = false;
    for (char line[PATH_MAX]; !is_found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        is_found = rest && (controller ? is_listed(controller, controllers) : !*controllers);
        snprintf(group, PATH_MAX, "%s", is_found ? strsep(&rest, "\n") : "");
    }
    fclose(file);
    return is_found;
}

/* Walks from a group up to the mount point, which shows the group `top`: in a container, that is
 * the container's own. */
static int64_t limit_of_group(const char *root, const char *mount, const char *top,
                              const char *group, limit_reader *read_limit)
{
    size_t hidden =
        strcmp(top, "/") != 0 && strncmp(group, top, strlen(top)) == 0 ? strlen(top) : 0;
    char folder[PATH_MAX];
    if ((size_t)snprintf(folder, sizeof folder, "%s%s%s", root, mount, group + hidden) >=
        sizeof folder) {
        return STKI_NO_LIMIT;
    }
    int64_t limit = STKI_NO_LIMIT;
    for (;;) {
        limit = stki_min(limit, read_limit(folder));
        char *slash = strrchr(folder + strlen(root) + strlen(mount), '/');
        if (!slash) {
            return limit;
        }
        *slash = '\0';
    }
}

/* A line of mountinfo is "id parent device top mount ... - type source options". */
static int64_t limit_of_mount(const char *root, char *line, const char *controller,
                              limit_reader *read_limit)
{
    const char *type = strstr(line, " - cgroup");
    bool is_version_two = type && type[strlen(" - cgroup")] == '2';
    char group[PATH_MAX];
    if (!type || (!is_version_two && !is_listed(controller, strrchr(type, ' ') + 1)) ||
        !find_group(root, is_version_two ? NULL : controller, group)) {
        return STKI_NO_LIMIT;
    }
    for (int field = 0; field < FIELDS_BEFORE_TOP; field++) {
        strsep(&line, " ");
    }
    const char *top = strsep(&line, " ");
    const char *mount = strsep(&line, " ");
    return mount ? limit_of_group(root, mount, top, group, read_limit) : STKI_NO_LIMIT;
}

static int64_t tightest_limit(const char *root, const char *controller, limit_reader *read_limit)
{
    FILE *file = open_own(root, "mountinfo");
    if (!file) {
        return STKI_NO_LIMIT;
    }
    int64_t limit = STKI_NO_LIMIT;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        limit = stki_min(limit, limit_of_mount(root, line, controller, read_limit));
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
    cpu_set_t allowed[STKI_MOST_CPUS / CPU_SETSIZE];
    int cores = 1;
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0) {
        cores = CPU_COUNT_S(sizeof allowed, allowed);
    }
    return (int32_t)stki_clamp(cores, 1, stki_cgroup_cores(""));
}
