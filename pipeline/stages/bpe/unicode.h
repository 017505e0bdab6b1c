/* Characters as the patterns of `tokenizers` see them, which is by Unicode 16. */
#ifndef STOKER_PIPELINE_STAGES_BPE_UNICODE_H
#define STOKER_PIPELINE_STAGES_BPE_UNICODE_H

#include <utf8proc.h>

#include "lib/text/utf8.h"

typedef enum stki_char_class {
    STKI_CHAR_OTHER,
    STKI_CHAR_LETTER, /* \p{L} */
    STKI_CHAR_NUMBER, /* \p{N} */
    STKI_CHAR_SPACE   /* \s */
} stki_char_class;

utf8proc_category_t stki_char_category(int32_t code);
stki_char_class stki_char_class_of(int32_t code);

/* For the pre-tokenizer Digits, which knows later numerals than the patterns do. */
bool stki_char_is_numeral(int32_t code);

/* \w, for added tokens that must be a word of their own. */
bool stki_char_is_word(int32_t code);

/* The character that starts at `*at` of valid UTF-8, which it steps over. */
static inline int32_t stki_char_next(stki_span text, size_t *at)
{
    int32_t code = (uint8_t)text.data[*at];
    *at += code < STKI_ASCII_END ? 1 : stki_utf8_decode(stki_span_after(text, *at), &code);
    return code;
}

/* Where the character starts that ends at `end`. */
static inline size_t stki_char_start(stki_span text, size_t end)
{
    do {
        end--;
    } while (((uint8_t)text.data[end] & 0xC0) == 0x80);
    return end;
}

#endif
