/* The consumer's own use of CUDA. Each function returns NULL, or the text of an error. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_GPU_H
#define STOKER_BENCH_PROGRAMS_COMMON_GPU_H

#include <stoker/core.h>

STK_BEGIN_DECLS

typedef struct cli_gpu {
    void *stream;
    void *idle;   /* an event to sleep on */
    void *pinned; /* what was downloaded last */
    size_t pinned_size;
} cli_gpu;

/* `gpu` starts zeroed, and is closed also after a failure. */
const char *gpu_open(cli_gpu *gpu, int32_t index);
void gpu_close(cli_gpu *gpu);

/* Queues a kernel that runs for that long. It occupies one thread of the device. */
const char *gpu_step(cli_gpu *gpu, double seconds);

/* Both sleep until the stream is idle. The first copies into `gpu->pinned`. */
const char *gpu_download(cli_gpu *gpu, const void *data, size_t size);
const char *gpu_finish(cli_gpu *gpu);

STK_END_DECLS
#endif
