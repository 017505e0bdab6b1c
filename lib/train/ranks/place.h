/* Which ranks share a host, and how they share its cores. */
#ifndef STOKER_TRAIN_RANKS_PLACE_H
#define STOKER_TRAIN_RANKS_PLACE_H

#include <sched.h>

#include <stoker/ranks.h>

enum {
    STKI_CPU_SETS = 4
};

/* What a rank tells the others. */
typedef struct stki_rank_cpus {
    uint64_t host;
    cpu_set_t allowed[STKI_CPU_SETS];
    int32_t budget; /* below the count of `allowed` under a quota */
    int32_t host_cores;
} stki_rank_cpus;

/* A hash of this host's name and its boot id. Machines made from one image may share the first, and
 * containers on one machine share the second. */
uint64_t stki_host_identity(void);

void stki_place_of(const stki_rank_cpus *all, int32_t count, int32_t rank, stk_place *place);

#endif
