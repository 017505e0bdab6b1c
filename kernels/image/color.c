#include "kernels/image/color.h"

/* The weights of ITU-R BT.601, in thousandths. */
enum {
    RED_WEIGHT = 299,
    GREEN_WEIGHT = 587,
    BLUE_WEIGHT = 114,
    WHOLE_WEIGHT = 1000
};

/* Unlike fminf() and fmaxf(), these compile to one instruction. */
static float lesser(float left, float right)
{
    return left < right ? left : right;
}

static float greater(float left, float right)
{
    return left > right ? left : right;
}

static uint8_t to_level(float value)
{
    return (uint8_t)((int)(2 * lesser(greater(value, 0), UINT8_MAX) + 1) >> 1);
}

static uint8_t move_from(float origin, uint8_t level, float factor)
{
    return to_level(origin + factor * ((float)level - origin));
}

static int32_t weighted_grey(const stki_colors *colors, size_t at)
{
    return RED_WEIGHT * colors->red[at] + GREEN_WEIGHT * colors->green[at] +
           BLUE_WEIGHT * colors->blue[at];
}

/* The loops that store work from a copy of `colors`, since a byte store could alias the original.
 */
static void move_all_from(const stki_colors *colors, float origin, float factor)
{
    const stki_colors copy = *colors;
    uint8_t table[UINT8_MAX + 1];
    for (size_t level = 0; level < sizeof table; level++) {
        table[level] = move_from(origin, (uint8_t)level, factor);
    }
    for (size_t index = 0; index < copy.size; index++) {
        copy.bytes[index] = table[copy.bytes[index]];
    }
}

void stki_scale_brightness(const stki_colors *colors, float factor)
{
    move_all_from(colors, 0, factor);
}

void stki_scale_contrast(const stki_colors *colors, float factor)
{
    int64_t sum = 0;
    for (size_t index = 0; index < colors->count; index++) {
        sum += weighted_grey(colors, index * colors->step);
    }
    move_all_from(colors, (float)((double)sum / WHOLE_WEIGHT / (double)colors->count), factor);
}

void stki_scale_saturation(const stki_colors *colors, float factor)
{
    const stki_colors copy = *colors;
    for (size_t at = 0; at < copy.count * copy.step; at += copy.step) {
        float grey = (float)weighted_grey(&copy, at) / WHOLE_WEIGHT;
        copy.red[at] = move_from(grey, copy.red[at], factor);
        copy.green[at] = move_from(grey, copy.green[at], factor);
        copy.blue[at] = move_from(grey, copy.blue[at], factor);
    }
}

/* Hues are in sixths of a turn, times the chroma, which saves dividing by it. A channel is at its
 * top within one sixth of its own hue, and falls to its bottom over the next. */
static uint8_t channel_at(float distance, float top, float chroma)
{
    distance = greater(distance, -distance);
    distance = lesser(distance, greater(6 * chroma - distance, distance - 6 * chroma));
    return to_level(top - lesser(greater(distance - chroma, 0), chroma));
}

void stki_turn_hue(const stki_colors *colors, float turns)
{
    const stki_colors copy = *colors;
    for (size_t at = 0; at < copy.count * copy.step; at += copy.step) {
        float red = copy.red[at];
        float green = copy.green[at];
        float blue = copy.blue[at];
        float top = greater(red, greater(green, blue));
        float chroma = top - lesser(red, lesser(green, blue));
        float hue = top == red     ? green - blue
                    : top == green ? 2 * chroma + blue - red
                                   : 4 * chroma + red - green;
        hue += 6 * chroma * turns;
        copy.red[at] = channel_at(hue, top, chroma);
        copy.green[at] = channel_at(hue - 2 * chroma, top, chroma);
        copy.blue[at] = channel_at(hue - 4 * chroma, top, chroma);
    }
}

void stki_invert(uint8_t *values, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        values[index] = (uint8_t)(UINT8_MAX - values[index]);
    }
}
