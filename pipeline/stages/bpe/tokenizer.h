/* Tokenizers from the inside. */
#ifndef STOKER_PIPELINE_STAGES_BPE_TOKENIZER_H
#define STOKER_PIPELINE_STAGES_BPE_TOKENIZER_H

#include <stdatomic.h>

#include <stoker/tokenizer.h>

#include "lib/text/string_table.h"
#include "pipeline/stages/bpe/added.h"
#include "pipeline/stages/bpe/merges.h"
#include "pipeline/stages/bpe/steps.h"
#include "pipeline/stages/bpe/words.h"

struct stk_tokenizer {
    atomic_size_t references;
    uint64_t fingerprint;

    /* Each token has one place in these three. A search of `bytes` finds no added token. */
    stki_string_table names;
    stki_string_table bytes;
    int32_t *ids;
    /* For each id below `size`, its place plus one; 0 if it is unused. */
    int32_t *places;
    int32_t size;
    int32_t end_token;

    /* Those that are sought in the text as it is, and those that are sought once it is normal. */
    stki_added added[2];
    stki_steps steps;
    stki_merges merges;
    /* A piece that is a token is that token, whatever merging would give. */
    bool ignores_merges;
    stki_words words;
};

/* stk_tokenizer_load(), for the library's own callers. */
stk_status stki_tokenizer_load(const char *path, stk_tokenizer **tokenizer, stki_failure *failure);

/* Fills in a zeroed tokenizer, which must be freed after a failure too. */
stk_status stki_tokenizer_read(stk_tokenizer *tokenizer, const char *path, stki_failure *failure);

#endif
