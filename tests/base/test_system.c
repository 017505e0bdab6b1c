/* CPU and memory budgets, options from other versions, and atomic files. */
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/budget.h"
#include "lib/base/options.h"
#include "lib/storage/file.h"
#include "tests/support/support.h"

static void mount_version_two(const char *name)
{
    write_text(temporary_path("%s/proc/self/mountinfo", name),
               "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
               "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
}

/* As in a container, whose group is the top of each mount. */
static void mount_version_one(const char *name)
{
    write_text(
        temporary_path("%s/proc/self/mountinfo", name),
        "30 22 0:26 / /sys/fs/cgroup ro - tmpfs tmpfs ro,mode=755\n"
        "31 30 0:27 /box /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /box /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup none rw,cpuacct,cpu\n"
        "33 30 0:29 /box /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
}

static int32_t cores_of_version_two(const char *name, const char *parent, const char *own)
{
    mount_version_two(name);
    write_text(temporary_path("%s/proc/self/cgroup", name), "0::/job/step\n");
    write_text(temporary_path("%s/sys/fs/cgroup/job/cpu.max", name), parent);
    write_text(temporary_path("%s/sys/fs/cgroup/job/step/cpu.max", name), own);
    return stki_cgroup_cores(temporary_path("%s", name));
}

static void cgroup_v2_quotas_are_followed(void **unused)
{
    (void)unused;
    assert_int_equal(cores_of_version_two("a", "max 100000\n", "200000 100000\n"), 2);
    assert_int_equal(cores_of_version_two("b", "max 100000\n", "50000 100000\n"), 1);
    assert_int_equal(cores_of_version_two("c", "max 100000\n", "max 100000\n"), INT32_MAX);
    assert_int_equal(cores_of_version_two("d", "250000 100000\n", "800000 100000\n"), 3);
    assert_int_equal(stki_cgroup_cores(temporary_path("nothing")), INT32_MAX);
}

/* Some kernels list the controllers in another order than the folder's name has them. */
static int32_t cores_of_version_one(const char *name, const char *quota)
{
    mount_version_one(name);
    write_text(temporary_path("%s/proc/self/cgroup", name),
               "5:memory:/box\n4:cpuset:/other\n3:cpuacct,cpu:/box\n");
    write_text(temporary_path("%s/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", name), quota);
    write_text(temporary_path("%s/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", name), "100000\n");
    return stki_cgroup_cores(temporary_path("%s", name));
}

static void cgroup_v1_quotas_are_followed(void **unused)
{
    (void)unused;
    assert_int_equal(cores_of_version_one("e", "200000\n"), 2);
    assert_int_equal(cores_of_version_one("f", "50000\n"), 1);
    assert_int_equal(cores_of_version_one("g", "-1\n"), INT32_MAX);
}

static void cgroup_memory_limits_are_followed(void **unused)
{
    (void)unused;
    mount_version_two("two");
    write_text(temporary_path("two/proc/self/cgroup"), "0::/job/step\n");
    write_text(temporary_path("two/sys/fs/cgroup/job/step/memory.max"), "max\n");
    assert_int_equal(stki_cgroup_memory(temporary_path("two")), INT64_MAX);
    write_text(temporary_path("two/sys/fs/cgroup/job/memory.max"), "8589934592\n");
    assert_int_equal(stki_cgroup_memory(temporary_path("two")), INT64_C(8) << 30);
    write_text(temporary_path("two/sys/fs/cgroup/job/memory.high"), "4294967296\n");
    assert_int_equal(stki_cgroup_memory(temporary_path("two")), INT64_C(4) << 30);

    mount_version_one("one");
    write_text(temporary_path("one/proc/self/cgroup"), "5:memory:/box/inner\n4:cpu,cpuacct:/box\n");
    write_text(temporary_path("one/sys/fs/cgroup/memory/memory.limit_in_bytes"), "1048576\n");
    assert_int_equal(stki_cgroup_memory(temporary_path("one")), 1 << 20);
    write_text(temporary_path("one/sys/fs/cgroup/memory/inner/memory.limit_in_bytes"), "4096\n");
    assert_int_equal(stki_cgroup_memory(temporary_path("one")), 4096);
}

static void affinity_is_followed(void **unused)
{
    (void)unused;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    int32_t quota = stki_cgroup_cores("");
    assert_int_equal(stk_cpu_budget(), CPU_COUNT(&all) < quota ? CPU_COUNT(&all) : quota);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(stk_cpu_budget(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static void options_of_other_versions_load(void **unused)
{
    (void)unused;
    struct {
        size_t struct_size;
        int64_t old;
        int64_t ours;
    } loaded;
    struct {
        size_t struct_size;
        int64_t values[3];
    } given = {sizeof(size_t) + sizeof(int64_t), {5, 6, 0}};
    stki_failure failure;
    assert_int_equal(STKI_LOAD_OPTIONS(&loaded, &given, &failure), STK_OK);
    assert_true(loaded.old == 5 && loaded.ours == 0);
    given.struct_size = sizeof given;
    assert_int_equal(STKI_LOAD_OPTIONS(&loaded, &given, &failure), STK_OK);
    assert_int_equal(loaded.ours, 6);
    given.values[2] = 1;
    assert_int_equal(STKI_LOAD_OPTIONS(&loaded, &given, &failure), STK_E_UNSUPPORTED);
    given.struct_size = 0;
    assert_int_equal(STKI_LOAD_OPTIONS(&loaded, &given, &failure), STK_E_INVALID);
}

static void a_write_that_fails_leaves_the_old_file(void **unused)
{
    (void)unused;
    const char *path = write_text(temporary_path("atomic/file"), "old");
    static const char large[4096];
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, before.rlim_max});
    stki_failure failure;
    stk_status status = stki_write_file(path, large, sizeof large, &failure);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(status, STK_E_IO);

    size_t size;
    char *text = read_file(path, &size);
    assert_string_equal(text, "old");
    free(text);
    int entries = 0;
    DIR *folder = opendir(temporary_path("atomic"));
    REQUIRE(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        entries += entry->d_name[0] != '.';
    }
    closedir(folder);
    assert_int_equal(entries, 1);
}

static void a_write_replaces_no_link_and_no_pipe(void **unused)
{
    (void)unused;
    stki_failure failure;
    const char *target = write_text(temporary_path("linked/target"), "old");
    const char *link = temporary_path("linked/link");
    assert_int_equal(symlink("target", link), 0);
    assert_int_equal(stki_write_file(link, "new", 3, &failure), STK_OK);
    size_t size;
    char *content = read_file(target, &size);
    assert_string_equal(content, "new");
    free(content);

    const char *pipe = temporary_path("linked/pipe");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    assert_int_equal(stki_write_file(pipe, "new", 3, &failure), STK_E_IO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cgroup_v2_quotas_are_followed),
        cmocka_unit_test(cgroup_v1_quotas_are_followed),
        cmocka_unit_test(cgroup_memory_limits_are_followed),
        cmocka_unit_test(affinity_is_followed),
        cmocka_unit_test(options_of_other_versions_load),
        cmocka_unit_test(a_write_that_fails_leaves_the_old_file),
        cmocka_unit_test(a_write_replaces_no_link_and_no_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
