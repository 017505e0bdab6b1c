#include "kernels/image/resize_wide.h"

STKI_WIDE_INLINE void down(void *target, const uint8_t *source, size_t count,
                           const stki_filter *filter, size_t y, stk_dtype type)
{
    const size_t size = stk_dtype_size(type);
    for (size_t at = 0; at < count; at++) {
        stki_wide_store(target, at, stki_wide_sum(source + at * size, count, filter, y, type),
                        type);
    }
}

void stki_resize_wide_vertical_c(void *target, const void *source, size_t count,
                                 const stki_filter *filter, size_t y, stk_dtype type)
{
    if (type == STK_U16) {
        down(target, source, count, filter, y, STK_U16);
    } else {
        down(target, source, count, filter, y, STK_F32);
    }
}

STKI_WIDE_INLINE void across(const stki_rows *rows, const stki_filter *filter, stk_dtype type)
{
    const size_t size = stk_dtype_size(type);
    const size_t channels = rows->pixel_size / size;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        const uint8_t *source = rows->source + row * rows->source_stride;
        uint8_t *target = rows->target + row * rows->target_stride;
        for (size_t x = 0; x < filter->count; x++) {
            for (size_t channel = 0; channel < channels; channel++) {
                float sum = stki_wide_sum(source + channel * size, channels, filter, x, type);
                stki_wide_store(target, x * channels + channel, sum, type);
            }
        }
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the variants write to `room`. */
void stki_resize_wide_horizontal_c(const stki_rows *rows, const stki_filter *filter, float *room,
                                   stk_dtype type)
{
    (void)room;
    if (type == STK_U16) {
        across(rows, filter, STK_U16);
    } else {
        across(rows, filter, STK_F32);
    }
}
