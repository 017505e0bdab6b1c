/* Checks that the builders of order nodes share. */
#ifndef STOKER_PIPELINE_CHAIN_REORDER_H
#define STOKER_PIPELINE_CHAIN_REORDER_H

#include "pipeline/chain/node.h"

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

/* The parameter of stk_shuffle_opts. */
#define STKI_ORDER_SEED(arguments)                                                                 \
    STKI_OPTION(arguments, seed, UNSIGNED), "Changes this order, and no random draw"

#endif
