/* For the tokenizer.json that a test makes. */
#ifndef STOKER_TESTS_SUPPORT_BYTE_TOKENS_H
#define STOKER_TESTS_SUPPORT_BYTE_TOKENS_H

#include <stdbool.h>

#include <jansson.h>
#include <utf8proc.h>

/* Adds a token for each byte to the model's vocabulary. A byte's id is its value. */
static inline void add_byte_tokens(json_t *tokenizer)
{
    json_t *vocab = json_object_get(json_object_get(tokenizer, "model"), "vocab");
    for (int32_t byte = 0, moved = 256; byte < 256; byte++) {
        bool is_moved = byte <= ' ' || (byte >= 127 && byte <= 160) || byte == 173;
        char name[5] = "";
        utf8proc_encode_char(is_moved ? moved++ : byte, (uint8_t *)name);
        json_object_set_new(vocab, name, json_integer(byte));
    }
}

#endif
