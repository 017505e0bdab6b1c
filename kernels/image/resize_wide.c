/* Resizing u16 and f32 pixels, in single precision. */
#include "kernels/image/kernels.h"

enum {
    /* Sums that are worked on side by side, which lets the compiler use vectors. */
    BLOCK = 64
};

static inline float load(const void *source, ptrdiff_t index, stk_dtype type)
{
    return type == STK_U16 ? (float)((const uint16_t *)source)[index]
                           : ((const float *)source)[index];
}

static inline void store(void *target, size_t index, float sum, stk_dtype type)
{
    if (type == STK_U16) {
        int32_t whole = (int32_t)(sum + 0.5F);
        whole = whole < 0 ? 0 : whole;
        ((uint16_t *)target)[index] = (uint16_t)(whole > UINT16_MAX ? UINT16_MAX : whole);
    } else {
        ((float *)target)[index] = sum;
    }
}

/* The source pixel that a fraction of `output` belongs to. */
static inline ptrdiff_t pixel_of(const stki_filter *filter, size_t output, int32_t tap)
{
    return filter->starts[output] + (filter->runs_backward ? filter->taps[output] - 1 - tap : tap);
}

static inline void down(void *target, const void *source, size_t count, const stki_filter *filter,
                        size_t y, stk_dtype type)
{
    const float *fractions = filter->fractions + y * filter->stride;
    for (size_t done = 0; done < count; done += BLOCK) {
        ptrdiff_t size = count - done < BLOCK ? (ptrdiff_t)(count - done) : BLOCK;
        float sums[BLOCK] = {0};
        for (int32_t tap = 0; tap < filter->taps[y]; tap++) {
            ptrdiff_t first = pixel_of(filter, y, tap) * (ptrdiff_t)count + (ptrdiff_t)done;
            for (ptrdiff_t at = 0; at < size; at++) {
                sums[at] += fractions[tap] * load(source, first + at, type);
            }
        }
        for (ptrdiff_t at = 0; at < size; at++) {
            store(target, done + (size_t)at, sums[at], type);
        }
    }
}

void stki_resize_wide_vertical(void *target, const void *source, size_t count,
                               const stki_filter *filter, size_t y, stk_dtype type)
{
    if (type == STK_U16) {
        down(target, source, count, filter, y, STK_U16);
    } else {
        down(target, source, count, filter, y, STK_F32);
    }
}

static inline void across(void *target, const void *source, const stki_filter *filter,
                          ptrdiff_t channels, stk_dtype type)
{
    const ptrdiff_t step = filter->runs_backward ? -channels : channels;
    size_t done = 0;
    for (size_t x = 0; x < filter->count; x++) {
        const float *fractions = filter->fractions + x * filter->stride;
        for (ptrdiff_t channel = 0; channel < channels; channel++) {
            ptrdiff_t first = pixel_of(filter, x, 0) * channels + channel;
            float sum = 0;
            for (int32_t tap = 0; tap < filter->taps[x]; tap++) {
                sum += fractions[tap] * load(source, first + tap * step, type);
            }
            store(target, done++, sum, type);
        }
    }
}

void stki_resize_wide_horizontal(void *target, const void *source, const stki_filter *filter,
                                 size_t channels, stk_dtype type)
{
    if (type == STK_U16) {
        across(target, source, filter, (ptrdiff_t)channels, STK_U16);
    } else {
        across(target, source, filter, (ptrdiff_t)channels, STK_F32);
    }
}
