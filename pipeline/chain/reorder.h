/* Checks that the builders of order nodes share. */
#ifndef STOKER_PIPELINE_CHAIN_REORDER_H
#define STOKER_PIPELINE_CHAIN_REORDER_H

#include "pipeline/chain/node.h"

/* Fails unless the order of `input` may still be changed. */
stk_status stki_need_positions(const stk_dataset *input, stki_failure *failure);

/* Fails unless `input` is finite and indexed, and has the same record at each position in every
 * epoch, with none twice. */
stk_status stki_need_stable_order(const stk_dataset *input, stki_failure *failure);

/* A take that counts positions, holes included, so that the result stays indexed. */
STK_USE stk_dataset *stki_ds_take_positions(stk_dataset *dataset, int64_t count);

/* For a builder whose arguments are a second dataset. It consumes both. */
typedef struct stki_join_arguments {
    stk_dataset *second;
} stki_join_arguments;

STK_USE stk_dataset *stki_ds_join(stk_dataset *first, const stki_definition *definition,
                                  stk_dataset *second);

/* stki_node_push() for a node with a `second`, which is borrowed and has the same fields. */
stk_status stki_node_push_pair(stk_dataset **dataset, stki_node_kind kind, stk_dataset *second,
                               stki_failure *failure);

/* For a builder that consumes many. It gives `whole`, or else the first part that had failed. */
STK_USE stk_dataset *stki_ds_release_parts(stk_dataset *whole, stk_dataset *const *parts,
                                           int32_t count);

/* The parameter of stk_shuffle_opts. */
#define STKI_ORDER_SEED(arguments)                                                                 \
    STKI_OPTION(arguments, seed, UNSIGNED), "Changes this order, and no random draw"

/* For a node that takes positions from anywhere: warns if a source beneath it has groups. */
stk_status stki_warn_of_scattering(stk_dataset *node, const char *stage, stki_failure *failure);

#endif
