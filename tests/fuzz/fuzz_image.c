/* Recognising formats, the JPEG wrapper, BMP, PNM, TIFF, and the chunks of PNG and WebP. Whenever
 * all of an image decodes, a region must too, and give the same pixels. Each is also tried as a
 * mask, and as grey of 16 bits. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/stages/decode/decoder.h"
#include "tests/fuzz/fuzz.h"

/* NULL for a bad file. */
static uint8_t *decode(stki_decoder *decoder, stki_decode_plan plan, stki_region region,
                       int filling)
{
    stki_decode_plan_narrow(&plan, region);
    size_t size = (size_t)(plan.height * plan.width) * 3;
    uint8_t *pixels = malloc(size);
    if (!pixels) {
        abort();
    }
    /* A different filling each time shows up pixels that were never written. */
    memset(pixels, filling, size);
    stki_failure failure;
    stk_status status = stki_decoder_run(decoder, &plan, pixels, &failure);
    if (status == STK_OK) {
        return pixels;
    }
    if (status != STK_E_DATA) {
        abort();
    }
    free(pixels);
    return NULL;
}

static void decode_mask(stki_decoder *decoder, const uint8_t *data, size_t size)
{
    stki_decode_plan plan;
    stki_failure failure;
    if (stki_decode_plan_open(&plan, data, size, &(stk_decode_opts){.max_pixels = 1 << 16},
                              &failure) != STK_OK) {
        return;
    }
    uint8_t *indices = malloc((size_t)(plan.height * plan.width));
    stk_status status = stki_decoder_run_mask(decoder, &plan, indices, &failure);
    if (status != STK_OK && status != STK_E_DATA) {
        abort();
    }
    free(indices);
}

static void decode_deep_grey(const uint8_t *data, size_t size)
{
    const stk_field file = {sizeof file, "image", (int64_t[]){(int64_t)size}, 1, .dtype = STK_U8};
    stk_dataset *dataset =
        stk_from_arrays((const stk_field *[]){&file, NULL}, (const void *[]){data}, 1, NULL);
    fuzz_drain(stk_ds_decode_image(
        dataset, "image",
        STK_OPTS(stk_decode_opts, .max_pixels = 1 << 16, .channels = 1, .depth = 16)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stk_decode_opts opts = {.flags = STK_DECODE_EXIF, .max_pixels = 1 << 16};
    stki_decode_plan plan;
    stki_failure failure;
    if (stki_decode_plan_open(&plan, data, size, &opts, &failure) != STK_OK) {
        return 0;
    }
    stki_decoder *decoder = stki_decoder_new();
    if (!decoder) {
        abort();
    }
    stki_random random = {size};
    stki_region region =
        stki_draw_crop(&random, &(stki_region_limits){0.01, 1, 0.1, 10}, plan.height, plan.width);
    uint8_t *whole = decode(decoder, plan, (stki_region){0, 0, plan.height, plan.width}, 1);
    uint8_t *part = decode(decoder, plan, region, 2);
    for (int64_t row = 0; whole && row < region.height; row++) {
        const uint8_t *expected = whole + ((region.top + row) * plan.width + region.left) * 3;
        if (!part ||
            memcmp(part + row * region.width * 3, expected, (size_t)region.width * 3) != 0) {
            abort();
        }
    }
    opts.dct_min_side = 3;
    free(decode(decoder, plan, region, 0));
    free(part);
    free(whole);
    decode_mask(decoder, data, size);
    decode_deep_grey(data, size);
    stki_decoder_free(decoder);
    return 0;
}
