/* With no named fields: which column is the sample, and which the label. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "pipeline/sources/common/rivals.h"
#include "pipeline/sources/parquet/parquet.h"

/* Of two columns that are named for what they are, the later kind is the sample. */
typedef enum column_kind {
    KIND_OTHER,
    KIND_NUMBER,
    KIND_REALS,
    KIND_TEXT,
    KIND_IDS,
    KIND_IMAGE
} column_kind;

static const struct {
    const char *field;
    const char *description;
    stki_field_type type;
    stk_dtype dtype;
    /* The usual names of such a column. */
    const char *names[8];
} kinds[] = {
    [KIND_OTHER] = {"data", "sample", STKI_TYPE_UNSET, 0, {NULL}},
    [KIND_NUMBER] = {"data", "data", STKI_TYPE_NUMBERS, STK_F32, {NULL}},
    [KIND_REALS] = {"data", "data", STKI_TYPE_NUMBERS, STK_F32, {"data", "features"}},
    [KIND_TEXT] = {"text", "text", STKI_TYPE_TEXT, 0, {"text", "sentence", "content"}},
    [KIND_IDS] = {"tokens",
                  "list of tokens",
                  STKI_TYPE_NUMBERS,
                  STK_I32,
                  {"input_ids", "tokens", "token_ids"}},
    [KIND_IMAGE] =
        {"image", "image", STKI_TYPE_IMAGE, 0, {"image", "img", "jpg", "jpeg", "png", "webp"}},
};

enum {
    /* A column that was chosen for its size has a rival in one with this part of it. */
    RIVAL_PART = 4
};

typedef struct candidate {
    const char *key;
    column_kind kind;
    bool is_named;
    int64_t bytes;
} candidate;

typedef struct guesser {
    stki_parquet *source;
    const stki_parquet_footer *footer;
    const char *file;
    int32_t label;
    /* With `raw_cells`: the key of `words` or NULL, and whether each leaf is among them. */
    const char *words;
    bool *is_word;
    /* All columns of one number, taken together. */
    candidate table;
    candidate best;
    candidate second;
} guesser;

static bool has_feature(const guesser *self, int32_t leaf, const char *type)
{
    const json_t *feature = stki_parquet_feature(self->footer, self->footer->leaves[leaf].name);
    const char *found = json_string_value(json_object_get(feature, "_type"));
    return found && strcmp(found, type) == 0;
}

/* ---- The label ---- */

/* 0 if it is none. */
static int rank_as_label(const guesser *self, int32_t number)
{
    static const char *const names[] = {"label", "labels", "class", "target", NULL};
    const stki_parquet_leaf *leaf = &self->footer->leaves[number];
    int32_t place = stki_span_among(stki_span_of(leaf->name), names);
    if (leaf->unsupported || leaf->item_level || (!leaf->dtype && !leaf->is_text)) {
        return 0;
    }
    return 2 * has_feature(self, number, "ClassLabel") + (place == 0 ? 4 : place > 0);
}

static stk_status find_label(guesser *self, stki_failure *failure)
{
    int32_t rival = -1;
    for (int32_t leaf = 0; leaf < self->footer->leaf_count; leaf++) {
        int rank = rank_as_label(self, leaf);
        if (rank > 0 && (self->label < 0 || rank > rank_as_label(self, self->label))) {
            rival = self->label;
            self->label = leaf;
        } else if (rank > 0 && rival < 0) {
            rival = leaf;
        }
    }
    if (rival < 0) {
        return STK_OK;
    }
    const char *other = self->footer->leaves[rival].name;
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--label-key %s", stki_word("%s", other).text);
    return stki_warn_of_rival(&self->source->warnings, failure, "that column", flags,
                              "%s: the label is column \"%s\", but \"%s\" may be one too",
                              self->file, self->footer->leaves[self->label].name, other);
}

/* ---- The sample ---- */

static candidate candidate_of(const guesser *self, int32_t number)
{
    const stki_parquet_leaf *leaf = &self->footer->leaves[number];
    stki_span name = stki_span_of(leaf->name);
    const char *last_dot = strrchr(leaf->name, '.');
    name.size -= last_dot && strcmp(last_dot, ".bytes") == 0 ? strlen(last_dot) : 0;
    candidate found = {.key = leaf->name};
    if (leaf->unsupported) {
        return found;
    }
    if (leaf->dtype) {
        bool are_ids = !stki_dtype_is_real(leaf->dtype) && leaf->dtype != STK_BOOL;
        found.kind = !leaf->item_level ? KIND_NUMBER : are_ids ? KIND_IDS : KIND_REALS;
    } else if (!leaf->item_level && leaf->is_text) {
        found.kind = has_feature(self, number, "Image") ? KIND_OTHER : KIND_TEXT;
    } else if (!leaf->item_level && (has_feature(self, number, "Image") ||
                                     stki_span_among(name, kinds[KIND_IMAGE].names) >= 0)) {
        found.kind = KIND_IMAGE;
    }
    found.is_named = stki_span_among(name, kinds[found.kind].names) >= 0;
    for (int64_t group = 0; group < self->footer->group_count; group++) {
        found.bytes =
            stki_add_capped(found.bytes, self->footer->groups[group].columns[number].unpacked_size);
    }
    return found;
}

static bool is_better(const candidate *left, const candidate *right)
{
    bool is_image = left->kind == KIND_IMAGE;
    if (!right->key || is_image != (right->kind == KIND_IMAGE)) {
        return !right->key || is_image;
    }
    if (left->is_named != right->is_named) {
        return left->is_named;
    }
    return left->is_named && left->kind != right->kind ? left->kind > right->kind
                                                       : left->bytes > right->bytes;
}

static void consider(guesser *self, candidate each)
{
    if (is_better(&each, &self->best)) {
        self->second = self->best;
        self->best = each;
    } else if (is_better(&each, &self->second)) {
        self->second = each;
    }
}

static bool is_in_table(const guesser *self, int32_t number)
{
    if (number < 0 || number >= self->footer->leaf_count || number == self->label ||
        (self->is_word && self->is_word[number])) {
        return false;
    }
    const stki_parquet_leaf *leaf = &self->footer->leaves[number];
    /* That is the index of a pandas frame. */
    return leaf->dtype && !leaf->item_level && !leaf->unsupported &&
           !stki_span_starts_with(stki_span_of(leaf->name), "__index_level_") &&
           !has_feature(self, number, "ClassLabel");
}

/* The key names the first and the last of each run of such columns. */
static stk_status add_to_table(guesser *self, int32_t number, int64_t bytes, stki_failure *failure)
{
    candidate *table = &self->table;
    bool continues = is_in_table(self, number - 1);
    table->bytes = stki_add_capped(table->bytes, bytes);
    if (!continues || !is_in_table(self, number + 1)) {
        table->key = stki_arena_format(&self->source->arena, "%s%s%s", table->key ? table->key : "",
                                       continues    ? ".."
                                       : table->key ? ","
                                                    : "",
                                       self->footer->leaves[number].name);
    }
    return table->key ? STK_OK : stki_fail_memory(failure);
}

static bool has_rival(const guesser *self)
{
    const candidate *best = &self->best;
    const candidate *second = &self->second;
    if (!second->key || best->kind == KIND_IMAGE) {
        return second->kind == KIND_IMAGE;
    }
    return second->is_named ||
           (best->is_named ? second->bytes > best->bytes && second->kind != KIND_NUMBER
                           : second->bytes >= best->bytes / RIVAL_PART);
}

static stk_status find_sample(guesser *self, stki_failure *failure)
{
    for (int32_t leaf = 0; leaf < self->footer->leaf_count; leaf++) {
        const candidate each = candidate_of(self, leaf);
        if (is_in_table(self, leaf)) {
            STKI_TRY(add_to_table(self, leaf, each.bytes, failure));
        } else if (each.kind > KIND_NUMBER && leaf != self->label &&
                   !(self->is_word && each.kind == KIND_TEXT)) {
            consider(self, each);
        }
    }
    if (self->table.key) {
        consider(self, self->table);
    }
    if (!self->best.key && !self->words) {
        bool has_leaf = self->footer->leaf_count > 0;
        return stki_fail(failure, STK_E_INVALID,
                         "%s has no column of images, texts or numbers; to say what to read, pass "
                         "--field %s",
                         self->file,
                         stki_word("data=%s", has_leaf ? self->footer->leaves->name : "KEY").text);
    }
    if (!has_rival(self)) {
        return STK_OK;
    }
    char flags[STKI_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--data-key %s", stki_word("%s", self->second.key).text);
    return stki_warn_of_rival(&self->source->warnings, failure, "that", flags,
                              "%s: the sample is \"%.200s\", but \"%.200s\" may be it too",
                              self->file, self->best.key, self->second.key);
}

/* The user has said which column it is, so bytes are taken for an image. */
static candidate named_sample(const guesser *self, const char *key)
{
    int32_t number = stki_parquet_resolve(self->footer, stki_span_of(key));
    column_kind kind = number < 0 ? KIND_NUMBER : candidate_of(self, number).kind;
    bool is_bytes = kind == KIND_OTHER && !self->footer->leaves[number].item_level;
    return (candidate){.key = key, .kind = is_bytes ? KIND_IMAGE : kind};
}

/* ---- The words, with `raw_cells` ---- */

static stk_status mark_words(guesser *self, const char *key, stki_failure *failure)
{
    int32_t count;
    if (stki_parquet_read_key(self->footer, key, NULL, &count, failure) != STK_OK) {
        return stki_fail(failure, STK_E_INVALID, "%s: word_columns: %s", self->file,
                         failure->cause);
    }
    int32_t *leaves = stki_arena_zeroed(&self->source->arena, (size_t)count, sizeof *leaves);
    if (!leaves || !(self->words = stki_arena_text(&self->source->arena, key))) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_parquet_read_key(self->footer, key, leaves, &count, failure));
    for (int32_t at = 0; at < count; at++) {
        self->is_word[leaves[at]] = true;
    }
    return self->label >= 0 && self->is_word[self->label]
               ? stki_fail(failure, STK_E_INVALID,
                           "%s: column \"%s\" cannot be both data and label", self->file,
                           self->footer->leaves[self->label].name)
               : STK_OK;
}

/* A key cannot hold a name with a comma or two dots, so such a column goes by its number. */
static stk_status add_word(guesser *self, int32_t leaf, stki_failure *failure)
{
    const char *name = self->footer->leaves[leaf].name;
    const char *before = self->words ? self->words : "";
    const char *comma = self->words ? "," : "";
    self->is_word[leaf] = true;
    self->words = strchr(name, ',') || strstr(name, "..") || strcmp(name, "none") == 0
                      ? stki_arena_format(&self->source->arena, "%s%s%d", before, comma, leaf)
                      : stki_arena_format(&self->source->arena, "%s%s%s", before, comma, name);
    return self->words ? STK_OK : stki_fail_memory(failure);
}

static stk_status find_words(guesser *self, const char *given, stki_failure *failure)
{
    const stki_parquet_footer *footer = self->footer;
    self->is_word = stki_arena_zeroed(&self->source->arena, (size_t)footer->leaf_count + 1, 1);
    if (!self->is_word) {
        return stki_fail_memory(failure);
    }
    if (given) {
        return strcmp(given, "none") == 0 ? STK_OK : mark_words(self, given, failure);
    }
    for (int32_t leaf = 0; leaf < footer->leaf_count; leaf++) {
        if (leaf != self->label && candidate_of(self, leaf).kind == KIND_TEXT &&
            !stki_span_starts_with(stki_span_of(footer->leaves[leaf].name), "__index_level_")) {
            STKI_TRY(add_word(self, leaf, failure));
        }
    }
    return STK_OK;
}

/* ---- All together ---- */

static stk_status add_fields(const guesser *self, const char *label_key, stk_dtype label_dtype,
                             stki_failure *failure)
{
    stki_parquet *source = self->source;
    column_kind kind = self->best.kind;
    const char *key = stki_arena_text(&source->arena, self->best.key ? self->best.key : "none");
    const char *label = stki_arena_text(&source->arena, label_key ? label_key : "");
    if (!key || !label) {
        return stki_fail_memory(failure);
    }
    if (self->best.key) {
        bool is_wide = source->has_raw_cells && kinds[kind].dtype == STK_F32;
        stki_fields_add(&source->fields, kinds[kind].field, key, kinds[kind].type,
                        is_wide ? STK_F64 : kinds[kind].dtype)
            ->has_any_shape = kind == KIND_IDS;
    }
    if (self->words) {
        stki_fields_add(&source->fields, STKI_WORDS_FIELD, self->words, STKI_TYPE_TEXT, 0);
        STKI_TRY(stki_texts_add(&source->notes, failure, "the words are in %.200s", self->words));
    }
    if (!label_dtype && self->label >= 0 &&
        stki_dtype_is_real(self->footer->leaves[self->label].dtype)) {
        label_dtype = STK_F32;
    }
    bool is_target = stki_dtype_is_real(label_dtype);
    if (label_key) {
        stki_fields_add(&source->fields, "label", label,
                        is_target ? STKI_TYPE_NUMBERS : STKI_TYPE_CLASS,
                        is_target ? label_dtype : 0);
    }
    return stki_texts_add(&source->notes, failure, "the %s is column %.200s, and %s%s",
                          kinds[kind].description, key,
                          label_key ? "the label is " : "there is no label", label);
}

stk_status stki_parquet_guess(stki_parquet *source, const stki_parquet_footer *footer,
                              const stk_files_opts *opts, stki_failure *failure)
{
    guesser self = {source, footer, source->files->name, .label = -1, .table.kind = KIND_NUMBER};
    const char *label = opts->label_key;
    if (!label) {
        STKI_TRY(find_label(&self, failure));
        label = self.label >= 0 ? footer->leaves[self.label].name : NULL;
    } else if (strcmp(label, "none") == 0) {
        label = NULL;
    } else {
        self.label = stki_parquet_resolve(footer, stki_span_of(label));
    }
    STKI_TRY(opts->raw_cells ? find_words(&self, opts->word_columns, failure) : STK_OK);
    /* Words that are inherited alone come from a table with no numbers. */
    bool has_only_words =
        self.words && opts->like && opts->word_columns == opts->like->word_columns;
    if (opts->data_key) {
        self.best = named_sample(&self, opts->data_key);
    } else if (!has_only_words) {
        STKI_TRY(find_sample(&self, failure));
    }
    return add_fields(&self, label, opts->label_dtype, failure);
}
