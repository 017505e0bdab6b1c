/* For builds without NCCL's header, whose GPUs sum through host memory. */
#include "lib/train/ranks/ranks.h"

stk_status stki_ranks_try_nccl(stki_ranks *ranks, const stk_join_opts *opts, stki_failure *failure)
{
    (void)ranks, (void)opts, (void)failure;
    return STK_OK;
}
