/* The back end of a build that cannot train with CUDA. It does not open. */
#include "lib/train/net/net.h"

static stk_status refuse(stk_net *net, stki_failure *failure)
{
    net->backend = NULL;
    return stki_fail(failure, STK_E_UNSUPPORTED, "this build has no CUDA, or no cuBLAS");
}

const stki_backend stki_cuda_backend = {.open = refuse};
