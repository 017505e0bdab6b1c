/* Blends: shares, schedules, and weights that change at a resume. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/tokens/rows.h"

enum {
    PARTS = 3,
    LENGTH = 16
};

/* Their documents differ tenfold in length, which must not change the shares. */
static const corpus corpora[PARTS] = {{40, 200, 0}, {300, 20, 0}, {25, 9, 0}};

/* Packed from an index, packed from a stream, and indexed itself. */
static stk_dataset *part(int number)
{
    const corpus *documents = &corpora[number];
    stk_dataset *rows =
        number == 1 ? stream_of(documents) : stk_ds_shuffle(documents_of(documents), NULL);
    rows = number == 2
               ? stk_ds_pad_to(rows, "tokens", LENGTH, NULL)
               : stk_ds_pack(rows, LENGTH, number ? STK_PACK_FIT : STK_PACK_CONCAT, END, NULL);
    return stk_ds_select(rows, NAMES("tokens"));
}

static stk_dataset *blended(const double *weights, const stk_blend_opts *opts)
{
    return stk_ds_blend((stk_dataset *[]){part(0), part(1), part(2)}, weights, PARTS, opts);
}

static void assert_shares(const delivery *got, int64_t begin, int64_t end, const double *shares)
{
    double counts[PARTS] = {0};
    for (int64_t number = begin; number < end; number++) {
        counts[got->rows[number].source]++;
    }
    for (int source = 0; source < PARTS; source++) {
        double error = fabs(counts[source] - shares[source] * (double)(end - begin));
        REQUIRE(shares[source] > 0 ? error <= 2 : error == 0);
    }
}

static void shares_hold_from_the_start(void **state)
{
    (void)state;
    delivery got = {0};
    deliver(&got, batched(blended((const double[]){3, 6.5, 0.5}, NULL), 10), NULL, 100, NULL);
    for (int64_t end = 1; end <= got.count; end += 7) {
        assert_shares(&got, 0, end, (const double[]){0.3, 0.65, 0.05});
    }
    assert_int_equal(got.count, 1000);
    free(got.rows);
}

static void weights_follow_a_schedule(void **state)
{
    (void)state;
    const double weights[] = {1, 0, 0, 0, 3, 1};
    for (int interpolate = 0; interpolate < 2; interpolate++) {
        const stk_blend_opts opts = {sizeof opts, (const double[]){0, 400}, 2, interpolate};
        delivery got = {0};
        deliver(&got, batched(blended(weights, &opts), 10), NULL, 60, NULL);
        assert_shares(&got, 0, 200, interpolate ? (const double[]){0.75, 0.1875, 0.0625} : weights);
        assert_shares(&got, 400, 600, (const double[]){0, 0.75, 0.25});
        free(got.rows);
    }
}

/* The rows that came from `source` are the first of those that it gives if it has all the weight.
 */
static void assert_in_sequence(const delivery *got, int source)
{
    double weights[PARTS] = {0};
    weights[source] = 1;
    delivery alone = {0};
    deliver(&alone, batched(blended(weights, NULL), got->count), NULL, 1, NULL);
    const row *next = alone.rows;
    for (const row *each = got->rows; each < got->rows + got->count; each++) {
        if (each->source == source) {
            assert_memory_equal(each, next++, sizeof *each);
        }
    }
    REQUIRE(next > alone.rows);
    free(alone.rows);
}

static void new_weights_lose_and_repeat_nothing(void **state)
{
    (void)state;
    const double shares[][PARTS] = {{0.5, 0.5, 0}, {0, 0.2, 0.8}, {0.7, 0.1, 0.2}};
    delivery got = {0};
    for (size_t phase = 0; phase < COUNT(shares); phase++) {
        int64_t begin = got.count;
        deliver(&got, batched(blended(shares[phase], NULL), 7), phase ? &got : NULL, 43, NULL);
        assert_shares(&got, begin, got.count, shares[phase]);
    }
    for (int source = 0; source < PARTS; source++) {
        assert_in_sequence(&got, source);
    }
    free(got.rows);
}

static void a_part_is_used_up_before_it_recurs(void **state)
{
    (void)state;
    delivery got = {0};
    deliver(&got, batched(blended((const double[]){0, 0, 1}, NULL), 25), NULL, 2, NULL);
    int seen[2][25] = {0};
    for (int64_t number = 0; number < got.count; number++) {
        REQUIRE(seen[number / 25][got.rows[number].index]++ == 0);
    }
    assert_memory_not_equal(got.rows, got.rows + 25, 25 * sizeof(row));
    free(got.rows);
}

static void state_opens_in_another_world(void **state)
{
    (void)state;
    const double weights[] = {1, 2, 3};
    delivery whole = {0};
    delivery first = {0};
    delivery second = {0};
    deliver(&whole, batched(blended(weights, NULL), 6), NULL, 20, NULL);
    deliver(&first, stk_ds_for_rank(batched(blended(weights, NULL), 2), 2, 3), NULL, 9, NULL);
    deliver(&second, stk_ds_for_rank(batched(blended(weights, NULL), 3), 1, 2), &first, 11, NULL);
    assert_int_equal(second.count, 33);
    for (int64_t number = 0; number < second.count; number++) {
        assert_memory_equal(&second.rows[number], &whole.rows[54 + 2 * number + 1], sizeof(row));
    }
    free(whole.rows);
    free(first.rows);
    free(second.rows);
}

static void wrong_blends_are_refused(void **state)
{
    (void)state;
    assert_refused(blended((const double[]){1, -1, 1}, NULL), STK_E_INVALID, "not negative");
    assert_refused(blended((const double[]){0, 0, 0}, NULL), STK_E_INVALID, "above zero");
    assert_refused(blended(NULL, NULL), STK_E_INVALID, "a weight for each");
    const stk_blend_opts late = {sizeof late, (const double[]){5}, 1, 0};
    assert_refused(blended((const double[]){1, 1, 1}, &late), STK_E_INVALID, "rise from 0");
    const double even[] = {1, 1};
    stk_dataset *none = stk_ds_take(part(2), 0);
    assert_refused(stk_ds_blend((stk_dataset *[]){part(2), none}, even, 2, NULL), STK_E_INVALID,
                   "dataset 1 is empty");
    stk_dataset *more = stk_ds_blend((stk_dataset *[]){part(2)}, even, 1, NULL);
    assert_refused(stk_ds_blend((stk_dataset *[]){part(1), more}, even, 2, NULL), STK_E_INVALID,
                   "dataset 1 has the field \"source\", and dataset 0 does not");
    none = stk_ds_take(part(1), 0);
    assert_fails(batched(stk_ds_blend((stk_dataset *[]){part(2), none}, even, 2, NULL), 1), NULL,
                 STK_E_DATA, "no samples");
}

static void weights_of_documents_raise_a_warning(void **state)
{
    (void)state;
    const double even[] = {1, 1};
    stk_dataset *rows = blended((const double[]){1, 1, 1}, NULL);
    stk_dataset *texts = stk_ds_blend(
        (stk_dataset *[]){documents_of(corpora), documents_of(corpora + 1)}, even, 2, NULL);
    stk_dataset *mixed = stk_ds_mix(
        (stk_dataset *[]){documents_of(corpora), documents_of(corpora + 1)}, even, 2, 0, NULL);
    mixed = stk_ds_pack(mixed, LENGTH, STK_PACK_FIT, END, NULL);
    assert_null(stk_ds_warning(rows, 0));
    assert_non_null(strstr(stk_ds_warning(texts, 0), "shares of the samples"));
    assert_non_null(strstr(stk_ds_warning(mixed, 0), "shares of the documents"));
    stk_ds_release(rows);
    stk_ds_release(texts);
    stk_ds_release(mixed);
}

static stk_status keep_none(stk_call *call, void *user, int32_t *keep)
{
    (void)call;
    (void)user;
    *keep = 0;
    return STK_OK;
}

static void a_filter_that_shifts_the_shares_raises_a_warning(void **state)
{
    (void)state;
    const double even[] = {1, 1};
    stk_dataset *rows = stk_ds_filter(part(0), NAMES("tokens"), keep_none, NULL, NULL);
    stk_dataset *texts =
        stk_ds_filter(documents_of(corpora), NAMES("tokens"), keep_none, NULL, NULL);
    texts = stk_ds_select(stk_ds_pack(texts, LENGTH, STK_PACK_FIT, END, NULL), NAMES("tokens"));
    rows = stk_ds_blend((stk_dataset *[]){part(1), rows}, even, 2, NULL);
    texts = stk_ds_blend((stk_dataset *[]){part(1), texts}, even, 2, NULL);
    REQUIRE(stk_ds_warning(rows, 0));
    assert_non_null(strstr(stk_ds_warning(rows, 0), "less than its weight"));
    assert_null(stk_ds_error(texts));
    assert_null(stk_ds_warning(texts, 0));
    stk_ds_release(rows);
    stk_ds_release(texts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_hold_from_the_start),
        cmocka_unit_test(weights_follow_a_schedule),
        cmocka_unit_test(new_weights_lose_and_repeat_nothing),
        cmocka_unit_test(a_part_is_used_up_before_it_recurs),
        cmocka_unit_test(state_opens_in_another_world),
        cmocka_unit_test(wrong_blends_are_refused),
        cmocka_unit_test(weights_of_documents_raise_a_warning),
        cmocka_unit_test(a_filter_that_shifts_the_shares_raises_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
