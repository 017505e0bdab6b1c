#include "kernels/image/x86/x86.h"

#define LANES 8
#define INLINE STKI_AVX2_INLINE
#include "kernels/image/resize_wide_lanes.h"

STKI_AVX2 void stki_resize_wide_vertical_avx2(void *target, const void *source, size_t count,
                                              const stki_filter *filter, size_t y, stk_dtype type)
{
    resize_vertical(target, source, count, filter, y, type);
}

STKI_AVX2 void stki_resize_wide_horizontal_avx2(const stki_rows *rows, const stki_filter *filter,
                                                float *room, stk_dtype type)
{
    resize_horizontal(rows, filter, room, type);
}
