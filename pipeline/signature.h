/* Fixed bytes near the start of a file that tell its kind. */
#ifndef STOKER_PIPELINE_SIGNATURE_H
#define STOKER_PIPELINE_SIGNATURE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct stki_signature {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *meaning;
} stki_signature;

#define STKI_SIGNATURE(offset, literal, meaning)                                                   \
    {                                                                                              \
        (offset), (literal), sizeof(literal) - 1, (meaning)                                        \
    }

/* The meaning of the first of `signatures` that `bytes` has, or NULL. */
static inline const char *stki_signature_find(const stki_signature *signatures, size_t count,
                                              const uint8_t *bytes, size_t size)
{
    for (const stki_signature *signature = signatures; signature < signatures + count;
         signature++) {
        if (size >= signature->offset + signature->size &&
            memcmp(bytes + signature->offset, signature->bytes, signature->size) == 0) {
            return signature->meaning;
        }
    }
    return NULL;
}

#endif
