/* Our own decoding of sequential and progressive JPEGs, at each SIMD level and with a seek index,
 * must agree with libjpeg's. */
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/stages/decode/decoder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/images/routes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A photo is let in, but not a few bytes that claim its size. */
    const stk_decode_opts opts = {.max_pixels = (1 << 14) + 8 * (int64_t)size};
    stki_decode_plan plan;
    stki_failure failure;
    if (stki_decode_plan_open(&plan, data, size, &opts, &failure) != STK_OK ||
        plan.file.codec != &stki_codec_jpeg) {
        return 0;
    }
    stki_random random = {stki_combine(size, data[size / 2])};
    int32_t divisor = stki_random_below(&random, 2) ? 1 : 2 << stki_random_below(&random, 3);
    const char *fault =
        compare_routes(&plan.file, divisor, random_region(&random, &plan.file, divisor)).fault;
    if (fault) {
        fprintf(stderr, "at 1/%d: %s\n", divisor, fault);
        abort();
    }
    return 0;
}
