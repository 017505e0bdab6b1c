#include "pipeline/sources/parquet/walk.h"

#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/fetch.h"

enum {
    MOST_AT_ONCE = 256,
    MOST_BYTES_AT_ONCE = 32 << 20,
    WIDEST_LOOK = 64 << 20,
    WIDENING = 8
};

typedef struct walker {
    stki_parquet_step step;
    void *context;
    uint8_t *bytes;
    size_t capacity;
} walker;

static stk_status take_step(walker *self, stki_parquet_walk *walk, const stki_reads *reads,
                            stki_failure *failure)
{
    if (!STKI_RESERVE(self->bytes, self->capacity, walk->size)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_file_read(walk->chunk->file, self->bytes, (size_t)walk->size, walk->offset, reads,
                            failure));
    return self->step(self->context, walk, self->bytes, failure);
}

/* One step for each of the first few that have not ended, among which the first of all is. */
static stk_status take_round(walker *self, stki_parquet_walk *walks, int64_t count,
                             stki_failure *failure)
{
    if (!stki_is_remote(walks->chunk->file->path)) {
        return take_step(self, walks, NULL, failure);
    }
    stki_parquet_walk *chosen[MOST_AT_ONCE];
    int chosen_count = 0;
    stki_reads reads = {0};
    for (int64_t index = 0, bytes = 0;
         index < count && chosen_count < MOST_AT_ONCE && bytes < MOST_BYTES_AT_ONCE; index++) {
        stki_parquet_walk *walk = &walks[index];
        if (walk->size > 0) {
            chosen[chosen_count++] = walk;
            stki_range range = {.offset = walk->offset, .size = (size_t)walk->size};
            bytes += stki_file_request(walk->chunk->file, &range, 1, &reads);
        }
    }
    stki_fetch_now(reads.fetches, NULL);
    stk_status status = STK_OK;
    for (int index = 0; index < chosen_count && status == STK_OK; index++) {
        status = take_step(self, chosen[index], &reads, failure);
    }
    stki_fetch_free(reads.fetches);
    return status;
}

stk_status stki_parquet_walk_all(stki_parquet_walk *walks, int64_t count, stki_parquet_step step,
                                 void *context, stki_failure *failure)
{
    walker self = {.step = step, .context = context};
    stk_status status = STK_OK;
    for (int64_t first = 0; first < count && status == STK_OK;) {
        if (walks[first].size == 0) {
            first++;
        } else {
            status = take_round(&self, walks + first, count - first, failure);
        }
    }
    free(self.bytes);
    return status;
}

bool stki_parquet_walk_widen(stki_parquet_walk *walk, int64_t end)
{
    int64_t size = stki_min(stki_min(walk->size * WIDENING, WIDEST_LOOK), end - walk->offset);
    walk->size = size > walk->size ? size : 0;
    return walk->size > 0;
}
