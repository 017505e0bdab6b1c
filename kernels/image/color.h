/* Changes of colour, in place, on u8 pixels. */
#ifndef STOKER_KERNELS_IMAGE_COLOR_H
#define STOKER_KERNELS_IMAGE_COLOR_H

#include <stddef.h>
#include <stdint.h>

/* Dense pixels in any layout. For grey ones, the three channels are the same pointer. */
typedef struct stki_colors {
    uint8_t *red;
    uint8_t *green;
    uint8_t *blue;
    size_t step; /* from one pixel to the next */
    size_t count;
    uint8_t *bytes; /* all the channels together */
    size_t size;
} stki_colors;

/* Each moves the pixels away from something by `factor`: from black, from the image's mean grey,
 * and from each pixel's own grey. */
void stki_scale_brightness(const stki_colors *colors, float factor);
void stki_scale_contrast(const stki_colors *colors, float factor);
void stki_scale_saturation(const stki_colors *colors, float factor);

/* `turns` is from -0.5 to 0.5. HSV's saturation and value stay. */
void stki_turn_hue(const stki_colors *colors, float turns);

/* Each value v becomes 255 - v. */
void stki_invert(uint8_t *values, size_t count);

#endif
