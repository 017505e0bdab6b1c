/* Decides whether `shuffle` goes by groups of rows, and how much must stay unpacked. Only the files
 * and the fields count, so that the order is the same on any storage and under any limit. */
#include <inttypes.h>

#include "lib/base/arith.h"
#include "pipeline/sources/parquet/parquet.h"

/* These decide the order, so they may never change. */
enum {
    /* So little is simply kept, and shuffled row by row. */
    SMALL_BYTES = 16 << 20,
    WINDOW_BYTES = 128 << 20,
    FEWEST_LANES = 8,
    MOST_LANES = 1024
};

enum {
    MIB = 1 << 20
};

typedef struct tally {
    /* The column with the most to unpack. Its segments are the groups. */
    const stki_parquet_column *heaviest;
    int64_t memory;
    /* Of the segments that one row needs: on average, and at most. */
    int64_t typical;
    int64_t largest;
} tally;

static tally take_tally(const stki_parquet *source)
{
    tally found = {.heaviest = source->columns};
    int64_t most = 0;
    for (const stki_parquet_column *column = source->columns;
         column < source->columns + source->column_count; column++) {
        int64_t memory = 0;
        int64_t largest = 0;
        __int128_t weighted = 0;
        for (int64_t index = 0; index < column->segment_count; index++) {
            const stki_parquet_segment *segment = &column->segments[index];
            int64_t bytes = column->is_read && !segment->chunk->is_verbatim ? segment->memory : 0;
            memory += bytes;
            weighted += (__int128_t)bytes * segment->rows;
            largest = stki_max(largest, segment->memory + segment->size);
        }
        found.heaviest = memory > most ? column : found.heaviest;
        most = stki_max(most, memory);
        found.memory += memory;
        found.typical += (int64_t)(weighted / source->rows);
        found.largest += largest;
    }
    return found;
}

static int64_t choose_lanes(const tally *found)
{
    int64_t lanes = 1;
    while (2 * lanes <= stki_min(found->heaviest->segment_count, MOST_LANES) &&
           (lanes < FEWEST_LANES || found->typical <= WINDOW_BYTES / (2 * lanes))) {
        lanes *= 2;
    }
    return lanes;
}

static stk_status list_groups(stki_parquet *source, const stki_parquet_column *column,
                              int64_t lanes, stki_failure *failure)
{
    int64_t count = column->segment_count;
    int64_t *starts = stki_arena_zeroed(&source->arena, (size_t)count + 1, sizeof *starts);
    if (!starts) {
        return stki_fail_memory(failure);
    }
    for (int64_t index = 0; index <= count; index++) {
        starts[index] = index < count ? column->segments[index].first_row : source->rows;
    }
    source->shuffled = (stki_record_groups){starts, count, lanes};
    return STK_OK;
}

stk_status stki_parquet_plan_shuffle(stki_parquet *source, int64_t lanes, stki_failure *failure)
{
    const tally found = take_tally(source);
    int64_t groups = found.heaviest->segment_count;
    source->cache.whole_bytes = found.memory;
    /* The footer does not tell how many strings a dictionary has, and each takes a span more. */
    int64_t most = found.memory + found.memory / 2;
    source->cache.wanted_bytes = most + found.largest;
    source->shuffle_bytes = found.memory;
    source->spare_bytes = found.largest;
    if (groups == 1 || (lanes == 0 && found.memory <= SMALL_BYTES)) {
        return stki_texts_add(&source->notes, failure, "a shuffle is global, row by row");
    }
    lanes = lanes > 0 ? lanes : choose_lanes(&found);
    /* Workers are still in one window's groups when others have reached the next. */
    int64_t window = stki_min(lanes * found.typical, found.memory);
    source->cache.wanted_bytes = stki_min(2 * window, most) + found.largest;
    source->shuffle_bytes = window;
    STKI_TRY(list_groups(source, found.heaviest, lanes, failure));
    return stki_texts_add(&source->notes, failure,
                          "rows are stored together, so a shuffle goes by %" PRId64
                          " groups of rows, and mixes %" PRId64
                          " of them at a time (--shuffle-groups); each is unpacked about once an "
                          "epoch if the number of ranks divides %" PRId64
                          ", and their memory limits add up to %" PRId64 " MiB",
                          groups, stki_min(lanes, groups), lanes,
                          stki_divide_up(2 * (window + found.largest), MIB));
}
