/* Finds where each line lies. Lines are parsed only if their classes are needed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/jsonl/jsonl.h"

enum {
    /* An entry's name is its line's number, but only after blank lines and once in so many. */
    NUMBERED_EVERY = 1024
};

typedef struct line_scan {
    const stki_jsonl *source;
    stki_line_reader reader;
    stki_line_memory memory;
    /* Of the latest line: the label, or nothing; and the other fields' classes, each after a line
     * feed. */
    char *classes;
    size_t capacity;
} line_scan;

int64_t stki_jsonl_line_of(const stki_shard_index *index, const stki_shard_entry *entry)
{
    const stki_shard_entry *numbered = entry;
    while (numbered > index->entries && !*stki_entry_name(index, numbered)) {
        numbered--;
    }
    return stki_add_capped(stki_max(strtoll(stki_entry_name(index, numbered), NULL, 10), 1),
                           entry - numbered);
}

/* A line that lacks one keeps none, and says why when it is read. */
static stk_status read_classes(line_scan *scan, stki_failure *failure)
{
    const stki_field_list *fields = &scan->source->shards.fields;
    if (!STKI_RESERVE(scan->classes, scan->capacity, (size_t)fields->count * STKI_NAMES_SIZE + 1)) {
        return stki_fail_memory(failure);
    }
    stki_arena_reset(&scan->memory.arena);
    stki_span line = scan->reader.line;
    STKI_TRY(stki_jsonl_to_utf8(scan->source, &line, &scan->memory, failure));
    char *end = scan->classes;
    *end = '\0';
    if (fields->label != STKI_NO_FIELD) {
        STKI_TRY(
            stki_jsonl_spell(&fields->items[fields->label], line, &scan->memory, end, failure));
    }
    for (int32_t index = 0; index < fields->count; index++) {
        if (index != fields->label && stki_field_has_classes(&fields->items[index])) {
            end = stpcpy(end + strlen(end), "\n");
            STKI_TRY(stki_jsonl_spell(&fields->items[index], line, &scan->memory, end, failure));
        }
    }
    return STK_OK;
}

/* `status` is the reader's. */
static stk_status add_line(line_scan *scan, stk_status status, const char *name,
                           stki_shard_index *index, stki_failure *failure)
{
    if (status == STK_E_DATA) {
        const stki_shard_entry problem = {.detail = STKI_DETAIL_PROBLEM};
        return stki_index_add(index, problem, name, failure->cause, failure);
    }
    status = scan->source->indexes_classes ? read_classes(scan, failure) : STK_E_DATA;
    STKI_TRY(status == STK_E_DATA ? STK_OK : status);
    const stki_shard_entry entry = {.offset = scan->reader.offset,
                                    .size = (int64_t)scan->reader.line.size,
                                    .detail =
                                        status == STK_OK ? STKI_DETAIL_LABEL : STKI_DETAIL_NONE};
    return stki_index_add(index, entry, name, status == STK_OK ? scan->classes : "", failure);
}

static stk_status scan_lines(line_scan *scan, stki_shard_index *index, stki_failure *failure)
{
    for (;;) {
        int64_t expected = scan->reader.number + 1;
        stk_status status = stki_line_reader_next(&scan->reader, failure);
        if (status != STK_OK && status != STK_E_DATA) {
            return status == STK_END ? STK_OK : status;
        }
        char name[sizeof "-9223372036854775808"] = "";
        if (scan->reader.number != expected || index->count % NUMBERED_EVERY == 0) {
            snprintf(name, sizeof name, "%" PRId64, scan->reader.number);
        }
        STKI_TRY(add_line(scan, status, name, index, failure));
    }
}

static stk_status scan_file(const void *state, stki_input *input, stki_shard_index *index,
                            stki_failure *failure)
{
    line_scan scan = {.source = state};
    stki_line_reader_start(&scan.reader, input, scan.source->max_line_bytes);
    stk_status status = scan_lines(&scan, index, failure);
    stki_line_reader_free(&scan.reader);
    stki_arena_free(&scan.memory.arena);
    free(scan.classes);
    return status;
}

stk_status stki_jsonl_index(stki_jsonl *source, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    const stki_field_list *fields = &shards->fields;
    uint64_t settings = stki_combine_text((uint64_t)source->max_line_bytes, "jsonl");
    for (int32_t index = 0; index < fields->count && source->indexes_classes; index++) {
        const stki_source_field *field = &fields->items[index];
        if (stki_field_has_classes(field)) {
            settings = stki_combine(settings, 2 * field->type + (index == fields->label));
            settings = stki_combine_text(settings, field->key);
            settings = stki_combine_text(settings, fields->encoding ? fields->encoding : "");
        }
    }
    STKI_TRY(stki_shards_index(shards, scan_file, settings, failure));
    if (!source->indexes_classes) {
        return STK_OK;
    }
    STKI_TRY(stki_shards_label(shards, stki_label_in_detail, NULL, failure));
    return stki_jsonl_warn_of_twins(shards, failure);
}
