/* Finds the fields that a layer reads, and checks their types and shapes. */
#ifndef STOKER_TRAIN_NET_BIND_H
#define STOKER_TRAIN_NET_BIND_H

#include "lib/train/net/net.h"

/* One of the two is set. */
typedef struct stki_feed {
    const stk_batch *batch;
    const stk_tensor *const *tensors;
} stki_feed;

/* Fills in the layer's `fields`, and an input's packing, for `net->rows` rows: at least one. */
stk_status stki_bind(stk_net *net, stki_layer *layer, const stki_feed *feed, stki_failure *failure);

#endif
