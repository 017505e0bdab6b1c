#include "tests/images/routes.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/cpu.h"

typedef struct outcome {
    uint8_t *pixels;
    size_t size;
    stk_status status;
    stki_jpeg_route route;
    stki_failure failure;
} outcome;

static void draw_span(stki_random *random, int64_t side, int64_t *start, int64_t *length)
{
    int64_t kind = stki_random_below(random, 8);
    *start = kind == 0 ? 0 : stki_random_below(random, side);
    *length = kind == 1   ? 1
              : kind == 2 ? side - *start
                          : 1 + stki_random_below(random, side - *start);
}

stki_region random_region(stki_random *random, const stki_image_file *file, int32_t divisor)
{
    stki_region region;
    draw_span(random, stki_divide_up(file->height, divisor), &region.top, &region.height);
    draw_span(random, stki_divide_up(file->width, divisor), &region.left, &region.width);
    return region;
}

/* With no SIMD and no index, libjpeg does it all. */
static void decode(outcome *result, const stki_image_file *file, const stki_jpeg_request *request,
                   int level)
{
    static uint8_t filling;
    stki_arena scratch = {0};
    stki_cpu_limit(level);
    stki_jpeg *jpeg = stki_jpeg_new(&scratch);
    stki_cpu_limit(STKI_LEVEL_ANY);
    result->size = (size_t)(request->region.height * request->region.width) * STKI_RGB;
    result->pixels = malloc(result->size);
    if (!jpeg || !result->pixels) {
        abort();
    }
    memset(result->pixels, filling++, result->size);
    result->status = stki_jpeg_decode(jpeg, file, request, result->pixels, &result->failure);
    result->route = stki_jpeg_last_route(jpeg);
    stki_jpeg_free(jpeg);
    stki_arena_free(&scratch);
}

static bool verdicts_agree(const outcome *expected, const outcome *actual)
{
    return actual->status == expected->status &&
           (actual->status == STK_OK ||
            strcmp(actual->failure.cause, expected->failure.cause) == 0);
}

static const char *compare(const outcome *expected, const outcome *actual)
{
    if (!verdicts_agree(expected, actual)) {
        return "the verdicts differ";
    }
    return actual->status == STK_OK && memcmp(actual->pixels, expected->pixels, actual->size) != 0
               ? "the pixels differ"
               : NULL;
}

static const char *compare_with_whole(const outcome *part, const stki_image_file *file,
                                      stki_jpeg_request request)
{
    const stki_region region = request.region;
    request.region = (stki_region){.height = stki_divide_up(file->height, request.divisor),
                                   .width = stki_divide_up(file->width, request.divisor)};
    outcome whole;
    decode(&whole, file, &request, STKI_LEVEL_C);
    bool is_same = request.checks_all ? verdicts_agree(&whole, part)
                                      : whole.status != STK_OK || part->status == STK_OK;
    for (int64_t row = 0; is_same && whole.status == STK_OK && row < region.height; row++) {
        int64_t first = (region.top + row) * request.region.width + region.left;
        is_same = memcmp(part->pixels + row * region.width * STKI_RGB,
                         whole.pixels + first * STKI_RGB, (size_t)region.width * STKI_RGB) == 0;
    }
    free(whole.pixels);
    return is_same ? NULL : "the region is no crop of the whole";
}

route_report compare_routes(const stki_image_file *file, int32_t divisor, stki_region region)
{
    stki_jpeg_request request = {divisor, region, .max_scans = 100, .index_room = INT64_MAX};
    request.checks_all = (region.top + region.width) % 3 == 0;
    outcome expected;
    decode(&expected, file, &request, STKI_LEVEL_C);
    route_report report = {.status = expected.status, .was_sought = true, .was_progressive = true};
    report.fault = expected.route == STKI_JPEG_LIBRARY
                       ? compare_with_whole(&expected, file, request)
                       : "the oracle is not libjpeg";
    for (int level = 0; stki_cpu_limit(level); level++) {
        stk_seek_index *index;
        if (stk_seek_index_create(NULL, &index, NULL) != STK_OK) {
            abort();
        }
        for (int pass = level == STKI_LEVEL_C; pass < 3; pass++) {
            outcome actual;
            request.index = pass > 0 ? index : NULL;
            decode(&actual, file, &request, level);
            report.fault = report.fault ? report.fault : compare(&expected, &actual);
            report.was_progressive &= actual.route == STKI_JPEG_PROGRESSIVE;
            report.was_sought &= pass < 2 || actual.route == STKI_JPEG_SOUGHT;
            free(actual.pixels);
        }
        stk_seek_index_release(index);
    }
    free(expected.pixels);
    return report;
}
