/* Vocabularies from the inside. */
#ifndef STOKER_PIPELINE_STAGES_TEXT_VOCAB_H
#define STOKER_PIPELINE_STAGES_TEXT_VOCAB_H

#include <stdatomic.h>

#include <stoker/text.h>

#include "lib/text/string_table.h"

enum {
    STKI_RESERVED_TOKENS = 2
};

struct stk_vocab {
    /* The user's, and one for each stage. */
    atomic_size_t references;
    stki_string_table tokens;
};

/* With the reserved entries in it. On failure, `*vocab` must still be freed. */
stk_status stki_vocab_new(stk_vocab **vocab, stki_failure *failure);

/* Ends a public function that makes a vocabulary: gives it to the caller, or frees it. */
stk_status stki_vocab_hand_over(stk_status status, stk_vocab *made, stk_vocab **vocab,
                                const stki_failure *failure, stk_error **error);

/* Another reference, for stk_vocab_free(). */
stk_vocab *stki_vocab_share(const stk_vocab *vocab);

static inline int32_t stki_vocab_id(const stk_vocab *vocab, stki_span token)
{
    int32_t id = stki_string_table_find(&vocab->tokens, token);
    return id >= 0 ? id : STK_TOKEN_UNKNOWN;
}

/* Fails unless `dataset` has a field called `name` that can hold text. */
stk_status stki_need_text_field(const stk_dataset *dataset, const char *name,
                                stki_failure *failure);

#endif
