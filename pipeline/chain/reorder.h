/* Checks that the builders of order nodes share. */
#ifndef STOKER_PIPELINE_CHAIN_REORDER_H
#define STOKER_PIPELINE_CHAIN_REORDER_H

#include "pipeline/chain/node.h"

/* Fails unless `input` is finite and indexed, and has the same record at each position in every
 * epoch, with none twice. */
stk_status stki_need_stable_order(const stk_dataset *input, stki_failure *failure);

stk_status stki_check_tail(int32_t tail, stki_failure *failure);

#endif
