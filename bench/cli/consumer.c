#include "bench/cli/consumer.h"

#include <stdlib.h>
#include <string.h>

#include "bench/cli/system.h"
#include "bench/cli/terminal.h"

struct cli_consumer {
    const char *device;
};

int consumer_open(const char *device, cli_consumer **opened)
{
    if (strncmp(device, "cuda", strlen("cuda")) == 0) {
        return cli_fail("--device %s: this build has no CUDA", device);
    }
    if (strcmp(device, "cpu") != 0 && strcmp(device, "auto") != 0) {
        return cli_fail_usage("--device needs cpu, cuda, cuda:N or auto, not '%s'", device);
    }
    *opened = cli_need(calloc(1, sizeof **opened));
    (*opened)->device = "cpu";
    return 0;
}

void consumer_close(cli_consumer *consumer)
{
    free(consumer);
}

const char *consumer_device(const cli_consumer *consumer)
{
    return consumer->device;
}

void consumer_set_device(const cli_consumer *consumer, stk_iter_opts *opts)
{
    (void)consumer;
    opts->device = STK_DEVICE_HOST;
}

stk_status consumer_next(cli_consumer *consumer, stk_iter *iter, stk_batch **batch)
{
    (void)consumer;
    return stk_iter_next(iter, batch);
}

void consumer_step(cli_consumer *consumer, double seconds)
{
    (void)consumer;
    cli_sleep(seconds);
}

const void *consumer_read(cli_consumer *consumer, const stk_tensor *tensor)
{
    (void)consumer;
    return tensor->data;
}
