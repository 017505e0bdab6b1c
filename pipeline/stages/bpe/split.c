#include "pipeline/stages/bpe/split.h"

#include "lib/base/bytes.h"
#include "pipeline/stages/bpe/unicode.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

#define LLAMA_PATTERN(digits)                                                                      \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                           \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

const char *const stki_split_patterns[STKI_SPLIT_PATTERN_COUNT] = {
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+",
    LLAMA_PATTERN("\\p{N}{1,3}"),
    LLAMA_PATTERN("\\p{N}"),
};

enum {
    WINDOW = 64,
    CASE_BIT = 'a' - 'A',
    /* It folds to 's'. */
    LONG_S = 0x17F
};

static const uint8_t ascii_classes[STKI_ASCII_END] = {
    ['\t' ... '\r'] = STKI_CHAR_SPACE, [' '] = STKI_CHAR_SPACE,
    ['0' ... '9'] = STKI_CHAR_NUMBER,  ['A' ... 'Z'] = STKI_CHAR_LETTER,
    ['a' ... 'z'] = STKI_CHAR_LETTER,
};

typedef struct character {
    stki_char_class class;
    size_t end;
} character;

static character wide_character_at(stki_span text, size_t at)
{
    stki_char_class class = stki_char_class_of(stki_char_next(text, &at));
    return (character){class, at};
}

INLINE character character_at(stki_span text, size_t at)
{
    uint8_t byte = (uint8_t)text.data[at];
    return byte < STKI_ASCII_END ? (character){ascii_classes[byte], at + 1}
                                 : wide_character_at(text, at);
}

INLINE size_t run_end(stki_span text, size_t at, stki_char_class class)
{
    while (at < text.size) {
        character next = character_at(text, at);
        if (next.class != class) {
            break;
        }
        at = next.end;
    }
    return at;
}

/* Passes over ASCII letters eight at a time, so that a word's length costs no wrong branch. */
INLINE size_t ascii_letters_end(stki_span text, size_t at)
{
    for (; at + sizeof(uint64_t) <= text.size; at += sizeof(uint64_t)) {
        uint64_t bytes = stki_load_le64(text.data + at);
        uint64_t lower = (bytes | EACH_BYTE(CASE_BIT)) & EACH_BYTE(0x7F);
        uint64_t from_a = lower + EACH_BYTE(0x80 - 'a');
        uint64_t past_z = lower + EACH_BYTE(0x7F - 'z');
        uint64_t others = (~from_a | past_z | bytes) & EACH_BYTE(0x80);
        if (others) {
            return at + (size_t)__builtin_ctzll(others) / 8;
        }
    }
    return at;
}

/* The end of 's, 't, 're, 've, 'm, 'll or 'd after an apostrophe that ends at `at`; else 0. */
static size_t contraction_end(stki_span text, size_t at, bool ignores_case)
{
    int32_t first = at < text.size ? stki_char_next(text, &at) : 0;
    int32_t second = at < text.size ? text.data[at] : 0;
    if (ignores_case) {
        first = first == LONG_S ? 's' : stki_ascii_lower(first);
        second = stki_ascii_lower(second);
    }
    if (first == 's' || first == 't' || first == 'm' || first == 'd') {
        return at;
    }
    bool is_pair = first == 'l' ? second == 'l' : (first == 'r' || first == 'v') && second == 'e';
    return is_pair ? at + 1 : 0;
}

/* \s+(?!\S)|\s+ in a run of spaces: the last of several is left to what follows. */
static size_t spaces_end(stki_span text, size_t start, size_t end)
{
    size_t last = stki_char_start(text, end);
    return end < text.size && last > start ? last : end;
}

static bool is_line_end(char byte)
{
    return byte == '\r' || byte == '\n';
}

INLINE size_t gpt2_end(stki_span text, size_t start)
{
    size_t end = text.data[start] == '\'' ? contraction_end(text, start + 1, false) : 0;
    if (end) {
        return end;
    }
    character first =
        character_at(text, start + (text.data[start] == ' ' && start + 1 < text.size));
    end = run_end(text, first.end, first.class);
    return first.class == STKI_CHAR_SPACE ? spaces_end(text, start, end) : end;
}

/* \s*[\r\n]+ comes before the other rules for spaces. */
static size_t llama_spaces_end(stki_span text, size_t start)
{
    size_t end = run_end(text, start, STKI_CHAR_SPACE);
    for (size_t at = end; at > start; at--) {
        if (is_line_end(text.data[at - 1])) {
            return at;
        }
    }
    return spaces_end(text, start, end);
}

static size_t digits_end(stki_span text, size_t at, int most)
{
    for (; most > 0 && at < text.size; most--) {
        character next = character_at(text, at);
        if (next.class != STKI_CHAR_NUMBER) {
            break;
        }
        at = next.end;
    }
    return at;
}

INLINE size_t llama_end(stki_span text, size_t start, int most_digits)
{
    size_t end = text.data[start] == '\'' ? contraction_end(text, start + 1, true) : 0;
    if (end) {
        return end;
    }
    character first = character_at(text, start);
    if (first.class == STKI_CHAR_NUMBER || first.end == text.size) {
        return digits_end(text, first.end, most_digits - 1);
    }
    character second = character_at(text, first.end);
    if (first.class == STKI_CHAR_LETTER ||
        (second.class == STKI_CHAR_LETTER && !is_line_end(text.data[start]))) {
        return run_end(text, first.end, STKI_CHAR_LETTER);
    }
    if (first.class == STKI_CHAR_SPACE &&
        (text.data[start] != ' ' || second.class != STKI_CHAR_OTHER)) {
        return llama_spaces_end(text, start);
    }
    end = run_end(text, first.end, STKI_CHAR_OTHER);
    while (end < text.size && is_line_end(text.data[end])) {
        end++;
    }
    return end;
}

INLINE size_t pattern_end(stki_split_rule rule, stki_span text, size_t start)
{
    /* Most pieces are ASCII letters after one space or none, on which all the patterns agree. */
    size_t letters = start + (text.data[start] == ' ');
    size_t end = ascii_letters_end(text, letters);
    if (end > letters) {
        return run_end(text, end, STKI_CHAR_LETTER);
    }
    return rule == STKI_SPLIT_GPT2 ? gpt2_end(text, start)
                                   : llama_end(text, start, rule == STKI_SPLIT_LLAMA3 ? 3 : 1);
}

INLINE bool next_is_numeral(stki_span text, size_t *at)
{
    int32_t code = stki_char_next(text, at);
    return code < STKI_ASCII_END ? stki_is_digit(code) : stki_char_is_numeral(code);
}

/* Passes over ASCII other than digits, eight bytes at a time. */
static size_t skip_plain_ascii(stki_span text, size_t at)
{
    for (; at + sizeof(uint64_t) <= text.size; at += sizeof(uint64_t)) {
        uint64_t bytes = stki_load_le64(text.data + at);
        uint64_t digits = (bytes + EACH_BYTE(0x80 - '0')) & ~(bytes + EACH_BYTE(0x7F - '9'));
        uint64_t stops = (digits | bytes) & EACH_BYTE(0x80);
        if (stops) {
            return at + (size_t)__builtin_ctzll(stops) / 8;
        }
    }
    return at;
}

static size_t numerals_end(stki_split_rule rule, stki_span text, size_t at)
{
    bool is_number = next_is_numeral(text, &at);
    if (is_number && rule == STKI_SPLIT_EACH_DIGIT) {
        return at;
    }
    for (;;) {
        size_t end = is_number ? at : skip_plain_ascii(text, at);
        at = end;
        if (end == text.size || next_is_numeral(text, &at) != is_number) {
            return end;
        }
    }
}

/* ---- Plain prose, 64 bytes at a time. Bit i of a mask stands for byte i. ---- */

typedef uint8_t lanes __attribute__((vector_size(16)));

INLINE uint64_t bits_of(lanes flags)
{
    /* Each byte keeps a bit of its own, and the product sums the bytes in its highest. */
    const uint64_t gather = UINT64_C(0x8040201008040201);
    uint64_t low = stki_load_le64(&flags) & gather;
    uint64_t high = stki_load_le64((const char *)&flags + sizeof low) & gather;
    return low * EACH_BYTE(1) >> 56 | high * EACH_BYTE(1) >> 56 << 8;
}

/* Where pieces start in a window that starts with one. That is right only for letters, plain spaces
 * and punctuation, so `*plain` says how many such bytes there are, and no more bits are given. */
INLINE uint64_t starts_in_window(stki_split_rule rule, const char *window, size_t *plain)
{
    uint64_t letters = 0;
    uint64_t spaces = 0;
    uint64_t hard = 0;
    for (size_t at = 0; at < WINDOW; at += sizeof(lanes)) {
        lanes bytes;
        memcpy(&bytes, window + at, sizeof bytes);
        letters |= bits_of((lanes)((bytes | CASE_BIT) - 'a' < 26)) << at;
        spaces |= bits_of((lanes)(bytes == ' ')) << at;
        hard |= bits_of((lanes)((bytes - ' ' > '~' - ' ') | (bytes - '0' < 10) | (bytes == '\'')))
                << at;
    }
    uint64_t marks = ~(letters | spaces);
    uint64_t first_marks = marks & ~((marks | spaces) << 1);
    /* Except for GPT-2, a lone mark joins the letters after it. */
    uint64_t joiners = letters | spaces | (rule == STKI_SPLIT_GPT2 ? 0 : first_marks);
    uint64_t starts =
        first_marks | (letters & ~(joiners << 1)) | (spaces & ~(spaces << 1 & spaces >> 1));
    *plain = hard ? (size_t)__builtin_ctzll(hard) : WINDOW;
    /* Whether a space starts a piece depends on the byte after it. */
    uint64_t known = ((hard - 1) & ~hard) >> 1;
    return starts & known & ~UINT64_C(1);
}

static size_t split_by_pattern(stki_split_rule rule, stki_span text, size_t start, size_t *ends)
{
    size_t count = 0;
    /* Before this place, pieces are found one by one. */
    size_t next_window = start;
    while (count + WINDOW <= STKI_SPLIT_ROOM && start < text.size) {
        if (start < next_window || text.size - start < WINDOW) {
            start = ends[count++] = pattern_end(rule, text, start);
            continue;
        }
        size_t plain;
        uint64_t starts = starts_in_window(rule, text.data + start, &plain);
        /* In other scripts, windows would only be a waste. */
        next_window = !starts ? start + WINDOW : plain < WINDOW ? start + plain + 1 : start;
        for (; starts; starts &= starts - 1) {
            ends[count++] = start + (size_t)__builtin_ctzll(starts);
        }
        start = count > 0 ? ends[count - 1] : start;
    }
    return count;
}

size_t stki_split(stki_split_rule rule, stki_span text, size_t start, size_t *ends)
{
    if (rule < STKI_SPLIT_PATTERN_COUNT) {
        return split_by_pattern(rule, text, start, ends);
    }
    size_t count = 0;
    while (count < STKI_SPLIT_ROOM && start < text.size) {
        start = ends[count++] = numerals_end(rule, text, start);
    }
    return count;
}
