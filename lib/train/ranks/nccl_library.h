/* The functions of NCCL, which is loaded only when GPUs join. */
#ifndef STOKER_TRAIN_RANKS_NCCL_LIBRARY_H
#define STOKER_TRAIN_RANKS_NCCL_LIBRARY_H

#include <nccl.h>

#include "lib/base/library.h"

#define STKI_NCCL_FUNCTIONS(DO)                                                                    \
    DO(ncclGetUniqueId)                                                                            \
    DO(ncclCommInitRankConfig)                                                                     \
    DO(ncclAllReduce)                                                                              \
    DO(ncclCommGetAsyncError)                                                                      \
    DO(ncclCommAbort)                                                                              \
    DO(ncclCommFinalize)                                                                           \
    DO(ncclCommDestroy)                                                                            \
    DO(ncclGetErrorString)

typedef struct stki_nccl {
    STKI_NCCL_FUNCTIONS(STKI_LIBRARY_MEMBER)
} stki_nccl;

stk_status stki_nccl_load(stki_nccl *nccl, stki_failure *failure);

#endif
