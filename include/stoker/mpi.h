/* The communicator of ranks.h, on MPI 3 or later. MPI libraries disagree on their types, so this is
 * compiled into your program, and no library of Stoker's links MPI. Stoker has threads, and calls
 * MPI only on yours: initialise it with MPI_THREAD_FUNNELED or better.
 */
#ifndef STOKER_MPI_H
#define STOKER_MPI_H

#include <mpi.h>

#include <stoker/ranks.h>

STK_BEGIN_DECLS

enum {
    STKI_MPI_MOST_SUMS = 64
};

/** Room for the adapter's state. Its members are private. */
typedef struct stk_mpi {
    size_t sum_count;
    MPI_Request sums[STKI_MPI_MOST_SUMS];
    MPI_Comm ranks;
} stk_mpi;

static inline stk_status stki_mpi_status(int result)
{
    return result == MPI_SUCCESS ? STK_OK : STK_E_IO;
}

static inline stk_status stki_mpi_broadcast(void *user, void *bytes, size_t size, int32_t root)
{
    return stki_mpi_status(MPI_Bcast(bytes, (int)size, MPI_BYTE, root, ((stk_mpi *)user)->ranks));
}

static inline stk_status stki_mpi_gather(void *user, const void *own, void *all, size_t size)
{
    return stki_mpi_status(MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE,
                                         ((stk_mpi *)user)->ranks));
}

static inline stk_status stki_mpi_sum(void *user, float *numbers, size_t count)
{
    stk_mpi *mpi = (stk_mpi *)user;
    if (mpi->sum_count == STKI_MPI_MOST_SUMS) {
        mpi->sum_count = 0;
        if (MPI_Waitall(STKI_MPI_MOST_SUMS, mpi->sums, MPI_STATUSES_IGNORE) != MPI_SUCCESS) {
            return STK_E_IO;
        }
    }
    return stki_mpi_status(MPI_Iallreduce(MPI_IN_PLACE, numbers, (int)count, MPI_FLOAT, MPI_SUM,
                                          mpi->ranks, &mpi->sums[mpi->sum_count++]));
}

static inline stk_status stki_mpi_poll(void *user)
{
    stk_mpi *mpi = (stk_mpi *)user;
    int is_done = 0;
    if (MPI_Testall((int)mpi->sum_count, mpi->sums, &is_done, MPI_STATUSES_IGNORE) != MPI_SUCCESS) {
        return STK_E_IO;
    }
    mpi->sum_count = is_done ? 0 : mpi->sum_count;
    return is_done ? STK_OK : STK_TIMEOUT;
}

/** A communicator over `ranks`. It points to `mpi`, which must last as long as it is used. There is
 *  nothing to free. */
static inline stk_comm stk_mpi_comm(stk_mpi *mpi, MPI_Comm ranks)
{
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    mpi->ranks = ranks;
    mpi->sum_count = 0;
    stk_comm comm = {sizeof comm,     mpi,          rank,         size, stki_mpi_broadcast,
                     stki_mpi_gather, stki_mpi_sum, stki_mpi_poll};
    return comm;
}

STK_END_DECLS
#endif
