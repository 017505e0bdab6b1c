/* Ranks as threads, each with a small net, a trainer and a shard of the same points. */
#ifndef STOKER_TESTS_RANKS_TEAM_H
#define STOKER_TESTS_RANKS_TEAM_H

#include "bench/gpu/thread_ranks.h"
#include "tests/support/support.h"

enum {
    TEAM_MOST = 4,
    TEAM_POINTS = 50,
    /* An epoch ends with two points, so some of four ranks get none of them. */
    TEAM_BATCH = 12,
    TEAM_EPOCH_STEPS = 5
};

/* What one rank is made from. Zero is the usual for each. */
typedef struct recruit {
    uint64_t net_seed;
    uint64_t data_seed;
    int64_t more_points;
    int64_t hidden;
    int64_t epochs; /* default 4 */
    int64_t accumulate;
    double rate;
    int32_t tail; /* default STK_TAIL_PAD */
    bool has_batch_norm;
    bool takes_first_shard;
    bool mislabels_first_batch;
    const stk_checkpoint *start;
    /* The net's options, apart from the seed. Its batches go to the same device. */
    stk_plan_opts plan;
    uint64_t join_flags;
    double nccl_timeout_seconds;
} recruit;

typedef struct teammate {
    recruit recruit;
    stk_net *net;
    stk_trainer *trainer;
    stk_iter *iter;
    const stk_comm *comm;
    int failing_gather; /* if set, the trainer's gather that is so many from now fails */
    /* Of the last thing that the team did. */
    stk_status status;
    stk_error *error;
    stk_scores scores;
} teammate;

typedef struct team {
    int32_t size;
    thread_ranks *threads;
    teammate mates[TEAM_MOST];
    int steps;
    const char *path;
} team;

/* The ranks have not joined yet. With `last`, the last rank is made from that. */
team *team_new(int32_t size, recruit all, const recruit *last);
team *team_new_of(int32_t size, const recruit *recruits);
void team_free(team *ranks);

/* Each gives the status, and fails the test unless all ranks have the same. */
stk_status team_join(team *ranks);
stk_status team_step(team *ranks, int steps);
stk_status team_save(team *ranks, const char *path);
stk_status team_score(team *ranks);

/* Steps to the data's end, and flushes. */
void team_finish(team *ranks);

/* The same without a rank's having a communicator at all. */
team *train_alone(recruit lone);

void assert_team_error(const team *ranks, stk_status status, const char *text);
void assert_identical(const team *ranks);

/* Compares parameters and counts with those of `expected`. */
void assert_trained_alike(const team *ranks, const team *expected);

#endif
