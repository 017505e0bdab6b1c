/* Runs a test of kernels at each level above plain C that this architecture has. */
#ifndef STOKER_TESTS_SUPPORT_LEVELS_H
#define STOKER_TESTS_SUPPORT_LEVELS_H

#include "lib/base/cpu.h"
#include "tests/support/support.h"

#define AT_LEVEL(name, test, level)                                                                \
    {                                                                                              \
        name, test, NULL, NULL, (int[])                                                            \
        {                                                                                          \
            level                                                                                  \
        }                                                                                          \
    }

#ifdef __aarch64__
#define AT_FIRST_LEVEL(test) AT_LEVEL(#test "_neon", test, STKI_LEVEL_NEON)
#define AT_EVERY_LEVEL(test) AT_FIRST_LEVEL(test)
#else
#define AT_FIRST_LEVEL(test) AT_LEVEL(#test "_avx2", test, STKI_LEVEL_AVX2)
#define AT_EVERY_LEVEL(test)                                                                       \
    AT_FIRST_LEVEL(test), AT_LEVEL(#test "_avx512", test, STKI_LEVEL_AVX512)
#endif

/* Limits the kernels to the test's level, or skips the test if this CPU lacks that. */
static inline void enter_level(void **state)
{
    int level = *(int *)*state;
    stki_cpu_limit(STKI_LEVEL_ANY);
    if ((level == STKI_LEVEL_AVX512 && !(stki_cpu_flags() & STKI_CPU_AVX512_ICL)) ||
        !stki_cpu_limit(level)) {
        skip();
    }
}

#endif
