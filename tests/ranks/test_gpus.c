/* Ranks on the simulator's GPUs, with its stand-in for NCCL, against one process on the CPU. */
#include "tests/cuda-sim/runtime/sim.h"
#include "tests/cuda-sim/runtime/sim_nccl.h"
#include "tests/ranks/team.h"

enum {
    DRIVER_VERSION = 13000,
    /* The last two layers then fill a bucket, and the first layer is left for another. */
    WIDE = 1030
};

static int reset(void **state)
{
    (void)state;
    sim_reset();
    sim_set_machine(DRIVER_VERSION, SIM_MAX_DEVICES);
    sim_nccl.sums = sim_nccl.aborts = 0;
    sim_nccl.refuses_to_connect = sim_nccl.has_lost_a_peer = false;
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
        recruits[rank].plan = (stk_plan_opts){
            .flags = STK_PLAN_BLAS_ONLY, .device = STK_DEVICE_CUDA, .device_index = rank % gpus};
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

static void a_lost_peer_is_an_error_and_not_a_hang(void **state)
{
    (void)state;
    team *ranks = on_gpus(2, 2, (recruit){0});
    assert_int_equal(team_join(ranks), STK_OK);
    assert_int_equal(team_step(ranks, 2), STK_OK);
    sim_nccl.has_lost_a_peer = true;
    team_step(ranks, 1);
    assert_team_error(ranks, STK_E_DEVICE, "NCCL cannot sum the gradients: a peer has gone");
    assert_int_equal(sim_nccl.aborts, 2);
    assert_int_equal(team_step(ranks, 1), STK_E_DEVICE);
    assert_int_equal(team_save(ranks, temporary_path("lost")), STK_E_DEVICE);
    team_free(ranks);
    assert_all_given_back();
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
        TEST(a_lost_peer_is_an_error_and_not_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
