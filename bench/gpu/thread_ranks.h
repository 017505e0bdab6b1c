/* Ranks as threads of one process, for machines that have no MPI. */
#ifndef STOKER_BENCH_GPU_THREAD_RANKS_H
#define STOKER_BENCH_GPU_THREAD_RANKS_H

#include <stoker/ranks.h>

enum {
    THREAD_RANKS_MOST = 16
};

typedef struct thread_ranks thread_ranks;

/* For up to THREAD_RANKS_MOST. The program ends if it cannot have the memory, or a thread. */
thread_ranks *thread_ranks_new(int32_t size);
void thread_ranks_free(thread_ranks *ranks);

/* Calls `body` on a thread for each rank, and waits for them all. A rank's communicator lasts until
 * they are freed. */
void thread_ranks_run(thread_ranks *ranks, void (*body)(const stk_comm *comm, void *user),
                      void *user);

#endif
