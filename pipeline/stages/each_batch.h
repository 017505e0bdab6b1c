/* One pass over a data set, for what is learnt from it, such as a vocabulary. */
#ifndef STOKER_PIPELINE_STAGES_EACH_BATCH_H
#define STOKER_PIPELINE_STAGES_EACH_BATCH_H

#include <stoker/iter.h>

/* Calls `visit` until the batches end or it fails, and releases `batches`. If the iterator fails,
 * `*error` gets a copy of its error, which names the stage and the sample. */
stk_status stki_each_batch(stk_dataset *batches, const stk_iter_opts *opts,
                           stk_status (*visit)(void *user, const stk_batch *batch), void *user,
                           stk_error **error);

/* Ends a public function with such a copy: moves it to `*error`, or frees it if `error` is NULL. */
stk_status stki_error_pass_on(stk_error *copy, stk_error **error);

#endif
