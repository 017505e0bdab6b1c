/* Unicode's normal form C, in less than quadratic time for any text. */
#ifndef STOKER_PIPELINE_STAGES_BPE_NFC_H
#define STOKER_PIPELINE_STAGES_BPE_NFC_H

#include "lib/text/utf8.h"

/* Buffers, which start as zeros. */
typedef struct stki_nfc {
    char *bytes;
    size_t byte_count;
    size_t byte_capacity;
    int32_t *codes;
    size_t code_capacity;
} stki_nfc;

/* Replaces `*text`, which is valid UTF-8, by a span that lasts until the next call. False with no
 * memory. */
bool stki_nfc_apply(stki_nfc *nfc, stki_span *text);

/* Leaves it as new. */
void stki_nfc_free(stki_nfc *nfc);

#endif
