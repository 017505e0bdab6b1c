#include "pipeline/stages/bpe/tokenizer.h"

#include <stdlib.h>

static void destroy(stk_tokenizer *tokenizer)
{
    stki_string_table_free(&tokenizer->names);
    stki_string_table_free(&tokenizer->bytes);
    free(tokenizer->ids);
    free(tokenizer->places);
    free(tokenizer->added[0].nodes);
    free(tokenizer->added[1].nodes);
    stki_steps_free(&tokenizer->steps);
    stki_merges_free(&tokenizer->merges);
    free(tokenizer->words.slots);
    free(tokenizer);
}

stk_status stki_tokenizer_load(const char *path, stk_tokenizer **tokenizer, stki_failure *failure)
{
    if (tokenizer) {
        *tokenizer = NULL;
    }
    if (!path || !tokenizer) {
        return stki_fail(failure, STK_E_INVALID, "the tokenizer's path or the result is NULL");
    }
    stk_tokenizer *made = calloc(1, sizeof *made);
    if (!made) {
        return stki_fail_memory(failure);
    }
    stk_status status = stki_tokenizer_read(made, path, failure);
    if (status != STK_OK) {
        destroy(made);
        return status;
    }
    atomic_init(&made->references, 1);
    *tokenizer = made;
    return STK_OK;
}

stk_status stk_tokenizer_load(const char *path, stk_tokenizer **tokenizer, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(stki_tokenizer_load(path, tokenizer, &failure), &failure, error);
}

stk_tokenizer *stk_tokenizer_ref(const stk_tokenizer *tokenizer)
{
    stk_tokenizer *shared = (stk_tokenizer *)tokenizer;
    if (shared) {
        atomic_fetch_add(&shared->references, 1);
    }
    return shared;
}

void stk_tokenizer_release(stk_tokenizer *tokenizer)
{
    if (tokenizer && atomic_fetch_sub(&tokenizer->references, 1) == 1) {
        destroy(tokenizer);
    }
}

int64_t stk_tokenizer_size(const stk_tokenizer *tokenizer)
{
    return tokenizer ? tokenizer->size : 0;
}

int32_t stk_tokenizer_find(const stk_tokenizer *tokenizer, const char *token_text)
{
    int32_t place = tokenizer && token_text
                        ? stki_string_table_find(&tokenizer->names, stki_span_of(token_text))
                        : -1;
    return place >= 0 ? tokenizer->ids[place] : -1;
}

int32_t stk_tokenizer_end_token(const stk_tokenizer *tokenizer)
{
    return tokenizer ? tokenizer->end_token : -1;
}

const char *stk_tokenizer_bytes(const stk_tokenizer *tokenizer, int32_t id, size_t *size)
{
    stki_span bytes = {0};
    if (tokenizer && id >= 0 && id < tokenizer->size && tokenizer->places[id] > 0) {
        bytes = stki_string_table_at(&tokenizer->bytes, tokenizer->places[id] - 1);
    }
    if (size) {
        *size = bytes.size;
    }
    return bytes.data;
}
