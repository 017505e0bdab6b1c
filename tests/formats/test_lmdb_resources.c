/* What reading an LMDB needs from the system: rights, address space, descriptors and pages. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/formats/databases.h"

enum {
    NOBODY = 65534
};

/* ---- Permissions, limits and processes ---- */

static void test_read_only_for_another_user(void **state)
{
    (void)state;
    const char *bare = write_database("shelf/bare", 4, make_raw);
    write_with(temporary_path("shelf/locked/"), 0, 1 << 20, 4, make_raw);
    write_with(temporary_path("shelf/single.db"), MDB_NOSUBDIR | MDB_NOLOCK, 1 << 20, 4, make_raw);
    const char *const *modes = NAMES("", "bare", "bare/data.mdb", "locked", "locked/data.mdb",
                                     "locked/lock.mdb", "single.db");
    assert_true(reads(bare, 4) && reads(temporary_path("shelf/single.db"), 4));
    assert_int_not_equal(access(temporary_path("shelf/bare/lock.mdb"), F_OK), 0);
    assert_int_not_equal(access(temporary_path("shelf/single.db-lock"), F_OK), 0);
    for (const char *const *name = modes; *name; name++) {
        REQUIRE(chmod(temporary_path("shelf/%s", *name), 0555) == 0);
    }
    const char *shelf = temporary_path("shelf");
    pid_t child = fork();
    if (child == 0) {
        bool is_ready = chdir(shelf) == 0 && (getuid() != 0 || setuid(NOBODY) == 0);
        _exit(!(is_ready && reads("bare", 4) && reads("locked", 4) && reads("single.db", 4) &&
                reads("locked/data.mdb", 4)));
    }
    assert_child_succeeds(child);
    for (const char *const *name = modes; *name; name++) {
        REQUIRE(chmod(temporary_path("shelf/%s", *name), 0755) == 0);
    }
}

static const char *with_map_size(const char *name, uint64_t map_size)
{
    const off_t field = 32;
    const char *folder = write_database(name, 300, make_raw);
    int descriptor = open(temporary_path("%s/data.mdb", name), O_WRONLY);
    REQUIRE(pwrite(descriptor, &map_size, sizeof map_size, field) > 0);
    REQUIRE(pwrite(descriptor, &map_size, sizeof map_size, getpagesize() + field) > 0);
    close(descriptor);
    return folder;
}

static void test_any_map_size(void **state)
{
    (void)state;
    assert_reads_in_little_address_space(with_map_size("terabyte", UINT64_C(1) << 40), 300);
    assert_true(reads(with_map_size("tiny", 8192), 300));
}

/* MDB_WRITEMAP makes the file as long as the map. */
static void test_sparse_terabyte(void **state)
{
    (void)state;
    const char *folder = with_map_size("writemap", UINT64_C(1) << 40);
    REQUIRE(truncate(temporary_path("writemap/data.mdb"), (off_t)1 << 40) == 0);
    assert_reads_in_little_address_space(folder, 300);
}

static void test_many_readers(void **state)
{
    (void)state;
    const char *path = write_database("busy", 250, make_raw);
    stk_dataset *dataset = stk_from_path(path, NULL);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    for (int opening = 0; opening < 500; opening++) {
        stk_dataset *again = stk_from_path(path, NULL);
        assert_int_equal(stk_ds_length(again), 250);
        stk_ds_release(again);
    }
    assert_int_equal(fcntl(lowest_free, F_GETFD), -1);
    pid_t child = fork();
    if (child == 0) {
        _exit(!(reads(path, 250) && count_samples(dataset, STK_THREADS_INLINE) == 250));
    }
    assert_child_succeeds(child);

    stk_iter *other =
        open_iter(stk_ds_batch(stk_from_path(path, NULL), 1, STK_TAIL_KEEP, NULL), NULL);
    assert_int_equal(count_samples(dataset, 200), 250);
    int count = 0;
    for (stk_batch *batch; (batch = next_batch(other)); count++) {
        stk_batch_release(batch);
    }
    assert_int_equal(count, 250);
    stk_iter_close(other);
}

/* ---- Cold files ---- */

static size_t cached_bytes(const char *path)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    REQUIRE(descriptor >= 0 && fstat(descriptor, &status) == 0);
    size_t size = (size_t)status.st_size;
    size_t page = (size_t)getpagesize();
    void *map = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    unsigned char *is_cached = malloc(size / page);
    REQUIRE(map != MAP_FAILED && is_cached && mincore(map, size, is_cached) == 0);
    size_t total = 0;
    for (size_t index = 0; index < size / page; index++) {
        total += (is_cached[index] & 1) * page;
    }
    free(is_cached);
    munmap(map, size);
    close(descriptor);
    return total;
}

static void evict(const char *path)
{
    int descriptor = open(path, O_RDONLY);
    REQUIRE(descriptor >= 0 && fsync(descriptor) == 0);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
    if (cached_bytes(path) > 0) {
        print_message("# this file system keeps its files in memory\n");
        skip();
    }
}

static long major_faults(void)
{
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_majflt;
}

static void make_large(message *datum, size_t record)
{
    put_pixels(datum, record, 1, LARGEST_VALUE / 256, 256);
}

static void make_small(message *datum, size_t record)
{
    put_pixels(datum, record, 3, 32, 32);
}

static void test_cold_shuffle_reads_what_it_delivers(void **state)
{
    (void)state;
    if (is_emulated()) {
        skip();
    }
    const size_t taken = 8;
    const char *folder = write_database("cold", 64, make_large);
    const char *path = temporary_path("cold/data.mdb");
    evict(path);
    stk_dataset *dataset = stk_ds_shuffle(stk_from_path(folder, NULL), NULL);
    size_t opening = cached_bytes(path);
    assert_in_range(opening, 1, 8 * LARGEST_VALUE);
    long faults = major_faults();
    assert_int_equal(count_samples(stk_ds_take(dataset, taken), STK_THREADS_INLINE), taken);
    assert_in_range(major_faults() - faults, 0, taken * LARGEST_VALUE / getpagesize() / 4);
    assert_in_range(cached_bytes(path) - opening, 1, (taken + 1) * LARGEST_VALUE);
}

static void test_cold_scan_reads_ahead(void **state)
{
    (void)state;
    const size_t count = 1000;
    const char *folder = write_database("scan", count, make_small);
    evict(temporary_path("scan/data.mdb"));
    stk_dataset *dataset = stk_from_path(folder, NULL);
    long faults = major_faults();
    assert_int_equal(count_samples(dataset, STK_THREADS_INLINE), count);
    assert_in_range(major_faults() - faults, 0, count / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_read_only_for_another_user),
        cmocka_unit_test(test_any_map_size),
        cmocka_unit_test(test_sparse_terabyte),
        cmocka_unit_test(test_many_readers),
        cmocka_unit_test(test_cold_shuffle_reads_what_it_delivers),
        cmocka_unit_test(test_cold_scan_reads_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
