/* Colour jitter. */
#include "kernels/image/color.h"
#include "kernels/image/kernels.h"
#include "pipeline/stages/image/operation.h"

enum {
    BRIGHTNESS,
    CONTRAST,
    SATURATION,
    HUE,
    CHANGES
};

/* A factor beyond this turns every level but zero to white. */
enum {
    STRONGEST = 255
};

typedef struct jitter {
    const char *field;
    double strengths[CHANGES];
    stk_jitter_opts opts;
} jitter;

static stk_status check(const void *arguments, stki_image *image, stki_failure *failure)
{
    if (image->format.channels != 1 && image->format.channels != STKI_RGB) {
        return stki_fail(failure, STK_E_INVALID,
                         "this needs one or three channels, and field \"%s\" has %lld",
                         ((const jitter *)arguments)->field, (long long)image->format.channels);
    }
    return STK_OK;
}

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
static stk_status edit(const void *arguments, stki_random *random, const stki_image *image,
                       stk_call *call)
{
    static void (*const changes[CHANGES])(const stki_colors *, float) = {
        [BRIGHTNESS] = stki_scale_brightness,
        [CONTRAST] = stki_scale_contrast,
        [SATURATION] = stki_scale_saturation,
        [HUE] = stki_turn_hue,
    };
    (void)call;
    const double *strengths = ((const jitter *)arguments)->strengths;
    float amounts[CHANGES];
    for (int change = 0; change < CHANGES; change++) {
        double center = change == HUE ? 0 : 1;
        double low = center - strengths[change];
        low = change != HUE && low < 0 ? 0 : low;
        amounts[change] =
            (float)(low + stki_random_uniform(random) * (center + strengths[change] - low));
    }
    int remaining[CHANGES] = {BRIGHTNESS, CONTRAST, SATURATION, HUE};
    stki_colors colors = colors_of(image);
    for (int left = CHANGES; left > 0; left--) {
        int64_t pick = stki_random_below(random, left);
        int change = remaining[pick];
        remaining[pick] = remaining[left - 1];
        bool needs_color = change == SATURATION || change == HUE;
        if (strengths[change] > 0 && (image->format.channels > 1 || !needs_color)) {
            changes[change](&colors, amounts[change]);
        }
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const jitter *given = arguments;
    stki_operation operation = {
        .kind = "color_jitter",
        .flags = STKI_OP_RANDOM | STKI_OP_NEEDS_U8,
        .field = given->field,
        .arguments = given,
        .size = sizeof *given,
        .describe = check,
        .edit = edit,
    };
    memcpy(&operation.old_settings[5], given->strengths, sizeof given->strengths);
    return stki_image_add(dataset, &operation, failure);
}

static const stki_param params[] = {
    STKI_IMAGE_FIELD(jitter),
    {STKI_PARAM_AT("brightness", jitter, strengths[BRIGHTNESS], NUMBER),
     "How far the factor for brightness may be from 1.", .most = STRONGEST},
    {STKI_PARAM_AT("contrast", jitter, strengths[CONTRAST], NUMBER),
     "How far the factor for contrast may be from 1.", .most = STRONGEST},
    {STKI_PARAM_AT("saturation", jitter, strengths[SATURATION], NUMBER),
     "How far the factor for saturation may be from 1.", .most = STRONGEST},
    {STKI_PARAM_AT("hue", jitter, strengths[HUE], NUMBER),
     "The most that the hue may move, as a part of a full turn.", .most = 0.5},
    {0},
};

const stki_definition stki_def_color_jitter = {
    "color_jitter", "Changes brightness, contrast, saturation and hue at random.", params,
    STKI_ARGUMENTS_WITH_OPTS(jitter), .build = build};

stk_dataset *stk_ds_color_jitter(stk_dataset *dataset, const char *field, double brightness,
                                 double contrast, double saturation, double hue,
                                 const stk_jitter_opts *opts)
{
    jitter given = {field, .strengths = {brightness, contrast, saturation, hue}};
    return stki_ds_build(dataset, &stki_def_color_jitter, &given, opts);
}
