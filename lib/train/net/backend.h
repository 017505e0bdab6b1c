/* What a device must offer to run a net. The graph, the memory plan and the order of the passes are
 * the same for all; how a value's numbers are arranged is the back end's own affair. */
#ifndef STOKER_TRAIN_NET_BACKEND_H
#define STOKER_TRAIN_NET_BACKEND_H

#include <stoker/net.h>

#include "kernels/solver/solver.h"
#include "lib/base/error.h"

struct stki_layer;

typedef struct stki_backend {
    /* Sets `net->device` and `net->info.kernels`, and each layer's `needs`. */
    stk_status (*open)(stk_net *net, stki_failure *failure);
    /* Also after a failed open. */
    void (*close)(stk_net *net);
    void (*set_threads)(stk_net *net, int32_t threads);

    /* Zeroed memory of the device, aligned to 64 bytes, or NULL. Releasing NULL is fine. */
    void *(*allocate)(stk_net *net, size_t bytes);
    void (*release)(stk_net *net, void *memory, size_t bytes);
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
} stki_backend;

extern const stki_backend stki_cpu_backend;

#endif
