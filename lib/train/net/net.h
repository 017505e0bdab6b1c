/* The graph of a net, and what planning and a pass add to it. */
#ifndef STOKER_TRAIN_NET_NET_H
#define STOKER_TRAIN_NET_NET_H

#include <stdbool.h>

#include <stoker/net.h>

#include "lib/base/arena.h"
#include "lib/train/net/backend.h"

typedef enum stki_layer_kind {
    STKI_DENSE_INPUT,
    STKI_SPARSE_INPUT,
    STKI_TOKEN_INPUT,
    STKI_SEQUENCE_INPUT,
    STKI_CONV,
    STKI_MAX_POOL,
    STKI_AVERAGE_POOL,
    STKI_LRN,
    STKI_BATCH_NORM,
    STKI_RELU,
    STKI_SIGMOID,
    STKI_TANH,
    STKI_DROPOUT,
    STKI_FLATTEN,
    STKI_LINEAR,
    STKI_SPARSE_LINEAR,
    STKI_CONCAT,
    STKI_ADD,
    STKI_EMBEDDING,
    STKI_LSTM,
    STKI_LAST_STEP,
    STKI_SOFTMAX_LOSS,
    STKI_SQUARED_LOSS,
    STKI_SIGMOID_LOSS,
    STKI_TOKEN_LOSS,
    STKI_LAYER_KINDS
} stki_layer_kind;

/* What a layer gives. They are bits, so that a builder can name all that it takes. */
typedef enum stki_form {
    STKI_NOTHING = 0,
    STKI_VECTOR = 1,
    STKI_IMAGE = 2,
    STKI_SEQUENCE = 4,
    STKI_TOKENS = 8,
    STKI_SPARSE = 16,
    STKI_NUMBERS = STKI_VECTOR | STKI_IMAGE | STKI_SEQUENCE
} stki_form;

/* The steps of a pass's sequences, with no padding: every row's first step, then the second step of
 * those that have one, and so on. Rows go longest first, so those still running are a prefix. */
typedef struct stki_packing {
    int64_t longest;
    int64_t *starts;  /* [longest + 1]: each step's first position */
    int64_t *rows;    /* by place in that order: the row */
    int64_t *lengths; /* by row */
    bool *resets; /* by position: a later document starts here. NULL without STK_INPUT_SEGMENTS. */
} stki_packing;

/* A row is `height` by `width` pixels of `channels` numbers; a sequence's height is its greatest
 * length, and a vector has one pixel. */
typedef struct stki_shape {
    stki_form form;
    int64_t channels;
    int64_t height;
    int64_t width;
    stki_packing *packing; /* of tokens and sequences */
} stki_shape;

typedef enum stki_fill {
    STKI_FILL_CONSTANT,
    STKI_FILL_UNIFORM,    /* between -scale and scale */
    STKI_FILL_FORGET_GATE /* `scale` in the second quarter, else zero */
} stki_fill;

enum {
    STKI_MOST_AXES = 4,
    STKI_MOST_TENSORS = 4,
    STKI_MOST_FIELDS = 3,
    STKI_TENSOR_ALIGNMENT = 16 /* in numbers */
};

/* A parameter or a buffer. */
typedef struct stki_weights {
    stk_tensor tensor;
    stk_tensor gradient;
    int64_t shape[STKI_MOST_AXES];
    int64_t strides[STKI_MOST_AXES];
    int64_t count;
    int64_t offset; /* in its flat array */
    bool is_buffer;
    stki_fill fill;
    float scale;
} stki_weights;

/* Places in a layer's `tensors`, and in its `fields`. */
enum {
    STKI_WEIGHT = 0,
    STKI_BIAS = 1,
    STKI_RUNNING_MEAN = 2,
    STKI_RUNNING_VARIANCE = 3,
    STKI_RECURRENT = 2,
    STKI_PEEPHOLE = 3
};
enum {
    STKI_FIELD_DATA = 0,
    STKI_FIELD_LENGTH = 1,
    STKI_FIELD_SEGMENTS = 2,
    STKI_FIELD_INDICES = 1,
    STKI_FIELD_OFFSETS = 2,
    STKI_FIELD_OTHER_LABEL = 1,
    STKI_FIELD_LABEL_WEIGHT = 2
};

/* A field that a layer reads, and where the present pass has it. */
typedef struct stki_field {
    const char *name;
    const void *data;
    const void *device_data; /* with CUDA, where `data` may be a copy on the host */
    int64_t count;           /* numbers in all */
    int64_t row_count;       /* numbers in a row */
    stk_dtype dtype;
} stki_field;

typedef struct stki_edge {
    struct stki_layer *from;
    /* An earlier part of the backward pass has written the gradient of `from`: add to it. */
    bool accumulates;
} stki_edge;

/* What the back end asks of the memory plan. */
typedef struct stki_needs {
    int64_t saved_bytes; /* from the forward pass to the backward pass */
    int64_t forward_bytes;
    int64_t backward_bytes;
    bool backward_reads_inputs;
    bool backward_reads_output;
} stki_needs;

typedef struct stki_layer {
    stk_layer_info info;
    int64_t public_shape[3];
    stki_layer_kind kind;
    int32_t index;
    stki_shape shape;
    stki_edge *inputs;
    int32_t input_count;
    stki_weights *tensors[STKI_MOST_TENSORS]; /* NULL where it has none */
    stki_field fields[STKI_MOST_FIELDS];
    bool kept;
    union {
        struct {
            int64_t height, width, stride, padding, dilation, groups;
        } window;
        struct {
            int64_t size;
            float alpha, beta, k;
        } lrn;
        struct {
            double epsilon, momentum;
        } norm;
        double drop_probability;
        double loss_weight;
        bool ignores_unknown;
    };

    /* From planning. */
    bool applies_relu; /* for the layer after it, which is then `fused` */
    bool fused;
    /* The token loss whose work this linear layer does. Its output then has no memory. */
    const struct stki_layer *applied_loss;
    bool wants_gradient; /* it depends on a parameter or on a kept input */
    bool has_gradient;
    bool has_backward;
    int64_t first_parameter; /* where it and the later layers start in the flat array */
    stki_needs needs;
    float *output;
    float *gradient; /* of the output; NULL if nothing needs it */
    void *saved;
    void *forward_scratch;
    void *backward_scratch;
} stki_layer;

/* A layer's tensor and its gradient; NULL if it has none. */
static inline float *stki_tensor_of(const stki_layer *layer, int place)
{
    return layer->tensors[place] ? layer->tensors[place]->tensor.data : NULL;
}

static inline float *stki_gradient_of(const stki_layer *layer, int place)
{
    return layer->tensors[place] ? layer->tensors[place]->gradient.data : NULL;
}

typedef enum stki_net_phase {
    STKI_BUILDING,
    STKI_FAILED,
    STKI_PLANNED,
    STKI_AFTER_FORWARD,
    STKI_AFTER_BACKWARD
} stki_net_phase;

/* A one-dimensional tensor. */
typedef struct stki_flat {
    stk_tensor tensor;
    int64_t count;
} stki_flat;

struct stk_net {
    stki_arena arena;
    stki_net_phase phase;
    stk_error *error;
    stki_layer **layers;
    size_t layer_capacity;
    int32_t layer_count;
    stki_weights **tensors;
    size_t tensor_capacity;
    int32_t tensor_count;

    stk_plan_opts plan;
    stk_net_info info;
    const stki_backend *backend;
    void *device;     /* the back end's state */
    void *stream;     /* with CUDA */
    int64_t timed_ns; /* that a device has spent while the net was timing */
    stki_flat parameters;
    stki_flat gradients;
    stki_flat buffers;
    void *values;

    /* Of the present pass. */
    int64_t rows;
    int32_t mode;
    stk_pass_opts pass;
    bool accumulates;
    bool is_timing;
    bool awaits_result;
    stk_net_result result;
};

static inline int64_t stki_row_size(const stki_shape *shape)
{
    return shape->channels * shape->height * shape->width;
}

/* The pixels, or steps, of all rows of the present pass. */
static inline int64_t stki_pixels(const stk_net *net, const stki_shape *shape)
{
    return shape->packing ? shape->packing->starts[shape->packing->longest]
                          : net->rows * shape->height * shape->width;
}

/* The most that any pass can have. */
static inline int64_t stki_most_pixels(const stk_net *net, const stki_shape *shape)
{
    return net->info.max_rows * shape->height * shape->width;
}

static inline bool stki_is_loss(const stki_layer *layer)
{
    return layer->kind == STKI_SOFTMAX_LOSS || layer->kind == STKI_SQUARED_LOSS ||
           layer->kind == STKI_SIGMOID_LOSS || layer->kind == STKI_TOKEN_LOSS;
}

/* Makes `failure` the net's error, and returns its status. `layer_name` may be NULL. */
stk_status stki_net_report(stk_net *net, const char *layer_name, const stki_failure *failure);

/* Fails if the net's device has. */
static inline stk_status stki_net_check(const stk_net *net, stki_failure *failure)
{
    return net->backend->status ? net->backend->status(net, failure) : STK_OK;
}

/* Told, as the backward pass goes, that the flat gradients from `first` to the end are final. */
typedef void stki_gradients_fn(void *user, int64_t first);

/* stk_net_backward() for those who reduce gradients meanwhile. The calls of `ready`, which may be
 * NULL, are the same for any batch. */
stk_status stki_net_backward(stk_net *net, uint64_t flags, stki_gradients_fn *ready, void *user);

#endif
