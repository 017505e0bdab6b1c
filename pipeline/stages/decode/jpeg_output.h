/* Turns rows of MCUs into the pixels of a region: IDCT, upsampling and colour conversion. */
#ifndef STOKER_PIPELINE_STAGES_DECODE_JPEG_OUTPUT_H
#define STOKER_PIPELINE_STAGES_DECODE_JPEG_OUTPUT_H

#include "pipeline/stages/decode/jpeg_layout.h"
#include "pipeline/stages/region.h"

typedef struct stki_jpeg_plane {
    int16_t *blocks;     /* of one row of MCUs */
    size_t block_stride; /* between rows of blocks, in coefficients */
    uint8_t *samples;    /* of the last two rows of MCUs, as a ring */
    size_t stride;
    size_t ring_rows; /* a power of two */
    size_t origin;    /* the component's column of the first sample */
    size_t first;     /* its columns under the region */
    size_t count;
    size_t phase;  /* the pixels of the first sample that lie left of the region */
    uint8_t *line; /* one row, upsampled */
} stki_jpeg_plane;

typedef struct stki_jpeg_output {
    const stki_jpeg_layout *layout;
    const stki_jpeg_kernels *kernels;
    stki_region region;
    uint8_t *pixels;
    /* The MCUs that the region needs. */
    size_t first_column;
    size_t end_column;
    size_t first_row;
    size_t end_row;
    size_t next_y; /* the first row of pixels still to write */
    stki_jpeg_plane planes[STKI_MOST_COMPONENTS];
} stki_jpeg_output;

/* Aims the blocks of `scan` at its own buffers, starting from `first_column`. False with no memory.
 */
bool stki_jpeg_output_open(stki_jpeg_output *output, const stki_jpeg_layout *layout,
                           const stki_jpeg_kernels *kernels, stki_region region, uint8_t *pixels,
                           stki_scan *scan, stki_arena *scratch);

/* For each row from `first_row` to `end_row` in turn, once its MCUs are read. False if the IDCT
 * is. */
bool stki_jpeg_output_row(stki_jpeg_output *output, size_t row);

#endif
