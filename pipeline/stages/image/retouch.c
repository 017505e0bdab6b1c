/* Colour jitter and random erasing. */
#include <string.h>

#include "kernels/image/color.h"
#include "pipeline/stages/image/render.h"

static stki_colors colors_of(const stki_image *image)
{
    const stki_pixel_format *format = &image->format;
    size_t count = (size_t)(image->height * image->width);
    size_t channel_step = format->layout == STK_CHW ? count : 1;
    if (format->channels == 1) {
        channel_step = 0;
    }
    return (stki_colors){
        .red = image->data + stki_stored_channel(format, 0) * channel_step,
        .green = image->data + channel_step,
        .blue = image->data + stki_stored_channel(format, 2) * channel_step,
        .step = stki_interleaved_count(format),
        .count = count,
        .bytes = image->data,
        .size = count * (size_t)format->channels,
    };
}

/* Every draw is made even if it goes unused, so that one setting does not shift another's. */
static void jitter(const stki_image *image, const double *strengths, stki_random *random)
{
    static void (*const changes[STKI_JITTERS])(const stki_colors *, float) = {
        [STKI_BRIGHTNESS] = stki_scale_brightness,
        [STKI_CONTRAST] = stki_scale_contrast,
        [STKI_SATURATION] = stki_scale_saturation,
        [STKI_HUE] = stki_turn_hue,
    };
    float amounts[STKI_JITTERS];
    for (int change = 0; change < STKI_JITTERS; change++) {
        double center = change == STKI_HUE ? 0 : 1;
        double low = center - strengths[change];
        low = change != STKI_HUE && low < 0 ? 0 : low;
        amounts[change] =
            (float)(low + stki_random_uniform(random) * (center + strengths[change] - low));
    }
    int remaining[STKI_JITTERS] = {STKI_BRIGHTNESS, STKI_CONTRAST, STKI_SATURATION, STKI_HUE};
    stki_colors colors = colors_of(image);
    for (int left = STKI_JITTERS; left > 0; left--) {
        int64_t pick = stki_random_below(random, left);
        int change = remaining[pick];
        remaining[pick] = remaining[left - 1];
        bool needs_color = change == STKI_SATURATION || change == STKI_HUE;
        if (strengths[change] > 0 && (image->format.channels > 1 || !needs_color)) {
            changes[change](&colors, amounts[change]);
        }
    }
}

static void erase(const stki_image *image, stki_region patch)
{
    int64_t pixel_size = (int64_t)stki_pixel_size(&image->format);
    for (int64_t plane = 0; plane < (int64_t)stki_plane_count(&image->format); plane++) {
        for (int64_t row = patch.top; row < patch.top + patch.height; row++) {
            int64_t first = (plane * image->height + row) * image->width + patch.left;
            memset(image->data + first * pixel_size, 0, (size_t)(patch.width * pixel_size));
        }
    }
}

void stki_image_retouch(const stki_image *image, const stki_operation *operation,
                        const stk_call *call)
{
    stki_random random = stki_call_random_for(call, operation->salt);
    if (operation->kind == STKI_OP_JITTER) {
        jitter(image, operation->jitter, &random);
    } else if (stki_random_uniform(&random) < operation->probability) {
        erase(image, stki_draw_erasure(&random, &operation->limits, image->height, image->width));
    }
}
