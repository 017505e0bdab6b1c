/* The caller's communicator, with failures in the library's form. */
#ifndef STOKER_TRAIN_RANKS_COMM_H
#define STOKER_TRAIN_RANKS_COMM_H

#include <stoker/ranks.h>

#include "lib/base/error.h"

stk_status stki_comm_load(stk_comm *comm, const stk_comm *given, stki_failure *failure);

/* For the result of the communicator's function `name`. */
stk_status stki_comm_check(stk_status result, const char *name, stki_failure *failure);

stk_status stki_comm_broadcast(const stk_comm *comm, void *bytes, size_t size, int32_t root,
                               stki_failure *failure);
stk_status stki_comm_gather(const stk_comm *comm, const void *own, void *all, size_t size,
                            stki_failure *failure);

/* The same into new memory. Free it also after a failure. */
stk_status stki_comm_gather_new(const stk_comm *comm, const void *own, void **all, size_t size,
                                stki_failure *failure);

/* Makes the failure of `culprit` that of every rank. */
stk_status stki_comm_share_failure(const stk_comm *comm, int32_t culprit, stki_failure *failure);

/* Fails on every rank if `status` is an error on any. */
stk_status stki_comm_agree(const stk_comm *comm, stk_status status, stki_failure *failure);

#endif
