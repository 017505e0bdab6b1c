/* For a build without cuDNN's headers. Opening fails, so nothing else is reached. */
#include "lib/train/cuda/dnn.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

stk_status stki_dnn_open(stki_dnn **opened, stki_failure *failure)
{
    *opened = NULL;
    return stki_fail(failure, STK_E_UNSUPPORTED, "this build has no cuDNN");
}

void stki_dnn_close(stki_dnn *dnn)
{
}

int stki_dnn_version(const stki_dnn *dnn)
{
    return 0;
}

bool stki_dnn_describe(stki_dnn *dnn, const stki_layer *layer, int64_t rows, stki_dnn_math math)
{
    return false;
}

stk_status stki_dnn_start(stki_dnn *dnn, stki_failure *failure)
{
    return STK_E_UNSUPPORTED;
}

stk_status stki_dnn_use_stream(stki_dnn *dnn, stki_stream *stream, stki_failure *failure)
{
    return STK_E_UNSUPPORTED;
}

int stki_dnn_search(stki_dnn *dnn, const stki_conv_job *job,
                    stki_dnn_trial trials[STKI_DNN_MOST_TRIALS])
{
    return 0;
}

size_t stki_dnn_measure(stki_dnn *dnn, stki_conv_part made, int algorithm)
{
    return SIZE_MAX;
}

stk_status stki_dnn_run(stki_dnn *dnn, const stki_conv_job *job, int algorithm,
                        stki_failure *failure)
{
    return STK_E_UNSUPPORTED;
}
