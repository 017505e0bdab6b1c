/* A training loop on a CUDA device: logistic regression that tells images that are bright at the
 * top from those that are bright at the bottom.
 *
 * Inside the loop the host only queues work. Stoker uploads the next batches meanwhile, as bytes,
 * and flips and normalises them on the device. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime.h>

#include <stoker/stoker.h>

constexpr int side = 8;
constexpr int pixels = side * side;
constexpr int records = 1024;
constexpr int batch_size = 32;
constexpr int epochs = 2;
constexpr float learning_rate = 0.05F;
constexpr int exit_no_gpu = 77;

struct Model {
    float weights[pixels];
    float errors[batch_size];
    int correct;
};

/* One thread for each row. */
__global__ void forward(Model *model, const float *images, const int32_t *labels)
{
    const unsigned row = threadIdx.x;
    float score = 0;
    for (int pixel = 0; pixel < pixels; pixel++) {
        score += model->weights[pixel] * images[row * pixels + pixel];
    }
    model->errors[row] = 1 / (1 + expf(-score)) - static_cast<float>(labels[row]);
    atomicAdd(&model->correct, (score > 0) == (labels[row] == 1) ? 1 : 0);
}

/* One thread for each weight. */
__global__ void update(Model *model, const float *images)
{
    for (int row = 0; row < batch_size; row++) {
        const float gradient = model->errors[row] * images[row * pixels + threadIdx.x];
        model->weights[threadIdx.x] -= learning_rate * gradient / batch_size;
    }
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
        exit(EXIT_FAILURE);
    }
}

static stk_dataset *make_dataset()
{
    static uint8_t images[records][pixels];
    static int32_t labels[records];
    for (int record = 0; record < records; record++) {
        labels[record] = record % 2;
        for (int pixel = 0; pixel < pixels; pixel++) {
            const bool is_bright = (pixel < pixels / 2) == (labels[record] == 1);
            images[record][pixel] = static_cast<uint8_t>(rand() % 128 + (is_bright ? 128 : 0));
        }
    }
    const int64_t shape[] = {side, side, 1};
    const stk_field image = {sizeof image, "image", shape, 3, STK_U8, STK_HWC, 0};
    const stk_field label = {sizeof label, "label", nullptr, 0, STK_I32, STK_CONTENT_PLAIN, 0};
    const stk_field *fields[] = {&image, &label, nullptr};
    const void *arrays[] = {images, labels};
    const float mean = 128;
    const float stddev = 64;

    stk_dataset *data = stk_ds_shuffle(stk_from_arrays(fields, arrays, records, nullptr), nullptr);
    data = stk_ds_random_flip(data, "image", STK_FLIP_HORIZONTAL, 0.5, nullptr);
    data = stk_ds_normalize(data, "image", 1, &mean, &stddev, STK_F32, STK_CHW, nullptr);
    return stk_ds_repeat(stk_ds_batch(data, batch_size, STK_TAIL_DROP, nullptr), epochs);
}

static void train_step(Model *model, const stk_batch *batch, cudaStream_t stream)
{
    const auto *images = static_cast<const float *>(stk_batch_field(batch, "image")->data);
    const auto *labels = static_cast<const int32_t *>(stk_batch_field(batch, "label")->data);
    cudaLaunchConfig_t config = {};
    config.stream = stream;
    config.gridDim = dim3(1);
    config.blockDim = dim3(batch_size);
    check(cudaLaunchKernelEx(&config, forward, model, images, labels));
    config.blockDim = dim3(pixels);
    check(cudaLaunchKernelEx(&config, update, model, images));
}

static stk_status train(Model *model, cudaStream_t stream)
{
    stk_iter_opts opts = {};
    opts.struct_size = sizeof opts;
    opts.device = STK_DEVICE_CUDA;
    stk_dataset *data = make_dataset();
    stk_iter *iter = stk_iter_open(data, &opts);
    stk_ds_release(data);

    stk_batch *batch;
    stk_status status;
    while ((status = stk_iter_next_on(iter, stream, &batch)) == STK_OK) {
        train_step(model, batch, stream);
        stk_batch_release(batch); /* its memory is reused only once the step has run */
    }
    if (status != STK_END) {
        fprintf(stderr, "%s\n", stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return status;
}

int main()
{
    int32_t devices;
    stk_error *error;
    if (stk_cuda_device_count(&devices, &error) != STK_OK) {
        fprintf(stderr, "%s\n", error->message);
        stk_error_free(error);
        return exit_no_gpu;
    }
    cudaStream_t stream;
    Model *model;
    int *correct;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(reinterpret_cast<void **>(&model), sizeof *model));
    check(cudaHostAlloc(reinterpret_cast<void **>(&correct), sizeof *correct, 0));
    check(cudaMemsetAsync(model, 0, sizeof *model, stream));

    const stk_status status = train(model, stream);

    check(
        cudaMemcpyAsync(correct, &model->correct, sizeof *correct, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    const double accuracy = static_cast<double>(*correct) / (records * epochs);
    printf("%.1f%% right while training\n", 100 * accuracy);
    check(cudaFreeHost(correct));
    check(cudaFree(model));
    check(cudaStreamDestroy(stream));
    return status == STK_END && accuracy > 0.9 ? EXIT_SUCCESS : EXIT_FAILURE;
}
