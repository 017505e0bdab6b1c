/* The CUDA back end. All of a net's work is queued on `net->stream`. The first failure is final:
 * later work is dropped, and stki_net_check() reports it. */
#ifndef STOKER_TRAIN_CUDA_CUDA_H
#define STOKER_TRAIN_CUDA_CUDA_H

#include "kernels/cuda/net/kernels.h"
#include "lib/base/arith.h"
#include "lib/train/cuda/blas.h"
#include "lib/train/cuda/dnn.h"

/* Events around a piece of work, for a net that times its layers. */
typedef struct stki_cuda_timer {
    stki_event *start;
    stki_event *end;
    bool has_run;
} stki_cuda_timer;

/* What the back end keeps for a layer. */
typedef struct stki_cuda_state {
    size_t info_offset; /* of its part of the batch info */
    size_t packing;     /* likewise, of the input that its steps come from */
    stki_dnn_trial algorithms[STKI_CONV_PARTS];
    stki_cuda_timer timer;
    /* Host copies of fields that came with none. */
    char *copies[STKI_MOST_FIELDS];
    size_t copy_bytes[STKI_MOST_FIELDS];
} stki_cuda_state;

typedef struct stki_cuda_graph {
    struct CUgraphExec_st *executable;
    bool is_warm; /* the pass has run once, so the libraries have done their preparing */
} stki_cuda_graph;

enum {
    /* The forward pass in each mode, then the backward pass, replacing and adding. */
    STKI_CUDA_GRAPHS = 5
};

typedef struct stki_cuda {
    stki_device *device;
    stki_launcher on; /* the net's stream, or the one that a graph is captured from */
    stki_stream *own_stream;
    stki_stream *capture_stream;
    stki_event *idle;
    stk_status status;
    stki_failure failure;

    stki_blas *blas;
    stki_dnn *dnn; /* NULL if there is none */
    void *blas_workspace;
    void *workspace; /* of the convolutions */
    size_t workspace_bytes;
    void *transfer; /* pinned */

    stki_cuda_state *states;
    /* All that kernels must know about the present batch, starting with the totals. */
    char *host_batch_info;
    char *batch_info;
    size_t batch_info_bytes;
    stki_gpu_verdict *verdict;
    void *norm_scratch;

    stki_gpu_totals *results; /* pinned, for each slot */
    stki_event *result_events[STKI_RESULT_SLOTS];
    stki_cuda_graph graphs[STKI_CUDA_GRAPHS];
    bool avoids_graphs;
    stki_cuda_timer timer; /* of a whole pass or update */
} stki_cuda;

static inline stki_cuda *stki_cuda_of(const stk_net *net)
{
    return net->device;
}

static inline stki_launcher *stki_cuda_on(const stk_net *net)
{
    return &stki_cuda_of(net)->on;
}

/* ---- context.c ---- */

/* False once anything has failed. */
bool stki_cuda_ok(stki_cuda *cuda);

/* Makes a call that reports to `cuda->failure`, unless something has failed already. */
#define STKI_CUDA_DO(cuda, call)                                                                   \
    do {                                                                                           \
        if (stki_cuda_ok(cuda)) {                                                                  \
            (cuda)->status = (call);                                                               \
            (void)stki_cuda_ok(cuda);                                                              \
        }                                                                                          \
    } while (0)

/* The same for a function of the runtime. */
#define STKI_CUDA_CALL(cuda, call, action)                                                         \
    STKI_CUDA_DO(cuda, stki_device_check((call), (action), &(cuda)->failure))

/* Pair it with stki_device_leave(). */
stki_device_scope stki_cuda_enter(stki_cuda *cuda);

/* Points the kernels and the libraries to `stream`. */
void stki_cuda_use_stream(stki_cuda *cuda, stki_stream *stream);

void stki_cuda_multiply(const stk_net *net, const stki_blas_product *product);
void stki_cuda_clear(const stk_net *net, void *memory, size_t bytes);

/* For the table of the back end. */
stk_status stki_cuda_open(stk_net *net, stki_failure *failure);
void stki_cuda_close(stk_net *net);
stk_status stki_cuda_status(const stk_net *net, stki_failure *failure);
void *stki_cuda_allocate(stk_net *net, size_t bytes);
void stki_cuda_release(stk_net *net, void *memory);
void stki_cuda_zero(stk_net *net, void *memory, size_t bytes);
void stki_cuda_upload(stk_net *net, void *device, const void *host, size_t bytes);
void stki_cuda_download(stk_net *net, void *host, const void *device, size_t bytes);
void stki_cuda_wait(stk_net *net);

/* ---- batch_info.c ---- */

stk_status stki_cuda_plan_batch_info(stk_net *net, stki_failure *failure);
void stki_cuda_send_batch_info(stk_net *net);
stk_status stki_cuda_adopt(stk_net *net, stki_layer *layer, int place, const stk_batch *batch,
                           const stk_tensor *tensor, stki_failure *failure);

/* On the device: a layer's fields, or its key for dropout. */
const void *stki_cuda_batch_info(const stk_net *net, const stki_layer *layer);
stki_gpu_packing stki_cuda_packing(const stk_net *net, const stki_layer *layer);

/* ---- passes.c ---- */

void stki_cuda_run_pass(stk_net *net, const stki_walk *walk);
void stki_cuda_close_graphs(stki_cuda *cuda);
void stki_cuda_post_result(stk_net *net, int slot);
void stki_cuda_await_result(stk_net *net, int slot, stk_net_result *result);
void stki_cuda_update(stk_net *net, stki_update update, const stki_update_arrays *arrays,
                      double clip_norm);

/* These do nothing unless the net is timing its layers. */
void stki_cuda_start_timer(const stk_net *net, stki_cuda_timer *timer);
void stki_cuda_stop_timer(const stk_net *net, stki_cuda_timer *timer);

/* ---- The layers ---- */

/* Any entry may be NULL. */
typedef struct stki_cuda_layer {
    void (*measure)(const stk_net *net, stki_layer *layer);
    void (*forward)(stk_net *net, const stki_layer *layer);
    void (*backward)(stk_net *net, const stki_layer *layer);
} stki_cuda_layer;

extern const stki_cuda_layer stki_cuda_dense_input, stki_cuda_sequence_input, stki_cuda_conv,
    stki_cuda_pooling, stki_cuda_lrn, stki_cuda_batch_norm, stki_cuda_activation, stki_cuda_dropout,
    stki_cuda_concat, stki_cuda_linear, stki_cuda_sparse_linear, stki_cuda_add, stki_cuda_embedding,
    stki_cuda_lstm, stki_cuda_last_step, stki_cuda_loss;

/* search.c: picks each convolution's algorithms, takes their workspace, and names the kernels. */
stk_status stki_cuda_plan_convs(stk_net *net, stki_failure *failure);

/* What im2col takes of the workspace for one image. */
int64_t stki_cuda_im2col_numbers(const stki_layer *layer);

/* For layers that end in a bias, and perhaps a ReLU. */
void stki_cuda_measure_biased(const stk_net *net, stki_layer *layer);
void stki_cuda_bias_forward(const stk_net *net, const stki_layer *layer);
void stki_cuda_bias_backward(const stk_net *net, const stki_layer *layer);

stki_gpu_window stki_cuda_window(const stki_layer *layer, int64_t images);

static inline stki_gpu_shape stki_cuda_shape_for(const stki_layer *layer, int64_t pixels)
{
    const stki_shape *shape = &layer->shape;
    int64_t inner = shape->form == STKI_IMAGE ? shape->height * shape->width : 1;
    return (stki_gpu_shape){(int32_t)(pixels / inner), (int32_t)shape->channels, (int32_t)inner};
}

/* Of the layer's output in the present pass. */
static inline stki_gpu_shape stki_cuda_shape(const stk_net *net, const stki_layer *layer)
{
    return stki_cuda_shape_for(layer, stki_pixels(net, &layer->shape));
}

static inline int32_t stki_cuda_count(const stk_net *net, const stki_layer *layer)
{
    return (int32_t)(stki_pixels(net, &layer->shape) * layer->shape.channels);
}

/* The most that any pass can have. */
static inline int64_t stki_cuda_most_numbers(const stk_net *net, const stki_layer *layer)
{
    return stki_multiply_capped(net->info.max_rows, stki_row_size(&layer->shape));
}

static inline stki_gpu_target stki_cuda_to_tensor(const stk_net *net, const stki_layer *layer,
                                                  int place)
{
    return (stki_gpu_target){layer->tensors[place]->gradient.data, net->accumulates};
}

static inline stki_gpu_target stki_cuda_to_input(const stki_layer *layer, int32_t place)
{
    return (stki_gpu_target){layer->inputs[place].from->gradient, layer->inputs[place].accumulates};
}

#endif
