/* What the first lines show: the fields' types and shapes, the keys that are not delivered, and
 * with no named fields, the text, its rivals and the label. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/text/reader.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/jsonl/jsonl.h"

enum {
    OBSERVED_BYTES = 16 << 20,
    /* Files of up to this size in all are parsed whole for a label that nobody asked for. */
    SMALL_FILES_BYTES = 256 << 20
};

/* What a key's values could be delivered as. Of two kinds, the later one counts. */
typedef enum key_kind {
    KEY_OTHER,
    KEY_WORD,
    KEY_IMAGE,
    KEY_IDS,
    KEY_REALS,
    KEY_PROSE
} key_kind;

typedef struct key_tally {
    key_kind kind;
    size_t bytes;
} key_tally;

typedef struct field_tally {
    /* Lines that have the key, and those in which its value is there but does not suit the type. */
    int32_t found;
    int32_t unsuited;
    /* Why the first line gave no value, or else the first that had the key. */
    stki_failure refusal;
} field_tally;

typedef struct survey {
    stki_jsonl *source;
    stki_line_reader reader;
    stki_line_memory memory;
    const char *file;
    int32_t sound_lines;
    /* Why the first line that was not sound was not. */
    stki_failure refusal;
    key_tally keys[STKI_MOST_SEEN_KEYS];
    field_tally fields[];
} survey;

/* ---- Looking ---- */

static key_kind kind_of(stki_span value)
{
    if (stki_json_starts(value, '[')) {
        stki_span first = stki_json_skip_space(stki_span_after(value, 1));
        if (!stki_is_digit(*first.data) && *first.data != '-') {
            return KEY_OTHER;
        }
        return stki_span_has(value, '.') ? KEY_REALS : KEY_IDS;
    }
    if (!stki_json_starts(value, '"')) {
        return KEY_OTHER;
    }
    stki_span content = {value.data + 1, value.size - 2};
    if (stki_cell_names_image(content)) {
        return KEY_IMAGE;
    }
    /* Some scripts have no spaces, but no id or address is written in those. */
    bool is_prose = memmem(content.data, content.size, "\\u", 2);
    for (size_t at = 0; at < content.size && !is_prose; at++) {
        is_prose = content.data[at] == ' ' || (uint8_t)content.data[at] >= STKI_ASCII_END;
    }
    return is_prose ? KEY_PROSE : KEY_WORD;
}

static stk_status tally_keys(survey *self, stki_span line, stki_failure *failure)
{
    stki_shards *shards = &self->source->shards;
    stki_json_walk walk = stki_json_enter(line, '{');
    while (stki_json_next(&walk)) {
        char room[STKI_JSON_KEY_SIZE];
        stki_span key = stki_line_key(walk.key, room);
        STKI_TRY(stki_shards_see_key(shards, key, failure));
        int32_t id = stki_string_table_find(&shards->seen_keys, key);
        /* A label is no rival to the text. */
        if (id >= 0 && !stki_span_is(key, "label")) {
            self->keys[id].kind = (key_kind)stki_max(self->keys[id].kind, kind_of(walk.value));
            self->keys[id].bytes += walk.value.size;
        }
    }
    return STK_OK;
}

static stk_status observe_value(survey *self, stki_source_field *field, const stki_stored *value,
                                stki_failure *failure)
{
    stki_field_list *fields = &self->source->shards.fields;
    if (field->type != STKI_TYPE_NPY) {
        return stki_field_observe(fields, field, value, failure);
    }
    stki_jsonl_file file;
    STKI_TRY(stki_jsonl_find_file(self->source, stki_input_path(self->reader.input), value, &file,
                                  failure));
    return stki_named_file_observe(fields, field, file.root,
                                   (stki_span){file.name.text, file.name.size}, failure);
}

static stk_status observe_field(survey *self, const stki_line_members *members, int32_t index,
                                stki_failure *failure)
{
    stki_source_field *field = &self->source->shards.fields.items[index];
    field_tally *tally = &self->fields[index];
    stki_span text;
    stki_stored value;
    stk_status status = stki_line_find_among(members, field->key, &text, failure);
    bool is_news = self->sound_lines == 0 || (status != STK_END && tally->found == 0);
    tally->found += status != STK_END;
    status = status == STK_OK ? stki_line_decode(text, &self->memory, &value, failure) : status;
    if (status == STK_OK) {
        status = observe_value(self, field, &value, failure);
        tally->unsuited += status == STK_E_DATA;
    }
    if (status != STK_END && status != STK_E_DATA) {
        return status;
    }
    if (is_news) {
        (void)stki_fail_at_line(failure, self->file, self->reader.number);
        tally->refusal = *failure;
    }
    return STK_OK;
}

static stk_status observe_line(survey *self, stki_failure *failure)
{
    stki_span line = self->reader.line;
    stki_arena_reset(&self->memory.arena);
    STKI_TRY(stki_jsonl_to_utf8(self->source, &line, &self->memory, failure));
    STKI_TRY(stki_line_check(line, failure));
    STKI_TRY(tally_keys(self, line, failure));
    stki_line_members members;
    STKI_TRY(stki_line_split(line, &self->source->shards.fields, &self->memory, &members, failure));
    for (int32_t index = 0; index < self->source->shards.fields.count; index++) {
        STKI_TRY(observe_field(self, &members, index, failure));
    }
    self->sound_lines++;
    return STK_OK;
}

/* As it was given. */
static const char *name_of(const stki_shards *shards, const stki_input *input)
{
    for (int64_t number = 0; number < shards->count && input != shards->pipe; number++) {
        if (strcmp(shards->items[number].file.path, stki_input_path(input)) == 0) {
            return shards->items[number].file.name;
        }
    }
    return shards->items[0].file.name;
}

/* Only files with no sound line at their start are passed over. */
static stk_status look_at_start(void *state, stki_input *input, stki_failure *failure)
{
    survey *self = ((stki_jsonl *)state)->survey;
    self->file = name_of(state, input);
    stki_line_reader_start(&self->reader, input, self->source->max_line_bytes);
    for (int count = 0; count < STKI_OBSERVED_VALUES; count++) {
        stk_status status = stki_line_reader_next(&self->reader, failure);
        status = status == STK_OK ? observe_line(self, failure) : status;
        if (status == STK_E_DATA && self->refusal.status == STK_OK) {
            (void)stki_fail_at_line(failure, self->file, self->reader.number);
            self->refusal = *failure;
        } else if (status < 0 && status != STK_E_DATA) {
            return status;
        }
        /* The rest of a line that is too long may never end. */
        if (status == STK_END || self->reader.offset > OBSERVED_BYTES ||
            (self->reader.is_dropping && stki_input_offset(input) > OBSERVED_BYTES)) {
            break;
        }
    }
    return self->sound_lines > 0 ? STK_OK : STK_END;
}

/* ---- Deciding ---- */

static stk_status check_field(const survey *self, int32_t index, stki_failure *failure)
{
    const stki_field_list *fields = &self->source->shards.fields;
    const stki_source_field *field = &fields->items[index];
    if (field->observed > 0) {
        return STK_OK;
    }
    *failure = self->fields[index].refusal;
    if (self->fields[index].found > 0) {
        return stki_field_fail(fields, field, failure);
    }
    return stki_field_fail_key(field, failure);
}

/* The key of at least that kind whose values take the most bytes, or -1. */
static int32_t find_largest(const survey *self, key_kind least)
{
    int32_t best = -1;
    for (int32_t id = 0; id < self->source->shards.seen_keys.count; id++) {
        if (self->keys[id].kind >= least &&
            (best < 0 || self->keys[id].bytes > self->keys[best].bytes)) {
            best = id;
        }
    }
    return best;
}

/* The flags that deliver key `id` as the sample, with the label if there is one. */
static void write_flags(const survey *self, int32_t id, char flags[STKI_TEXT_SIZE])
{
    static const char *const forms[][2] = {
        [KEY_WORD] = {"text", ""},        [KEY_IMAGE] = {"image", ""},
        [KEY_IDS] = {"tokens", ":i32[]"}, [KEY_REALS] = {"data", ":f32"},
        [KEY_PROSE] = {"text", ""},
    };
    const stki_shards *shards = &self->source->shards;
    const char *const *form = forms[self->keys[id].kind];
    const char *key = stki_string_table_at(&shards->seen_keys, id).data;
    int32_t label = shards->fields.label;
    snprintf(
        flags, STKI_TEXT_SIZE, "--field %.1000s%s%.1000s",
        stki_word("%s=%s%s", form[0], key, form[1]).text, label == STKI_NO_FIELD ? "" : " --field ",
        label == STKI_NO_FIELD ? "" : stki_word("label=%s", shards->fields.items[label].key).text);
}

static stk_status refuse_no_text(const survey *self, stki_failure *failure)
{
    int32_t id = find_largest(self, KEY_IMAGE);
    id = id < 0 ? find_largest(self, KEY_WORD) : id;
    char flags[STKI_TEXT_SIZE] = "--field NAME=KEY";
    if (id >= 0) {
        write_flags(self, id, flags);
    }
    return stki_fail(failure, STK_E_INVALID, "%s; to say what to read, pass %s",
                     self->fields[0].refusal.cause, flags);
}

static stk_status warn_of_longer_text(const survey *self, stki_failure *failure)
{
    stki_shards *shards = &self->source->shards;
    int32_t text = stki_string_table_find(&shards->seen_keys, stki_span_of("text"));
    int32_t rival = find_largest(self, KEY_PROSE);
    if (text < 0 || rival < 0 || self->keys[rival].bytes <= self->keys[text].bytes) {
        return STK_OK;
    }
    char flags[STKI_TEXT_SIZE];
    write_flags(self, rival, flags);
    return stki_warn_of_rival(
        &shards->warnings, failure, "that key", flags,
        "%s: the text is the key \"text\", but \"%s\" holds longer texts", self->file,
        stki_excerpt_of(stki_string_table_at(&shards->seen_keys, rival)).text);
}

static bool are_small(const stki_shards *shards)
{
    int64_t bytes = 0;
    for (int64_t number = 0; number < shards->count; number++) {
        bytes = stki_add_capped(bytes, shards->items[number].stamp.size);
    }
    return bytes <= SMALL_FILES_BYTES;
}

/* Names can be numbered only once all are known. */
static bool needs_all_classes(const stki_shards *shards)
{
    return shards->fields.has_class_names && !shards->given_classes;
}

static bool may_parse_all(const stki_shards *shards)
{
    return !shards->has_pipe &&
           (shards->fields.are_named || shards->label_key || are_small(shards));
}

/* Takes a label that nobody asked for off the fields, unless it is a class that can be numbered. */
static stk_status settle_label(const survey *self, stki_failure *failure)
{
    stki_shards *shards = &self->source->shards;
    stki_field_list *fields = &shards->fields;
    const field_tally *tally = &self->fields[fields->label];
    const char *why = NULL;
    const char *flags = "--field label=label";
    if (tally->unsuited > 0) {
        why = "does not hold one class in each line";
        flags = "--field label=label:TYPE, with a type such as f32 or multi";
    } else if (2 * fields->items[fields->label].observed <= self->sound_lines) {
        why = "has no class in most of the first lines";
    } else if (needs_all_classes(shards) && shards->has_pipe) {
        why = "has classes that a pipe does not show in advance";
        flags = "--field label=label, and --classes";
    } else if (needs_all_classes(shards) && !may_parse_all(shards)) {
        why = "has classes that can be numbered only by parsing every line";
    } else {
        return STK_OK;
    }
    fields->count--;
    fields->label = STKI_NO_FIELD;
    return tally->found == 0
               ? STK_OK
               : stki_texts_add(
                     &shards->notes, failure,
                     "the key \"label\" %s, so it is not delivered; for it, pass --field "
                     "%s %s",
                     why, stki_word("text=%s", fields->items[0].key).text, flags);
}

static stk_status settle_unnamed(const survey *self, stki_failure *failure)
{
    stki_shards *shards = &self->source->shards;
    const stki_field_list *fields = &shards->fields;
    if (fields->label != STKI_NO_FIELD) {
        STKI_TRY(shards->label_key ? check_field(self, fields->label, failure)
                                   : settle_label(self, failure));
    }
    if (fields->items[0].observed == 0) {
        return refuse_no_text(self, failure);
    }
    STKI_TRY(shards->data_key ? STK_OK : warn_of_longer_text(self, failure));
    bool has_label = fields->label != STKI_NO_FIELD;
    return stki_texts_add(&shards->notes, failure, "the text is the key %s, and %s%s",
                          fields->items[0].key, has_label ? "the label is " : "there is no label",
                          has_label ? fields->items[fields->label].key : "");
}

/* Also if only a part of it is. */
static bool is_delivered(const void *state, const char *key)
{
    const stki_field_list *fields = &((const stki_shards *)state)->fields;
    size_t length = strlen(key);
    for (int32_t index = 0; index < fields->count; index++) {
        const char *path = fields->items[index].key;
        if (strncmp(path, key, length) == 0 && (!path[length] || path[length] == '.')) {
            return true;
        }
    }
    return false;
}

static stk_status choose(survey *self, stki_failure *failure)
{
    stki_shards *shards = &self->source->shards;
    const stki_field_list *fields = &shards->fields;
    stk_status status = stki_shards_probe(shards, look_at_start, failure);
    if (status == STK_END && self->refusal.status != STK_OK) {
        *failure = self->refusal;
        return failure->status;
    }
    if (status == STK_END) {
        return stki_fail(failure, STK_E_DATA, "%s holds no records", shards->items[0].file.name);
    }
    STKI_TRY(status);
    for (int32_t index = 0; index < fields->count && fields->are_named; index++) {
        STKI_TRY(check_field(self, index, failure));
    }
    STKI_TRY(fields->are_named ? STK_OK : settle_unnamed(self, failure));
    self->source->indexes_classes = stki_fields_have_classes(fields) && may_parse_all(shards) &&
                                    (!shards->is_stream || needs_all_classes(shards));
    return stki_shards_list_unused(shards, is_delivered, failure);
}

stk_status stki_jsonl_choose_fields(stki_jsonl *source, stki_failure *failure)
{
    stki_shards *shards = &source->shards;
    stki_field_list *fields = &shards->fields;
    if (!fields->are_named) {
        const char *text = shards->data_key ? shards->data_key : "text";
        stki_fields_add(fields, "text", text, STKI_TYPE_TEXT, 0);
    }
    if (!fields->are_named && !shards->labels_unwanted) {
        const char *label = shards->label_key ? shards->label_key : "label";
        stki_fields_add(fields, "label", label, STKI_TYPE_CLASS, 0);
    }
    survey *self = calloc(1, sizeof *self + (size_t)fields->count * sizeof *self->fields);
    if (!self) {
        return stki_fail_memory(failure);
    }
    self->source = source;
    source->survey = self;
    stk_status status = choose(self, failure);
    source->survey = NULL;
    stki_line_reader_free(&self->reader);
    stki_arena_free(&self->memory.arena);
    free(self);
    return status;
}
