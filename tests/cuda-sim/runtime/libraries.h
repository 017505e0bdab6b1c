/* dlopen() and dlsym() are wrapped, so that the product's own loader finds the stand-ins. Every
 * other library is missing. A module that is named by its absolute path is really loaded. */
#ifndef STOKER_TESTS_SIM_LIBRARIES_H
#define STOKER_TESTS_SIM_LIBRARIES_H

typedef struct sim_function {
    const char *name; /* NULL ends a library */
    void *address;
} sim_function;

#define SIM_FUNCTION(function)                                                                     \
    {                                                                                              \
#function, (void *)(function)                                                              \
    }

extern const sim_function sim_cublas[];
extern const sim_function sim_cudnn[];
extern const sim_function sim_nccl_functions[];

/* The stand-ins whose file names contain this variable's value are missing too. */
#define SIM_NO_LIBRARIES "STOKER_SIM_NO_LIBRARIES"

#endif
