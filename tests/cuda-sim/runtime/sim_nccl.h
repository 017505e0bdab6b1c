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
    /* From now on nothing that needs the other ranks ends, and a sum holds up its stream until
     * that rank aborts. Within a host, NCCL does not notice. */
    atomic_bool has_lost_a_peer;
    atomic_bool reports_the_loss; /* as it may over a network */
} sim_nccl_state;

extern sim_nccl_state sim_nccl;

#endif
