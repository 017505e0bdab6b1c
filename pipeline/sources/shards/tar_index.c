/* Pairs the members of one tar by key, however far apart they lie. */
#include <stdlib.h>

#include "lib/base/hash_table.h"
#include "lib/storage/folder.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/shards/tar.h"

enum {
    START_KEYS = 4
};

/* A hash table of the entries of an index, by a leading part of their names. */
typedef struct entry_table {
    stki_shard_index *index;
    size_t (*key_length)(const char *name);
    stki_hash_table ids;
} entry_table;

typedef struct tar_scan {
    const stki_shards *shards;
    stki_tar_reader reader;
    int64_t archive;
    entry_table keys;
    /* Every member, with its content if that could be a label: any may be a hard link's target.
     * That takes more memory than the index, so it is done only for a file with hard links. */
    bool remembers;
    bool must_remember;
    stki_shard_index members;
    entry_table names;
    uint8_t *content;
    size_t content_capacity;
    /* A run is a row of members with one key. With `by_runs` each is a record, as in a stream. */
    bool by_runs;
    char run_name[STKI_TAR_NAME_SIZE];
    int64_t run_start;
    /* Rivals in a later run: with the same name, and with another. */
    int64_t repeats;
    int64_t far_rivals;
    /* The latest folder, until a member in it comes; and those in which none came. */
    char folder[STKI_TAR_NAME_SIZE];
    stki_texts empty_folders;
} tar_scan;

static stki_hash_cursor search(const entry_table *table, const char *name)
{
    size_t length = table->key_length(name);
    stki_hash_cursor cursor = {.hash = (uint32_t)stki_fingerprint_bytes(0, name, length)};
    while (stki_hash_next(&table->ids, &cursor)) {
        const char *other = stki_entry_name(table->index, &table->index->entries[cursor.id]);
        if (strncmp(other, name, length) == 0 && table->key_length(other) == length) {
            break;
        }
    }
    return cursor;
}

static bool find_entry(const entry_table *table, const char *name, stki_shard_entry **entry)
{
    int32_t id = search(table, name).id;
    *entry = id >= 0 ? &table->index->entries[id] : NULL;
    return id >= 0;
}

/* It takes the place in the table of any earlier entry with its key. */
static stk_status add_entry(entry_table *table, stki_shard_entry entry, const char *name,
                            const char *detail, stki_failure *failure)
{
    stki_hash_cursor found = search(table, name);
    STKI_TRY(stki_index_add(table->index, entry, name, detail, failure));
    return stki_hash_put(&table->ids, &found, table->index->count - 1) ? STK_OK
                                                                       : stki_fail_memory(failure);
}

static void clear_table(entry_table *table)
{
    free(table->ids.slots);
    *table = (entry_table){.index = table->index, .key_length = table->key_length};
}

/* Sums up the current member. If it `may_be_label`, its detail becomes the label or what is wrong
 * with it, and `text` holds that. */
static stk_status examine(tar_scan *scan, bool may_be_label, stki_shard_entry *entry, char *text,
                          stki_failure *failure)
{
    const stki_tar_member *member = &scan->reader.member;
    stki_shard_entry *target;
    if (member->obstacle == STKI_TAR_HARD_LINK &&
        find_entry(&scan->names, member->link_target, &target)) {
        *entry = *target;
        stpcpy(text, stki_entry_detail(&scan->members, target));
        return STK_OK;
    }
    *entry = (stki_shard_entry){.offset = member->offset,
                                .size = member->size,
                                .flags = (uint8_t)(member->obstacle << STKI_TAR_OBSTACLE_SHIFT)};
    *text = '\0';
    if (!may_be_label) {
        return STK_OK;
    }
    if (member->size <= STKI_TAR_LONGEST_LABEL) {
        STKI_TRY(stki_tar_read(&scan->reader, &scan->content, &scan->content_capacity, failure));
    }
    entry->detail = STKI_DETAIL_LABEL;
    if (stki_tar_check_readable(member->obstacle, failure) != STK_OK ||
        stki_tar_parse_label(scan->content, member->size, text, failure) != STK_OK) {
        entry->detail = STKI_DETAIL_PROBLEM;
        stpcpy(text, failure->cause);
    }
    return STK_OK;
}

static void meet_rival(tar_scan *scan, stki_shard_entry *entry)
{
    entry->flags |= STKI_TAR_RIVALLED | STKI_TAR_CONFIRMED;
    if (entry->offset < scan->run_start) {
        bool is_same =
            strcmp(stki_entry_name(scan->keys.index, entry), scan->reader.member.name) == 0;
        scan->repeats += is_same;
        scan->far_rivals += !is_same;
    }
}

static stk_status add_label(tar_scan *scan, stki_shard_entry member, const char *text,
                            stki_failure *failure)
{
    const char *name = scan->reader.member.name;
    stki_shard_entry *entry;
    bool is_known = find_entry(&scan->keys, name, &entry);
    if (is_known && entry->detail != STKI_DETAIL_NONE) {
        member.detail = STKI_DETAIL_PROBLEM;
        text = STKI_TAR_SECOND_LABEL;
    }
    if (member.detail == STKI_DETAIL_PROBLEM) {
        stki_failure_set(failure, STK_E_DATA, 0, STKI_TAR_BAD_LABEL, name, text);
        text = failure->cause;
    }
    if (!is_known) {
        return add_entry(&scan->keys, member, name, text, failure);
    }
    entry->detail = member.detail;
    return stki_index_set_text(scan->keys.index, entry, NULL, text, failure);
}

static stk_status add_candidate(tar_scan *scan, stki_shard_entry member, stki_tar_role role,
                                stki_failure *failure)
{
    const char *name = scan->reader.member.name;
    stki_shard_entry *entry;
    member.kind = (uint8_t)role;
    member.detail = STKI_DETAIL_NONE;
    if (!find_entry(&scan->keys, name, &entry)) {
        return add_entry(&scan->keys, member, name, "", failure);
    }
    if (role > entry->kind) {
        member.text = entry->text;
        member.label = entry->label;
        member.detail = entry->detail;
        *entry = member;
        return stki_index_set_text(scan->keys.index, entry, name, NULL, failure);
    }
    if (role == entry->kind) {
        meet_rival(scan, entry);
    }
    if (role == STKI_ROLE_IMAGE) {
        member.flags |= STKI_TAR_RIVAL;
        return stki_index_add(scan->keys.index, member, name, "", failure);
    }
    return STK_OK;
}

/* ---- Named fields ---- */

/* The first entry of the current member's record, which is made if it is new. */
static stk_status find_record(tar_scan *scan, size_t *first, stki_failure *failure)
{
    const char *name = scan->reader.member.name;
    stki_shard_index *index = scan->keys.index;
    int32_t id = search(&scan->keys, name).id;
    *first = id >= 0 ? (size_t)id : index->count;
    for (int32_t field = 0; id < 0 && field < scan->shards->fields.count; field++) {
        STKI_TRY(field == 0 ? add_entry(&scan->keys, (stki_shard_entry){0}, name, "", failure)
                            : stki_index_add(index, (stki_shard_entry){0}, "", "", failure));
    }
    return STK_OK;
}

/* `part` has no content until that is read. */
static stk_status spell_classes(tar_scan *scan, int32_t field, stki_tar_part *part, char *names,
                                stki_failure *failure)
{
    const stki_tar *tar = (const stki_tar *)scan->shards;
    const stki_tar_member *member = &scan->reader.member;
    if (!part->content.data) {
        STKI_TRY(stki_tar_check_readable(member->obstacle, failure));
        STKI_TRY(stki_shards_check_size(scan->shards, member->size, failure));
        STKI_TRY(stki_tar_read(&scan->reader, &scan->content, &scan->content_capacity, failure));
        part->content =
            (stki_span){member->size ? (char *)scan->content : "", (size_t)member->size};
    }
    stki_tar_finder finder = {0};
    stki_stored value;
    stk_status status = stki_tar_find_value(tar, &finder, field, part, &value, failure);
    if (status == STK_OK) {
        status = stki_field_spell(&tar->shards.fields.items[field], &value, names, failure);
    }
    stki_tar_finder_free(&finder);
    return status;
}

/* Classes go in the index, so that they can be numbered, and their members need no read later. */
static stk_status fill_field(tar_scan *scan, int32_t field, stki_shard_entry member,
                             stki_tar_part *part, stki_shard_entry *entry, stki_failure *failure)
{
    const stki_field_list *fields = &scan->shards->fields;
    if (entry->kind) {
        meet_rival(scan, entry);
        return STK_OK;
    }
    *entry =
        (stki_shard_entry){member.offset,          member.size,          entry->text, entry->label,
                           .kind = STKI_ROLE_DATA, .flags = member.flags};
    char names[STKI_NAMES_SIZE];
    const char *detail = "";
    if (stki_field_has_classes(&fields->items[field])) {
        stk_status status = spell_classes(scan, field, part, names, failure);
        if (status != STK_OK &&
            stki_field_fail(fields, &fields->items[field], failure) != STK_E_DATA) {
            return status;
        }
        entry->detail = status == STK_OK ? STKI_DETAIL_LABEL : STKI_DETAIL_PROBLEM;
        detail = status == STK_OK ? names : failure->cause;
    }
    return stki_index_set_text(scan->keys.index, entry, scan->reader.member.name, detail, failure);
}

/* `text` is what examine() has left of the member. */
static stk_status add_fields(tar_scan *scan, stki_shard_entry member, const char *text,
                             stki_failure *failure)
{
    const stki_tar *tar = (const stki_tar *)scan->shards;
    const stki_tar_member *stored = &scan->reader.member;
    if (!stki_tar_makes_record(tar, stored->name)) {
        return STK_OK;
    }
    stki_tar_part part = {.is_gzipped = stki_has_extension(stored->name, "gz")};
    if (stored->obstacle == STKI_TAR_HARD_LINK && member.detail == STKI_DETAIL_LABEL) {
        part.content = stki_span_of(text);
    } else if (scan->remembers && !stored->obstacle && stored->size <= STKI_TAR_LONGEST_LABEL) {
        part.content = (stki_span){stored->size ? (char *)scan->content : "", (size_t)stored->size};
    }
    size_t first;
    STKI_TRY(find_record(scan, &first, failure));
    for (int32_t field = 0; field < tar->shards.fields.count; field++) {
        if (stki_tar_has_extension(stored->name, tar->keys[field].extension)) {
            stki_shard_entry *entry = &scan->keys.index->entries[first + (size_t)field];
            STKI_TRY(fill_field(scan, field, member, &part, entry, failure));
        }
    }
    return STK_OK;
}

/* ---- Scanning ---- */

static void follow_run(tar_scan *scan)
{
    const stki_tar_member *member = &scan->reader.member;
    size_t length = stki_tar_key_length(member->name);
    if (strncmp(scan->run_name, member->name, length) != 0 || scan->run_name[length] != '\0') {
        memcpy(scan->run_name, member->name, length);
        scan->run_name[length] = '\0';
        scan->run_start = member->offset;
        if (scan->by_runs) {
            clear_table(&scan->keys);
        }
    }
}

/* `name` is the next member's, or empty at the end. */
static stk_status follow_folders(tar_scan *scan, const char *name, stki_failure *failure)
{
    if (*scan->folder && !stki_is_in_root(name, scan->folder) &&
        stki_tar_role_of(scan->shards, scan->folder) != STKI_ROLE_HIDDEN) {
        STKI_TRY(stki_texts_add(&scan->empty_folders, failure, "%s", scan->folder));
    }
    stpcpy(scan->folder, *stki_path_name(name) ? "" : name);
    return STK_OK;
}

/* They come last, with no role. */
static stk_status add_empty_folders(tar_scan *scan, stki_shard_index *index, stki_failure *failure)
{
    STKI_TRY(follow_folders(scan, "", failure));
    for (int64_t number = 0; number < scan->empty_folders.count && index->count > 0; number++) {
        STKI_TRY(stki_index_add(index, (stki_shard_entry){0}, scan->empty_folders.items[number], "",
                                failure));
    }
    return STK_OK;
}

static stk_status add_member(tar_scan *scan, stki_failure *failure)
{
    const stki_tar_member *member = &scan->reader.member;
    STKI_TRY(*scan->folder || member->size == 0 ? follow_folders(scan, member->name, failure)
                                                : STK_OK);
    if (*scan->folder) {
        return STK_OK;
    }
    if (member->obstacle == STKI_TAR_HARD_LINK && !scan->remembers) {
        scan->must_remember = true;
        return STK_END;
    }
    if (member->archive != scan->archive) {
        scan->archive = member->archive;
        clear_table(&scan->keys);
    }
    stki_tar_role role = stki_tar_role_of(scan->shards, member->name);
    if (role != STKI_ROLE_HIDDEN) {
        follow_run(scan);
    }
    stki_shard_entry entry;
    char text[STKI_TEXT_SIZE];
    bool are_named = scan->shards->fields.are_named;
    STKI_TRY(examine(scan, (role == STKI_ROLE_LABEL && !are_named) || scan->remembers, &entry, text,
                     failure));
    if (scan->remembers) {
        STKI_TRY(add_entry(&scan->names, entry, member->name, text, failure));
    }
    if (are_named) {
        return add_fields(scan, entry, text, failure);
    }
    if (role == STKI_ROLE_HIDDEN) {
        return STK_OK;
    }
    return role == STKI_ROLE_LABEL ? add_label(scan, entry, text, failure)
                                   : add_candidate(scan, entry, role, failure);
}

static bool is_past_start(const tar_scan *scan, int64_t members)
{
    const stki_tar_member *member = &scan->reader.member;
    if (scan->shards->root && scan->keys.index->count == 0 && !scan->shards->has_pipe) {
        return false;
    }
    return members >= STKI_TAR_START_MEMBERS || member->size > scan->shards->max_record_bytes ||
           (member->offset > STKI_TAR_START_BYTES && scan->keys.index->count >= START_KEYS);
}

static stk_status run_scan(tar_scan *scan, stki_input *input, stki_shard_index *index,
                           bool start_only, stki_failure *failure)
{
    scan->keys = (entry_table){.index = index, .key_length = stki_tar_key_length};
    scan->names = (entry_table){.index = &scan->members, .key_length = strlen};
    stki_tar_start(&scan->reader, input);
    scan->reader.descends = ((const stki_tar *)scan->shards)->is_nested;
    scan->reader.lists_folders = !start_only && !scan->shards->fields.are_named;
    stk_status status = STK_OK;
    for (int64_t members = 1; status == STK_OK; members++) {
        status = stki_tar_next(&scan->reader, failure);
        if (status == STK_OK) {
            status = add_member(scan, failure);
        }
        if (status == STK_E_DATA) {
            status =
                stki_shards_add_damage(scan->shards, index, scan->reader.member.offset, failure);
        }
        if (status == STK_OK && start_only && is_past_start(scan, members)) {
            status = STK_END;
        }
    }
    status = status == STK_END ? add_empty_folders(scan, index, failure) : status;
    stki_texts_free(&scan->empty_folders);
    stki_tar_release(&scan->reader);
    clear_table(&scan->keys);
    clear_table(&scan->names);
    stki_index_free(&scan->members);
    free(scan->content);
    return status;
}

static stk_status scan_again(tar_scan *scan, const char *path, stki_shard_index *index,
                             stki_failure *failure)
{
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, failure));
    stk_status status = run_scan(scan, input, index, false, failure);
    stki_input_close(input);
    return status;
}

static size_t count_unsound(const stki_shards *shards, const stki_shard_index *index)
{
    size_t labels = 0;
    size_t incomplete = 0;
    size_t spoilt = 0;
    for (size_t place = 0; place < index->count; place++) {
        const stki_shard_entry *entry = &index->entries[place];
        bool has_label = entry->detail == STKI_DETAIL_LABEL;
        bool is_spoilt = (entry->flags & STKI_TAR_RIVALLED) || entry->detail == STKI_DETAIL_PROBLEM;
        labels += has_label;
        spoilt += is_spoilt || (shards->fields.are_named && !entry->kind);
        incomplete += !is_spoilt && !(entry->flags & STKI_TAR_RIVAL) &&
                      (entry->kind >= STKI_ROLE_DATA) != has_label;
    }
    return spoilt + (labels > 0 && !shards->fields.are_named ? incomplete : 0);
}

/* Shards that were merged each bring the same keys. But a member may also have been added twice to
 * a file whose keys lie scattered, so the reading with fewer bad records is kept. */
static stk_status try_runs(const tar_scan *first, const char *path, stki_shard_index *index,
                           stki_failure *failure)
{
    tar_scan scan = {.shards = first->shards, .remembers = first->remembers, .by_runs = true};
    stki_shard_index runs = {0};
    stk_status status = scan_again(&scan, path, &runs, failure);
    if (status == STK_OK && count_unsound(scan.shards, &runs) < count_unsound(scan.shards, index)) {
        stki_index_free(index);
        *index = runs;
    } else {
        stki_index_free(&runs);
    }
    return status;
}

stk_status stki_tar_scan(const void *shards, stki_input *input, stki_shard_index *index,
                         stki_failure *failure)
{
    const char *path = stki_input_path(input);
    tar_scan scan = {.shards = shards};
    STKI_TRY(run_scan(&scan, input, index, false, failure));
    if (scan.must_remember) {
        stki_index_free(index);
        scan = (tar_scan){.shards = shards, .remembers = true};
        STKI_TRY(scan_again(&scan, path, index, failure));
    }
    return scan.repeats > 0 && scan.far_rivals == 0 ? try_runs(&scan, path, index, failure)
                                                    : STK_OK;
}

bool stki_tar_index_is_outdated(const stki_shard_index *index)
{
    for (size_t place = 0; place < index->count; place++) {
        uint8_t flags = index->entries[place].flags;
        if ((flags & STKI_TAR_RIVALLED) && !(flags & STKI_TAR_CONFIRMED)) {
            return true;
        }
    }
    return false;
}

stk_status stki_tar_scan_start(const stki_shards *shards, stki_input *input,
                               stki_shard_index *index, stki_failure *failure)
{
    return run_scan(&(tar_scan){.shards = shards, .remembers = true}, input, index, true, failure);
}
