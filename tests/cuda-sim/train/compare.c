#include "tests/cuda-sim/train/compare.h"

#include <math.h>
#include <string.h>

#include "lib/train/net/net.h"

sample_batch upload_batch(const sample_batch *batch)
{
    sample_batch uploaded = {.rows = batch->rows, .padding = batch->padding, .count = batch->count};
    cudaStream_t stream = new_stream();
    for (int index = 0; index < batch->count; index++) {
        stk_tensor *tensor = stki_arena_copy(&uploaded.arena, batch->fields[index], sizeof *tensor);
        REQUIRE(tensor);
        void *pinned = memcpy(new_pinned(tensor->bytes), tensor->data, tensor->bytes);
        tensor->data = new_device_memory(tensor->bytes);
        tensor->device = STK_DEVICE_CUDA;
        CUDA(cudaMemcpyAsync(tensor->data, pinned, tensor->bytes, cudaMemcpyHostToDevice, stream));
        CUDA(cudaStreamSynchronize(stream));
        CUDA(cudaFreeHost(pinned));
        uploaded.fields[index] = tensor;
    }
    CUDA(cudaStreamDestroy(stream));
    return uploaded;
}

void free_uploaded(sample_batch *batch)
{
    for (int index = 0; index < batch->count; index++) {
        CUDA(cudaFree(batch->fields[index]->data));
    }
    stki_arena_free(&batch->arena);
}

void expect_close(const char *name, const char *part, const float *got, const float *expected,
                  int64_t count, double tolerance)
{
    /* Some gradients are zero but for rounding, such as a bias's before a batch norm. */
    const double least_typical = 0.05;
    double squares = 0;
    for (int64_t index = 0; index < count; index++) {
        squares += (double)expected[index] * expected[index];
    }
    double typical = fmax(sqrt(squares / (double)count), least_typical);
    for (int64_t index = 0; index < count; index++) {
        if (!(fabsf(got[index] - expected[index]) <=
              tolerance * (typical + fabsf(expected[index])))) {
            fail_msg("%s, %s[%ld]: %.9g, not %.9g", name, part, (long)index, got[index],
                     expected[index]);
        }
    }
}

void expect_outcome(const char *name, outcome got, const outcome *expected, double tolerance)
{
    const float losses[] = {(float)got.totals.loss_sum, (float)expected->totals.loss_sum};
    expect_close(name, "loss", &losses[0], &losses[1], 1, tolerance);
    assert_int_equal(got.totals.rows, expected->totals.rows);
    assert_int_equal(got.totals.correct, expected->totals.correct);
    assert_int_equal(got.totals.correct_top5, expected->totals.correct_top5);
    assert_int_equal(got.count, expected->count);
    for (int place = 0; place < got.count; place++) {
        const result *own = &got.results[place];
        expect_close(name, own->name, own->numbers, expected->results[place].numbers, own->count,
                     tolerance);
    }
    stki_arena_free(&got.arena);
}

int64_t check_case(const net_case *self, trial test)
{
    sample_batch batch = make_batch(self, test.spare_rows);
    sample_batch uploaded = upload_batch(&batch);
    int64_t rows = self->rows + test.spare_rows;
    stk_net *cpu = plan_case(self, rows, STK_OPTS(stk_plan_opts, .threads = 1));
    stk_net *gpu = plan_case(self, rows, ON_CUDA(.flags = test.flags));
    for (int round = 0; round < test.rounds; round++) {
        uint64_t flags = round > 0 && round + 1 == test.rounds ? STK_BACKWARD_ACCUMULATE : 0;
        outcome expected = run_net(cpu, &batch, test.mode, flags);
        expect_outcome(self->name, run_net(gpu, &uploaded, test.mode, flags), &expected,
                       test.tolerance);
        stki_arena_free(&expected.arena);
    }
    int64_t graph_launches = stk_net_describe(gpu)->graph_launches;
    stk_net_free(gpu);
    stk_net_free(cpu);
    free_uploaded(&uploaded);
    stki_arena_free(&batch.arena);
    return graph_launches;
}

const char *conv_method(const stk_net *net)
{
    int32_t index = 0;
    while (net->layers[index]->kind != STKI_CONV) {
        index++;
        REQUIRE(index < net->layer_count);
    }
    return net->layers[index]->info.method;
}
