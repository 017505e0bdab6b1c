/* Trains SmallNet on several ranks, and scores it on a tenth of the images that is held out.
 *
 *     mpirun --bind-to none -n 4 train_mpi IMAGES EPOCHS CHECKPOINT
 *
 * IMAGES is a folder with a sub-folder for each class. If CHECKPOINT exists the run goes on from
 * it, with any number of ranks that divides the global batch.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <stoker/mpi.h>
#include <stoker/stoker.h>

enum {
    SIDE = 32,
    GLOBAL_BATCH = 64
};

/* Ends all ranks, so that none is left waiting for this one. */
static void stop_at(const stk_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

#define CHECK(call) stop_at((call) == STK_OK ? NULL : error)

static stk_iter *open_shard(stk_dataset *images, const stk_comm *comm, int64_t epochs,
                            const stk_iter_opts *opts)
{
    static const float mean[] = {128, 128, 128};
    static const float deviation[] = {64, 64, 64};
    images = stk_ds_resize(stk_ds_decode_image(images, "image", NULL), "image", SIDE, SIDE, NULL);
    images = stk_ds_normalize(images, "image", 3, mean, deviation, STK_F32, STK_CHW, NULL);
    images = stk_ds_shard(stk_ds_shuffle(images, NULL), comm->rank, comm->size, STK_TAIL_PAD, NULL);
    images = stk_ds_batch(images, GLOBAL_BATCH / comm->size, STK_TAIL_PAD, NULL);
    images = stk_ds_repeat(images, epochs);
    stk_iter *iter = stk_iter_open(images, opts);
    stk_ds_release(images);
    return iter;
}

/* A rank whose data has ended steps with NULL, until that of all has. */
static void train(stk_trainer *trainer, stk_iter *iter, const char *path)
{
    stk_error *error;
    for (stk_status status = STK_OK; status != STK_END;) {
        stk_batch *batch;
        stop_at(stk_iter_next(iter, &batch) < 0 ? stk_iter_error(iter) : NULL);
        status = stk_trainer_step(trainer, batch, &error);
        stop_at(status < 0 ? error : NULL);
        stk_batch_release(batch);
    }
    stk_save_opts opts = {.struct_size = sizeof opts};
    stk_status status = stk_iter_save(iter, &opts.position, &opts.position_size);
    stop_at(status == STK_OK ? NULL : stk_iter_error(iter));
    CHECK(stk_trainer_save(trainer, path, &opts, &error));
}

static void run(const stk_comm *comm, const char *images, int64_t epochs, const char *path)
{
    stk_error *error;
    stk_place place = {.struct_size = sizeof place};
    CHECK(stk_comm_locate(comm, &place, &error));
    stk_dataset *all = stk_from_path(images, NULL);
    stop_at(stk_ds_error(all));
    stk_net *net =
        stk_net_model("smallnet", STK_OPTS(stk_model_opts, .classes = stk_ds_class_count(all)));
    stk_status status = stk_net_plan(net, GLOBAL_BATCH / comm->size,
                                     STK_OPTS(stk_plan_opts, .threads = place.cores));
    stop_at(status == STK_OK ? NULL : stk_net_error(net));
    stk_trainer *trainer;
    CHECK(stk_trainer_create(net, NULL, &trainer, &error));

    const stk_iter_opts afresh = {.struct_size = sizeof afresh, .cpu_budget = place.cores};
    stk_iter_opts opts = afresh;
    stk_checkpoint *checkpoint = NULL;
    if (access(path, F_OK) == 0) {
        CHECK(stk_checkpoint_open(path, &checkpoint, &error));
        CHECK(stk_trainer_restore(trainer, checkpoint, &error));
        opts.state = stk_checkpoint_rank_position(checkpoint, comm->rank, &opts.state_size);
    }
    stk_iter *iter =
        open_shard(stk_ds_random_split(stk_ds_ref(all), 0, 0.9, 0, NULL), comm, epochs, &opts);
    stk_checkpoint_close(checkpoint);
    CHECK(stk_trainer_join(trainer, comm, STK_OPTS(stk_join_opts, .iter = iter), &error));
    train(trainer, iter, path);
    stk_iter_close(iter);

    stk_scores scores = {.struct_size = sizeof scores};
    iter = open_shard(stk_ds_random_split(all, 0.9, 1, 0, NULL), comm, 1, &afresh);
    CHECK(stk_net_evaluate(net, iter, NULL, &scores, &error));
    CHECK(stk_scores_merge(&scores, comm, &error));
    if (comm->rank == 0) {
        printf("after %lld steps: %.1f%% of %lld held-out images\n",
               (long long)stk_trainer_progress(trainer)->steps, 100 * scores.accuracy,
               (long long)scores.samples);
    }
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

int main(int argument_count, char **arguments)
{
    int granted;
    MPI_Init_thread(&argument_count, &arguments, MPI_THREAD_FUNNELED, &granted);
    stk_mpi mpi;
    stk_comm comm = stk_mpi_comm(&mpi, MPI_COMM_WORLD);
    int is_usable = argument_count == 4 && GLOBAL_BATCH % comm.size == 0;
    if (is_usable) {
        run(&comm, arguments[1], strtol(arguments[2], NULL, 10), arguments[3]);
    } else if (comm.rank == 0) {
        fprintf(stderr, "usage: mpirun -n DIVISOR_OF_%d %s IMAGES EPOCHS CHECKPOINT\n",
                GLOBAL_BATCH, arguments[0]);
    }
    MPI_Finalize();
    return is_usable ? EXIT_SUCCESS : 2;
}
