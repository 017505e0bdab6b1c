/* What the stage `affine` shares with the policies, which warp too. */
#ifndef STOKER_PIPELINE_STAGES_AUGMENT_AFFINE_H
#define STOKER_PIPELINE_STAGES_AUGMENT_AFFINE_H

#include "pipeline/stages/image/operation.h"
#include "pipeline/stages/image/warp.h"

/* The image is sheared, then turned and scaled, and then shifted. */
typedef struct stki_movement {
    double degrees; /* anticlockwise */
    double shear_x; /* how far a row moves to the left, for each row that it lies lower */
    double shear_y;
    double shift_x; /* in pixels */
    double shift_y;
    double scale;
    bool is_about_corner; /* the top left one, and not the centre */
} stki_movement;

enum {
    /* A value of `taps` beside those of stki_path: a coin picks bilinear or bicubic. */
    STKI_RANDOM_TAPS = -1
};

/* The arguments of a stage that warps start with this, as `style`. */
typedef struct stki_warp_style {
    const char *field;
    const char *const *also;
    int32_t taps;
    stki_fills fills;
} stki_warp_style;

extern const stki_choice stki_warp_filters[];

/* clang-format off */
#define STKI_WARP_FIELD(arguments)                                                                 \
    {STKI_PARAM_AT("field", arguments, style.field, TEXT), "The field of images.", .text = "image"}
#define STKI_WARP_PARAMS(arguments, default_taps, default_fill)                                    \
    {STKI_PARAM_AT("filter", arguments, style.taps, CHOICE),                                       \
     "How warps read between pixels; random is a coin between bilinear and bicubic.",              \
     .number = (default_taps), .choices = stki_warp_filters},                                      \
    {STKI_PARAM_AT("fill", arguments, style.fills.image, NUMBERS),                                  \
     "The level, or the red, green and blue, of what a warp uncovers; by default, "                \
     default_fill "."},                                                                            \
    {STKI_PARAM_AT("mask_fill", arguments, style.fills.mask, NUMBER), "The same for masks.",       \
     .number = STKI_IGNORED_INDEX},                                                                \
    {STKI_PARAM_AT("also", arguments, style.also, NAMES),                                          \
     "Further fields of pixels that get the very same warps, and no change of colour."}
/* clang-format on */

/* Completes `operation`, whose arguments start with `style`, and adds it. */
stk_status stki_add_warping(stk_dataset **dataset, stki_operation *operation,
                            const stki_warp_style *style, stki_failure *failure);

/* It takes one draw, for the filter. */
stk_status stki_move(stki_canvas *canvas, const stki_movement *movement,
                     const stki_warp_style *style, stki_random *random);

#endif
