/* Fixed bytes near the start of a file that tell its kind. */
#ifndef STOKER_PIPELINE_SIGNATURE_H
#define STOKER_PIPELINE_SIGNATURE_H

#include <stddef.h>
#include <stdint.h>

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
const char *stki_signature_find(const stki_signature *signatures, size_t count,
                                const uint8_t *bytes, size_t size);

/* For bytes that might be anything: the image format that they surely have, or NULL. BMP's two
 * letters are too few for that. */
const char *stki_sure_image_format(const uint8_t *bytes, size_t size);

/* For bytes that should be an image: their likely format, even if it is no image's, or NULL. */
const char *stki_likely_format(const uint8_t *bytes, size_t size);

#endif
