#include "pipeline/stages/bpe/encoder.h"

#include <stdlib.h>
#include <xxhash.h>

#include "lib/base/grow.h"

enum {
    /* Normalising may triple a text, and merging counts a piece's bytes in 31 bits. */
    LONGEST_TEXT = 512 << 20,
    CACHE_SLOTS = 4096,
    CACHED_BYTES = 30,
    CACHED_IDS = 8
};

/* A piece that was merged lately. It fills a cache line. */
typedef struct stki_merged_piece {
    char bytes[CACHED_BYTES];
    uint8_t size;
    uint8_t count;
    int32_t ids[CACHED_IDS];
} merged_piece;

/* ---- Pieces. There is room for an id for each of their bytes. ---- */

static int64_t merge(const stk_tokenizer *tokenizer, stki_span piece, int32_t *ids)
{
    int32_t place = tokenizer->ignores_merges && piece.size > STKI_LONGEST_WORD
                        ? stki_string_table_find(&tokenizer->bytes, piece)
                        : -1;
    if (place >= 0) {
        *ids = tokenizer->ids[place];
        return 1;
    }
    return stki_merges_apply(&tokenizer->merges, piece, ids);
}

/* For a piece that is not among the words. It gives the number of ids, or -1 with no memory. */
static int64_t recall_or_merge(stki_encoder *self, stki_span piece, int32_t *ids)
{
    if (piece.size > CACHED_BYTES) {
        return merge(self->tokenizer, piece, ids);
    }
    merged_piece *slot = &self->cache[XXH3_64bits(piece.data, piece.size) % CACHE_SLOTS];
    if (slot->size == piece.size && memcmp(slot->bytes, piece.data, piece.size) == 0) {
        memcpy(ids, slot->ids, sizeof slot->ids);
        return slot->count;
    }
    int64_t count = merge(self->tokenizer, piece, ids);
    if (count >= 0 && count <= CACHED_IDS) {
        memcpy(slot->bytes, piece.data, piece.size);
        memcpy(slot->ids, ids, sizeof slot->ids);
        slot->size = (uint8_t)piece.size;
        slot->count = (uint8_t)count;
    }
    return count;
}

/* Piece i lies from `bounds[i]` to `bounds[i + 1]`. Their slots load side by side. */
static stk_status encode_pieces(stki_encoder *self, stki_span text, const size_t *bounds,
                                size_t count)
{
    /* The cache copies all its ids, whatever their number. */
    if (!STKI_RESERVE(self->ids, self->capacity,
                      self->count + bounds[count] - bounds[0] + CACHED_IDS)) {
        return stki_fail_memory(self->failure);
    }
    const stki_words words = self->tokenizer->words;
    stki_word keys[STKI_SPLIT_ROOM];
    size_t homes[STKI_SPLIT_ROOM];
    for (size_t at = 0; at < count; at++) {
        stki_span piece = {text.data + bounds[at], bounds[at + 1] - bounds[at]};
        stki_word key = bounds[at] + STKI_WORD_READ <= text.size
                            ? stki_word_key(piece.data, piece.size)
                            : stki_word_key_of(piece);
        keys[at] = key;
        homes[at] = stki_words_home(&words, key);
        __builtin_prefetch(&words.slots[homes[at]]);
    }
    int32_t *ids = self->ids + self->count;
    for (size_t at = 0; at < count; at++) {
        const stki_word *word = stki_words_slot(&words, keys[at], homes[at]);
        if (word->tail) {
            *ids++ = word->id;
            continue;
        }
        stki_span piece = {text.data + bounds[at], bounds[at + 1] - bounds[at]};
        int64_t written = recall_or_merge(self, piece, ids);
        if (written < 0) {
            return stki_fail_memory(self->failure);
        }
        ids += written;
    }
    self->count = (size_t)(ids - self->ids);
    return STK_OK;
}

/* ---- Splitting ---- */

typedef struct splitting {
    stki_encoder *encoder;
    /* The splitter to apply. */
    int32_t index;
} splitting;

/* Applies a splitter and those after it to a text that is not empty, and encodes the pieces. */
static stk_status split(void *user, stki_span text)
{
    const splitting *step = user;
    stki_encoder *self = step->encoder;
    const stki_steps *steps = &self->tokenizer->steps;
    if (step->index == steps->splitter_count) {
        return encode_pieces(self, text, (const size_t[]){0, text.size}, 1);
    }
    const stki_splitter *splitter = &steps->splitters[step->index];
    splitting next = {self, step->index + 1};
    if (splitter->regex) {
        return stki_regex_split(splitter->regex, text, split, &next, self->failure);
    }
    size_t bounds[STKI_SPLIT_ROOM + 1];
    for (bounds[0] = 0; bounds[0] < text.size;) {
        size_t count = stki_split(splitter->rule, text, bounds[0], bounds + 1);
        if (next.index == steps->splitter_count) {
            STKI_TRY(encode_pieces(self, text, bounds, count));
        } else {
            for (size_t at = 0; at < count; at++) {
                STKI_TRY(
                    split(&next, (stki_span){text.data + bounds[at], bounds[at + 1] - bounds[at]}));
            }
        }
        bounds[0] = bounds[count];
    }
    return STK_OK;
}

/* ---- Texts ---- */

typedef stk_status part_encoder(stki_encoder *self, stki_span text);

/* Gives the ids of the added tokens in `text`, and leaves what lies between to `encode_part`. */
static stk_status cut_out(stki_encoder *self, const stki_added *added, stki_span text,
                          part_encoder *encode_part)
{
    for (size_t at = 0; at < text.size;) {
        stki_added_match match = stki_added_find(added, text, at, self->has_plain_specials);
        if (match.start > at) {
            STKI_TRY(encode_part(self, (stki_span){text.data + at, match.start - at}));
        }
        if (match.id >= 0) {
            if (!STKI_RESERVE(self->ids, self->capacity, self->count + 1)) {
                return stki_fail_memory(self->failure);
            }
            self->ids[self->count++] = match.id;
        }
        at = match.end;
    }
    return STK_OK;
}

static stk_status encode_plain(stki_encoder *self, stki_span text)
{
    if (self->tokenizer->steps.adds_prefix_space && text.data[0] != ' ') {
        if (!STKI_RESERVE(self->prefixed, self->prefixed_capacity, text.size + 1)) {
            return stki_fail_memory(self->failure);
        }
        self->prefixed[0] = ' ';
        memcpy(self->prefixed + 1, text.data, text.size);
        text = (stki_span){self->prefixed, text.size + 1};
    }
    return split(&(splitting){self, 0}, text);
}

static stk_status normalize_and_encode(stki_encoder *self, stki_span text)
{
    if (self->tokenizer->steps.is_nfc && !stki_nfc_apply(&self->nfc, &text)) {
        return stki_fail_memory(self->failure);
    }
    return cut_out(self, &self->tokenizer->added[1], text, encode_plain);
}

stk_status stki_encode(stki_encoder *encoder, stki_span text, stki_failure *failure)
{
    if (text.size > LONGEST_TEXT) {
        return stki_fail(failure, STK_E_DATA, "the text has %zu bytes, and the limit is %d MiB",
                         text.size, LONGEST_TEXT >> 20);
    }
    size_t valid = stki_utf8_valid_size(text);
    if (valid < text.size) {
        return stki_fail(failure, STK_E_DATA, "the text is not UTF-8 at byte %zu", valid);
    }
    encoder->cache = encoder->cache ? encoder->cache : calloc(CACHE_SLOTS, sizeof *encoder->cache);
    if (!encoder->cache) {
        return stki_fail_memory(failure);
    }
    encoder->count = 0;
    encoder->failure = failure;
    return cut_out(encoder, &encoder->tokenizer->added[0], text, normalize_and_encode);
}

void stki_encoder_trim(stki_encoder *encoder, size_t bytes)
{
    size_t numbers = encoder->capacity + encoder->nfc.code_capacity;
    if (numbers * sizeof(int32_t) + encoder->nfc.byte_capacity + encoder->prefixed_capacity >
        bytes) {
        free(encoder->ids);
        free(encoder->prefixed);
        stki_nfc_free(&encoder->nfc);
        *encoder = (stki_encoder){encoder->tokenizer, encoder->has_plain_specials,
                                  .cache = encoder->cache};
    }
}

void stki_encoder_free(stki_encoder *encoder)
{
    stki_encoder_trim(encoder, 0);
    free(encoder->cache);
}
