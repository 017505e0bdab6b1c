#include "pipeline/stages/image/points.h"

#include <math.h>

/* One axis of a geometry, as a factor and then a shift. */
static void fill_axis(double *factor, double *shift, int64_t window_start, int64_t window_size,
                      int64_t resized, int64_t placed_start, int64_t size, bool flips)
{
    *factor = (double)resized / (double)window_size;
    *shift = -(double)window_start * *factor - (double)placed_start;
    if (flips) {
        *factor = -*factor;
        *shift = (double)size - *shift;
    }
}

stki_motion stki_motion_of_geometry(const stki_geometry *geometry)
{
    const stki_region *window = &geometry->window;
    const stki_region result = stki_geometry_result(geometry);
    stki_motion motion = {.height = result.height, .width = result.width};
    fill_axis(&motion.forward.x[0], &motion.forward.x[2], window->left, window->width,
              geometry->width, result.left, result.width, geometry->flips_columns);
    fill_axis(&motion.forward.y[1], &motion.forward.y[2], window->top, window->height,
              geometry->height, result.top, result.height, geometry->flips_rows);
    return motion;
}

static double determinant_of(const stki_affine *map)
{
    return map->x[0] * map->y[1] - map->x[1] * map->y[0];
}

stki_motion stki_motion_of_warp(const stki_warp *warp, int64_t height, int64_t width)
{
    const double *x = warp->backward.x;
    const double *y = warp->backward.y;
    const double area = determinant_of(&warp->backward);
    const stki_affine forward = {
        .x = {y[1] / area, -x[1] / area, (x[1] * y[2] - y[1] * x[2]) / area},
        .y = {-y[0] / area, x[0] / area, (y[0] * x[2] - x[0] * y[2]) / area},
    };
    return (stki_motion){forward, height, width};
}

bool stki_motion_mirrors(const stki_motion *motion)
{
    return determinant_of(&motion->forward) < 0;
}

static double apply(const double row[3], float x, float y)
{
    return row[0] * x + row[1] * y + row[2];
}

stk_status stki_boxes_check(const float *boxes, int64_t count, const char *name,
                            stki_failure *failure)
{
    for (int64_t index = 0; index < count; index++) {
        const float *box = boxes + 4 * index;
        bool is_finite =
            isfinite(box[0]) && isfinite(box[1]) && isfinite(box[2]) && isfinite(box[3]);
        if (!is_finite || box[2] < box[0] || box[3] < box[1]) {
            return stki_fail(failure, STK_E_DATA,
                             "box %lld of \"%s\" is %g, %g, %g, %g, which are not the corners x0, "
                             "y0, x1, y1; as_boxes can convert from other formats",
                             (long long)index, name, (double)box[0], (double)box[1], (double)box[2],
                             (double)box[3]);
        }
    }
    return STK_OK;
}

bool stki_boxes_are_fractions(const float *boxes, int64_t count)
{
    /* Fractions often pass 1 a little. Whole numbers alone, as in 0, 0, 1, 1, are placeholders. */
    const float largest_fraction = 1.5F;
    bool has_fraction = false;
    for (const float *number = boxes; number < boxes + 4 * count; number++) {
        if (!(fabsf(*number) < largest_fraction)) {
            return false;
        }
        has_fraction |= *number != truncf(*number);
    }
    return has_fraction;
}

/* Where the box's least and greatest coordinate along one axis of the result are. */
static void move_extent(const float box[4], const double row[3], int64_t side, float extent[2])
{
    int left = row[0] < 0 ? 2 : 0;
    int top = row[1] < 0 ? 3 : 1;
    const double ends[] = {apply(row, box[left], box[top]),
                           apply(row, box[2 - left], box[4 - top])};
    for (int end = 0; end < 2; end++) {
        extent[end] = ends[end] > 0 ? (float)fmin(ends[end], (double)side) : 0;
    }
}

void stki_boxes_move(float *boxes, bool *is_dropped, int64_t count, const stki_motion *motion)
{
    for (int64_t index = 0; index < count; index++) {
        float *box = boxes + 4 * index;
        float across[2];
        float down[2];
        move_extent(box, motion->forward.x, motion->width, across);
        move_extent(box, motion->forward.y, motion->height, down);
        memcpy(box, (const float[]){across[0], down[0], across[1], down[1]}, 4 * sizeof *box);
        is_dropped[index] |= across[1] <= across[0] || down[1] <= down[0];
    }
}

void stki_keypoints_move(float *points, int64_t count, int64_t values, const stki_motion *motion)
{
    for (int64_t index = 0; index < count; index++) {
        float *point = points + index * values;
        float x = (float)apply(motion->forward.x, point[0], point[1]);
        float y = (float)apply(motion->forward.y, point[0], point[1]);
        point[0] = x;
        point[1] = y;
        bool is_inside =
            x >= 0 && x <= (float)motion->width && y >= 0 && y <= (float)motion->height;
        if (values > 2 && !is_inside) {
            point[2] = 0;
        }
    }
}

stk_status stki_keypoints_swap(float *points, int64_t count, int64_t values, int64_t each,
                               stki_list pairs, stki_failure *failure)
{
    const double *numbers = pairs.items;
    for (int64_t pair = 0; count > 0 && pair < pairs.count; pair += 2) {
        int64_t one = (int64_t)numbers[pair];
        int64_t other = (int64_t)numbers[pair + 1];
        if (one >= each || other >= each) {
            return stki_fail(failure, STK_E_DATA,
                             "keypoint_pairs names point %lld, but an object has only %lld",
                             (long long)(one > other ? one : other), (long long)each);
        }
        for (float *object = points; object < points + count * values; object += each * values) {
            for (int64_t value = 0; value < values; value++) {
                float kept = object[one * values + value];
                object[one * values + value] = object[other * values + value];
                object[other * values + value] = kept;
            }
        }
    }
    return STK_OK;
}
