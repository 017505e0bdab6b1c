/* Finds where each string of an uncompressed page lies, by going from one length to the next. A
 * page that does not add up gets no places, and is unpacked when it is needed, which names the
 * fault. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/sources/parquet/page.h"
#include "pipeline/sources/parquet/parquet.h"
#include "pipeline/sources/parquet/walk.h"

enum {
    READS_HEADER,
    READS_LENGTHS,
    /* Values below this size are read across, since a read for each would cost more. */
    SMALL_VALUE = 8 << 10,
    WIDE_LOOK = 1 << 20,
    IS_PRESENT = 1
};

static int64_t end_of(const stki_parquet_segment *segment)
{
    return segment->offset + segment->size;
}

static void look_at(stki_parquet_walk *walk, int64_t offset, int64_t least)
{
    const stki_parquet_segment *segment = walk->segment;
    walk->offset = offset;
    walk->size = stki_min(segment->size / segment->rows < SMALL_VALUE ? WIDE_LOOK : least,
                          end_of(segment) - offset);
}

static void give_up(stki_parquet_walk *walk)
{
    walk->segment->places = NULL;
    walk->size = 0;
}

/* `next` is where the next value's length lies. */
static void follow_lengths(stki_parquet_walk *walk, const uint8_t *bytes, int64_t next)
{
    const stki_parquet_segment *segment = walk->segment;
    for (; walk->row < segment->rows; walk->row++) {
        stki_parquet_place *place = &segment->places[walk->row];
        int64_t start = next + STKI_PARQUET_LENGTH_SIZE;
        if (place->offset != IS_PRESENT) {
            continue;
        }
        if (start > end_of(segment)) {
            give_up(walk);
            return;
        }
        if (start > walk->offset + walk->size) {
            look_at(walk, next, STKI_PARQUET_LENGTH_SIZE);
            return;
        }
        *place = (stki_parquet_place){(uint32_t)(start - segment->offset),
                                      stki_load_le32(bytes + (next - walk->offset))};
        next = start + place->size;
    }
    walk->size = 0;
    if (!stki_parquet_is_padding(end_of(segment) - next)) {
        give_up(walk);
    }
}

static stk_status mark_present(stki_arena *arena, stki_parquet_segment *segment, stki_span runs,
                               stki_failure *failure)
{
    uint32_t highest = segment->chunk->leaf.value_level;
    uint32_t *levels = malloc((size_t)segment->rows * sizeof *levels);
    stki_parquet_place *places = stki_arena_zeroed(arena, (size_t)segment->rows, sizeof *places);
    if (levels && places && stki_parquet_decode_levels(runs, highest, levels, segment->rows)) {
        for (int64_t row = 0; row < segment->rows; row++) {
            places[row].offset = levels[row] == highest ? IS_PRESENT : 0;
        }
        segment->places = places;
    }
    stk_status status = levels && places ? STK_OK : stki_fail_memory(failure);
    free(levels);
    return status;
}

static stk_status step(void *arena, stki_parquet_walk *walk, const uint8_t *bytes,
                       stki_failure *failure)
{
    stki_parquet_segment *segment = walk->segment;
    if (walk->phase == READS_LENGTHS) {
        follow_lengths(walk, bytes, walk->offset);
        return STK_OK;
    }
    stki_parquet_header header;
    stk_status status = stki_parquet_parse_header(bytes, walk->size, segment->size, &header);
    if (status == STK_OK && header.has_checksum) {
        return STK_END;
    }
    if (status == STK_E_DATA || (status == STK_OK && (header.kind == STKI_PARQUET_DICTIONARY_PAGE ||
                                                      header.encoding != STKI_PARQUET_PLAIN ||
                                                      header.values != segment->rows))) {
        give_up(walk);
        return STK_OK;
    }
    stki_span rest = {(const char *)bytes + header.header_size,
                      (size_t)(walk->size - header.header_size)};
    stki_span repetitions;
    stki_span definitions;
    if (status == STK_END ||
        !stki_parquet_take_levels(&header, &walk->chunk->leaf, &rest, &repetitions, &definitions)) {
        stki_parquet_walk_widen(walk, end_of(segment));
        return STK_OK;
    }
    STKI_TRY(mark_present(arena, segment, definitions, failure));
    walk->phase = READS_LENGTHS;
    if (segment->places) {
        follow_lengths(walk, bytes, walk->offset + walk->size - (int64_t)rest.size);
    } else {
        give_up(walk);
    }
    return STK_OK;
}

static stk_status walk_pages(stki_parquet *source, stki_parquet_column *column,
                             stki_failure *failure)
{
    stki_parquet_walk *walks = calloc((size_t)column->segment_count, sizeof *walks);
    if (!walks) {
        return stki_fail_memory(failure);
    }
    for (int64_t index = 0; index < column->segment_count; index++) {
        stki_parquet_segment *segment = &column->segments[index];
        if (segment->chunk->is_verbatim) {
            walks[index] = (stki_parquet_walk){segment->chunk, segment, .phase = READS_HEADER};
            look_at(&walks[index], segment->offset, STKI_PARQUET_FIRST_LOOK);
        }
    }
    stk_status status =
        stki_parquet_walk_all(walks, column->segment_count, step, &source->arena, failure);
    free(walks);
    return status;
}

stk_status stki_parquet_find_places(stki_parquet *source, stki_parquet_column *column,
                                    stki_failure *failure)
{
    bool has_any = false;
    for (int64_t group = 0; group < source->group_count; group++) {
        has_any |= column->chunks[group].is_verbatim;
    }
    if (!has_any || !source->index_cache) {
        return has_any ? walk_pages(source, column, failure) : STK_OK;
    }
    stk_status status = stki_parquet_load_places(source, column, failure);
    if (status != STK_END) {
        return status;
    }
    STKI_TRY(walk_pages(source, column, failure));
    return stki_parquet_save_places(source, column, failure);
}
