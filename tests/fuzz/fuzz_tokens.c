/* The input as a text for the tokeniser, and as a vocabulary file. */
#include <stdlib.h>

#include "pipeline/stages/text/tokenizer.h"
#include "tests/fuzz/fuzz.h"

/* A token must survive being a line of a vocabulary file. */
static bool check_token(void *user, stki_span token)
{
    ++*(size_t *)user;
    if (!stki_utf8_is_valid(token) || !stki_span_equals(stki_span_trim(token), token) ||
        stki_span_starts_with(token, "\xef\xbb\xbf")) {
        abort();
    }
    for (size_t at = 0; at < token.size; at++) {
        if ((uint8_t)token.data[at] <= ' ') {
            abort();
        }
    }
    return true;
}

static void load_vocabulary(const uint8_t *data, size_t size)
{
    stk_vocab *vocab;
    if (stk_vocab_load(fuzz_file(data, size), &vocab, NULL) == STK_OK) {
        for (int32_t id = 0; id < stk_vocab_size(vocab); id++) {
            if (stk_vocab_find(vocab, stk_vocab_token(vocab, id)) != id) {
                abort();
            }
        }
        stk_vocab_free(vocab);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stki_span text = {(const char *)data, size};
    text.size = stki_utf8_valid_size(text);
    size_t count = 0;
    stki_tokenize(text, check_token, &count);
    if (count > text.size * STKI_MOST_TOKENS_PER_BYTE) {
        abort();
    }
    load_vocabulary(data, size);
    return 0;
}
