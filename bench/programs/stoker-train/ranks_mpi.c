#include "bench/programs/stoker-train/ranks_mpi.h"

#include <stoker/mpi.h>

static const char *open_world(stk_comm *comm)
{
    static stk_mpi mpi;
    int granted;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted) != MPI_SUCCESS) {
        return "MPI could not be started";
    }
    *comm = stk_mpi_comm(&mpi, MPI_COMM_WORLD);
    return granted >= MPI_THREAD_FUNNELED ? NULL : "this MPI does not allow threads";
}

static void close_world(void)
{
    MPI_Finalize();
}

static void abort_world(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

STK_API const mpi_module stoker_mpi_module_1 = {open_world, close_world, abort_world};
