/* The reference interpreter's batching: tails, padding and buckets. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/pipeline/reference.h"

static int64_t length_of(const item *row)
{
    return row->is_padding ? 0 : token_count(row->value);
}

static int64_t longest_of(const item *rows, int64_t count)
{
    int64_t longest = 0;
    for (int64_t row = 0; row < count; row++) {
        longest = length_of(&rows[row]) > longest ? length_of(&rows[row]) : longest;
    }
    return longest;
}

static void print_tokens(FILE *stream, const chain *tokens, const item *row, int64_t longest)
{
    int64_t width = tokens->mode == TOKENS_FIXED     ? FIXED_LENGTH
                    : tokens->mode == TOKENS_LONGEST ? longest
                                                     : length_of(row);
    fprintf(stream, "/%" PRId64, length_of(row) < width ? length_of(row) : width);
    for (int64_t place = 0; place < width; place++) {
        int32_t padding = row->is_padding ? 0 : TOKEN_PADDING;
        fprintf(stream, ",%d", place < length_of(row) ? token_at(row->value, place) : padding);
    }
}

static item make_batch(reference *context, const chain *batch, const item *rows, int64_t count)
{
    item padding = blank_item;
    padding.is_padding = true;
    item made = blank_item;
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int64_t index = 0; index < (batch->mode == STK_TAIL_PAD ? batch->count : count); index++) {
        const item *row = index < count ? &rows[index] : &padding;
        made.late_failure = made.late_failure == NONE ? row->late_failure : made.late_failure;
        fprintf(stream, " %" PRId64 "=%" PRIx64, row->is_padding ? -1 : row->record, row->value);
        if (batch->input->operation == OP_TOKENS) {
            print_tokens(stream, batch->input, row, longest_of(rows, count));
        }
    }
    fclose(stream);
    made.rows = stki_arena_text(&context->arena, text);
    free(text);
    return made;
}

/* Stable: padding goes last, and with buckets the rest go by length. */
static void sort_rows(item *rows, int64_t count, bool by_length)
{
    for (int64_t sorted = 1; sorted < count; sorted++) {
        for (item *row = rows + sorted; row > rows && !row->is_padding; row--) {
            if (!row[-1].is_padding && !(by_length && length_of(row - 1) > length_of(row))) {
                break;
            }
            item moved = *row;
            *row = row[-1];
            row[-1] = moved;
        }
    }
}

static void shuffle_batches(list batches, int64_t count, uint64_t key)
{
    stki_random random = {key};
    for (int64_t index = 1; index < count; index++) {
        item *other = &batches.items[stki_random_below(&random, index + 1)];
        item moved = *other;
        *other = batches.items[index];
        batches.items[index] = moved;
    }
}

/* Cuts one batch, or one window of buckets. */
static list cut(reference *context, const chain *batch, list rows, uint64_t key)
{
    list batches = {0};
    REQUIRE(batch->count > 0);
    sort_rows(rows.items, rows.count, false);
    rows.count -= batch->mode == STK_TAIL_DROP ? rows.count % batch->count : 0;
    sort_rows(rows.items, rows.count, batch->index > 0);
    for (int64_t begin = 0, count; begin < rows.count; begin += count) {
        for (count = 1; count < batch->count && begin + count < rows.count; count++) {
            if (batch->budget &&
                longest_of(rows.items + begin, count + 1) * (count + 1) > batch->budget) {
                break;
            }
        }
        list_add(context, &batches, make_batch(context, batch, rows.items + begin, count));
    }
    shuffle_batches(batches, batches.count - (!batch->budget && rows.count % batch->count != 0),
                    key);
    return batches;
}

/* Adds the batches of `rows`, or a hole if there are none. The first carries the reports. */
static void flush(reference *context, const chain *batch, list rows, const char *bad, uint64_t key,
                  list *output)
{
    list batches = cut(context, batch, rows, key);
    if (batches.count == 0) {
        list_add(context, &batches, blank_item);
    }
    batches.items[0].bad = bad;
    if (!batches.items[0].rows) {
        pass_over(context, &batches.items[0]);
    }
    for (int64_t index = 0; index < batches.count; index++) {
        list_add(context, output, batches.items[index]);
    }
}

list reference_batch(reference *context, const chain *batch, list input, uint64_t pass)
{
    uint64_t key = stki_combine(stki_combine_text(context->seed, "bucket"), pass);
    list output = {0};
    list rows = {0};
    const char *bad = "";
    for (int64_t position = 0; position < input.count; position++) {
        const item *sample = &input.items[position];
        bad = join(context, bad, sample->bad);
        if (sample->early_failure != NONE) {
            item failed = make_batch(context, batch, rows.items, batch->index ? 0 : rows.count);
            failed.early_failure = sample->early_failure;
            list_add(context, &output, failed);
            return output;
        }
        if (!sample->is_hole) {
            list_add(context, &rows, *sample);
        }
        if (rows.count == batch->count * (batch->index ? batch->index : 1)) {
            flush(context, batch, rows, bad, stki_combine(key, (uint64_t)position + 1), &output);
            rows = (list){0};
            bad = "";
        }
    }
    flush(context, batch, rows, bad, stki_combine(key, (uint64_t)input.count), &output);
    return output;
}
