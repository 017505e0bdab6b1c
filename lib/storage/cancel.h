/* Lets another thread end a wait for data. */
#ifndef STOKER_LIB_STORAGE_CANCEL_H
#define STOKER_LIB_STORAGE_CANCEL_H

#include <stdatomic.h>

#include "lib/base/error.h"

enum {
    /* Whoever waits looks at the flag this often, so setting it needs no lock and wakes nobody. */
    STKI_CANCEL_POLL_MS = 20
};

typedef atomic_bool stki_cancel;

/* `cancel` is NULL where nobody can cancel. */
static inline stk_status stki_cancel_check(const stki_cancel *cancel, stki_failure *failure)
{
    return cancel && atomic_load_explicit(cancel, memory_order_relaxed)
               ? stki_fail(failure, STK_E_CANCELLED, "the read was cancelled")
               : STK_OK;
}

#endif
