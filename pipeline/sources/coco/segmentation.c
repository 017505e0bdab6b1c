#include "pipeline/sources/coco/segmentation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/text/json_walk.h"

enum {
    /* COCO's masks come from outlines on a grid this much finer than the pixels. */
    FINE = 5,
    /* A pixel's centre line lies between this fine column of it and the next. */
    CENTRE = 2,
    FARTHEST_CORNER = 1 << 28,
    /* A character of compressed counts, less '0', has five bits of a number and a bit for "more".
     */
    GROUP_BITS = 5,
    GROUP_SIGN = 1 << (GROUP_BITS - 1),
    GROUP_MORE = 1 << GROUP_BITS,
    MOST_GROUPS = 10,
    FIRST_RELATIVE_RUN = 3
};

/* ---- Polygons ----
 * Each edge marks the row at which it crosses the centre line of a column. Going down a column,
 * every mark then switches between outside and inside. */

typedef struct point {
    int64_t x;
    int64_t y;
} point;

/* The pixels between which marks lie, inclusive. */
typedef struct extent {
    point least;
    point most;
} extent;

/* It truncates, as COCO's definition does, so what is negative rounds towards zero. */
static int64_t to_grid(double value)
{
    return (int64_t)(value + 0.5);
}

/* The other coordinate, after `steps` along an edge's longer axis. */
static int64_t along(int64_t start, double slope, int64_t steps)
{
    return to_grid((double)start + slope * (double)steps);
}

/* The upper of the edge's two fine rows beside the line to the right of the fine column `x`. */
static int64_t crossing_row(point from, point to, int64_t x)
{
    bool is_steep = llabs(to.y - from.y) > llabs(to.x - from.x);
    bool runs_back = is_steep ? from.y > to.y : from.x > to.x;
    point start = runs_back ? to : from;
    point end = runs_back ? from : to;
    if (!is_steep) {
        double slope = (double)(end.y - start.y) / (double)(end.x - start.x);
        return along(start.y, slope, x - start.x + (slope < 0));
    }
    double slope = (double)(end.x - start.x) / (double)(end.y - start.y);
    bool starts_left = start.x <= x;
    int64_t last = end.y - start.y;
    /* The estimate is off by rounding at most, which the loops undo. */
    int64_t steps = stki_min((int64_t)(((double)(x - start.x) + 0.5) / slope), last - 1);
    while (steps > 0 && (along(start.x, slope, steps) <= x) != starts_left) {
        steps--;
    }
    while (steps + 1 < last && (along(start.x, slope, steps + 1) <= x) == starts_left) {
        steps++;
    }
    return start.y + steps;
}

/* The first pixel whose centre is not before the fine coordinate. */
static int64_t first_pixel_from(int64_t fine)
{
    return stki_divide_up(stki_max(fine - CENTRE, 0), FINE);
}

static void mark_edge(const stki_mask_canvas *canvas, point from, point to, extent *marked)
{
    int64_t end = stki_min(first_pixel_from(stki_max(from.x, to.x)), canvas->width);
    for (int64_t x = first_pixel_from(stki_min(from.x, to.x)); x < end; x++) {
        int64_t y = first_pixel_from(crossing_row(from, to, x * FINE + CENTRE));
        y = stki_min(y, canvas->height);
        canvas->crossings[y * canvas->width + x] ^= 1;
        marked->least = (point){stki_min(marked->least.x, x), stki_min(marked->least.y, y)};
        marked->most = (point){stki_max(marked->most.x, x), stki_max(marked->most.y, y)};
    }
}

static void fill_row(uint8_t *restrict pixels, uint8_t *restrict inside, uint8_t *restrict below,
                     int64_t count, uint8_t value)
{
    for (int64_t x = 0; x < count; x++) {
        pixels[x] = inside[x] ? value : pixels[x];
        below[x] ^= inside[x];
        inside[x] = 0;
    }
}

/* A closed outline crosses each column an even number of times, so this clears all marks. */
static void fill(const stki_mask_canvas *canvas, extent marked, uint8_t value)
{
    for (int64_t y = marked.least.y; y < marked.most.y; y++) {
        int64_t at = y * canvas->width + marked.least.x;
        fill_row(canvas->pixels + at, canvas->crossings + at,
                 canvas->crossings + at + canvas->width, marked.most.x - marked.least.x + 1, value);
    }
}

static stk_status read_coordinate(stki_span text, int64_t *fine, stki_failure *failure)
{
    double number;
    if (!stki_json_read_number(text, &number) || fabs(number) > FARTHEST_CORNER) {
        return stki_fail(failure, STK_E_DATA, "has a polygon in which %s is no coordinate",
                         stki_excerpt_of(text).text);
    }
    *fine = to_grid(FINE * number);
    return STK_OK;
}

static stk_status paint_polygon(stki_span polygon, const stki_mask_canvas *canvas, uint8_t value,
                                stki_failure *failure)
{
    extent marked = {.least = {canvas->width, canvas->height}};
    point first = {0};
    point last = {0};
    stki_json_walk walk = stki_json_enter(polygon, '[');
    for (bool is_first = true; stki_json_next(&walk); is_first = false) {
        point corner;
        STKI_TRY(read_coordinate(walk.value, &corner.x, failure));
        if (!stki_json_next(&walk)) {
            return stki_fail(failure, STK_E_DATA, "has a polygon with an x that has no y");
        }
        STKI_TRY(read_coordinate(walk.value, &corner.y, failure));
        first = is_first ? corner : first;
        mark_edge(canvas, is_first ? corner : last, corner, &marked);
        last = corner;
    }
    if (walk.is_broken) {
        return stki_fail(failure, STK_E_DATA, "has a polygon that is not a list of numbers: %s",
                         stki_excerpt_of(polygon).text);
    }
    mark_edge(canvas, last, first, &marked);
    fill(canvas, marked, value);
    return STK_OK;
}

/* ---- Run lengths: down the columns, and in turns outside and inside ---- */

typedef struct run_painter {
    const stki_mask_canvas *canvas;
    uint8_t value;
    int64_t runs;
    int64_t covered;
} run_painter;

static stk_status paint_run(run_painter *painter, int64_t length, stki_failure *failure)
{
    const stki_mask_canvas *canvas = painter->canvas;
    if (length < 0 || length > canvas->height * canvas->width - painter->covered) {
        return stki_fail(failure, STK_E_DATA, "has a run that is negative or leaves the image");
    }
    point at = {painter->covered / canvas->height, painter->covered % canvas->height};
    for (int64_t left = painter->runs % 2 ? length : 0; left > 0; left--) {
        canvas->pixels[at.y * canvas->width + at.x] = painter->value;
        at = at.y + 1 < canvas->height ? (point){at.x, at.y + 1} : (point){at.x + 1, 0};
    }
    painter->runs++;
    painter->covered += length;
    return STK_OK;
}

static stk_status paint_listed_runs(run_painter *painter, stki_span counts, stki_failure *failure)
{
    stki_json_walk walk = stki_json_enter(counts, '[');
    int64_t length;
    bool is_whole = true;
    while (stki_json_next(&walk) && (is_whole = stki_json_read_integer(walk.value, &length))) {
        STKI_TRY(paint_run(painter, length, failure));
    }
    return is_whole && !walk.is_broken
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "has counts that are not whole numbers");
}

static bool take_compressed(stki_span *rest, int64_t *number)
{
    int64_t weight = 1;
    *number = 0;
    for (size_t at = 0; at < rest->size && at < MOST_GROUPS; at++) {
        int group = (uint8_t)rest->data[at] - '0';
        if (group < 0 || group >= 2 * GROUP_MORE) {
            return false;
        }
        *number += group % GROUP_MORE * weight;
        weight *= GROUP_MORE;
        if (!(group & GROUP_MORE)) {
            *number -= group & GROUP_SIGN ? weight : 0;
            *rest = stki_span_after(*rest, at + 1);
            return true;
        }
    }
    return false;
}

static stk_status paint_compressed_runs(run_painter *painter, stki_span counts,
                                        stki_failure *failure)
{
    stki_span rest = {.data = painter->canvas->text};
    stk_status status = stki_json_read_string(counts, painter->canvas->text, &rest.size, failure);
    if (status == STK_E_DATA) {
        return stki_fail(failure, status, "has counts of %s", failure->cause);
    }
    /* The last run outside, and the last inside. Later ones are stored as differences from them. */
    int64_t lengths[2] = {0};
    while (status == STK_OK && rest.size > 0) {
        int64_t stored;
        if (!take_compressed(&rest, &stored)) {
            return stki_fail(failure, STK_E_DATA, "has a damaged string of counts");
        }
        int64_t *length = &lengths[painter->runs % 2];
        *length = stored + (painter->runs >= FIRST_RELATIVE_RUN ? *length : 0);
        status = paint_run(painter, *length, failure);
    }
    return status;
}

static stk_status check_size(stki_span size, const stki_mask_canvas *canvas, stki_failure *failure)
{
    stki_json_walk walk = stki_json_enter(size, '[');
    int64_t height;
    int64_t width;
    if (!stki_json_next(&walk) || !stki_json_read_integer(walk.value, &height) ||
        !stki_json_next(&walk) || !stki_json_read_integer(walk.value, &width)) {
        return stki_fail(failure, STK_E_DATA, "has counts without a size of [height, width]");
    }
    if (height != canvas->height || width != canvas->width) {
        return stki_fail(failure, STK_E_DATA,
                         "has a mask of %" PRId64 "x%" PRId64 ", but the image is %" PRId64
                         "x%" PRId64,
                         width, height, canvas->width, canvas->height);
    }
    return STK_OK;
}

static stk_status paint_runs(stki_span object, run_painter *painter, stki_failure *failure)
{
    stki_span members[2];
    if (!stki_json_members(object, (const char *const[]){"size", "counts", NULL}, members)) {
        return stki_fail(failure, STK_E_DATA, "has a segmentation that is not valid JSON");
    }
    STKI_TRY(check_size(members[0], painter->canvas, failure));
    STKI_TRY(stki_json_starts(members[1], '"') ? paint_compressed_runs(painter, members[1], failure)
                                               : paint_listed_runs(painter, members[1], failure));
    int64_t pixels = painter->canvas->height * painter->canvas->width;
    return painter->covered == pixels
               ? STK_OK
               : stki_fail(failure, STK_E_DATA,
                           "has runs that cover %" PRId64 " of %" PRId64 " pixels",
                           painter->covered, pixels);
}

stk_status stki_segmentation_paint(stki_span segmentation, const stki_mask_canvas *canvas,
                                   uint8_t value, stki_failure *failure)
{
    if (stki_json_starts(segmentation, '{')) {
        return paint_runs(segmentation, &(run_painter){canvas, .value = value}, failure);
    }
    stki_json_walk walk = stki_json_enter(segmentation, '[');
    while (stki_json_next(&walk)) {
        STKI_TRY(stki_json_starts(walk.value, '{')
                     ? paint_runs(walk.value, &(run_painter){canvas, .value = value}, failure)
                     : paint_polygon(walk.value, canvas, value, failure));
    }
    if (walk.is_broken || !walk.has_started) {
        return stki_fail(failure, STK_E_DATA, "has no segmentation of polygons or counts");
    }
    return STK_OK;
}
