/* Token ids, from the width at which a file stores them to i32. */
#ifndef STOKER_KERNELS_TOKENS_WIDEN_H
#define STOKER_KERNELS_TOKENS_WIDEN_H

#include <stddef.h>
#include <stdint.h>

typedef struct stki_widening {
    int32_t *target;
    /* Unless it is NULL, it gets the numbers that lie one later, so the source has one more. */
    int32_t *next;
    /* `count` unsigned numbers of `size` bytes, which need not be aligned. */
    const uint8_t *source;
    size_t count;
    size_t size;
    /* The source of the call after this one, only to prefetch it; or NULL. */
    const uint8_t *following;
} stki_widening;

/* Returns the largest number. If that is beyond INT32_MAX, the outputs are of no use. */
typedef uint64_t stki_widen_ids_fn(const stki_widening *job);

stki_widen_ids_fn stki_widen_ids_c;

/* The fastest that this CPU can run. */
stki_widen_ids_fn *stki_widen_ids_choose(void);

#endif
