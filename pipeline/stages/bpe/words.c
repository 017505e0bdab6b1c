#include "pipeline/stages/bpe/words.h"

#include "lib/base/pages.h"

#define LOW_BYTES(count) ((UINT64_C(1) << 8 * (count)) - 1)

const stki_word stki_word_masks[STKI_WORD_READ + 1] = {
    {.head = 0},
    {.head = LOW_BYTES(1)},
    {.head = LOW_BYTES(2)},
    {.head = LOW_BYTES(3)},
    {.head = LOW_BYTES(4)},
    {.head = LOW_BYTES(5)},
    {.head = LOW_BYTES(6)},
    {.head = LOW_BYTES(7)},
    {.head = UINT64_MAX},
    {.head = UINT64_MAX, .tail = LOW_BYTES(1)},
    {.head = UINT64_MAX, .tail = LOW_BYTES(2)},
    {.head = UINT64_MAX, .tail = LOW_BYTES(3)},
    {.head = 0},
};

bool stki_words_init(stki_words *words, size_t count)
{
    words->slot_bits = 1;
    while (((size_t)1 << words->slot_bits) < 2 * count) {
        words->slot_bits++;
    }
    size_t bytes = sizeof *words->slots << words->slot_bits;
    words->slots = stki_pages_allocate(bytes, sizeof *words->slots);
    return words->slots && memset(words->slots, 0, bytes);
}

stki_word stki_word_key_of(stki_span word)
{
    char padded[STKI_WORD_READ] = "";
    memcpy(padded, word.data, word.size < sizeof padded ? word.size : sizeof padded);
    return stki_word_key(padded, word.size);
}

void stki_words_add(stki_words *words, stki_span word, int32_t id)
{
    if (word.size > 0 && word.size <= STKI_LONGEST_WORD) {
        stki_word key = stki_word_key_of(word);
        key.id = id;
        *stki_words_slot(words, key, stki_words_home(words, key)) = key;
    }
}
