/* The rate of a bare cudaMemcpyAsync() from pinned memory, which Stoker's uploads are judged by;
 * and the bytes that one within the device reads and writes a second, for the solvers.
 *
 * Usage: copy-baseline BYTES. Prints one JSON object.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>

enum {
    WARM_UPS = 5,
    COPIES = 100,
    EXIT_USAGE = 2
};

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "copy-baseline: %s\n", cudaGetErrorString(result));
        exit(EXIT_FAILURE);
    }
}

static double bytes_per_second(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    cudaStream_t stream;
    cudaEvent_t start;
    cudaEvent_t end;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaEventCreateWithFlags(&start, cudaEventDefault));
    check(cudaEventCreateWithFlags(&end, cudaEventDefault));
    for (int copy = -WARM_UPS; copy < COPIES; copy++) {
        if (copy == 0) {
            check(cudaEventRecord(start, stream));
        }
        check(cudaMemcpyAsync(to, from, bytes, kind, stream));
    }
    check(cudaEventRecord(end, stream));
    check(cudaEventSynchronize(end));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(end));
    check(cudaStreamDestroy(stream));
    return (double)bytes * COPIES * 1000 / milliseconds;
}

int main(int argc, char **argv)
{
    size_t bytes = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    if (bytes == 0) {
        fputs("usage: copy-baseline BYTES\n", stderr);
        return EXIT_USAGE;
    }
    void *pinned;
    void *device;
    void *twin;
    check(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault));
    check(cudaMalloc(&device, bytes));
    check(cudaMalloc(&twin, bytes));
    memset(pinned, 1, bytes);
    double upload = bytes_per_second(device, pinned, bytes, cudaMemcpyHostToDevice);
    double within = 2 * bytes_per_second(twin, device, bytes, cudaMemcpyDeviceToDevice);
    printf("{\"bytes\": %zu, \"upload_bytes_per_s\": %.0f, \"device_bytes_per_s\": %.0f}\n", bytes,
           upload, within);
    check(cudaFree(twin));
    check(cudaFree(device));
    check(cudaFreeHost(pinned));
    return EXIT_SUCCESS;
}
