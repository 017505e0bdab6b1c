/* All scans advance together, a row of MCUs at a time. So only one row's coefficients are ever
 * held, and they stay in the cache from the first scan to the IDCT. */
#include "pipeline/stages/decode/jpeg_progressive.h"

#include <string.h>

#include "pipeline/stages/decode/jpeg_output.h"
#include "pipeline/stages/decode/jpeg_scans.h"

enum {
    /* The memory that is set aside for a file is that of libjpeg's coefficients. Our copy of the
     * scans may exceed it by this much, which admits tiny images. */
    COPY_ALLOWANCE = 1 << 16
};

typedef struct job {
    stki_jpeg_layout layout;
    stki_jpeg_scans scans;
    stki_jpeg_output output;
    stki_pass_fn *const *passes;
    stki_bit_lists lists;
    stki_scan mcu; /* only the targets of its blocks are used */
    /* For each component, and after the last, how many of an MCU's blocks come before. */
    size_t starts[STKI_MOST_COMPONENTS + 1];
    uint64_t *masks; /* of a row of MCUs: component by component, and line by line */
} job;

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static void restart(stki_jpeg_scan *scan)
{
    stki_pass *pass = &scan->pass;
    pass->position = *scan->bounds++;
    pass->end = *scan->bounds;
    pass->run = 0;
    memset(pass->predictions, 0, sizeof pass->predictions);
    scan->until_restart = scan->restart_interval;
}

/* Reads a line of the scan's MCUs, and stores those from `first` to `end`. */
static bool read_line(const job *work, stki_jpeg_scan *scan, uint64_t *masks, size_t first,
                      size_t end)
{
    for (size_t column = 0; column < scan->columns;) {
        if (scan->until_restart == 0) {
            restart(scan);
        }
        size_t stop = column < first ? first : column < end ? end : scan->columns;
        const stki_pass_span span = {
            .count = smaller(smaller(stop, scan->columns) - column, scan->until_restart),
            .masks = masks + column,
            .stores = column >= first && column < end,
            .first = column - first,
        };
        if (!work->passes[scan->kind](&scan->pass, &span)) {
            return false;
        }
        column += span.count;
        scan->until_restart -= span.count;
    }
    return true;
}

static bool read_interleaved(const job *work, stki_jpeg_scan *scan, bool stores)
{
    stki_pass_block *blocks = scan->pass.blocks;
    for (size_t index = 0, within = 0; index < scan->pass.block_count; index++, within++) {
        within = index > 0 && blocks[index].component == blocks[index - 1].component ? within : 0;
        const stki_mcu_block *aim =
            &work->mcu.blocks[work->starts[blocks[index].component] + within];
        blocks[index].target = aim->target;
        blocks[index].stride = aim->stride;
    }
    return read_line(work, scan, work->masks, stores ? work->output.first_column : 0,
                     stores ? work->output.end_column : 0);
}

/* A scan of one component goes through its blocks line by line, and has none beyond the image. */
static bool read_alone(const job *work, stki_jpeg_scan *scan, size_t row, bool stores)
{
    stki_pass_block *block = scan->pass.blocks;
    const stki_jpeg_component *component = &work->layout.components[block->component];
    /* A block that becomes one sample needs only its DC coefficient. */
    stores &= component->side > 1 || scan->kind == STKI_FIRST_DC || scan->kind == STKI_REFINE_DC;
    size_t first = stores ? work->output.first_column * component->h_blocks : 0;
    size_t end = stores ? work->output.end_column * component->h_blocks : 0;
    size_t lines = smaller(component->v_blocks, scan->rows - row * component->v_blocks);
    for (size_t line = 0; line < lines; line++) {
        size_t start = work->starts[block->component] + line * component->h_blocks;
        block->target = work->mcu.blocks[start].target;
        block->stride = STKI_BLOCK_SIZE;
        if (!read_line(work, scan, work->masks + start * work->layout.columns, first, end)) {
            return false;
        }
    }
    return true;
}

static size_t masks_size(const job *work)
{
    return work->starts[work->layout.component_count] * work->layout.columns * sizeof *work->masks;
}

static bool decode_row(job *work, size_t row)
{
    bool is_wanted = row >= work->output.first_row && row < work->output.end_row;
    memset(work->masks, 0, masks_size(work));
    for (size_t index = 0; index < work->scans.count; index++) {
        stki_jpeg_scan *scan = work->scans.scans[index];
        if (scan->pass.block_count > 1 ? !read_interleaved(work, scan, is_wanted)
                                       : !read_alone(work, scan, row, is_wanted)) {
            return false;
        }
    }
    return !is_wanted || stki_jpeg_output_row(&work->output, row);
}

static bool prepare(job *work, stki_arena *scratch)
{
    work->starts[0] = 0;
    for (size_t index = 0; index < work->layout.component_count; index++) {
        const stki_jpeg_component *component = &work->layout.components[index];
        work->starts[index + 1] = work->starts[index] + component->h_blocks * component->v_blocks;
    }
    stki_bit_lists_build(&work->lists);
    for (size_t index = 0; index < work->scans.count; index++) {
        work->scans.scans[index]->pass.lists = &work->lists;
    }
    work->masks = stki_arena_take(scratch, masks_size(work));
    return work->masks != NULL;
}

bool stki_jpeg_decode_progressive(const struct jpeg_decompress_struct *header,
                                  const stki_image_file *file, const stki_jpeg_request *request,
                                  uint8_t *pixels, const stki_jpeg_kernels *kernels,
                                  stki_pass_fn *const *passes, stki_arena *scratch)
{
    job work;
    work.passes = passes;
    if (header->src->bytes_in_buffer > (size_t)file->working_size + COPY_ALLOWANCE ||
        !stki_jpeg_layout_measure(&work.layout, header, (size_t)request->divisor) ||
        !stki_jpeg_scans_read(&work.scans, header, &work.layout, kernels, request->max_scans,
                              scratch) ||
        !stki_jpeg_output_open(&work.output, &work.layout, kernels, request->region, pixels,
                               &work.mcu, scratch) ||
        !prepare(&work, scratch)) {
        return false;
    }
    /* libjpeg reads every scan to its end, so it sees damage below the region too. */
    for (size_t row = 0; row < work.layout.rows; row++) {
        if (!decode_row(&work, row)) {
            return false;
        }
    }
    return true;
}
