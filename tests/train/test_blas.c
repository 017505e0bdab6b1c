/* The engine with one build of OpenBLAS; see with-openblas. The linker sends its products here. */
#include <cblas.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/train/rig.h"

int omp_get_max_threads(void) __attribute__((weak));

static atomic_int products;
static atomic_int running;
static atomic_bool have_overlapped;
static atomic_bool may_start_team;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker picks the names */
__typeof__(cblas_sgemm) __real_cblas_sgemm, __wrap_cblas_sgemm;

void __wrap_cblas_sgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE left_form,
                        enum CBLAS_TRANSPOSE right_form, blasint rows, blasint columns,
                        blasint depth, float alpha, const float *left, blasint left_stride,
                        const float *right, blasint right_stride, float beta, float *out,
                        blasint out_stride)
{
    products++;
    have_overlapped |= ++running > 1;
    may_start_team |= openblas_get_parallel() == OPENBLAS_OPENMP ? omp_get_max_threads() > 1
                                                                 : openblas_get_num_threads() > 1;
    /* Lets the other threads come in, even on one core. */
    usleep(200);
    __real_cblas_sgemm(order, left_form, right_form, rows, columns, depth, alpha, left, left_stride,
                       right, right_stride, beta, out, out_stride);
    running--;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void the_wanted_build_is_loaded(void **state)
{
    (void)state;
    const char *const names[] = {[OPENBLAS_SEQUENTIAL] = "serial",
                                 [OPENBLAS_THREAD] = "pthread",
                                 [OPENBLAS_OPENMP] = "openmp"};
    REQUIRE(getenv("OPENBLAS_BUILD"));
    assert_string_equal(names[openblas_get_parallel()], getenv("OPENBLAS_BUILD"));
}

typedef struct training {
    stk_net *net;
    sample_batch batch;
    outcome got;
} training;

static training prepare(int32_t threads)
{
    const net_case *self = find_case("conv, many tiles");
    const stk_plan_opts *opts =
        STK_OPTS(stk_plan_opts, .threads = threads, .flags = STK_PLAN_BLAS_ONLY);
    return (training){.net = plan_case(self, self->rows, opts), .batch = make_batch(self, 0)};
}

static void *train(void *argument)
{
    training *run = argument;
    run->got = run_net(run->net, &run->batch, STK_PASS_TRAIN, 0);
    return NULL;
}

static void two_threaded_nets_give_the_bits_of_one_thread(void **state)
{
    (void)state;
    int own_team = omp_get_max_threads ? omp_get_max_threads() : 0;
    training runs[] = {prepare(1), prepare(3), prepare(3)};
    train(&runs[0]);
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, train, &runs[1]) == 0);
    train(&runs[2]);
    pthread_join(other, NULL);

    bool is_serial = openblas_get_parallel() == OPENBLAS_SEQUENTIAL;
    assert_true(products > 6 && runs[0].got.count > 0);
    assert_false(is_serial && have_overlapped);
    assert_false(may_start_team);
    assert_int_equal(omp_get_max_threads ? omp_get_max_threads() : 0, own_team);
    assert_int_equal(strstr(stk_net_describe(runs[1].net)->kernels, "serial") != NULL, is_serial);
    for (int place = 0; place < runs[0].got.count; place++) {
        const result *expected = &runs[0].got.results[place];
        for (size_t run = 1; run < COUNT(runs); run++) {
            assert_memory_equal(runs[run].got.results[place].numbers, expected->numbers,
                                expected->count * sizeof(float));
        }
    }
    for (training *run = runs; run < runs + COUNT(runs); run++) {
        stk_net_free(run->net);
        stki_arena_free(&run->got.arena);
        stki_arena_free(&run->batch.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wanted_build_is_loaded),
        cmocka_unit_test(two_threaded_nets_give_the_bits_of_one_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
