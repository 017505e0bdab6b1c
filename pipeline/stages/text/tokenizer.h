/* Cuts text into words and punctuation. Saved vocabularies depend on these rules, which
 * docs/text.md specifies, so they may never change. */
#ifndef STOKER_PIPELINE_STAGES_TEXT_TOKENIZER_H
#define STOKER_PIPELINE_STAGES_TEXT_TOKENIZER_H

#include "lib/text/utf8.h"

enum {
    /* A longer word is given as an empty token, which no vocabulary holds. */
    STKI_LONGEST_TOKEN = 255,
    /* Normalising can turn one character into several, such as U+00BD into "1", a slash and "2". */
    STKI_MOST_TOKENS_PER_BYTE = 2
};

/* The token lasts until it returns. False stops the tokeniser. */
typedef bool (*stki_token_fn)(void *user, stki_span token);

/* `text` is valid UTF-8. It allocates nothing, and takes linear time. */
void stki_tokenize(stki_span text, stki_token_fn take, void *user);

#endif
