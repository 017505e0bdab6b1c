/* Memory and threads. The linker sends the library's allocations here. */
#include <cblas.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/train/cpu/pool.h"
#include "lib/train/net/plan.h"
#include "tests/support/allocations.h"
#include "tests/train/rig.h"

static int64_t cgroup_limit = INT64_MAX;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker picks the names
 */
WRAP(int, posix_memalign, (void **out, size_t align, size_t size), (out, align, size), ENOMEM)

int64_t __wrap_stki_cgroup_memory(const char *root);
int64_t __wrap_stki_cgroup_memory(const char *root)
{
    (void)root;
    return cgroup_limit;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static void no_pass_allocates(void **state)
{
    (void)state;
    for (const net_case *self = net_cases; self < net_cases + net_case_count; self++) {
        sample_batch batch = make_batch(self, 0);
        long long before = allocations;
        stk_net *net = plan_case(self, self->rows, STK_OPTS(stk_plan_opts, .threads = 2));
        assert_true(allocations > before);
        before = allocations;
        for (int32_t mode = STK_PASS_PREDICT; mode >= STK_PASS_TRAIN; mode--) {
            assert_int_equal(stk_net_forward_tensors(net, batch.fields, self->rows, mode, NULL),
                             STK_OK);
        }
        assert_int_equal(stk_net_backward(net, 0), STK_OK);
        assert_int_equal(allocations, before);
        stk_net_free(net);
        stki_arena_free(&batch.arena);
    }
}

static void every_failed_allocation_is_reported(void **state)
{
    (void)state;
    const stk_plan_opts *opts = STK_OPTS(stk_plan_opts, .threads = 2, .flags = STK_PLAN_BLAS_ONLY);
    const char *const names[] = {"sequence graph", "fan out", "language model"};
    for (size_t index = 0; index < COUNT(names); index++) {
        bool failed = true;
        for (long long failing = 0; failed; failing++) {
            allocations = 0;
            failing_allocation = failing;
            stk_net *net = build_case(find_case(names[index]));
            stk_status status = stk_net_plan(net, 2, opts);
            failed = allocations > failing;
            failing_allocation = -1;
            assert_int_equal(status, failed ? STK_E_NOMEM : STK_OK);
            assert_true(failed || failing > 5);
            stk_net_free(net);
        }
    }
}

static void a_plan_must_fit_in_the_cgroup(void **state)
{
    (void)state;
    const net_case *self = find_case("fan out");
    stk_net *net = plan_case(self, 64, NULL);
    int64_t needed = (int64_t)stk_net_describe(net)->peak_bytes;
    stk_net_free(net);
    for (int64_t lacking = 0; lacking <= 1; lacking++) {
        net = build_case(self);
        cgroup_limit = needed - lacking;
        stk_status status = stk_net_plan(net, 64, NULL);
        cgroup_limit = INT64_MAX;
        assert_int_equal(status, lacking ? STK_E_NOMEM : STK_OK);
        stk_net_free(net);
    }
}

static void blocks_in_use_together_never_overlap(void **state)
{
    (void)state;
    stki_random random = {4};
    for (int trial = 0; trial < 200; trial++) {
        stki_block blocks[40];
        for (stki_block *block = blocks; block < blocks + COUNT(blocks); block++) {
            block->bytes = stki_random_below(&random, 8) * stki_random_below(&random, 300);
            block->first = stki_random_below(&random, 30);
            block->last = block->first + stki_random_below(&random, 10);
        }
        int64_t span = stki_place_blocks(blocks, COUNT(blocks));
        for (const stki_block *one = blocks; one < blocks + COUNT(blocks); one++) {
            REQUIRE(one->offset % 64 == 0 && one->offset + one->bytes <= span);
            for (const stki_block *other = blocks; other < one; other++) {
                REQUIRE(one->last < other->first || other->last < one->first ||
                        one->offset + one->bytes <= other->offset ||
                        other->offset + other->bytes <= one->offset);
            }
        }
    }
}

/* In outputs of one layer. */
static uint64_t memory_of_chain(int layers, uint64_t flags)
{
    const int64_t rows = 64;
    const int64_t width = 256;
    stk_net *net = stk_net_new();
    stk_value value = stk_net_input(net, "x", 1, &width, NULL);
    for (int layer = 0; layer < layers; layer++) {
        value = stk_net_relu(net, NULL, stk_net_linear(net, NULL, value, width, NULL));
    }
    stk_net_softmax_loss(net, NULL, stk_net_linear(net, NULL, value, 2, NULL), "label", NULL);
    assert_int_equal(stk_net_plan(net, rows, STK_OPTS(stk_plan_opts, .flags = flags)), STK_OK);
    const stk_net_info *info = stk_net_describe(net);
    assert_int_equal(info->peak_bytes, info->value_bytes + info->thread_bytes +
                                           stk_net_parameters(net)->bytes * (flags ? 1 : 2));
    uint64_t outputs = info->value_bytes / (uint64_t)(rows * width * 4);
    stk_net_free(net);
    return outputs;
}

static void memory_is_reused(void **state)
{
    (void)state;
    assert_int_equal(memory_of_chain(12, STK_PLAN_NO_TRAINING), 2);
    /* Training holds one output for each layer with its ReLU, and no gradient for long. */
    assert_int_equal(memory_of_chain(12, 0) - memory_of_chain(4, 0), 8);
}

typedef struct census {
    int threads;
    int engine_threads;
    int engine_threads_awake;
} census;

static census count_threads(void)
{
    census counted = {0};
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks);
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/stat", entry->d_name);
        FILE *file = entry->d_name[0] != '.' ? fopen(text, "r") : NULL;
        if (file && fgets(text, sizeof text, file)) {
            counted.threads++;
            counted.engine_threads += strstr(text, "(stoker-train)") != NULL;
            counted.engine_threads_awake += strstr(text, "(stoker-train) R") != NULL;
        }
        if (file) {
            fclose(file);
        }
    }
    closedir(tasks);
    return counted;
}

/* Threads end and fall asleep in their own time, so this is patient. */
static void await_threads(int engine_threads)
{
#ifdef __SANITIZE_THREAD__
    const int others = 2;
#else
    const int others = 1;
#endif
    for (int polls = 0;; polls++) {
        census now = count_threads();
        if (now.engine_threads == engine_threads && now.engine_threads_awake == 0 &&
            now.threads <= engine_threads + others + is_emulated()) {
            return;
        }
        REQUIRE(polls < 30000);
        usleep(1000);
    }
}

static void idle_threads_sleep_and_openblas_has_none(void **state)
{
    (void)state;
    await_threads(0);
    const net_case *self = find_case("conv, many tiles");
    sample_batch batch = make_batch(self, 0);
    openblas_set_num_threads(2);
    stk_net *net = plan_case(self, self->rows,
                             STK_OPTS(stk_plan_opts, .threads = 3, .flags = STK_PLAN_BLAS_ONLY));
    assert_non_null(strstr(stk_net_describe(net)->kernels, openblas_get_corename()));
    outcome run = run_net(net, &batch, STK_PASS_TRAIN, 0);
    await_threads(2);
    stk_net_free(net);
    await_threads(0);
    stki_arena_free(&run.arena);
    stki_arena_free(&batch.arena);
}

enum {
    POOL_THREADS = 4,
    MOST_TASKS = 9
};

typedef struct tally {
    int runs[MOST_TASKS];
    int by_thread[POOL_THREADS];
    bool slow;
} tally;

static void count_task(void *context, int64_t task, int32_t thread)
{
    tally *counts = context;
    if (counts->slow) {
        usleep(thread ? 600 : 200);
    }
    counts->runs[task]++;
    counts->by_thread[thread]++;
}

static void the_pool_runs_each_task_once_within_its_limit(void **state)
{
    (void)state;
    stki_task_pool *pool;
    stki_failure failure;
    assert_int_equal(stki_task_pool_start(POOL_THREADS, &pool, &failure), STK_OK);
    stki_random random = {5};
    int32_t limit = POOL_THREADS;
    int by_workers = 0;
    for (int round = 0; round < 3000; round++) {
        if (round % 50 == 49) {
            limit = 1 + (int32_t)stki_random_below(&random, POOL_THREADS);
            stki_task_pool_limit(pool, limit);
        }
        int64_t count = stki_random_below(&random, MOST_TASKS + 1);
        tally counts = {.slow = round % 40 == 0};
        stki_task_pool_run(pool, count, count_task, &counts);
        for (int task = 0; task < MOST_TASKS; task++) {
            assert_int_equal(counts.runs[task], task < count);
        }
        for (int32_t thread = 1; thread < POOL_THREADS; thread++) {
            assert_true(thread < limit || counts.by_thread[thread] <= 1);
            by_workers += counts.by_thread[thread];
        }
    }
    assert_true(by_workers > 0);
    stki_task_pool_stop(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_sleep_and_openblas_has_none),
        cmocka_unit_test(no_pass_allocates),
        cmocka_unit_test(every_failed_allocation_is_reported),
        cmocka_unit_test(a_plan_must_fit_in_the_cgroup),
        cmocka_unit_test(blocks_in_use_together_never_overlap),
        cmocka_unit_test(memory_is_reused),
        cmocka_unit_test(the_pool_runs_each_task_once_within_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
