/* Token ids, from the width at which a file stores them to i32. */
#ifndef STOKER_KERNELS_TOKENS_WIDEN_H
#define STOKER_KERNELS_TOKENS_WIDEN_H

#include <stddef.h>
#include <stdint.h>

/* `source` has `count` unsigned numbers of `size` bytes, which need not be aligned. `next`, unless
 * it is NULL, gets those that lie one later, so there is one more then. Returns the largest of all:
 * if that is beyond INT32_MAX, the outputs are of no use. */
typedef uint64_t stki_widen_ids_fn(int32_t *target, int32_t *next, const uint8_t *source,
                                   size_t count, size_t size);

stki_widen_ids_fn stki_widen_ids_c;

/* The fastest that this CPU can run. */
stki_widen_ids_fn *stki_widen_ids_choose(void);

#endif
