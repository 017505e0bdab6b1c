/* What the policies and the gates draw. bench/peers/augmentation.py compares with the peers
 * themselves; the figures here are from their definitions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/distributions.h"
#include "pipeline/stages/augment/policy.h"
#include "tests/augment/fixtures.h"

enum {
    DRAWS = 60000,
    HEIGHT = 100,
    WIDTH = 224,
    SAMPLES = 4000
};

/* Of one kind of change. */
typedef struct seen {
    int64_t count;
    double least;
    double greatest;
    double sum;
    double squares;
} seen;

static void survey(const stki_policy *policy, seen kinds[STKI_CHANGE_KINDS])
{
    stki_random random = {3};
    memset(kinds, 0, STKI_CHANGE_KINDS * sizeof *kinds);
    for (int draw = 0; draw < DRAWS; draw++) {
        const stki_change change = stki_policy_draw(policy, &random, HEIGHT, WIDTH);
        seen *kind = &kinds[change.kind];
        kind->least = kind->count ? fmin(kind->least, change.amount) : change.amount;
        kind->greatest = kind->count ? fmax(kind->greatest, change.amount) : change.amount;
        kind->sum += change.amount;
        kind->squares += change.amount * change.amount;
        kind->count++;
    }
}

/* The amounts reach from `least` to `greatest`, and lie evenly about the middle of that. */
static void assert_span(const seen *kind, double least, double greatest)
{
    assert_true(fabs(kind->least - least) < 1e-4 && fabs(kind->greatest - greatest) < 1e-4);
    double error = (greatest - least) / 2 / sqrt((double)kind->count);
    assert_true(fabs(kind->sum / (double)kind->count - (least + greatest) / 2) <= 5 * error + 1e-4);
}

static void assert_reach(const seen kinds[STKI_CHANGE_KINDS], double shear, double across,
                         double down, double degrees, double factor)
{
    assert_span(&kinds[STKI_SHEAR_X], -shear, shear);
    assert_span(&kinds[STKI_SHEAR_Y], -shear, shear);
    assert_span(&kinds[STKI_TRANSLATE_X], -across, across);
    assert_span(&kinds[STKI_TRANSLATE_Y], -down, down);
    assert_span(&kinds[STKI_ROTATE], -degrees, degrees);
    for (int kind = STKI_BRIGHTNESS; kind <= STKI_SHARPNESS; kind++) {
        assert_span(&kinds[kind], 1 - factor, 1 + factor);
    }
}

static void torchvision_draws_one_of_fourteen(void **state)
{
    (void)state;
    seen fixed[STKI_CHANGE_KINDS];
    seen trivial[STKI_CHANGE_KINDS];
    survey(&(stki_policy){STKI_RAND_AUGMENT, .magnitude = 9}, fixed);
    survey(&(stki_policy){.form = STKI_TRIVIAL_AUGMENT}, trivial);
    for (int kind = 0; kind < STKI_CHANGE_KINDS; kind++) {
        assert_share(fixed[kind].count, DRAWS, kind < STKI_INVERT ? 1.0 / 14 : 0);
        assert_share(trivial[kind].count, DRAWS, kind < STKI_INVERT ? 1.0 / 14 : 0);
    }
    assert_reach(fixed, 0.09, 30, 13, 9, 0.27);
    assert_span(&fixed[STKI_POSTERIZE], 7, 7);
    assert_span(&fixed[STKI_SOLARIZE], 178.5, 178.5);
    assert_reach(trivial, 0.99, 32, 32, 135, 0.99);
    assert_span(&trivial[STKI_POSTERIZE], 2, 8);
    assert_span(&trivial[STKI_SOLARIZE], 0, 255);
}

static void timm_draws_one_of_fifteen_half_of_the_time(void **state)
{
    (void)state;
    seen kinds[STKI_CHANGE_KINDS];
    stki_policy policy = {STKI_TIMM_RAND_AUGMENT, 9, 0, 0.5, true};
    survey(&policy, kinds);
    for (int kind = 0; kind < STKI_CHANGE_KINDS; kind++) {
        assert_share(kinds[kind].count, DRAWS, kind == STKI_IDENTITY ? 0.5 : 0.5 / 15);
    }
    assert_reach(kinds, 0.27, 0.405 * WIDTH, 0.405 * HEIGHT, 27, 0.81);
    assert_span(&kinds[STKI_POSTERIZE], 1, 1);
    assert_span(&kinds[STKI_SOLARIZE], 26, 26);
    assert_span(&kinds[STKI_SOLARIZE_ADD], 99, 99);
    assert_span(&kinds[STKI_INVERT], 0, 0);

    policy.is_increasing = false;
    survey(&policy, kinds);
    assert_span(&kinds[STKI_CONTRAST], 1.72, 1.72);
    assert_span(&kinds[STKI_POSTERIZE], 3, 3);
    assert_span(&kinds[STKI_SOLARIZE], 230, 230);
}

/* Without `is_increasing`, the factor is 0.1 + 0.18 times the magnitude. */
static void timm_spreads_its_magnitude(void **state)
{
    (void)state;
    static const struct {
        double magnitude, spread, mean, deviation, greatest;
    } cases[] = {{5, 0.5, 5, 0.5, 8}, {9, INFINITY, 4.5, 2.598, 9}, {10, 1, 9.601, 0.584, 10}};
    for (size_t index = 0; index < COUNT(cases); index++) {
        seen kinds[STKI_CHANGE_KINDS];
        survey(&(stki_policy){STKI_TIMM_RAND_AUGMENT, cases[index].magnitude, cases[index].spread,
                              1, false},
               kinds);
        const seen *kind = &kinds[STKI_BRIGHTNESS];
        const double mean = kind->sum / (double)kind->count;
        const double deviation = sqrt(kind->squares / (double)kind->count - mean * mean) / 0.18;
        assert_true(fabs((mean - 0.1) / 0.18 - cases[index].mean) < 0.08 * deviation);
        assert_true(fabs(deviation / cases[index].deviation - 1) < 0.06);
        assert_true((kind->greatest - 0.1) / 0.18 < cases[index].greatest + 1e-9);
    }
}

static void normal_draws_are_normal(void **state)
{
    (void)state;
    for (int limit = -3; limit <= 3; limit++) {
        stki_random random = {(uint64_t)limit};
        int64_t count = 0;
        for (int draw = 0; draw < DRAWS / 3; draw++) {
            count += stki_random_normal(&random) < limit;
        }
        assert_share(count, DRAWS / 3, erfc(-limit / M_SQRT2) / 2);
    }
}

static void assert_digest(const char *stages, uint64_t expected)
{
    blob image = picture(24, 40, 3);
    blob all = collect(with(pictures(image, 200), "%s", stages), 1);
    uint64_t digest = 0;
    for (size_t index = 0; index < all.size; index++) {
        digest = stki_combine(digest, all.data[index]);
    }
    free(all.data);
    free(image.data);
    assert_int_equal(digest, expected);
}

static void draws_are_pinned(void **state)
{
    (void)state;
    assert_digest("{'stage': 'rand_augment'}", 0x47823da9accb249f);
    assert_digest("{'stage': 'trivial_augment'}", 0x6ca474d5b87ddc9e);
    assert_digest("{'stage': 'timm_rand_augment', 'filter': 'random'}", 0x3db79f3260d6d593);
    assert_digest(
        "{'stage': 'gaussian_blur'}, {'stage': 'posterize', 'bits': [2, 6]},"
        "{'stage': 'affine', 'degrees': [-30, 30], 'scale': [0.5, 2]},"
        "{'stage': 'one_of', 'count': 3}, {'stage': 'with_probability', 'probability': 0.7},"
        "{'stage': 'normalize'}, {'stage': 'random_erase', 'fill': 'noise'}",
        0x98d239db55a5543b);
}

/* ---- Gates. These stages add to a black pixel, so its level tells which of them ran. ---- */

#define ADD(amount) "{'stage': 'solarize_add', 'amount': " #amount "},"

static void assert_levels(const char *stages, const double shares[8])
{
    blob black = picture(1, 1, 1);
    black.data[0] = 0;
    blob all = collect(with(pictures(black, SAMPLES), "%s", stages), 2);
    for (int level = 0; level < 8; level++) {
        int64_t count = 0;
        for (size_t index = 0; index < all.size; index++) {
            count += all.data[index] == level;
        }
        assert_share(count, SAMPLES, shares[level]);
    }
    free(all.data);
    free(black.data);
}

/* clang-format off */
static void gates_open_as_often_as_they_say(void **state)
{
    (void)state;
    assert_levels(ADD(1) "{'stage': 'with_probability', 'probability': 0.2},"
                  ADD(2) "{'stage': 'with_probability', 'probability': 0.5}",
                  (double[8]){0.4, 0.1, 0.4, 0.1});
    assert_levels(ADD(1) "{'stage': 'with_probability', 'probability': 1},"
                  ADD(2) "{'stage': 'with_probability', 'probability': 0}",
                  (double[8]){0, 1});
    assert_levels(ADD(4) ADD(1) ADD(2) "{'stage': 'with_probability', 'probability': 0.3, 'count': 2}",
                  (double[8]){[4] = 0.7, [7] = 0.3});
    assert_levels(ADD(1) ADD(2) ADD(4) "{'stage': 'one_of', 'count': 3, 'weights': [1, 0, 3]}",
                  (double[8]){[1] = 0.25, [4] = 0.75});
    assert_levels(ADD(1) ADD(2) "{'stage': 'with_probability', 'probability': 0.5, 'count': 2},"
                  ADD(4) "{'stage': 'one_of', 'count': 2},"
                  "{'stage': 'with_probability', 'probability': 0.8}",
                  (double[8]){0.4, [3] = 0.2, [4] = 0.4});
    assert_levels("{'stage': 'solarize_add', 'amount': [2, 5]}",
                  (double[8]){0, 0, 0.25, 0.25, 0.25, 0.25});
}
/* clang-format on */

static void assert_each_is_one_of(blob image, const char *stages, const char *first,
                                  const char *second)
{
    enum {
        COPIES = 200
    };
    blob all = collect(with(pictures(image, COPIES), "%s", stages), 4);
    blob choices[] = {collect(with(pictures(image, COPIES), "%s", first), 4),
                      collect(with(pictures(image, COPIES), "%s", second), 4)};
    const size_t size = all.size / COPIES;
    int64_t firsts = 0;
    for (size_t at = 0; at < all.size; at += size) {
        bool is_first = memcmp(all.data + at, choices[0].data + at, size) == 0;
        assert_true(is_first != (memcmp(all.data + at, choices[1].data + at, size) == 0));
        firsts += is_first;
    }
    assert_share(firsts, COPIES, 0.5);
    free(all.data);
    free(choices[0].data);
    free(choices[1].data);
}

#define COIN ", {'stage': 'with_probability', 'probability': 0.5}"
#define INVERT "{'stage': 'invert'}"
#define FLIP "{'stage': 'random_flip', 'probability': 1}"
#define JITTER "{'stage': 'color_jitter', 'hue': 0.4, 'contrast': 0.5}"
#define CROP "{'stage': 'center_crop', 'height': 8, 'width': 8}"
#define RESIZE "{'stage': 'resize', 'height': 8, 'width': 8}"
#define ERASE "{'stage': 'random_erase', 'probability': 1}"
#define NORMALIZE "{'stage': 'normalize'}"

static void a_gate_changes_nothing_else(void **state)
{
    (void)state;
    blob image = picture(20, 24, 3);
    assert_each_is_one_of(image, JITTER COIN "," INVERT, JITTER "," INVERT, INVERT);
    assert_each_is_one_of(image, INVERT "," FLIP COIN, INVERT "," FLIP, INVERT);
    assert_each_is_one_of(image, INVERT "," FLIP COIN "," JITTER, INVERT "," FLIP "," JITTER,
                          INVERT "," JITTER);
    assert_each_is_one_of(image, NORMALIZE "," ERASE COIN, NORMALIZE "," ERASE, NORMALIZE);
    assert_each_is_one_of(image, CROP "," RESIZE ", {'stage': 'one_of', 'count': 2}", CROP, RESIZE);
    free(image.data);
}

static void impossible_gates_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'stage': 'shuffle'}" COIN, "after 1 stage on the pixels of one field, and there are 0"},
        {INVERT COIN ", {'stage': 'one_of', 'count': 2}", "and there is 1"},
        {NORMALIZE COIN, "normalize cannot be left to chance"},
        {CROP COIN, "is to be 8x8, and would be so only by chance"},
        {CROP "," INVERT ", {'stage': 'one_of', 'count': 2}", "only by chance"},
        {INVERT "," FLIP ", {'stage': 'one_of', 'count': 2, 'weights': 1}", "1 weights for 2"},
        {INVERT "," FLIP ", {'stage': 'one_of', 'count': 2, 'weights': [2, -1]}", "not negative"},
        {INVERT "," FLIP ", {'stage': 'one_of', 'count': 2, 'weights': [0, 0]}", "not all zero"},
    };
    blob image = picture(20, 24, 3);
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(with(pictures(image, 1), "%s", cases[index][0]), STK_E_INVALID,
                       cases[index][1]);
    }
    free(image.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(torchvision_draws_one_of_fourteen),
        cmocka_unit_test(timm_draws_one_of_fifteen_half_of_the_time),
        cmocka_unit_test(timm_spreads_its_magnitude),
        cmocka_unit_test(normal_draws_are_normal),
        cmocka_unit_test(draws_are_pinned),
        cmocka_unit_test(gates_open_as_often_as_they_say),
        cmocka_unit_test(a_gate_changes_nothing_else),
        cmocka_unit_test(impossible_gates_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
