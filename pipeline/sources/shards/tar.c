/* The format "tar": decides what the samples and labels are, and reads them by the index. */
#include "pipeline/sources/shards/tar.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/storage/folder.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/common/settled.h"

enum {
    /* A role is the samples' if it has one key in this many, so a stray logo or README is not. */
    RAREST_SAMPLE_ROLE = 10
};

/* The values of `member_kind`. */
static const char *const role_names[STKI_ROLE_IMAGE + 1] = {
    [STKI_ROLE_METADATA] = "metadata",
    [STKI_ROLE_DATA] = "data",
    [STKI_ROLE_TEXT] = "text",
    [STKI_ROLE_IMAGE] = "image",
};

/* What the entries of all the shards add up to. */
typedef struct survey {
    int64_t keys_by_role[STKI_ROLE_IMAGE + 1];
    int64_t keys;
    int64_t label_members;
    bool has_label_names;
    const char *first_data;
} survey;

static bool is_damage(const stki_shard_index *index, const stki_shard_entry *entry)
{
    return *stki_entry_name(index, entry) == '\0';
}

static survey take_survey(const stki_shards *shards)
{
    survey found = {0};
    stki_failure unheeded;
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard_index *index = &shards->items[number].index;
        for (size_t place = 0; place < index->count; place++) {
            const stki_shard_entry *entry = &index->entries[place];
            if (entry->kind != STKI_ROLE_NONE && entry->kind <= STKI_ROLE_IMAGE) {
                found.keys_by_role[entry->kind]++;
                found.keys++;
            }
            if (entry->kind == STKI_ROLE_DATA && !found.first_data) {
                found.first_data = stki_entry_name(index, entry);
            }
            found.label_members += entry->detail != STKI_DETAIL_NONE && !is_damage(index, entry);
            if (entry->detail == STKI_DETAIL_LABEL && shards->is_stream && !found.has_label_names) {
                const char *text = stki_entry_detail(index, entry);
                found.has_label_names =
                    stki_label_rule_needs_all(shards->label_rule) ||
                    stki_label_parse(NULL, text, strlen(text), &(int64_t){0}, &unheeded) != STK_OK;
            }
        }
    }
    return found;
}

static const char *class_of_entry(const void *state, const stki_shard_index *index,
                                  const stki_shard_entry *entry, size_t *length)
{
    return entry->kind == STKI_ROLE_IMAGE
               ? stki_tar_class_of(state, stki_shard_of(index)->file.name,
                                   stki_entry_name(index, entry), length)
               : NULL;
}

static stk_status refuse_without_samples(const stki_shards *shards, stki_failure *failure)
{
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard *shard = &shards->items[number];
        const stki_shard_index *index = &shard->index;
        if (index->count > 0 && is_damage(index, index->entries)) {
            return stki_fail(failure, STK_E_DATA, "%s: %s", shard->file.name,
                             stki_entry_detail(index, index->entries));
        }
        if (index->count > 0) {
            return stki_fail(failure, shards->data_key ? STK_E_INVALID : STK_E_DATA,
                             "%s has no %s%s%s; its first member is %s", shard->file.name,
                             shards->data_key ? "member with the extension " : "samples",
                             shards->data_key ? shards->data_key : "",
                             shards->is_stream ? " near its start" : "",
                             stki_entry_name(index, index->entries));
        }
    }
    return stki_fail(failure, STK_E_DATA, "%s holds no files%s%s", shards->items[0].file.name,
                     shards->root ? " in the folder " : "", shards->root ? shards->root : "");
}

static stk_status take_given_role(stki_tar *tar, const char *name, stki_failure *failure)
{
    for (stki_tar_role role = STKI_ROLE_METADATA; name && role <= STKI_ROLE_IMAGE; role++) {
        tar->given_role = strcmp(name, role_names[role]) == 0 ? role : tar->given_role;
    }
    if (name && !tar->given_role) {
        return stki_fail(failure, STK_E_INVALID,
                         "member_kind must be image, text, data or metadata, not \"%s\"", name);
    }
    return STK_OK;
}

static bool is_rare(const survey *found, stki_tar_role role)
{
    return found->keys_by_role[role] * RAREST_SAMPLE_ROLE < found->keys;
}

static stk_status choose_role(stki_tar *tar, const survey *found, stki_failure *failure)
{
    stki_tar_role best = STKI_ROLE_IMAGE;
    while (is_rare(found, best)) {
        best--;
    }
    tar->sample_role = tar->given_role ? tar->given_role : best;
    if (is_rare(found, tar->sample_role)) {
        return stki_fail(failure, STK_E_DATA,
                         "%s: its samples are of the kind %s, and not %s; if it holds both, name "
                         "the extension with --data-key",
                         tar->shards.items[0].file.name, role_names[best],
                         role_names[tar->sample_role]);
    }
    return STK_OK;
}

static stk_status choose_layout(stki_tar *tar, const survey *found, stki_failure *failure)
{
    const stki_shards *shards = &tar->shards;
    if (found->keys == 0) {
        return refuse_without_samples(shards, failure);
    }
    STKI_TRY(choose_role(tar, found, failure));
    if (shards->label_key && found->label_members == 0) {
        return stki_fail(failure, STK_E_INVALID, "%s has no member with the extension %s%s",
                         shards->items[0].file.name, shards->label_key,
                         shards->is_stream ? " near its start" : "");
    }
    tar->labels = found->label_members > 0 ? STKI_TAR_BY_MEMBER : STKI_TAR_UNLABELLED;
    return STK_OK;
}

static bool may_be_image_folder(const stki_tar *tar)
{
    return tar->labels == STKI_TAR_UNLABELLED && tar->sample_role == STKI_ROLE_IMAGE &&
           !tar->shards.labels_unwanted && tar->level.kind != STKI_LEVEL_NONE;
}

/* A tenth of the keys is enough for a text or an image to be taken for the sample. */
static stk_status warn_of_left_out(stki_tar *tar, const survey *found, stki_failure *failure)
{
    int64_t left_out = found->keys_by_role[STKI_ROLE_DATA];
    if (tar->given_role || left_out <= found->keys_by_role[tar->sample_role]) {
        return STK_OK;
    }
    const char *name = found->first_data;
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--data-key %.1000s",
             stki_word("%s", name + stki_tar_key_length(name) + 1).text);
    return stki_warn_of_rival(&tar->shards.warnings, failure, "those", flags,
                              "%s: the samples are of the kind %s, which leaves out more members, "
                              "such as %s",
                              tar->shards.items[0].file.name, role_names[tar->sample_role], name);
}

/* Keeps the entries that are records, sound or not, and lists the others as ignored. */
static stk_status select_records(stki_tar *tar, stki_shard *shard, stki_failure *failure)
{
    stki_shard_index *index = &shard->index;
    size_t kept = 0;
    for (size_t place = 0; place < index->count; place++) {
        const stki_shard_entry *entry = &index->entries[place];
        bool by_folder = tar->labels == STKI_TAR_BY_FOLDER;
        if ((entry->flags & STKI_TAR_RIVAL) && !by_folder) {
            continue;
        }
        bool is_sample = by_folder ? class_of_entry(tar, index, entry, &(size_t){0}) != NULL
                                   : entry->kind == tar->sample_role;
        if (is_sample || entry->detail != STKI_DETAIL_NONE) {
            index->entries[kept++] = *entry;
        } else if (*stki_path_name(stki_entry_name(index, entry))) {
            STKI_TRY(stki_texts_add(&tar->shards.ignored, failure, "%s, member %s",
                                    shard->file.name, stki_entry_name(index, entry)));
        }
    }
    bool has_shrunk = kept < index->count;
    index->count = kept;
    return has_shrunk ? stki_index_trim(index, failure) : STK_OK;
}

/* `entry` is the record's first. */
static stk_status check_entry(const stki_tar *tar, const stki_shard *shard,
                              const stki_shard_entry *entry, stki_failure *failure)
{
    if (!tar->keys) {
        STKI_TRY(stki_shards_check_entry(&tar->shards, shard, entry, failure));
        return stki_tar_check_key(tar, entry, failure);
    }
    for (int32_t field = 0; field < tar->shards.fields.count; field++, entry++) {
        STKI_TRY(entry->detail == STKI_DETAIL_PROBLEM
                     ? stki_shards_check_entry(&tar->shards, shard, entry, failure)
                     : stki_tar_check_field(tar, field, entry, failure));
    }
    return STK_OK;
}

static stk_status index_shards(stki_tar *tar, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    uint64_t settings = stki_combine_text(stki_shards_key_hash(shards), "tar");
    /* Whether a large member's classes were read depends on it. */
    settings += shards->fields.are_named ? (uint64_t)shards->max_record_bytes : 0;
    settings = tar->is_nested ? stki_combine_text(settings, "nested") : settings;
    /* Empty folders are then classes, and the indexes of 1.0.0 lack them. */
    settings = tar->level.is_given ? stki_combine_text(settings, "folders") : settings;
    shards->is_outdated = stki_tar_index_is_outdated;
    return stki_shards_index(shards, stki_tar_scan, settings, failure);
}

static stk_status label_records(stki_tar *tar, const stki_tree *tree, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    for (int64_t number = 0; number < shards->count; number++) {
        STKI_TRY(select_records(tar, &shards->items[number], failure));
    }
    if (tar->labels == STKI_TAR_UNLABELLED) {
        return STK_OK;
    }
    return tar->labels == STKI_TAR_BY_FOLDER
               ? stki_shards_label(shards, class_of_entry, tree, failure)
               : stki_shards_label(shards, stki_label_in_detail, NULL, failure);
}

static stk_status index_all(stki_tar *tar, stki_failure *failure)
{
    STKI_TRY(index_shards(tar, failure));
    survey found = take_survey(&tar->shards);
    STKI_TRY(choose_layout(tar, &found, failure));
    STKI_TRY(warn_of_left_out(tar, &found, failure));
    stki_tree tree = {0};
    stk_status status =
        may_be_image_folder(tar) ? stki_tar_find_folders(tar, &tree, failure) : STK_OK;
    status = status == STK_OK ? label_records(tar, &tree, failure) : status;
    stki_tree_free(&tree);
    return status;
}

/* Leaves what it finds in the first shard's index. */
static stk_status look_at_start(void *state, stki_input *input, stki_failure *failure)
{
    stki_shards *shards = state;
    stki_index_free(&shards->items[0].index);
    STKI_TRY(stki_tar_scan_start(shards, input, &shards->items[0].index, failure));
    return take_survey(shards).keys > 0 ? STK_OK : STK_END;
}

static bool has_image_in_folder(const stki_shard_index *index)
{
    for (size_t place = 0; place < index->count; place++) {
        const stki_shard_entry *entry = &index->entries[place];
        if (entry->kind == STKI_ROLE_IMAGE && strchr(stki_entry_name(index, entry), '/')) {
            return true;
        }
    }
    return false;
}

/* Goes by the start, unless the labels are names: those can be numbered only once all are known. */
static stk_status prepare_stream(stki_tar *tar, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    stk_status status = stki_shards_probe(shards, look_at_start, failure);
    if (status < 0) {
        return status;
    }
    survey found = take_survey(shards);
    STKI_TRY(choose_layout(tar, &found, failure));
    bool has_folders = may_be_image_folder(tar) && (has_image_in_folder(&shards->items[0].index) ||
                                                    stki_tar_files_are_classes(tar));
    if (!shards->has_pipe && (has_folders || (found.has_label_names && !shards->given_classes))) {
        stki_index_free(&shards->items[0].index);
        return index_all(tar, failure);
    }
    STKI_TRY(warn_of_left_out(tar, &found, failure));
    if (has_folders &&
        (tar->level.kind == STKI_LEVEL_PATH || tar->level.kind == STKI_LEVEL_ARCHIVE)) {
        return stki_fail(failure, STK_E_INVALID,
                         "in a pipe, class_level must be top, none or a number");
    }
    if (has_folders && shards->given_classes) {
        tar->labels = STKI_TAR_BY_FOLDER;
    } else if (has_folders) {
        return stki_texts_add(&shards->notes, failure,
                              "there are no labels: in a pipe, folders are classes only if a class "
                              "map is given");
    }
    return STK_OK;
}

/* Notes which members are the samples. If there is no sound one, fails as the first would. */
static stk_status note_first_sample(stki_tar *tar, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    stki_failure cause;
    stk_status status = STK_OK;
    for (int64_t number = 0; number < shards->count; number++) {
        const stki_shard *shard = &shards->items[number];
        for (size_t place = 0; place < shard->index.count; place++) {
            const stki_shard_entry *entry = &shard->index.entries[place];
            const char *name = stki_entry_name(&shard->index, entry);
            if (shards->is_stream ? entry->kind == tar->sample_role
                                  : check_entry(tar, shard, entry, &cause) == STK_OK) {
                STKI_TRY(tar->sample_role == STKI_ROLE_DATA
                             ? stki_tar_warn_of_form(tar, name, failure)
                             : STK_OK);
                return stki_texts_add(&shards->notes, failure, "the samples are members such as %s",
                                      name);
            }
            if (status == STK_OK && !shards->is_stream) {
                status = stki_fail(failure, STK_E_DATA, "no sample can be read: %s%s%s: %s",
                                   shard->file.name, *name ? ", member " : "", name, cause.cause);
            }
        }
    }
    return status;
}

/* The reads of one record. */
typedef struct read_plan {
    const stki_shard *shard;
    const stki_shard_entry *entries;
    stki_tar_part *parts;
    stki_range *ranges;
    size_t range_count;
} read_plan;

/* Finds room for a field's member, which is the output itself if that is all there is to do. */
static stk_status plan_read(stk_call *call, const stki_tar *tar, int32_t field, read_plan *plan)
{
    const stki_shard_entry *entry = &plan->entries[field];
    stki_tar_part *part = &plan->parts[field];
    part->is_gzipped = stki_has_extension(stki_entry_name(&plan->shard->index, entry), "gz");
    part->content.size = (size_t)entry->size;
    for (int32_t earlier = 0; earlier < field; earlier++) {
        if (plan->entries[earlier].offset == entry->offset && plan->parts[earlier].content.data) {
            part->content.data = plan->parts[earlier].content.data;
            return STK_OK;
        }
    }
    part->is_done = stki_field_is_verbatim(&tar->shards.fields.items[field]) && !part->is_gzipped &&
                    !(tar->keys && tar->keys[field].path);
    void *room = part->is_done ? stk_call_output(call, field, &entry->size)
                               : stk_call_scratch(call, part->content.size + 1);
    part->content.data = room;
    plan->ranges[plan->range_count] = (stki_range){entry->offset, part->content.size, room};
    plan->range_count += entry->size > 0;
    return room ? STK_OK : STK_E_NOMEM;
}

static stk_status plan_field(stk_call *call, const stki_tar *tar, int32_t field, read_plan *plan)
{
    const stki_field_list *fields = &tar->shards.fields;
    plan->parts[field] = (stki_tar_part){.is_done = stki_field_has_classes(&fields->items[field])};
    if (field == fields->label) {
        return stki_shards_output_label(call, &tar->shards, plan->entries);
    }
    if (!plan->parts[field].is_done) {
        return plan_read(call, tar, field, plan);
    }
    stki_span names = stki_span_of(stki_entry_detail(&plan->shard->index, &plan->entries[field]));
    const stki_stored value = stki_stored_string(&names);
    return stki_field_output(call, fields, field, &value);
}

static stk_status read_record(stk_call *call, void *state)
{
    const stki_tar *tar = state;
    int32_t count = tar->shards.fields.count;
    read_plan plan = {.parts = stk_call_scratch(
                          call, (size_t)count * (sizeof *plan.parts + sizeof *plan.ranges))};
    if (!plan.parts) {
        return STK_E_NOMEM;
    }
    plan.ranges = (stki_range *)(plan.parts + count);
    plan.entries = stki_shards_find(&tar->shards, stk_call_record(call), &plan.shard);
    STKI_TRY(check_entry(tar, plan.shard, plan.entries, stki_call_failure(call)));
    bool is_done = true;
    for (int32_t field = 0; field < count; field++) {
        STKI_TRY(plan_field(call, tar, field, &plan));
        is_done &= plan.parts[field].is_done;
    }
    STKI_TRY(plan.range_count ? stki_shard_read(call, plan.shard, plan.ranges, plan.range_count)
                              : STK_OK);
    return is_done ? STK_OK : stki_tar_output(call, tar, plan.parts, count);
}

/* Most tars have a sample that is delivered as it is stored, which needs no plan. */
static stk_status read_verbatim_record(stk_call *call, void *state)
{
    const stki_tar *tar = state;
    const stki_shard *shard;
    const stki_shard_entry *entry = stki_shards_find(&tar->shards, stk_call_record(call), &shard);
    stki_failure *failure = stki_call_failure(call);
    STKI_TRY(stki_shards_check_entry(&tar->shards, shard, entry, failure));
    STKI_TRY(stki_tar_check_key(tar, entry, failure));
    if (tar->shards.fields.label != STKI_NO_FIELD) {
        STKI_TRY(stki_shards_output_label(call, &tar->shards, entry));
    }
    stki_range range = {entry->offset, (size_t)entry->size, stk_call_output(call, 0, &entry->size)};
    if (!range.buffer) {
        return STK_E_NOMEM;
    }
    return range.size > 0 ? stki_shard_read(call, shard, &range, 1) : STK_OK;
}

static bool are_verbatim(const stki_tar *tar)
{
    bool is_so = !tar->keys && stki_field_is_verbatim(tar->shards.fields.items);
    for (int64_t number = 0; number < tar->shards.count; number++) {
        const stki_shard_index *index = &tar->shards.items[number].index;
        for (size_t place = 0; place < index->count && is_so; place++) {
            is_so = !stki_has_extension(stki_entry_name(index, &index->entries[place]), "gz");
        }
    }
    return is_so;
}

/* A stream is indexed only to number classes that are names. */
static stk_status prepare_named(stki_tar *tar, stki_failure *failure)
{
    stki_shards *shards = &tar->shards;
    STKI_TRY(stki_tar_find_fields(tar, failure));
    if (shards->is_stream &&
        (!shards->fields.has_class_names || shards->given_classes || shards->has_pipe)) {
        return STK_OK;
    }
    STKI_TRY(index_shards(tar, failure));
    return stki_fields_have_classes(&shards->fields)
               ? stki_shards_label(shards, stki_label_in_detail, NULL, failure)
               : STK_OK;
}

static stk_status prepare(stki_tar *tar, stki_failure *failure)
{
    stki_field_list *fields = &tar->shards.fields;
    tar->shards.cursor_ops = &stki_tar_cursor_ops;
    STKI_TRY(stki_tar_take_overview(tar, failure));
    if (tar->is_nested && tar->level.kind == STKI_LEVEL_ARCHIVE) {
        tar->level.kind = STKI_LEVEL_TOP;
    }
    if (fields->are_named) {
        return prepare_named(tar, failure);
    }
    STKI_TRY(tar->shards.is_stream ? prepare_stream(tar, failure) : index_all(tar, failure));
    if (tar->sample_role == STKI_ROLE_IMAGE) {
        stki_fields_add(fields, "image", NULL, STKI_TYPE_IMAGE, 0);
    } else if (tar->sample_role == STKI_ROLE_TEXT) {
        stki_fields_add(fields, "text", NULL, STKI_TYPE_DOCUMENT, 0);
    } else {
        stki_fields_add(fields, "data", NULL, STKI_TYPE_BYTES, 0);
    }
    if (tar->labels != STKI_TAR_UNLABELLED) {
        stki_fields_add(fields, "label", NULL, STKI_TYPE_CLASS, 0);
    }
    return note_first_sample(tar, failure);
}

/* A level that was only handed down may have no use here. */
static stk_status check_level_is_used(const stki_tar *tar, stki_failure *failure)
{
    bool is_used = tar->labels == STKI_TAR_BY_FOLDER ||
                   (tar->labels == STKI_TAR_UNLABELLED && tar->level.kind == STKI_LEVEL_NONE);
    if (is_used || !tar->level.is_given || tar->shards.is_like_another) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_INVALID,
                     "class_level does not apply to %s: it is for images in folders, with no label "
                     "members and no named fields, and in a pipe it needs a class map",
                     tar->shards.items[0].file.name);
}

static stk_dataset *open_tar(const char *const *paths, int64_t count, stki_input *first,
                             const stk_files_opts *opts)
{
    stki_failure failure;
    stki_tar *tar = stki_shards_open(sizeof *tar, paths, count, first, opts, &failure);
    if (!tar || take_given_role(tar, opts->member_kind, &failure) != STK_OK ||
        stki_class_level_parse(opts->class_level, &tar->level, &failure) != STK_OK ||
        prepare(tar, &failure) != STK_OK || check_level_is_used(tar, &failure) != STK_OK ||
        stki_tar_list_unused(tar, &failure) != STK_OK) {
        stki_shards_destroy(tar);
        return stki_ds_fail(NULL, NULL, &failure);
    }
    const stk_files_opts found = {.member_kind = role_names[tar->sample_role]};
    /* These decide what the records of a stream are. */
    const uint64_t choices[] = {
        tar->sample_role,           tar->labels,     tar->is_nested, tar->level.kind,
        (uint64_t)tar->level.steps, tar->level.start};
    tar->shards.layout_hash = stki_fingerprint_bytes(0, choices, sizeof choices);
    return stki_ds_settle(
        stki_shards_source(&tar->shards, "tar",
                           are_verbatim(tar) ? read_verbatim_record : read_record),
        &found, STKI_OPTION_MEMBER_KIND);
}

/* The extension speaks for a file whose first header is damaged. */
static bool recognise(const char *path, stki_input *first)
{
    size_t size;
    const uint8_t *start = stki_input_peek(first, &size);
    return stki_tar_is_header(start, size) ||
           (stki_has_extension(path, "tar") && size >= STKI_TAR_BLOCK_SIZE);
}

const stki_format stki_format_tar = {
    .name = "tar",
    .options =
        STKI_SHARD_OPTIONS | STKI_OPTION_MEMBER_KIND | STKI_OPTION_CLASS_LEVEL | STKI_OPTION_ROOT,
    .comes_in_shards = true,
    .recognise = recognise,
    .open = open_tar,
};
