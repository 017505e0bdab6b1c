#include "pipeline/stages/text/tokenizer.h"

#include <string.h>
#include <utf8proc.h>

#include "lib/base/arith.h"

#define FOLDING                                                                                    \
    (UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE)

enum {
    LONGEST_CHARACTER = 4,
    /* Ordering accents takes quadratic time, so text is normalised in pieces. A piece ends at the
     * first harmless place past the usual size, or else at the longest. */
    USUAL_PIECE = 64,
    LONGEST_PIECE = 256,
    /* U+FDFA, of three bytes, becomes 18 characters. */
    MOST_CODES_PER_BYTE = 6,
    ZERO_WIDTH_SPACE = 0x200b
};

typedef enum role {
    SEPARATES,
    JOINS,
    STANDS_ALONE
} role;

typedef struct code_range {
    int32_t first;
    int32_t last;
} code_range;

/* Chinese and Japanese leave no spaces between words. */
static const code_range ideographs[] = {
    {0x3400, 0x4dbf}, {0x4e00, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x3ffff}};

/* Letters that can merge with the one before: Hangul vowels and finals, and Japanese voicing. */
static const code_range merging_letters[] = {{0x1160, 0x11ff}, {0x3131, 0x318e}, {0xff9e, 0xffdc}};

typedef struct tokenizer {
    stki_token_fn take;
    void *user;
    bool stopped;
    /* It belongs to the word only if more of the word follows. */
    bool after_apostrophe;
    /* Goes on counting when the word no longer fits. */
    size_t size;
    char word[STKI_LONGEST_TOKEN];
} tokenizer;

static bool is_within(int32_t code, const code_range *ranges, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (code >= ranges[at].first && code <= ranges[at].last) {
            return true;
        }
    }
    return false;
}

static bool is_ascii_word(int32_t code)
{
    return (uint32_t)((code | ('a' - 'A')) - 'a') <= 'z' - 'a' || stki_is_digit(code);
}

static role role_of(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO) {
        return is_within(code, ideographs, STKI_COUNT(ideographs)) ? STANDS_ALONE : JOINS;
    }
    bool is_space = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CF;
    return is_space ? SEPARATES : STANDS_ALONE;
}

/* Undoes a word processor's quotes and dashes. */
static int32_t straighten(int32_t code)
{
    static const code_range dashes = {0x2010, 0x2015};
    static const code_range single_quotes = {0x2018, 0x201b};
    static const code_range double_quotes = {0x201c, 0x201f};
    if (is_within(code, &dashes, 1)) {
        return '-';
    }
    if (is_within(code, &single_quotes, 1)) {
        return '\'';
    }
    return is_within(code, &double_quotes, 1) ? '"' : code;
}

static void emit(tokenizer *self, const char *data, size_t size)
{
    self->stopped = self->stopped || !self->take(self->user, (stki_span){data, size});
}

static void end_word(tokenizer *self)
{
    if (self->size > 0) {
        emit(self, self->word, self->size <= STKI_LONGEST_TOKEN ? self->size : 0);
        self->size = 0;
    }
    if (self->after_apostrophe) {
        emit(self, "'", 1);
        self->after_apostrophe = false;
    }
}

static void append(tokenizer *self, char byte)
{
    if (self->size < STKI_LONGEST_TOKEN) {
        self->word[self->size] = byte;
    }
    self->size++;
}

static void continue_word(tokenizer *self)
{
    if (self->after_apostrophe) {
        append(self, '\'');
        self->after_apostrophe = false;
    }
}

static void feed_ascii(tokenizer *self, char byte)
{
    if (is_ascii_word(byte)) {
        continue_word(self);
        append(self, (char)stki_ascii_lower(byte));
    } else if (byte == '\'' && self->size > 0 && !self->after_apostrophe) {
        self->after_apostrophe = true;
    } else {
        end_word(self);
        if (byte > ' ' && byte <= '~') {
            emit(self, &byte, 1);
        }
    }
}

static void feed(tokenizer *self, int32_t code)
{
    if (code < STKI_ASCII_END) {
        feed_ascii(self, (char)code);
        return;
    }
    char bytes[LONGEST_CHARACTER];
    size_t size = (size_t)utf8proc_encode_char(code, (uint8_t *)bytes);
    role kind = role_of(code);
    if (kind == JOINS) {
        continue_word(self);
        for (size_t at = 0; at < size; at++) {
            append(self, bytes[at]);
        }
        return;
    }
    end_word(self);
    if (kind == STANDS_ALONE) {
        emit(self, bytes, size);
    }
}

static bool may_merge_backwards(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) ||
           is_within(code, merging_letters, STKI_COUNT(merging_letters));
}

/* Normalises the first character and the non-ASCII ones after it. Returns the bytes that it took.
 */
static size_t feed_piece(tokenizer *self, stki_span text)
{
    int32_t code;
    size_t size = stki_utf8_decode(text, &code);
    if (code == ZERO_WIDTH_SPACE) {
        /* Folding would remove it, and so join the words that it parts. */
        end_word(self);
        return size;
    }
    while (size < text.size && size + LONGEST_CHARACTER <= LONGEST_PIECE) {
        size_t next = stki_utf8_decode(stki_span_after(text, size), &code);
        if (code < STKI_ASCII_END || code == ZERO_WIDTH_SPACE ||
            (size >= USUAL_PIECE && !may_merge_backwards(code))) {
            break;
        }
        size += next;
    }
    int32_t codes[LONGEST_PIECE * MOST_CODES_PER_BYTE];
    utf8proc_ssize_t count = utf8proc_decompose((const uint8_t *)text.data, (utf8proc_ssize_t)size,
                                                codes, STKI_COUNT(codes), FOLDING);
    if (count > 0 && (size_t)count <= STKI_COUNT(codes)) {
        count = utf8proc_normalize_utf32(codes, count, FOLDING);
        for (utf8proc_ssize_t at = 0; at < count; at++) {
            feed(self, straighten(codes[at]));
        }
    }
    return size;
}

/* The size of the HTML line break that `text` starts with, or 0. */
static size_t line_break_size(stki_span text)
{
    static const char *const spellings[] = {"<br />", "<br/>", "<br>"};
    for (size_t at = 0; at < STKI_COUNT(spellings); at++) {
        if (stki_span_starts_with(text, spellings[at])) {
            return strlen(spellings[at]);
        }
    }
    return 0;
}

void stki_tokenize(stki_span text, stki_token_fn take, void *user)
{
    tokenizer self = {.take = take, .user = user};
    while (text.size > 0 && !self.stopped) {
        size_t size = *text.data == '<' ? line_break_size(text) : 0;
        if (size > 0) {
            end_word(&self);
        } else if ((uint8_t)(text.data[0] | text.data[text.size > 1]) < STKI_ASCII_END) {
            /* Only a character before a non-ASCII one can take an accent. */
            feed_ascii(&self, *text.data);
            size = 1;
        } else {
            size = feed_piece(&self, text);
        }
        text = stki_span_after(text, size);
    }
    end_word(&self);
}
