/* The places of a column's verbatim values in `index_cache`, as the index of a shard is kept. It
 * has an entry for each row, and is named after the footers. */
#include "pipeline/sources/parquet/parquet.h"
#include "pipeline/sources/shards/shard_index.h"

/* An entry's kind. */
enum {
    HAS_PLACE,
    HAS_NONE
};

static stki_index_stamp stamp_of(const stki_parquet *source, const stki_parquet_column *column)
{
    uint64_t times = 0;
    for (int64_t index = 0; index < source->file_count; index++) {
        times = stki_combine(times, (uint64_t)source->files[index].info.modified_ns);
    }
    return (stki_index_stamp){stki_combine_text(source->hash, column->leaf.name), times,
                              .size = source->rows};
}

/* STK_END if the entries do not suit it. */
static stk_status take_places(stki_arena *arena, stki_parquet_segment *segment,
                              const stki_shard_entry *entries, stki_failure *failure)
{
    if (!segment->chunk->is_verbatim || entries->kind == HAS_NONE) {
        return STK_OK;
    }
    segment->places = stki_arena_zeroed(arena, (size_t)segment->rows, sizeof *segment->places);
    for (int64_t row = 0; segment->places && row < segment->rows; row++) {
        if (entries[row].offset > segment->size - entries[row].size) {
            return STK_END;
        }
        segment->places[row] =
            (stki_parquet_place){(uint32_t)entries[row].offset, (uint32_t)entries[row].size};
    }
    return segment->places ? STK_OK : stki_fail_memory(failure);
}

stk_status stki_parquet_load_places(stki_parquet *source, stki_parquet_column *column,
                                    stki_failure *failure)
{
    const stki_index_stamp stamp = stamp_of(source, column);
    stki_shard_index index = {0};
    stk_status status = stki_index_load(source->index_cache, &stamp, &index, failure);
    status = status == STK_OK && (int64_t)index.count != source->rows ? STK_END : status;
    for (int64_t at = 0; at < column->segment_count && status == STK_OK; at++) {
        stki_parquet_segment *segment = &column->segments[at];
        status = take_places(&source->arena, segment, index.entries + segment->first_row, failure);
    }
    for (int64_t at = 0; at < column->segment_count && status != STK_OK; at++) {
        column->segments[at].places = NULL;
    }
    stki_index_free(&index);
    return status;
}

stk_status stki_parquet_save_places(stki_parquet *source, const stki_parquet_column *column,
                                    stki_failure *failure)
{
    stki_shard_index index = {0};
    stk_status status = STK_OK;
    for (int64_t at = 0; at < column->segment_count; at++) {
        const stki_parquet_place *places = column->segments[at].places;
        for (int64_t row = 0; row < column->segments[at].rows && status == STK_OK; row++) {
            const stki_shard_entry entry = {.offset = places ? places[row].offset : 0,
                                            .size = places ? places[row].size : 0,
                                            .kind = places ? HAS_PLACE : HAS_NONE};
            status = stki_index_add(&index, entry, "", "", failure);
        }
    }
    const stki_index_stamp stamp = stamp_of(source, column);
    status =
        status == STK_OK ? stki_index_save(source->index_cache, &stamp, &index, failure) : status;
    stki_index_free(&index);
    return status == STK_E_IO ? stki_texts_add(&source->notes, failure, "the index is not kept: %s",
                                               failure->cause)
                              : status;
}
