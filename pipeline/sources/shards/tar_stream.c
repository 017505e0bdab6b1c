/* Samples from a tar that is read in sequence: each is a run of members with one key. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/shards/tar.h"

/* The member of the current run that a field is in. */
typedef struct slot {
    stki_shard_entry entry;
    uint8_t *buffer;
    size_t capacity;
} slot;

typedef struct tar_cursor {
    stki_tar_reader reader;
    /* A run ends when the reader gives something else, which then waits for the next call. */
    bool waiting;
    stk_status waiting_status;
    stki_failure waiting_failure;

    /* The current run, summed up as in an index. Its name is empty if there is none. */
    char name[STKI_TAR_NAME_SIZE];
    int64_t archive;
    stki_shard_entry entry;
    char label[STKI_TAR_LONGEST_LABEL + 1];
    stki_failure problem;
    /* One of each for every field. */
    slot *slots;
    stki_tar_part *parts;
    int32_t count;
    uint8_t *label_content;
    size_t label_capacity;
} tar_cursor;

static void start(const void *tar, void *state, stki_input *input)
{
    tar_cursor *cursor = state;
    stki_tar_start(&cursor->reader, input);
    cursor->reader.descends = ((const stki_tar *)tar)->is_nested;
    cursor->waiting = false;
}

static const char *class_of(const stki_tar *tar, const tar_cursor *cursor, const char *name,
                            size_t *length)
{
    return stki_tar_class_of(tar, stki_input_path(cursor->reader.input), name, length);
}

static stk_status take_label(tar_cursor *cursor, stki_failure *failure)
{
    const stki_tar_member *member = &cursor->reader.member;
    stki_failure *problem = &cursor->problem;
    if (member->size <= STKI_TAR_LONGEST_LABEL) {
        STKI_TRY(stki_tar_read(&cursor->reader, &cursor->label_content, &cursor->label_capacity,
                               failure));
    }
    stk_status status = cursor->entry.detail == STKI_DETAIL_NONE
                            ? stki_tar_check_readable(member->obstacle, problem)
                            : stki_fail(problem, STK_E_DATA, STKI_TAR_SECOND_LABEL);
    if (status == STK_OK) {
        status = stki_tar_parse_label(cursor->label_content, member->size, cursor->label, problem);
    }
    if (status != STK_OK) {
        stki_failure_set(problem, status, 0, STKI_TAR_BAD_LABEL, member->name, problem->cause);
    }
    cursor->entry.detail = status == STK_OK ? STKI_DETAIL_LABEL : STKI_DETAIL_PROBLEM;
    return STK_OK;
}

static stk_status read_part(const stki_tar *tar, tar_cursor *cursor, int32_t field,
                            stki_failure *failure)
{
    const stki_tar_member *member = &cursor->reader.member;
    slot *own = &cursor->slots[field];
    if (member->size > tar->shards.max_record_bytes) {
        return STK_OK;
    }
    STKI_TRY(stki_tar_read(&cursor->reader, &own->buffer, &own->capacity, failure));
    cursor->parts[field] = (stki_tar_part){
        .content = {member->size ? (char *)own->buffer : "", (size_t)member->size},
        .is_gzipped = stki_has_extension(member->name, "gz"),
    };
    return STK_OK;
}

static stk_status take_fields(const stki_tar *tar, tar_cursor *cursor, stki_failure *failure)
{
    const stki_tar_member *member = &cursor->reader.member;
    const stki_tar_part *read = NULL;
    for (int32_t field = 0; field < cursor->count; field++) {
        stki_shard_entry *entry = &cursor->slots[field].entry;
        if (!stki_tar_has_extension(member->name, tar->keys[field].extension)) {
            continue;
        }
        entry->flags |= (uint8_t)(entry->kind ? STKI_TAR_RIVALLED
                                              : member->obstacle << STKI_TAR_OBSTACLE_SHIFT);
        entry->kind = STKI_ROLE_DATA;
        entry->size = member->size;
        if (read) {
            cursor->parts[field] = *read;
        } else {
            STKI_TRY(read_part(tar, cursor, field, failure));
            read = &cursor->parts[field];
        }
    }
    return STK_OK;
}

static stk_status take_sample(const stki_tar *tar, tar_cursor *cursor, stki_failure *failure)
{
    const stki_tar_member *member = &cursor->reader.member;
    stki_shard_entry *entry = &cursor->entry;
    if (entry->kind == tar->sample_role) {
        entry->flags |= STKI_TAR_RIVALLED;
        return STK_OK;
    }
    stpcpy(cursor->name, member->name);
    entry->kind = (uint8_t)tar->sample_role;
    entry->size = member->size;
    entry->flags = (uint8_t)(member->obstacle << STKI_TAR_OBSTACLE_SHIFT);
    return read_part(tar, cursor, 0, failure);
}

static bool continues_run(const tar_cursor *cursor)
{
    const stki_tar_member *member = &cursor->reader.member;
    size_t length = stki_tar_key_length(cursor->name);
    return member->archive == cursor->archive && stki_tar_key_length(member->name) == length &&
           memcmp(member->name, cursor->name, length) == 0;
}

/* Moves to the next member that belongs to a record, or leaves why not in `waiting_failure`. */
static stk_status next_member(const stki_tar *tar, tar_cursor *cursor, stki_tar_role *role)
{
    const char *name = cursor->reader.member.name;
    for (;;) {
        if (!cursor->waiting) {
            cursor->waiting_status = stki_tar_next(&cursor->reader, &cursor->waiting_failure);
        }
        cursor->waiting = false;
        STKI_TRY(cursor->waiting_status);
        *role = stki_tar_role_of(&tar->shards, name);
        size_t length;
        bool is_loose = tar->labels == STKI_TAR_BY_FOLDER && !class_of(tar, cursor, name, &length);
        if (tar->keys ? stki_tar_makes_record(tar, name)
                      : *role == STKI_ROLE_LABEL || (*role == tar->sample_role && !is_loose)) {
            return STK_OK;
        }
    }
}

static stk_status clear_slots(const stki_tar *tar, tar_cursor *cursor, stki_failure *failure)
{
    size_t count = (size_t)tar->shards.fields.count;
    cursor->slots = cursor->slots ? cursor->slots : calloc(count, sizeof *cursor->slots);
    cursor->parts = cursor->parts ? cursor->parts : calloc(count, sizeof *cursor->parts);
    if (!cursor->slots || !cursor->parts) {
        return stki_fail_memory(failure);
    }
    cursor->count = (int32_t)count;
    for (size_t field = 0; field < count; field++) {
        cursor->slots[field].entry = (stki_shard_entry){0};
    }
    return STK_OK;
}

static stk_status advance(const void *state, void *cursor_state, stki_failure *failure)
{
    const stki_tar *tar = state;
    tar_cursor *cursor = cursor_state;
    const stki_tar_member *member = &cursor->reader.member;
    cursor->name[0] = '\0';
    STKI_TRY(clear_slots(tar, cursor, failure));
    stki_tar_role role;
    stk_status status = next_member(tar, cursor, &role);
    cursor->entry = (stki_shard_entry){.offset = member->offset};
    if (status != STK_OK) {
        *failure = cursor->waiting_failure;
        return status;
    }
    stpcpy(cursor->name, member->name);
    cursor->archive = member->archive;
    do {
        STKI_TRY(tar->keys                 ? take_fields(tar, cursor, failure)
                 : role == STKI_ROLE_LABEL ? take_label(cursor, failure)
                                           : take_sample(tar, cursor, failure));
    } while (next_member(tar, cursor, &role) == STK_OK && tar->labels != STKI_TAR_BY_FOLDER &&
             continues_run(cursor));
    /* Only damage can wait: it must not pass for a missing label if reading has failed. */
    if (cursor->waiting_status < 0 && cursor->waiting_status != STK_E_DATA) {
        *failure = cursor->waiting_failure;
        return cursor->waiting_status;
    }
    cursor->waiting = true;
    return STK_OK;
}

static const char *locate(const void *state, int64_t *offset)
{
    const tar_cursor *cursor = state;
    *offset = cursor->entry.offset;
    return cursor->name;
}

static stk_status deliver(stk_call *call, const void *state, void *cursor_state)
{
    const stki_tar *tar = state;
    const tar_cursor *cursor = cursor_state;
    stki_failure *failure = stki_call_failure(call);
    if (tar->keys) {
        for (int32_t field = 0; field < cursor->count; field++) {
            STKI_TRY(stki_tar_check_field(tar, field, &cursor->slots[field].entry, failure));
        }
        return stki_tar_output(call, tar, cursor->parts, cursor->count);
    }
    if (cursor->entry.detail == STKI_DETAIL_PROBLEM) {
        return stki_fail(failure, STK_E_DATA, "%s", cursor->problem.cause);
    }
    STKI_TRY(stki_shards_check_size(&tar->shards, cursor->entry.size, failure));
    STKI_TRY(stki_tar_check_key(tar, &cursor->entry, failure));
    if (tar->shards.fields.label != STKI_NO_FIELD) {
        size_t length = strlen(cursor->label);
        const char *text = tar->labels == STKI_TAR_BY_FOLDER
                               ? class_of(tar, cursor, cursor->name, &length)
                               : cursor->label;
        int64_t label;
        STKI_TRY(
            stki_label_parse(stki_shards_classes(&tar->shards), text, length, &label, failure));
        STKI_TRY(stki_call_output_label(call, 1, label));
    }
    return stki_tar_output(call, tar, cursor->parts, 1);
}

static stk_status spell_label(const void *state, void *cursor_state, char *names,
                              stki_failure *failure)
{
    const stki_tar *tar = state;
    const tar_cursor *cursor = cursor_state;
    if (!tar->keys) {
        size_t length = cursor->entry.detail == STKI_DETAIL_LABEL ? strlen(cursor->label) : 0;
        const char *text = tar->labels == STKI_TAR_BY_FOLDER
                               ? class_of(tar, cursor, cursor->name, &length)
                               : cursor->label;
        snprintf(names, STKI_NAMES_SIZE, "%.*s", (int)length, text ? text : "");
        return STK_OK;
    }
    int32_t field = tar->shards.fields.label;
    STKI_TRY(stki_tar_check_field(tar, field, &cursor->slots[field].entry, failure));
    stki_tar_finder finder = {0};
    stki_stored value;
    stk_status status =
        stki_tar_find_value(tar, &finder, field, &cursor->parts[field], &value, failure);
    if (status == STK_OK) {
        status = stki_field_spell(&tar->shards.fields.items[field], &value, names, failure);
    }
    stki_tar_finder_free(&finder);
    return status;
}

static void release(void *state)
{
    tar_cursor *cursor = state;
    stki_tar_release(&cursor->reader);
    for (int32_t field = 0; field < cursor->count; field++) {
        free(cursor->slots[field].buffer);
    }
    free(cursor->slots);
    free(cursor->parts);
    free(cursor->label_content);
}

const stki_cursor_ops stki_tar_cursor_ops = {.size = sizeof(tar_cursor),
                                             .start = start,
                                             .advance = advance,
                                             .locate = locate,
                                             .deliver = deliver,
                                             .spell_label = spell_label,
                                             .release = release};
