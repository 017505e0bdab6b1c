/* Trains the LSTM classifier on text labelled 0 or 1, and scores it on a tenth that is held out.
 *
 *     train_text TEXTS EPOCHS
 */
#include <stdio.h>
#include <stdlib.h>

#include <stoker/stoker.h>
#include <stoker/train.h>

enum {
    CLASSES = 2,
    BATCH = 32
};

static const int64_t longest = 100;

static void stop_at(const stk_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

#define CHECK(call) stop_at((call) == STK_OK ? NULL : error)

static stk_iter *open_batches(stk_dataset *texts, const stk_vocab *vocab, int64_t epochs)
{
    texts =
        stk_ds_tokenize(texts, "text", vocab, STK_OPTS(stk_tokenize_opts, .max_length = longest));
    texts = stk_ds_pad_to_longest(texts, "tokens", NULL);
    texts = stk_ds_batch(stk_ds_shuffle(texts, NULL), BATCH, STK_TAIL_KEEP, NULL);
    texts = stk_ds_repeat(texts, epochs);
    stk_iter *iter = stk_iter_open(texts, NULL);
    stk_ds_release(texts);
    return iter;
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 3) {
        fprintf(stderr, "usage: %s TEXTS EPOCHS\n", arguments[0]);
        return 2;
    }
    stk_dataset *all = stk_from_path(arguments[1], NULL);
    stk_dataset *training = stk_ds_random_split(stk_ds_ref(all), 0, 0.9, 0, NULL);
    stk_dataset *held_out = stk_ds_random_split(all, 0.9, 1, 0, NULL);
    stk_vocab *vocab;
    stk_error *error;
    CHECK(stk_vocab_build(training, "text", NULL, &vocab, &error));

    stk_net *net = stk_net_model(
        "lstm", STK_OPTS(stk_model_opts, .length_field = "length", .shape = &longest, .ndim = 1,
                         .classes = CLASSES, .hidden = 64, .vocabulary = stk_vocab_size(vocab)));
    stop_at(stk_net_plan(net, BATCH, NULL) == STK_OK ? NULL : stk_net_error(net));
    stk_trainer *trainer;
    const stk_trainer_opts solver = {sizeof solver, STK_SOLVER_ADAM, .rate = 0.002, .clip_norm = 5};
    CHECK(stk_trainer_create(net, &solver, &trainer, &error));

    stk_iter *iter = open_batches(training, vocab, strtol(arguments[2], NULL, 10));
    for (stk_batch *batch; stk_iter_next(iter, &batch) == STK_OK; stk_batch_release(batch)) {
        CHECK(stk_trainer_step(trainer, batch, &error));
    }
    stop_at(stk_iter_error(iter));
    stk_iter_close(iter);

    stk_scores scores = {.struct_size = sizeof scores};
    iter = open_batches(held_out, vocab, 1);
    CHECK(stk_net_evaluate(net, iter, NULL, &scores, &error));
    printf("%.1f%% of %lld held-out texts\n", 100 * scores.accuracy, (long long)scores.samples);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
    stk_vocab_free(vocab);
    return EXIT_SUCCESS;
}
