/* Fails each of the library's allocations in turn, and counts them in the steady state. The linker
 * sends the library's calls here; AddressSanitizer finds what a failure leaks. */
#include <errno.h>
#include <stdlib.h>

#include "tests/pipeline/chain.h"
#include "tests/pipeline/fixtures.h"
#include "tests/support/jpeg.h"

static atomic_llong allocations;
static atomic_llong failing_allocation = -1;

static bool should_fail(void)
{
    bool fails = atomic_fetch_add(&allocations, 1) == atomic_load(&failing_allocation);
    errno = fails ? ENOMEM : errno;
    return fails;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker picks the names
 */
#define WRAP(type, name, parameters, arguments, failure)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return should_fail() ? (failure) : __real_##name arguments;                                \
    }
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(int, posix_memalign, (void **out, size_t align, size_t size), (out, align, size), ENOMEM)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

typedef stk_dataset *(*builder)(const void *argument);

/* Sums up all that is delivered, and gives the last status. */
static stk_status drain(builder build, const void *argument, int32_t threads, uint64_t *digest)
{
    const int most_batches = 6;
    stk_dataset *dataset = build(argument);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = threads));
    stk_ds_release(dataset);
    stk_status status = STK_OK;
    stk_batch *batch;
    *digest = 0;
    for (int step = 0; step < most_batches && (status = stk_iter_next(iter, &batch)) == STK_OK;
         step++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, 0);
        for (size_t offset = 0; offset < tensor->bytes; offset++) {
            *digest = stki_combine(*digest, ((const uint8_t *)tensor->data)[offset]);
        }
        stk_batch_release(batch);
    }
    assert_true(status >= 0 || *stk_iter_error(iter)->message);
    stk_stats_free(stk_iter_stats(iter));
    stk_iter_close(iter);
    return status;
}

/* A failure must be reported as one, or else make no difference at all. */
static void fail_each_allocation(builder build, const void *argument, int32_t threads)
{
    uint64_t expected_digest;
    stk_status expected = drain(build, argument, threads, &expected_digest);
    assert_true(expected >= 0 || expected == STK_E_DATA);
    int reported = 0;
    for (long long failing = 0;; failing++) {
        uint64_t digest;
        allocations = 0;
        failing_allocation = failing;
        stk_status status = drain(build, argument, threads, &digest);
        failing_allocation = -1;
        if (status != STK_E_NOMEM && (status != expected || digest != expected_digest)) {
            fail_msg("allocation %lld changed the result, with %s", failing,
                     stk_status_name(status));
        }
        reported += status == STK_E_NOMEM;
        if (allocations <= failing) {
            break;
        }
    }
    assert_true(reported > 0);
}

static stk_dataset *build_chain(const void *top)
{
    return chain_build(top, false);
}

static void random_chains_report_every_failure(void **unused)
{
    (void)unused;
    for (uint64_t number = 0; number < 40; number++) {
        stki_arena arena = {0};
        stki_random random = {stki_combine(1, number)};
        fail_each_allocation(build_chain, chain_generate(&random, &arena),
                             number % 8 ? STK_THREADS_INLINE : 2);
        stki_arena_free(&arena);
    }
}

static stk_dataset *build_recipe(const void *folder)
{
    const uint64_t room_for_two = 7000;
    stk_dataset *dataset = stk_from_image_folder(folder, NULL);
    dataset = stk_ds_decode_random_crop(dataset, "image", 8, 8, NULL,
                                        STK_OPTS(stk_decode_opts, .cache_bytes = room_for_two));
    dataset = stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    dataset = stk_ds_normalize(dataset, "image", 3, NULL, NULL, STK_F32, STK_CHW, NULL);
    dataset =
        stk_ds_sample_balanced(stk_ds_on_bad_sample(dataset, STK_BAD_REPLACE, NULL), 40, NULL);
    return stk_ds_repeat(stk_ds_mixup(batched(dataset, 4, STK_TAIL_DROP), "image", 1, NULL),
                         STK_FOREVER);
}

static const char *write_photos(const char *name)
{
    for (int index = 0; index < 4; index++) {
        size_t size;
        const jpeg_style style = {.progressive = index == 0};
        uint8_t *bytes = make_jpeg(24, 40, (uint64_t)index, &style, &size);
        write_file(temporary_path("%s/%c/%d.jpg", name, 'a' + index % 2, index), bytes, size);
        free(bytes);
    }
    return temporary_path("%s", name);
}

static void the_image_recipe_reports_every_failure(void **unused)
{
    (void)unused;
    write_text(temporary_path("failing/b/bad.jpg"), "not a picture");
    fail_each_allocation(build_recipe, write_photos("failing"), STK_THREADS_INLINE);
}

/* Pools grow to a high-water mark that depends on timing, so some stretch must be without any. */
static void assert_settles(stk_dataset *dataset, int32_t threads)
{
    const int stretch = 200;
    stk_iter *iter = open_iter(dataset, STK_OPTS(stk_iter_opts, .threads = threads));
    int tries = 0;
    do {
        assert_true(++tries < 100);
        allocations = 0;
        for (int step = 0; step < stretch; step++) {
            stk_batch_release(next_batch(iter));
        }
    } while (allocations > 0);
    stk_iter_close(iter);
}

static void the_steady_state_allocates_nothing(void **unused)
{
    (void)unused;
    numbers source = {.length = 1 << 30};
    stk_dataset *skipping = stk_ds_on_bad_sample(randomise(range(1 << 30)), STK_BAD_SKIP, NULL);
    assert_settles(batched(stk_ds_shuffle(skipping, NULL), 16, STK_TAIL_DROP), 2);
    assert_settles(
        batched(stk_ds_shuffle_window(stream_of(&source, true), 100, NULL), 16, STK_TAIL_DROP), 2);
    assert_settles(build_recipe(write_photos("steady")), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_chains_report_every_failure),
        cmocka_unit_test(the_image_recipe_reports_every_failure),
        cmocka_unit_test(the_steady_state_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
