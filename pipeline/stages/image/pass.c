#include "pipeline/stages/image/pass.h"

#include <string.h>

#include "lib/base/arith.h"

/* ---- One axis ---- */

static stki_axis whole_axis(int64_t size)
{
    return (stki_axis){.size = size,
                       .pixels = {.source_size = size, .resized_size = size, .count = size}};
}

/* Whether it is a mere part of the source, mirrored or not, which is all that can be resized. */
static bool is_plain(const stki_axis *axis)
{
    return axis->pixels.count == axis->size &&
           axis->pixels.source_size == axis->pixels.resized_size;
}

/* The window may reach beyond either end, into padding. */
static void crop_axis(stki_axis *axis, int64_t offset, int64_t size)
{
    int64_t end = axis->before + axis->pixels.count;
    int64_t low = stki_max(axis->before, offset);
    int64_t high = stki_min(end, offset + size);
    axis->size = size;
    if (high <= low) {
        axis->before = 0;
        axis->pixels.count = 0;
        return;
    }
    axis->pixels.first += axis->pixels.mirrored ? end - high : low - axis->before;
    axis->pixels.count = high - low;
    axis->before = low - offset;
}

void stki_axis_flip(stki_axis *axis)
{
    axis->before = axis->size - axis->before - axis->pixels.count;
    axis->pixels.mirrored = !axis->pixels.mirrored;
}

static void resize_axis(stki_axis *axis, int64_t size, int32_t filter)
{
    axis->source_start += axis->pixels.first;
    axis->pixels = (stki_resampling){.source_size = axis->size,
                                     .resized_size = size,
                                     .count = size,
                                     .source_mirrored = axis->pixels.mirrored,
                                     .filter = filter};
    axis->size = size;
}

static void reach_of_axis(const stki_axis *axis, bool resizes, int64_t *start, int64_t *size)
{
    int64_t begin = axis->pixels.first;
    int64_t end = begin + axis->pixels.count;
    if (resizes) {
        stki_filter_reach(&axis->pixels, &begin, &end);
    }
    *start = axis->source_start + begin;
    *size = end - begin;
}

/* ---- Both ---- */

static void view_whole(stki_view *view, int64_t height, int64_t width)
{
    view->rows = whole_axis(height);
    view->columns = whole_axis(width);
    view->padding = (stki_padding){0};
}

static bool is_all_of(const stki_axis *axis, int64_t size)
{
    return is_plain(axis) && !axis->pixels.mirrored && axis->size == size;
}

bool stki_view_is_all_of(const stki_view *view, const stki_image *source)
{
    return is_all_of(&view->rows, source->height) && is_all_of(&view->columns, source->width) &&
           !source->row_stride;
}

static void crop_view(stki_view *view, const stki_region *window)
{
    crop_axis(&view->rows, window->top, window->height);
    crop_axis(&view->columns, window->left, window->width);
}

static void flip_view(stki_view *view, bool rows, bool columns)
{
    if (rows) {
        stki_axis_flip(&view->rows);
    }
    if (columns) {
        stki_axis_flip(&view->columns);
    }
}

/* ---- A pass ---- */

void stki_pass_start(stki_pass *pass, int64_t height, int64_t width)
{
    view_whole(&pass->view, height, width);
    pass->normalization = NULL;
}

/* Whether more of `padding` can join what the view has. */
static bool takes_padding(const stki_view *view, const stki_padding *padding)
{
    const stki_padding *own = &view->padding;
    return (view->rows.pixels.count == view->rows.size &&
            view->columns.pixels.count == view->columns.size) ||
           (own->size == padding->size &&
            (own->size == 0 || memcmp(own->elements, padding->elements, own->size) == 0));
}

bool stki_pass_crop(stki_pass *pass, const stki_region *window, const stki_padding *padding)
{
    stki_view *view = &pass->view;
    if (window->top < 0 || window->top + window->height > view->rows.size || window->left < 0 ||
        window->left + window->width > view->columns.size) {
        /* The pass would normalise the new padding too. */
        if (pass->normalization || !takes_padding(view, padding)) {
            return false;
        }
        view->padding = *padding;
    }
    if (pass->normalization) {
        crop_view(&pass->mean_view, window);
    }
    crop_view(view, window);
    return true;
}

bool stki_pass_resize(stki_pass *pass, int64_t height, int64_t width, int32_t filter)
{
    if (pass->normalization || !is_plain(&pass->view.rows) || !is_plain(&pass->view.columns)) {
        return false;
    }
    resize_axis(&pass->view.rows, height, filter);
    resize_axis(&pass->view.columns, width, filter);
    return true;
}

void stki_pass_flip(stki_pass *pass, bool rows, bool columns)
{
    flip_view(&pass->view, rows, columns);
    if (pass->normalization) {
        flip_view(&pass->mean_view, rows, columns);
    }
}

stki_region stki_pass_reach(const stki_pass *pass)
{
    const stki_view *view = &pass->view;
    stki_region reach = {0};
    if (stki_view_has_pixels(view)) {
        reach_of_axis(&view->rows, stki_view_resizes(view), &reach.top, &reach.height);
        reach_of_axis(&view->columns, stki_view_resizes(view), &reach.left, &reach.width);
    }
    return reach;
}

stk_status stki_pass_normalize(stki_pass *pass, const stki_normalization *normalization,
                               stk_call *call)
{
    const stki_image *mean = &normalization->mean_image;
    int64_t height = pass->view.rows.size;
    int64_t width = pass->view.columns.size;
    if (mean->data && (mean->height != height || mean->width != width)) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the image is %lldx%lld, but the mean image is %lldx%lld",
                         (long long)width, (long long)height, (long long)mean->width,
                         (long long)mean->height);
    }
    pass->normalization = normalization;
    view_whole(&pass->mean_view, height, width);
    return STK_OK;
}
