#include "pipeline/stages/decode/jpeg_direct.h"

#include "lib/base/arith.h"
#include "pipeline/stages/decode/jpeg_output.h"
#include "pipeline/stages/decode/jpeg_reader.h"
#include "pipeline/stages/decode/seek_index.h"

enum {
    /* Sets the size of the index: 2.5% of that of colour files. */
    BYTES_FOR_EACH_POINT = 400,
    /* Fewer are skipped sooner than the tables for it are built. */
    BLOCKS_WORTH_LONG_SKIPS = 1500
};

/* Where a file's seek points are. Saved indexes depend on this rule. */
typedef struct point_grid {
    size_t in_each_row;
    size_t spacing; /* in MCUs */
    size_t point_size;
    size_t size;
} point_grid;

typedef struct job {
    stki_jpeg_layout layout;
    stki_jpeg_reader reader;
    stki_jpeg_output output;
    point_grid grid;
} job;

/* Only a crop's left edge and middle are sought, which are seldom in the last third of a row. */
static point_grid plan_points(const stki_jpeg_layout *layout, size_t scan_size)
{
    int64_t span = stki_divide_up(2 * (int64_t)layout->columns, 3);
    int64_t wanted = stki_divide_up((int64_t)(scan_size / layout->rows) + 1, BYTES_FOR_EACH_POINT);
    int64_t spacing = stki_divide_up(span, wanted);
    point_grid grid = {
        .in_each_row = (size_t)stki_divide_up(span, spacing),
        .spacing = (size_t)spacing,
        .point_size = stki_jpeg_point_size(layout),
    };
    grid.size = layout->rows * grid.in_each_row * grid.point_size;
    return grid;
}

static size_t point_offset(const point_grid *grid, size_t row, size_t point)
{
    return (row * grid->in_each_row + point) * grid->point_size;
}

/* Goes on to column `end` of `row`, and keeps the MCUs that the region needs. */
static bool advance(job *work, size_t row, size_t end)
{
    const stki_jpeg_output *output = &work->output;
    size_t start = row * work->layout.columns;
    if (row >= output->first_row && row < output->end_row && end > output->first_column) {
        size_t origin = start + output->first_column;
        size_t stop = start + (end < output->end_column ? end : output->end_column);
        if (!stki_jpeg_reader_skip(&work->reader, origin) ||
            !stki_jpeg_reader_read(&work->reader, stop, origin)) {
            return false;
        }
    }
    return stki_jpeg_reader_skip(&work->reader, start + end);
}

static void prepare_to_skip(const job *work, size_t rows)
{
    const stki_jpeg_layout *layout = &work->layout;
    const stki_jpeg_output *output = &work->output;
    size_t kept =
        (output->end_row - output->first_row) * (output->end_column - output->first_column);
    if ((rows * layout->columns - kept) * work->reader.scan.block_count < BLOCKS_WORTH_LONG_SKIPS) {
        return;
    }
    for (size_t index = 0; index < layout->component_count; index++) {
        if (index == 0 || layout->components[index].ac != layout->components[index - 1].ac) {
            stki_huffman_lengthen_skips(layout->components[index].ac);
        }
    }
}

/* Reads the first `rows` rows in order, and notes their seek points unless `points` is NULL. */
static bool decode_in_order(job *work, size_t rows, uint8_t *points)
{
    stki_jpeg_output *output = &work->output;
    prepare_to_skip(work, rows);
    for (size_t row = 0; row < rows; row++) {
        for (size_t point = 0; points && point < work->grid.in_each_row; point++) {
            if (!advance(work, row, point * work->grid.spacing)) {
                return false;
            }
            stki_jpeg_reader_tell(&work->reader, points + point_offset(&work->grid, row, point));
        }
        bool is_wanted = row >= output->first_row && row < output->end_row;
        if (!advance(work, row, work->layout.columns) ||
            (is_wanted && !stki_jpeg_output_row(output, row))) {
            return false;
        }
    }
    return true;
}

static size_t point_before(const point_grid *grid, size_t column)
{
    size_t point = column / grid->spacing;
    return point < grid->in_each_row ? point : grid->in_each_row - 1;
}

static bool seek(const job *work, stki_jpeg_reader *reader, const uint8_t *points, size_t row,
                 size_t point)
{
    return stki_jpeg_reader_seek(reader, row * work->layout.columns + point * work->grid.spacing,
                                 points + point_offset(&work->grid, row, point));
}

/* A second reader takes each row's right half, if there is a point to start it from. */
static bool decode_from_points(job *work, const uint8_t *points)
{
    stki_jpeg_output *output = &work->output;
    const point_grid *grid = &work->grid;
    size_t first = point_before(grid, output->first_column);
    size_t middle =
        point_before(grid, (output->first_column + output->end_column + grid->spacing) / 2);
    bool is_halved = middle > first && middle * grid->spacing < output->end_column;
    size_t half_way = is_halved ? middle * grid->spacing : output->end_column;
    /* An entry is seldom in the cache, and each row would wait for it. */
    for (size_t row = output->first_row; row < output->end_row; row++) {
        __builtin_prefetch(points + point_offset(grid, row, first));
    }
    stki_jpeg_reader right = work->reader;
    for (size_t row = output->first_row; row < output->end_row; row++) {
        size_t start = row * work->layout.columns;
        size_t origin = start + output->first_column;
        const size_t ends[] = {start + half_way, is_halved ? start + output->end_column : 0};
        if (!seek(work, &work->reader, points, row, first) ||
            (is_halved && !seek(work, &right, points, row, middle)) ||
            !stki_jpeg_reader_skip(&work->reader, origin) ||
            !stki_jpeg_reader_read_both((stki_jpeg_reader *[]){&work->reader, &right}, ends,
                                        origin) ||
            !stki_jpeg_output_row(output, row)) {
            return false;
        }
    }
    return true;
}

/* As many as the libjpeg route reads, so that no damage that it would notice is missed. */
static size_t rows_to_check(const job *work, const stki_jpeg_request *request)
{
    const stki_jpeg_layout *layout = &work->layout;
    const stki_region *region = &work->output.region;
    size_t last = (size_t)(region->top + region->height - 1) + layout->look_ahead;
    size_t rows = (last / (layout->mcu_height * layout->rows_at_once) + 1) * layout->rows_at_once;
    return work->reader.ends_file && !request->checks_all && rows < layout->rows ? rows
                                                                                 : layout->rows;
}

/* Only a file that is regular to its end gets an entry, so seeking hides no damage. */
static stki_jpeg_route decode_with_index(job *work, const stki_jpeg_request *request,
                                         const stki_image_file *file, stki_arena *scratch)
{
    stki_seek_key key = stki_seek_key_of(file->bytes, file->size, work->grid.size);
    bool has_room;
    const uint8_t *found =
        stki_seek_index_find(request->index, &key, request->index_room, &has_room);
    if (found) {
        return decode_from_points(work, found) ? STKI_JPEG_SOUGHT : STKI_JPEG_LIBRARY;
    }
    uint8_t *points = has_room ? stki_arena_take(scratch, work->grid.size) : NULL;
    if (!decode_in_order(work, points ? work->layout.rows : rows_to_check(work, request), points)) {
        return STKI_JPEG_LIBRARY;
    }
    if (points) {
        stki_seek_index_add(request->index, &key, points, request->index_room);
    }
    return STKI_JPEG_IN_ORDER;
}

stki_jpeg_route stki_jpeg_decode_directly(const struct jpeg_decompress_struct *header,
                                          const stki_image_file *file,
                                          const stki_jpeg_request *request, uint8_t *pixels,
                                          const stki_jpeg_kernels *kernels, stki_arena *scratch)
{
    /* Without SIMD, only seeking makes up for libjpeg's faster IDCT. */
    if (!kernels->has_simd && !request->index) {
        return STKI_JPEG_LIBRARY;
    }
    const struct jpeg_source_mgr *source = header->src;
    job work;
    if (!stki_jpeg_layout_read(&work.layout, header, (size_t)request->divisor, scratch) ||
        !stki_jpeg_reader_open(&work.reader, &work.layout, kernels, source->next_input_byte,
                               source->bytes_in_buffer, scratch) ||
        !stki_jpeg_output_open(&work.output, &work.layout, kernels, request->region, pixels,
                               &work.reader.scan, scratch)) {
        return STKI_JPEG_LIBRARY;
    }
    work.grid = plan_points(&work.layout, source->bytes_in_buffer);
    if (request->index) {
        return decode_with_index(&work, request, file, scratch);
    }
    return decode_in_order(&work, rows_to_check(&work, request), NULL) ? STKI_JPEG_IN_ORDER
                                                                       : STKI_JPEG_LIBRARY;
}
