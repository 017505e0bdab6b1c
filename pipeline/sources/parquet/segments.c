/* Cuts the columns into segments. A row group of a usual size is taken whole, which needs no read.
 * The pages of a larger one are found through its page index, or else from header to header. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/parquet/page.h"
#include "pipeline/sources/parquet/parquet.h"
#include "pipeline/sources/parquet/thrift.h"
#include "pipeline/sources/parquet/walk.h"

/* These decide the order of a shuffle, so they may never change. */
enum {
    LARGEST_WHOLE_GROUP = 16 << 20,
    PART_BYTES = 8 << 20
};

enum {
    READS_HEADER,
    READS_INDEX,
    LARGEST_INDEX = 64 << 20
};

static int64_t end_of(const stki_parquet_chunk *chunk)
{
    return chunk->extent.offset + chunk->extent.size;
}

/* ---- Finding pages ---- */

static stk_status add_page(stki_parquet_chunk *chunk, stki_parquet_page page, stki_failure *failure)
{
    if (!STKI_RESERVE(chunk->pages, chunk->page_capacity, chunk->page_count + 1)) {
        return stki_fail_memory(failure);
    }
    chunk->pages[chunk->page_count++] = page;
    return STK_OK;
}

static void look_at(stki_parquet_walk *walk, int64_t offset)
{
    walk->phase = READS_HEADER;
    walk->offset = offset;
    walk->size = stki_min(STKI_PARQUET_FIRST_LOOK, end_of(walk->chunk) - offset);
}

static stki_parquet_page read_location(stki_thrift *reader, stki_thrift_field from,
                                       const stki_parquet_chunk *chunk)
{
    stki_parquet_page page = {0};
    for (stki_thrift_field field = stki_thrift_enter(reader, from);
         stki_thrift_next(reader, &field);) {
        if (field.id == 1) {
            page.offset = stki_thrift_count(reader, field, end_of(chunk) - 1);
        } else if (field.id == 3) {
            page.first_row = stki_thrift_count(reader, field, chunk->rows - 1);
        } else {
            stki_thrift_skip(reader, field);
        }
    }
    const stki_parquet_page *last = chunk->page_count ? &chunk->pages[chunk->page_count - 1] : NULL;
    reader->has_failed |= last ? page.offset <= last->offset || page.first_row <= last->first_row
                               : page.offset < chunk->extent.offset || page.first_row != 0;
    return page;
}

/* A damaged index is passed over, since the headers tell the same. */
static stk_status read_index(stki_parquet_walk *walk, const uint8_t *bytes, stki_failure *failure)
{
    stki_parquet_chunk *chunk = walk->chunk;
    stki_thrift reader = {.next = bytes, .end = bytes + walk->size};
    stki_thrift_field field = {0};
    stki_thrift_field item;
    bool has_list = stki_thrift_next(&reader, &field) && field.id == 1;
    for (int64_t left = has_list ? stki_thrift_list(&reader, field, &item) : 0;
         left > 0 && !reader.has_failed; left--) {
        STKI_TRY(add_page(chunk, read_location(&reader, item, chunk), failure));
    }
    walk->size = 0;
    if (reader.has_failed || chunk->page_count == 0) {
        chunk->page_count = 0;
        look_at(walk, chunk->extent.offset);
    }
    return STK_OK;
}

/* Where rows cannot be counted, the rest of the chunk is taken as one page. */
static stk_status find_page(void *context, stki_parquet_walk *walk, const uint8_t *bytes,
                            stki_failure *failure)
{
    (void)context;
    stki_parquet_chunk *chunk = walk->chunk;
    if (walk->phase == READS_INDEX) {
        return read_index(walk, bytes, failure);
    }
    stki_parquet_header header;
    stk_status status =
        stki_parquet_parse_header(bytes, walk->size, end_of(chunk) - walk->offset, &header);
    if (status == STK_END && stki_parquet_walk_widen(walk, end_of(chunk))) {
        return STK_OK;
    }
    int64_t rows = status != STK_OK ? -1
                   : header.kind == STKI_PARQUET_DICTIONARY_PAGE
                       ? 0
                       : stki_parquet_page_rows(&header, &chunk->leaf);
    STKI_TRY(rows != 0 && walk->row < chunk->rows
                 ? add_page(chunk, (stki_parquet_page){walk->offset, walk->row}, failure)
                 : STK_OK);
    walk->row += rows;
    int64_t next = rows >= 0 ? walk->offset + header.header_size + header.size : end_of(chunk);
    look_at(walk, next);
    /* With too few or too many rows in all, no page can be trusted to start where it says. */
    if (rows >= 0 && (next == end_of(chunk) ? walk->row != chunk->rows : walk->row > chunk->rows)) {
        chunk->page_count = walk->size = 0;
    }
    return STK_OK;
}

/* Of the chunks that are verbatim, and of those that `part_rows` cuts. */
static stk_status find_pages(const stki_parquet *source, stki_parquet_column *column,
                             const int64_t *part_rows, stki_failure *failure)
{
    stki_parquet_walk *walks = calloc((size_t)source->group_count, sizeof *walks);
    if (!walks) {
        return stki_fail_memory(failure);
    }
    for (int64_t group = 0; group < source->group_count; group++) {
        stki_parquet_chunk *chunk = &column->chunks[group];
        const stki_parquet_extent *extent = &chunk->extent;
        if (chunk->page_count > 0 || (!chunk->is_verbatim && part_rows[group] >= chunk->rows)) {
            continue;
        }
        walks[group] = (stki_parquet_walk){chunk, .offset = extent->index_offset,
                                           .size = extent->index_size, .phase = READS_INDEX};
        if (extent->index_size == 0 || extent->index_size > LARGEST_INDEX ||
            extent->index_offset > chunk->file->info.size - extent->index_size) {
            look_at(&walks[group], extent->offset);
        }
    }
    stk_status status = stki_parquet_walk_all(walks, source->group_count, find_page, NULL, failure);
    free(walks);
    return status;
}

/* ---- Cutting ---- */

/* Pages `first` up to `end`. The first segment takes the dictionary with it. */
static stk_status add_segment(stki_parquet_column *column, stki_parquet_chunk *chunk, int64_t first,
                              int64_t end, stki_failure *failure)
{
    const stki_parquet_page start =
        first > 0 ? chunk->pages[first] : (stki_parquet_page){chunk->extent.offset, 0};
    const stki_parquet_page stop = end < chunk->page_count
                                       ? chunk->pages[end]
                                       : (stki_parquet_page){end_of(chunk), chunk->rows};
    stki_parquet_segment segment = {chunk,
                                    chunk->first_row + start.first_row,
                                    stop.first_row - start.first_row,
                                    start.offset,
                                    stop.offset - start.offset,
                                    .needs_dictionary =
                                        first > 0 && first < chunk->extent.dictionary_users &&
                                        chunk->pages->offset > chunk->extent.offset};
    segment.memory =
        (int64_t)((__int128_t)stki_parquet_chunk_memory(chunk) * segment.size / chunk->extent.size);
    if (stki_max(stki_max(segment.memory, segment.size),
                 segment.rows * (int64_t)sizeof(stki_parquet_row)) >
        stki_min(chunk->max_bytes, INT32_MAX)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s: column \"%s\" has %" PRId64
                         " rows that can only be read together, and they take more than "
                         "max_record_bytes or 2 GiB; write the file with a page index, or with "
                         "smaller row groups",
                         chunk->file->name, chunk->leaf.name, segment.rows);
    }
    if (!STKI_RESERVE(column->segments, column->segment_capacity, column->segment_count + 1)) {
        return stki_fail_memory(failure);
    }
    column->segments[column->segment_count++] = segment;
    return STK_OK;
}

static stk_status cut_column(const stki_parquet *source, stki_parquet_column *column,
                             const int64_t *part_rows, stki_failure *failure)
{
    STKI_TRY(find_pages(source, column, part_rows, failure));
    column->segment_count = 0;
    for (int64_t group = 0; group < source->group_count; group++) {
        stki_parquet_chunk *chunk = &column->chunks[group];
        int64_t rows = chunk->is_verbatim ? 1 : part_rows[group];
        int64_t first = 0;
        for (int64_t page = 1; page < chunk->page_count; page++) {
            if (chunk->pages[page].first_row - chunk->pages[first].first_row >= rows) {
                STKI_TRY(add_segment(column, chunk, first, page, failure));
                first = page;
            }
        }
        STKI_TRY(add_segment(column, chunk, first, chunk->page_count, failure));
    }
    return STK_OK;
}

static void choose_part_rows(const stki_parquet *source, int64_t *part_rows)
{
    for (int64_t group = 0; group < source->group_count; group++) {
        int64_t memory = 0;
        for (int32_t index = 0; index < source->column_count; index++) {
            const stki_parquet_chunk *chunk = &source->columns[index].chunks[group];
            memory =
                stki_add_capped(memory, chunk->is_verbatim ? 0 : stki_parquet_chunk_memory(chunk));
        }
        int64_t parts = memory > LARGEST_WHOLE_GROUP ? stki_divide_up(memory, PART_BYTES) : 1;
        part_rows[group] = stki_divide_up(source->columns->chunks[group].rows, parts);
    }
}

stk_status stki_parquet_cut_segments(stki_parquet *source, stki_failure *failure)
{
    int64_t *part_rows =
        stki_arena_zeroed(&source->arena, (size_t)source->group_count, sizeof *part_rows);
    if (!part_rows) {
        return stki_fail_memory(failure);
    }
    choose_part_rows(source, part_rows);
    for (int32_t index = 0; index < source->column_count; index++) {
        stki_parquet_column *column = &source->columns[index];
        STKI_TRY(cut_column(source, column, part_rows, failure));
        stk_status status = stki_parquet_find_places(source, column, failure);
        if (status == STK_END) {
            for (int64_t group = 0; group < source->group_count; group++) {
                column->chunks[group].is_verbatim = false;
            }
            choose_part_rows(source, part_rows);
            status = cut_column(source, column, part_rows, failure);
        }
        STKI_TRY(status);
    }
    return STK_OK;
}

stki_parquet_segment *stki_parquet_find_segment(const stki_parquet_column *column, int64_t row)
{
    stki_parquet_segment *first = column->segments;
    for (int64_t count = column->segment_count; count > 1; count -= count / 2) {
        first += first[count / 2].first_row <= row ? count / 2 : 0;
    }
    return first;
}
