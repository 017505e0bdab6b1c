/* Generated pictures, and JPEG files of them. */
#ifndef STOKER_TESTS_SUPPORT_JPEG_H
#define STOKER_TESTS_SUPPORT_JPEG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum jpeg_colors {
    COLORS_YCBCR,
    COLORS_GREY,
    COLORS_RGB,
    COLORS_CMYK,
    COLORS_YCCK
} jpeg_colors;

/* Zeros give a baseline 4:2:0 file of quality 90. */
typedef struct jpeg_style {
    jpeg_colors colors;
    int across; /* the first component's sampling factors */
    int down;
    int quality;
    int restart_interval;
    int orientation;
    bool optimized; /* it has Huffman tables of its own */
    bool progressive;
    bool arithmetic;
    bool scan_each_component;
    int restart_rows;   /* the interval in rows of MCUs, which differ from scan to scan */
    const void *script; /* of `scan_count` of libjpeg's jpeg_scan_info */
    int scan_count;
} jpeg_style;

/* Dense RGB with gradients and noise, different for each seed; free() it. */
uint8_t *make_picture(int height, int width, uint64_t seed);

/* A file of the dense RGB `pixels`; free() it. `style` may be NULL. */
uint8_t *encode_jpeg(const uint8_t *pixels, int height, int width, const jpeg_style *style,
                     size_t *size);

/* Both of the above. */
uint8_t *make_jpeg(int height, int width, uint64_t seed, const jpeg_style *style, size_t *size);

#endif
