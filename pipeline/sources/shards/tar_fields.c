/* Which members the named fields are in, and what those hold. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/storage/folder.h"
#include "lib/text/string_table.h"
#include "pipeline/sources/shards/tar.h"

enum {
    /* A key that so many files lack is a mistake, and worth no pass over all the data. */
    MOST_PROBED_FILES = 4,
    MOST_LISTED = 40
};

typedef struct stki_tar_probe {
    stki_tar_reader reader;
    int32_t files;
    stki_string_table extensions;
    uint8_t *content;
    size_t capacity;
    /* For each field, why its first member gave no value; or NULL. */
    const char **causes;
    stki_arena arena;
} tar_probe;

bool stki_tar_makes_record(const stki_tar *tar, const char *name)
{
    stki_tar_role role = stki_tar_role_of(&tar->shards, name);
    bool makes_record =
        role == STKI_ROLE_IMAGE || role == STKI_ROLE_DATA || role == STKI_ROLE_LABEL;
    for (int32_t field = 0; field < tar->shards.fields.count && !makes_record; field++) {
        makes_record = stki_tar_has_extension(name, tar->keys[field].extension);
    }
    return makes_record && role != STKI_ROLE_HIDDEN;
}

static stk_status check_member(const stki_tar *tar, int32_t field, const stki_shard_entry *entry,
                               stki_failure *failure)
{
    if (!entry->kind || (entry->flags & STKI_TAR_RIVALLED)) {
        return stki_fail(failure, STK_E_DATA, "the record has %s with the extension %s%s",
                         entry->kind ? "several members" : "no member", tar->keys[field].extension,
                         tar->shards.is_stream && !entry->kind
                             ? " beside the others, where a gzip file or a pipe must have it"
                             : "");
    }
    STKI_TRY(stki_shards_check_size(&tar->shards, entry->size, failure));
    return stki_tar_check_readable(entry->flags >> STKI_TAR_OBSTACLE_SHIFT, failure);
}

stk_status stki_tar_check_field(const stki_tar *tar, int32_t field, const stki_shard_entry *entry,
                                stki_failure *failure)
{
    const stki_field_list *fields = &tar->shards.fields;
    return check_member(tar, field, entry, failure) == STK_OK
               ? STK_OK
               : stki_field_fail(fields, &fields->items[field], failure);
}

static stki_field_type own_type(const stki_tar *tar, const char *extension)
{
    char name[STKI_TAR_NAME_SIZE];
    snprintf(name, sizeof name, "key.%s", extension);
    stki_tar_role role = stki_tar_role_of_extension(&tar->shards, extension);
    if (role == STKI_ROLE_IMAGE || role == STKI_ROLE_LABEL) {
        return role == STKI_ROLE_IMAGE ? STKI_TYPE_IMAGE : STKI_TYPE_CLASS;
    }
    if (role == STKI_ROLE_TEXT || role == STKI_ROLE_METADATA) {
        return STKI_TYPE_TEXT;
    }
    return stki_has_extension(name, "npy") ? STKI_TYPE_NPY : STKI_TYPE_BYTES;
}

/* The extension ends with its first part that is "json". */
static bool split_key(stki_arena *arena, const char *key, stki_tar_key *parts)
{
    *parts = (stki_tar_key){key, NULL};
    for (const char *part = key, *dot; (dot = strchr(part, '.')); part = dot + 1) {
        if (stki_span_is((stki_span){part, (size_t)(dot - part)}, "json")) {
            *parts =
                (stki_tar_key){stki_arena_format(arena, "%.*s", (int)(dot - key), key), dot + 1};
            break;
        }
    }
    return parts->extension != NULL;
}

static stk_status take_keys(stki_tar *tar, stki_failure *failure)
{
    stki_field_list *fields = &tar->shards.fields;
    tar->keys = stki_arena_zeroed(&tar->shards.arena, (size_t)fields->count, sizeof *tar->keys);
    for (int32_t index = 0; index < fields->count; index++) {
        stki_source_field *field = &fields->items[index];
        if (!tar->keys || !split_key(&tar->shards.arena, field->key, &tar->keys[index])) {
            return stki_fail_memory(failure);
        }
        if (field->type == STKI_TYPE_UNSET && !tar->keys[index].path) {
            stki_field_set_type(fields, field, own_type(tar, field->key), 0);
        }
    }
    return STK_OK;
}

/* Of the others it is enough to see that there is such a member. */
static bool depends_on_content(const stki_tar *tar, int32_t index)
{
    const stki_source_field *field = &tar->shards.fields.items[index];
    return tar->keys[index].path ||
           !(stki_field_is_verbatim(field) || field->type == STKI_TYPE_TEXT);
}

/* `part` has no content until that is read. */
static stk_status observe(stki_tar *tar, int32_t index, stki_tar_part *part,
                          stki_tar_finder *finder, stki_failure *failure)
{
    tar_probe *probe = tar->probe;
    const stki_tar_member *member = &probe->reader.member;
    stki_source_field *field = &tar->shards.fields.items[index];
    if (!depends_on_content(tar, index)) {
        field->observed = STKI_OBSERVED_VALUES;
        return STK_OK;
    }
    if (!part->content.data) {
        STKI_TRY(stki_tar_check_readable(member->obstacle, failure));
        STKI_TRY(stki_shards_check_size(&tar->shards, member->size, failure));
        STKI_TRY(stki_tar_read(&probe->reader, &probe->content, &probe->capacity, failure));
        part->content =
            (stki_span){member->size ? (char *)probe->content : "", (size_t)member->size};
    }
    stki_stored value;
    STKI_TRY(stki_tar_find_value(tar, finder, index, part, &value, failure));
    return stki_field_observe(&tar->shards.fields, field, &value, failure);
}

static stk_status look_at_member(stki_tar *tar, stki_failure *failure)
{
    tar_probe *probe = tar->probe;
    const stki_field_list *fields = &tar->shards.fields;
    const char *name = probe->reader.member.name;
    const char *extension = name + stki_tar_key_length(name);
    if (stki_tar_role_of(&tar->shards, name) == STKI_ROLE_HIDDEN) {
        return STK_OK;
    }
    if (*extension && probe->extensions.count < MOST_LISTED) {
        STKI_TRY(stki_string_table_add(&probe->extensions, stki_span_of(extension + 1),
                                       &(int32_t){0}, failure));
    }
    stki_tar_part part = {.is_gzipped = stki_has_extension(name, "gz")};
    stki_tar_finder finder = {0};
    stk_status status = STK_OK;
    for (int32_t index = 0; index < fields->count && status == STK_OK; index++) {
        if (fields->items[index].observed < STKI_OBSERVED_VALUES &&
            stki_tar_has_extension(name, tar->keys[index].extension)) {
            status = observe(tar, index, &part, &finder, failure);
        }
        if (status == STK_E_DATA && !probe->causes[index]) {
            probe->causes[index] = stki_arena_format(&probe->arena, "%s: %s", name, failure->cause);
            status = probe->causes[index] ? status : stki_fail_memory(failure);
        }
        status = status == STK_E_DATA ? STK_OK : status;
    }
    stki_tar_finder_free(&finder);
    return status;
}

static int32_t least_observed(const stki_field_list *fields)
{
    int32_t least = 0;
    for (int32_t index = 1; index < fields->count; index++) {
        least = fields->items[index].observed < fields->items[least].observed ? index : least;
    }
    return least;
}

/* A key's members may lie far apart, so a file is followed until every field has shown itself. A
 * pipe has to be kept in memory meanwhile. */
static stk_status look_at_file(void *state, stki_input *input, stki_failure *failure)
{
    stki_tar *tar = state;
    tar_probe *probe = tar->probe;
    const stki_field_list *fields = &tar->shards.fields;
    const stki_tar_member *member = &probe->reader.member;
    stki_tar_start(&probe->reader, input);
    probe->reader.descends = tar->is_nested;
    int32_t observed = 0;
    for (int64_t members = 1; observed < STKI_OBSERVED_VALUES; members++) {
        stk_status status = stki_tar_next(&probe->reader, failure);
        if (status == STK_END) {
            break;
        }
        STKI_TRY(status == STK_OK       ? look_at_member(tar, failure)
                 : status == STK_E_DATA ? STK_OK
                                        : status);
        observed = fields->items[least_observed(fields)].observed;
        bool is_past_start =
            members >= STKI_TAR_START_MEMBERS || member->offset > STKI_TAR_START_BYTES;
        bool is_too_far = members >= STKI_TAR_START_MEMBERS ||
                          member->offset > tar->shards.max_record_bytes ||
                          member->size > tar->shards.max_record_bytes;
        if (observed > 0 ? is_past_start : is_too_far && stki_input_is_pipe(input)) {
            break;
        }
    }
    probe->files += probe->extensions.count > 0;
    return observed > 0 || probe->files == MOST_PROBED_FILES ? STK_OK : STK_END;
}

static stk_status refuse_field(const stki_tar *tar, int32_t index, stki_failure *failure)
{
    const tar_probe *probe = tar->probe;
    const char *path = tar->shards.items[0].file.name;
    if (probe->causes[index]) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s has no value for it: %s", path,
                         probe->causes[index]);
    } else {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s has no member with the extension %.200s%s",
                         path, tar->keys[index].extension,
                         tar->shards.has_pipe ? " near its start" : "");
    }
    for (int32_t id = 0; id < probe->extensions.count && !probe->causes[index]; id++) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s%s %s", failure->cause,
                         id == 0 ? "; the extensions are" : ",",
                         stki_excerpt_of(stki_string_table_at(&probe->extensions, id)).text);
    }
    return stki_field_fail_key(&tar->shards.fields.items[index], failure);
}

stk_status stki_tar_find_fields(stki_tar *tar, stki_failure *failure)
{
    const stki_field_list *fields = &tar->shards.fields;
    tar->shards.has_entry_per_field = true;
    STKI_TRY(take_keys(tar, failure));
    tar_probe probe = {0};
    tar->probe = &probe;
    probe.causes = stki_arena_zeroed(&probe.arena, (size_t)fields->count, sizeof *probe.causes);
    stk_status status = probe.causes ? stki_shards_probe(&tar->shards, look_at_file, failure)
                                     : stki_fail_memory(failure);
    if (status >= 0) {
        int32_t least = least_observed(fields);
        status = fields->items[least].observed > 0 ? STK_OK : refuse_field(tar, least, failure);
    }
    tar->probe = NULL;
    stki_tar_release(&probe.reader);
    stki_string_table_free(&probe.extensions);
    stki_arena_free(&probe.arena);
    free(probe.content);
    return status;
}
