/* The launchers of a build without CUDA. No device opens there, so they are never reached. */
#include "kernels/cuda/finish.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    NOT_SUPPORTED = 801 /* cudaErrorNotSupported */
};

int stki_finish_launch(const stki_finish *finish, const void *rows, int64_t count, void *target,
                       struct CUstream_st *stream)
{
    return NOT_SUPPORTED;
}
