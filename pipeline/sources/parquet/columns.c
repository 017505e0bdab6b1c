/* From the keys of fields to columns, and from each file's row groups to their chunks. */
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/parquet/codecs.h"
#include "pipeline/sources/parquet/parquet.h"

enum {
    MOST_LISTED = 40,
    /* Shorter strings are not worth a place and a read each. It decides the order of a shuffle, so
     * it may never change. */
    SMALLEST_VERBATIM_MEAN = 1024,
    /* PLAIN, the dictionaries, RLE, and BIT_PACKED, which is listed for levels that do not exist.
     */
    KNOWN_ENCODINGS = 0x11d
};

/* ---- Keys ---- */

int32_t stki_parquet_resolve(const stki_parquet_footer *footer, stki_span key)
{
    char inner[STKI_TEXT_SIZE];
    snprintf(inner, sizeof inner, "%.*s.bytes", (int)stki_min((int64_t)key.size, INT16_MAX),
             key.data);
    int32_t leaf = stki_parquet_find_leaf(footer, key);
    leaf = leaf >= 0 ? leaf : stki_parquet_find_leaf(footer, stki_span_of(inner));
    int64_t number = key.size > 0 ? 0 : footer->leaf_count;
    for (size_t at = 0; at < key.size && number < footer->leaf_count; at++) {
        number = stki_is_digit(key.data[at]) ? number * 10 + key.data[at] - '0' : INT32_MAX;
    }
    return leaf >= 0 || number >= footer->leaf_count ? leaf : (int32_t)number;
}

static stk_status need_leaf(const stki_parquet_footer *footer, stki_span key, int32_t *leaf,
                            stki_failure *failure)
{
    *leaf = stki_parquet_resolve(footer, key);
    if (*leaf >= 0) {
        return STK_OK;
    }
    stki_failure_set(failure, STK_E_INVALID, 0, "there is no column \"%s\"; the columns are",
                     stki_excerpt_of(key).text);
    for (int32_t each = 0; each < stki_min(footer->leaf_count, MOST_LISTED + 1); each++) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s%s %.60s", failure->cause, each ? "," : "",
                         each < MOST_LISTED ? footer->leaves[each].name : "and more");
    }
    return STK_E_INVALID;
}

/* The leaves `a`, or `a..c`, of one part of a key. */
static stk_status read_range(const stki_parquet_footer *footer, stki_span part, int32_t range[2],
                             stki_failure *failure)
{
    const char *dots = memmem(part.data, part.size, "..", 2);
    bool is_one = !dots || stki_parquet_resolve(footer, part) >= 0;
    const stki_span first = {part.data, is_one ? part.size : (size_t)(dots - part.data)};
    STKI_TRY(need_leaf(footer, first, &range[0], failure));
    STKI_TRY(need_leaf(footer, is_one ? first : stki_span_after(part, first.size + 2), &range[1],
                       failure));
    return range[0] <= range[1] ? STK_OK
                                : stki_fail(failure, STK_E_INVALID, "the range %s runs backwards",
                                            stki_excerpt_of(part).text);
}

stk_status stki_parquet_read_key(const stki_parquet_footer *footer, const char *key,
                                 int32_t *leaves, int32_t *count, stki_failure *failure)
{
    bool is_one = stki_parquet_resolve(footer, stki_span_of(key)) >= 0;
    *count = 0;
    for (;; key++) {
        const stki_span part = {key, strcspn(key, is_one ? "" : ",")};
        int32_t range[2];
        STKI_TRY(read_range(footer, part, range, failure));
        for (int32_t leaf = range[0]; leaf <= range[1]; leaf++, ++*count) {
            *(leaves ? &leaves[*count] : &(int32_t){0}) = leaf;
        }
        key += part.size;
        if (!*key) {
            return STK_OK;
        }
    }
}

/* `places` has each leaf's column, plus one. */
static stk_status use_leaf(stki_parquet *source, const stki_parquet_footer *footer, int32_t number,
                           int32_t *places, stki_failure *failure)
{
    const stki_parquet_leaf *leaf = &footer->leaves[number];
    if (leaf->unsupported) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "column \"%s\" holds %s, which Stoker does not read", leaf->name,
                         leaf->unsupported);
    }
    if (places[number]) {
        return STK_OK;
    }
    stki_parquet_column *column = &source->columns[source->column_count++];
    places[number] = source->column_count;
    *column = (stki_parquet_column){.leaf = *leaf, .leaf_number = number};
    column->leaf.name = stki_arena_text(&source->arena, leaf->name);
    return column->leaf.name ? STK_OK : stki_fail_memory(failure);
}

static stk_status name_columns(stki_parquet *source, int32_t index, stki_failure *failure)
{
    const stki_parquet_key *key = &source->keys[index];
    const char *name = source->fields.items[index].output.name;
    stki_texts *names = key->has_raw_numbers && strcmp(name, "data") == 0 ? &source->column_names
                        : key->has_raw_words && strcmp(name, STKI_WORDS_FIELD) == 0
                            ? &source->word_names
                            : NULL;
    for (int32_t at = 0; names && at < key->count; at++) {
        STKI_TRY(stki_texts_add(names, failure, "%s", source->columns[key->columns[at]].leaf.name));
    }
    return STK_OK;
}

static stk_status choose_key(stki_parquet *source, const stki_parquet_footer *footer, int32_t index,
                             int32_t *places, stki_failure *failure)
{
    const stki_source_field *field = &source->fields.items[index];
    stki_parquet_key *key = &source->keys[index];
    STKI_TRY(stki_parquet_read_key(footer, field->key, NULL, &key->count, failure));
    key->columns = stki_arena_zeroed(&source->arena, (size_t)key->count, sizeof *key->columns);
    STKI_TRY(key->columns
                 ? stki_parquet_read_key(footer, field->key, key->columns, &key->count, failure)
                 : stki_fail_memory(failure));
    if (key->count > 1 && stki_field_has_classes(field)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "classes come from one column; for a vector, end the key with :f32");
    }
    bool is_words = source->has_raw_cells && field->type == STKI_TYPE_TEXT;
    key->has_raw_words = is_words;
    key->has_raw_numbers = source->has_raw_cells && field->type == STKI_TYPE_NUMBERS &&
                           stki_field_may_be_missing(&field->output);
    for (int32_t at = 0; at < key->count; at++) {
        int32_t number = key->columns[at];
        const stki_parquet_leaf *leaf = &footer->leaves[number];
        STKI_TRY(use_leaf(source, footer, number, places, failure));
        if (is_words && leaf->item_level) {
            return stki_fail(failure, STK_E_INVALID, "column \"%s\" holds lists, and not words",
                             leaf->name);
        }
        key->has_raw_numbers &= leaf->dtype && !leaf->item_level;
        if (!is_words && key->count > 1 && (!leaf->dtype || leaf->item_level)) {
            return stki_fail(failure, STK_E_INVALID,
                             "column \"%s\" is not one number, so it cannot be part of a vector",
                             leaf->name);
        }
        key->columns[at] = places[number] - 1;
        key->dtype = at == 0 || key->dtype == leaf->dtype ? leaf->dtype : STK_F64;
        source->columns[key->columns[at]].is_read |= index != source->fields.label;
        source->columns[key->columns[at]].is_cell |= is_words;
    }
    key->dtype = key->has_raw_numbers ? STK_F64 : key->dtype;
    return name_columns(source, index, failure);
}

stk_status stki_parquet_choose_columns(stki_parquet *source, const stki_parquet_footer *footer,
                                       stki_failure *failure)
{
    const stki_field_list *fields = &source->fields;
    size_t leaves = (size_t)footer->leaf_count + 1;
    int32_t *places = stki_arena_zeroed(&source->arena, leaves, sizeof *places);
    source->columns = stki_arena_zeroed(&source->arena, leaves, sizeof *source->columns);
    source->keys = stki_arena_zeroed(&source->arena, (size_t)fields->count, sizeof *source->keys);
    if (!places || !source->columns || !source->keys) {
        return stki_fail_memory(failure);
    }
    for (int32_t index = 0; index < fields->count; index++) {
        stk_status status = choose_key(source, footer, index, places, failure);
        if (status == STK_E_INVALID && fields->are_named) {
            status = stki_field_fail_key(&fields->items[index], failure);
        }
        if (status != STK_OK) {
            return stki_fail(failure, status, "%s: %s", source->files->name, failure->cause);
        }
    }
    for (int32_t leaf = 0; leaf < footer->leaf_count; leaf++) {
        STKI_TRY(places[leaf]
                     ? STK_OK
                     : stki_texts_add(&source->unused, failure, "%s", footer->leaves[leaf].name));
    }
    return STK_OK;
}

/* ---- Chunks ---- */

static stk_status check_chunk(const stki_parquet_chunk *chunk, stki_failure *failure)
{
    static const char *const encodings[32] = {[5] = "DELTA_BINARY_PACKED",
                                              [6] = "DELTA_LENGTH_BYTE_ARRAY",
                                              [7] = "DELTA_BYTE_ARRAY",
                                              [9] = "BYTE_STREAM_SPLIT"};
    const stki_parquet_extent *extent = &chunk->extent;
    uint32_t unknown = extent->encodings & ~(uint32_t)KNOWN_ENCODINGS;
    if (extent->is_foreign) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "it is encrypted, or lies in another file");
    }
    if (unknown) {
        const char *name = encodings[__builtin_ctz(unknown)];
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "its encoding is %s; write the file with PLAIN or a dictionary",
                         name ? name : "unknown");
    }
    STKI_TRY(stki_parquet_codec_check(extent->codec, failure));
    if (extent->size == 0 || extent->offset > chunk->file->info.size - extent->size ||
        !stki_parquet_codec_may_give(extent->codec, extent->size, extent->unpacked_size) ||
        (chunk->leaf.item_level ? extent->values < chunk->rows : extent->values != chunk->rows)) {
        return stki_fail(failure, STK_E_DATA, "the footer claims sizes that it cannot have");
    }
    return STK_OK;
}

static stk_status find_same_leaf(const stki_parquet_column *column,
                                 const stki_parquet_footer *footer, int32_t *number,
                                 stki_failure *failure)
{
    const stki_parquet_leaf *wanted = &column->leaf;
    *number = column->leaf_number;
    if (*number >= footer->leaf_count || strcmp(footer->leaves[*number].name, wanted->name) != 0) {
        *number = stki_parquet_find_leaf(footer, stki_span_of(wanted->name));
    }
    const stki_parquet_leaf *leaf = *number >= 0 ? &footer->leaves[*number] : NULL;
    return leaf && !leaf->unsupported && leaf->dtype == wanted->dtype &&
                   leaf->is_text == wanted->is_text && !leaf->item_level == !wanted->item_level
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "%s, unlike in the first file",
                           leaf ? "it has another type" : "it is missing");
}

static stk_status add_to_column(const stki_parquet *source, stki_parquet_column *column,
                                const stki_file *file, const stki_parquet_footer *footer,
                                stki_failure *failure)
{
    int32_t number;
    STKI_TRY(find_same_leaf(column, footer, &number, failure));
    stki_parquet_chunk *chunk = column->chunks + source->group_count;
    int64_t first_row = source->rows;
    for (const stki_parquet_group *group = footer->groups;
         group < footer->groups + footer->group_count; first_row += group++->rows) {
        if (group->rows == 0) {
            continue;
        }
        *chunk = (stki_parquet_chunk){
            file,        footer->leaves[number],        group->columns[number], first_row,
            group->rows, .max_bytes = source->max_bytes};
        chunk->leaf.name = column->leaf.name;
        chunk->is_verbatim = column->is_read && !column->is_cell && !chunk->leaf.dtype &&
                             !chunk->leaf.width && !chunk->leaf.item_level &&
                             chunk->extent.codec == STKI_PARQUET_UNCOMPRESSED &&
                             !(chunk->extent.encodings & STKI_PARQUET_DICTIONARIES) &&
                             chunk->extent.size / chunk->rows >= SMALLEST_VERBATIM_MEAN;
        STKI_TRY(check_chunk(chunk++, failure));
    }
    return STK_OK;
}

stk_status stki_parquet_add_chunks(stki_parquet *source, const stki_file *file,
                                   const stki_parquet_footer *footer, stki_failure *failure)
{
    for (int32_t index = 0; index < source->column_count && footer->group_count > 0; index++) {
        stki_parquet_column *column = &source->columns[index];
        stk_status status = STKI_RESERVE(column->chunks, column->chunk_capacity,
                                         source->group_count + footer->group_count)
                                ? add_to_column(source, column, file, footer, failure)
                                : stki_fail_memory(failure);
        if (status != STK_OK) {
            return stki_fail(failure, status, "%s: column \"%s\": %s", file->name,
                             column->leaf.name, failure->cause);
        }
    }
    for (int64_t group = 0; group < footer->group_count; group++) {
        source->rows += footer->groups[group].rows;
        source->group_count += footer->groups[group].rows > 0;
    }
    return STK_OK;
}
