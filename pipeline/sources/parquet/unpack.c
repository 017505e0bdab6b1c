#include "pipeline/sources/parquet/unpack.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <zlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/parquet/codecs.h"
#include "pipeline/sources/parquet/page.h"

enum {
    ROW_NULL = -1,
    ROW_WITH_NULL = -2,
    ROW_DAMAGED = -3,
    FAULT_SIZE = 192,
    LARGE_BLOCK = 256 << 10,
    NO_GAP = -1
};

typedef struct unpacker {
    const stki_parquet_segment *segment;
    const stki_parquet_leaf *leaf;
    const stki_reads *reads;
    stki_parquet_unpacked *result;
    stki_failure *failure;
    size_t item_size;
    int64_t rows;
    int64_t values;
    size_t value_room;
    /* The next page may go on with the last row. */
    bool has_open_row;
    /* An unknown number of rows has been lost here, so later ones are counted from the end. */
    int64_t gap;
    bool has_lost_count;
    stki_parquet_row fault;
    char *dictionary;
    int64_t dictionary_count;
    bool has_tried_dictionary;
    /* For a dictionary of numbers, which the result has no use for. */
    stki_arena numbers;
    /* For one page at a time. */
    stki_arena scratch;
} unpacker;

static size_t item_size_of(const stki_parquet_leaf *leaf)
{
    return leaf->dtype ? stk_dtype_size(leaf->dtype) : sizeof(stki_span);
}

int64_t stki_parquet_chunk_memory(const stki_parquet_chunk *chunk)
{
    int64_t items = stki_multiply_capped(chunk->extent.values, (int64_t)item_size_of(&chunk->leaf));
    return stki_add_capped(stki_add_capped(items, chunk->rows * (int64_t)sizeof(stki_parquet_row)),
                           chunk->leaf.dtype ? 0 : chunk->extent.unpacked_size);
}

/* ---- Memory ---- */

static stk_status damaged(const unpacker *self, const char *cause)
{
    return stki_fail(self->failure, STK_E_DATA, "%s", cause);
}

static stk_status check_room(const unpacker *self, int64_t bytes)
{
    return bytes <= stki_min(self->segment->chunk->max_bytes, INT32_MAX) - self->result->memory
               ? STK_OK
               : damaged(self, "it unpacks to more than max_record_bytes");
}

/* Memory that lasts as long as the result. */
static char *take_buffer(stki_parquet_unpacked *result, int64_t size)
{
    char *buffer = STKI_RESERVE(result->buffers, result->buffer_capacity, result->buffer_count + 1)
                       ? malloc((size_t)size + 1)
                       : NULL;
    if (buffer) {
        result->buffers[result->buffer_count++] = buffer;
        result->memory += size;
    }
    return buffer;
}

static uint32_t *take_numbers(unpacker *self, int64_t count)
{
    return stki_arena_take(&self->scratch, (size_t)(count + 1) * sizeof(uint32_t));
}

/* malloc() keeps large blocks for the thread that had them, where no limit would count them. */
static void release(const stki_parquet_unpacked *owner, char *block)
{
    size_t size = owner->returns_pages ? malloc_usable_size(block) : 0;
    if (size > LARGE_BLOCK) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE);
        size_t skipped = -(uintptr_t)block % page;
        madvise(block + skipped, (size - skipped) / page * page, MADV_DONTNEED);
    }
    free(block);
}

void stki_parquet_unpacked_free(stki_parquet_unpacked *unpacked)
{
    for (size_t index = 0; index < unpacked->buffer_count; index++) {
        release(unpacked, unpacked->buffers[index]);
    }
    free(unpacked->buffers);
    release(unpacked, unpacked->values);
    free(unpacked->rows);
}

/* ---- Values ---- */

/* Strings point into their page. Among compressed pages it is copied, since keeping all the stored
 * bytes for its sake would take up to twice the memory that was planned. */
static stk_status keep_plain_page(unpacker *self, stki_span *bytes)
{
    if (self->leaf->dtype) {
        return STK_OK;
    }
    if (self->segment->chunk->extent.codec == STKI_PARQUET_UNCOMPRESSED) {
        self->result->borrows = true;
        return STK_OK;
    }
    STKI_TRY(check_room(self, (int64_t)bytes->size));
    char *copy = take_buffer(self->result, (int64_t)bytes->size);
    if (!copy) {
        return stki_fail_memory(self->failure);
    }
    bytes->data = memcpy(copy, bytes->data, bytes->size);
    return STK_OK;
}

static stk_status decompress(unpacker *self, stki_span *bytes, int64_t size, bool is_compressed)
{
    const stki_parquet_extent *extent = &self->segment->chunk->extent;
    if (!is_compressed || extent->codec == STKI_PARQUET_UNCOMPRESSED || bytes->size == 0) {
        return size == (int64_t)bytes->size ? keep_plain_page(self, bytes)
                                            : damaged(self, "its sizes disagree");
    }
    if (size < 0 || size > extent->unpacked_size ||
        !stki_parquet_codec_may_give(extent->codec, (int64_t)bytes->size, size)) {
        return damaged(self, "it claims a size that it cannot have");
    }
    STKI_TRY(check_room(self, size));
    char *output = self->leaf->dtype ? stki_arena_take(&self->scratch, (size_t)size + 1)
                                     : take_buffer(self->result, size);
    if (!output) {
        return stki_fail_memory(self->failure);
    }
    const stki_span stored = *bytes;
    *bytes = (stki_span){output, (size_t)size};
    return stki_parquet_decompress(extent->codec, (const uint8_t *)stored.data, stored.size,
                                   (uint8_t *)output, (size_t)size, self->failure);
}

static bool decode_plain(const stki_parquet_leaf *leaf, stki_span bytes, char *items, int64_t count)
{
    stki_span all;
    if (leaf->dtype == STK_BOOL) {
        bool fits = stki_parquet_take(&bytes, stki_divide_up(count, 8), &all);
        for (int64_t at = 0; fits && at < count; at++) {
            items[at] = (char)((uint8_t)all.data[at / 8] >> at % 8 & 1);
        }
        return fits;
    }
    if (leaf->dtype) {
        return stki_parquet_take(&bytes, count * leaf->width, &all) &&
               memcpy(items, all.data, all.size);
    }
    stki_span *strings = (void *)items;
    for (int64_t at = 0; at < count; at++) {
        if (!(leaf->width ? stki_parquet_take(&bytes, leaf->width, &strings[at])
                          : stki_parquet_take_prefixed(&bytes, &strings[at]))) {
            return false;
        }
    }
    return stki_parquet_is_padding((int64_t)bytes.size);
}

static stk_status check_sum(const unpacker *self, const stki_parquet_header *header, stki_span body)
{
    return !header->has_checksum ||
                   crc32_z(0, (const uint8_t *)body.data, body.size) == header->checksum
               ? STK_OK
               : damaged(self, "its checksum is wrong");
}

static stk_status read_dictionary(unpacker *self, const stki_parquet_header *header, stki_span body)
{
    int64_t size = header->values * (int64_t)self->item_size;
    STKI_TRY(check_sum(self, header, body));
    STKI_TRY(decompress(self, &body, header->unpacked_size, true));
    if (header->values / 8 > (int64_t)body.size ||
        header->encoding > STKI_PARQUET_PLAIN_DICTIONARY) {
        return damaged(self, "it is no dictionary");
    }
    STKI_TRY(check_room(self, size));
    char *items = self->leaf->dtype ? stki_arena_take(&self->numbers, (size_t)size + 1)
                                    : take_buffer(self->result, size);
    if (!items) {
        return stki_fail_memory(self->failure);
    }
    if (decode_plain(self->leaf, body, items, header->values)) {
        self->dictionary = items;
        self->dictionary_count = header->values;
    }
    return STK_OK;
}

/* For a segment that does not start its chunk. */
static stk_status fetch_dictionary(unpacker *self)
{
    const stki_parquet_chunk *chunk = self->segment->chunk;
    int64_t size = chunk->pages->offset - chunk->extent.offset;
    STKI_TRY(check_room(self, size));
    bool is_borrowed = !self->leaf->dtype && chunk->extent.codec == STKI_PARQUET_UNCOMPRESSED;
    char *bytes = is_borrowed ? take_buffer(self->result, size)
                              : stki_arena_take(&self->scratch, (size_t)size + 1);
    if (!bytes) {
        return stki_fail_memory(self->failure);
    }
    STKI_TRY(size == 0 ? STK_OK
                       : stki_file_read(chunk->file, bytes, (size_t)size, chunk->extent.offset,
                                        self->reads, self->failure));
    stki_parquet_header header;
    bool is_there = stki_parquet_parse_header((uint8_t *)bytes, size, size, &header) == STK_OK &&
                    header.kind == STKI_PARQUET_DICTIONARY_PAGE;
    return is_there ? read_dictionary(self, &header,
                                      (stki_span){bytes + header.header_size, (size_t)header.size})
                    : STK_OK;
}

static stk_status need_dictionary(unpacker *self)
{
    if (!self->has_tried_dictionary) {
        self->has_tried_dictionary = true;
        stk_status status = fetch_dictionary(self);
        STKI_TRY(status == STK_E_DATA ? STK_OK : status);
    }
    return self->dictionary ? STK_OK : damaged(self, "its dictionary is missing or damaged");
}

/* With a constant `size`, the copy is one move. */
static inline bool look_up(const unpacker *self, const uint32_t *indices, char *items,
                           int64_t count, size_t size)
{
    const char *dictionary = self->dictionary;
    const int64_t known = self->dictionary_count;
    for (int64_t at = 0; at < count; at++) {
        if (indices[at] >= known) {
            return false;
        }
        memcpy(items + (size_t)at * size, dictionary + indices[at] * size, size);
    }
    return true;
}

static bool decode_indices(const unpacker *self, stki_span bytes, uint32_t *indices, char *items,
                           int64_t count)
{
    size_t size = self->item_size;
    return bytes.size > 0 && (uint8_t)*bytes.data <= 32 &&
           stki_parquet_decode_runs(stki_span_after(bytes, 1), *bytes.data, indices, count) &&
           (size == 4   ? look_up(self, indices, items, count, 4)
            : size == 8 ? look_up(self, indices, items, count, 8)
                        : look_up(self, indices, items, count, size));
}

static bool decode_bools(stki_span bytes, uint32_t *numbers, char *items, int64_t count)
{
    stki_span runs;
    bool is_sound = stki_parquet_take_prefixed(&bytes, &runs) &&
                    stki_parquet_decode_runs(runs, 1, numbers, count);
    for (int64_t at = 0; is_sound && at < count; at++) {
        items[at] = (char)numbers[at];
    }
    return is_sound;
}

/* It starts with a little more than is expected, since moving it would leave holes. */
static char *reserve_values(unpacker *self, size_t size)
{
    stki_parquet_unpacked *result = self->result;
    if (size > self->value_room) {
        const stki_parquet_segment *segment = self->segment;
        size_t expected = self->leaf->item_level && self->leaf->dtype
                              ? (size_t)(segment->memory + segment->memory / 8)
                              : (size_t)segment->rows * self->item_size;
        self->value_room = size <= expected ? expected : size + size / 2;
        char *values = realloc(result->values, self->value_room);
        if (!values) {
            return NULL;
        }
        result->values = values;
    }
    return result->values;
}

static stk_status append_values(unpacker *self, int64_t encoding, stki_span bytes, int64_t count)
{
    stki_parquet_unpacked *result = self->result;
    bool has_indices =
        encoding == STKI_PARQUET_PLAIN_DICTIONARY || encoding == STKI_PARQUET_RLE_DICTIONARY;
    STKI_TRY(has_indices ? need_dictionary(self) : STK_OK);
    char *values = reserve_values(self, (size_t)(self->values + count) * self->item_size);
    uint32_t *numbers = take_numbers(self, encoding == STKI_PARQUET_PLAIN ? 0 : count);
    if (!values || !numbers) {
        return stki_fail_memory(self->failure);
    }
    result->memory += count * (int64_t)self->item_size;
    char *items = values + (size_t)self->values * self->item_size;
    bool is_sound = has_indices ? decode_indices(self, bytes, numbers, items, count)
                    : encoding == STKI_PARQUET_PLAIN
                        ? decode_plain(self->leaf, bytes, items, count)
                        : encoding == STKI_PARQUET_RLE && self->leaf->dtype == STK_BOOL &&
                              decode_bools(bytes, numbers, items, count);
    return is_sound ? STK_OK : damaged(self, "its values cannot be decoded");
}

/* ---- Rows ---- */

static void append_rows(unpacker *self, const uint32_t *repetitions, const uint32_t *definitions,
                        int64_t count)
{
    const stki_parquet_leaf leaf = *self->leaf;
    stki_parquet_row *rows = self->result->rows;
    /* The end of a row whose start is lost goes nowhere. */
    stki_parquet_row lost = {0};
    stki_parquet_row *row = self->has_open_row ? &rows[self->rows - 1] : &lost;
    int64_t values = self->values;
    for (int64_t at = 0; at < count; at++) {
        if (repetitions[at] == 0) {
            row = &rows[self->rows++];
            *row = (stki_parquet_row){(uint32_t)values, 0};
        }
        if (definitions[at] == leaf.value_level) {
            row->count += row->count >= 0;
            values++;
        } else if (!leaf.item_level || definitions[at] + 1 < leaf.item_level) {
            row->count = ROW_NULL;
        } else if (definitions[at] >= leaf.item_level) {
            row->count = ROW_WITH_NULL;
        }
    }
    self->values = values;
    self->has_open_row = row != &lost;
}

static int64_t count_equal(const uint32_t *levels, int64_t count, uint32_t level)
{
    int64_t equal = 0;
    for (int64_t at = 0; at < count; at++) {
        equal += levels[at] == level;
    }
    return equal;
}

/* Version 1 compresses the levels with the values, and version 2 does not. */
static stk_status split_page(unpacker *self, const stki_parquet_header *header, stki_span *body,
                             stki_span *repetitions, stki_span *definitions)
{
    bool is_first = header->kind == STKI_PARQUET_DATA_PAGE;
    STKI_TRY(check_sum(self, header, *body));
    STKI_TRY(is_first ? decompress(self, body, header->unpacked_size, true) : STK_OK);
    if (!stki_parquet_take_levels(header, self->leaf, body, repetitions, definitions)) {
        return damaged(self, "its levels are cut short, or are not in the RLE encoding");
    }
    int64_t size = header->unpacked_size - header->repetition_size - header->definition_size;
    return is_first ? STK_OK : decompress(self, body, size, !header->is_uncompressed);
}

/* Any page so far may be the one with too many rows, so none of them is trusted then. */
static bool has_overflowed(unpacker *self, int64_t rows)
{
    bool has = rows > self->segment->rows - self->rows;
    if (has) {
        self->gap = self->rows = 0;
        self->has_open_row = false;
        self->has_lost_count = true;
    }
    return has;
}

/* It adds no row unless all is sound. */
static stk_status read_data(unpacker *self, const stki_parquet_header *header, stki_span body)
{
    const stki_parquet_leaf *leaf = self->leaf;
    int64_t count = header->values;
    if (count > (leaf->item_level ? self->segment->chunk->extent.values : self->segment->rows)) {
        return damaged(self, "it claims more values than its column has");
    }
    STKI_TRY(check_room(self, count * stki_max((int64_t)self->item_size, sizeof(uint32_t))));
    stki_span runs[2];
    STKI_TRY(split_page(self, header, &body, &runs[0], &runs[1]));
    uint32_t *repetitions = take_numbers(self, count);
    uint32_t *definitions = take_numbers(self, count);
    if (!repetitions || !definitions) {
        return stki_fail_memory(self->failure);
    }
    if (!stki_parquet_decode_levels(runs[0], leaf->item_level > 0, repetitions, count) ||
        !stki_parquet_decode_levels(runs[1], leaf->value_level, definitions, count)) {
        return damaged(self, "its levels cannot be decoded");
    }
    int64_t rows = count_equal(repetitions, count, 0);
    int64_t claimed = stki_parquet_page_rows(header, leaf);
    if (has_overflowed(self, rows) || (claimed >= 0 && rows != claimed)) {
        return damaged(self, "it has the wrong number of rows");
    }
    int64_t present = count_equal(definitions, count, leaf->value_level);
    STKI_TRY(present > 0 ? append_values(self, header->encoding, body, present) : STK_OK);
    append_rows(self, repetitions, definitions, count);
    self->has_open_row &= claimed < 0;
    return STK_OK;
}

/* ---- Damage ---- */

static void spoil(unpacker *self, int64_t begin, int64_t end)
{
    for (int64_t row = begin; row < end; row++) {
        self->result->rows[row] = self->fault;
    }
}

/* Takes the cause from the failure. `rows` is negative if it is not known how many are lost. */
static stk_status lose_rows(unpacker *self, int64_t offset, int64_t rows)
{
    char *text = take_buffer(self->result, FAULT_SIZE);
    if (!text) {
        return stki_fail_memory(self->failure);
    }
    snprintf(text, FAULT_SIZE, "the page at byte %" PRId64 " is damaged: %.100s",
             self->segment->offset + offset, self->failure->cause);
    self->fault = (stki_parquet_row){(uint32_t)self->result->buffer_count - 1, ROW_DAMAGED};
    spoil(self, self->rows - self->has_open_row, self->rows);
    self->has_open_row = false;
    if (rows >= 0 && !self->has_lost_count && !has_overflowed(self, rows)) {
        spoil(self, self->rows, self->rows + rows);
        self->rows += rows;
    } else {
        self->gap = self->gap == NO_GAP ? self->rows : self->gap;
        self->rows = self->gap;
    }
    return STK_OK;
}

static stk_status close_gap(unpacker *self)
{
    int64_t missing = self->segment->rows - self->rows;
    if (missing > 0 && self->gap == NO_GAP) {
        /* Any page may be the one that is short, and the rows after it would then be others'. */
        (void)damaged(self, "it, or one after it, has too few rows");
        self->gap = 0;
        STKI_TRY(lose_rows(self, 0, NO_GAP));
        missing = self->segment->rows;
    }
    if (missing > 0) {
        stki_parquet_row *start = self->result->rows + self->gap;
        memmove(start + missing, start, (size_t)(self->rows - self->gap) * sizeof *start);
        spoil(self, self->gap, self->gap + missing);
    }
    return STK_OK;
}

/* ---- A segment ---- */

static stk_status read_pages(unpacker *self, const uint8_t *bytes)
{
    stki_parquet_header header;
    for (int64_t at = 0, left; (left = self->segment->size - at) > 0;
         at += header.header_size + header.size) {
        if (stki_parquet_parse_header(bytes + at, left, left, &header) != STK_OK) {
            (void)damaged(self, "its header cannot be read, so the pages after it are lost too");
            return lose_rows(self, at, NO_GAP);
        }
        const stki_span body = {(const char *)bytes + at + header.header_size, (size_t)header.size};
        bool is_data = header.kind != STKI_PARQUET_DICTIONARY_PAGE;
        stki_arena_reset(&self->scratch);
        stk_status status = (is_data ? read_data : read_dictionary)(self, &header, body);
        if (status == STK_E_DATA) {
            int64_t rows = stki_parquet_page_rows(&header, self->leaf);
            status = is_data ? lose_rows(self, at, rows) : STK_OK;
        }
        STKI_TRY(status);
    }
    return STK_OK;
}

stk_status stki_parquet_unpack(const stki_parquet_segment *segment, const uint8_t *bytes,
                               const stki_reads *reads, stki_parquet_unpacked *unpacked,
                               stki_failure *failure)
{
    const stki_parquet_chunk *chunk = segment->chunk;
    unpacker self = {
        segment,       &chunk->leaf,
        reads,         unpacked,
        failure,       item_size_of(&chunk->leaf),
        .gap = NO_GAP, .has_tried_dictionary = segment->offset == chunk->extent.offset};
    unpacked->rows = malloc((size_t)segment->rows * sizeof *unpacked->rows);
    if (!unpacked->rows) {
        return stki_fail_memory(failure);
    }
    unpacked->memory += segment->rows * (int64_t)sizeof *unpacked->rows;
    stk_status status = read_pages(&self, bytes);
    stki_arena_free(&self.scratch);
    stki_arena_free(&self.numbers);
    STKI_TRY(status == STK_OK ? close_gap(&self) : status);
    if (!chunk->leaf.item_level && self.values == segment->rows && self.fault.count == 0) {
        free(unpacked->rows);
        unpacked->rows = NULL;
        unpacked->memory -= segment->rows * (int64_t)sizeof *unpacked->rows;
    }
    return STK_OK;
}

stk_status stki_parquet_load(const stki_parquet_segment *segment, const stki_reads *reads,
                             stki_parquet_unpacked *unpacked, stki_failure *failure)
{
    char *bytes = take_buffer(unpacked, segment->size);
    if (!bytes) {
        return stki_fail_memory(failure);
    }
    unpacked->memory = 0;
    STKI_TRY(stki_file_read(segment->chunk->file, bytes, (size_t)segment->size, segment->offset,
                            reads, failure));
    STKI_TRY(stki_parquet_unpack(segment, (uint8_t *)bytes, reads, unpacked, failure));
    if (unpacked->borrows) {
        unpacked->memory += segment->size;
    } else {
        release(unpacked, bytes);
        unpacked->buffers[0] = NULL;
    }
    return STK_OK;
}

bool stki_parquet_is_null(const stki_parquet_unpacked *unpacked, int64_t row)
{
    return unpacked->rows && unpacked->rows[row].count == ROW_NULL;
}

stk_status stki_parquet_fail_null(const stki_parquet_leaf *leaf, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "column \"%s\" is null", leaf->name);
}

stk_status stki_parquet_value(const stki_parquet_segment *segment,
                              const stki_parquet_unpacked *unpacked, int64_t row,
                              stki_stored *value, stki_failure *failure)
{
    const stki_parquet_leaf *leaf = &segment->chunk->leaf;
    const stki_parquet_row found =
        unpacked->rows ? unpacked->rows[row] : (stki_parquet_row){(uint32_t)row, 1};
    if (found.count == ROW_NULL) {
        return stki_parquet_fail_null(leaf, failure);
    }
    if (found.count < 0) {
        return stki_fail(failure, STK_E_DATA, "column \"%s\": %s", leaf->name,
                         found.count == ROW_DAMAGED ? unpacked->buffers[found.first]
                                                    : "the list holds a null");
    }
    *value = (stki_stored){
        leaf->dtype, found.count > 0 ? unpacked->values + found.first * item_size_of(leaf) : "",
        found.count, .is_list = leaf->item_level > 0, .is_utf8 = leaf->is_text};
    return STK_OK;
}
