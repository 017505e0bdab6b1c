/* Neural nets: a graph of layers, planned once for a batch size, then run forward and backward.
 * They are in libstoker-train (pkg-config: stoker-train); docs/nets.md is the guide.
 *
 * One thread at a time uses a net. A builder that fails returns STK_NO_VALUE and leaves an error
 * that names the layer; later builders do nothing and stk_net_plan() returns the error, so one
 * check covers them all. Shapes are those of one row. All arithmetic is f32.
 */
#ifndef STOKER_NET_H
#define STOKER_NET_H

#include <stoker/iter.h>
#include <stoker/tokens.h>

STK_BEGIN_DECLS

typedef struct stk_net stk_net;

/** The output of a layer. */
typedef int32_t stk_value;
enum {
    STK_NO_VALUE = -1
};

/** An empty net. Never NULL: with no memory, it is a net that has failed. */
STK_API STK_USE stk_net *stk_net_new(void);

/** NULL is fine. */
STK_API void stk_net_free(stk_net *net);

/** Why building or planning failed, which is final; or why the last pass or read did; else NULL.
 *  Its `stage` is the layer's name. It lasts until the next call that returns a status. */
STK_API const stk_error *stk_net_error(const stk_net *net);

/* ---- Inputs. Each is a layer named after the field that it reads. ---- */

enum {
    /** For sparse inputs: leave out entries beyond the last column, instead of failing. */
    STK_INPUT_IGNORE_UNKNOWN = 1,
    /** For tokens and sequences: if the batch has the field `segments`, an LSTM starts afresh
     *  wherever that changes, and a row ends before its closing zeros. Not with CUDA. Since 1.1. */
    STK_INPUT_SEGMENTS = 2
};

typedef struct stk_input_opts {
    size_t struct_size;
    /** For tokens and sequences: the field with each row's length. By default every row is as long
     *  as the field is wide. */
    const char *length_field;
    uint64_t flags; /**< STK_INPUT_* */
} stk_input_opts;

/** Numbers of any type. Three axes are an image: channels, height, width. Any other shape is a
 *  vector, and accepts every field with that many numbers in a row. */
STK_API stk_value stk_net_input(stk_net *net, const char *field, int32_t ndim, const int64_t *shape,
                                const stk_input_opts *opts);

/** CSR rows, in the fields NAME_values (f32), NAME_indices (i32) and NAME_offsets (i64). Only
 *  stk_net_linear() takes them. */
STK_API stk_value stk_net_sparse_input(stk_net *net, const char *name, int64_t columns,
                                       const stk_input_opts *opts);

/** Up to `max_length` integers a row, for stk_net_embedding(). */
STK_API stk_value stk_net_token_input(stk_net *net, const char *field, int64_t max_length,
                                      const stk_input_opts *opts);

/** A sequence: up to `max_length` steps of `width` numbers. */
STK_API stk_value stk_net_sequence_input(stk_net *net, const char *field, int64_t max_length,
                                         int64_t width, const stk_input_opts *opts);

/* ---- Layers. Names are unique; NULL picks one. A layer's tensors are NAME.weight and so on. ----
 */

enum {
    STK_LAYER_NO_BIAS = 1,  /**< convolution, linear */
    STK_LAYER_ROUND_UP = 2, /**< pooling: keep a last, partial window, as Caffe does */
    STK_LAYER_PEEPHOLES = 4 /**< LSTM */
};

/** For layers that have nothing else to set. Each refuses the flags that are not for it. */
typedef struct stk_layer_opts {
    size_t struct_size;
    uint64_t flags; /**< STK_LAYER_* */
} stk_layer_opts;

typedef struct stk_conv_opts {
    size_t struct_size;
    int32_t stride;   /**< default 1 */
    int32_t padding;  /**< zeros on every side */
    int32_t dilation; /**< default 1 */
    int32_t groups;   /**< default 1 */
    uint64_t flags;   /**< STK_LAYER_NO_BIAS */
} stk_conv_opts;

/** Tensors: weight [filters, channels / groups, kernel, kernel], bias [filters]. */
STK_API stk_value stk_net_conv(stk_net *net, const char *name, stk_value input, int64_t filters,
                               int32_t kernel, const stk_conv_opts *opts);

typedef struct stk_pool_opts {
    size_t struct_size;
    int32_t stride;  /**< default: the window */
    int32_t padding; /**< less than the window */
    uint64_t flags;  /**< STK_LAYER_ROUND_UP */
} stk_pool_opts;

/** The gradient goes to a window's first maximum. */
STK_API stk_value stk_net_max_pool(stk_net *net, const char *name, stk_value input, int32_t window,
                                   const stk_pool_opts *opts);

/** Padding counts in the divisor; what hangs over beyond it does not. */
STK_API stk_value stk_net_average_pool(stk_net *net, const char *name, stk_value input,
                                       int32_t window, const stk_pool_opts *opts);

/** Each channel's mean, as an image of one pixel. */
STK_API stk_value stk_net_global_average_pool(stk_net *net, const char *name, stk_value input);

typedef struct stk_lrn_opts {
    size_t struct_size;
    double alpha; /**< default 1e-4 */
    double beta;  /**< default 0.75 */
    double k;     /**< default 1 */
} stk_lrn_opts;

/** x / (k + alpha / size * sum(x^2))^beta, summing over an odd `size` of channels around x. */
STK_API stk_value stk_net_lrn(stk_net *net, const char *name, stk_value input, int32_t size,
                              const stk_lrn_opts *opts);

typedef struct stk_batch_norm_opts {
    size_t struct_size;
    double epsilon;  /**< default 1e-5 */
    double momentum; /**< a batch's share in the running statistics; default 0.1 */
} stk_batch_norm_opts;

/** Tensors: weight, bias, and the buffers running_mean and running_var, all [channels]. */
STK_API stk_value stk_net_batch_norm(stk_net *net, const char *name, stk_value input,
                                     const stk_batch_norm_opts *opts);

STK_API stk_value stk_net_relu(stk_net *net, const char *name, stk_value input);
STK_API stk_value stk_net_sigmoid(stk_net *net, const char *name, stk_value input);
STK_API stk_value stk_net_tanh(stk_net *net, const char *name, stk_value input);

/** In training, zeroes each number with `probability` and scales the rest up to match. */
STK_API stk_value stk_net_dropout(stk_net *net, const char *name, stk_value input,
                                  double probability, const stk_layer_opts *opts);

/** Fully connected. An image is flattened first, and a sequence is taken step by step.
 *  Tensors: weight [outputs, inputs], bias [outputs]. */
STK_API stk_value stk_net_linear(stk_net *net, const char *name, stk_value input, int64_t outputs,
                                 const stk_layer_opts *opts);

/** Joins the channels of images, or the numbers of vectors or of sequences' steps. */
STK_API stk_value stk_net_concat(stk_net *net, const char *name, int32_t count,
                                 const stk_value *inputs, const stk_layer_opts *opts);

STK_API stk_value stk_net_add(stk_net *net, const char *name, stk_value left, stk_value right);

/** Turns tokens into a sequence. Tensor: weight [vocabulary, width]. */
STK_API stk_value stk_net_embedding(stk_net *net, const char *name, stk_value tokens,
                                    int64_t vocabulary, int64_t width, const stk_layer_opts *opts);

/** From a sequence to a sequence; stack them by calling again. Tensors: weight_ih [4 hidden,
 *  width], weight_hh [4 hidden, hidden] and bias [4 hidden], with the gates in the order i, f, g,
 *  o; with STK_LAYER_PEEPHOLES, peephole [3, hidden] for i, f, o. */
STK_API stk_value stk_net_lstm(stk_net *net, const char *name, stk_value input, int64_t hidden,
                               const stk_layer_opts *opts);

/** Each row's last step, as a vector; zeros for a row of length 0. */
STK_API stk_value stk_net_last_step(stk_net *net, const char *name, stk_value input);

/* ---- Losses. A net's loss is the sum of them all. All but the token loss keep their input. ----
 */

typedef struct stk_loss_opts {
    size_t struct_size;
    double weight; /**< default 1 */
} stk_loss_opts;

/** Softmax cross-entropy. The field holds a class for each row, or a probability for each class.
 *  With classes, the fields `other_label` and `label_weight` of mixup.h count if they are there. */
STK_API void stk_net_softmax_loss(stk_net *net, const char *name, stk_value scores,
                                  const char *label_field, const stk_loss_opts *opts);

/** Half the sum of the squared differences from the field. */
STK_API void stk_net_squared_loss(stk_net *net, const char *name, stk_value prediction,
                                  const char *target_field, const stk_loss_opts *opts);

/** Binary cross-entropy on each score's sigmoid, summed over the labels. The field holds a number
 *  from 0 to 1 for each label. Since 1.1. */
STK_API void stk_net_sigmoid_loss(stk_net *net, const char *name, stk_value scores,
                                  const char *target_field, const stk_loss_opts *opts);

/** Softmax cross-entropy at each step of a sequence. The field holds a class for each step, or
 *  STK_IGNORED_TARGET. It must be the net's only loss, and the result's `rows` then counts the
 *  targets that are not ignored. Scores that come from a linear layer and are not kept never take
 *  memory in full. Not with CUDA. Since 1.1. */
STK_API void stk_net_token_loss(stk_net *net, const char *name, stk_value scores,
                                const char *target_field, const stk_loss_opts *opts);

/** Lets stk_net_read() have the value. Of a dense or sequence input, it keeps the gradient too. */
STK_API void stk_net_keep(stk_net *net, stk_value value);

/** The output of the layer with this name, or STK_NO_VALUE. */
STK_API stk_value stk_net_find(const stk_net *net, const char *name);

/** The input of the last loss: a classifier's scores. STK_NO_VALUE if there is no loss. */
STK_API stk_value stk_net_output(const stk_net *net);

/** Sets `*shape`, which lasts as long as the net, and returns the number of axes; 0 if there is no
 *  such value. A sequence is [max_length, width]. */
STK_API int32_t stk_net_shape(const stk_net *net, stk_value value, const int64_t **shape);

/* ---- Built-in models ---- */

enum {
    STK_MODEL_SPARSE = 1,     /**< mlp: the input is CSR; columns beyond the last are left out */
    STK_MODEL_NO_DROPOUT = 2, /**< leave the dropout layers out */
    /** End in stk_net_squared_loss(). `classes` counts the outputs, and defaults to 1. */
    STK_MODEL_REGRESSION = 4,
    /** End in stk_net_sigmoid_loss(). `classes` counts the labels. */
    STK_MODEL_MULTI_LABEL = 8
};

/** The defaults are those of the published benchmarks; see docs/nets.md. */
typedef struct stk_model_opts {
    size_t struct_size;
    const char *input_field;  /**< default "image"; mlp: "data"; lstm, lstm-lm: "tokens" */
    const char *label_field;  /**< default "label"; lstm-lm: "targets" */
    const char *length_field; /**< LSTMs: by default, all rows have the full length */
    /** Of one row: an image's three axes; mlp: any, or the columns; LSTMs: the greatest length. */
    const int64_t *shape;
    int64_t ndim;
    int64_t classes;    /**< lstm-lm: 0, or the vocabulary */
    int64_t hidden;     /**< mlp, LSTMs */
    int64_t vocabulary; /**< LSTMs */
    uint64_t flags;     /**< STK_MODEL_* */
} stk_model_opts;

/** A new net, not yet planned: "mlp", "smallnet", "alexnet", "googlenet", "resnet18" or "lstm",
 *  which by default end in a softmax loss, or "lstm-lm", which ends in a token loss. Never NULL; a
 *  failure is the net's error. */
STK_API STK_USE stk_net *stk_net_model(const char *model, const stk_model_opts *opts);

/** The models' names in turn, then NULL. */
STK_API const char *stk_net_model_name(int32_t index);

/* ---- Planning ---- */

enum {
    STK_PLAN_NO_TRAINING = 1, /**< no backward pass, and so far less memory */
    STK_PLAN_TIME_LAYERS = 2, /**< fill in the times of stk_net_layer_at() */
    /** Multiply with OpenBLAS, even where Stoker has a kernel. With CUDA, leave cuDNN out. */
    STK_PLAN_BLAS_ONLY = 4,
    /* These three change nothing on the CPU. docs/cuda-training.md has the details. */
    STK_PLAN_TF32 = 8,           /**< let products round their factors to 11 bits, for speed */
    STK_PLAN_DETERMINISTIC = 16, /**< the same bits in every run on the same GPU and libraries */
    STK_PLAN_NO_GRAPHS = 32      /**< launch each kernel by itself */
};

typedef struct stk_plan_opts {
    size_t struct_size;
    /** Decides the first weights and dropout. All ranks must use the same one. */
    uint64_t seed;
    uint64_t flags; /**< STK_PLAN_* */
    /** The most threads that compute, the caller's included. Default stk_cpu_budget(). */
    int32_t threads;
    int32_t device; /**< STK_DEVICE_HOST or STK_DEVICE_CUDA. The rest is for the latter. */
    int64_t device_index;
    /** The cudaStream_t for all of the net's work, which must outlive it. By default it has its
     * own. Release every batch that the net was given before that stream goes. */
    void *stream;
    /** Bytes that convolutions may use. Default 4 GiB, or a quarter of the free memory if less. */
    uint64_t workspace_limit;
} stk_plan_opts;

/** Ends building: takes all the memory that batches of up to `max_rows` need, starts the threads
 *  and initialises the weights. If the net multiplies with OpenBLAS, this sets that library to one
 *  thread, for the whole process. A planned net does not survive fork(). */
STK_API STK_USE stk_status stk_net_plan(stk_net *net, int64_t max_rows, const stk_plan_opts *opts);

/** The stream of a net on CUDA, for stk_iter_next_on(); else NULL. Passes and updates are queued on
 *  it and return at once, and the net's tensors are the device's memory. */
STK_API void *stk_net_stream(const stk_net *net);

/** Uses only `threads` of the planned threads from now on. No result depends on their number. */
STK_API void stk_net_set_threads(stk_net *net, int32_t threads);

/** Owned by the library. */
typedef struct stk_net_info {
    size_t struct_size;
    const char *kernels; /**< what computes, such as "avx2, OpenBLAS Haswell" */
    int64_t max_rows;
    int64_t parameters;    /**< numbers that are learned */
    uint64_t peak_bytes;   /**< all that the net holds: tensors, gradients and the two below */
    uint64_t value_bytes;  /**< outputs, their gradients and layers' scratch, which share memory */
    uint64_t thread_bytes; /**< the threads' tiles, such as im2col's */
    int32_t threads;
    int32_t device;           /**< STK_DEVICE_* */
    uint64_t workspace_bytes; /**< with CUDA: the convolutions' part of `peak_bytes` */
    int64_t graph_launches;   /**< passes so far that ran as a CUDA graph */
} stk_net_info;

/** Lasts as long as the net. Before planning, only `parameters` is set. */
STK_API const stk_net_info *stk_net_describe(const stk_net *net);

/* ---- Tensors of a planned net. Their data is writable, and they last as long as the net. ---- */

/** Parameters and buffers, in the order of the layers. NULL if there is no such tensor. */
STK_API int32_t stk_net_tensor_count(const stk_net *net);
STK_API const stk_tensor *stk_net_tensor_at(const stk_net *net, int32_t index);
STK_API const stk_tensor *stk_net_tensor(const stk_net *net, const char *name);

/** A parameter's gradient. NULL for a buffer, and with STK_PLAN_NO_TRAINING. */
STK_API const stk_tensor *stk_net_gradient(const stk_net *net, const char *name);

/** The flat arrays that the tensors are parts of. Each part starts on a multiple of 16 numbers, and
 *  the gaps hold zeros. Gradients lie as their parameters do. */
STK_API const stk_tensor *stk_net_parameters(const stk_net *net);
STK_API const stk_tensor *stk_net_gradients(const stk_net *net);
STK_API const stk_tensor *stk_net_buffers(const stk_net *net);

typedef struct stk_export_opts {
    size_t struct_size;
    uint64_t flags; /**< none so far */
} stk_export_opts;

/** Writes a safetensors file that is exactly the state_dict of the matching PyTorch module; see
 *  docs/nets.md. Whatever happens, `path` is either as it was or complete. Since 1.1. */
STK_API STK_USE stk_status stk_net_export(stk_net *net, const char *path,
                                          const stk_export_opts *opts, stk_error **error);

/* ---- Passes. They allocate nothing, and spend nothing on padding rows or steps. ---- */

enum {
    STK_PASS_TRAIN = 1,    /**< dropout on; batch norm uses the batch, and updates its buffers */
    STK_PASS_EVALUATE = 2, /**< dropout off; batch norm uses its buffers */
    STK_PASS_PREDICT = 3   /**< the same without the losses, so no labels are needed */
};

/** Dropout is a function of the seed, the layer, the step and the global row, which for row r is
 *  first_row + r * row_stride. Rank i of n passes i and n. */
typedef struct stk_pass_opts {
    size_t struct_size;
    int64_t step;
    int64_t first_row;
    int64_t row_stride; /**< default 1 */
} stk_pass_opts;

/** Runs the layers on the batch's valid rows, of which there may be none. `mode` is a STK_PASS_*.
 *  Hold the batch until the backward pass, if there is one, has returned. A label, token or column
 *  that is out of range is STK_E_DATA; no error of a pass is final. */
STK_API STK_USE stk_status stk_net_forward(stk_net *net, const stk_batch *batch, int32_t mode,
                                           const stk_pass_opts *opts);

/** The same on the first `rows` rows of the caller's dense tensors; `fields` ends with NULL. Each
 *  needs `struct_size`, `name`, `data`, `shape` (rows first), `ndim` and `dtype`. */
STK_API STK_USE stk_status stk_net_forward_tensors(stk_net *net, const stk_tensor *const *fields,
                                                   int64_t rows, int32_t mode,
                                                   const stk_pass_opts *opts);

enum {
    STK_BACKWARD_ACCUMULATE = 1 /**< add to the gradients, instead of replacing them */
};

/** Follows a forward pass of STK_PASS_TRAIN, once. The gradients are those of `loss_sum`: divide by
 *  the rows, of however many passes and ranks, for those of the mean. */
STK_API STK_USE stk_status stk_net_backward(stk_net *net, uint64_t flags);

/** Sums over the valid rows of the last forward pass. Owned by the library. */
typedef struct stk_net_result {
    size_t struct_size;
    double loss_sum;
    int64_t rows; /**< with a token loss, here and below: the targets that count */
    /** Rows whose label has the best score of the last softmax loss, and one of the best five. Ties
     *  go to the lower class. Of soft or mixed labels, the heaviest counts. If a sigmoid loss comes
     *  later, both count the rows in which exactly the labels above 0.5 have a positive score. */
    int64_t correct;
    int64_t correct_top5;
} stk_net_result;

/** Lasts until the next forward pass. With CUDA it waits for that pass; if the device has failed,
 *  the loss is NaN and stk_net_error() says why. */
STK_API const stk_net_result *stk_net_last_result(stk_net *net);

/** Copies a kept value of the last forward pass: the valid rows, each of stk_net_shape(), with
 *  zeros after a sequence's end. `capacity` counts numbers. */
STK_API STK_USE stk_status stk_net_read(stk_net *net, stk_value value, float *numbers,
                                        size_t capacity);

/** The same for the gradient of a kept input, after the backward pass. */
STK_API STK_USE stk_status stk_net_read_gradient(stk_net *net, stk_value value, float *numbers,
                                                 size_t capacity);

/* ---- The table of layers ---- */

/** Owned by the library. A ReLU that was fused into the layer before it takes no time. */
typedef struct stk_layer_info {
    size_t struct_size;
    const char *name;
    const char *kind;     /**< such as "conv" */
    const int64_t *shape; /**< of one row of its output */
    int64_t ndim;
    int64_t parameters;
    double forward_seconds; /**< in all passes since the times were reset */
    double backward_seconds;
    /** Of a convolution on CUDA: what makes its output, its input's gradient and its weights', such
     *  as "cuDNN 1, -, im2col". Else NULL. */
    const char *method;
} stk_layer_info;

/** In the order in which they run. A layer's index is its stk_value. NULL past the last. */
STK_API int32_t stk_net_layer_count(const stk_net *net);
STK_API const stk_layer_info *stk_net_layer_at(stk_net *net, int32_t index);
STK_API void stk_net_reset_times(stk_net *net);

/** Stops or resumes STK_PLAN_TIME_LAYERS. With CUDA, a timed pass waits for its end, and uses no
 *  graph. */
STK_API void stk_net_set_timing(stk_net *net, int32_t is_on);

STK_END_DECLS
#endif
