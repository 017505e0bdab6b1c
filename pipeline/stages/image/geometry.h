/* Resolves operations into where each pixel of the result comes from. No pixel is touched here. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_GEOMETRY_H
#define STOKER_PIPELINE_STAGES_IMAGE_GEOMETRY_H

#include "kernels/image/filter.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/operation.h"

/* The result has `size` places: `before` zeros, then `pixels.count` pixels, then zeros again. The
 * pixels are resampled from the part of the source that begins at `source_start`. */
typedef struct stki_axis {
    int64_t size;
    int64_t before;
    int64_t source_start;
    stki_resampling pixels;
} stki_axis;

typedef struct stki_view {
    stki_axis rows;
    stki_axis columns;
} stki_view;

/* As many operations as one sweep over the pixels can do. */
typedef struct stki_pass {
    stki_view view;
    const stki_normalization *normalization; /* of all of the view, zeros too; may be NULL */
    stki_view mean_view;                     /* into its mean image; set along with it */
} stki_pass;

static inline bool stki_view_resizes(const stki_view *view)
{
    return view->rows.pixels.source_size != view->rows.pixels.resized_size ||
           view->columns.pixels.source_size != view->columns.pixels.resized_size;
}

void stki_axis_flip(stki_axis *axis);

/* Folds operations from `*next` on into one pass over an image of this size, with the draws of the
 * sample of `call`. Stops at `end`, or at the first that needs the pixels made so far. */
stk_status stki_pass_resolve(stki_pass *pass, int64_t height, int64_t width,
                             const stki_operation **next, const stki_operation *end,
                             stk_call *call);

/* Changes `image` to the size and format that `operation` gives. Unknown sides are allowed. */
void stki_operation_describe(const stki_operation *operation, stki_image *image);

#endif
