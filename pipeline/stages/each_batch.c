#include "pipeline/stages/each_batch.h"

#include <stoker/dataset.h>

#include "lib/base/error.h"

stk_status stki_each_batch(stk_dataset *batches, const stk_iter_opts *opts,
                           stk_status (*visit)(void *user, const stk_batch *batch), void *user,
                           stk_error **error)
{
    stk_iter *iter = stk_iter_open(batches, opts);
    stk_ds_release(batches);
    stk_status status = STK_OK;
    while (status == STK_OK) {
        stk_batch *batch;
        status = stk_iter_next(iter, &batch);
        if (status == STK_OK) {
            status = visit(user, batch);
            stk_batch_release(batch);
        } else if (status < 0) {
            *error = stki_error_copy(stk_iter_error(iter));
        }
    }
    stk_iter_close(iter);
    return status == STK_END ? STK_OK : status;
}

stk_status stki_error_pass_on(stk_error *copy, stk_error **error)
{
    stk_status status = copy->status;
    if (error) {
        *error = copy;
    } else {
        stk_error_free(copy);
    }
    return status;
}
