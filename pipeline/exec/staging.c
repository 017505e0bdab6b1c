/* A build without CUDA: opening refuses, so the rest is never reached. */
#include "pipeline/exec/staging.h"

static stk_status refuse(stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED, "this build of Stoker has no CUDA");
}

stk_status stki_staging_open(stki_executor *executor, stki_failure *failure)
{
    (void)executor;
    return refuse(failure);
}

stk_status stki_staging_allocate(stki_executor *executor, stki_slab *slab, int64_t bytes,
                                 stki_failure *failure)
{
    (void)executor, (void)slab, (void)bytes;
    return refuse(failure);
}

stk_status stki_staging_hand_over(stki_executor *executor, stk_batch *batch, bool has_stream,
                                  void *stream, stki_failure *failure)
{
    (void)executor, (void)batch, (void)has_stream, (void)stream;
    return refuse(failure);
}

void stki_staging_free(stki_executor *executor, stki_slab *slab)
{
    (void)executor, (void)slab;
}
void stki_staging_filled(stki_executor *executor)
{
    (void)executor;
}
void stki_staging_release(stki_executor *executor, stk_batch *batch)
{
    (void)executor, (void)batch;
}
void stki_staging_retire(stki_executor *executor, stki_slab *slab)
{
    (void)executor, (void)slab;
}
void stki_staging_stop(stki_executor *executor)
{
    (void)executor;
}
void stki_staging_close(stki_executor *executor)
{
    (void)executor;
}
