/* Convolution by cuDNN 9. All functions from stki_dnn_start() on need the device to be entered. */
#ifndef STOKER_TRAIN_CUDA_DNN_H
#define STOKER_TRAIN_CUDA_DNN_H

#include "lib/device/device.h"
#include "lib/train/net/net.h"

typedef struct stki_dnn stki_dnn;

/* A convolution's three arrays. Each of its passes makes one from the other two; in the backward
 * passes, the output and what is made are gradients. */
typedef enum stki_conv_part {
    STKI_CONV_OUTPUT,
    STKI_CONV_INPUT,
    STKI_CONV_FILTERS,
    STKI_CONV_PARTS
} stki_conv_part;

typedef struct stki_conv_job {
    stki_conv_part made;
    float *arrays[STKI_CONV_PARTS];
    bool accumulate;
    void *workspace;
    size_t workspace_bytes;
} stki_conv_job;

typedef enum stki_dnn_math {
    STKI_DNN_F32,
    STKI_DNN_DEFAULT, /* may be TF32 */
    STKI_DNN_TENSOR_CORES,
    STKI_DNN_CONVERTED /* may be f16 */
} stki_dnn_math;

/* How an algorithm did in a search. */
typedef struct stki_dnn_trial {
    int algorithm;
    stki_dnn_math math;
    bool worked;
    bool deterministic;
    float milliseconds;
    size_t bytes;
} stki_dnn_trial;

enum {
    STKI_DNN_MOST_TRIALS = 24
};

/* The fastest trial that the plan's flags and the limit allow, or one that has not `worked`. */
stki_dnn_trial stki_dnn_choose(const stki_dnn_trial *trials, int count, uint64_t plan_flags,
                               size_t limit);

/* Needs no device. Close it also after a failure. */
stk_status stki_dnn_open(stki_dnn **opened, stki_failure *failure);
void stki_dnn_close(stki_dnn *dnn);

/* Such as 91900. */
int stki_dnn_version(const stki_dnn *dnn);

/* Sets what the search, the measure and the run are about. False if cuDNN refuses the layer, or
 * expects another output. Needs no device. */
bool stki_dnn_describe(stki_dnn *dnn, const stki_layer *layer, int64_t rows, stki_dnn_math math);

stk_status stki_dnn_start(stki_dnn *dnn, stki_failure *failure);
stk_status stki_dnn_use_stream(stki_dnn *dnn, stki_stream *stream, stki_failure *failure);

/* Times each algorithm on the job's arrays. Returns the number of trials. */
int stki_dnn_search(stki_dnn *dnn, const stki_conv_job *job,
                    stki_dnn_trial trials[STKI_DNN_MOST_TRIALS]);

/* The workspace that the algorithm needs, or SIZE_MAX if it cannot do the job. */
size_t stki_dnn_measure(stki_dnn *dnn, stki_conv_part made, int algorithm);

stk_status stki_dnn_run(stki_dnn *dnn, const stki_conv_job *job, int algorithm,
                        stki_failure *failure);

#endif
