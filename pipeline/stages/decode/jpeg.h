/* Decodes a region of a JPEG: directly if it is an ordinary one, else with libjpeg-turbo. */
#ifndef STOKER_PIPELINE_DECODE_JPEG_H
#define STOKER_PIPELINE_DECODE_JPEG_H

#include <stoker/image.h>

#include "pipeline/stages/decode/codec.h"
#include "pipeline/stages/region.h"

/* For one thread at a time. */
typedef struct stki_jpeg stki_jpeg;

/* NULL with no memory. Each decode takes what it needs from `scratch`, and keeps none of it. */
stki_jpeg *stki_jpeg_new(stki_arena *scratch);
void stki_jpeg_free(stki_jpeg *jpeg);

typedef struct stki_jpeg_request {
    int32_t divisor;    /* of each side, rounding up: 1, 2, 4 or 8 */
    stki_region region; /* within the scaled image */
    int64_t max_scans;
    stk_seek_index *index; /* may be NULL */
    int64_t index_room;    /* the index is not made to grow beyond this */
    bool checks_all;       /* damage below the region counts too */
} stki_jpeg_request;

typedef enum stki_jpeg_route {
    STKI_JPEG_LIBRARY,
    STKI_JPEG_IN_ORDER,   /* directly, from the first block on */
    STKI_JPEG_SOUGHT,     /* directly, from seek points */
    STKI_JPEG_PROGRESSIVE /* directly, all scans side by side */
} stki_jpeg_route;

/* Gives dense RGB: exactly what decoding all of the image and then cropping would. */
stk_status stki_jpeg_decode(stki_jpeg *jpeg, const stki_image_file *file,
                            const stki_jpeg_request *request, uint8_t *pixels,
                            stki_failure *failure);

/* The one that the last decode took. */
stki_jpeg_route stki_jpeg_last_route(const stki_jpeg *jpeg);

#endif
