/* Sets of shards, and the cache of their indexes. */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pipeline/sources/shards/shards.h"
#include "tests/records/fixtures.h"

/* Writes folder/N.tar, with samples whose labels count up through all shards, and returns the
 * pattern of their paths. The last of `sizes` stands for all further shards. */
static const char *write_shards(const char *folder, int count, const int64_t *sizes, int size_count)
{
    char text[64];
    for (int shard = 0, label = 0; shard < count; shard++) {
        blob tar = {0};
        for (int64_t key = 0; key < sizes[shard < size_count ? shard : size_count - 1]; key++) {
            snprintf(text, sizeof text, "%d.jpg=A %d.cls=%d", (int)key, (int)key, label++);
            tar_files(&tar, text);
        }
        append(&tar, NULL, 1024);
        snprintf(text, sizeof text, "%s/%d.tar", folder, shard);
        save(&tar, text);
    }
    return temporary_path("%s/{0..%d}.tar", folder, count - 1);
}

/* Whether it has `count` samples whose labels count up. It may run in a child process. */
static bool counts_up(stk_dataset *dataset, int64_t count)
{
    dataset = stk_ds_batch(dataset, count + 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = 3));
    stk_batch *batch;
    bool is_right = stk_iter_next(iter, &batch) == STK_OK && stk_batch_rows(batch) == count;
    for (int64_t row = 0; is_right && row < count; row++) {
        is_right = ((const int64_t *)stk_batch_field(batch, "label")->data)[row] == row;
    }
    stk_batch_release(batch);
    stk_iter_close(iter);
    stk_ds_release(dataset);
    return is_right;
}

static void ranks_get_equal_steps_whatever_the_shards(void **state)
{
    (void)state;
    const struct {
        int64_t sizes[3];
        int shards;
        int ranks;
        int samples;
    } cases[] = {{{7}, 1, 2, 7}, {{5, 3, 1}, 3, 4, 9}, {{3}, 1, 4, 3}, {{2, 0, 3}, 3, 2, 5}};
    for (size_t index = 0; index < COUNT(cases); index++) {
        const char *pattern = write_shards("ranks", cases[index].shards, cases[index].sizes, 3);
        int ranks = cases[index].ranks;
        int64_t seen = 0;
        for (int rank = 0; rank < ranks; rank++) {
            stk_dataset *dataset = stk_ds_shuffle(stk_from_path(pattern, NULL), NULL);
            dataset = stk_ds_shard(dataset, rank, ranks, STK_TAIL_PAD, NULL);
            stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_PAD, NULL), NULL);
            int steps = 0;
            for (stk_batch *batch; (batch = next_batch(iter)); steps++) {
                seen += stk_batch_valid_rows(batch) << *(const int64_t *)batch_data(batch, "label");
                stk_batch_release(batch);
            }
            assert_int_equal(steps, (cases[index].samples + ranks - 1) / ranks);
            stk_iter_close(iter);
        }
        assert_int_equal(seen, (1 << cases[index].samples) - 1);
    }
}

static void many_shards_need_few_descriptors(void **state)
{
    (void)state;
    const char *pattern = write_shards("many", 2000, SHAPE(1), 1);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max}), 0);
    stk_dataset *others[5];
    for (size_t index = 0; index < COUNT(others); index++) {
        others[index] = stk_from_path(temporary_path("many/{0..99}.tar"), NULL);
    }
    assert_true(counts_up(stk_from_path(pattern, NULL), 2000));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);

    /* A shard that is opened anew must still be the one that was indexed. */
    save(tar_of("0.jpg=B 0.cls=1 1.jpg=C 1.cls=2"), "many/99.tar");
    stk_iter *iter = open_iter(stk_ds_batch(stk_ds_ref(others[0]), 100, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    assert_error(stk_iter_error(iter), STK_E_IO, "99.tar has changed");
    stk_iter_close(iter);
    for (size_t index = 0; index < COUNT(others); index++) {
        stk_ds_release(others[index]);
    }
}

static void the_index_is_small(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(write_shards("small", 1, SHAPE(5000), 1), NULL);
    const stki_shards *shards = stki_ds_first_source(dataset)->stage.state;
    const stki_shard_index *index = &shards->items[0].index;
    assert_in_range(index->capacity * sizeof *index->entries + index->text_capacity, 1,
                    5000 * (40 + sizeof "4999.jpg"));
    assert_true(counts_up(dataset, 5000));
}

static void saved_state_knows_its_shards(void **state)
{
    (void)state;
    const char *files[] = {"a.jpg=A a.cls=1", "a.jpg=A a.cls=1", "a.jpg=B a.cls=1"};
    for (int gzip = 0; gzip < 2; gzip++) {
        uint64_t hashes[3];
        for (int index = 0; index < 3; index++) {
            blob *tar = tar_of(files[index]);
            stk_dataset *dataset =
                stk_from_path(save(gzip ? gzipped(tar) : tar, index ? "copy" : "original"), NULL);
            const stki_source *source = stki_ds_first_source(dataset);
            hashes[index] = source->fingerprint(source->stage.state);
            stk_ds_release(dataset);
        }
        assert_true(hashes[0] == hashes[1] && hashes[0] != hashes[2]);
    }
}

/* The one file that the cache holds. */
static const char *cached_file(const char *cache)
{
    glob_t found;
    REQUIRE(glob(temporary_path("%s/*", cache), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    const char *path = temporary_path("%s%s", cache, strrchr(found.gl_pathv[0], '/'));
    globfree(&found);
    return path;
}

static ino_t inode_of(const char *path)
{
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_ino;
}

static void a_cached_index_is_used_unless_damaged(void **state)
{
    (void)state;
    blob *tar = tar_of("a.jpg=A a.cls=0 b.jpg=B b.cls=1 c.jpg=C");
    const char *path = save(tar, "cached.tar");
    char cache[STKI_TEXT_SIZE];
    snprintf(cache, sizeof cache, "%s/new/folder", temporary_path("cache"));
    assert_samples(OPEN(path, .index_cache = cache), "A=0 B=1 ! ");
    const char *cached = cached_file("cache/new/folder");
    ino_t inode = inode_of(cached);
    assert_samples(OPEN(path, .index_cache = cache), "A=0 B=1 ! ");
    assert_int_equal(inode_of(cached), inode);

    size_t size;
    uint8_t *sound = read_file(cached, &size);
    for (size_t at = 0; at < 2 * size; at += 3) {
        sound[at % size] ^= at < size;
        write_file(cached, sound, at < size ? size : at - size);
        sound[at % size] ^= at < size;
        assert_samples(OPEN(path, .index_cache = cache), "A=0 B=1 ! ");
        size_t new_size;
        void *rewritten = read_file(cached, &new_size);
        assert_int_equal(new_size, size);
        assert_memory_equal(rewritten, sound, size);
        free(rewritten);
    }
    free(sound);
    assert_samples(OPEN(path, .index_cache = cache, .label_key = "none"), "A B C ");
}

/* The change lies far from both ends, and keeps the size and the time of modification. */
static void a_stale_index_is_not_used(void **state)
{
    (void)state;
    const char *cache = temporary_path("stale");
    for (int label = 0; label < 3; label++) {
        blob file = {0};
        blob features = {0};
        bytes_feature(&features, "data", NULL, 10000);
        integer_feature(&features, "label", label);
        tfrecord_example(&file, &features);
        bytes_feature(&features, "data", NULL, 10000);
        integer_feature(&features, "label", 9);
        tfrecord_example(&file, &features);
        const char *path = save(&file, "stale.tfrecord");
        const struct timespec times[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
        assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
        char expected[32];
        snprintf(expected, sizeof expected, "=%d =9 ", label);
        assert_samples(OPEN(path, .index_cache = cache), expected);
    }
    cached_file("stale");
}

static void an_unwritable_cache_is_a_note(void **state)
{
    (void)state;
    const char *pattern = write_shards("noted", 3, SHAPE(2), 1);
    stk_dataset *dataset = OPEN(pattern, .index_cache = write_text(temporary_path("a-file"), ""));
    assert_true(has_note(dataset, "not cached"));
    assert_true(counts_up(dataset, 6));
}

/* With a `size_limit`, the child is killed in the middle of writing the first larger index. */
static pid_t open_in_child(const char *pattern, const char *cache, int64_t count, rlim_t size_limit)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        if (size_limit > 0) {
            sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = _exit}, NULL);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_limit, size_limit});
            /* Helper threads block the signal, so there must be none. */
            cpu_set_t one_core = {0};
            CPU_SET(sched_getcpu(), &one_core);
            sched_setaffinity(0, sizeof one_core, &one_core);
        }
        _exit(!counts_up(OPEN(pattern, .index_cache = cache), count));
    }
    return child;
}

static int exit_status(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void killed_then_rerun_then_four_at_once(void **state)
{
    (void)state;
    const char *pattern = write_shards("killed", 8, SHAPE(2, 2, 100), 3);
    const char *caches[] = {temporary_path("rerun"), temporary_path("together")};
    for (size_t index = 0; index < COUNT(caches); index++) {
        assert_int_equal(exit_status(open_in_child(pattern, caches[index], 604, 1000)), SIGXFSZ);
    }
    assert_int_equal(exit_status(open_in_child(pattern, caches[0], 604, 0)), 0);
    for (size_t index = 0; index < COUNT(caches); index++) {
        pid_t children[4];
        for (size_t child = 0; child < COUNT(children); child++) {
            children[child] = open_in_child(pattern, caches[index], 604, 0);
        }
        for (size_t child = 0; child < COUNT(children); child++) {
            assert_int_equal(exit_status(children[child]), 0);
        }
    }
    glob_t found;
    assert_int_equal(glob(temporary_path("killed/*"), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 8);
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_get_equal_steps_whatever_the_shards),
        cmocka_unit_test(many_shards_need_few_descriptors),
        cmocka_unit_test(the_index_is_small),
        cmocka_unit_test(saved_state_knows_its_shards),
        cmocka_unit_test(a_cached_index_is_used_unless_damaged),
        cmocka_unit_test(a_stale_index_is_not_used),
        cmocka_unit_test(an_unwritable_cache_is_a_note),
        cmocka_unit_test(killed_then_rerun_then_four_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
