#include "kernels/tokens/widen.h"

#include <string.h>

#include "lib/base/cpu.h"

static inline uint64_t load(const uint8_t *source, size_t index, size_t size)
{
    uint64_t id = 0;
    memcpy(&id, source + index * size, size);
    return id;
}

static inline uint64_t widen(int32_t *target, int32_t *next, const uint8_t *source, size_t count,
                             size_t size)
{
    uint64_t largest = next ? load(source, count, size) : 0;
    for (size_t index = 0; index < count; index++) {
        uint64_t id = load(source, index, size);
        largest = id > largest ? id : largest;
        target[index] = (int32_t)id;
        if (next) {
            next[index] = (int32_t)load(source, index + 1, size);
        }
    }
    return largest;
}

/* With a constant size, each load is one instruction. */
uint64_t stki_widen_ids_c(int32_t *target, int32_t *next, const uint8_t *source, size_t count,
                          size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return widen(target, next, source, count, sizeof(uint8_t));
    case sizeof(uint16_t):
        return widen(target, next, source, count, sizeof(uint16_t));
    case sizeof(uint32_t):
        return widen(target, next, source, count, sizeof(uint32_t));
    default:
        return widen(target, next, source, count, sizeof(uint64_t));
    }
}

#ifdef __x86_64__

#include <immintrin.h>

enum {
    LANES = 8
};

STKI_AVX2_INLINE __m256i load_lanes(const uint8_t *source, size_t index, size_t size)
{
    const void *start = source + index * size;
    return size == sizeof(uint16_t) ? _mm256_cvtepu16_epi32(_mm_loadu_si128(start))
                                    : _mm256_loadu_si256(start);
}

/* The last step overlaps the one before. */
STKI_AVX2_INLINE uint64_t widen_lanes(int32_t *target, int32_t *next, const uint8_t *source,
                                      size_t count, size_t size)
{
    __m256i largest = next ? load_lanes(source, count - LANES + 1, size) : _mm256_setzero_si256();
    for (size_t index = 0; index < count; index += LANES) {
        size_t at = index + LANES <= count ? index : count - LANES;
        __m256i ids = load_lanes(source, at, size);
        largest = _mm256_max_epu32(largest, ids);
        _mm256_storeu_si256((__m256i *)(target + at), ids);
        if (next) {
            _mm256_storeu_si256((__m256i *)(next + at), load_lanes(source, at + 1, size));
        }
    }
    __m128i half =
        _mm_max_epu32(_mm256_castsi256_si128(largest), _mm256_extracti128_si256(largest, 1));
    half = _mm_max_epu32(half, _mm_srli_si128(half, 8));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(half, _mm_srli_si128(half, 4)));
}

STKI_AVX2 static uint64_t widen_avx2(int32_t *target, int32_t *next, const uint8_t *source,
                                     size_t count, size_t size)
{
    if (count >= LANES && size == sizeof(uint16_t)) {
        return widen_lanes(target, next, source, count, sizeof(uint16_t));
    }
    if (count >= LANES && size == sizeof(uint32_t)) {
        return widen_lanes(target, next, source, count, sizeof(uint32_t));
    }
    return stki_widen_ids_c(target, next, source, count, size);
}

#endif

stki_widen_ids_fn *stki_widen_ids_choose(void)
{
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_AVX2) {
        return widen_avx2;
    }
#endif
    return stki_widen_ids_c;
}
