/* How a Huffman JPEG is laid out, taken from the header that libjpeg read. */
#ifndef STOKER_PIPELINE_DECODE_JPEG_LAYOUT_H
#define STOKER_PIPELINE_DECODE_JPEG_LAYOUT_H

#include <stdio.h>

#include <jpeglib.h>

#include "kernels/jpeg/kernels.h"
#include "lib/base/arena.h"

/* Sizes in samples and pixels are those after DCT scaling. */
typedef struct stki_jpeg_component {
    const stki_huffman *dc;
    stki_huffman *ac;
    stki_quantizer quantizer;
    size_t h_blocks; /* in an MCU */
    size_t v_blocks;
    size_t side; /* of a block, in samples */
    size_t width;
    size_t height;
    size_t h_expand; /* pixels for each sample */
    size_t v_expand;
    bool interpolates; /* it is upsampled by interpolation, not by repetition */
} stki_jpeg_component;

typedef struct stki_jpeg_layout {
    J_COLOR_SPACE colors;
    size_t component_count;
    stki_jpeg_component components[STKI_MOST_COMPONENTS];
    size_t mcu_width; /* in pixels */
    size_t mcu_height;
    size_t columns; /* of MCUs */
    size_t rows;
    size_t restart_interval; /* all the MCUs, if there are no restart markers */
    /* libjpeg decodes this many rows of MCUs at a time, and this many rows of pixels ahead. */
    size_t rows_at_once;
    size_t look_ahead;
} stki_jpeg_layout;

/* All but the Huffman tables. False for a file of another kind, or that libjpeg might refuse. */
bool stki_jpeg_layout_measure(stki_jpeg_layout *layout, const struct jpeg_decompress_struct *header,
                              size_t divisor);

/* With the tables. Also false unless the file is sequential with one scan, and with no memory. */
bool stki_jpeg_layout_read(stki_jpeg_layout *layout, const struct jpeg_decompress_struct *header,
                           size_t divisor, stki_arena *scratch);

#endif
