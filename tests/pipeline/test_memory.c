/* The memory limit holds. The linker sends the library's allocations here, to be weighed. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#ifdef STKI_WITH_PNG
#include <png.h>
#endif

#include "tests/pipeline/fixtures.h"
#include "tests/support/jpeg.h"

#define MB (INT64_C(1) << 20)

/* ThreadSanitizer makes decoding twenty times slower. */
#ifdef __SANITIZE_THREAD__
#define EPOCHS 8
#define PHOTOS 16
#else
#define EPOCHS 50
#define PHOTOS 64
#endif

static atomic_llong live_bytes;
static atomic_llong peak_bytes;

static void *weigh(void *memory, int sign)
{
    long long change = sign * (long long)malloc_usable_size(memory);
    long long live = atomic_fetch_add(&live_bytes, change) + change;
    long long peak = peak_bytes;
    while (live > peak && !atomic_compare_exchange_weak(&peak_bytes, &peak, live)) {
    }
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

WRAP(void *, malloc, (size_t size))
{
    return weigh(__real_malloc(size), +1);
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return weigh(__real_calloc(count, size), +1);
}

WRAP(void *, realloc, (void *old, size_t size))
{
    return weigh(__real_realloc(weigh(old, -1), size), +1);
}

WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t size))
{
    int result = __real_posix_memalign(memory, alignment, size);
    weigh(result == 0 ? *memory : NULL, +1);
    return result;
}

WRAP(void, free, (void *memory))
{
    __real_free(weigh(memory, -1));
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

typedef struct album {
    uint8_t *files[2]; /* small and large */
    size_t sizes[2];
    int64_t large_every;
} album;

static album make_album(int height, int width, const jpeg_style *style, int64_t large_every)
{
    album photos = {.large_every = large_every};
    photos.files[0] = make_jpeg(16, 16, 1, NULL, &photos.sizes[0]);
    /* Blank, to be quick to make. */
    uint8_t *pixels = calloc((size_t)height * (size_t)width, 3);
    REQUIRE(pixels != NULL);
    photos.files[1] = encode_jpeg(pixels, height, width, style, &photos.sizes[1]);
    free(pixels);
    return photos;
}

static stk_status read_photo(stk_call *call, void *user, int64_t record)
{
    const album *photos = user;
    bool is_large = record % photos->large_every == 0;
    void *file = stk_call_output(call, 0, SHAPE((int64_t)photos->sizes[is_large]));
    if (file) {
        memcpy(file, photos->files[is_large], photos->sizes[is_large]);
    }
    return file ? STK_OK : STK_E_NOMEM;
}

static stk_dataset *crops_of(album *photos, int64_t count, int64_t epochs)
{
    const stk_field field = {sizeof field, "image", SHAPE(STK_DIM_ANY), 1, STK_U8, 0, 0};
    stk_dataset *dataset = stk_from_callback(FIELDS(&field), count, read_photo, photos, NULL);
    dataset = stk_ds_decode_random_crop(dataset, "image", 8, 8, NULL, NULL);
    return batched(stk_ds_repeat(stk_ds_shuffle(dataset, NULL), epochs), 50, STK_TAIL_KEEP);
}

/* The most that was allocated at once, from opening to closing. */
static int64_t peak_of(stk_dataset *dataset, const stk_iter_opts *opts, uint64_t *digest)
{
    int64_t before = live_bytes;
    peak_bytes = before;
    stk_iter *iter = open_iter(dataset, opts);
    *digest = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const stk_tensor *images = stk_batch_field(batch, "image");
        for (size_t at = 0; at < images->bytes; at++) {
            *digest = *digest * 31 + ((const uint8_t *)images->data)[at];
        }
    }
    stk_iter_close(iter);
    return peak_bytes - before;
}

static void free_album(album *photos)
{
    free(photos->files[0]);
    free(photos->files[1]);
}

static void test_one_huge_image_among_small_ones(void **state)
{
    (void)state;
    album photos = make_album(4000, 6000, NULL, 1001);
    uint64_t digest;
    int64_t peak =
        peak_of(crops_of(&photos, 1001, EPOCHS),
                STK_OPTS(stk_iter_opts, .memory_limit = 80 * MB, .cpu_budget = 8), &digest);
    assert_in_range(peak, 40 * MB, 80 * MB);
    free_album(&photos);
}

/* Each takes 12 MB of coefficients and up to 12 MB of pixels. */
static void test_many_threads_take_turns_at_large_images(void **state)
{
    (void)state;
    album photos = make_album(2000, 2000, &(jpeg_style){.scan_each_component = true}, 2);
    uint64_t digests[2];
    peak_of(crops_of(&photos, PHOTOS, 1), STK_OPTS(stk_iter_opts, .threads = 1), &digests[0]);
    int64_t peak =
        peak_of(crops_of(&photos, PHOTOS, 1),
                STK_OPTS(stk_iter_opts, .memory_limit = 40 * MB, .threads = 16), &digests[1]);
    assert_in_range(peak, 12 * MB, 40 * MB);
    assert_int_equal(digests[0], digests[1]);
    free_album(&photos);
}

/* Each takes 4 MB of pixels, and as much again if all its rows are inflated at once. */
static void test_a_png_is_inflated_whole_only_if_there_is_room(void **state)
{
    (void)state;
#ifdef STKI_WITH_PNG
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = 1200, .height = 1200, .format = PNG_FORMAT_RGB};
    album photos = {.files[1] = malloc(MB), .sizes[1] = MB, .large_every = 1};
    uint8_t *pixels = calloc(1, PNG_IMAGE_SIZE(image));
    REQUIRE(pixels && photos.files[1]);
    REQUIRE(
        png_image_write_to_memory(&image, photos.files[1], &photos.sizes[1], 0, pixels, 0, NULL));
    free(pixels);
    const stk_field field = {sizeof field, "image", SHAPE(STK_DIM_ANY), 1, STK_U8, 0, 0};
    stk_dataset *dataset = stk_from_callback(FIELDS(&field), 2, read_photo, &photos, NULL);
    dataset = stk_ds_decode_image(dataset, "image", NULL);
    dataset = stk_ds_center_crop(dataset, "image", 8, 8, NULL);
    uint64_t digest;
    int64_t peak = peak_of(batched(dataset, 1, STK_TAIL_KEEP),
                           STK_OPTS(stk_iter_opts, .memory_limit = 7 * MB, .threads = 1), &digest);
    assert_in_range(peak, 4 * MB, 7 * MB);
    free_album(&photos);
#else
    skip();
#endif
}

static void test_a_sample_that_can_never_fit_is_named(void **state)
{
    (void)state;
    album photos = make_album(2000, 2000, &(jpeg_style){.progressive = true}, 1);
    stk_iter *iter =
        open_iter(crops_of(&photos, 1, 1), STK_OPTS(stk_iter_opts, .memory_limit = 10 * MB));
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_NOMEM);
    assert_error(stk_iter_error(iter), STK_E_NOMEM, "the memory limit is 10485760");
    assert_int_equal(stk_iter_error(iter)->record, 0);
    stk_iter_close(iter);
    free_album(&photos);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_huge_image_among_small_ones),
        cmocka_unit_test(test_many_threads_take_turns_at_large_images),
        cmocka_unit_test(test_a_png_is_inflated_whole_only_if_there_is_room),
        cmocka_unit_test(test_a_sample_that_can_never_fit_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
