#include "kernels/tokens/widen.h"

#include <string.h>

#include "lib/base/cpu.h"

static inline uint64_t load(const uint8_t *source, size_t index, size_t size)
{
    uint64_t id = 0;
    memcpy(&id, source + index * size, size);
    return id;
}

static inline uint64_t widen(stki_widening job, size_t size)
{
    uint64_t largest = job.next ? load(job.source, job.count, size) : 0;
    for (size_t index = 0; index < job.count; index++) {
        uint64_t id = load(job.source, index, size);
        largest = id > largest ? id : largest;
        job.target[index] = (int32_t)id;
        if (job.next) {
            job.next[index] = (int32_t)load(job.source, index + 1, size);
        }
    }
    return largest;
}

/* With a constant size, each load is one instruction. */
uint64_t stki_widen_ids_c(const stki_widening *job)
{
    switch (job->size) {
    case sizeof(uint8_t):
        return widen(*job, sizeof(uint8_t));
    case sizeof(uint16_t):
        return widen(*job, sizeof(uint16_t));
    case sizeof(uint32_t):
        return widen(*job, sizeof(uint32_t));
    default:
        return widen(*job, sizeof(uint64_t));
    }
}

#ifdef __x86_64__

#include <immintrin.h>

enum {
    LANES = 8,
    STEP = 2 * LANES, /* a cache line of each output */
    BYTES_AHEAD = 1024
};

STKI_AVX2_INLINE __m256i load_lanes(const uint8_t *source, size_t index, size_t size)
{
    const void *start = source + index * size;
    return size == sizeof(uint16_t) ? _mm256_cvtepu16_epi32(_mm_loadu_si128(start))
                                    : _mm256_loadu_si256(start);
}

/* A worker's batches are too large for its cache, and a shuffled row is in none. So the time goes
 * to waiting for memory, unless the lines are asked for early and a few at a time. */
STKI_AVX2_INLINE void prefetch(const stki_widening *job, size_t at, size_t size)
{
    __builtin_prefetch((const char *)(job->target + at) + BYTES_AHEAD, 1);
    if (job->next) {
        __builtin_prefetch((const char *)(job->next + at) + BYTES_AHEAD, 1);
    }
    if (job->following) {
        __builtin_prefetch(job->following + at * size, 0, 2);
    }
}

/* The last step overlaps the one before. */
STKI_AVX2_INLINE uint64_t widen_lanes(stki_widening job, size_t size)
{
    __m256i largest =
        job.next ? load_lanes(job.source, job.count - LANES + 1, size) : _mm256_setzero_si256();
    for (size_t index = 0; index < job.count; index += STEP) {
        size_t start = index + STEP <= job.count ? index : job.count - STEP;
        prefetch(&job, start, size);
#pragma GCC unroll 2
        for (size_t lane = 0; lane < STEP; lane += LANES) {
            size_t at = start + lane;
            __m256i ids = load_lanes(job.source, at, size);
            largest = _mm256_max_epu32(largest, ids);
            _mm256_storeu_si256((__m256i *)(job.target + at), ids);
            if (job.next) {
                _mm256_storeu_si256((__m256i *)(job.next + at),
                                    load_lanes(job.source, at + 1, size));
            }
        }
    }
    __m128i half =
        _mm_max_epu32(_mm256_castsi256_si128(largest), _mm256_extracti128_si256(largest, 1));
    half = _mm_max_epu32(half, _mm_srli_si128(half, 8));
    return (uint32_t)_mm_cvtsi128_si32(_mm_max_epu32(half, _mm_srli_si128(half, 4)));
}

STKI_AVX2 static uint64_t widen_avx2(const stki_widening *job)
{
    if (job->count >= STEP && job->size == sizeof(uint16_t)) {
        return widen_lanes(*job, sizeof(uint16_t));
    }
    if (job->count >= STEP && job->size == sizeof(uint32_t)) {
        return widen_lanes(*job, sizeof(uint32_t));
    }
    return stki_widen_ids_c(job);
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
