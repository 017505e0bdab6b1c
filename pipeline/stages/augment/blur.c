/* Gaussian blur. It goes across into a ring of rows, and down from there back into the image. */
#include <math.h>

#include "lib/base/arith.h"
#include "lib/base/portable_math.h"
#include "pipeline/stages/augment/interval.h"
#include "pipeline/stages/image/operation.h"

enum {
    MOST_TAPS = 2 * STKI_LARGEST_BLUR_RADIUS + 1,
    /* Unless a size is given, the kernel reaches this many deviations to either side. */
    REACH = 3,
    ROW_ALIGNMENT = 64
};

typedef struct blur {
    const char *field;
    stki_list given_sigma;
    int32_t kernel_size;
    stki_interval sigma;
} blur;

typedef struct blurring {
    const stki_augment_kernels *kernels;
    int16_t weights[STKI_LARGEST_BLUR_RADIUS + 1];
    int radius;
    int64_t height;
    int64_t width;
    size_t channels; /* that are interleaved */
    int16_t *line;   /* a row, with `radius` pixels of room on each side */
    int16_t *ring;
    size_t ring_stride;
} blurring;

/* Outer weights that round to nothing are left out. */
static void find_weights(blurring *work, double sigma, int radius)
{
    const int whole = 1 << STKI_BLUR_WEIGHT_BITS;
    const double base = stki_two_to(-M_LOG2E / (2 * sigma * sigma));
    double heights[STKI_LARGEST_BLUR_RADIUS + 1] = {1};
    double total = 1;
    /* The height at k is base^(k * k), and neighbouring squares differ by the odd numbers. */
    double ratio = base;
    for (int tap = 1; tap <= radius; tap++) {
        heights[tap] = heights[tap - 1] * ratio;
        ratio *= base * base;
        total += 2 * heights[tap];
    }
    int center = whole / 2;
    work->radius = 0;
    for (int tap = 1; tap <= radius; tap++) {
        work->weights[tap] = (int16_t)lround(heights[tap] / total * whole);
        center -= work->weights[tap];
        work->radius = work->weights[tap] > 0 ? tap : work->radius;
    }
    work->weights[0] = (int16_t)center;
}

/* Mirrors at the centres of the first and the last pixel, as often as it takes. */
static int64_t reflect(int64_t at, int64_t size)
{
    while (size > 1 && (at < 0 || at >= size)) {
        at = at < 0 ? -at : 2 * (size - 1) - at;
    }
    return size > 1 ? at : 0;
}

static void blur_across(const blurring *work, int16_t *target, const uint8_t *row,
                        const stki_blur *across)
{
    const int64_t channels = (int64_t)work->channels;
    const size_t size = (size_t)work->width * work->channels;
    int16_t *line = work->line;
    work->kernels->widen(line, row, size);
    for (int64_t tap = 1; tap <= work->radius; tap++) {
        const int64_t right = work->width - 1 + tap;
        const int16_t *for_left = line + reflect(-tap, work->width) * channels;
        const int16_t *for_right = line + reflect(right, work->width) * channels;
        for (int64_t channel = 0; channel < channels; channel++) {
            line[channel - tap * channels] = for_left[channel];
            line[channel + right * channels] = for_right[channel];
        }
    }
    work->kernels->blur_first(target, size, across);
}

static void blur_plane(const blurring *work, uint8_t *pixels)
{
    const int radius = work->radius;
    const int taps = 2 * radius + 1;
    const size_t size = (size_t)work->width * work->channels;
    const int16_t *columns[MOST_TAPS];
    const int16_t *rows[MOST_TAPS] = {0};
    for (int tap = 0; tap < taps; tap++) {
        columns[tap] = work->line + (tap - radius) * (ptrdiff_t)work->channels;
    }
    const stki_blur across = {columns + radius, work->weights, radius};
    const stki_blur down = {rows + radius, work->weights, radius};
    int64_t done = 0; /* rows that have been blurred across */
    for (int64_t row = 0; row < work->height; row++) {
        for (; done <= stki_min(row + radius, work->height - 1); done++) {
            blur_across(work, work->ring + (size_t)(done % taps) * work->ring_stride,
                        pixels + (size_t)done * size, &across);
        }
        memmove(rows, rows + 1, (size_t)(taps - 1) * sizeof *rows);
        for (int tap = row == 0 ? 0 : taps - 1; tap < taps; tap++) {
            int64_t source = reflect(row + tap - radius, work->height);
            rows[tap] = work->ring + (size_t)(source % taps) * work->ring_stride;
        }
        work->kernels->blur_second(pixels + (size_t)row * size, size, &down);
    }
}

static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
    const blur *how = arguments;
    const stki_image *image = &canvas->image;
    const double sigma = stki_interval_draw(how->sigma, random);
    blurring work = {.kernels = canvas->kernels,
                     .height = image->height,
                     .width = image->width,
                     .channels = stki_interleaved_count(&image->format)};
    find_weights(&work, sigma, how->kernel_size ? how->kernel_size / 2 : (int)ceil(REACH * sigma));
    if (work.radius == 0) {
        return STK_OK;
    }
    const size_t margin = (size_t)work.radius * work.channels;
    work.ring_stride =
        stki_align_up((size_t)work.width * work.channels, ROW_ALIGNMENT / sizeof(int16_t));
    const size_t ring_size = work.ring_stride * (2 * (size_t)work.radius + 1);
    stki_canvas_settle(canvas);
    work.ring = (int16_t *)stki_canvas_room(canvas, (ring_size + work.ring_stride + 2 * margin) *
                                                        sizeof(int16_t));
    if (!work.ring) {
        return STK_E_NOMEM;
    }
    work.line = work.ring + ring_size + margin;
    for (size_t plane = 0; plane < stki_plane_count(&image->format); plane++) {
        blur_plane(&work, image->data + plane * canvas->count);
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    static const stki_interval usual = {0.1, 2};
    static const stki_interval limits = {0.01, (double)STKI_LARGEST_BLUR_RADIUS / REACH};
    blur *how = arguments;
    how->sigma = usual;
    STKI_TRY(stki_interval_read(&how->sigma, "sigma", how->given_sigma, limits, failure));
    if (how->kernel_size > 0 && how->kernel_size % 2 == 0) {
        return stki_fail(failure, STK_E_INVALID, "kernel_size must be odd, and is %d",
                         how->kernel_size);
    }
    const stki_operation operation = {
        .kind = "gaussian_blur",
        .flags = STKI_OP_NEEDS_U8 | (stki_interval_is_random(how->sigma) ? STKI_OP_RANDOM : 0U),
        .field = how->field,
        .arguments = how,
        .size = sizeof *how,
        .settings = stki_interval_hash((uint64_t)how->kernel_size, how->sigma),
        .paint = paint,
    };
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(blur),
    {STKI_PARAM_AT("sigma", blur, given_sigma, NUMBERS),
     "The standard deviation in pixels, or a range to draw it from; by default, 0.1 to 2."},
    {STKI_PARAM(blur, kernel_size, INTEGER),
     "The odd number of taps in each direction; 0 reaches three deviations to either side.",
     .most = MOST_TAPS},
    {0},
};

const stki_definition stki_def_gaussian_blur = {"gaussian_blur", "Blurs with a Gaussian kernel.",
                                                params, STKI_ARGUMENTS(blur), .build = build};
