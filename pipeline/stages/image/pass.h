/* Folds crops, resizes, flips and normalising into one pass. No pixel is touched here. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_PASS_H
#define STOKER_PIPELINE_STAGES_IMAGE_PASS_H

#include "kernels/image/filter.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/pixels.h"
#include "pipeline/stages/region.h"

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

/* A pass that changes nothing. */
void stki_pass_start(stki_pass *pass, int64_t height, int64_t width);

/* These two return false, with nothing changed, if the pass must be rendered first. A pass that has
 * just started takes either. */
bool stki_pass_crop(stki_pass *pass, const stki_region *window);
bool stki_pass_resize(stki_pass *pass, int64_t height, int64_t width);

void stki_pass_flip(stki_pass *pass, bool rows, bool columns);

/* For a pass with no normalisation yet. Fails if a mean image has another size. */
stk_status stki_pass_normalize(stki_pass *pass, const stki_normalization *normalization,
                               stk_call *call);

#endif
