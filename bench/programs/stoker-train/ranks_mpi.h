/* The module that holds stoker-train's MPI. It is loaded only under a launcher, so that the program
 * starts as fast without it, and runs on machines that have no MPI. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_MPI_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_MPI_H

#include <stoker/ranks.h>

#define MPI_MODULE_FILE "stoker-train-mpi.so"
#define MPI_MODULE_SYMBOL "stoker_mpi_module_1"

typedef struct mpi_module {
    /* Returns NULL, or why it failed. */
    const char *(*open)(stk_comm *comm);
    void (*close)(void);
    /* Ends every rank. */
    void (*abort)(int status);
} mpi_module;

#endif
