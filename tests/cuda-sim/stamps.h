/* Batches whose every word tells its record, and a consumer that checks them on the device. */
#ifndef STOKER_TESTS_CUDA_STAMPS_H
#define STOKER_TESTS_CUDA_STAMPS_H

#include "rig.h"

enum {
    ROWS = 4,
    WORDS = 16,
    /* Fields start at multiples of 256 bytes: the words, and `index`. */
    BATCH_BYTES = 2 * 256,
    /* Leaves room for a few batches, but is too little for any two to share a slab. */
    ONE_BATCH_A_SLAB = 15 * BATCH_BYTES
};

/* `batches` batches of ROWS rows with the field "words", at a prefetch depth of 1. */
stk_dataset *stamped(int64_t batches);

/* Fills the output of a source like that one. */
stk_status write_stamps(stk_call *call, void *user, int64_t record);
extern const stk_field words_field;

#define ON_CUDA(...) STK_OPTS(stk_iter_opts, .device = STK_DEVICE_CUDA, __VA_ARGS__)

typedef struct consumer {
    cudaStream_t stream;
    unsigned long long *sums; /* on the device, one for each step */
    int64_t capacity;
    int64_t steps;
} consumer;

/* Takes over `stream`, which may be NULL. */
consumer consumer_start(cudaStream_t stream, int64_t capacity);

/* Queues a checksum of the next batch's words, which are in device memory. */
void consumer_step(consumer *user, const void *words);

/* Takes a batch on the stream, queues the step and releases it at once, `steps` times. */
void consume(consumer *user, stk_iter *iter, int64_t steps);

/* Fails unless step n saw batch n. Frees everything. */
void consumer_finish(consumer *user);

stk_batch *next_on(stk_iter *iter, cudaStream_t stream);

#endif
