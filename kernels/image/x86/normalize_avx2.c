#include <immintrin.h>

#include "kernels/image/x86/x86.h"

enum {
    LANES = 8,
    VECTORS = STKI_FAST_PERIOD / LANES
};

/* What a loop is specialised for. */
typedef struct variant {
    stk_dtype type;
    bool streaming;
    bool has_mean_image;
    stk_dtype source_type;
} variant;

/* Rounds to nearest even. A NaN must have gone through trim_nans(). */
STKI_AVX2_INLINE __m128i to_bf16(__m256 values)
{
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    bits = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
    bits = _mm256_srli_epi32(bits, 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
}

STKI_AVX2_INLINE void store(void *target, size_t at, __m256 values, variant kind)
{
    if (kind.type == STK_F32) {
        if (kind.streaming) {
            _mm256_stream_ps((float *)target + at, values);
        } else {
            _mm256_storeu_ps((float *)target + at, values);
        }
        return;
    }
    __m128i *place = (__m128i *)((uint16_t *)target + at);
    __m128i halves =
        kind.type == STK_F16 ? _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT) : to_bf16(values);
    if (kind.streaming) {
        _mm_stream_si128(place, halves);
    } else {
        _mm_storeu_si128(place, halves);
    }
}

typedef struct run {
    void *target;
    const uint8_t *source;
    const float *mean_image;
    stk_dtype source_type;
    __m256 means[VECTORS];
    __m256 scales[VECTORS];
} run;

STKI_AVX2_INLINE __m256 load(const uint8_t *source, size_t at, stk_dtype type)
{
    if (type == STK_F32) {
        return _mm256_loadu_ps((const float *)source + at);
    }
    return _mm256_cvtepi32_ps(
        type == STK_U16 ? _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(source + 2 * at)))
                        : _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(source + at))));
}

/* Clears the bits of a quiet NaN that the reference drops when it makes a half. */
STKI_AVX2_INLINE __m256 trim_nans(__m256 values, stk_dtype type)
{
    __m256 dropped = _mm256_castsi256_ps(_mm256_set1_epi32(type == STK_F16 ? 0x3fffff : 0xffff));
    __m256 is_nan = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
    return _mm256_andnot_ps(_mm256_and_ps(is_nan, dropped), values);
}

STKI_AVX2_INLINE void step(const run *job, size_t start, size_t vector, variant kind)
{
    size_t at = start + vector * LANES;
    __m256 values = load(job->source, at, kind.source_type);
    __m256 means = kind.has_mean_image ? _mm256_loadu_ps(job->mean_image + at) : job->means[vector];
    values = _mm256_mul_ps(_mm256_sub_ps(values, means), job->scales[vector]);
    /* Means and scales are finite, so only floats can bring a NaN. */
    if (kind.source_type == STK_F32 && kind.type != STK_F32) {
        values = trim_nans(values, kind.type);
    }
    store(job->target, at, values, kind);
}

/* `count` is a multiple of LANES. */
STKI_AVX2_INLINE void loop(const run *job, size_t count, variant kind)
{
    size_t start = 0;
    for (; start + STKI_FAST_PERIOD <= count; start += STKI_FAST_PERIOD) {
        step(job, start, 0, kind);
        step(job, start, 1, kind);
        step(job, start, 2, kind);
    }
    if (start < count) {
        step(job, start, 0, kind);
    }
    if (start + LANES < count) {
        step(job, start, 1, kind);
    }
}

STKI_AVX2_INLINE void loop_for_type(const run *job, size_t count, stk_dtype type, bool streaming)
{
    if (job->source_type == STK_F32) {
        loop(job, count, (variant){type, false, job->mean_image != NULL, STK_F32});
    } else if (job->source_type == STK_U16) {
        loop(job, count, (variant){type, false, job->mean_image != NULL, STK_U16});
    } else if (job->mean_image) {
        loop(job, count, (variant){type, .has_mean_image = true, .source_type = STK_U8});
    } else if (streaming && (uintptr_t)job->target % sizeof(__m256) == 0) {
        loop(job, count, (variant){type, .streaming = true, .source_type = STK_U8});
    } else {
        loop(job, count, (variant){type, .source_type = STK_U8});
    }
}

STKI_AVX2 void stki_normalize_avx2(void *target, const void *source, size_t count,
                                   const stki_scaling *scaling)
{
    if (scaling->period != STKI_FAST_PERIOD) {
        stki_normalize_c(target, source, count, scaling);
        return;
    }
    run job = {target, source, scaling->mean_image, .source_type = scaling->source_type};
    for (size_t vector = 0; vector < VECTORS; vector++) {
        job.means[vector] = _mm256_loadu_ps(scaling->mean + vector * LANES);
        job.scales[vector] = _mm256_loadu_ps(scaling->scale + vector * LANES);
    }
    size_t done = count - count % LANES;
    if (scaling->target_type == STK_F32) {
        loop_for_type(&job, done, STK_F32, scaling->streaming);
    } else if (scaling->target_type == STK_F16) {
        loop_for_type(&job, done, STK_F16, scaling->streaming);
    } else {
        loop_for_type(&job, done, STK_BF16, scaling->streaming);
    }
    if (done < count) {
        stki_scaling rest = *scaling;
        rest.mean += done % STKI_FAST_PERIOD;
        rest.scale += done % STKI_FAST_PERIOD;
        rest.mean_image = rest.mean_image ? rest.mean_image + done : NULL;
        stki_normalize_c((uint8_t *)target + done * stk_dtype_size(rest.target_type),
                         job.source + done * stk_dtype_size(rest.source_type), count - done, &rest);
    }
}

/* How to make eight values of any row. One shuffle crops, flips, pads and widens. */
typedef struct column {
    __m256i order;
    uint32_t low; /* where each half of the vector is loaded from */
    uint32_t high;
    uint32_t x;
} column;

STKI_AVX2_INLINE column plan_column(const stki_gather *plane, int32_t x)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i pixels = _mm256_add_epi32(_mm256_set1_epi32(x - plane->before),
                                      _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    __m256i places = _mm256_add_epi32(_mm256_set1_epi32(plane->first),
                                      _mm256_mullo_epi32(pixels, _mm256_set1_epi32(plane->step)));
    /* Each half's lowest place, but within the row. */
    __m256i starts =
        _mm256_min_epi32(_mm256_shuffle_epi32(places, 0x00), _mm256_shuffle_epi32(places, 0xff));
    starts = _mm256_min_epi32(_mm256_max_epi32(starts, zero),
                              _mm256_set1_epi32(plane->row_size - (int32_t)sizeof(__m128i)));
    __m256i inside =
        _mm256_andnot_si256(_mm256_cmpgt_epi32(zero, pixels),
                            _mm256_cmpgt_epi32(_mm256_set1_epi32(plane->count), pixels));
    return (column){
        _mm256_blendv_epi8(_mm256_set1_epi8(-1), _mm256_sub_epi32(places, starts),
                           _mm256_srli_epi32(inside, 24)),
        (uint32_t)_mm256_extract_epi32(starts, 0),
        (uint32_t)_mm256_extract_epi32(starts, LANES / 2),
        (uint32_t)x,
    };
}

STKI_AVX2_INLINE void gather_rows(void *target, const stki_gather *plane, const column *columns,
                                  size_t count, stk_dtype type)
{
    const __m256 mean = _mm256_set1_ps(plane->mean);
    const __m256 scale = _mm256_set1_ps(plane->scale);
    for (size_t y = 0; y < (size_t)plane->height; y++) {
        const uint8_t *row = plane->rows[y];
#pragma GCC unroll 4
        for (size_t index = 0; index < count; index++) {
            const column *next = &columns[index];
            __m256i bytes = _mm256_loadu2_m128i((const __m128i *)(row + next->high),
                                                (const __m128i *)(row + next->low));
            __m256 values = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, next->order));
            store(target, y * (size_t)plane->width + next->x,
                  _mm256_mul_ps(_mm256_sub_ps(values, mean), scale), (variant){.type = type});
        }
    }
}

STKI_AVX2_INLINE void gather_columns(void *target, const stki_gather *given, stk_dtype type)
{
    const stki_gather plane = *given;
    column columns[STKI_WIDEST_GATHER / LANES];
    size_t count = 0;
    for (int32_t x = 0; x < plane.width; x += LANES) {
        columns[count++] = plan_column(&plane, x + LANES <= plane.width ? x : plane.width - LANES);
    }
    /* Widths of 25 to 32 are the common ones, and their columns fit in registers. */
    if (count == 4) {
        gather_rows(target, &plane, columns, 4, type);
    } else {
        gather_rows(target, &plane, columns, count, type);
    }
}

STKI_AVX2 void stki_gather_avx2(void *target, const stki_gather *gather)
{
    if (gather->width < LANES || gather->row_size < (int32_t)sizeof(__m128i)) {
        stki_gather_c(target, gather);
    } else if (gather->target_type == STK_F32) {
        gather_columns(target, gather, STK_F32);
    } else if (gather->target_type == STK_F16) {
        gather_columns(target, gather, STK_F16);
    } else {
        gather_columns(target, gather, STK_BF16);
    }
}

STKI_AVX2 void stki_end_streaming_avx2(void)
{
    _mm_sfence();
}
