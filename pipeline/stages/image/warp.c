#include "pipeline/stages/image/warp.h"

#include <math.h>
#include <string.h>

#include "lib/base/arith.h"

enum {
    /* Copies of the edge around the source, so that no tap needs a test. */
    BORDER = STKI_CUBIC_TAPS / 2,
    /* Pillow finds the nearest pixel with this many bits of fraction. Doing the same gives its very
     * pixels, and up to this side it is off by under a sixteenth of one. */
    PILLOW_BITS = 16,
    PILLOW_SIDE = 4096
};

#define ONE_PIXEL (INT64_C(1) << STKI_POSITION_BITS)

/* One coordinate in the source, in fixed point: of the result's first pixel, and what a step across
 * and a step down add to it. */
typedef struct coordinate {
    int64_t first;
    int64_t across;
    int64_t down;
    int64_t limit; /* the source's side */
} coordinate;

typedef struct plane_warp {
    const stki_augment_kernels *kernels;
    coordinate x;
    coordinate y;
    int64_t height;
    int64_t width;
    size_t pixel_size;
    int taps;
    uint8_t *bordered;
    size_t bordered_stride;
    uint8_t *fill_row;
} plane_warp;

static int64_t to_fixed(double value, int bits)
{
    return (int64_t)floor(ldexp(value, bits) + 0.5) * (ONE_PIXEL >> bits);
}

static coordinate coordinate_of(const double row[3], int64_t side, int bits)
{
    return (coordinate){.first = to_fixed(row[2] + row[0] / 2 + row[1] / 2, bits),
                        .across = to_fixed(row[0], bits),
                        .down = to_fixed(row[1], bits),
                        .limit = side * ONE_PIXEL};
}

/* Narrows the columns from `*begin` to `*end` to those whose coordinate lies inside the source. */
static void keep_inside(const coordinate *along, int64_t start, int64_t *begin, int64_t *end)
{
    int64_t step = along->across;
    if (step < 0) {
        start = along->limit - 1 - start;
        step = -step;
    }
    if (start >= along->limit || (step == 0 && start < 0)) {
        *end = 0;
    } else if (step > 0) {
        *begin = stki_max(*begin, stki_divide_up(stki_max(-start, 0), step));
        *end = stki_min(*end, stki_divide_up(along->limit - start, step));
    }
}

static void copy_with_border(const plane_warp *work, const uint8_t *pixels)
{
    size_t pixel_size = work->pixel_size;
    size_t row_size = (size_t)work->width * pixel_size;
    uint8_t *target = work->bordered;
    for (int64_t y = -BORDER; y < work->height + BORDER; y++) {
        const uint8_t *row = pixels + (size_t)stki_clamp(y, 0, work->height - 1) * row_size;
        memcpy(target + BORDER * pixel_size, row, row_size);
        for (size_t at = 0; work->taps > 1 && at < pixel_size; at++) {
            for (size_t copy = 0; copy < BORDER; copy++) {
                target[copy * pixel_size + at] = row[at];
                target[(BORDER + copy) * pixel_size + row_size + at] =
                    row[row_size - pixel_size + at];
            }
        }
        target += work->bordered_stride;
    }
}

static void warp_plane(const plane_warp *work, uint8_t *pixels)
{
    /* From a point to its first tap in the bordered copy. Half a phase makes the phase round. */
    const int64_t to_first_tap = BORDER * ONE_PIXEL - (work->taps - 1) * ONE_PIXEL / 2 +
                                 (work->taps > 1 ? ONE_PIXEL / STKI_PHASES / 2 : 0);
    const size_t pixel_size = work->pixel_size;
    copy_with_border(work, pixels);
    for (int64_t row = 0; row < work->height; row++) {
        uint8_t *target = pixels + (size_t)(row * work->width) * pixel_size;
        int64_t x = work->x.first + row * work->x.down;
        int64_t y = work->y.first + row * work->y.down;
        int64_t begin = 0;
        int64_t end = work->width;
        keep_inside(&work->x, x, &begin, &end);
        keep_inside(&work->y, y, &begin, &end);
        begin = stki_min(begin, end);
        const stki_path path = {.source = work->bordered,
                                .stride = (ptrdiff_t)work->bordered_stride,
                                .x = x + begin * work->x.across + to_first_tap,
                                .y = y + begin * work->y.across + to_first_tap,
                                .step_x = work->x.across,
                                .step_y = work->y.across,
                                .channels = pixel_size,
                                .taps = work->taps};
        memcpy(target, work->fill_row, (size_t)begin * pixel_size);
        if (begin < end) {
            work->kernels->sample(target + (size_t)begin * pixel_size, (size_t)(end - begin),
                                  &path);
        }
        memcpy(target + (size_t)end * pixel_size, work->fill_row,
               (size_t)(work->width - end) * pixel_size);
    }
}

static void make_fill_row(const plane_warp *work, size_t plane, const stki_padding *padding)
{
    size_t size = (size_t)work->width * work->pixel_size;
    for (size_t at = 0; at < work->pixel_size; at++) {
        work->fill_row[at] =
            padding->size ? padding->elements[(plane * work->pixel_size + at) % padding->size] : 0;
    }
    for (size_t done = work->pixel_size; done < size; done *= 2) {
        memcpy(work->fill_row + done, work->fill_row, done < size - done ? done : size - done);
    }
}

stk_status stki_warp_image(stki_canvas *canvas, const stki_image *image, const stki_warp *warp,
                           const stki_padding *padding)
{
    bool is_as_pillow = warp->taps == 1 && stki_max(image->height, image->width) <= PILLOW_SIDE;
    int bits = is_as_pillow ? PILLOW_BITS : STKI_POSITION_BITS;
    plane_warp work = {
        .kernels = canvas->kernels,
        .x = coordinate_of(warp->backward.x, image->width, bits),
        .y = coordinate_of(warp->backward.y, image->height, bits),
        .height = image->height,
        .width = image->width,
        .pixel_size = stki_pixel_size(&image->format),
        .taps = warp->taps,
    };
    size_t row_size = (size_t)work.width * work.pixel_size;
    work.bordered_stride = row_size + work.pixel_size * 2 * BORDER;
    size_t bordered_size = work.bordered_stride * ((size_t)work.height + 2 * (size_t)BORDER);
    work.bordered = stki_canvas_room(canvas, bordered_size + STKI_WARP_SLACK + row_size);
    if (!work.bordered) {
        return STK_E_NOMEM;
    }
    work.fill_row = work.bordered + bordered_size + STKI_WARP_SLACK;
    for (size_t plane = 0; plane < stki_plane_count(&image->format); plane++) {
        make_fill_row(&work, plane, padding);
        warp_plane(&work, image->data + plane * (size_t)work.height * row_size);
    }
    return STK_OK;
}
