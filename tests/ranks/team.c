#include "tests/ranks/team.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "lib/train/net/net.h"

enum {
    FEATURES = 4,
    CLUSTERS = 3,
    USUAL_HIDDEN = 20,
    USUAL_EPOCHS = 4
};

static const float TOLERANCE = 1e-5F;

static stk_status read_point(stk_call *call, void *user, int64_t record)
{
    (void)user;
    float *point = stk_call_output(call, 0, NULL);
    for (int feature = 0; feature < FEATURES; feature++) {
        float noise = 0.4F * sinf((float)(record * 37 + feature * 11));
        point[feature] = (float)(feature == record % CLUSTERS) + noise;
    }
    *(int64_t *)stk_call_output(call, 1, NULL) = record % CLUSTERS;
    return STK_OK;
}

static stk_iter *open_shard(const recruit *made, int32_t rank, int32_t size)
{
    const stk_field data = {sizeof data, "data", SHAPE(FEATURES), 1, .dtype = STK_F32};
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    int32_t tail = made->tail ? made->tail : STK_TAIL_PAD;
    stk_dataset *points = stk_from_callback(FIELDS(&data, &label), TEAM_POINTS + made->more_points,
                                            read_point, NULL, NULL);
    points = stk_ds_shuffle(points, NULL);
    points = stk_ds_shard(points, made->takes_first_shard ? 0 : rank, size, tail, NULL);
    points = stk_ds_batch(points, TEAM_BATCH / size, tail, NULL);
    stk_iter_opts opts = {sizeof opts, .seed = made->data_seed, .threads = STK_THREADS_INLINE};
    opts.device = made->plan.device;
    opts.device_index = (int32_t)made->plan.device_index;
    opts.state = stk_checkpoint_rank_position(made->start, rank, &opts.state_size);
    return open_iter(stk_ds_repeat(points, made->epochs ? made->epochs : USUAL_EPOCHS), &opts);
}

static stk_net *plan_net(const recruit *made, int32_t size)
{
    int64_t hidden = made->hidden ? made->hidden : USUAL_HIDDEN;
    stk_net *net = stk_net_new();
    stk_value value = stk_net_input(net, "data", 1, SHAPE(FEATURES), NULL);
    value = stk_net_linear(net, "first", value, hidden, NULL);
    value = made->has_batch_norm ? stk_net_batch_norm(net, "norm", value, NULL) : value;
    value = stk_net_dropout(net, "dropout", stk_net_tanh(net, NULL, value), 0.25, NULL);
    value = stk_net_tanh(net, NULL, stk_net_linear(net, "second", value, hidden, NULL));
    stk_net_softmax_loss(net, NULL, stk_net_linear(net, "scores", value, CLUSTERS, NULL), "label",
                         NULL);
    stk_plan_opts opts = made->plan;
    opts.struct_size = sizeof opts;
    opts.seed = made->net_seed;
    opts.threads = 1;
    if (stk_net_plan(net, TEAM_BATCH / size, &opts) != STK_OK) {
        fail_msg("%s", stk_net_error(net)->message);
    }
    return net;
}

team *team_new_of(int32_t size, const recruit *recruits)
{
    team *ranks = calloc(1, sizeof *ranks);
    REQUIRE(ranks);
    ranks->size = size;
    ranks->threads = thread_ranks_new(size);
    for (int32_t rank = 0; rank < size; rank++) {
        teammate *mate = &ranks->mates[rank];
        const recruit *made = &recruits[rank];
        *mate = (teammate){*made, plan_net(made, size), .iter = open_shard(made, rank, size)};
        const stk_trainer_opts opts = {sizeof opts, .rate = made->rate,
                                       .accumulate = made->accumulate};
        assert_int_equal(stk_trainer_create(mate->net, &opts, &mate->trainer, NULL), STK_OK);
        if (made->start) {
            assert_int_equal(stk_trainer_restore(mate->trainer, made->start, NULL), STK_OK);
        }
    }
    return ranks;
}

team *team_new(int32_t size, recruit all, const recruit *last)
{
    recruit recruits[TEAM_MOST] = {all, all, all, all};
    recruits[size - 1] = last ? *last : all;
    return team_new_of(size, recruits);
}

void team_free(team *ranks)
{
    for (teammate *mate = ranks->mates; mate < ranks->mates + ranks->size; mate++) {
        stk_error_free(mate->error);
        stk_iter_close(mate->iter);
        stk_trainer_free(mate->trainer);
        stk_net_free(mate->net);
    }
    thread_ranks_free(ranks->threads);
    free(ranks);
}

/* cmocka's checks work only on the test's own thread, so a rank just keeps its status. */
static stk_status run(team *ranks, void (*body)(const stk_comm *comm, void *user))
{
    for (teammate *mate = ranks->mates; mate < ranks->mates + ranks->size; mate++) {
        stk_error_free(mate->error);
        mate->error = NULL;
        mate->status = STK_OK;
    }
    thread_ranks_run(ranks->threads, body, ranks);
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        assert_int_equal(ranks->mates[rank].status, ranks->mates[0].status);
    }
    return ranks->mates[0].status;
}

static stk_status broadcast(void *user, void *bytes, size_t size, int32_t root)
{
    const stk_comm *comm = ((teammate *)user)->comm;
    return comm->broadcast(comm->user, bytes, size, root);
}

static stk_status gather(void *user, const void *own, void *all, size_t size)
{
    teammate *mate = user;
    bool fails = mate->failing_gather > 0 && --mate->failing_gather == 0;
    return fails ? STK_E_IO : mate->comm->gather(mate->comm->user, own, all, size);
}

static stk_status sum(void *user, float *numbers, size_t count)
{
    const stk_comm *comm = ((teammate *)user)->comm;
    return comm->sum(comm->user, numbers, count);
}

static void join(const stk_comm *comm, void *user)
{
    teammate *mate = &((team *)user)->mates[comm->rank];
    const stk_comm fallible = {sizeof fallible, mate,   comm->rank, comm->size,
                               broadcast,       gather, sum,        NULL};
    mate->comm = comm;
    const stk_join_opts opts = {sizeof opts, mate->iter, mate->recruit.join_flags,
                                mate->recruit.nccl_timeout_seconds};
    mate->status = stk_trainer_join(mate->trainer, &fallible, &opts, &mate->error);
}

stk_status team_join(team *ranks)
{
    return run(ranks, join);
}

static void step(const stk_comm *comm, void *user)
{
    team *ranks = user;
    teammate *mate = &ranks->mates[comm->rank];
    for (int done = 0; done < ranks->steps && mate->status == STK_OK; done++) {
        stk_batch *batch;
        if (stk_iter_next_on(mate->iter, stk_net_stream(mate->net), &batch) == STK_OK &&
            mate->recruit.mislabels_first_batch) {
            *(int64_t *)stk_batch_field(batch, "label")->data = CLUSTERS;
            mate->recruit.mislabels_first_batch = false;
        }
        mate->status = stk_trainer_step(mate->trainer, batch, &mate->error);
        stk_batch_release(batch);
    }
    if (mate->status == STK_END) {
        stk_trainer_flush(mate->trainer);
    }
}

stk_status team_step(team *ranks, int steps)
{
    ranks->steps = steps;
    return run(ranks, step);
}

void team_finish(team *ranks)
{
    if (team_step(ranks, INT_MAX) != STK_END) {
        fail_msg("%s", ranks->mates[0].error->message);
    }
}

static void save(const stk_comm *comm, void *user)
{
    team *ranks = user;
    teammate *mate = &ranks->mates[comm->rank];
    stk_save_opts opts = {.struct_size = sizeof opts};
    if (stk_iter_save(mate->iter, &opts.position, &opts.position_size) != STK_OK) {
        opts.position_size = 0;
    }
    mate->status = stk_trainer_save(mate->trainer, ranks->path, &opts, &mate->error);
}

stk_status team_save(team *ranks, const char *path)
{
    ranks->path = path;
    return run(ranks, save);
}

static void score(const stk_comm *comm, void *user)
{
    teammate *mate = &((team *)user)->mates[comm->rank];
    mate->scores.struct_size = sizeof mate->scores;
    stk_status own = stk_net_evaluate(mate->net, mate->iter, NULL, &mate->scores, NULL);
    stk_status merged = stk_scores_merge(&mate->scores, comm, &mate->error);
    mate->status = own != STK_OK ? own : merged;
}

stk_status team_score(team *ranks)
{
    return run(ranks, score);
}

team *train_alone(recruit lone)
{
    team *ranks = team_new(1, lone, NULL);
    teammate *mate = ranks->mates;
    for (stk_batch *batch; (batch = next_batch(mate->iter)); stk_batch_release(batch)) {
        assert_int_equal(stk_trainer_step(mate->trainer, batch, NULL), STK_OK);
    }
    stk_trainer_flush(mate->trainer);
    return ranks;
}

void assert_team_error(const team *ranks, stk_status status, const char *text)
{
    for (int32_t rank = 0; rank < ranks->size; rank++) {
        assert_error(ranks->mates[rank].error, status, text);
    }
}

void assert_identical(const team *ranks)
{
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        assert_int_equal(stk_net_digest(ranks->mates[rank].net), stk_net_digest(ranks->mates->net));
    }
}

static float *download_parameters(stk_net *net)
{
    const stk_tensor *parameters = stk_net_parameters(net);
    float *numbers = malloc(parameters->bytes);
    REQUIRE(numbers);
    net->backend->download(net, numbers, parameters->data, parameters->bytes);
    return numbers;
}

void assert_trained_alike(const team *ranks, const team *expected)
{
    assert_identical(ranks);
    float *ours = download_parameters(ranks->mates->net);
    float *theirs = download_parameters(expected->mates->net);
    for (int64_t index = 0; index < ranks->mates->net->parameters.count; index++) {
        REQUIRE(fabsf(ours[index] - theirs[index]) <= TOLERANCE);
    }
    free(ours);
    free(theirs);
    const stk_progress *lone = stk_trainer_progress(expected->mates->trainer);
    for (int32_t rank = 0; rank < ranks->size; rank++) {
        const stk_progress *progress = stk_trainer_progress(ranks->mates[rank].trainer);
        assert_int_equal(progress->steps, lone->steps);
        assert_int_equal(progress->updates, lone->updates);
        assert_int_equal(progress->samples, lone->samples);
        REQUIRE(fabs(progress->epoch_loss - lone->epoch_loss) <= TOLERANCE);
    }
}
