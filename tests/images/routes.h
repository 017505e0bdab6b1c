/* Decodes one request in every way that we can, with libjpeg as the oracle. It needs no cmocka, so
 * that the fuzz targets can use it. */
#ifndef STOKER_TESTS_IMAGES_ROUTES_H
#define STOKER_TESTS_IMAGES_ROUTES_H

#include "pipeline/stages/decode/jpeg.h"

typedef struct route_report {
    const char *fault;    /* the first disagreement, or NULL */
    stk_status status;    /* libjpeg's */
    bool was_sought;      /* at every SIMD level, once the file was indexed */
    bool was_progressive; /* our decoder of those took it, at every level */
} route_report;

/* A region of the file's image, scaled by `divisor`. */
stki_region random_region(stki_random *random, const stki_image_file *file, int32_t divisor);

/* Tries each SIMD level without an index, while it builds one, and with that one. If all of the
 * image decodes, the pixels must also be a crop of that. */
route_report compare_routes(const stki_image_file *file, int32_t divisor, stki_region region);

#endif
