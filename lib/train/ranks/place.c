#include "lib/train/ranks/place.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/random.h"
#include "lib/train/ranks/comm.h"

uint64_t stki_host_identity(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    uint64_t hash = stki_combine_text(0, name);
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        char boot[64];
        hash = fgets(boot, sizeof boot, file) ? stki_combine_text(hash, boot) : hash;
        fclose(file);
    }
    return hash;
}

static bool overlap(const stki_rank_cpus *left, const stki_rank_cpus *right)
{
    cpu_set_t both[STKI_CPU_SETS];
    CPU_AND_S(sizeof both, both, left->allowed, right->allowed);
    return CPU_COUNT_S(sizeof both, both) > 0;
}

void stki_place_of(const stki_rank_cpus *all, int32_t count, int32_t rank, stk_place *place)
{
    const stki_rank_cpus *own = &all[rank];
    int32_t sharers = 1;
    place->local_rank = 0;
    place->local_size = 1;
    for (int32_t other = 0; other < count; other++) {
        if (other != rank && all[other].host == own->host) {
            place->local_rank += other < rank;
            place->local_size++;
            sharers += overlap(own, &all[other]);
        }
    }
    /* Spare cores stay idle, since the slowest rank sets the pace. A quota is taken to be the
     * whole host's. */
    int32_t allowed = CPU_COUNT_S(sizeof own->allowed, own->allowed);
    bool has_quota = own->budget < allowed;
    place->cores = (int32_t)stki_max(own->budget / (has_quota ? place->local_size : sharers), 1);
    place->is_pinned = allowed == 1 && own->host_cores > 1;
}

static stk_status locate(const stk_comm *given, stk_place *place, stki_failure *failure)
{
    stk_comm comm;
    STKI_TRY(stki_comm_load(&comm, given, failure));
    if (!place || place->struct_size < sizeof *place) {
        return stki_fail(failure, STK_E_INVALID, "`place` is NULL, or `struct_size` is not set");
    }
    stki_rank_cpus own = {
        .host = stki_host_identity(),
        .budget = stk_cpu_budget(),
        .host_cores = (int32_t)sysconf(_SC_NPROCESSORS_ONLN),
    };
    sched_getaffinity(0, sizeof own.allowed, own.allowed);
    void *all;
    stk_status status = stki_comm_gather_new(&comm, &own, &all, sizeof own, failure);
    if (status == STK_OK) {
        stki_place_of(all, comm.size, comm.rank, place);
    }
    free(all);
    return status;
}

stk_status stk_comm_locate(const stk_comm *comm, stk_place *place, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(locate(comm, place, &failure), &failure, error);
}
