/* The control register of floating point, for kernels/solver/lanes.h. */
#include <immintrin.h>
#include <stdint.h>

enum {
    FLUSH_SUBNORMALS = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON
};

static inline uint64_t get_control(void)
{
    return _mm_getcsr();
}

static inline void set_control(uint64_t control)
{
    _mm_setcsr((unsigned)control);
}
