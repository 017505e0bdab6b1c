#include "kernels/solver/x86/control.h"

#define TARGET __attribute__((target("avx2")))
#define KERNELS stki_solver_kernels_avx2
#define SPLAT _mm256_set1_ps
#define SQRT _mm256_sqrt_ps
#define MIN _mm256_min_ps
#define MAX _mm256_max_ps
#define WIDEN(values) _mm256_cvtps_pd(_mm_loadu_ps(values))

typedef float floats __attribute__((vector_size(sizeof(__m256))));
typedef __m256d doubles;

#include "kernels/solver/lanes.h"
