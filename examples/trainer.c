/* A minimal trainer loop over a folder or LMDB of photos, with a checkpoint of its position.
 *
 *     trainer PHOTOS [STATE]
 *
 * With STATE, it goes on from that file if there is one, and keeps it up to date.
 */
#include <stdio.h>
#include <stdlib.h>

#include <stoker/stoker.h>

enum {
    SIDE = 224,
    BATCH = 32,
    EPOCHS = 2
};

static stk_dataset *build_pipeline(const char *photos)
{
    static const float mean[] = {123.675F, 116.28F, 103.53F};
    static const float deviation[] = {58.395F, 57.12F, 57.375F};
    /* No step needs a check: a failure is passed along, and the iterator reports it. */
    stk_dataset *data = stk_from_path(photos, NULL);
    data = stk_ds_decode_random_crop(data, "image", SIDE, SIDE, NULL, NULL);
    data = stk_ds_random_flip(data, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    data = stk_ds_normalize(data, "image", 3, mean, deviation, STK_F32, STK_CHW, NULL);
    data = stk_ds_on_bad_sample(data, STK_BAD_REPLACE, NULL);
    data = stk_ds_batch(stk_ds_shuffle(data, NULL), BATCH, STK_TAIL_KEEP, NULL);
    return stk_ds_repeat(data, EPOCHS);
}

/* Stands in for the forward and backward pass. */
static double train_step(const stk_tensor *images)
{
    const float *values = images->data;
    size_t count = images->bytes / sizeof *values;
    double sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum += values[index];
    }
    return sum / (double)count;
}

static void report_bad_sample(const stk_error *error, void *user)
{
    (void)user;
    fprintf(stderr, "replaced %s\n", error->message);
}

/* A real trainer puts these bytes in the same file as its weights, and writes that atomically. */
static int save_position(stk_iter *iter, const char *path)
{
    const void *state;
    size_t size;
    FILE *file = stk_iter_save(iter, &state, &size) == STK_OK ? fopen(path, "wb") : NULL;
    int is_written = file && fwrite(state, 1, size, file) == size;
    return file && fclose(file) == 0 && is_written;
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 2) {
        fprintf(stderr, "usage: %s PHOTOS [STATE]\n", arguments[0]);
        return 2;
    }
    const char *state_path = arguments[2];
    char state[4096];
    stk_iter_opts opts = {sizeof opts, .seed = 42, .on_bad_sample = report_bad_sample};
    FILE *saved = state_path ? fopen(state_path, "rb") : NULL;
    if (saved) {
        opts.state = state;
        opts.state_size = fread(state, 1, sizeof state, saved);
        fclose(saved);
    }
    stk_dataset *data = build_pipeline(arguments[1]);
    stk_iter *iter = stk_iter_open(data, &opts);
    stk_ds_release(data);

    stk_batch *batch;
    stk_status status;
    while ((status = stk_iter_next(iter, &batch)) == STK_OK) {
        printf("epoch %lld: %lld images, mean %.3f\n", (long long)stk_batch_epoch(batch),
               (long long)stk_batch_rows(batch), train_step(stk_batch_field(batch, "image")));
        stk_batch_release(batch);
        if (state_path && !save_position(iter, state_path)) {
            perror(state_path);
            break;
        }
    }
    if (status < 0) {
        fprintf(stderr, "%s\n", stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return status == STK_END ? EXIT_SUCCESS : EXIT_FAILURE;
}
