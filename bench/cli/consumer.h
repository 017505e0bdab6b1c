/* The side that takes batches: the device that they go to, and a stand-in for a trainer's step. */
#ifndef STOKER_BENCH_CLI_CONSUMER_H
#define STOKER_BENCH_CLI_CONSUMER_H

#include <stoker/stoker.h>

typedef struct cli_consumer cli_consumer;

/* `device` is the value of --device. Returns 0, or an exit status after printing why. */
int consumer_open(const char *device, cli_consumer **opened);
void consumer_close(cli_consumer *consumer);

/* "cpu", or such as "cuda:0". */
const char *consumer_device(const cli_consumer *consumer);
void consumer_set_device(const cli_consumer *consumer, stk_iter_opts *opts);

stk_status consumer_next(cli_consumer *consumer, stk_iter *iter, stk_batch **batch);

/* Spends `seconds` on the batch that is held. */
void consumer_step(cli_consumer *consumer, double seconds);

/* The tensor's bytes in host memory, until the next call. */
const void *consumer_read(cli_consumer *consumer, const stk_tensor *tensor);

#endif
