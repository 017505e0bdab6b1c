#include "pipeline/stages/decode/jpeg_output.h"

#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"

enum {
    CACHE_LINE = 64
};

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static void *take_lines(stki_arena *scratch, size_t size)
{
    uint8_t *piece = stki_arena_zeroed(scratch, size + CACHE_LINE, 1);
    return piece ? piece + -(uintptr_t)piece % CACHE_LINE : NULL;
}

static bool open_plane(stki_jpeg_plane *plane, const stki_jpeg_component *component,
                       const stki_jpeg_painter *painter, stki_arena *scratch)
{
    size_t left = (size_t)painter->region.left;
    size_t last = left + (size_t)painter->region.width - 1;
    plane->origin = painter->first_column * component->blocks_across * component->side;
    plane->first = left / component->stretch_across;
    plane->count = last / component->stretch_across + 1 - plane->first;
    plane->phase = left % component->stretch_across;

    size_t units = painter->end_column - painter->first_column;
    size_t blocks = stki_align_up(units * component->blocks_across, STKI_BLOCK_GROUP);
    plane->block_stride = blocks * STKI_BLOCK_SIZE;
    plane->blocks =
        take_lines(scratch, component->blocks_down * plane->block_stride * sizeof(int16_t));
    /* The gap between rows has room for a neighbour on each side, and for a kernel's overrun. */
    plane->stride = stki_align_up(blocks * component->side + STKI_SAMPLE_GROUP + 2, CACHE_LINE);
    plane->ring_rows = 2 * component->blocks_down * component->side;
    uint8_t *samples = take_lines(scratch, CACHE_LINE + plane->ring_rows * plane->stride);
    plane->line =
        take_lines(scratch, (plane->count + STKI_SAMPLE_GROUP) * component->stretch_across);
    plane->samples = samples ? samples + CACHE_LINE : NULL;
    return plane->blocks && plane->samples && plane->line;
}

/* Interpolation needs the pixels around the region too. */
static void choose_units(stki_jpeg_painter *painter)
{
    const stki_jpeg_layout *layout = painter->layout;
    int64_t across = 0;
    int64_t down = 0;
    for (size_t index = 0; index < layout->component_count; index++) {
        const stki_jpeg_component *component = &layout->components[index];
        across |= component->blends && component->stretch_across == 2;
        down |= component->blends && component->stretch_down == 2;
    }
    const stki_region *region = &painter->region;
    size_t right = (size_t)(region->left + region->width - 1 + across);
    size_t bottom = (size_t)(region->top + region->height - 1 + down);
    painter->first_column = (size_t)stki_max(region->left - across, 0) / layout->unit_width;
    painter->end_column = smaller(right / layout->unit_width + 1, layout->columns);
    painter->first_row = (size_t)stki_max(region->top - down, 0) / layout->unit_height;
    painter->end_row = smaller(bottom / layout->unit_height + 1, layout->rows);
}

bool stki_jpeg_painter_open(stki_jpeg_painter *painter, const stki_jpeg_layout *layout,
                            const stki_jpeg_kernels *kernels, stki_region region, uint8_t *pixels,
                            stki_scan *scan, stki_arena *scratch)
{
    *painter = (stki_jpeg_painter){.layout = layout, .kernels = kernels, .region = region};
    painter->pixels = pixels;
    painter->next_y = (size_t)region.top;
    choose_units(painter);
    stki_unit_block *block = scan->blocks;
    for (size_t index = 0; index < layout->component_count; index++) {
        const stki_jpeg_component *component = &layout->components[index];
        stki_jpeg_plane *plane = &painter->planes[index];
        if (!open_plane(plane, component, painter, scratch)) {
            return false;
        }
        for (size_t down = 0; down < component->blocks_down; down++) {
            for (size_t across = 0; across < component->blocks_across; across++, block++) {
                block->target =
                    plane->blocks + down * plane->block_stride + across * STKI_BLOCK_SIZE;
                block->step = component->blocks_across * STKI_BLOCK_SIZE;
            }
        }
    }
    return true;
}

/* Dividing 32 bits is much the faster on older CPUs. */
static uint8_t *row_of(const stki_jpeg_plane *plane, size_t row)
{
    return plane->samples + (uint32_t)row % (uint32_t)plane->ring_rows * plane->stride;
}

/* At the image's sides, a sample is its own neighbour. */
static void extend_edges(const stki_jpeg_plane *plane, const stki_jpeg_component *component,
                         uint8_t *row)
{
    for (size_t count = component->side; count > 0; count--, row += plane->stride) {
        row[-1] = row[0];
        if (plane->first + plane->count == component->width) {
            row[component->width - plane->origin] = row[component->width - plane->origin - 1];
        }
    }
}

static bool invert_row(const stki_jpeg_painter *painter, size_t index, size_t row)
{
    const stki_jpeg_component *component = &painter->layout->components[index];
    const stki_jpeg_plane *plane = &painter->planes[index];
    size_t count = (painter->end_column - painter->first_column) * component->blocks_across;
    for (size_t down = 0; down < component->blocks_down; down++) {
        uint8_t *target = row_of(plane, (row * component->blocks_down + down) * component->side);
        if (!painter->kernels->idct(target, plane->stride,
                                    plane->blocks + down * plane->block_stride, count,
                                    &component->quantizer, component->side)) {
            return false;
        }
        if (component->blends) {
            extend_edges(plane, component, target);
        }
    }
    return true;
}

/* A component's value for each of the region's pixels in row `y`. The biases are libjpeg's. */
static const uint8_t *stretch(const stki_jpeg_painter *painter, size_t index, size_t y)
{
    const stki_jpeg_component *component = &painter->layout->components[index];
    const stki_jpeg_plane *plane = &painter->planes[index];
    size_t row = component->stretch_down == 1 ? y : y / component->stretch_down;
    size_t column = plane->first - plane->origin;
    const uint8_t *near = row_of(plane, row) + column;
    if (!component->blends && component->stretch_across == 1) {
        return near;
    }
    if (!component->blends) {
        stki_repeat_samples(plane->line, near, plane->count, component->stretch_across);
    } else if (component->stretch_down == 1) {
        painter->kernels->widen(plane->line, near, near, plane->count, 4, 8);
    } else {
        bool is_lower = y % 2 == 1;
        size_t other = is_lower ? smaller(row + 1, component->height - 1) : row - (row > 0);
        const uint8_t *far = row_of(plane, other) + column;
        if (component->stretch_across == 2) {
            painter->kernels->widen(plane->line, near, far, plane->count, 8, 7);
        } else {
            stki_blend_rows(plane->line, near, far, plane->count, is_lower ? 2 : 1);
        }
    }
    return plane->line + plane->phase;
}

static void paint_line(const stki_jpeg_painter *painter, size_t y)
{
    const stki_jpeg_layout *layout = painter->layout;
    size_t width = (size_t)painter->region.width;
    uint8_t *target = painter->pixels + (y - (size_t)painter->region.top) * width * STKI_RGB;
    const uint8_t *lines[STKI_RGB];
    for (size_t index = 0; index < STKI_RGB; index++) {
        lines[index] =
            index == 0 || layout->component_count > 1 ? stretch(painter, index, y) : lines[0];
    }
    if (layout->colors == JCS_YCbCr || layout->colors == JCS_YCCK) {
        painter->kernels->ycc_to_rgb(target, lines, width);
    } else {
        painter->kernels->merge(target, lines, width);
    }
    if (layout->component_count > STKI_RGB) {
        stki_apply_black(target, stretch(painter, STKI_RGB, y), width, layout->colors == JCS_YCCK);
    }
}

bool stki_jpeg_painter_paint(stki_jpeg_painter *painter, size_t row)
{
    const stki_jpeg_layout *layout = painter->layout;
    for (size_t index = 0; index < layout->component_count; index++) {
        if (!invert_row(painter, index, row)) {
            return false;
        }
    }
    size_t end = (size_t)(painter->region.top + painter->region.height);
    if (row + 1 < painter->end_row) {
        /* The last line may need samples from the next row of units. */
        end = smaller(end, (row + 1) * layout->unit_height - 1);
    }
    for (; painter->next_y < end; painter->next_y++) {
        paint_line(painter, painter->next_y);
    }
    return true;
}
