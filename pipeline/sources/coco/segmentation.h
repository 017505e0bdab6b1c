/* Paints a COCO segmentation: polygons, or run lengths as a list or as a string. */
#ifndef STOKER_PIPELINE_SOURCES_COCO_SEGMENTATION_H
#define STOKER_PIPELINE_SOURCES_COCO_SEGMENTATION_H

#include "lib/base/error.h"
#include "lib/text/utf8.h"

typedef struct stki_mask_canvas {
    uint8_t *pixels;
    int64_t height;
    int64_t width;
    /* Working memory of height + 1 rows. It holds zeros, also after painting has succeeded. */
    uint8_t *crossings;
    /* Working memory of as many bytes as the segmentation's text has. */
    char *text;
} stki_mask_canvas;

/* Sets the pixels that `segmentation`, a JSON value, covers. They are those that pycocotools gives.
 * A cause starts with a verb, for the annotation's name to go before it. */
stk_status stki_segmentation_paint(stki_span segmentation, const stki_mask_canvas *canvas,
                                   uint8_t value, stki_failure *failure);

#endif
