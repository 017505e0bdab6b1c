#include "pipeline/stages/image/geometry.h"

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

static void crop_view(stki_view *view, stki_region window)
{
    crop_axis(&view->rows, window.top, window.height);
    crop_axis(&view->columns, window.left, window.width);
}

/* The longer side is rounded down, as in torchvision. */
static void fit_shorter_side(int64_t side, int64_t *height, int64_t *width)
{
    int64_t shorter = stki_min(*height, *width);
    *height = *height * side / shorter;
    *width = *width * side / shorter;
}

/* Half of `spare`, with a half rounded to even, as in torchvision. */
static int64_t center_offset(int64_t spare)
{
    return spare / 2 + (spare % 4 == 3);
}

static stk_status resize(stki_view *view, const stki_operation *operation, stk_call *call)
{
    int64_t height = operation->height;
    int64_t width = operation->width;
    if (operation->kind == STKI_OP_RESIZED_CROP) {
        stki_random random = stki_call_random_for(call, operation->salt);
        crop_view(view,
                  stki_draw_crop(&random, &operation->limits, view->rows.size, view->columns.size));
    } else if (operation->kind == STKI_OP_RESIZE_SHORTER) {
        height = view->rows.size;
        width = view->columns.size;
        fit_shorter_side(operation->height, &height, &width);
        if (stki_max(height, width) > STKI_MAX_SIDE) {
            return stki_fail(stki_call_failure(call), STK_E_DATA,
                             "the image would be resized to %lldx%lld; no side may pass %d",
                             (long long)width, (long long)height, STKI_MAX_SIDE);
        }
    }
    resize_axis(&view->rows, height);
    resize_axis(&view->columns, width);
    return STK_OK;
}

static stk_status crop(stki_pass *pass, const stki_operation *operation, stk_call *call)
{
    int64_t height = pass->view.rows.size;
    int64_t width = pass->view.columns.size;
    int64_t spare_rows = height + 2 * operation->padding - operation->height;
    int64_t spare_columns = width + 2 * operation->padding - operation->width;
    if (spare_rows < 0 || spare_columns < 0) {
        return stki_fail(stki_call_failure(call), STK_E_DATA,
                         "the image is %lldx%lld, too small for a crop of %lldx%lld",
                         (long long)width, (long long)height, (long long)operation->width,
                         (long long)operation->height);
    }
    stki_region window = {-operation->padding, -operation->padding, operation->height,
                          operation->width};
    if (operation->kind == STKI_OP_RANDOM_CROP) {
        stki_random random = stki_call_random_for(call, operation->salt);
        window.top += stki_random_below(&random, spare_rows + 1);
        window.left += stki_random_below(&random, spare_columns + 1);
    } else {
        window.top += center_offset(spare_rows);
        window.left += center_offset(spare_columns);
    }
    crop_view(&pass->view, window);
    if (pass->normalization) {
        crop_view(&pass->mean_view, window);
    }
    return STK_OK;
}

static void flip(stki_pass *pass, const stki_operation *operation, const stk_call *call)
{
    stki_random random = stki_call_random_for(call, operation->salt);
    if (stki_random_uniform(&random) < operation->probability) {
        bool vertical = operation->direction == STK_FLIP_VERTICAL;
        stki_axis_flip(vertical ? &pass->view.rows : &pass->view.columns);
        if (pass->normalization) {
            stki_axis_flip(vertical ? &pass->mean_view.rows : &pass->mean_view.columns);
        }
    }
}

static stk_status normalize(stki_pass *pass, const stki_normalization *normalization,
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

static bool can_fold(const stki_pass *pass, const stki_operation *operation)
{
    switch (operation->kind) {
    case STKI_OP_RESIZE:
    case STKI_OP_RESIZE_SHORTER:
    case STKI_OP_RESIZED_CROP:
        return !pass->normalization && is_plain(&pass->view.rows) && is_plain(&pass->view.columns);
    case STKI_OP_CENTER_CROP:
    case STKI_OP_RANDOM_CROP:
        return !pass->normalization || operation->padding == 0;
    case STKI_OP_FLIP:
        return true;
    case STKI_OP_NORMALIZE:
        return !pass->normalization;
    default:
        return false;
    }
}

static stk_status fold(stki_pass *pass, const stki_operation *operation, stk_call *call)
{
    switch (operation->kind) {
    case STKI_OP_CENTER_CROP:
    case STKI_OP_RANDOM_CROP:
        return crop(pass, operation, call);
    case STKI_OP_FLIP:
        flip(pass, operation, call);
        return STK_OK;
    case STKI_OP_NORMALIZE:
        return normalize(pass, operation->normalization, call);
    default:
        return resize(&pass->view, operation, call);
    }
}

stk_status stki_pass_resolve(stki_pass *pass, int64_t height, int64_t width,
                             const stki_operation **next, const stki_operation *end, stk_call *call)
{
    view_whole(&pass->view, height, width);
    pass->normalization = NULL;
    for (; *next < end && can_fold(pass, *next); ++*next) {
        STKI_TRY(fold(pass, *next, call));
    }
    return STK_OK;
}

void stki_operation_describe(const stki_operation *operation, stki_image *image)
{
    if (operation->kind == STKI_OP_RESIZE_SHORTER) {
        if (image->height > 0 && image->width > 0 &&
            stki_max(image->height, image->width) <= STKI_MAX_SIDE) {
            fit_shorter_side(operation->height, &image->height, &image->width);
        } else {
            image->height = STK_DIM_ANY;
            image->width = STK_DIM_ANY;
        }
    } else if (operation->kind == STKI_OP_NORMALIZE) {
        const stki_image *mean = &operation->normalization->mean_image;
        image->format = operation->normalization->format;
        image->height = mean->data ? mean->height : image->height;
        image->width = mean->data ? mean->width : image->width;
    } else if (operation->height > 0) {
        image->height = operation->height;
        image->width = operation->width;
    }
}
