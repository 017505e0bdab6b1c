/* The order of files that are read in sequence: whether it is a danger, and the counts of records
 * that shuffling them needs. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/shards/shards.h"

enum {
    COMPARED_FILES = 4,
    COMPARED_RECORDS = 64,
    COMPARED_BYTES = 8 << 20,
    /* With this many records for each class, a start has shown about all the classes it has. */
    RECORDS_PER_CLASS = 4
};

/* Calls `visit` for each record of `input`, sound or not, until it gives STK_END. */
typedef stk_status (*visit_fn)(void *user, void *cursor, bool is_sound, stki_failure *failure);

static stk_status walk(const stki_shards *shards, stki_input *input, visit_fn visit, void *user,
                       stki_failure *failure)
{
    const stki_cursor_ops *ops = shards->cursor_ops;
    void *cursor = calloc(1, ops->size);
    if (!cursor) {
        return stki_fail_memory(failure);
    }
    ops->start(shards, cursor, input);
    stk_status status = STK_OK;
    while (status == STK_OK) {
        status = ops->advance(shards, cursor, failure);
        if (status == STK_OK || status == STK_E_DATA) {
            status = visit(user, cursor, status == STK_OK, failure);
        }
    }
    ops->release(cursor);
    free(cursor);
    return status == STK_END ? STK_OK : status;
}

/* ---- Counting ---- */

static stk_status count_record(void *count, void *cursor, bool is_sound, stki_failure *failure)
{
    (void)cursor;
    (void)is_sound;
    (void)failure;
    ++*(int64_t *)count;
    return STK_OK;
}

/* The count is kept as an index with one record, whose size it is. */
static stk_status count_file(const void *shards, stki_input *input, stki_shard_index *index,
                             stki_failure *failure)
{
    stki_shard_entry entry = {0};
    STKI_TRY(walk(shards, input, count_record, &entry.size, failure));
    for (size_t added = 0; added < stki_entries_per_record(shards); added++) {
        STKI_TRY(stki_index_add(index, entry, "", "", failure));
    }
    return STK_OK;
}

static stk_status count_records(stki_shards *shards, stki_failure *failure)
{
    uint64_t settings = stki_combine_text(stki_shards_key_hash(shards), "count");
    settings = stki_combine(settings, shards->layout_hash);
    STKI_TRY(stki_shards_index(shards, count_file, settings, failure));
    int64_t total = 0;
    for (int64_t number = 0; number < shards->count; number++) {
        stki_shard *shard = &shards->items[number];
        const stki_shard_entry *entry = shard->index.entries;
        /* A file that cannot be opened is one bad record. */
        shard->record_count = !entry ? 0 : entry->detail == STKI_DETAIL_PROBLEM ? 1 : entry->size;
        total = stki_add_capped(total, shard->record_count);
        stki_index_free(&shard->index);
    }
    return total < INT64_MAX ? STK_OK
                             : stki_fail(failure, STK_E_DATA, "the cached counts are damaged");
}

/* ---- Files that are sorted by class ---- */

typedef struct comparison {
    const stki_shards *shards;
    stki_input *input;
    stki_string_table classes;
    /* Of the present file. */
    int32_t records;
} comparison;

static stk_status see_label(void *user, void *cursor, bool is_sound, stki_failure *failure)
{
    comparison *self = user;
    char label[STKI_NAMES_SIZE];
    stk_status status =
        is_sound ? self->shards->cursor_ops->spell_label(self->shards, cursor, label, failure)
                 : STK_E_DATA;
    if (status == STK_OK) {
        status = stki_string_table_add(&self->classes, stki_span_of(label), &(int32_t){0}, failure);
    }
    if (status != STK_OK && status != STK_E_DATA) {
        return status;
    }
    return ++self->records < COMPARED_RECORDS && stki_input_offset(self->input) < COMPARED_BYTES
               ? STK_OK
               : STK_END;
}

static stk_status see_start(comparison *self, int64_t number, stki_failure *failure)
{
    self->records = 0;
    stk_status status =
        stki_input_open(self->shards->items[number].file.path, &self->input, failure);
    if (status == STK_OK) {
        status = walk(self->shards, self->input, see_label, self, failure);
        stki_input_close(self->input);
    }
    return status == STK_E_DATA ? STK_OK : status;
}

/* Compares the start of the first file with those of a few evenly spaced others. */
static stk_status compare_starts(stki_shards *shards, comparison *self, stki_failure *failure)
{
    STKI_TRY(see_start(self, 0, failure));
    int32_t first = self->classes.count;
    if (first == 0 || first * RECORDS_PER_CLASS > self->records) {
        return STK_OK;
    }
    int64_t steps = stki_min(shards->count, COMPARED_FILES) - 1;
    for (int64_t step = 1; step <= steps; step++) {
        STKI_TRY(see_start(self, step * (shards->count - 1) / steps, failure));
    }
    if (self->classes.count < 2 * first) {
        return STK_OK;
    }
    return stki_warn_of_rival(&shards->warnings, failure,
                              "an order of the files that follows the seed and the epoch",
                              "--shuffle-shards",
                              "%s: compressed files are read in the order of their paths, and this "
                              "first one starts with only %d of at least %d classes",
                              shards->items[0].file.name, first, self->classes.count);
}

stk_status stki_shards_prepare_order(stki_shards *shards, stki_failure *failure)
{
    for (int64_t number = 0; number < shards->count; number++) {
        /* It served only to find the classes. */
        stki_index_free(&shards->items[number].index);
    }
    if (shards->shuffles) {
        return count_records(shards, failure);
    }
    /* The order of a validation set does not matter. */
    if (shards->count == 1 || shards->has_pipe || shards->is_like_another ||
        shards->fields.label == STKI_NO_FIELD) {
        return STK_OK;
    }
    comparison self = {.shards = shards};
    stk_status status = compare_starts(shards, &self, failure);
    stki_string_table_free(&self.classes);
    return status;
}
