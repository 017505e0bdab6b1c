/* Gives each compilation of the kernels its own names. The build defines STKI_NN_VARIANT. */
#ifndef STOKER_KERNELS_NN_VARIANT_H
#define STOKER_KERNELS_NN_VARIANT_H

#include "kernels/nn/kernels.h"

#define STKI_PASTE(name, variant) name##_##variant
#define STKI_NAMED(name, variant) STKI_PASTE(name, variant)
#define STKI_VARIANT(name) STKI_NAMED(name, STKI_NN_VARIANT)

/* Each file has one of these, which puts its kernels in the table. */
#define STKI_EACH_FAMILY(DO, variant)                                                              \
    DO(stki_nn_columns, variant)                                                                   \
    DO(stki_nn_elementwise, variant)                                                               \
    DO(stki_nn_lstm, variant)                                                                      \
    DO(stki_nn_normalize, variant)                                                                 \
    DO(stki_nn_pooling, variant)                                                                   \
    DO(stki_nn_rearrange, variant)                                                                 \
    DO(stki_nn_softmax, variant)

#define STKI_DECLARE_FAMILY(name, variant)                                                         \
    void STKI_PASTE(name, variant)(stki_nn_kernels * kernels);
STKI_EACH_FAMILY(STKI_DECLARE_FAMILY, portable)
STKI_EACH_FAMILY(STKI_DECLARE_FAMILY, avx2)
STKI_EACH_FAMILY(STKI_DECLARE_FAMILY, avx512)

void stki_multiply_avx512(const stki_product *product, float *workspace);

#endif
