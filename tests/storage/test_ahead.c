/* Reads that take 100 ms and hold no worker. It runs on the virtual clock, so the figures are exact
 * on any machine. */
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "tests/pipeline/virtual_time.h"
#include "tests/storage/data_sets.h"
#include "tests/storage/far.h"

#define ON(...) STK_OPTS(stk_iter_opts, __VA_ARGS__)

enum {
    LATENCY_MS = 100,
    SAMPLES = 60,
    /* An array is read by the row only if it is large. */
    ROWS = 600,
    BATCH = 10,
    WARM_BATCHES = 60,
    TIMED_BATCHES = 50,
    CHAINS = 60
};

/* Opening is quick, and is not counted. */
static stk_dataset *open_far(const char *path)
{
    far_reset(0);
    stk_dataset *samples = stk_from_path(far_path(path), NULL);
    far_reset(LATENCY_MS);
    return samples;
}

static stk_status work(stk_call *call, void *nanoseconds)
{
    virtual_compute(*(const int64_t *)nanoseconds);
    uint8_t *done = stk_call_output(call, 0, NULL);
    if (done) {
        *done = 1;
    }
    return done ? STK_OK : STK_E_NOMEM;
}

/* Endless. Its rows have one size, so only `drops` makes its samples need preparing. */
static stk_dataset *worked_on(stk_dataset *samples, int64_t work_ns, bool drops)
{
    static int64_t cost_ns;
    cost_ns = work_ns;
    const stk_field done = {sizeof done, .name = "done", .dtype = STK_U8};
    samples = drops ? stk_ds_on_bad_sample(samples, STK_BAD_SKIP, NULL) : samples;
    samples = stk_ds_map(samples, NAMES("label"), FIELDS(&done), work, &cost_ns,
                         STK_OPTS(stk_fn_opts, .name = "work"));
    return stk_ds_repeat(shuffled(stk_ds_select(samples, NAMES("done")), BATCH), STK_FOREVER);
}

/* Of the time after a warm-up. They last until the next call. */
static const stk_stats *measure(stk_dataset *batches, const stk_iter_opts *opts)
{
    static stk_stats *stats;
    stk_iter *iter = open_iter(batches, opts);
    digest_batches(iter, WARM_BATCHES, 0);
    stk_iter_reset_stats(iter);
    digest_batches(iter, TIMED_BATCHES, 0);
    stk_stats_free(stats);
    stats = stk_iter_stats(iter);
    stk_iter_close(iter);
    assert_int_equal(far.waited_for, 0);
    return stats;
}

static double rate_of(const stk_stats *stats)
{
    return (double)stats->samples / stats->seconds;
}

/* With a read in each worker, two would give 20 samples a second. */
static void two_workers_stay_busy(void **state)
{
    (void)state;
    const char *paths[] = {make_folder(SAMPLES),   make_list(SAMPLES),  make_tar(SAMPLES),
                           make_tfrecord(SAMPLES), make_jsonl(SAMPLES), make_array(ROWS)};
    for (size_t index = 0; index < 2 * COUNT(paths); index++) {
        const stk_stats *stats = measure(worked_on(open_far(paths[index / 2]), 2 * MS, index % 2),
                                         ON(.threads = 2, .cpu_budget = 2));
        assert_float_equal(rate_of(stats), 1000, 20);
        assert_true(far.most_in_flight >= 100);
        assert_string_equal(stats->bottleneck, "work");
        assert_true(stats->blocked_share < 0.02);
    }
}

static void slow_storage_is_called_slow(void **state)
{
    (void)state;
    const char *path = make_tar(SAMPLES);
    const int64_t work_ns = MS / 10;
    stk_iter *iter =
        open_iter(worked_on(open_far(path), work_ns, false), ON(.threads = 2, .cpu_budget = 2));
    digest_batches(iter, 2 * WARM_BATCHES, 0);
    stk_iter_reset_stats(iter);
    digest_batches(iter, 4 * TIMED_BATCHES, 0);
    stk_stats *stats = stk_iter_stats(iter);
    stk_iter_close(iter);
    assert_int_equal(far.most_in_flight, 512);
    assert_string_equal(stats->bottleneck, "read");
    assert_non_null(strstr(stats->verdict, "Reading from storage is the limit"));
    assert_non_null(strstr(stats->advice, "faster or nearer storage"));
    assert_float_equal(stats->loader_rate, rate_of(stats), rate_of(stats) / 10);
    assert_true(stats->storage_bytes >= stats->samples * SAMPLE_BYTES * 3 / 4);
    double promised = rate_of(stats) * stats->predicted_gain;
    stk_stats_free(stats);

    const stk_stats *near = measure(worked_on(stk_from_path(path, NULL), work_ns, false),
                                    ON(.threads = 2, .cpu_budget = 2));
    assert_float_equal(rate_of(near), promised, promised / 10);
}

static void reads_stay_within_the_memory_limit(void **state)
{
    (void)state;
    const char *path = make_folder(SAMPLES);
    const int64_t limit = 160 * SAMPLE_BYTES;
    const stk_stats *stats =
        measure(worked_on(open_far(path), MS / 10, false), ON(.threads = 2, .memory_limit = limit));
    assert_in_range(far.most_in_flight * SAMPLE_BYTES, limit / 16, limit / 4);
    assert_true(stats->buffer_bytes <= limit);
    assert_non_null(strstr(stats->advice, "Double the memory limit"));
    double promised = rate_of(stats) * stats->predicted_gain;
    stats = measure(worked_on(open_far(path), MS / 10, false),
                    ON(.threads = 2, .memory_limit = 2 * limit));
    assert_float_equal(rate_of(stats), promised, promised / 5);
}

static stk_status take_last_byte(stk_call *call, void *user)
{
    (void)user;
    virtual_compute(MS);
    const stk_tensor *content = stk_call_input(call, 0);
    uint8_t *last = stk_call_output(call, 0, NULL);
    if (last) {
        *last = ((const uint8_t *)content->data)[content->bytes - 1];
    }
    return last ? STK_OK : STK_E_NOMEM;
}

/* Their sizes are known only when the answers come, and by then many are on their way. */
static void records_that_turn_out_large_are_not_held(void **state)
{
    (void)state;
    static uint8_t content[50 * 1000];
    const int64_t limit = 16 * sizeof content;
    for (int number = 0; number < SAMPLES; number++) {
        memset(content, number, sizeof content);
        write_file(temporary_path("uneven/%02d.jpg", number), content,
                   number < SAMPLES / 2 ? 1 : sizeof content);
    }
    const stk_field last = {sizeof last, .name = "image", .dtype = STK_U8};
    stk_dataset *samples = stk_ds_map(open_far(temporary_path("uneven")), NAMES("image"),
                                      FIELDS(&last), take_last_byte, NULL, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(samples, 1, STK_TAIL_KEEP, NULL),
                               ON(.threads = 2, .memory_limit = limit));
    for (int number = 0; number < SAMPLES; number++) {
        stk_batch *batch = next_batch(iter);
        assert_int_equal(*(uint8_t *)batch_data(batch, "image"), number);
        stk_batch_release(batch);
        stk_stats *stats = stk_iter_stats(iter);
        assert_true(stats->buffer_bytes <= limit);
        stk_stats_free(stats);
    }
    stk_iter_close(iter);
    assert_true(far.waited_for > 0);
}

static stk_status keep_most(stk_call *call, void *user, int32_t *keep)
{
    (void)user;
    *keep = stk_call_record(call) % 5 != 0;
    return STK_OK;
}

/* The ways in which the positions that are read can differ from 0, 1, 2 and so on. */
static stk_dataset *random_chain(stk_dataset *samples, const char *near, uint64_t seed)
{
    stki_random random = {seed};
#define BELOW(limit) stki_random_below(&random, (limit))
    samples = BELOW(4) ? samples : stk_ds_concat(stk_from_path(near, NULL), samples);
    samples = BELOW(4) ? samples : stk_ds_cache(samples, 20 * SAMPLE_BYTES, NULL);
    samples = BELOW(2) ? samples : stk_ds_select(samples, NAMES("label"));
    samples = stk_ds_shuffle(samples, NULL);
    bool is_endless = BELOW(4) == 0;
    samples = is_endless ? stk_ds_repeat(samples, STK_FOREVER) : samples;
    samples = BELOW(2) ? samples : stk_ds_shard(samples, 6, 7, STK_TAIL_PAD, NULL);
    samples = BELOW(2) ? samples : stk_ds_filter(samples, NAMES("label"), keep_most, NULL, NULL);
    samples = BELOW(3) ? samples : stk_ds_skip(samples, 1);
    samples = BELOW(3) && !is_endless ? samples : stk_ds_take(samples, 5 + BELOW(20));
    int32_t tail = STK_TAIL_KEEP + (int32_t)BELOW(3);
    stk_dataset *batches = stk_ds_repeat(stk_ds_batch(samples, 1 + BELOW(4), tail, NULL), 3);
    return BELOW(3) ? batches : stk_ds_take(batches, 4);
}

static void any_chain_gives_the_same_bytes_and_resumes(void **state)
{
    (void)state;
    const char *path = make_folder(SAMPLES);
    const int32_t threads[] = {STK_THREADS_INLINE, 1, 2, 7, 0};
    for (uint64_t seed = 0; seed < CHAINS; seed++) {
        uint64_t expected = digest_of(random_chain(stk_from_path(path, NULL), path, seed), NULL);
        stk_iter_opts opts = {sizeof opts, .threads = threads[seed % COUNT(threads)]};
        stk_dataset *chain = random_chain(open_far(path), path, seed);
        stk_iter *first = open_iter(stk_ds_ref(chain), &opts);
        uint64_t digest = digest_batches(first, (int64_t)seed % 9, 0);
        assert_int_equal(stk_iter_save(first, &opts.state, &opts.state_size), STK_OK);
        opts.threads = 3;
        stk_iter *resumed = open_iter(chain, &opts);
        assert_int_equal(digest_batches(first, INT64_MAX, digest), expected);
        assert_int_equal(digest_batches(resumed, INT64_MAX, digest), expected);
        stk_iter_close(resumed);
        stk_iter_close(first);
        assert_int_equal(far.waited_for, 0);
    }
}

static void each_record_is_fetched_once_unless_it_is_cached(void **state)
{
    (void)state;
    const char *path = make_folder(SAMPLES);
    digest_of(stk_ds_repeat(shuffled(open_far(path), BATCH), 2), NULL);
    assert_int_equal(far.requests, 2 * SAMPLES);
    stk_dataset *cached = shuffled(stk_ds_cache(open_far(path), 1 << 20, NULL), BATCH);
    digest_of(stk_ds_ref(cached), NULL);
    digest_of(cached, NULL);
    assert_int_equal(far.requests, SAMPLES);
}

static void a_failure_comes_at_its_own_sample(void **state)
{
    (void)state;
    const char *path = make_list(SAMPLES);
    const int64_t failing = 43;
    stk_dataset *batches = stk_ds_batch(open_far(path), BATCH, STK_TAIL_KEEP, NULL);
    far.failing = "043.jpg";
    stk_iter_opts opts = {sizeof opts, .threads = 2};
    stk_iter *iter = open_iter(stk_ds_ref(batches), &opts);
    uint64_t digest = digest_batches(iter, failing / BATCH, 0);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    assert_error(stk_iter_error(iter), STK_E_IO, "043.jpg: Connection reset");
    assert_int_equal(stk_iter_error(iter)->record, failing);

    far.failing = NULL;
    assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
    stk_iter *resumed = open_iter(batches, &opts);
    assert_int_equal(
        digest_batches(resumed, INT64_MAX, digest),
        digest_of(stk_ds_batch(stk_from_path(path, NULL), BATCH, STK_TAIL_KEEP, NULL), NULL));
    stk_iter_close(resumed);
    stk_iter_close(iter);
}

static void a_replacement_is_fetched_when_it_is_drawn(void **state)
{
    (void)state;
    const char *path = make_list(SAMPLES - 1);
    /* The last, since a replacement that comes later in the same task has been fetched already. */
    REQUIRE(unlink(temporary_path("folder%d/1/%03d.jpg", SAMPLES - 1, SAMPLES - 2)) == 0);
    uint64_t digests[2];
    for (int is_far = 0; is_far < 2; is_far++) {
        stk_dataset *samples = is_far ? open_far(path) : stk_from_path(path, NULL);
        samples = stk_ds_on_bad_sample(samples, STK_BAD_REPLACE, NULL);
        digests[is_far] = digest_of(stk_ds_batch(samples, BATCH, STK_TAIL_KEEP, NULL), NULL);
    }
    assert_int_equal(digests[0], digests[1]);
    assert_int_equal(far.waited_for, 1);
}

static void closing_ends_reads_that_hang(void **state)
{
    (void)state;
    blob file = {0};
    file.data = read_file(make_tfrecord(SAMPLES), &file.size);
    const char *paths[] = {make_folder(SAMPLES), save(gzipped(&file), "stream")};
    for (size_t index = 0; index < COUNT(paths); index++) {
        stk_dataset *batches = stk_ds_batch(open_far(paths[index]), 1, STK_TAIL_KEEP, NULL);
        far.latency_ms = 1000 * LATENCY_MS;
        stk_iter *iter = open_iter(batches, ON(.threads = 2));
        assert_int_equal(stk_iter_wait(iter, 500 * MS), STK_TIMEOUT);
        assert_error(stk_iter_error(iter), STK_TIMEOUT, index ? "still busy" : "000.jpg");
        assert_true(far.in_flight > 0);
        int64_t before_ns = stki_now_ns();
        stk_iter_close(iter);
        assert_true(stki_now_ns() - before_ns <= 20 * MS);
        assert_int_equal(far.in_flight, 0);
    }
}

int main(void)
{
    far.sleep = virtual_sleep;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_workers_stay_busy),
        cmocka_unit_test(slow_storage_is_called_slow),
        cmocka_unit_test(reads_stay_within_the_memory_limit),
        cmocka_unit_test(records_that_turn_out_large_are_not_held),
        cmocka_unit_test(any_chain_gives_the_same_bytes_and_resumes),
        cmocka_unit_test(each_record_is_fetched_once_unless_it_is_cached),
        cmocka_unit_test(a_failure_comes_at_its_own_sample),
        cmocka_unit_test(a_replacement_is_fetched_when_it_is_drawn),
        cmocka_unit_test(closing_ends_reads_that_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
