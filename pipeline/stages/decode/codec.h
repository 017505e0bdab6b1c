/* What the decoder needs from each image format. */
#ifndef STOKER_PIPELINE_DECODE_CODEC_H
#define STOKER_PIPELINE_DECODE_CODEC_H

#include <stdbool.h>

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "pipeline/stages/decode/samples.h"
#include "pipeline/stages/region.h"

typedef struct stki_image_file stki_image_file;

typedef struct stki_codec {
    /* Fills in the rest of `file`. Only TIFF's allocates. */
    stk_status (*read_header)(stki_image_file *file, stki_failure *failure);
    /* All of the image, as dense `stored` samples, from a file of at least `least_size`. NULL if
     * the build lacks the library, and for JPEG, which has more to offer: see jpeg.h. */
    stk_status (*decode)(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure);
    /* Optional: whether there is a quicker way to a region, given `room` bytes of the memory limit.
     */
    bool (*offers_region)(const stki_image_file *file, stki_region region, size_t room);
    /* That way. False if anything is amiss, which leaves the file, or its error, to `decode`. */
    bool (*decode_region)(const stki_image_file *file, stki_region region, uint8_t *pixels,
                          stki_arena *scratch);
} stki_codec;

struct stki_image_file {
    const uint8_t *bytes;
    size_t size;
    const char *format;
    const stki_codec *codec;
    /* 8-bit RGB, unless `read_header` says otherwise. */
    stki_samples stored;
    /* It has a palette, or grey of up to 8 bits. */
    bool has_indices;
    /* `decode` is to give one byte a pixel: the palette's index or the grey as stored. */
    bool as_indices;
    /* Where a PNG's `decode_region` keeps libdeflate's state for the next file. */
    void **inflater;
    /* What that may take without reserving it: the worker's own share of the memory limit. */
    size_t spare_memory;
    int64_t height;
    int64_t width;
    int32_t orientation; /* 1 to 8, or 0 */
    int64_t least_size;  /* no whole file with this header can be smaller */
    int64_t
        working_size; /* about what the codec holds besides the pixels, if that grows with them */
};

extern const stki_codec stki_codec_bmp;
extern const stki_codec stki_codec_jpeg;
extern const stki_codec stki_codec_png;
extern const stki_codec stki_codec_pnm;
extern const stki_codec stki_codec_tiff;
extern const stki_codec stki_codec_webp;

/* Recognises the format and reads the header. Sets `file->format` even when it fails. */
stk_status stki_image_file_open(stki_image_file *file, const void *bytes, size_t size,
                                stki_failure *failure);

/* Refuses a file that is too short for the size that its header gives. */
stk_status stki_image_file_check_length(const stki_image_file *file, stki_failure *failure);

/* The orientation in a block of EXIF data, or 0 if it has none or is damaged. */
int32_t stki_exif_orientation(const uint8_t *bytes, size_t size);

#endif
