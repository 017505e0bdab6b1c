#include "pipeline/stages/image/pass.h"

#include "lib/base/arith.h"

/* ---- One axis ---- */

static stki_axis whole_axis(int64_t size)
{
    return (stki_axis){.size = size,
                       .pixels = {.source_size = size, .resized_size = size, .count = size}};
}

/* Whether it is a mere part of the source, which is all that can be resized. */
static bool is_plain(const stki_axis *axis)
{
    return axis->pixels.count == axis->size && !axis->pixels.mirrored &&
           axis->pixels.source_size == axis->pixels.resized_size;
}

/* The window may reach beyond either end, into zeros. */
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

static void resize_axis(stki_axis *axis, int64_t size)
{
    axis->source_start += axis->pixels.first;
    axis->pixels =
        (stki_resampling){.source_size = axis->size, .resized_size = size, .count = size};
    axis->size = size;
}

/* ---- Both ---- */

static void view_whole(stki_view *view, int64_t height, int64_t width)
{
    view->rows = whole_axis(height);
    view->columns = whole_axis(width);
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

bool stki_pass_crop(stki_pass *pass, const stki_region *window)
{
    stki_view *view = &pass->view;
    if (pass->normalization) {
        /* The pass would normalise the zeros around the image too. */
        if (window->top < 0 || window->top + window->height > view->rows.size || window->left < 0 ||
            window->left + window->width > view->columns.size) {
            return false;
        }
        crop_view(&pass->mean_view, window);
    }
    crop_view(view, window);
    return true;
}

bool stki_pass_resize(stki_pass *pass, int64_t height, int64_t width)
{
    if (pass->normalization || !is_plain(&pass->view.rows) || !is_plain(&pass->view.columns)) {
        return false;
    }
    resize_axis(&pass->view.rows, height);
    resize_axis(&pass->view.columns, width);
    return true;
}

void stki_pass_flip(stki_pass *pass, bool rows, bool columns)
{
    flip_view(&pass->view, rows, columns);
    if (pass->normalization) {
        flip_view(&pass->mean_view, rows, columns);
    }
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
