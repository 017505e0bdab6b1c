/* Several ranks against one, with threads for ranks. */
#include <math.h>
#include <string.h>

#include "lib/train/ranks/place.h"
#include "tests/ranks/team.h"

enum {
    /* The second layer then fills more than one bucket, and more than one piece. */
    WIDE = 1100
};

static team *joined(int32_t size, recruit all, const recruit *last)
{
    team *ranks = team_new(size, all, last);
    assert_int_equal(team_join(ranks), STK_OK);
    return ranks;
}

static void compare_with_one(recruit all, int32_t fewest, int32_t most)
{
    team *alone = train_alone(all);
    for (int32_t size = fewest; size <= most; size++) {
        team *ranks = joined(size, all, NULL);
        team_finish(ranks);
        assert_trained_alike(ranks, alone);
        team_free(ranks);
    }
    team_free(alone);
}

static void ranks_learn_what_one_does_with_dropout_and_a_partial_batch(void **state)
{
    (void)state;
    compare_with_one((recruit){0}, 1, TEAM_MOST);
}

static void accumulating_ends_with_each_epoch_as_it_does_alone(void **state)
{
    (void)state;
    compare_with_one((recruit){.accumulate = 3}, 2, TEAM_MOST);
}

static void a_wide_net_is_summed_in_several_buckets(void **state)
{
    (void)state;
    compare_with_one((recruit){.hidden = WIDE, .epochs = 1}, 2, 2);
}

static void a_rank_whose_data_ends_early_steps_on_with_none(void **state)
{
    (void)state;
    compare_with_one((recruit){.tail = STK_TAIL_KEEP, .epochs = 1}, TEAM_MOST, TEAM_MOST);
    /* Two of the four gain a batch on the others in every epoch. */
    team *ranks = joined(TEAM_MOST, (recruit){.tail = STK_TAIL_KEEP, .epochs = 3}, NULL);
    team_finish(ranks);
    assert_identical(ranks);
    const stk_progress *progress = stk_trainer_progress(ranks->mates[TEAM_MOST - 1].trainer);
    assert_int_equal(progress->steps, 3 * TEAM_EPOCH_STEPS);
    assert_int_equal(progress->samples, 3 * TEAM_POINTS);
    assert_int_equal(progress->epoch, 2);
    team_free(ranks);
}

static void all_take_the_weights_and_the_statistics_of_rank_0(void **state)
{
    (void)state;
    team *ranks = team_new(3, (recruit){.has_batch_norm = true}, NULL);
    *(float *)stk_net_parameters(ranks->mates[0].net)->data = 7;
    *(float *)stk_net_buffers(ranks->mates[0].net)->data = 5;
    assert_int_equal(team_join(ranks), STK_OK);
    assert_true(*(float *)stk_net_parameters(ranks->mates[2].net)->data == 7);
    assert_identical(ranks);
    assert_int_equal(team_step(ranks, 3), STK_OK);
    assert_identical(ranks);
    assert_true(*(float *)stk_net_buffers(ranks->mates[2].net)->data != 5);
    assert_int_equal(team_join(ranks), STK_E_INVALID);
    team_free(ranks);
}

static void a_rank_that_differs_is_refused_on_all(void **state)
{
    (void)state;
    static const struct {
        recruit odd;
        const char *text;
    } cases[] = {
        {{.net_seed = 3}, "rank 2: its seed is 3, and rank 0's is 0"},
        {{.data_seed = 4}, "rank 2: its data's seed is 4"},
        {{.more_points = 1}, "rank 2: its data set differs"},
        {{.tail = STK_TAIL_DROP}, "rank 2: its chain of stages differs"},
        {{.takes_first_shard = true}, "rank 2: its data is shard 0 of 3, and should be 2 of 3"},
        {{.hidden = 8}, "rank 2: its net differs"},
        {{.rate = 0.5}, "rank 2: its solver differs"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        team *ranks = team_new(3, (recruit){0}, &cases[index].odd);
        team_join(ranks);
        assert_team_error(ranks, STK_E_STATE, cases[index].text);
        team_free(ranks);
    }
}

typedef struct comparison {
    stk_dataset *datasets[3];
    stk_error *errors[3];
} comparison;

static void compare_data(const stk_comm *comm, void *user)
{
    comparison *all = user;
    if (stk_comm_compare_data(comm, all->datasets[comm->rank], &all->errors[comm->rank]) ==
        STK_OK) {
        all->errors[comm->rank] = NULL;
    }
}

static stk_dataset *shard_of(const char *name, int32_t rank)
{
    stk_dataset *rows = stk_from_path(temporary_path("%s", name), NULL);
    return stk_ds_batch(stk_ds_shard(rows, rank, 3, STK_TAIL_PAD, NULL), 1, STK_TAIL_PAD, NULL);
}

static void data_is_compared_by_its_content_and_not_its_path(void **state)
{
    (void)state;
    write_text(temporary_path("first.csv"), "x,label\n0.5,0\n1.5,1\n2.5,0\n");
    write_text(temporary_path("same.csv"), "x,label\n0.5,0\n1.5,1\n2.5,0\n");
    write_text(temporary_path("other.csv"), "x,label\n0.5,0\n1.5,1\n2.6,0\n");
    static const struct {
        const char *name;
        stk_status status;
        const char *text;
    } cases[] = {
        {"same.csv", STK_OK, NULL},
        {"other.csv", STK_E_STATE, "rank 2: its data set differs"},
        {"absent.csv", STK_E_IO, "absent.csv"},
    };
    thread_ranks *threads = thread_ranks_new(3);
    for (size_t index = 0; index < COUNT(cases); index++) {
        comparison all = {.datasets = {shard_of("first.csv", 0), shard_of("first.csv", 1),
                                       shard_of(cases[index].name, 2)}};
        thread_ranks_run(threads, compare_data, &all);
        for (size_t rank = 0; rank < COUNT(all.errors); rank++) {
            if (cases[index].text) {
                assert_error(all.errors[rank], cases[index].status, cases[index].text);
            } else {
                assert_null(all.errors[rank]);
            }
            stk_error_free(all.errors[rank]);
            stk_ds_release(all.datasets[rank]);
        }
    }
    thread_ranks_free(threads);
}

static void one_ranks_bad_label_fails_the_step_on_all_and_changes_nothing(void **state)
{
    (void)state;
    team *ranks = joined(3, (recruit){0}, &(recruit){.mislabels_first_batch = true});
    uint64_t digest = stk_net_digest(ranks->mates->net);
    team_step(ranks, 1);
    assert_team_error(ranks, STK_E_DATA, "rank 2: ");
    assert_int_equal(stk_net_digest(ranks->mates->net), digest);
    team_finish(ranks);
    assert_identical(ranks);
    assert_int_equal(stk_trainer_progress(ranks->mates->trainer)->samples,
                     4 * TEAM_POINTS - TEAM_BATCH);
    team_free(ranks);
}

static void four_ranks_resume_as_fewer_in_the_middle_of_accumulating(void **state)
{
    (void)state;
    recruit all = {.accumulate = 3};
    team *alone = train_alone(all);
    team *first = joined(TEAM_MOST, all, NULL);
    const char *path = temporary_path("four.safetensors");
    assert_int_equal(team_step(first, TEAM_EPOCH_STEPS + 1), STK_OK);
    write_text(temporary_path("folder/file"), "");
    team_save(first, temporary_path("folder"));
    assert_team_error(first, STK_E_INVALID, "rank 0: this is not a regular file");
    assert_int_equal(team_save(first, path), STK_OK);
    team_finish(first);
    assert_trained_alike(first, alone);
    team_free(first);

    stk_checkpoint *checkpoint;
    assert_int_equal(stk_checkpoint_open(path, &checkpoint, NULL), STK_OK);
    size_t size;
    const void *own = stk_checkpoint_rank_position(checkpoint, 3, &size);
    assert_memory_not_equal(own, stk_checkpoint_position(checkpoint, NULL), size);
    assert_ptr_equal(stk_checkpoint_rank_position(checkpoint, TEAM_MOST, NULL),
                     stk_checkpoint_position(checkpoint, NULL));
    all.start = checkpoint;
    for (int32_t fewer = 0; fewer < TEAM_MOST; fewer++) {
        team *rest = fewer ? joined(fewer, all, NULL) : train_alone(all);
        if (fewer) {
            team_finish(rest);
        }
        assert_trained_alike(rest, alone);
        team_free(rest);
    }
    team *torn = team_new(2, all, &(recruit){.accumulate = 3});
    team_join(torn);
    assert_team_error(torn, STK_E_STATE, "rank 1: its position in the data differs");
    team_free(torn);
    stk_checkpoint_close(checkpoint);
    team_free(alone);
}

static void merged_scores_count_each_sample_once(void **state)
{
    (void)state;
    team *one = team_new(1, (recruit){.epochs = 1}, NULL);
    team *four = team_new(TEAM_MOST, (recruit){.epochs = 1}, NULL);
    assert_int_equal(team_score(one), STK_OK);
    assert_int_equal(team_score(four), STK_OK);
    const stk_scores *scores = &four->mates[1].scores;
    assert_int_equal(scores->samples, TEAM_POINTS);
    assert_true(scores->accuracy == one->mates->scores.accuracy);
    assert_true(fabs(scores->loss - one->mates->scores.loss) < 1e-6);
    team_free(one);
    team_free(four);
}

static stk_status broadcast_to_none(void *user, void *bytes, size_t size, int32_t root)
{
    (void)user, (void)bytes, (void)size, (void)root;
    return STK_OK;
}

static stk_status gather_own(void *user, const void *own, void *all, size_t size)
{
    (void)user;
    memcpy(all, own, size);
    return STK_OK;
}

static stk_status fail_to_sum(void *user, float *numbers, size_t count)
{
    (void)numbers, (void)count;
    ++*(int *)user;
    return STK_E_IO;
}

static void a_failure_of_the_communicator_is_final(void **state)
{
    (void)state;
    int calls = 0;
    stk_comm comm = {sizeof comm, &calls, 0, 1, broadcast_to_none, gather_own, NULL, NULL};
    team *ranks = team_new(1, (recruit){0}, NULL);
    uint64_t digest = stk_net_digest(ranks->mates->net);
    assert_int_equal(stk_trainer_join(ranks->mates->trainer, NULL, NULL, NULL), STK_E_INVALID);
    assert_int_equal(stk_trainer_join(ranks->mates->trainer, &comm, NULL, NULL), STK_E_INVALID);
    comm.sum = fail_to_sum;
    assert_int_equal(stk_trainer_join(ranks->mates->trainer, &comm, NULL, NULL), STK_OK);
    for (int attempt = 0; attempt < 2; attempt++) {
        team_step(ranks, 1);
        assert_team_error(ranks, STK_E_CALLBACK, "the communicator's sum gave STK_E_IO");
    }
    assert_int_equal(team_save(ranks, temporary_path("broken")), STK_E_CALLBACK);
    assert_int_equal(calls, 1);
    assert_int_equal(stk_net_digest(ranks->mates->net), digest);
    team_free(ranks);
}

static stki_rank_cpus seat(uint64_t host, size_t first, size_t count, int32_t budget)
{
    stki_rank_cpus made = {.host = host, .budget = budget, .host_cores = 32};
    for (size_t core = first; core < first + count; core++) {
        CPU_SET_S(core, sizeof made.allowed, made.allowed);
    }
    return made;
}

static void cores_are_shared_among_those_who_may_use_them(void **state)
{
    (void)state;
    const stki_rank_cpus all[] = {
        seat(1, 0, 16, 16), seat(2, 0, 32, 6), seat(1, 16, 15, 15), seat(2, 0, 32, 6),
        seat(1, 0, 16, 16), seat(1, 31, 1, 1), seat(3, 0, 2, 1),    seat(3, 0, 2, 1),
    };
    static const stk_place expected[] = {
        {0, 0, 4, 8, 0}, {0, 0, 2, 3, 0}, {0, 1, 4, 15, 0}, {0, 1, 2, 3, 0},
        {0, 2, 4, 8, 0}, {0, 3, 4, 1, 1}, {0, 0, 2, 1, 0},  {0, 1, 2, 1, 0},
    };
    for (int32_t rank = 0; rank < (int32_t)COUNT(all); rank++) {
        stk_place place = {0};
        stki_place_of(all, COUNT(all), rank, &place);
        assert_memory_equal(&place, &expected[rank], sizeof place);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_learn_what_one_does_with_dropout_and_a_partial_batch),
        cmocka_unit_test(accumulating_ends_with_each_epoch_as_it_does_alone),
        cmocka_unit_test(a_wide_net_is_summed_in_several_buckets),
        cmocka_unit_test(a_rank_whose_data_ends_early_steps_on_with_none),
        cmocka_unit_test(all_take_the_weights_and_the_statistics_of_rank_0),
        cmocka_unit_test(a_rank_that_differs_is_refused_on_all),
        cmocka_unit_test(data_is_compared_by_its_content_and_not_its_path),
        cmocka_unit_test(one_ranks_bad_label_fails_the_step_on_all_and_changes_nothing),
        cmocka_unit_test(four_ranks_resume_as_fewer_in_the_middle_of_accumulating),
        cmocka_unit_test(merged_scores_count_each_sample_once),
        cmocka_unit_test(a_failure_of_the_communicator_is_final),
        cmocka_unit_test(cores_are_shared_among_those_who_may_use_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
