/* Ranks on the simulator's GPUs, with its stand-in for NCCL, against one process on the CPU. */
#include <math.h>
#include <time.h>

#include "tests/cuda-sim/runtime/sim.h"
#include "tests/cuda-sim/runtime/sim_nccl.h"
#include "tests/ranks/team.h"

enum {
    DRIVER_VERSION = 13000,
    /* The last two layers then fill a bucket, and the first layer is left for another. */
    WIDE = 1030
};

/* While a peer is lost, each of a thread's naps takes a second by its clock, and no real time. */
static _Thread_local time_t seconds_skipped;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
int __real_nanosleep(const struct timespec *duration, struct timespec *left);
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left);
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    seconds_skipped += sim_nccl.has_lost_a_peer;
    return sim_nccl.has_lost_a_peer ? 0 : __real_nanosleep(duration, left);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = __real_clock_gettime(clock, now);
    now->tv_sec += seconds_skipped;
    return result;
}
// NOLINTEND(bugprone-reserved-identifier)

static int reset(void **state)
{
    (void)state;
    sim_reset();
    sim_set_machine(DRIVER_VERSION, SIM_MAX_DEVICES);
    sim_nccl.sums = sim_nccl.aborts = 0;
    sim_nccl.refuses_to_connect = sim_nccl.has_lost_a_peer = sim_nccl.reports_the_loss = false;
    return 0;
}

static void assert_all_given_back(void)
{
    const char *violation = sim_take_violation();
    if (violation) {
        fail_msg("%s", violation);
    }
    assert_int_equal(sim_nccl.live, 0);
    assert_int_equal(sim_count().live, 0);
}

static team *on_gpus(int32_t size, int32_t gpus, recruit all)
{
    recruit recruits[TEAM_MOST];
    for (int32_t rank = 0; rank < size; rank++) {
        recruits[rank] = all;
        recruits[rank].plan.device = STK_DEVICE_CUDA;
        recruits[rank].plan.device_index = rank % gpus;
    }
    return team_new_of(size, recruits);
}

static void compare_with_cpu(int32_t size, int32_t gpus, recruit all, const char *reduction)
{
    team *alone = train_alone(all);
    team *ranks = on_gpus(size, gpus, all);
    assert_int_equal(team_join(ranks), STK_OK);
    assert_string_equal(stk_trainer_progress(ranks->mates->trainer)->reduction, reduction);
    team_finish(ranks);
    assert_trained_alike(ranks, alone);
    team_free(ranks);
    team_free(alone);
    assert_all_given_back();
}

/* NCCL's stream has a raised priority, so it goes at the loader's pace. */
static void the_weights_are_the_cpus_whichever_stream_runs_ahead(void **state)
{
    (void)state;
    for (int paces = 0; paces < 4; paces++) {
        sim_set_pace(SIM_LOADER, paces & 1 ? SIM_EAGER : SIM_LAZY);
        sim_set_pace(SIM_CONSUMER, paces & 2 ? SIM_EAGER : SIM_LAZY);
        compare_with_cpu(2, 2, (recruit){.epochs = 1}, "nccl");
    }
}

static void one_gpu_and_four_do_too(void **state)
{
    (void)state;
    compare_with_cpu(1, 1, (recruit){.epochs = 1}, "nccl");
    compare_with_cpu(4, 4, (recruit){.epochs = 1, .tail = STK_TAIL_KEEP}, "nccl");
}

static void accumulating_sums_once_for_each_update(void **state)
{
    (void)state;
    compare_with_cpu(2, 2, (recruit){.epochs = 2, .accumulate = 3}, "nccl");
    assert_int_equal(sim_nccl.sums, 2 * 4);
}

static void a_bucket_is_summed_before_the_pass_has_ended(void **state)
{
    (void)state;
    team *ranks = on_gpus(2, 2, (recruit){.hidden = WIDE});
    assert_int_equal(team_join(ranks), STK_OK);
    assert_int_equal(team_step(ranks, 1), STK_OK);
    assert_int_equal(sim_nccl.sums, 2 * 2);
    assert_identical(ranks);
    team_free(ranks);
    assert_all_given_back();
}

static void batch_norm_leaves_all_ranks_the_same(void **state)
{
    (void)state;
    team *ranks = on_gpus(2, 2, (recruit){.has_batch_norm = true});
    assert_int_equal(team_join(ranks), STK_OK);
    assert_int_equal(team_step(ranks, 3), STK_OK);
    assert_identical(ranks);
    team_free(ranks);
    assert_all_given_back();
}

static void ranks_that_share_a_gpu_go_through_the_host(void **state)
{
    (void)state;
    compare_with_cpu(3, 2, (recruit){.epochs = 1}, "staged");
    compare_with_cpu(2, 2, (recruit){.epochs = 1, .join_flags = STK_JOIN_NO_NCCL}, "staged");
    assert_int_equal(sim_nccl.sums, 0);
}

static void a_cpu_among_gpus_is_refused(void **state)
{
    (void)state;
    const recruit gpu = {.plan = {.flags = STK_PLAN_BLAS_ONLY, .device = STK_DEVICE_CUDA}};
    team *ranks = team_new(2, gpu, &(recruit){0});
    team_join(ranks);
    assert_team_error(ranks, STK_E_STATE, "rank 1: its kind of device differs");
    team_free(ranks);
    assert_all_given_back();
}

static void a_failure_to_connect_reaches_every_rank(void **state)
{
    (void)state;
    sim_nccl.refuses_to_connect = true;
    team *ranks = on_gpus(2, 2, (recruit){0});
    team_join(ranks);
    assert_team_error(ranks, STK_E_DEVICE, "rank 0: NCCL cannot name the job");
    team_free(ranks);
    assert_all_given_back();
}

static team *lose_a_peer_after(int steps, recruit all)
{
    team *ranks = on_gpus(2, 2, all);
    assert_int_equal(team_join(ranks), STK_OK);
    assert_int_equal(team_step(ranks, steps), STK_OK);
    sim_nccl.has_lost_a_peer = true;
    return ranks;
}

/* The iterators are closed first, which frees memory, and so waits for the whole device. */
static void expect_breakdown(team *ranks, stk_status status, const char *text)
{
    team_step(ranks, 1);
    assert_team_error(ranks, status, text);
    assert_int_equal(team_step(ranks, 1), status);
    assert_int_equal(team_save(ranks, temporary_path("lost")), status);
    team_free(ranks);
    assert_int_equal(sim_nccl.aborts, 2);
    assert_all_given_back();
}

static void a_loss_that_nccl_reports_is_an_error(void **state)
{
    (void)state;
    sim_nccl.reports_the_loss = true;
    expect_breakdown(lose_a_peer_after(2, (recruit){0}), STK_E_DEVICE, "a peer has gone");
}

static void a_silent_loss_is_an_error_after_ten_minutes(void **state)
{
    (void)state;
    team *ranks = lose_a_peer_after(2, (recruit){0});
    team_step(ranks, 1);
    REQUIRE(stk_trainer_progress(ranks->mates->trainer)->communication_seconds >= 600);
    expect_breakdown(ranks, STK_E_DEVICE,
                     "NCCL did not sum the gradients within its timeout of 600 s");
}

static void the_first_sum_has_the_deadline_that_was_given(void **state)
{
    (void)state;
    expect_breakdown(lose_a_peer_after(0, (recruit){.nccl_timeout_seconds = 300}), STK_E_DEVICE,
                     "NCCL did not start a sum within its timeout of 300 s");
}

static void timing_the_update_does_not_wait_for_a_lost_peer(void **state)
{
    (void)state;
    expect_breakdown(lose_a_peer_after(2, (recruit){.plan.flags = STK_PLAN_TIME_LAYERS}),
                     STK_E_DEVICE, "NCCL did not sum the gradients");
}

static void a_failed_communicator_leaves_no_sum_to_hold_up_the_device(void **state)
{
    (void)state;
    team *ranks = lose_a_peer_after(2, (recruit){0});
    /* The second of a step, by when the sums are queued. */
    ranks->mates[0].failing_gather = ranks->mates[1].failing_gather = 2;
    expect_breakdown(ranks, STK_E_CALLBACK, "the communicator's gather");
}

static void joining_and_leaving_have_the_deadline_too(void **state)
{
    (void)state;
    team_free(lose_a_peer_after(1, (recruit){0}));
    assert_int_equal(sim_nccl.aborts, 2);

    team *ranks = on_gpus(2, 2, (recruit){0});
    team_join(ranks);
    assert_team_error(ranks, STK_E_DEVICE, "NCCL did not connect the ranks within its timeout");
    team_free(ranks);
    assert_all_given_back();
}

static void a_deadline_must_be_a_time(void **state)
{
    (void)state;
    team *ranks = on_gpus(2, 2, (recruit){.nccl_timeout_seconds = NAN});
    team_join(ranks);
    assert_team_error(ranks, STK_E_INVALID, "`nccl_timeout_seconds` is nan");
    team_free(ranks);
    compare_with_cpu(2, 2, (recruit){.epochs = 1, .nccl_timeout_seconds = INFINITY}, "nccl");
    assert_int_equal(sim_nccl.aborts, 0);
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_weights_are_the_cpus_whichever_stream_runs_ahead),
        TEST(one_gpu_and_four_do_too),
        TEST(accumulating_sums_once_for_each_update),
        TEST(a_bucket_is_summed_before_the_pass_has_ended),
        TEST(batch_norm_leaves_all_ranks_the_same),
        TEST(ranks_that_share_a_gpu_go_through_the_host),
        TEST(a_cpu_among_gpus_is_refused),
        TEST(a_failure_to_connect_reaches_every_rank),
        TEST(a_loss_that_nccl_reports_is_an_error),
        TEST(a_silent_loss_is_an_error_after_ten_minutes),
        TEST(the_first_sum_has_the_deadline_that_was_given),
        TEST(joining_and_leaving_have_the_deadline_too),
        TEST(a_deadline_must_be_a_time),
        TEST(timing_the_update_does_not_wait_for_a_lost_peer),
        TEST(a_failed_communicator_leaves_no_sum_to_hold_up_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
