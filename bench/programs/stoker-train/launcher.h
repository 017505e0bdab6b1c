/* What started this process, as far as the environment tells. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_LAUNCHER_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_LAUNCHER_H

#include <stdbool.h>

/* Set to 1, it hides any launcher. */
#define ALONE_VARIABLE "STOKER_ALONE"

typedef struct launcher {
    long count;           /* of the processes that it started; 0 with no launcher */
    const char *variable; /* that says so */
    bool starts_mpi;
} launcher;

launcher launcher_find(void);

#endif
