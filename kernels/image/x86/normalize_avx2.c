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
    bool is_from_u16;
} variant;

/* Rounds to nearest even. With finite means and scales, no value is a NaN. */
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
    bool is_from_u16;
    __m256 means[VECTORS];
    __m256 scales[VECTORS];
} run;

STKI_AVX2_INLINE void step(const run *job, size_t start, size_t vector, variant kind)
{
    size_t at = start + vector * LANES;
    __m256 values = _mm256_cvtepi32_ps(
        kind.is_from_u16
            ? _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(job->source + 2 * at)))
            : _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(job->source + at))));
    __m256 means = kind.has_mean_image ? _mm256_loadu_ps(job->mean_image + at) : job->means[vector];
    store(job->target, at, _mm256_mul_ps(_mm256_sub_ps(values, means), job->scales[vector]), kind);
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
    if (job->is_from_u16) {
        loop(job, count,
             (variant){type, .has_mean_image = job->mean_image != NULL, .is_from_u16 = true});
    } else if (job->mean_image) {
        loop(job, count, (variant){type, .has_mean_image = true});
    } else if (streaming && (uintptr_t)job->target % sizeof(__m256) == 0) {
        loop(job, count, (variant){type, .streaming = true});
    } else {
        loop(job, count, (variant){.type = type});
    }
}

STKI_AVX2 void stki_normalize_avx2(void *target, const void *source, size_t count,
                                   const stki_scaling *scaling)
{
    if (scaling->source_type == STK_F32 || scaling->period != STKI_FAST_PERIOD) {
        stki_normalize_c(target, source, count, scaling);
        return;
    }
    run job = {target, source, scaling->mean_image, .is_from_u16 = scaling->source_type == STK_U16};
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

STKI_AVX2_INLINE void gather_columns(void *target, const stki_gather *given, stk_dtype type)
{
    const stki_gather plane = *given;
    const __m256 mean = _mm256_set1_ps(plane.mean);
    const __m256 scale = _mm256_set1_ps(plane.scale);
    column columns[STKI_WIDEST_GATHER / LANES];
    column *end = columns;
    for (int32_t x = 0; x < plane.width; x += LANES) {
        *end++ = plan_column(&plane, x + LANES <= plane.width ? x : plane.width - LANES);
    }
    for (size_t y = 0; y < (size_t)plane.height; y++) {
        const uint8_t *row = plane.rows[y];
        for (const column *next = columns; next < end; next++) {
            __m256i bytes = _mm256_loadu2_m128i((const __m128i *)(row + next->high),
                                                (const __m128i *)(row + next->low));
            __m256 values = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, next->order));
            store(target, y * (size_t)plane.width + next->x,
                  _mm256_mul_ps(_mm256_sub_ps(values, mean), scale), (variant){.type = type});
        }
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
