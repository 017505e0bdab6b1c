/* The instruction sets that kernels may use: those of this CPU, within the limit of STOKER_CPU. */
#ifndef STOKER_LIB_BASE_CPU_H
#define STOKER_LIB_BASE_CPU_H

#include <stdbool.h>

#include "lib/base/error.h"

enum {
    STKI_CPU_SSE42 = 1 << 0,
    STKI_CPU_AVX2 = 1 << 1,       /* with F16C, BMI2 and MOVBE */
    STKI_CPU_AVX512 = 1 << 2,     /* F, BW, DQ and VL */
    STKI_CPU_AVX512_ICL = 1 << 3, /* also VBMI, VBMI2, VNNI: Ice Lake, Zen 4 and later */
    STKI_CPU_NEON = 1 << 4
};

/* A function names its own instruction set, so that its file needs no compiler flags. The inline
 * forms are for helpers that must be specialised for their constant arguments. */
#define STKI_BMI2 __attribute__((target("bmi,bmi2,movbe")))
#define STKI_AVX2 __attribute__((target("avx2,f16c")))
#define STKI_AVX512                                                                                \
    __attribute__((                                                                                \
        target("avx2,f16c,bmi2,avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,avx512vnni")))
#define STKI_AVX2_INLINE static inline __attribute__((always_inline)) STKI_AVX2
#define STKI_AVX512_INLINE static inline __attribute__((always_inline)) STKI_AVX512

unsigned stki_cpu_flags(void);

/* Fails if STOKER_CPU has an unknown value. Whatever runs kernels asks this first. */
stk_status stki_cpu_check(stki_failure *failure);

/* The values of STOKER_CPU are levels, counted from plain C upwards. */
enum {
    STKI_LEVEL_C,
    STKI_LEVEL_NEON = 1,
    STKI_LEVEL_AVX2 = 1,
    STKI_LEVEL_AVX512 = 2,
    STKI_LEVEL_ANY = 3
};

/* For tests: kernels that are chosen later go no higher than `level`. If that level is out of
 * reach, it lifts the limit and returns false, which ends a loop over the levels. */
bool stki_cpu_limit(int level);

#endif
