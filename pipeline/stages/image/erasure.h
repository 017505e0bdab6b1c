/* Erases a rectangle, to zeros or to noise. The GPU's finishing kernel does the same. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_ERASURE_H
#define STOKER_PIPELINE_STAGES_IMAGE_ERASURE_H

#include "kernels/augment/kernels.h"
#include "kernels/cuda/finish.h"
#include "pipeline/stages/image/pixels.h"

/* `image` is dense. For noise, it is f32, f16 or bf16. */
void stki_erase(const stki_image *image, const stki_erasure *erasure,
                const stki_augment_kernels *kernels);

#endif
