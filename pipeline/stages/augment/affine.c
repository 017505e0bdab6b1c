/* Rotating, shearing, shifting and scaling within the image's own frame. */
#include "pipeline/stages/augment/affine.h"

#include "lib/base/portable_math.h"
#include "pipeline/stages/augment/interval.h"

const stki_choice stki_warp_filters[] = {{"nearest", 1},
                                         {"bilinear", STKI_LINEAR_TAPS},
                                         {"bicubic", STKI_CUBIC_TAPS},
                                         {"random", STKI_RANDOM_TAPS},
                                         {0}};

static stki_affine backward_of(const stki_movement *movement, const stki_image *image)
{
    const stki_direction turn = stki_direction_of(movement->degrees);
    const double unturn[2][2] = {{turn.cosine, -turn.sine}, {turn.sine, turn.cosine}};
    const double origin_x = movement->is_about_corner ? 0 : (double)image->width / 2;
    const double origin_y = movement->is_about_corner ? 0 : (double)image->height / 2;
    stki_affine back;
    /* The shears are undone one after the other, so that no pair of them can flatten the image. */
    for (int column = 0; column < 2; column++) {
        back.y[column] =
            (unturn[1][column] + movement->shear_y * unturn[0][column]) / movement->scale;
        back.x[column] = unturn[0][column] / movement->scale + movement->shear_x * back.y[column];
    }
    const double moved_x = origin_x + movement->shift_x;
    const double moved_y = origin_y + movement->shift_y;
    back.x[2] = origin_x - (back.x[0] * moved_x + back.x[1] * moved_y);
    back.y[2] = origin_y - (back.y[0] * moved_x + back.y[1] * moved_y);
    return back;
}

stk_status stki_move(stki_canvas *canvas, const stki_movement *movement,
                     const stki_warp_style *style, stki_random *random)
{
    const int by_coin = stki_random_below(random, 2) ? STKI_CUBIC_TAPS : STKI_LINEAR_TAPS;
    const stki_warp warp = {backward_of(movement, &canvas->image),
                            style->taps == STKI_RANDOM_TAPS ? by_coin : style->taps};
    return canvas->warp(canvas, &warp);
}

stk_status stki_add_warping(stk_dataset **dataset, stki_operation *operation,
                            const stki_warp_style *style, stki_failure *failure)
{
    operation->flags |= STKI_OP_NEEDS_U8 | STKI_OP_WARPS;
    operation->flags |= style->taps == STKI_RANDOM_TAPS ? STKI_OP_RANDOM : 0U;
    operation->field = style->field;
    operation->also = style->also;
    operation->arguments = style;
    operation->settings = stki_combine(operation->settings, (uint64_t)style->taps);
    operation->fills = &style->fills;
    return stki_image_add(dataset, operation, failure);
}

/* ---- The stage ---- */

enum {
    DEGREES,
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    SCALE,
    AMOUNTS
};

typedef struct affine {
    stki_warp_style style;
    stki_list given[AMOUNTS];
    int32_t is_about_corner;
    stki_interval ranges[AMOUNTS];
} affine;

static const stki_choice origins[] = {{"center", false}, {"corner", true}, {0}};

#define OR_RANGE " A list of two is a range to draw from."

/* The amounts follow the field, in their order. */
static const stki_param params[] = {
    STKI_WARP_FIELD(affine),
    {STKI_PARAM_AT("degrees", affine, given[DEGREES], NUMBERS),
     "The turn, anticlockwise." OR_RANGE},
    {STKI_PARAM_AT("shear_x", affine, given[SHEAR_X], NUMBERS),
     "How far a row moves left for each row that it lies lower." OR_RANGE},
    {STKI_PARAM_AT("shear_y", affine, given[SHEAR_Y], NUMBERS),
     "How far a column moves up for each column that it lies further right." OR_RANGE},
    {STKI_PARAM_AT("translate_x", affine, given[TRANSLATE_X], NUMBERS),
     "The shift to the right, as a share of the width." OR_RANGE},
    {STKI_PARAM_AT("translate_y", affine, given[TRANSLATE_Y], NUMBERS),
     "The shift downwards, as a share of the height." OR_RANGE},
    {STKI_PARAM_AT("scale", affine, given[SCALE], NUMBERS),
     "The factor on the size of what is shown; by default, 1." OR_RANGE},
    {STKI_PARAM_AT("origin", affine, is_about_corner, CHOICE),
     "The point that turning, shearing and scaling leave in place; the corner is the top left one.",
     .choices = origins},
    STKI_WARP_PARAMS(affine, 1, "0"),
    {0},
};

static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
    const affine *how = arguments;
    double amounts[AMOUNTS];
    for (int amount = 0; amount < AMOUNTS; amount++) {
        amounts[amount] = stki_interval_draw(how->ranges[amount], random);
    }
    const stki_movement movement = {
        .degrees = amounts[DEGREES],
        .shear_x = amounts[SHEAR_X],
        .shear_y = amounts[SHEAR_Y],
        .shift_x = amounts[TRANSLATE_X] * (double)canvas->image.width,
        .shift_y = amounts[TRANSLATE_Y] * (double)canvas->image.height,
        .scale = amounts[SCALE],
        .is_about_corner = how->is_about_corner,
    };
    return stki_move(canvas, &movement, &how->style, random);
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    /* These keep every point within the reach of stki_warp. */
    static const stki_interval limits[AMOUNTS] = {
        [DEGREES] = {-360, 360}, [SHEAR_X] = {-2, 2},     [SHEAR_Y] = {-2, 2},
        [TRANSLATE_X] = {-1, 1}, [TRANSLATE_Y] = {-1, 1}, [SCALE] = {0.1, 10},
    };
    affine *how = arguments;
    stki_operation operation = {.kind = "affine",
                                .size = sizeof *how,
                                .settings = (uint64_t)how->is_about_corner,
                                .paint = paint};
    how->ranges[SCALE] = (stki_interval){1, 1};
    for (int amount = 0; amount < AMOUNTS; amount++) {
        stki_interval *range = &how->ranges[amount];
        STKI_TRY(stki_interval_read(range, params[1 + amount].name, how->given[amount],
                                    limits[amount], failure));
        operation.settings = stki_interval_hash(operation.settings, *range);
        operation.flags |= stki_interval_is_random(*range) ? STKI_OP_RANDOM : 0U;
    }
    return stki_add_warping(dataset, &operation, &how->style, failure);
}

const stki_definition stki_def_affine = {
    "affine", "Rotates, shears, shifts and scales images, and keeps their size.", params,
    STKI_ARGUMENTS(affine), .build = build};
