/* Folds crops, resizes, flips and normalising into one pass. No pixel is touched here. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_PASS_H
#define STOKER_PIPELINE_STAGES_IMAGE_PASS_H

#include "kernels/image/filter.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/pixels.h"
#include "pipeline/stages/region.h"

/* The result has `size` places: `before` of padding, then `pixels.count` pixels, then padding
 * again. The pixels are resampled from the part of the source that begins at `source_start`. */
typedef struct stki_axis {
    int64_t size;
    int64_t before;
    int64_t source_start;
    stki_resampling pixels;
} stki_axis;

/* What padding holds: one element for all channels, or one for each, in their stored order. */
typedef struct stki_padding {
    const uint8_t *elements;
    size_t size; /* in bytes; 0 for zeros */
} stki_padding;

typedef struct stki_view {
    stki_axis rows;
    stki_axis columns;
    stki_padding padding;
} stki_view;

/* As many operations as one sweep over the pixels can do. */
typedef struct stki_pass {
    stki_view view;
    const stki_normalization *normalization; /* of all of the view, padding too; may be NULL */
    stki_view mean_view;                     /* into its mean image; set along with it */
} stki_pass;

static inline bool stki_view_resizes(const stki_view *view)
{
    return view->rows.pixels.source_size != view->rows.pixels.resized_size ||
           view->columns.pixels.source_size != view->columns.pixels.resized_size;
}

static inline bool stki_view_has_pixels(const stki_view *view)
{
    return view->rows.pixels.count > 0 && view->columns.pixels.count > 0;
}

/* Whether the view has just the bytes of `source`, in their order. */
bool stki_view_is_all_of(const stki_view *view, const stki_image *source);

void stki_axis_flip(stki_axis *axis);

/* A pass that changes nothing. */
void stki_pass_start(stki_pass *pass, int64_t height, int64_t width);

/* These two return false, with nothing changed, if the pass must be rendered first. A pass that has
 * just started takes either. */
bool stki_pass_crop(stki_pass *pass, const stki_region *window, const stki_padding *padding);
bool stki_pass_resize(stki_pass *pass, int64_t height, int64_t width, int32_t filter);

void stki_pass_flip(stki_pass *pass, bool rows, bool columns);

/* A part of the source that holds all the pixels that the pass reads. It may be empty. */
stki_region stki_pass_reach(const stki_pass *pass);

/* For a pass with no normalisation yet. Fails if a mean image has another size. */
stk_status stki_pass_normalize(stki_pass *pass, const stki_normalization *normalization,
                               stk_call *call);

#endif
