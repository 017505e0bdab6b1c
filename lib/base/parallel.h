/* A loop whose rounds run on several threads, for the work of opening a data set. */
#ifndef STOKER_BASE_PARALLEL_H
#define STOKER_BASE_PARALLEL_H

#include "lib/base/error.h"

enum {
    STKI_MOST_LOOP_THREADS = 64
};

typedef stk_status (*stki_round_fn)(void *user, int64_t number, stki_failure *failure);

/* Runs the rounds below `count` on up to `threads` threads, of which the caller's is one. It gives
 * the failure of the first round that fails, whatever the timing; later ones may not run. */
stk_status stki_parallel_for(int64_t count, int64_t threads, stki_round_fn round, void *user,
                             stki_failure *failure);

#endif
