/* The side that takes batches: the device that they go to, and a stand-in for a trainer's step. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_CONSUMER_H
#define STOKER_BENCH_PROGRAMS_COMMON_CONSUMER_H

#include <stdbool.h>

#include <stoker/stoker.h>

typedef struct cli_consumer cli_consumer;

/* `device` is the value of --device. With `stays_on_host` it is only checked. Returns 0, or an exit
 * status after printing why. In the functions below, a failure of CUDA ends the program. */
int consumer_open(const char *device, bool stays_on_host, cli_consumer **opened);
void consumer_close(cli_consumer *consumer);

/* "cpu", or such as "cuda:0". */
const char *consumer_device(const cli_consumer *consumer);
/* NULL on the CPU. */
void *consumer_stream(const cli_consumer *consumer);
void consumer_set_device(const cli_consumer *consumer, stk_iter_opts *opts);

stk_status consumer_next(cli_consumer *consumer, stk_iter *iter, stk_batch **batch);

/* Spends `seconds` on the batch that is held. */
void consumer_step(cli_consumer *consumer, double seconds);

/* Waits for the steps that a device has not run yet. False if steps are never queued. */
bool consumer_catch_up(cli_consumer *consumer);

/* The tensor's bytes in host memory, until the next call. */
const void *consumer_read(cli_consumer *consumer, const stk_tensor *tensor);

#endif
