/* The short pieces that come out as one token. Most of any text is found here without merging. */
#ifndef STOKER_PIPELINE_STAGES_BPE_WORDS_H
#define STOKER_PIPELINE_STAGES_BPE_WORDS_H

#include "lib/base/bytes.h"
#include "lib/text/utf8.h"

enum {
    STKI_LONGEST_WORD = 11,
    /* Making a key reads so many bytes, whatever the word's size. */
    STKI_WORD_READ = 12
};

typedef struct stki_word {
    /* The first eight bytes; then three more, and the size, which is 0 in a free slot. */
    uint64_t head;
    uint32_t tail;
    int32_t id;
} stki_word;

/* Open addressing. Free `slots` when done. */
typedef struct stki_words {
    stki_word *slots;
    int slot_bits;
} stki_words;

/* Makes room for `count` words. False with no memory. */
bool stki_words_init(stki_words *words, size_t count);

/* Passes over a word that is empty or too long. The earlier a word comes, the quicker it is found.
 */
void stki_words_add(stki_words *words, stki_span word, int32_t id);

/* For each size, the bits of a key that hold bytes. */
extern const stki_word stki_word_masks[STKI_WORD_READ + 1];

/* A word that is too long gets a key that no slot has. */
static inline stki_word stki_word_key(const char *bytes, size_t size)
{
    size = size < STKI_WORD_READ ? size : STKI_WORD_READ;
    return (stki_word){
        .head = stki_load_le64(bytes) & stki_word_masks[size].head,
        .tail = (stki_load_le32(bytes + sizeof(uint64_t)) & stki_word_masks[size].tail) |
                (uint32_t)size << 24,
    };
}

/* The same, but it reads no byte past the word. */
stki_word stki_word_key_of(stki_span word);

static inline size_t stki_words_home(const stki_words *words, stki_word key)
{
    uint64_t mixed = key.head ^ key.tail * UINT64_C(0xC2B2AE3D27D4EB4F);
    return mixed * UINT64_C(0x9E3779B97F4A7C15) >> (64 - words->slot_bits);
}

/* The slot with `key`, or else the free one where it belongs. */
static inline stki_word *stki_words_slot(const stki_words *words, stki_word key, size_t home)
{
    stki_word *slot = &words->slots[home];
    while (((slot->head ^ key.head) | (slot->tail ^ key.tail)) && slot->tail) {
        home = (home + 1) & (((size_t)1 << words->slot_bits) - 1);
        slot = &words->slots[home];
    }
    return slot;
}

#endif
