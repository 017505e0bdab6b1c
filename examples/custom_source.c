/* A source and a map of one's own: points on a line, with noise added in parallel, and a few steps
 * of gradient descent that find the line again. */
#include <stdio.h>
#include <stdlib.h>

#include <stoker/stoker.h>

enum {
    POINTS = 1000
};

static const stk_field x_field = {sizeof(stk_field), "x", .dtype = STK_F32};
static const stk_field y_field = {sizeof(stk_field), "y", .dtype = STK_F32};

/* Workers call this at the same time and in any order, so it depends only on `record`. */
static stk_status read_point(stk_call *call, void *user, int64_t record)
{
    (void)user;
    float *x = stk_call_output(call, 0, NULL);
    float *y = stk_call_output(call, 1, NULL);
    if (!x || !y) {
        return STK_E_NOMEM;
    }
    *x = 2 * (float)record / POINTS - 1;
    *y = 3 * *x + 2;
    return STK_OK;
}

/* The draws depend on the seed, the record and the epoch, so any thread count gives the same. */
static stk_status add_noise(stk_call *call, void *amplitude)
{
    const float *clean = stk_call_input(call, 0)->data;
    float *noisy = stk_call_output(call, 0, NULL);
    if (!noisy) {
        return STK_E_NOMEM;
    }
    *noisy = *clean + *(const float *)amplitude * (float)(stk_call_uniform(call) - 0.5);
    return STK_OK;
}

static void descend(const stk_batch *batch, float *slope, float *offset)
{
    const float rate = 0.1F / (float)stk_batch_rows(batch);
    const float *x = stk_batch_field(batch, "x")->data;
    const float *y = stk_batch_field(batch, "y")->data;
    float slope_gradient = 0;
    float offset_gradient = 0;
    for (int64_t row = 0; row < stk_batch_rows(batch); row++) {
        float error = *slope * x[row] + *offset - y[row];
        slope_gradient += error * x[row];
        offset_gradient += error;
    }
    *slope -= rate * slope_gradient;
    *offset -= rate * offset_gradient;
}

int main(void)
{
    static float amplitude = 0.2F;
    stk_dataset *data = stk_from_callback((const stk_field *[]){&x_field, &y_field, NULL}, POINTS,
                                          read_point, NULL, NULL);
    data = stk_ds_map(data, (const char *[]){"y", NULL}, (const stk_field *[]){&y_field, NULL},
                      add_noise, &amplitude,
                      STK_OPTS(stk_fn_opts, .name = "noise", .flags = STK_FN_RANDOM));
    data = stk_ds_repeat(stk_ds_batch(stk_ds_shuffle(data, NULL), 50, STK_TAIL_DROP, NULL), 20);
    stk_iter *iter = stk_iter_open(data, NULL);
    stk_ds_release(data);

    float slope = 0;
    float offset = 0;
    stk_batch *batch;
    stk_status status;
    while ((status = stk_iter_next(iter, &batch)) == STK_OK) {
        descend(batch, &slope, &offset);
        stk_batch_release(batch);
    }
    if (status == STK_END) {
        printf("y = %.1f x + %.1f\n", slope, offset);
    } else {
        fprintf(stderr, "%s\n", stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return status == STK_END ? EXIT_SUCCESS : EXIT_FAILURE;
}
