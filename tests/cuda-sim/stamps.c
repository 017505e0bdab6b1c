#include "stamps.h"

#include <stdlib.h>

const stk_field words_field = {sizeof words_field, "words", SHAPE(WORDS), 1, STK_U32, 0, 0};

stk_status write_stamps(stk_call *call, void *user, int64_t record)
{
    (void)user;
    uint32_t *words = stk_call_output(call, 0, NULL);
    for (int64_t word = 0; words != NULL && word < WORDS; word++) {
        words[word] = (uint32_t)(record * WORDS + word);
    }
    return STK_OK;
}

stk_dataset *stamped(int64_t batches)
{
    stk_dataset *rows =
        stk_from_callback(FIELDS(&words_field), batches * ROWS, write_stamps, NULL, NULL);
    return stk_ds_prefetch(stk_ds_batch(rows, ROWS, STK_TAIL_DROP, NULL), 1);
}

consumer consumer_start(cudaStream_t stream, int64_t capacity)
{
    size_t bytes = (size_t)capacity * sizeof(unsigned long long);
    consumer user = {stream, new_device_memory(bytes), capacity, 0};
    CUDA(cudaMemsetAsync(user.sums, 0, bytes, stream));
    return user;
}

void consumer_step(consumer *user, const void *words)
{
    REQUIRE(user->steps < user->capacity);
    CUDA(launch_checksum(words, ROWS * WORDS, &user->sums[user->steps++], user->stream));
}

stk_batch *next_on(stk_iter *iter, cudaStream_t stream)
{
    stk_batch *batch;
    stk_status status = stk_iter_next_on(iter, stream, &batch);
    if (status != STK_OK) {
        fail_msg("%s", status < 0 ? stk_iter_error(iter)->message : "the data ended early");
    }
    return batch;
}

void consume(consumer *user, stk_iter *iter, int64_t steps)
{
    for (int64_t step = 0; step < steps; step++) {
        stk_batch *batch = next_on(iter, user->stream);
        consumer_step(user, batch_data(batch, "words"));
        stk_batch_release(batch);
    }
}

void consumer_finish(consumer *user)
{
    unsigned long long *sums =
        download(user->sums, (size_t)user->steps * sizeof *sums, user->stream);
    for (int64_t step = 0; step < user->steps; step++) {
        unsigned long long expected = 0;
        for (int64_t word = 0; word < ROWS * WORDS; word++) {
            expected += (unsigned long long)((word + 1) * (step * ROWS * WORDS + word));
        }
        assert_int_equal(sums[step], expected);
    }
    free(sums);
    CUDA(cudaFree(user->sums));
    CUDA(user->stream != NULL ? cudaStreamDestroy(user->stream) : cudaSuccess);
}
