/* Turns texts into ids. It holds what one thread needs for that, none of which changes an id. */
#ifndef STOKER_PIPELINE_STAGES_BPE_ENCODER_H
#define STOKER_PIPELINE_STAGES_BPE_ENCODER_H

#include "pipeline/stages/bpe/nfc.h"
#include "pipeline/stages/bpe/tokenizer.h"

/* Set the first two members, and leave the others zero. */
typedef struct stki_encoder {
    const stk_tokenizer *tokenizer;
    bool has_plain_specials;

    /* Those of the latest text. */
    int32_t *ids;
    size_t count;

    size_t capacity;
    stki_nfc nfc;
    char *prefixed;
    size_t prefixed_capacity;
    struct stki_merged_piece *cache;
    stki_failure *failure;
} stki_encoder;

/* A text that is not UTF-8, or is too long, is STK_E_DATA. */
stk_status stki_encode(stki_encoder *encoder, stki_span text, stki_failure *failure);

/* Frees the buffers, `ids` among them, if a long text has made them larger than `bytes`. */
void stki_encoder_trim(stki_encoder *encoder, size_t bytes);

void stki_encoder_free(stki_encoder *encoder);

#endif
