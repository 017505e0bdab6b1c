/* Two stages of a user's, so that callbacks meet the rest too.
 *
 * `stamp` writes a draw to the i32 field `to`, which shows the source, record and pass of any
 * sample. With `bad_one_in`, some draws make the sample bad. `thin` is a filter by the index. */
#ifndef STOKER_TESTS_COMBINATIONS_OWN_STAGES_H
#define STOKER_TESTS_COMBINATIONS_OWN_STAGES_H

#include "lib/base/random.h"
#include "tests/support/support.h"

static inline int32_t stamp_of(uint64_t draw)
{
    return (int32_t)(draw % 270);
}

static inline bool is_bad_draw(uint64_t draw, int64_t one_in)
{
    return one_in > 0 && (draw >> 32) % (uint64_t)one_in == 0;
}

static inline bool is_thinned(int64_t record, int64_t one_in)
{
    return stki_mix((uint64_t)record + 1) % (uint64_t)one_in == 0;
}

stk_registry *register_own_stages(void);

#endif
