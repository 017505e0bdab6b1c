/* The iterator's life: holding batches, bad samples, waiting, cancelling, closing and forking. */
#include <dirent.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/pipeline/fixtures.h"

#define FOREVER_NS INT64_MAX
enum {
    SHORT_NS = 5 * 1000 * 1000
};

static stk_dataset *endless(int64_t batch_size)
{
    return batched(stk_ds_repeat(range(1000), STK_FOREVER), batch_size, STK_TAIL_DROP);
}

static void held_batches_stay_intact_and_one_more_is_busy(void **unused)
{
    (void)unused;
    stk_iter *iter =
        open_iter(stk_ds_prefetch(endless(10), 1), STK_OPTS(stk_iter_opts, .max_held = 3));
    stk_batch *held[] = {next_batch(iter), next_batch(iter), next_batch(iter)};
    for (int64_t step = 3; step < 3000; step++) {
        stk_batch *extra;
        assert_int_equal(stk_iter_next(iter, &extra), STK_E_BUSY);
        assert_error(stk_iter_error(iter), STK_E_BUSY, "max_held");
        stk_batch_release(held[1]);
        held[1] = next_batch(iter);
        assert_null(stk_iter_error(iter));
        assert_int_equal(*(int64_t *)batch_data(held[1], "index"), step * 10 % 1000);
    }
    stk_batch_release(held[1]);
    stk_iter_close(iter);
    assert_int_equal(((int64_t *)batch_data(held[0], "value"))[9], 1009);
    assert_int_equal(((int64_t *)batch_data(held[2], "value"))[9], 1029);
    stk_batch_release(held[2]);
    stk_batch_release(held[0]);
}

static void a_memory_limit_is_an_error_and_never_a_deadlock(void **unused)
{
    (void)unused;
    stk_dataset *dataset = endless(1024);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .memory_limit = 16383));
    assert_error(stk_iter_error(iter), STK_E_NOMEM, "one batch needs 16384 bytes");
    stk_iter_close(iter);
    iter = open_iter(dataset, STK_OPTS(stk_iter_opts, .memory_limit = 16384));
    for (int step = 0; step < 20; step++) {
        stk_batch *batch = next_batch(iter);
        stk_batch *extra;
        assert_int_equal(stk_iter_next(iter, &extra), STK_E_BUSY);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

static bool is_planted(int64_t record)
{
    return record == 37 || record == 38 || record == 90;
}

static void add_record(const stk_error *error, void *sum)
{
    *(int64_t *)sum += error->record;
}

static void bad_samples_fail_by_name_or_are_replaced(void **unused)
{
    (void)unused;
    numbers source = {100, .is_bad = is_planted};
    stk_iter *iter = open_iter(batched(from_numbers(&source), 10, STK_TAIL_KEEP),
                               STK_OPTS(stk_iter_opts, .threads = 8));
    delivered rows = {0};
    assert_int_equal(read_batches(iter, 100, &rows), STK_E_DATA);
    assert_int_equal(read_batches(iter, 100, &rows), STK_E_DATA);
    assert_int_equal(rows.count, 30);
    assert_error(stk_iter_error(iter), STK_E_DATA, "record 37: read: planted");
    stk_iter_close(iter);

    int64_t sum = 0;
    for (int rank = 0; rank < 2; rank++) {
        stk_dataset *dataset = stk_ds_shuffle(
            stk_ds_on_bad_sample(from_numbers(&source), STK_BAD_REPLACE, NULL), NULL);
        const delivered *all = read_all(
            batched(stk_ds_shard(dataset, rank, 2, STK_TAIL_DROP, NULL), 10, STK_TAIL_KEEP),
            STK_OPTS(stk_iter_opts, .on_bad_sample = add_record, .on_bad_sample_user = &sum));
        assert_int_equal(all->count, 50);
        assert_int_equal(all->batches, 5);
    }
    assert_int_equal(sum, 37 + 38 + 90);
}

static bool always(int64_t record)
{
    return record >= 0;
}

static void assert_fails(stk_dataset *dataset, const stk_iter_opts *opts, stk_status status,
                         const char *text)
{
    stk_iter *iter = open_iter(dataset, opts);
    delivered rows = {0};
    assert_int_equal(read_batches(iter, 10, &rows), status);
    assert_error(stk_iter_error(iter), status, text);
    stk_iter_close(iter);
}

static void data_that_gives_nothing_is_an_error_and_not_a_loop(void **unused)
{
    (void)unused;
    numbers source = {100, .is_bad = always};
    stk_dataset *replacing = stk_ds_on_bad_sample(from_numbers(&source), STK_BAD_REPLACE, NULL);
    assert_fails(batched(replacing, 10, STK_TAIL_KEEP), NULL, STK_E_DATA,
                 "64 replacements were bad");
    stk_dataset *skipping = stk_ds_on_bad_sample(from_numbers(&source), STK_BAD_SKIP, NULL);
    assert_fails(batched(stk_ds_repeat(stk_ds_ref(skipping), STK_FOREVER), 10, STK_TAIL_KEEP), NULL,
                 STK_E_DATA, "planted");
    assert_fails(stk_ds_repeat(batched(skipping, 10, STK_TAIL_KEEP), STK_FOREVER), NULL, STK_E_DATA,
                 "planted");
    assert_fails(stk_ds_repeat(batched(range(5), 10, STK_TAIL_DROP), STK_FOREVER), NULL,
                 STK_E_INVALID, "too few samples for a batch");
    numbers few = {.length = 5};
    assert_fails(stk_ds_repeat(batched(stream_of(&few, false), 10, STK_TAIL_DROP), STK_FOREVER),
                 STK_OPTS(stk_iter_opts, .max_consecutive_drops = 50), STK_E_DATA, "no batch");
}

static stk_status fail_to_read(stk_call *call, void *user)
{
    (void)user;
    return stk_call_fail(call, STK_E_IO, "the disk is gone");
}

static void only_bad_data_is_skipped(void **unused)
{
    (void)unused;
    stk_dataset *dataset = stk_ds_map(range(10), NULL, NULL, fail_to_read, NULL, NULL);
    assert_fails(batched(stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL), 2, STK_TAIL_KEEP), NULL,
                 STK_E_IO, "disk");
}

static stk_status stick_on_five(stk_call *call, void *is_stuck)
{
    while (stk_call_record(call) == 5 && !stk_call_cancelled(call)) {
        atomic_store((atomic_bool *)is_stuck, true);
        usleep(1000);
    }
    return STK_OK;
}

static void *cancel(void *iter)
{
    stk_iter_cancel(iter);
    return NULL;
}

static void a_stuck_callback_is_named_and_can_be_cancelled(void **unused)
{
    (void)unused;
    atomic_bool is_stuck = false;
    stk_dataset *dataset = stk_ds_map(range(8), NULL, NULL, stick_on_five, &is_stuck,
                                      STK_OPTS(stk_fn_opts, .name = "fetch"));
    stk_iter *iter =
        open_iter(batched(dataset, 8, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .threads = 1));
    while (!is_stuck) {
        assert_int_equal(stk_iter_wait(iter, SHORT_NS), STK_TIMEOUT);
    }
    assert_int_equal(stk_iter_wait(iter, SHORT_NS), STK_TIMEOUT);
    assert_error(stk_iter_error(iter), STK_TIMEOUT, "record 5: fetch: still busy");

    pthread_t thread;
    stk_batch *batch;
    assert_int_equal(pthread_create(&thread, NULL, cancel, iter), 0);
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_CANCELLED);
    pthread_join(thread, NULL);
    assert_int_equal(stk_iter_wait(iter, FOREVER_NS), STK_E_CANCELLED);
    stk_iter_close(iter);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    REQUIRE(folder);
    int count = 0;
    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

static void closing_in_any_state_leaves_nothing_behind(void **unused)
{
    (void)unused;
    numbers source = {100, .is_bad = is_planted};
    int threads = count_entries("/proc/self/task");
    int descriptors = count_entries("/proc/self/fd");
    for (int round = 0; round < 1000; round++) {
        stk_dataset *dataset = round % 2 ? from_numbers(&source) : stream_of(&source, true);
        stk_iter *iter =
            open_iter(batched(dataset, 4, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .threads = 2));
        static delivered rows;
        rows.count = 0;
        if (round % 3 == 1) {
            assert_int_equal(stk_iter_wait(iter, FOREVER_NS), STK_OK);
        } else if (round % 3 == 2) {
            assert_int_equal(read_batches(iter, 100, &rows), STK_E_DATA);
        }
        stk_iter_close(iter);
    }
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    /* The kernel lists a thread for a moment after it was joined. */
    for (int tries = 0; tries < 5000 && count_entries("/proc/self/task") > threads; tries++) {
        usleep(1000);
    }
    assert_true(count_entries("/proc/self/task") <= threads);
}

/* Waits for the workers and not for a time, so that a slow machine cannot fail it. */
static void prefetch_runs_across_the_ends_of_epochs(void **unused)
{
    (void)unused;
    numbers source = {.length = 12};
    stk_dataset *dataset =
        stk_ds_repeat(batched(stk_ds_shuffle(from_numbers(&source), NULL), 4, STK_TAIL_KEEP), 50);
    stk_iter *iter = open_iter(stk_ds_prefetch(dataset, 2), NULL);
    for (int64_t step = 0; step < 148; step++) {
        stk_batch *batch = next_batch(iter);
        assert_int_equal(stk_batch_epoch(batch), step / 3);
        stk_batch_release(batch);
        while (source.reads < 4 * (step + 3)) {
            usleep(100);
        }
    }
    stk_iter_close(iter);
}

static void *release_batch(void *batch)
{
    stk_batch_release(batch);
    return NULL;
}

static void any_thread_may_release_while_the_iterator_closes(void **unused)
{
    (void)unused;
    for (int round = 0; round < 100; round++) {
        stk_iter *iter = open_iter(endless(1 + round), NULL);
        pthread_t threads[2];
        for (int index = 0; index < 2; index++) {
            assert_int_equal(pthread_create(&threads[index], NULL, release_batch, next_batch(iter)),
                             0);
        }
        stk_iter_close(iter);
        pthread_join(threads[0], NULL);
        pthread_join(threads[1], NULL);
    }
}

static void the_child_of_a_fork_gets_an_error(void **unused)
{
    (void)unused;
    atomic_bool is_stuck = false;
    stk_dataset *dataset = stk_ds_map(range(8), NULL, NULL, stick_on_five, &is_stuck, NULL);
    stk_iter *iter =
        open_iter(batched(dataset, 8, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .threads = 1));
    /* A sanitizer's allocator is not safe in a child that was forked while a worker used it. */
    while (!is_stuck) {
        usleep(100);
    }
    pid_t child = fork();
    if (child == 0) {
        stk_batch *batch;
        bool is_named = stk_iter_next(iter, &batch) == STK_E_UNSUPPORTED &&
                        strstr(stk_iter_error(iter)->message, "fork");
        stk_iter_close(iter);
        execlp(is_named ? "true" : "false", "verdict", (char *)NULL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_batches_stay_intact_and_one_more_is_busy),
        cmocka_unit_test(a_memory_limit_is_an_error_and_never_a_deadlock),
        cmocka_unit_test(bad_samples_fail_by_name_or_are_replaced),
        cmocka_unit_test(data_that_gives_nothing_is_an_error_and_not_a_loop),
        cmocka_unit_test(only_bad_data_is_skipped),
        cmocka_unit_test(a_stuck_callback_is_named_and_can_be_cancelled),
        cmocka_unit_test(closing_in_any_state_leaves_nothing_behind),
        cmocka_unit_test(prefetch_runs_across_the_ends_of_epochs),
        cmocka_unit_test(any_thread_may_release_while_the_iterator_closes),
        cmocka_unit_test(the_child_of_a_fork_gets_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
