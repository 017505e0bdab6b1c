#include "kernels/solver/x86/control.h"

#define TARGET __attribute__((target("avx512f")))
#define KERNELS stki_solver_kernels_avx512
#define SPLAT _mm512_set1_ps
#define SQRT _mm512_sqrt_ps
#define MIN _mm512_min_ps
#define MAX _mm512_max_ps
#define WIDEN(values) _mm512_cvtps_pd(_mm256_loadu_ps(values))

typedef float floats __attribute__((vector_size(sizeof(__m512))));
typedef __m512d doubles;

#include "kernels/solver/lanes.h"
