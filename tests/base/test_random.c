/* The hash, the generator and the permutation: fixed vectors, since they are API, and quality. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/distributions.h"
#include "lib/base/permutation.h"
#include "tests/support/support.h"

/* Chi-square as standard deviations above its mean. */
static double excess(const int *counts, int cells, double expected)
{
    double sum = 0;
    for (int cell = 0; cell < cells; cell++) {
        sum += (counts[cell] - expected) * (counts[cell] - expected) / expected;
    }
    return (sum - (cells - 1)) / sqrt(2.0 * (cells - 1));
}

/* The values come from a separate implementation of docs/semantics.md. */
static void vectors_never_change(void **unused)
{
    (void)unused;
    stki_random random = {0};
    assert_int_equal(stki_random_next(&random), UINT64_C(0xe220a8397b1dcdaf));
    assert_int_equal(stki_combine(1, 2), UINT64_C(0x81a5c1377856b73));
    assert_int_equal(stki_combine_text(0, "shuffle"), UINT64_C(0xda9e90dec2f76bdb));
    static const struct {
        int64_t length;
        int64_t first[4];
    } orders[] = {
        {10, {4, 6, 1, 8}},
        {256, {215, 80, 217, 251}},
        {257, {52, 184, 176, 253}},
        {1281167, {504104, 746520, 767863, 959422}},
        {1099511627777, {362529475637, 352805655908, 1092943743950, 366319214146}},
    };
    for (size_t index = 0; index < COUNT(orders); index++) {
        stki_permutation permutation;
        stki_permutation_init(&permutation, 42, orders[index].length);
        for (int position = 0; position < 4; position++) {
            assert_int_equal(stki_permute(&permutation, position), orders[index].first[position]);
        }
    }
}

static void check_bijection(int64_t length)
{
    stki_permutation permutation;
    stki_permutation_init(&permutation, (uint64_t)length, length);
    int64_t *values = calloc((size_t)length, sizeof *values);
    bool *seen = calloc((size_t)length, sizeof *seen);
    REQUIRE(values && seen);
    for (int64_t position = 0; position < length; position++) {
        values[position] = position;
    }
    stki_permute_many(&permutation, values, (size_t)length);
    for (int64_t position = 0; position < length; position++) {
        REQUIRE(values[position] >= 0 && values[position] < length && !seen[values[position]]);
        seen[values[position]] = true;
        REQUIRE(position % 7 != 0 || stki_permute(&permutation, position) == values[position]);
    }
    free(values);
    free(seen);
}

static void it_permutes_around_every_power_of_two(void **unused)
{
    (void)unused;
    for (int bits = 1; bits < 63; bits++) {
        for (int64_t length = (INT64_C(1) << bits) - 1; length <= (INT64_C(1) << bits) + 1;
             length++) {
            if (bits <= 16) {
                check_bijection(length);
                continue;
            }
            /* A cipher that is one bit short would never reach the upper half. */
            stki_permutation permutation;
            stki_permutation_init(&permutation, 5, length);
            int upper = 0;
            for (int64_t position = 0; position < 400; position++) {
                assert_in_range(stki_permute(&permutation, position), 0, length - 1);
                upper += stki_permute(&permutation, position) >= length / 2;
            }
            assert_in_range(upper, 150, 250);
        }
    }
}

static void all_orders_of_four_are_equally_likely(void **unused)
{
    (void)unused;
    int counts[24] = {0};
    for (uint64_t key = 0; key < 24000; key++) {
        stki_permutation permutation;
        stki_permutation_init(&permutation, stki_combine(0, key), 4);
        int code = 0;
        for (int first = 0; first < 3; first++) {
            code *= 4 - first;
            for (int later = first + 1; later < 4; later++) {
                code += stki_permute(&permutation, later) < stki_permute(&permutation, first);
            }
        }
        counts[code]++;
    }
    assert_true(excess(counts, 24, 1000) < 4.5);
}

/* Weak rounds show first in the narrowest networks, as a bond between neighbouring positions. */
static void neighbours_land_independently(void **unused)
{
    (void)unused;
    static const int lengths[] = {257, 512, 1000};
    for (size_t index = 0; index < COUNT(lengths); index++) {
        const int length = lengths[index];
        int places[1000] = {0};
        int gaps[2][1000] = {{0}};
        const int keys = 100 * length;
        for (int key = 0; key < keys; key++) {
            stki_permutation permutation;
            stki_permutation_init(&permutation, stki_combine(1, (uint64_t)key), length);
            int64_t landed[] = {0, 1, 32};
            stki_permute_many(&permutation, landed, COUNT(landed));
            places[landed[0]]++;
            gaps[0][(landed[1] - landed[0] + length) % length]++;
            gaps[1][(landed[2] - landed[0] + length) % length]++;
        }
        assert_true(excess(places, length, 100) < 4.5);
        assert_true(excess(gaps[0] + 1, length - 1, (double)keys / (length - 1)) < 4.5);
        assert_true(excess(gaps[1] + 1, length - 1, (double)keys / (length - 1)) < 4.5);
    }
}

static void beta_has_the_right_mean_and_variance(void **unused)
{
    (void)unused;
    static const double alphas[] = {0.001, 0.2, 1, 2};
    const int draws = 4000;
    for (size_t index = 0; index < COUNT(alphas); index++) {
        stki_random random = {index};
        double sum = 0;
        double squares = 0;
        for (int draw = 0; draw < draws; draw++) {
            double value = stki_random_beta(&random, alphas[index]);
            REQUIRE(value >= 0 && value <= 1);
            sum += value;
            squares += (value - 0.5) * (value - 0.5);
        }
        assert_true(fabs(sum / draws - 0.5) < 0.03);
        assert_true(fabs(squares / draws * 4 * (2 * alphas[index] + 1) - 1) < 0.06);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_never_change),
        cmocka_unit_test(it_permutes_around_every_power_of_two),
        cmocka_unit_test(all_orders_of_four_are_equally_likely),
        cmocka_unit_test(neighbours_land_independently),
        cmocka_unit_test(beta_has_the_right_mean_and_variance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
