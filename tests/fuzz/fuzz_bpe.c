/* The input as a tokenizer.json, and after a NUL, a text for that tokenizer. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/stages/bpe/encoder.h"
#include "tests/fuzz/fuzz.h"

/* Every id must be a token's, and the same when it comes from the cache. */
static void encode(const stk_tokenizer *tokenizer, stki_span text, bool has_plain_specials)
{
    stki_encoder encoder = {.tokenizer = tokenizer, .has_plain_specials = has_plain_specials};
    stki_failure failure;
    uint64_t hashes[2] = {0};
    for (int pass = 0; pass < 2 && stki_encode(&encoder, text, &failure) == STK_OK; pass++) {
        for (size_t at = 0; at < encoder.count; at++) {
            if (!stk_tokenizer_bytes(tokenizer, encoder.ids[at], NULL)) {
                abort();
            }
            hashes[pass] = hashes[pass] * 1000003 + (uint64_t)encoder.ids[at] + 1;
        }
    }
    if (hashes[0] != hashes[1]) {
        abort();
    }
    stki_encoder_free(&encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t file_size = strnlen((const char *)data, size);
    stk_tokenizer *tokenizer;
    if (stk_tokenizer_load(fuzz_file(data, file_size), &tokenizer, NULL) == STK_OK &&
        file_size < size) {
        stki_span text = {(const char *)data + file_size + 1, size - file_size - 1};
        encode(tokenizer, text, true);
        text.size = stki_utf8_valid_size(text);
        encode(tokenizer, text, false);
    }
    stk_tokenizer_release(tokenizer);
    return 0;
}
