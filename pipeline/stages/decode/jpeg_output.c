#include "pipeline/stages/decode/jpeg_output.h"

#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/prefetch.h"

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static void *take_aligned(stki_arena *scratch, size_t size)
{
    uint8_t *piece = stki_arena_zeroed(scratch, size + STKI_CACHE_LINE, 1);
    return piece ? piece + -(uintptr_t)piece % STKI_CACHE_LINE : NULL;
}

static bool open_plane(stki_jpeg_plane *plane, const stki_jpeg_component *component,
                       const stki_jpeg_output *output, stki_arena *scratch)
{
    size_t left = (size_t)output->region.left;
    size_t last = left + (size_t)output->region.width - 1;
    plane->origin = output->first_column * component->h_blocks * component->side;
    plane->first = left / component->h_expand;
    plane->count = last / component->h_expand + 1 - plane->first;
    plane->phase = left % component->h_expand;

    size_t mcus = output->end_column - output->first_column;
    size_t blocks = stki_align_up(mcus * component->h_blocks, STKI_BLOCK_GROUP);
    plane->block_stride = blocks * STKI_BLOCK_SIZE;
    plane->blocks =
        take_aligned(scratch, component->v_blocks * plane->block_stride * sizeof(int16_t));
    /* The gap between rows has room for a neighbour on each side, and for a kernel's overrun. */
    plane->stride =
        stki_align_up(blocks * component->side + STKI_SAMPLE_GROUP + 2, STKI_CACHE_LINE);
    size_t rows = 2 * component->v_blocks * component->side;
    plane->ring_rows = (size_t)1 << (64 - __builtin_clzll(rows - 1));
    uint8_t *samples = take_aligned(scratch, STKI_CACHE_LINE + plane->ring_rows * plane->stride);
    plane->line = take_aligned(scratch, (plane->count + STKI_SAMPLE_GROUP) * component->h_expand);
    plane->samples = samples ? samples + STKI_CACHE_LINE : NULL;
    return plane->blocks && plane->samples && plane->line;
}

/* Interpolation needs the pixels around the region too. */
static void choose_mcus(stki_jpeg_output *output)
{
    const stki_jpeg_layout *layout = output->layout;
    int64_t across = 0;
    int64_t down = 0;
    for (size_t index = 0; index < layout->component_count; index++) {
        const stki_jpeg_component *component = &layout->components[index];
        across |= component->interpolates && component->h_expand == 2;
        down |= component->interpolates && component->v_expand == 2;
    }
    const stki_region *region = &output->region;
    size_t right = (size_t)(region->left + region->width - 1 + across);
    size_t bottom = (size_t)(region->top + region->height - 1 + down);
    output->first_column = (size_t)stki_max(region->left - across, 0) / layout->mcu_width;
    output->end_column = smaller(right / layout->mcu_width + 1, layout->columns);
    output->first_row = (size_t)stki_max(region->top - down, 0) / layout->mcu_height;
    output->end_row = smaller(bottom / layout->mcu_height + 1, layout->rows);
}

bool stki_jpeg_output_open(stki_jpeg_output *output, const stki_jpeg_layout *layout,
                           const stki_jpeg_kernels *kernels, stki_region region, uint8_t *pixels,
                           stki_scan *scan, stki_arena *scratch)
{
    *output = (stki_jpeg_output){.layout = layout, .kernels = kernels, .region = region};
    output->pixels = pixels;
    output->next_y = (size_t)region.top;
    choose_mcus(output);
    stki_mcu_block *block = scan->blocks;
    for (size_t index = 0; index < layout->component_count; index++) {
        const stki_jpeg_component *component = &layout->components[index];
        stki_jpeg_plane *plane = &output->planes[index];
        if (!open_plane(plane, component, output, scratch)) {
            return false;
        }
        for (size_t down = 0; down < component->v_blocks; down++) {
            for (size_t across = 0; across < component->h_blocks; across++, block++) {
                block->target =
                    plane->blocks + down * plane->block_stride + across * STKI_BLOCK_SIZE;
                block->stride = component->h_blocks * STKI_BLOCK_SIZE;
            }
        }
    }
    return true;
}

static uint8_t *row_of(const stki_jpeg_plane *plane, size_t row)
{
    return plane->samples + (row & (plane->ring_rows - 1)) * plane->stride;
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

static bool run_idct(const stki_jpeg_output *output, size_t index, size_t row)
{
    const stki_jpeg_component *component = &output->layout->components[index];
    const stki_jpeg_plane *plane = &output->planes[index];
    size_t count = (output->end_column - output->first_column) * component->h_blocks;
    for (size_t down = 0; down < component->v_blocks; down++) {
        uint8_t *target = row_of(plane, (row * component->v_blocks + down) * component->side);
        if (!output->kernels->idct(target, plane->stride,
                                   plane->blocks + down * plane->block_stride, count,
                                   &component->quantizer, component->side)) {
            return false;
        }
        if (component->interpolates) {
            extend_edges(plane, component, target);
        }
    }
    return true;
}

/* A component's value for each of the region's pixels in row `y`. The biases are libjpeg's. */
static inline const uint8_t *upsample(const stki_jpeg_output *output, size_t index, size_t y)
{
    const stki_jpeg_component *component = &output->layout->components[index];
    const stki_jpeg_plane *plane = &output->planes[index];
    size_t row =
        component->v_expand <= 2 ? y >> (component->v_expand - 1) : y / component->v_expand;
    size_t column = plane->first - plane->origin;
    const uint8_t *near = row_of(plane, row) + column;
    if (!component->interpolates && component->h_expand == 1) {
        return near;
    }
    if (!component->interpolates) {
        stki_repeat_samples(plane->line, near, plane->count, component->h_expand);
    } else if (component->v_expand == 1) {
        output->kernels->upsample_h2(plane->line, near, near, plane->count, 4, 8);
    } else {
        bool is_lower = y % 2 == 1;
        size_t other = is_lower ? smaller(row + 1, component->height - 1) : row - (row > 0);
        const uint8_t *far = row_of(plane, other) + column;
        if (component->h_expand == 2) {
            output->kernels->upsample_h2(plane->line, near, far, plane->count, 8, 7);
        } else {
            stki_upsample_v2(plane->line, near, far, plane->count, is_lower ? 2 : 1);
        }
    }
    return plane->line + plane->phase;
}

static void write_line(const stki_jpeg_output *output, size_t y)
{
    const stki_jpeg_layout *layout = output->layout;
    size_t width = (size_t)output->region.width;
    uint8_t *target = output->pixels + (y - (size_t)output->region.top) * width * STKI_RGB;
    const uint8_t *lines[STKI_RGB];
    for (size_t index = 0; index < STKI_RGB; index++) {
        lines[index] =
            index == 0 || layout->component_count > 1 ? upsample(output, index, y) : lines[0];
    }
    if (layout->colors == JCS_YCbCr || layout->colors == JCS_YCCK) {
        output->kernels->ycc_to_rgb(target, lines, width);
    } else {
        output->kernels->merge(target, lines, width);
    }
    if (layout->component_count > STKI_RGB) {
        stki_cmyk_to_rgb(target, upsample(output, STKI_RGB, y), width, layout->colors == JCS_YCCK);
    }
}

bool stki_jpeg_output_row(stki_jpeg_output *output, size_t row)
{
    const stki_jpeg_layout *layout = output->layout;
    for (size_t index = 0; index < layout->component_count; index++) {
        if (!run_idct(output, index, row)) {
            return false;
        }
    }
    size_t end = (size_t)(output->region.top + output->region.height);
    if (row + 1 < output->end_row) {
        /* The last line may need samples from the next row of MCUs. */
        end = smaller(end, (row + 1) * layout->mcu_height - 1);
    }
    for (; output->next_y < end; output->next_y++) {
        write_line(output, output->next_y);
    }
    return true;
}
