/* What the builders of layers share. */
#ifndef STOKER_TRAIN_NET_GRAPH_H
#define STOKER_TRAIN_NET_GRAPH_H

#include "lib/train/net/net.h"

/* BLAS counts in 32 bits, so no side of a matrix may be longer. */
#define STKI_LARGEST_SIDE INT32_MAX

/* A layer in the making. Its first failure stays, and makes the calls below do nothing. */
typedef struct stki_draft {
    stk_net *net;
    stki_layer *layer; /* never NULL */
    stki_layer spare;  /* stands in for a layer that could not be made */
    stki_failure failure;
} stki_draft;

/* `forms` holds the stki_form bits that the inputs may have. The layer starts with the shape of its
 * first input. */
void stki_draft_begin(stki_draft *draft, stk_net *net, stki_layer_kind kind, const char *name,
                      const stk_value *inputs, int32_t input_count, unsigned forms);

static inline bool stki_draft_ok(const stki_draft *draft)
{
    return draft->failure.status == STK_OK;
}

/* Fails the draft with STK_E_INVALID unless `condition` holds. */
#define STKI_DEMAND(draft, condition, ...)                                                         \
    ((void)(!stki_draft_ok(draft) || (condition) ||                                                \
            stki_fail(&(draft)->failure, STK_E_INVALID, __VA_ARGS__)))

/* `*loaded` is zeroed at least. */
#define STKI_DRAFT_OPTIONS(draft, loaded, given)                                                   \
    stki_draft_options((draft), (loaded), sizeof *(loaded), (given))
void stki_draft_options(stki_draft *draft, void *loaded, size_t size, const void *given);

void stki_draft_flags(stki_draft *draft, uint64_t flags, uint64_t allowed);

/* Demands that `size` be from 1 to STKI_LARGEST_SIDE. */
void stki_draft_size(stki_draft *draft, const char *what, int64_t size);

/* Zeroed memory that lasts as long as the net; NULL if the draft has failed. */
void *stki_draft_take(stki_draft *draft, size_t count, size_t size);

/* Has the layer read the field NAME + SUFFIX. */
void stki_draft_field(stki_draft *draft, int place, const char *name, const char *suffix);

/* `shape` ends at its first zero. */
typedef struct stki_tensor_spec {
    const char *suffix;
    int64_t shape[STKI_MOST_AXES];
    stki_fill fill;
    float scale;
    bool is_buffer;
} stki_tensor_spec;

void stki_draft_tensor(stki_draft *draft, int place, stki_tensor_spec spec);

/* Adds the layer to the net, or makes the failure the net's. */
stk_value stki_draft_end(stki_draft *draft);

/* NULL if there is no such value. */
stki_layer *stki_net_layer(const stk_net *net, stk_value value);

/* The input, flattened first if it is an image. `user` names the layer that asks, or is NULL. */
stk_value stki_net_flattened(stk_net *net, stk_value input, const char *user);

/* As in "an image of 3x32x32". */
typedef struct stki_shape_phrase {
    char text[96];
} stki_shape_phrase;

stki_shape_phrase stki_describe_shape(const stki_shape *shape);

#endif
