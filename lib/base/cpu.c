#include "lib/base/cpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct cpu_level {
    const char *name;
    unsigned mask;
    unsigned needed;
} cpu_level;

#ifdef __x86_64__

#include <cpuid.h>

#define LEVEL_NAMES "c, avx2 or avx512"
static const cpu_level levels[] = {
    [STKI_LEVEL_C] = {"c", 0, 0},
    [STKI_LEVEL_AVX2] = {"avx2", STKI_CPU_SSE42 | STKI_CPU_AVX2, STKI_CPU_AVX2},
    [STKI_LEVEL_AVX512] = {"avx512", ~0U, STKI_CPU_AVX512},
};

/* The built-in also checks that the system saves the registers, but not every compiler's knows F16C
 * and MOVBE. */
static unsigned detect(void)
{
#define HAS __builtin_cpu_supports
    unsigned eax;
    unsigned ebx;
    unsigned ecx = 0;
    unsigned edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    bool avx2 = HAS("avx2") && HAS("bmi") && HAS("bmi2") && (ecx & bit_F16C) && (ecx & bit_MOVBE);
    bool avx512 = avx2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
    bool icl = avx512 && HAS("avx512vbmi") && HAS("avx512vbmi2") && HAS("avx512vnni");
    return (HAS("sse4.2") ? STKI_CPU_SSE42 : 0U) | (avx2 ? STKI_CPU_AVX2 : 0U) |
           (avx512 ? STKI_CPU_AVX512 : 0U) | (icl ? STKI_CPU_AVX512_ICL : 0U);
}

#elif defined(__aarch64__)

#define LEVEL_NAMES "c or neon"
static const cpu_level levels[] = {
    [STKI_LEVEL_C] = {"c", 0, 0},
    [STKI_LEVEL_NEON] = {"neon", STKI_CPU_NEON, STKI_CPU_NEON},
};

/* Linux's calling convention for aarch64 presumes it. */
static unsigned detect(void)
{
    return STKI_CPU_NEON;
}

#else

#define LEVEL_NAMES "c"
static const cpu_level levels[] = {[STKI_LEVEL_C] = {"c", 0, 0}};

static unsigned detect(void)
{
    return 0;
}

#endif

enum {
    LEVEL_COUNT = sizeof levels / sizeof *levels
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned allowed;
static bool is_name_known;
static _Atomic unsigned test_mask = ~0U;

static void read_flags(void)
{
    const char *name = getenv("STOKER_CPU");
    allowed = detect();
    is_name_known = !name || !*name;
    for (int level = 0; level < LEVEL_COUNT && !is_name_known; level++) {
        if (strcmp(name, levels[level].name) == 0) {
            allowed &= levels[level].mask;
            is_name_known = true;
        }
    }
}

unsigned stki_cpu_flags(void)
{
    pthread_once(&once, read_flags);
    return allowed & test_mask;
}

stk_status stki_cpu_check(stki_failure *failure)
{
    pthread_once(&once, read_flags);
    return is_name_known ? STK_OK
                         : stki_fail(failure, STK_E_INVALID,
                                     "the environment variable STOKER_CPU must be " LEVEL_NAMES);
}

bool stki_cpu_limit(int level)
{
    test_mask = ~0U;
    if (level >= LEVEL_COUNT || (levels[level].needed & ~stki_cpu_flags())) {
        return false;
    }
    test_mask = levels[level].mask;
    return true;
}
