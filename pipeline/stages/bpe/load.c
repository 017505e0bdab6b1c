/* Reads a tokenizer.json: its model and its added tokens. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/input.h"
#include "lib/wording/json_load.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/bpe/nfc.h"
#include "pipeline/stages/bpe/tokenizer.h"
#include "pipeline/stages/bpe/unicode.h"

enum {
    LARGEST_FILE = 128 << 20,
    ID_LIMIT = 1 << 24,
    /* The file spells the 68 bytes that do not print as the characters from 256 on. */
    ALPHABET_END = STKI_BYTE_VALUES + 68
};

typedef struct loader {
    stk_tokenizer *made;
    /* The byte that each character stands for, or -1. */
    int16_t alphabet[ALPHABET_END];
    char *buffer;
    size_t capacity;
    stki_nfc nfc;
    stki_failure *failure;
} loader;

static void fill_alphabet(int16_t *alphabet)
{
    int moved = STKI_BYTE_VALUES;
    for (int byte = 0; byte < STKI_BYTE_VALUES; byte++) {
        bool prints = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
        alphabet[byte] = -1;
        alphabet[prints ? byte : moved++] = (int16_t)byte;
    }
}

static int32_t find_id(const stk_tokenizer *made, const stki_string_table *table, stki_span text)
{
    int32_t place = stki_string_table_find(table, text);
    return place >= 0 ? made->ids[place] : -1;
}

/* ---- The vocabulary ---- */

/* Writes the bytes that `name` spells to the buffer. False if it has any other character. */
static bool spell_out(loader *self, stki_span name, size_t *size)
{
    *size = 0;
    for (size_t at = 0; at < name.size;) {
        int32_t code = stki_char_next(name, &at);
        if (code >= ALPHABET_END || self->alphabet[code] < 0) {
            return false;
        }
        self->buffer[(*size)++] = (char)self->alphabet[code];
    }
    return true;
}

static stk_status add_token(loader *self, stki_span name, int32_t id, bool is_added)
{
    stk_tokenizer *made = self->made;
    if (made->places[id]) {
        return stki_fail(
            self->failure, STK_E_DATA, "the tokens \"%s\" and \"%s\" both have the id %d",
            stki_excerpt_of(stki_string_table_at(&made->names, made->places[id] - 1)).text,
            stki_excerpt_of(name).text, id);
    }
    if (!STKI_RESERVE(self->buffer, self->capacity, name.size + 1)) {
        return stki_fail_memory(self->failure);
    }
    int32_t place;
    STKI_TRY(stki_string_table_add(&made->names, name, &place, self->failure));
    made->ids[place] = id;
    made->places[id] = place + 1;
    made->size = id < made->size ? made->size : id + 1;
    size_t size;
    return !is_added && spell_out(self, name, &size)
               ? stki_string_table_add(&made->bytes, (stki_span){self->buffer, size}, &place,
                                       self->failure)
               : stki_string_table_append(&made->bytes, name, &place, self->failure);
}

static stk_status read_vocab(loader *self, json_t *vocab, size_t added_count)
{
    const char *name;
    const json_t *id;
    json_int_t largest = 0;
    json_object_foreach(vocab, name, id)
    {
        json_int_t number = json_is_integer(id) ? json_integer_value(id) : -1;
        if (number < 0 || number >= ID_LIMIT) {
            return stki_fail(self->failure, STK_E_DATA,
                             "the id of \"%s\" is not a whole number from 0 to %d",
                             stki_excerpt_of(stki_span_of(name)).text, ID_LIMIT - 1);
        }
        largest = number > largest ? number : largest;
    }
    self->made->ids = calloc(json_object_size(vocab) + added_count, sizeof(int32_t));
    self->made->places = calloc((size_t)largest + 1 + added_count, sizeof(int32_t));
    if (!self->made->ids || !self->made->places) {
        return stki_fail_memory(self->failure);
    }
    json_object_foreach(vocab, name, id)
    {
        STKI_TRY(add_token(self, stki_span_of(name), (int32_t)json_integer_value(id), false));
    }
    return STK_OK;
}

/* A byte with no token becomes the unknown token, or is left out if the model has none. */
static stk_status find_byte_ids(loader *self, const json_t *model)
{
    stk_tokenizer *made = self->made;
    const json_t *unknown = json_object_get(model, "unk_token");
    for (int byte = 0; byte < STKI_BYTE_VALUES; byte++) {
        int32_t id = find_id(made, &made->bytes, (stki_span){&(char){(char)byte}, 1});
        if (id < 0 && json_is_string(unknown)) {
            id = find_id(made, &made->names, stki_span_of_json(unknown));
            if (json_is_true(json_object_get(model, "fuse_unk"))) {
                return stki_fail(
                    self->failure, STK_E_UNSUPPORTED,
                    "fuse_unk is not supported when a byte has no token, as %d has not", byte);
            }
            if (id < 0) {
                return stki_fail(self->failure, STK_E_DATA,
                                 "neither the byte %d nor the unk_token is in the vocabulary",
                                 byte);
            }
        }
        made->merges.byte_ids[byte] = id;
    }
    return STK_OK;
}

/* ---- Merges ---- */

/* A merge is "left right" or ["left", "right"]. */
static bool read_pair(const json_t *merge, stki_span *left, stki_span *right)
{
    if (json_is_array(merge)) {
        *left = stki_span_of_json(json_array_get(merge, 0));
        *right = stki_span_of_json(json_array_get(merge, 1));
        return json_array_size(merge) == 2 && left->size > 0 && right->size > 0;
    }
    stki_span text = stki_span_of_json(merge);
    const char *space = memchr(text.data, ' ', text.size);
    if (!space) {
        return false;
    }
    *left = (stki_span){text.data, (size_t)(space - text.data)};
    *right = stki_span_after(text, left->size + 1);
    return left->size > 0 && right->size > 0 && !stki_span_has(*right, ' ');
}

static stk_status read_merge(loader *self, const json_t *merge, uint32_t rank)
{
    stki_span parts[3];
    if (!read_pair(merge, &parts[0], &parts[1])) {
        return stki_fail(self->failure, STK_E_DATA, "merge %u is not a pair of tokens", rank);
    }
    if (!STKI_RESERVE(self->buffer, self->capacity, parts[0].size + parts[1].size)) {
        return stki_fail_memory(self->failure);
    }
    memcpy(mempcpy(self->buffer, parts[0].data, parts[0].size), parts[1].data, parts[1].size);
    parts[2] = (stki_span){self->buffer, parts[0].size + parts[1].size};
    int32_t ids[STKI_COUNT(parts)];
    for (size_t at = 0; at < STKI_COUNT(parts); at++) {
        ids[at] = find_id(self->made, &self->made->names, parts[at]);
        if (ids[at] < 0) {
            return stki_fail(self->failure, STK_E_DATA,
                             "merge %u needs the token \"%s\", which is not in the vocabulary",
                             rank, stki_excerpt_of(parts[at]).text);
        }
    }
    stki_merges_add(&self->made->merges, (stki_merge){ids[0], ids[1], ids[2]});
    return STK_OK;
}

static stk_status read_merges(loader *self, const json_t *merges)
{
    if (json_array_size(merges) > STKI_MOST_MERGES) {
        return stki_fail(self->failure, STK_E_UNSUPPORTED, "there may be %d merges",
                         STKI_MOST_MERGES);
    }
    if (!stki_merges_init(&self->made->merges, json_array_size(merges))) {
        return stki_fail_memory(self->failure);
    }
    for (uint32_t at = 0; at < json_array_size(merges); at++) {
        STKI_TRY(read_merge(self, json_array_get(merges, at), at + 1));
    }
    return STK_OK;
}

/* Merging a token's bytes need not give that token, so each is tried. Low ids are the common ones.
 */
static stk_status find_words(loader *self)
{
    stk_tokenizer *made = self->made;
    if (!stki_words_init(&made->words, (size_t)made->bytes.count)) {
        return stki_fail_memory(self->failure);
    }
    for (int32_t id = 0; id < made->size; id++) {
        stki_span word;
        word.data = stk_tokenizer_bytes(made, id, &word.size);
        int32_t ids[STKI_LONGEST_WORD];
        if (word.size == 0 || word.size > STKI_LONGEST_WORD) {
            continue;
        }
        if (made->ignores_merges
                ? find_id(made, &made->bytes, word) == id
                : stki_merges_apply(&made->merges, word, ids) == 1 && ids[0] == id) {
            stki_words_add(&made->words, word, id);
        }
    }
    return STK_OK;
}

/* ---- Added tokens ---- */

static stk_status read_added_token(loader *self, const json_t *entry)
{
    stk_tokenizer *made = self->made;
    stki_span content = stki_span_of_json(json_object_get(entry, "content"));
    if (content.size == 0 || content.size > STKI_LONGEST_ADDED) {
        return stki_fail(self->failure, STK_E_DATA,
                         "an added token's content is not a text of 1 to %d bytes",
                         STKI_LONGEST_ADDED);
    }
    stki_added_token token = {.id = find_id(made, &made->names, content)};
    STKI_TRY(stki_read_json_flag(entry, "special", &token.is_special, self->failure));
    STKI_TRY(stki_read_json_flag(entry, "single_word", &token.is_single_word, self->failure));
    STKI_TRY(stki_read_json_flag(entry, "lstrip", &token.strips_left, self->failure));
    STKI_TRY(stki_read_json_flag(entry, "rstrip", &token.strips_right, self->failure));
    bool is_normalized = !token.is_special;
    STKI_TRY(stki_read_json_flag(entry, "normalized", &is_normalized, self->failure));
    if (token.id < 0) {
        /* As in `tokenizers`, it takes the next number, whatever its entry says. */
        token.id = made->names.count;
        STKI_TRY(add_token(self, content, token.id, true));
    }
    if ((is_normalized && made->steps.is_nfc && !stki_nfc_apply(&self->nfc, &content)) ||
        !stki_added_put(&made->added[is_normalized], content, token)) {
        return stki_fail_memory(self->failure);
    }
    return STK_OK;
}

static int32_t find_end_token(const stk_tokenizer *made, const json_t *added)
{
    static const char *const names[] = {
        "<|endoftext|>",
        "<|end_of_text|>",
        "</s>",
        "<eos>",
        "<\uff5cend\u2581of\u2581sentence\uff5c>",
        NULL,
    };
    int32_t found = -1;
    for (size_t at = 0; at < json_array_size(added); at++) {
        stki_span content =
            stki_span_of_json(json_object_get(json_array_get(added, at), "content"));
        if (stki_span_among(content, names) >= 0) {
            int32_t id = find_id(made, &made->names, content);
            if (found >= 0 && found != id) {
                return -1;
            }
            found = id;
        }
    }
    return found;
}

/* ---- The file ---- */

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0;
}

static stk_status check_model(const json_t *model, stki_failure *failure)
{
    static const char *const unsupported[] = {"byte_fallback", "dropout",
                                              "continuing_subword_prefix", "end_of_word_suffix"};
    /* Early files name no type. */
    stki_span type = stki_span_of_json(json_object_get(model, "type"));
    if (type.size > 0 && !stki_span_equals(type, stki_span_of("BPE"))) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the model \"%s\" is not supported; only BPE is",
                         stki_excerpt_of(type).text);
    }
    if (json_object_size(json_object_get(model, "vocab")) == 0 ||
        !json_is_array(json_object_get(model, "merges"))) {
        return stki_fail(
            failure, STK_E_DATA,
            "it is no tokenizer.json of BPE, which has a \"model\" with \"vocab\" and \"merges\"");
    }
    for (size_t at = 0; at < STKI_COUNT(unsupported); at++) {
        if (is_set(json_object_get(model, unsupported[at]))) {
            return stki_fail(failure, STK_E_UNSUPPORTED, "BPE with %s is not supported",
                             unsupported[at]);
        }
    }
    return STK_OK;
}

static stk_status read_root(loader *self, const json_t *root)
{
    const json_t *model = json_object_get(root, "model");
    const json_t *added = json_object_get(root, "added_tokens");
    STKI_TRY(check_model(model, self->failure));
    if (added && !json_is_null(added) && !json_is_array(added)) {
        return stki_fail(self->failure, STK_E_DATA, "\"added_tokens\" is not a list");
    }
    STKI_TRY(stki_steps_read(&self->made->steps, root, self->failure));
    STKI_TRY(
        stki_read_json_flag(model, "ignore_merges", &self->made->ignores_merges, self->failure));
    fill_alphabet(self->alphabet);
    STKI_TRY(read_vocab(self, json_object_get(model, "vocab"), json_array_size(added)));
    STKI_TRY(find_byte_ids(self, model));
    STKI_TRY(read_merges(self, json_object_get(model, "merges")));
    STKI_TRY(find_words(self));
    for (size_t at = 0; at < json_array_size(added); at++) {
        STKI_TRY(read_added_token(self, json_array_get(added, at)));
    }
    self->made->end_token = find_end_token(self->made, added);
    return STK_OK;
}

static stk_status read_text(stk_tokenizer *tokenizer, stki_span text, stki_failure *failure)
{
    const char mark[] = "\xEF\xBB\xBF"; /* which Windows editors put first */
    text = stki_span_after(text, stki_span_starts_with(text, mark) ? strlen(mark) : 0);
    tokenizer->fingerprint = stki_fingerprint_bytes(0, text.data, text.size);
    json_error_t error;
    json_t *root =
        stki_json_load(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    /* Jansson leaves the text empty after most failures to allocate. */
    if (!root && (!*error.text || json_error_code(&error) == json_error_out_of_memory)) {
        return stki_fail_memory(failure);
    }
    if (!root) {
        return stki_fail(
            failure, STK_E_DATA,
            "it is no tokenizer.json: not valid JSON in UTF-8, at line %d, column %d: %s",
            error.line, error.column, error.text);
    }
    loader self = {.made = tokenizer, .failure = failure};
    stk_status status = read_root(&self, root);
    free(self.buffer);
    stki_nfc_free(&self.nfc);
    json_decref(root);
    return status;
}

stk_status stki_tokenizer_read(stk_tokenizer *tokenizer, const char *path, stki_failure *failure)
{
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, failure));
    uint8_t *text = NULL;
    size_t capacity = 0;
    size_t size = (size_t)stki_clamp(stki_input_size(input), 0, LARGEST_FILE + 1);
    stk_status status =
        size > LARGEST_FILE
            ? STK_OK
            : stki_input_read_growing(input, &text, &capacity, LARGEST_FILE + 1, &size, failure);
    stki_input_close(input);
    if (status == STK_OK) {
        status =
            size > LARGEST_FILE
                ? stki_fail(failure, STK_E_UNSUPPORTED, "a tokenizer.json may have %d MiB",
                            LARGEST_FILE >> 20)
                : read_text(tokenizer, (stki_span){text ? (const char *)text : "", size}, failure);
        if (status != STK_OK) {
            stki_failure_set(failure, status, 0, "%s: %s", path, failure->cause);
        }
    }
    free(text);
    return status;
}
