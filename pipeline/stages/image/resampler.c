/* Bilinear u8 goes down and then across, which is the cheaper order for a reduction. All else goes
 * across first, as in Pillow and torchvision: a cubic overshoots, so with its clamping between the
 * two directions the order changes pixels by several levels. */
#include "pipeline/stages/image/resampler.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/prefetch.h"

enum {
    /* How many rows of the result ahead their source is fetched. */
    ROWS_AHEAD = 8
};

static bool goes_down_first(const stki_resampler *work)
{
    return work->filter == STK_FILTER_BILINEAR && work->format.dtype == STK_U8;
}

static size_t used_size(const stki_resampler *work)
{
    return work->across.span * stki_pixel_size(&work->format);
}

static size_t slack_size(const stki_resampler *work)
{
    return work->across.stride * stki_pixel_size(&work->format) + STKI_ROW_SLACK;
}

/* ---- Across first ---- */

/* Row `y` of a plane, or a copy of it if the kernel would read beyond the plane's last row. */
static const uint8_t *readable_row(const stki_resampler *work, const uint8_t *plane, size_t y)
{
    const uint8_t *row = plane + y * work->row_stride;
    bool is_near_end = (work->down.span - 1 - y) * work->row_stride < slack_size(work);
    return is_near_end ? memcpy(work->lines[y % 2], row, used_size(work)) : row;
}

/* Gives the number of rows that it did, which leaves out those too near to the end. */
static size_t resize_blocks_across(const stki_resampler *work, uint8_t *target, size_t row_size,
                                   const uint8_t *plane)
{
    size_t near_end = (size_t)stki_divide_up((int64_t)slack_size(work), (int64_t)work->row_stride);
    if (!work->block_room || work->down.span < near_end + STKI_ROW_BLOCK) {
        return 0;
    }
    const stki_rows rows = {
        .target = target,
        .source = plane,
        .target_stride = (ptrdiff_t)row_size,
        .source_stride = (ptrdiff_t)work->row_stride,
        .count = (work->down.span - near_end) / STKI_ROW_BLOCK * STKI_ROW_BLOCK,
        .width = work->across.count,
        .pixel_size = STKI_RGB,
    };
    work->kernels->resize_blocks(&rows, &work->across, work->block_room);
    return rows.count;
}

static void resize_plane_across(const stki_resampler *work, uint8_t *target, size_t row_size,
                                const uint8_t *plane)
{
    size_t channels = stki_interleaved_count(&work->format);
    size_t count = work->down.span;
    for (size_t y = resize_blocks_across(work, target, row_size, plane); y < count; y += 2) {
        size_t next = y + 1 < count ? y + 1 : y;
        uint8_t *const targets[] = {target + y * row_size, target + next * row_size};
        const uint8_t *const sources[] = {readable_row(work, plane, y),
                                          readable_row(work, plane, next)};
        work->kernels->resize_horizontal(targets, sources, &work->across, channels);
    }
}

static void resize_wide_plane_across(const stki_resampler *work, uint8_t *target, size_t row_size,
                                     const uint8_t *plane)
{
    for (size_t y = 0; y < work->down.span; y += STKI_WIDE_BLOCK) {
        const stki_rows rows = {
            .target = target + y * row_size,
            .source = plane + y * work->row_stride,
            .target_stride = (ptrdiff_t)row_size,
            .source_stride = (ptrdiff_t)work->row_stride,
            .count = (size_t)stki_min((int64_t)(work->down.span - y), STKI_WIDE_BLOCK),
            .pixel_size = stki_pixel_size(&work->format),
        };
        work->kernels->resize_wide_horizontal(&rows, &work->across, work->room, work->format.dtype);
    }
}

static stk_status resize_all_across(stki_resampler *work, stk_call *call)
{
    size_t row_size = work->across.count * stki_pixel_size(&work->format);
    size_t plane_size = row_size * work->down.span;
    size_t planes = stki_plane_count(&work->format);
    uint8_t *resized =
        stk_call_scratch(call, (size_t)stki_multiply_capped((int64_t)plane_size, (int64_t)planes));
    if (!resized) {
        return STK_E_NOMEM;
    }
    for (size_t plane = 0; plane < planes; plane++) {
        (work->format.dtype == STK_U8 ? resize_plane_across : resize_wide_plane_across)(
            work, resized + plane * plane_size, row_size,
            work->corner + plane * work->plane_stride);
    }
    work->corner = resized;
    work->row_stride = row_size;
    work->plane_stride = plane_size;
    return STK_OK;
}

static void resize_down(const stki_resampler *work, const stki_rows *rows, const uint8_t *corner,
                        size_t first)
{
    const stki_filter *down = &work->down;
    size_t count = rows->width * stki_interleaved_count(&work->format);
    for (size_t y = first; y < first + rows->count; y++) {
        uint8_t *target = rows->target + (y - first) * (size_t)rows->target_stride;
        if (down->fractions) {
            work->kernels->resize_wide_vertical(target, corner, count, down, y, work->format.dtype);
        } else {
            work->kernels->resize_vertical(target, corner + (size_t)down->starts[y] * count, count,
                                           count, down->weights + y * down->stride,
                                           (size_t)down->taps[y]);
        }
    }
}

/* ---- Down first ---- */

/* A cached image comes from main memory, in pieces of rows too short for the CPU to foresee.
 * Unless it is inlined, GCC drops a function that only prefetches. */
static inline __attribute__((always_inline)) void
fetch_ahead(const stki_filter *down, size_t y, const uint8_t *corner, size_t stride, size_t size)
{
    size_t ahead = y + ROWS_AHEAD;
    if (ahead >= down->count) {
        return;
    }
    int32_t end = down->starts[ahead] + down->taps[ahead];
    for (int32_t row = down->starts[ahead - 1] + down->taps[ahead - 1]; row < end; row++) {
        for (size_t at = 0; at < size + STKI_CACHE_LINE - 1; at += STKI_CACHE_LINE) {
            __builtin_prefetch(corner + (size_t)row * stride + at, 0, 2);
        }
    }
}

static void resize_down_and_across(const stki_resampler *work, const stki_rows *rows,
                                   const uint8_t *corner, size_t first)
{
    const stki_filter *down = &work->down;
    size_t stride = work->row_stride;
    size_t size = used_size(work);
    for (size_t row = 0; row < rows->count; row += 2) {
        size_t last = row + 1 < rows->count ? 1 : 0;
        for (size_t line = 0; line <= last; line++) {
            size_t y = first + row + line;
            fetch_ahead(down, y, corner, stride, size);
            work->kernels->resize_vertical(work->lines[line],
                                           corner + (size_t)down->starts[y] * stride, stride, size,
                                           down->weights + y * down->stride, (size_t)down->taps[y]);
        }
        uint8_t *upper = rows->target + row * (size_t)rows->target_stride;
        uint8_t *const targets[] = {upper, upper + last * (size_t)rows->target_stride};
        const uint8_t *const lines[] = {work->lines[0], work->lines[last]};
        work->kernels->resize_horizontal(targets, lines, &work->across, rows->pixel_size);
    }
}

/* ---- Nearest ---- */

static void pick(const stki_resampler *work, const stki_rows *rows, const uint8_t *corner,
                 size_t first)
{
    stki_rows picked = *rows;
    picked.source = corner;
    picked.source_stride = (ptrdiff_t)work->row_stride;
    work->kernels->pick(&picked, work->down.starts + first, &work->across);
}

/* ---- Any ---- */

static stk_status build_filter(stki_filter *filter, const stki_axis *axis, stk_dtype dtype,
                               stk_call *call)
{
    void *memory = stk_call_scratch(call, stki_filter_size(&axis->pixels, dtype != STK_U8));
    if (!memory) {
        return STK_E_NOMEM;
    }
    *filter = stki_filter_build(&axis->pixels, dtype != STK_U8, memory);
    return STK_OK;
}

static bool suits_blocks(const stki_resampler *work)
{
    return work->kernels->resize_blocks && !goes_down_first(work) &&
           stki_interleaved_count(&work->format) == STKI_RGB && work->down.span > STKI_ROW_BLOCK &&
           work->across.count >= STKI_ROW_BLOCK;
}

static stk_status take_room(stki_resampler *work, stk_call *call)
{
    if (work->format.dtype != STK_U8) {
        size_t values = work->across.span * stki_interleaved_count(&work->format);
        work->room = stk_call_scratch(call, values * STKI_WIDE_BLOCK * sizeof *work->room);
        return work->room ? STK_OK : STK_E_NOMEM;
    }
    for (size_t line = 0; line < STKI_COUNT(work->lines); line++) {
        work->lines[line] = stk_call_scratch(call, used_size(work) + slack_size(work));
        if (!work->lines[line]) {
            return STK_E_NOMEM;
        }
        memset(work->lines[line] + used_size(work), 0, slack_size(work));
    }
    work->block_room = NULL;
    if (!suits_blocks(work)) {
        return STK_OK;
    }
    work->block_room = stk_call_scratch(call, work->kernels->resize_blocks_room(&work->across));
    return work->block_room ? STK_OK : STK_E_NOMEM;
}

stk_status stki_resampler_start(stki_resampler *resampler, const stki_image *source,
                                const stki_view *view, const stki_image_kernels *kernels,
                                stk_call *call)
{
    stki_resampler *work = resampler;
    work->kernels = kernels;
    work->format = source->format;
    work->filter = view->rows.pixels.filter;
    STKI_TRY(build_filter(&work->down, &view->rows, source->format.dtype, call));
    STKI_TRY(build_filter(&work->across, &view->columns, source->format.dtype, call));
    size_t top = (size_t)(view->rows.source_start + (int64_t)work->down.begin);
    size_t left = (size_t)(view->columns.source_start + (int64_t)work->across.begin);
    work->row_stride = (size_t)stki_row_stride(source);
    work->plane_stride = work->row_stride * (size_t)source->height;
    work->corner = source->data + top * work->row_stride + left * stki_pixel_size(&source->format);
    if (work->filter == STK_FILTER_NEAREST) {
        return STK_OK;
    }
    STKI_TRY(take_room(work, call));
    return goes_down_first(work) ? STK_OK : resize_all_across(work, call);
}

void stki_resampler_rows(const stki_resampler *resampler, const stki_rows *rows, size_t plane,
                         size_t first)
{
    const uint8_t *corner = resampler->corner + plane * resampler->plane_stride;
    if (resampler->filter == STK_FILTER_NEAREST) {
        pick(resampler, rows, corner, first);
    } else if (goes_down_first(resampler)) {
        resize_down_and_across(resampler, rows, corner, first);
    } else {
        resize_down(resampler, rows, corner, first);
    }
}
