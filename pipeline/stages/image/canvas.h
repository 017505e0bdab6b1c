/* An image of u8 pixels whose values are being changed in place, by one operation or by several in
 * a row. It puts off work, so that they can share it:
 *
 *   - Tables of values compose, and are applied once.
 *   - Interleaved colours are split into planes at most once, for the kernels that need planes.
 *   - Applying a table also gathers the statistics that the next operation may ask for. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_CANVAS_H
#define STOKER_PIPELINE_STAGES_IMAGE_CANVAS_H

#include "kernels/augment/kernels.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/pixels.h"

struct stki_warp;

typedef struct stki_canvas {
    /* Whoever owns the canvas sets these, and starts the others at zero. */
    stk_call *call;
    const stki_augment_kernels *kernels;
    const stki_image_kernels *image_kernels;
    /* Warps the image, and the fields that share its geometry. */
    stk_status (*warp)(struct stki_canvas *canvas, const struct stki_warp *warp);
    void *owner;

    stki_image image; /* its bytes are up to date only after stki_canvas_settle() */
    size_t count;     /* of pixels */
    size_t channels;
    uint8_t *planes[STKI_RGB]; /* in RGB order; valid if `has_planes` */
    stki_summary summaries[STKI_RGB];
    bool has_planes;
    bool has_summaries; /* of the planes as they are, before any tables that wait */
    size_t table_count; /* that wait: none, one for all channels, or one for each */
    uint8_t (*tables)[STKI_LEVELS];
    uint8_t *room;
    size_t room_size;
} stki_canvas;

/* Starts on dense pixels. The canvas is new, or settled. */
stk_status stki_canvas_open(stki_canvas *canvas, const stki_image *image);

/* Does all that was put off. `canvas->image` may then be read and changed. */
void stki_canvas_settle(stki_canvas *canvas);

/* Memory for a settled canvas, until its next use. NULL means that the call has failed. */
uint8_t *stki_canvas_room(stki_canvas *canvas, size_t size);

/* Replaces each value by its entry in `table`. */
void stki_canvas_map(stki_canvas *canvas, const uint8_t table[STKI_LEVELS]);

/* ---- For one or three channels ---- */

/* Makes `planes` up to date, to be read and changed. */
stk_status stki_canvas_planes(stki_canvas *canvas);

/* After that, a further plane that is free for any use until the canvas is settled. */
uint8_t *stki_canvas_spare_plane(const stki_canvas *canvas);

/* Makes `summaries` up to date. */
stk_status stki_canvas_summarize(stki_canvas *canvas);

/* How often each level occurs in a channel. */
stk_status stki_canvas_count_levels(stki_canvas *canvas, size_t channel,
                                    int64_t counts[STKI_LEVELS]);

/* stki_canvas_map() for one channel, after either of the two above. */
void stki_canvas_map_channel(stki_canvas *canvas, size_t channel, const uint8_t table[STKI_LEVELS]);

/* A `describe` for arguments that start with the name of the field. */
stk_status stki_need_grey_or_rgb(const void *arguments, stki_image *image, stki_failure *failure);

#endif
