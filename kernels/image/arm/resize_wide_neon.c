#include "kernels/image/arm/arm.h"

#define LANES 4
#define INLINE static inline __attribute__((always_inline))
#include "kernels/image/resize_wide_lanes.h"

void stki_resize_wide_vertical_neon(void *target, const void *source, size_t count,
                                    const stki_filter *filter, size_t y, stk_dtype type)
{
    resize_vertical(target, source, count, filter, y, type);
}

void stki_resize_wide_horizontal_neon(const stki_rows *rows, const stki_filter *filter, float *room,
                                      stk_dtype type)
{
    resize_horizontal(rows, filter, room, type);
}
