/* Workers and pinned memory on made-up NUMA nodes. Only /sys is a mock: the affinities and the
 * memory policies are the kernel's own. */
#include <glob.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/device/numa.h"
#include "stamps.h"

enum {
    STEPS = 8,
    ABSENT_NODE = 900, /* no machine has it, so the kernel refuses it */
    MASK_BITS = 1024
};

static int machine;
static char root[PATH_MAX / 2];
static stki_cpus original;
/* The tests with threads run on these two CPUs alone. */
static size_t first_cpu;
static size_t second_cpu;
static atomic_int allocations;
static atomic_int allocations_on_node_0;

static const char *mocked(const char *path, char room[PATH_MAX])
{
    snprintf(room, PATH_MAX, "%s%s", strncmp(path, "/sys/", strlen("/sys/")) ? "" : root, path);
    return room;
}

/* -1 if the kernel does not tell. */
static int memory_policy(unsigned long *first_nodes)
{
    unsigned long nodes[MASK_BITS / LONG_BIT] = {0};
    int policy = -1;
    syscall(SYS_get_mempolicy, &policy, nodes, MASK_BITS + 1UL, NULL, 0UL);
    *first_nodes = nodes[0];
    return policy;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(fopen) __real_fopen64, __wrap_fopen64;
__typeof__(access) __real_access, __wrap_access;
__typeof__(cudaHostAlloc) __real_cudaHostAlloc, __wrap_cudaHostAlloc;

FILE *__wrap_fopen64(const char *path, const char *mode)
{
    char room[PATH_MAX];
    return __real_fopen64(mocked(path, room), mode);
}

int __wrap_access(const char *path, int mode)
{
    char room[PATH_MAX];
    return __real_access(mocked(path, room), mode);
}

cudaError_t __wrap_cudaHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    unsigned long nodes;
    allocations++;
    allocations_on_node_0 += memory_policy(&nodes) == MPOL_PREFERRED && nodes == 1;
    return __real_cudaHostAlloc(memory, bytes, flags);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void put_gpu(int device, const char *node)
{
    write_text(temporary_path("%d/sys/bus/pci/devices/0000:a%x:00.0/numa_node", machine, device),
               node);
}

static void put_cpus(int node, size_t first, size_t count)
{
    for (size_t cpu = first; cpu < first + count; cpu++) {
        write_text(temporary_path("%d/sys/devices/system/node/node%d/cpu%zu", machine, node, cpu),
                   "");
    }
}

static stki_cpus with_cpus(stki_cpus cpus, size_t first, size_t count)
{
    for (size_t cpu = first; cpu < first + count; cpu++) {
        CPU_SET_S(cpu, sizeof cpus, cpus.sets);
    }
    return cpus;
}

static stki_cpus cpus_from(size_t first, size_t count)
{
    return with_cpus((stki_cpus){0}, first, count);
}

static stki_cpus affinity_of(pid_t thread)
{
    stki_cpus cpus = {0};
    assert_int_equal(sched_getaffinity(thread, sizeof cpus, cpus.sets), 0);
    return cpus;
}

static bool are_same(stki_cpus left, stki_cpus right)
{
    return CPU_EQUAL_S(sizeof left, left.sets, right.sets);
}

static void run_on(stki_cpus cpus)
{
    assert_int_equal(sched_setaffinity(0, sizeof cpus, cpus.sets), 0);
}

static size_t allowed_from(size_t cpu)
{
    while (cpu < STKI_MOST_CPUS && !CPU_ISSET_S(cpu, sizeof original, original.sets)) {
        cpu++;
    }
    return cpu;
}

static stki_cpus both_cpus(void)
{
    return with_cpus(cpus_from(first_cpu, 1), second_cpu, 1);
}

/* GPU 0 and the first CPU are on node 0; GPU 1 and the second are on ABSENT_NODE. */
static void use_two_nodes(void)
{
    first_cpu = allowed_from(0);
    second_cpu = allowed_from(first_cpu + 1);
    if (second_cpu == STKI_MOST_CPUS) {
        skip();
    }
    run_on(both_cpus());
    put_gpu(0, "0\n");
    put_gpu(1, "900\n");
    put_cpus(0, first_cpu, 1);
    put_cpus(ABSENT_NODE, second_cpu, 1);
}

static int set_up(void **state)
{
    snprintf(root, sizeof root, "%s", temporary_path("%d", ++machine));
    original = affinity_of(0);
    unsetenv("STOKER_NUMA");
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
    allocations = allocations_on_node_0 = 0;
    return rig_set_up(state);
}

static int tear_down(void **state)
{
    run_on(original);
    return rig_tear_down(state);
}

/* How many of the threads called `name` may run on just `cpus`. */
static int count_threads(const char *name, stki_cpus cpus)
{
    glob_t found;
    REQUIRE(glob("/proc/self/task/*/comm", 0, NULL, &found) == 0);
    int count = 0;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        const char *path = found.gl_pathv[index];
        FILE *file = fopen(path, "re");
        char line[32] = "";
        stki_cpus own = {0};
        /* A thread of an earlier iterator may be on its way out. */
        if (file && fgets(line, sizeof line, file) && strncmp(line, name, strlen(name)) == 0) {
            pid_t thread = (pid_t)strtol(path + strlen("/proc/self/task/"), NULL, 10);
            count += sched_getaffinity(thread, sizeof own, own.sets) == 0 && are_same(own, cpus);
        }
        if (file) {
            fclose(file);
        }
    }
    globfree(&found);
    return count;
}

/* Takes some batches and checks the statistics, and that the caller's thread is as it was. */
static stk_iter *run(const stk_iter_opts *opts, int32_t node, int32_t threads, const char *note)
{
    unsigned long nodes;
    const int policy = memory_policy(&nodes);
    const stki_cpus before = affinity_of(0);
    stk_iter *iter = open_iter(stamped(INT64_C(1000) * STEPS), opts);
    for (int step = 0; step < STEPS; step++) {
        stk_batch_release(next_batch(iter));
    }
    stk_stats *stats = stk_iter_stats(iter);
    REQUIRE(stats &&
            (note ? stats->numa_note && strstr(stats->numa_note, note) : !stats->numa_note));
    assert_int_equal(stats->numa_node, node);
    assert_int_equal(stats->numa_threads, threads);
    stk_stats_free(stats);
    assert_true(are_same(affinity_of(0), before));
    assert_int_equal(memory_policy(&nodes), policy);
    return iter;
}

static void assert_nothing_placed(const stk_iter_opts *opts, const char *note)
{
    stk_iter *iter = run(opts, STKI_NO_NODE, 0, note);
    assert_true(count_threads("stoker-worker", affinity_of(0)) >= opts->threads);
    stk_iter_close(iter);
    assert_int_equal(allocations_on_node_0, 0);
}

/* Node 1 is the second of two sockets of 28 cores, whose second hardware threads count from 56. */
static void test_the_share_of_each_gpu_on_a_large_host(void **state)
{
    (void)state;
    put_cpus(1, 28, 28);
    put_cpus(1, 84, 28);
    put_cpus(2, 4000, 8);
    sim_set_machine(CUDART_VERSION, 4);
    put_gpu(0, "2\n");
    put_gpu(1, "1\n");
    put_gpu(2, "3\n"); /* a node of memory alone */
    put_gpu(3, "1\n");
    const struct {
        stki_cpus allowed;
        stki_cpus near;
        int32_t device, node, workers;
    } cases[] = {
        {cpus_from(0, 112), with_cpus(cpus_from(28, 28), 84, 28), 1, 1, 28},
        {cpus_from(20, 14), cpus_from(28, 6), 3, 1, 3},
        {cpus_from(20, 9), cpus_from(28, 1), 1, 1, 1},
        {cpus_from(30, 7), cpus_from(30, 7), 1, 1, INT32_MAX},
        {cpus_from(3990, 14), cpus_from(4000, 4), 0, 2, 4},
        {cpus_from(0, 28), cpus_from(0, 0), 1, STKI_NO_NODE, 0},
        {cpus_from(0, 112), cpus_from(0, 0), 2, STKI_NO_NODE, 0},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        stki_numa numa;
        stki_failure failure;
        REQUIRE(stki_numa_choose(&numa, cases[index].device, &cases[index].allowed, &failure) ==
                STK_OK);
        assert_int_equal(numa.node, cases[index].node);
        assert_int_equal(numa.workers, cases[index].workers);
        assert_true(are_same(numa.near, cases[index].near));
    }
}

static void test_workers_fill_the_node_and_the_rest_are_free(void **state)
{
    (void)state;
    use_two_nodes();
    for (int32_t device = 0; device < 2; device++) {
        const stki_cpus near = cpus_from(device == 0 ? first_cpu : second_cpu, 1);
        stk_iter *iter =
            run(ON_CUDA(.device_index = device, .threads = 3), device * ABSENT_NODE, 1, "memory");
        assert_int_equal(count_threads("stoker-worker", near), 1);
        assert_true(count_threads("stoker-worker", both_cpus()) >= 2);
        assert_int_equal(count_threads("stoker-uploader", near), 1);
        assert_int_equal(count_threads("stoker-recycler", near), 1);
        stk_iter_close(iter);
    }
}

static void test_a_later_worker_does_not_inherit_the_node(void **state)
{
    (void)state;
    use_two_nodes();
    stki_numa numa;
    stki_failure failure;
    assert_int_equal(stki_numa_open(&numa, 0, true, &failure), STK_OK);
    stki_numa_place(&numa, pthread_self(), 0);
    assert_true(are_same(affinity_of(0), cpus_from(first_cpu, 1)));
    stki_numa_place(&numa, pthread_self(), 1);
    assert_true(are_same(affinity_of(0), both_cpus()));
}

static void test_workers_stay_within_the_affinity(void **state)
{
    (void)state;
    use_two_nodes();
    run_on(cpus_from(second_cpu, 1));
    assert_nothing_placed(ON_CUDA(.threads = 2), "no CPU");
    put_cpus(0, second_cpu, 1);
    stk_iter *iter = run(ON_CUDA(.threads = 3), 0, 3, "memory");
    assert_true(count_threads("stoker-worker", cpus_from(second_cpu, 1)) >= 3);
    stk_iter_close(iter);
}

static void test_a_node_that_is_not_known(void **state)
{
    (void)state;
    use_two_nodes();
    static const char *const answers[] = {"-1\n", "", "none\n", "1024\n", "99999999999999999999"};
    for (size_t index = 0; index < COUNT(answers); index++) {
        put_gpu(0, answers[index]);
        assert_nothing_placed(ON_CUDA(.threads = 2), "does not say");
    }
    sim_set_machine(CUDART_VERSION, 3);
    assert_nothing_placed(ON_CUDA(.threads = 2, .device_index = 2), "does not say");
}

static void test_turning_it_off(void **state)
{
    (void)state;
    use_two_nodes();
    assert_nothing_placed(STK_OPTS(stk_iter_opts, .threads = 2), NULL);
    assert_nothing_placed(ON_CUDA(.threads = 2, .flags = STK_ITER_NO_NUMA), "turned off");
    setenv("STOKER_NUMA", "off", 1);
    assert_nothing_placed(ON_CUDA(.threads = 2), "turned off");
    setenv("STOKER_NUMA", "0", 1);
    stk_dataset *dataset = stamped(1);
    stk_iter *iter = stk_iter_open(dataset, ON_CUDA(.threads = 1));
    assert_error(stk_iter_error(iter), STK_E_INVALID, "STOKER_NUMA must be on or off");
    stk_iter_close(iter);
    stk_ds_release(dataset);
}

static void test_the_memory_policy_is_the_nodes_unless_the_user_has_one(void **state)
{
    (void)state;
    use_two_nodes();
    const unsigned long node_0 = 1;
    if (syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &node_0, LONG_BIT + 1UL) != 0) {
        skip();
    }
    stk_iter_close(run(ON_CUDA(.threads = 1), 0, 1, "process's own"));
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
    stk_iter_close(run(ON_CUDA(.threads = 1, .device_index = 1), ABSENT_NODE, 1, "cannot be set"));
    assert_int_equal(allocations_on_node_0, 0);

    allocations = 0;
    stk_iter_close(run(ON_CUDA(.threads = 3), 0, 1, "there too"));
    stk_iter_close(run(ON_CUDA(.threads = STK_THREADS_INLINE), 0, 0, "there too"));
    stk_iter_close(
        run(STK_OPTS(stk_iter_opts, .device = STK_DEVICE_PINNED, .threads = 1), 0, 1, "there too"));
    assert_true(allocations >= 3);
    assert_int_equal(allocations_on_node_0, allocations);
}

#define NUMA_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        NUMA_TEST(test_the_share_of_each_gpu_on_a_large_host),
        NUMA_TEST(test_workers_fill_the_node_and_the_rest_are_free),
        NUMA_TEST(test_a_later_worker_does_not_inherit_the_node),
        NUMA_TEST(test_workers_stay_within_the_affinity),
        NUMA_TEST(test_a_node_that_is_not_known),
        NUMA_TEST(test_turning_it_off),
        NUMA_TEST(test_the_memory_policy_is_the_nodes_unless_the_user_has_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
