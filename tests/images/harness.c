#include "tests/images/harness.h"

#include <stdlib.h>
#include <string.h>

static stki_decoder *decoder;

int open_decoder(void **state)
{
    (void)state;
    decoder = stki_decoder_new();
    return decoder ? 0 : -1;
}

int close_decoder(void **state)
{
    (void)state;
    stki_decoder_free(decoder);
    return 0;
}

static stk_status read_copy(stk_call *call, void *user, int64_t record)
{
    (void)record;
    const blob *value = user;
    void *output = stk_call_output(call, 0, value->shape);
    if (output) {
        memcpy(output, value->data, value->size);
    }
    return STK_OK;
}

stk_dataset *copies_of(const stk_field *field, blob value, int64_t copies)
{
    blob *kept = malloc(sizeof *kept + value.size);
    REQUIRE(kept);
    *kept = value;
    kept->data = memcpy(kept + 1, value.data, value.size);
    return stk_from_callback(FIELDS(field), copies, read_copy, kept,
                             STK_OPTS(stk_fn_opts, .destroy = free));
}

stk_dataset *copies_of_file(blob file, int64_t copies)
{
    file.shape[0] = (int64_t)file.size;
    return copies_of(STK_OPTS(stk_field, .name = "image", .shape = SHAPE(STK_DIM_ANY), .ndim = 1,
                              .dtype = STK_U8, .content = STK_CONTENT_ENCODED_IMAGE),
                     file, copies);
}

blob jpeg_blob(int height, int width, const jpeg_style *style)
{
    blob file = {0};
    file.data = make_jpeg(height, width, 1, style, &file.size);
    return file;
}

static stk_iter *open_singly(stk_dataset *dataset, uint64_t seed)
{
    return open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL),
                     STK_OPTS(stk_iter_opts, .seed = seed, .threads = STK_THREADS_INLINE));
}

blob collect(stk_dataset *dataset, uint64_t seed)
{
    blob all = {0};
    stk_iter *iter = open_singly(dataset, seed);
    for (stk_batch *batch; (batch = next_batch(iter));) {
        const stk_tensor *image = stk_batch_field(batch, "image");
        uint8_t *grown = realloc(all.data, all.size + image->bytes);
        REQUIRE(grown);
        all.data = grown;
        memcpy(all.data + all.size, image->data, image->bytes);
        all.size += image->bytes;
        memcpy(all.shape, image->shape + 1, (size_t)(image->ndim - 1) * sizeof *all.shape);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
    REQUIRE(all.data);
    return all;
}

void assert_same(blob left, blob right)
{
    assert_memory_equal(left.shape, right.shape, sizeof left.shape);
    assert_int_equal(left.size, right.size);
    assert_true(memcmp(left.data, right.data, left.size) == 0);
    free(left.data);
    free(right.data);
}

void assert_sample_fails(stk_dataset *dataset, stk_status status, const char *text)
{
    stk_iter *iter = open_singly(dataset, 0);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), status);
    assert_error(stk_iter_error(iter), status, text);
    stk_iter_close(iter);
}

static blob new_pixels(int64_t height, int64_t width)
{
    blob pixels = {.size = (size_t)(height * width * 3), .shape = {height, width, 3}};
    pixels.data = malloc(pixels.size);
    REQUIRE(pixels.data);
    return pixels;
}

stk_status decode_part(blob file, size_t size, const stki_region *region,
                       const stk_decode_opts *opts, blob *pixels, stki_failure *failure)
{
    const stk_decode_opts defaults = {0};
    uint8_t *bytes = malloc(size ? size : 1);
    REQUIRE(bytes);
    memcpy(bytes, file.data, size);
    *pixels = (blob){0};
    stki_decode_plan plan;
    stk_status status = stki_decode_plan_open(&plan, bytes, size, opts ? opts : &defaults, failure);
    if (status == STK_OK) {
        stki_decode_plan_narrow(&plan,
                                region ? *region : (stki_region){0, 0, plan.height, plan.width});
        *pixels = new_pixels(plan.height, plan.width);
        status = stki_decoder_run(decoder, &plan, pixels->data, failure);
    }
    if (status != STK_OK) {
        free(pixels->data);
        *pixels = (blob){0};
    }
    free(bytes);
    return status;
}

blob decoded(blob file, const stki_region *region, const stk_decode_opts *opts)
{
    blob pixels;
    stki_failure failure;
    if (decode_part(file, file.size, region, opts, &pixels, &failure) != STK_OK) {
        fail_msg("%s", failure.cause);
    }
    REQUIRE(pixels.data);
    return pixels;
}

void assert_bad_file(blob file, const stk_decode_opts *opts, const char *text)
{
    blob pixels;
    stki_failure failure = {0};
    stk_status status = decode_part(file, file.size, NULL, opts, &pixels, &failure);
    free(pixels.data);
    assert_int_equal(status, STK_E_DATA);
    if (!strstr(failure.cause, text)) {
        fail_msg("\"%s\" lacks \"%s\"", failure.cause, text);
    }
}

blob cropped(blob pixels, stki_region region)
{
    blob part = new_pixels(region.height, region.width);
    for (int64_t row = 0; row < region.height; row++) {
        memcpy(part.data + row * region.width * 3,
               pixels.data + ((region.top + row) * pixels.shape[1] + region.left) * 3,
               (size_t)region.width * 3);
    }
    return part;
}

void check_random_regions(blob file, blob whole, int count)
{
    stki_random random = {file.size};
    for (int round = 0; round < count; round++) {
        stki_region region = stki_draw_crop(&random, &(stki_region_limits){0.001, 1, 0.1, 10},
                                            whole.shape[0], whole.shape[1]);
        assert_same(decoded(file, &region, NULL), cropped(whole, region));
    }
}

void check_file(blob file, const uint8_t *rgb, int64_t height, int64_t width, size_t spare)
{
    blob expected = {(uint8_t *)rgb, (size_t)(height * width * 3), {height, width, 3}};
    assert_same(decoded(file, NULL, NULL), cropped(expected, (stki_region){0, 0, height, width}));
    stki_region region = {height / 2, 1, height - height / 2, width - 1};
    assert_same(decoded(file, &region, NULL), cropped(expected, region));
    for (size_t size = 0; size + spare < file.size; size++) {
        blob pixels;
        stki_failure failure;
        assert_int_equal(decode_part(file, size, NULL, NULL, &pixels, &failure), STK_E_DATA);
    }
}
