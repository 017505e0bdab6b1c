/* Colour jitter. */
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

static stk_status move_all_from(stki_canvas *canvas, float origin, float factor)
{
    uint8_t table[STKI_LEVELS];
    stki_move_levels(table, origin, factor);
    stki_canvas_map(canvas, table);
    return STK_OK;
}

static stk_status scale_contrast(stki_canvas *canvas, float factor)
{
    static const int64_t parts[] = {STKI_RED_PART, STKI_GREEN_PART, STKI_BLUE_PART};
    STKI_TRY(stki_canvas_summarize(canvas));
    int64_t sum = 0;
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        sum += parts[channel] * canvas->summaries[canvas->channels > 1 ? channel : 0].sum;
    }
    return move_all_from(canvas, (float)((double)sum / STKI_ALL_PARTS / (double)canvas->count),
                         factor);
}

static stk_status apply(stki_canvas *canvas, int change, float amount)
{
    if (change == BRIGHTNESS) {
        return move_all_from(canvas, 0, amount);
    }
    if (change == CONTRAST) {
        return scale_contrast(canvas, amount);
    }
    if (canvas->channels > 1) {
        const stki_augment_kernels *kernels = canvas->kernels;
        STKI_TRY(stki_canvas_planes(canvas));
        (change == HUE ? kernels->turn_hue : kernels->saturate)(canvas->planes, canvas->count,
                                                                amount);
    }
    return STK_OK;
}

/* Every draw is made even if it goes unused, so that one setting does not shift another's. */
static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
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
    for (int left = CHANGES; left > 0; left--) {
        int64_t pick = stki_random_below(random, left);
        int change = remaining[pick];
        remaining[pick] = remaining[left - 1];
        if (strengths[change] > 0) {
            STKI_TRY(apply(canvas, change, amounts[change]));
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
        .describe = stki_need_grey_or_rgb,
        .paint = paint,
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
