#include "lib/train/cpu/multiply.h"

#include <cblas.h>
#include <pthread.h>

enum {
    TILE_ROWS = 192,
    TILE_COLUMNS = 512,
    /* Tiles get narrower until there are this many. */
    WANTED_TILES = 16
};

/* For the whole process, since its nets share one OpenBLAS. */
static pthread_mutex_t blas_mutex = PTHREAD_MUTEX_INITIALIZER;

/* What OpenBLAS calls before fork(): its workers end, and come back if a threaded call needs them.
 * Builds with no threads of their own lack it. */
int blas_thread_shutdown_(void) __attribute__((weak));

/* An OpenBLAS that was built with OpenMP brings these with it. */
int omp_get_max_threads(void) __attribute__((weak));
void omp_set_num_threads(int threads) __attribute__((weak));

/* The workers that OpenBLAS starts as it loads each spin for about a tenth of a second. */
__attribute__((constructor)) static void end_blas_workers(void)
{
    if (blas_thread_shutdown_ && openblas_get_parallel() == OPENBLAS_THREAD) {
        blas_thread_shutdown_();
    }
}

/* With OpenMP, each calling thread has a count of its own, and would start a team of that size.
 * Returns the earlier count, which the program's own parallel regions need back. */
static int swap_team_size(int size)
{
    if (openblas_get_parallel() != OPENBLAS_OPENMP || !omp_set_num_threads) {
        return 1;
    }
    int earlier = omp_get_max_threads();
    omp_set_num_threads(size);
    return earlier;
}

bool stki_blas_is_serial(void)
{
    return openblas_get_parallel() == OPENBLAS_SEQUENTIAL;
}

const char *stki_blas_prepare(void)
{
    pthread_mutex_lock(&blas_mutex);
    if (openblas_get_num_threads() != 1) {
        int team_size = swap_team_size(1);
        /* This starts the workers again. */
        openblas_set_num_threads(1);
        end_blas_workers();
        swap_team_size(team_size);
    }
    pthread_mutex_unlock(&blas_mutex);
    return openblas_get_corename();
}

static void multiply_with_blas(const stki_product *product)
{
    const stki_matrix *left = &product->left;
    const stki_matrix *right = &product->right;
    int team_size = swap_team_size(1);
    cblas_sgemm(CblasRowMajor, left->transposed ? CblasTrans : CblasNoTrans,
                right->transposed ? CblasTrans : CblasNoTrans, (int)product->rows,
                (int)product->columns, (int)product->depth, 1, left->data, (int)left->stride,
                right->data, (int)right->stride, product->accumulate ? 1 : 0, product->out,
                (int)product->out_stride);
    swap_team_size(team_size);
}

void stki_multiply_tile(const stki_cpu *cpu, const stki_product *product, int32_t thread)
{
    if (cpu->kernels.multiply) {
        cpu->kernels.multiply(product, stki_workspace(cpu, thread));
        return;
    }
    if (stki_blas_is_serial()) {
        /* It hands out its buffers with no lock, so two callers may get the same one. */
        pthread_mutex_lock(&blas_mutex);
        multiply_with_blas(product);
        pthread_mutex_unlock(&blas_mutex);
    } else {
        multiply_with_blas(product);
    }
    if (product->bias || product->relu) {
        cpu->kernels.finish_product(product);
    }
}

typedef struct shared_product {
    const stki_cpu *cpu;
    const stki_product *whole;
    int64_t tile_rows;
    int64_t tile_columns;
    int64_t tiles_down;
} shared_product;

static void multiply_part(void *context, int64_t task, int32_t thread)
{
    const shared_product *shared = context;
    int64_t row = task % shared->tiles_down * shared->tile_rows;
    int64_t column = task / shared->tiles_down * shared->tile_columns;
    stki_product part = *shared->whole;
    part.rows = stki_min(shared->tile_rows, part.rows - row);
    part.columns = stki_min(shared->tile_columns, part.columns - column);
    part.left = stki_matrix_at(part.left, row, 0);
    part.right = stki_matrix_at(part.right, 0, column);
    part.out += row * part.out_stride + column;
    part.bias = part.bias ? part.bias + column : NULL;
    stki_multiply_tile(shared->cpu, &part, thread);
}

void stki_multiply_shared(const stki_cpu *cpu, const stki_product *product)
{
    shared_product shared = {
        .cpu = cpu,
        .whole = product,
        .tile_rows = stki_even_part(product->rows, TILE_ROWS, STKI_ROW_UNIT),
        .tile_columns = TILE_COLUMNS,
    };
    shared.tiles_down = stki_divide_up(product->rows, shared.tile_rows);
    int64_t tiles;
    while ((tiles = shared.tiles_down * stki_divide_up(product->columns, shared.tile_columns)) <
               WANTED_TILES &&
           shared.tile_columns > 2 * STKI_PANEL) {
        shared.tile_columns /= 2;
    }
    stki_task_pool_run(cpu->pool, tiles, multiply_part, &shared);
}

int64_t stki_packed_size(int64_t depth, int64_t columns)
{
    int64_t width = columns < STKI_PANEL ? stki_whole_lines(columns)
                                         : stki_divide_up(columns, STKI_PANEL) * STKI_PANEL;
    return depth * width;
}

stki_matrix stki_packed(const stki_cpu *cpu, const float *memory, int64_t depth, int64_t columns)
{
    if (!cpu->kernels.multiply) {
        return stki_rows_of(memory, columns);
    }
    int64_t stride = stki_min(stki_whole_lines(columns), STKI_PANEL);
    return (stki_matrix){.data = memory, .stride = stride, .panel_size = depth * stride};
}
