#include "lib/device/numa.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/arith.h"

enum {
    MOST_NODES = 1024
};

static int32_t node_of(const stki_bus_address *address)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/numa_node", address->text);
    FILE *file = fopen(path, "re");
    if (!file) {
        return STKI_NO_NODE;
    }
    char line[16];
    char *end = line;
    long node = fgets(line, sizeof line, file) ? strtol(line, &end, 10) : 0;
    fclose(file);
    return end > line && node >= 0 && node < MOST_NODES ? (int32_t)node : STKI_NO_NODE;
}

static bool is_on_node(size_t cpu, int32_t node)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%zu", node, cpu);
    return access(path, F_OK) == 0;
}

static int32_t count_cpus(const stki_cpus *cpus)
{
    return CPU_COUNT_S(sizeof *cpus, cpus->sets);
}

/* Until forget_node(), this thread's new pages come from `node`. A policy that the user has set, as
 * with numactl, stays. These are system calls because libnuma prints and exits on errors. */
static bool prefer_node(int32_t node)
{
    unsigned long nodes[MOST_NODES / LONG_BIT] = {0};
    nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
    int policy = MPOL_DEFAULT;
    return syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) == 0 &&
           policy == MPOL_DEFAULT &&
           syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, MOST_NODES + 1UL) == 0;
}

static void forget_node(void)
{
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
}

static void place_nothing(stki_numa *numa, const char *note)
{
    *numa = (stki_numa){.node = STKI_NO_NODE, .note = note};
}

/* For a GPU that is one of `gpus` on `node`. */
static void choose(stki_numa *numa, const stki_cpus *allowed, int32_t node, int32_t gpus)
{
    if (node == STKI_NO_NODE) {
        place_nothing(numa, "the system does not say which node the GPU is on");
        return;
    }
    *numa = (stki_numa){node, INT32_MAX, "pinned memory is there too", .allowed = *allowed};
    for (size_t cpu = 0; cpu < STKI_MOST_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof *allowed, allowed->sets) && is_on_node(cpu, node)) {
            CPU_SET_S(cpu, sizeof numa->near, numa->near.sets);
        }
    }
    int32_t near = count_cpus(&numa->near);
    if (near == 0) {
        place_nothing(numa, "the process may use no CPU of the GPU's node");
        return;
    }
    /* Each of the node's GPUs may have a loader, and together they must not crowd the node while
     * other CPUs are idle. */
    if (near < count_cpus(allowed)) {
        numa->workers = (int32_t)stki_max(near / gpus, 1);
    }
    if (prefer_node(node)) {
        forget_node();
    } else {
        numa->note = "the memory policy is the process's own, or cannot be set";
    }
}

static stk_status find_node(int32_t index, int32_t *node, stki_failure *failure)
{
    stki_bus_address address;
    STKI_TRY(stki_device_address(index, &address, failure));
    *node = node_of(&address);
    return STK_OK;
}

static stk_status count_gpus_on(int32_t node, int32_t *gpus, stki_failure *failure)
{
    int32_t count;
    STKI_TRY(stki_device_count(&count, failure));
    *gpus = 0;
    for (int32_t index = 0; index < count; index++) {
        int32_t found;
        STKI_TRY(find_node(index, &found, failure));
        *gpus += found == node;
    }
    return STK_OK;
}

stk_status stki_numa_choose(stki_numa *numa, int32_t index, const stki_cpus *allowed,
                            stki_failure *failure)
{
    int32_t node;
    int32_t gpus;
    STKI_TRY(find_node(index, &node, failure));
    STKI_TRY(count_gpus_on(node, &gpus, failure));
    choose(numa, allowed, node, (int32_t)stki_max(gpus, 1));
    return STK_OK;
}

stk_status stki_numa_open(stki_numa *numa, int32_t index, bool is_wanted, stki_failure *failure)
{
    place_nothing(numa, "placement is turned off");
    const char *setting = getenv("STOKER_NUMA");
    if (!is_wanted || (setting && strcmp(setting, "off") == 0)) {
        return STK_OK;
    }
    if (setting && *setting && strcmp(setting, "on") != 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "the environment variable STOKER_NUMA must be on or off");
    }
    stki_cpus allowed = {0};
    sched_getaffinity(0, sizeof allowed, allowed.sets);
    return stki_numa_choose(numa, index, &allowed, failure);
}

void stki_numa_place(const stki_numa *numa, pthread_t thread, int32_t worker)
{
    /* Workers start further workers, which would otherwise inherit the node. */
    const stki_cpus *cpus = worker < numa->workers ? &numa->near : &numa->allowed;
    if (count_cpus(&numa->near) < count_cpus(&numa->allowed)) {
        pthread_setaffinity_np(thread, sizeof *cpus, cpus->sets);
    }
}

stk_status stki_numa_allocate(const stki_numa *numa, size_t bytes, void **memory,
                              stki_failure *failure)
{
    /* Pinning takes the pages at once, under the policy of the thread that asks. */
    bool has_preference = numa->node != STKI_NO_NODE && prefer_node(numa->node);
    stk_status status = stki_pinned_allocate(bytes, memory, failure);
    if (has_preference) {
        forget_node();
    }
    return status;
}
