/* What a test can set and ask of the stand-in for NCCL, whose ranks are threads. */
#ifndef STOKER_TESTS_SIM_NCCL_H
#define STOKER_TESTS_SIM_NCCL_H

#include <stdatomic.h>

typedef struct sim_nccl_state {
    /* Counts, over all ranks. */
    atomic_int live;
    atomic_int sums;
    atomic_int aborts;

    atomic_bool refuses_to_connect;
    /* From now on a sum never ends, and after some polls gives a remote error. When all ranks have
     * aborted, their streams run again. */
    atomic_bool has_lost_a_peer;
} sim_nccl_state;

extern sim_nccl_state sim_nccl;

#endif
