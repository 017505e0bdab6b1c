/* What a device must offer to run a net. The graph, the memory plan and the order of the passes are
 * the same for all; how a value's numbers are arranged is the back end's own affair. */
#ifndef STOKER_TRAIN_NET_BACKEND_H
#define STOKER_TRAIN_NET_BACKEND_H

#include <stdbool.h>

#include <stoker/net.h>

#include "kernels/solver/solver.h"
#include "lib/base/error.h"

struct stki_layer;

/* One pass: `run` calls the back end's forward or backward for each layer. */
typedef struct stki_walk {
    void (*run)(stk_net *net, const struct stki_walk *walk);
    bool is_backward;
    void (*ready)(void *user, int64_t first); /* a stki_gradients_fn, or NULL */
    void *user;
} stki_walk;

/* Where a forward pass's totals wait for the host. */
enum {
    STKI_LAST_RESULT,
    STKI_TRAINER_RESULT,
    STKI_RESULT_SLOTS
};

typedef struct stki_backend {
    /* Sets `net->device` and `net->info.kernels`, and each layer's `needs`. */
    stk_status (*open)(stk_net *net, stki_failure *failure);
    /* Also after a failed open. */
    void (*close)(stk_net *net);
    /* NULL for a device that has no threads of ours. */
    void (*set_threads)(stk_net *net, int32_t threads);

    /* Zeroed memory of the device, aligned to 64 bytes, or NULL. Releasing NULL is fine. */
    void *(*allocate)(stk_net *net, size_t bytes);
    void (*release)(stk_net *net, void *memory);
    void (*zero)(stk_net *net, void *memory, size_t bytes);
    void (*upload)(stk_net *net, void *device, const void *host, size_t bytes);
    void (*download)(stk_net *net, void *host, const void *device, size_t bytes);

    /* Checks the numbers in a layer's fields, before any layer runs and changes anything. */
    stk_status (*check)(stk_net *net, const struct stki_layer *layer, stki_failure *failure);
    /* Neither is called for a layer whose output would be empty. */
    void (*forward)(stk_net *net, const struct stki_layer *layer);
    /* It may overwrite the gradient of the layer's output, and what the forward pass saved. */
    void (*backward)(stk_net *net, const struct stki_layer *layer);
    /* Copies `numbers`, a layer's output or its gradient, out in the public arrangement. */
    void (*read)(stk_net *net, const struct stki_layer *layer, const float *numbers, float *host);

    /* A solver's update of all parameters. If `clip_norm` is not 0, it first lowers `update.scale`
     * as the gradients' norm requires, so that a device need not ask the host. */
    void (*update)(stk_net *net, stki_update update, const stki_update_arrays *arrays,
                   double clip_norm);

    /* The rest is NULL, unless the device works behind the host. */

    /* The device's first failure, which is final. */
    stk_status (*status)(const stk_net *net, stki_failure *failure);
    void (*wait)(stk_net *net);
    /* Follows the binding of a field, and points its `data` to the host if the host reads it.
     * `batch` may be NULL. */
    stk_status (*adopt)(stk_net *net, struct stki_layer *layer, int place, const stk_batch *batch,
                        const stk_tensor *tensor, stki_failure *failure);
    /* Runs the walk, or repeats what an earlier one queued. It times the layers itself. */
    void (*run_pass)(stk_net *net, const stki_walk *walk);
    /* For a trainer. If the last forward pass's loss is not finite, updates do nothing until that
     * result was awaited or another is posted. */
    void (*post_result)(stk_net *net, int slot);
    /* Fills in all but the rows. */
    void (*await_result)(stk_net *net, int slot, stk_net_result *result);
} stki_backend;

extern const stki_backend stki_cpu_backend, stki_cuda_backend;

#endif
