/* The trace of a planted run adds up to what was planted. */
#include <stdlib.h>
#include <string.h>

#include "planted.h"

enum {
    BATCHES = 50,
    THREADS = 2,
    TRACKS = THREADS - STK_TRACK_COUNTERS
};

typedef struct tally {
    int64_t events;
    double track_ends[TRACKS];
    double read, warp, step, wait;
    double fullest_queue;
    double threads;
} tally;

static void add_event(const stk_trace_event *event, void *user)
{
    tally *sums = user;
    sums->events++;
    assert_in_range(event->track - STK_TRACK_COUNTERS, 0, TRACKS - 1);
    double *end = &sums->track_ends[event->track - STK_TRACK_COUNTERS];
    assert_true(event->start >= *end - 1e-9);
    *end = event->start + event->seconds;
    bool is_worker = event->track >= 0;
    bool is_consumer = event->track == STK_TRACK_CONSUMER;
    sums->read += is_worker && strcmp(event->name, "read") == 0 ? event->seconds : 0;
    sums->warp += is_worker && strcmp(event->name, "warp") == 0 ? event->seconds : 0;
    sums->step += is_consumer && strcmp(event->name, "step") == 0 ? event->seconds : 0;
    sums->wait += is_consumer && strcmp(event->name, "wait") == 0 ? event->seconds : 0;
    if (strcmp(event->name, "queue") == 0) {
        sums->fullest_queue = fmax(sums->fullest_queue, event->value);
    } else if (strcmp(event->name, "threads") == 0) {
        sums->threads = event->value;
    }
}

static stk_iter *open_traced(planted *costs, int64_t events)
{
    return open_planted(costs, STK_OPTS(stk_iter_opts, .threads = THREADS, .trace_events = events));
}

static void check_sums(int64_t step_ns, double fullest_queue)
{
    planted costs = {.read_ns = MS, .map_ns = 3 * MS, .prefetch = 3};
    stk_iter *iter = open_traced(&costs, 10000);
    const stk_stats *stats = take_steps(iter, BATCHES, step_ns);
    tally sums = {0};
    stk_iter_read_trace(iter, add_event, &sums);
    stk_iter_close(iter);
    const double one_span = 0.003;
    assert_near(sums.read, stats->stages[0]->busy_seconds, THREADS * one_span);
    assert_near(sums.warp, 3 * sums.read, 3 * THREADS * one_span);
    assert_true(sums.read >= (BATCHES * BATCH - THREADS) * 0.001);
    assert_near(sums.wait, stats->wait_seconds, 1e-6);
    /* A step ends when the next batch is asked for. */
    assert_near(sums.step, (BATCHES - 1) * (double)step_ns * 1e-9, 1e-6);
    assert_near(sums.fullest_queue, fullest_queue, 0);
    assert_near(sums.threads, THREADS, 0);
    assert_int_equal(stats->dropped_trace_events, 0);
}

static void test_spans_and_counters_add_up(void **state)
{
    (void)state;
    check_sums(4 * MS, 1);
    check_sums(50 * MS, 3);
}

static void test_a_full_trace_counts_what_it_drops(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    stk_iter *iter = open_traced(&costs, 20);
    assert_true(take_steps(iter, BATCHES, MS)->dropped_trace_events > BATCHES * BATCH - 20);
    tally sums = {0};
    stk_iter_read_trace(iter, add_event, &sums);
    assert_int_equal(sums.events, 20);
    stk_iter_close(iter);
}

static void test_saving_names_the_tracks_or_says_why_not(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    stk_iter *iter = open_traced(&costs, 1000);
    take_steps(iter, 2, MS);
    const char *path = temporary_path("trace.json");
    assert_int_equal(stk_iter_save_trace(iter, path, NULL), STK_OK);
    size_t size;
    char *text = read_file(path, &size);
    assert_non_null(strstr(text, "\"name\":\"warp\",\"ts\":1000.000,\"dur\":1000.000"));
    assert_non_null(strstr(text, "worker 1"));
    assert_null(strstr(text, "worker 2"));
    free(text);

    stk_error *error = NULL;
    assert_int_equal(stk_iter_save_trace(iter, "/no/such/folder/t.json", &error), STK_E_IO);
    assert_error(error, STK_E_IO, "/no/such/folder");
    stk_error_free(error);
    stk_iter_close(iter);

    iter = open_traced(&costs, 0);
    assert_int_equal(stk_iter_save_trace(iter, path, &error), STK_E_INVALID);
    assert_error(error, STK_E_INVALID, "trace_events");
    stk_error_free(error);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spans_and_counters_add_up),
        cmocka_unit_test(test_a_full_trace_counts_what_it_drops),
        cmocka_unit_test(test_saving_names_the_tracks_or_says_why_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
