/* Trains a small net of its own on a folder of photos, and resumes where it stopped.
 *
 *     train_images PHOTOS CHECKPOINT EPOCHS
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <stoker/stoker.h>
#include <stoker/train.h>

enum {
    SIDE = 32,
    BATCH = 16
};

static void stop_at(const stk_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

#define CHECK(call) stop_at((call) == STK_OK ? NULL : error)

static stk_dataset *build_pipeline(const char *photos)
{
    static const float mean[] = {123.675F, 116.28F, 103.53F};
    static const float deviation[] = {58.395F, 57.12F, 57.375F};
    stk_dataset *data = stk_from_path(photos, NULL);
    data = stk_ds_decode_random_crop(data, "image", SIDE, SIDE, NULL, NULL);
    data = stk_ds_normalize(data, "image", 3, mean, deviation, STK_F32, STK_CHW, NULL);
    return stk_ds_batch(stk_ds_shuffle(data, NULL), BATCH, STK_TAIL_KEEP, NULL);
}

/* No step needs a check: a failure is passed along, and planning reports it. */
static stk_net *build_net(int64_t classes)
{
    stk_net *net = stk_net_new();
    stk_value value = stk_net_input(net, "image", 3, (const int64_t[]){3, SIDE, SIDE}, NULL);
    for (int64_t filters = 16; filters <= 32; filters *= 2) {
        value = stk_net_conv(net, NULL, value, filters, 3, STK_OPTS(stk_conv_opts, .stride = 2));
        value = stk_net_relu(net, NULL, stk_net_batch_norm(net, NULL, value, NULL));
    }
    value = stk_net_global_average_pool(net, NULL, value);
    stk_net_softmax_loss(net, NULL, stk_net_linear(net, "fc", value, classes, NULL), "label", NULL);
    return net;
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 4) {
        fprintf(stderr, "usage: %s PHOTOS CHECKPOINT EPOCHS\n", arguments[0]);
        return 2;
    }
    const char *path = arguments[2];
    stk_dataset *data = build_pipeline(arguments[1]);
    int64_t epoch_steps = stk_ds_length(data);
    data = stk_ds_repeat(data, strtol(arguments[3], NULL, 10));
    stop_at(stk_ds_error(data));
    stk_save_opts saved = {sizeof saved, .classes = stk_ds_classes(data)};
    stk_net *net = build_net(stk_classes_count(saved.classes));
    stop_at(stk_net_plan(net, BATCH, NULL) == STK_OK ? NULL : stk_net_error(net));
    stk_trainer *trainer;
    stk_error *error;
    CHECK(stk_trainer_create(net, STK_OPTS(stk_trainer_opts, .rate = 0.05), &trainer, &error));

    stk_iter_opts start = {.struct_size = sizeof start};
    stk_checkpoint *checkpoint = NULL;
    if (access(path, F_OK) == 0) {
        CHECK(stk_checkpoint_open(path, &checkpoint, &error));
        CHECK(stk_trainer_restore(trainer, checkpoint, &error));
        start.state = stk_checkpoint_position(checkpoint, &start.state_size);
    }
    stk_iter *iter = stk_iter_open(data, &start);
    stk_checkpoint_close(checkpoint);

    for (stk_batch *batch; stk_iter_next(iter, &batch) == STK_OK; stk_batch_release(batch)) {
        CHECK(stk_trainer_step(trainer, batch, &error));
        const stk_progress *progress = stk_trainer_progress(trainer);
        if (progress->steps % epoch_steps == 0 &&
            stk_iter_save(iter, &saved.position, &saved.position_size) == STK_OK) {
            printf("epoch %lld: loss %.4f\n", (long long)progress->epoch + 1, progress->epoch_loss);
            CHECK(stk_trainer_save(trainer, path, &saved, &error));
        }
    }
    stop_at(stk_iter_error(iter));
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
    stk_ds_release(data);
    return EXIT_SUCCESS;
}
