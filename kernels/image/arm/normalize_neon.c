#include "kernels/image/arm/arm.h"
#include "kernels/image/arm/floats.h"
#include "lib/base/arith.h"

/* ---- Whole rows ---- */

enum {
    PARTS = STKI_FAST_PERIOD / WORDS
};

INLINE eight scale_eight(eight values, eight means, eight scales)
{
    return (eight){
        {(values.of[0] - means.of[0]) * scales.of[0], (values.of[1] - means.of[1]) * scales.of[1]}};
}

/* Gives how many values it did: the whole periods. Means and scales are finite. */
INLINE size_t normalize_periods(void *target, const void *source, size_t count,
                                const stki_scaling *scaling, const float *mean_image,
                                stk_dtype from, stk_dtype to)
{
    eight means[PARTS];
    eight scales[PARTS];
    UNROLL
    for (size_t part = 0; part < PARTS; part++) {
        means[part] = load_eight(scaling->mean, part * WORDS, STK_F32);
        scales[part] = load_eight(scaling->scale, part * WORDS, STK_F32);
    }
    const size_t end = count - count % STKI_FAST_PERIOD;
    for (size_t first = 0; first < end; first += STKI_FAST_PERIOD) {
        eight results[PARTS];
        UNROLL
        for (size_t part = 0; part < PARTS; part++) {
            size_t at = first + part * WORDS;
            eight mean = mean_image ? load_eight(mean_image, at, STK_F32) : means[part];
            results[part] = scale_eight(load_eight(source, at, from), mean, scales[part]);
        }
        UNROLL
        for (size_t part = 0; part < PARTS; part++) {
            store_eight(target, first + part * WORDS, results[part], to, from == STK_F32);
        }
    }
    return end;
}

INLINE size_t normalize_to(void *target, const void *source, size_t count,
                           const stki_scaling *scaling, stk_dtype to)
{
    const float *means = scaling->mean_image;
    if (scaling->source_type == STK_U8) {
        return means ? normalize_periods(target, source, count, scaling, means, STK_U8, to)
                     : normalize_periods(target, source, count, scaling, NULL, STK_U8, to);
    }
    return scaling->source_type == STK_U16
               ? normalize_periods(target, source, count, scaling, means, STK_U16, to)
               : normalize_periods(target, source, count, scaling, means, STK_F32, to);
}

void stki_normalize_neon(void *target, const void *source, size_t count,
                         const stki_scaling *scaling)
{
    const stk_dtype to = scaling->target_type;
    size_t done = 0;
    if (scaling->period == STKI_FAST_PERIOD) {
        done = to == STK_F32   ? normalize_to(target, source, count, scaling, STK_F32)
               : to == STK_F16 ? normalize_to(target, source, count, scaling, STK_F16)
                               : normalize_to(target, source, count, scaling, STK_BF16);
    }
    if (done < count) {
        stki_scaling rest = *scaling;
        rest.mean_image = rest.mean_image ? rest.mean_image + done : NULL;
        stki_normalize_c((uint8_t *)target + done * stk_dtype_size(to),
                         (const uint8_t *)source + done * stk_dtype_size(rest.source_type),
                         count - done, &rest);
    }
}

/* ---- Small images. The work goes down columns, since one look-up serves every row. ---- */

typedef struct window {
    ptrdiff_t start; /* in each row */
    uint8x16_t order;
} window;

/* For the four values from `column` on. */
INLINE window find_window(const stki_gather *gather, int32_t column)
{
    const int32x4_t x = (int32x4_t){0, 1, 2, 3} + (column - gather->before);
    const int32x4_t is_inside = (x >= 0) & (x < gather->count);
    const int32x4_t places = x * gather->step + gather->first;
    int32_t lowest = vminvq_s32((places & is_inside) | (~is_inside & INT32_MAX));
    int32_t start = (int32_t)stki_min(lowest, gather->row_size - BYTES);
    return (window){start, vreinterpretq_u8_s32((places - start) | ~is_inside | ~UINT8_MAX)};
}

INLINE float32x4_t read_window(const uint8_t *row, window part)
{
    return vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(row + part.start), part.order)));
}

INLINE void gather_to(void *target, stki_gather gather, stk_dtype to)
{
    const size_t width = (size_t)gather.width;
    const eight means = {{vdupq_n_f32(gather.mean), vdupq_n_f32(gather.mean)}};
    const eight scales = {{vdupq_n_f32(gather.scale), vdupq_n_f32(gather.scale)}};
    for (size_t next = 0; next < width; next += WORDS) {
        size_t column = block_start(next, WORDS, width);
        const window left = find_window(&gather, (int32_t)column);
        const window right = find_window(&gather, (int32_t)column + FLOATS);
        for (size_t y = 0; y < (size_t)gather.height; y++) {
            eight values = {
                {read_window(gather.rows[y], left), read_window(gather.rows[y], right)}};
            store_eight(target, y * width + column, scale_eight(values, means, scales), to, false);
        }
    }
}

void stki_gather_neon(void *target, const stki_gather *gather)
{
    if (gather->width < WORDS || gather->row_size < BYTES) {
        stki_gather_c(target, gather);
    } else if (gather->target_type == STK_F32) {
        gather_to(target, *gather, STK_F32);
    } else if (gather->target_type == STK_F16) {
        gather_to(target, *gather, STK_F16);
    } else {
        gather_to(target, *gather, STK_BF16);
    }
}
