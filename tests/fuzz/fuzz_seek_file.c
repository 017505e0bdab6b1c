/* The input is loaded as a saved seek index. Checksums keep a fuzzer from reaching the entries that
 * way, so if it is a JPEG, it is also decoded with its own last bytes forged into seek points. */
#include <stdlib.h>

#include "pipeline/stages/decode/decoder.h"
#include "pipeline/stages/decode/seek_index.h"
#include "tests/fuzz/fuzz.h"

static stk_seek_index *new_index(void)
{
    stk_seek_index *index;
    if (stk_seek_index_create(NULL, &index, NULL) != STK_OK) {
        abort();
    }
    return index;
}

static void decode_with(stk_seek_index *index, const uint8_t *data, size_t size)
{
    const stk_decode_opts opts = {.max_pixels = 1 << 14, .seek_index = index};
    stki_decode_plan plan;
    stki_failure failure;
    if (stki_decode_plan_open(&plan, data, size, &opts, &failure) != STK_OK) {
        return;
    }
    stki_random random = {size};
    stki_decode_plan_narrow(&plan, stki_draw_crop(&random, &(stki_region_limits){0.01, 1, 0.1, 10},
                                                  plan.height, plan.width));
    stki_decoder *decoder = stki_decoder_new();
    uint8_t *pixels = malloc((size_t)(plan.height * plan.width) * 3);
    if (!decoder || !pixels) {
        abort();
    }
    (void)stki_decoder_run(decoder, &plan, pixels, &failure);
    free(pixels);
    stki_decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stk_seek_index *index = new_index();
    stk_status status = stk_seek_index_load(index, fuzz_file(data, size), NULL);
    if (status != STK_OK && status != STK_E_DATA && status != STK_E_INVALID) {
        abort();
    }
    decode_with(index, data, size);
    size_t count;
    struct iovec *entries = stki_seek_index_list(index, 1, &count);
    const stki_seek_key *key = entries && count > 0 ? entries[1].iov_base : NULL;
    if (key && stki_seek_key_points_size(key) <= size) {
        stk_seek_index *forged = new_index();
        stki_seek_index_add(forged, key, data + size - stki_seek_key_points_size(key), INT64_MAX);
        decode_with(forged, data, size);
        stk_seek_index_release(forged);
    }
    free(entries);
    stk_seek_index_release(index);
    return 0;
}
