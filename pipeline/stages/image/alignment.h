/* Warns of random geometry after which two fields of a sample no longer line up. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_ALIGNMENT_H
#define STOKER_PIPELINE_STAGES_IMAGE_ALIGNMENT_H

#include <stoker/dataset.h>

/* For a dataset whose newest stage is one on pixels, or that has failed. It consumes `top`. */
STK_USE stk_dataset *stki_warn_if_unaligned(stk_dataset *top);

#endif
