#include "pipeline/stages/bpe/tokenizer.h"

#include <stdlib.h>

static void free_parts(stk_tokenizer *tokenizer)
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
}

stk_tokenizer *stk_tokenizer_load(const char *path)
{
    stk_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    if (!tokenizer) {
        return NULL;
    }
    stki_failure failure;
    stk_status status = path ? stki_tokenizer_read(tokenizer, path, &failure)
                             : stki_fail(&failure, STK_E_INVALID, "the tokenizer's path is NULL");
    if (status != STK_OK) {
        free_parts(tokenizer);
        *tokenizer = (stk_tokenizer){.end_token = -1};
        stki_error_hand_over(status, &failure, &tokenizer->error);
    }
    atomic_init(&tokenizer->references, 1);
    return tokenizer;
}

const stk_error *stk_tokenizer_error(const stk_tokenizer *tokenizer)
{
    return tokenizer ? tokenizer->error : &stki_error_no_memory;
}

stk_tokenizer *stk_tokenizer_retain(const stk_tokenizer *tokenizer)
{
    stk_tokenizer *shared = (stk_tokenizer *)tokenizer;
    if (shared) {
        atomic_fetch_add(&shared->references, 1);
    }
    return shared;
}

void stk_tokenizer_free(stk_tokenizer *tokenizer)
{
    if (tokenizer && atomic_fetch_sub(&tokenizer->references, 1) == 1) {
        free_parts(tokenizer);
        stk_error_free(tokenizer->error);
        free(tokenizer);
    }
}

int64_t stk_tokenizer_size(const stk_tokenizer *tokenizer)
{
    return tokenizer ? tokenizer->size : 0;
}

int32_t stk_tokenizer_id(const stk_tokenizer *tokenizer, const char *token_text)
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
