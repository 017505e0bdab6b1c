/* Warns of random geometry after which two fields of a sample no longer line up. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_ALIGNMENT_H
#define STOKER_PIPELINE_STAGES_IMAGE_ALIGNMENT_H

#include <stdbool.h>

#include <stoker/dataset.h>

/* For a dataset whose newest stage is one on pixels, or that has failed. It consumes `top`. */
STK_USE stk_dataset *stki_warn_if_unaligned(stk_dataset *top);

/* Warns if an image has moved before the newest stage, which marks a field of coordinates. */
STK_USE stk_dataset *stki_warn_if_marked_late(stk_dataset *top);

/* Warns if the images and annotations on the sides of `top`, a zip, have not moved together. */
STK_USE stk_dataset *stki_warn_if_sides_are_unaligned(stk_dataset *top);

/* Whether any stage of the chain, which may be NULL, moves boxes. */
bool stki_boxes_have_moved(const stk_dataset *node);

#endif
