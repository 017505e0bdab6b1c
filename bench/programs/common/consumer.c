#include "bench/programs/common/consumer.h"

#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/gpu.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    ON_HOST = -1,
    MOST_INDEX_DIGITS = 6
};

struct cli_consumer {
    int32_t index; /* of the CUDA device, or ON_HOST */
    cli_text name;
    cli_gpu gpu;
};

static bool parse_cuda(const char *device, int32_t *index)
{
    static const char prefix[] = "cuda:";
    *index = 0;
    if (strncmp(device, prefix, strlen(prefix)) != 0) {
        return strcmp(device, "cuda") == 0;
    }
    const char *digits = device + strlen(prefix);
    size_t length = strspn(digits, "0123456789");
    *index = (int32_t)strtol(digits, NULL, 10);
    return length > 0 && length <= MOST_INDEX_DIGITS && digits[length] == '\0';
}

static int choose_device(const char *device, bool stays_on_host, int32_t *index)
{
    int32_t count;
    if (strcmp(device, "cpu") == 0 || strcmp(device, "auto") == 0) {
        bool looks = strcmp(device, "auto") == 0 && !stays_on_host;
        *index = looks && stk_cuda_device_count(&count, NULL) == STK_OK ? 0 : ON_HOST;
        return 0;
    }
    if (!parse_cuda(device, index)) {
        return cli_fail_usage("--device needs cpu, cuda, cuda:N or auto, not '%s'", device);
    }
    stk_error *error;
    if (stk_cuda_device_count(&count, &error) != STK_OK) {
        int status = cli_fail("--device %s: %s", device, error->message);
        stk_error_free(error);
        return status;
    }
    if (*index >= count) {
        return cli_fail("--device %s: the last CUDA device is cuda:%d", device, count - 1);
    }
    *index = stays_on_host ? ON_HOST : *index;
    return 0;
}

int consumer_open(const char *device, bool stays_on_host, cli_consumer **opened)
{
    cli_consumer *consumer = *opened = cli_need(calloc(1, sizeof *consumer));
    consumer->name = (cli_text){"cpu"};
    int status = choose_device(device, stays_on_host, &consumer->index);
    if (status != 0 || consumer->index == ON_HOST) {
        return status;
    }
    snprintf(consumer->name.text, sizeof consumer->name.text, "cuda:%d", consumer->index);
    const char *error = gpu_open(&consumer->gpu, consumer->index);
    return error ? cli_fail("%s: %s; --device cpu does without it", consumer->name.text, error) : 0;
}

void consumer_close(cli_consumer *consumer)
{
    if (consumer) {
        gpu_close(&consumer->gpu);
        free(consumer);
    }
}

static void check(const cli_consumer *consumer, const char *error)
{
    if (error) {
        exit(cli_fail("%s: %s", consumer->name.text, error));
    }
}

const char *consumer_device(const cli_consumer *consumer)
{
    return consumer->name.text;
}

void *consumer_stream(const cli_consumer *consumer)
{
    return consumer->gpu.stream;
}

void consumer_set_device(const cli_consumer *consumer, stk_iter_opts *opts)
{
    opts->device = consumer->index == ON_HOST ? STK_DEVICE_HOST : STK_DEVICE_CUDA;
    opts->device_index = consumer->index == ON_HOST ? 0 : consumer->index;
}

stk_status consumer_next(cli_consumer *consumer, stk_iter *iter, stk_batch **batch)
{
    return stk_iter_next_on(iter, consumer->gpu.stream, batch);
}

void consumer_step(cli_consumer *consumer, double seconds)
{
    if (consumer->index == ON_HOST) {
        cli_sleep(seconds);
    } else {
        check(consumer, gpu_step(&consumer->gpu, seconds));
    }
}

bool consumer_catch_up(cli_consumer *consumer)
{
    if (consumer->index == ON_HOST) {
        return false;
    }
    check(consumer, gpu_finish(&consumer->gpu));
    return true;
}

const void *consumer_read(cli_consumer *consumer, const stk_tensor *tensor)
{
    if (tensor->device != STK_DEVICE_CUDA || tensor->bytes == 0) {
        return tensor->data;
    }
    check(consumer, gpu_download(&consumer->gpu, tensor->data, tensor->bytes));
    return consumer->gpu.pinned;
}
