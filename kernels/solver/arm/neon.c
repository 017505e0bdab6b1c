#include <arm_neon.h>

#define TARGET
#define KERNELS stki_solver_kernels_neon
#define SPLAT vdupq_n_f32
#define SQRT vsqrtq_f32
#define MIN vminq_f32
#define MAX vmaxq_f32
#define WIDEN(values) vcvt_f64_f32(vld1_f32(values))

typedef float32x4_t floats;
typedef float64x2_t doubles;

/* The bit FZ of FPCR, which applies to operands and to results. */
enum {
    FLUSH_SUBNORMALS = 1 << 24
};

static inline uint64_t get_control(void)
{
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}

static inline void set_control(uint64_t control)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}

#include "kernels/solver/lanes.h"
