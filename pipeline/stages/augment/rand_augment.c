/* RandAugment, in torchvision's and timm's forms, and TrivialAugment. */
#include <math.h>

#include "pipeline/stages/augment/affine.h"
#include "pipeline/stages/augment/effects.h"
#include "pipeline/stages/augment/policy.h"

enum {
    MOST_CHANGES = 100
};

typedef struct augment {
    stki_warp_style style;
    int32_t count;
    stki_policy policy;
} augment;

static stk_status apply(stki_canvas *canvas, stki_change change, const stki_warp_style *style,
                        stki_random *random)
{
    static stki_effect *const effects[STKI_CHANGE_KINDS] = {
        [STKI_BRIGHTNESS] = stki_adjust_brightness,
        [STKI_SATURATION] = stki_adjust_saturation,
        [STKI_CONTRAST] = stki_adjust_contrast,
        [STKI_SHARPNESS] = stki_adjust_sharpness,
        [STKI_POSTERIZE] = stki_posterize,
        [STKI_SOLARIZE] = stki_solarize,
        [STKI_AUTOCONTRAST] = stki_autocontrast,
        [STKI_EQUALIZE] = stki_equalize,
        [STKI_INVERT] = stki_solarize, /* from an amount of 0 */
        [STKI_SOLARIZE_ADD] = stki_solarize_add,
    };
    if (effects[change.kind]) {
        return effects[change.kind](canvas, change.amount);
    }
    if (change.kind == STKI_IDENTITY) {
        return STK_OK;
    }
    const stki_movement movement = {
        .degrees = change.kind == STKI_ROTATE ? change.amount : 0,
        .shear_x = change.kind == STKI_SHEAR_X ? change.amount : 0,
        .shear_y = change.kind == STKI_SHEAR_Y ? change.amount : 0,
        .shift_x = change.kind == STKI_TRANSLATE_X ? change.amount : 0,
        .shift_y = change.kind == STKI_TRANSLATE_Y ? change.amount : 0,
        .scale = 1,
        .is_about_corner = change.kind != STKI_ROTATE,
    };
    return stki_move(canvas, &movement, style, random);
}

static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
    const augment *how = arguments;
    for (int32_t done = 0; done < how->count; done++) {
        const stki_change change =
            stki_policy_draw(&how->policy, random, canvas->image.height, canvas->image.width);
        STKI_TRY(apply(canvas, change, &how->style, random));
    }
    return STK_OK;
}

static stk_status build(stk_dataset **dataset, augment *how, const char *kind,
                        stki_failure *failure)
{
    const stki_policy *policy = &how->policy;
    uint64_t settings = stki_combine((uint64_t)how->count, (uint64_t)policy->is_increasing);
    settings = stki_fingerprint_number(settings, policy->magnitude);
    settings = stki_fingerprint_number(settings, policy->magnitude_std);
    stki_operation operation = {
        .kind = kind,
        .flags = STKI_OP_RANDOM,
        .size = sizeof *how,
        .settings = stki_fingerprint_number(settings, policy->probability),
        .describe = stki_need_grey_or_rgb,
        .paint = paint,
    };
    return stki_add_warping(dataset, &operation, &how->style, failure);
}

static stk_status build_torchvision(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    augment *how = arguments;
    how->policy.form = STKI_RAND_AUGMENT;
    return build(dataset, how, "rand_augment", failure);
}

static stk_status build_trivial(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    augment *how = arguments;
    how->policy.form = STKI_TRIVIAL_AUGMENT;
    how->count = 1;
    return build(dataset, how, "trivial_augment", failure);
}

static stk_status build_timm(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    static const double imagenet_mean[] = {124, 116, 104};
    augment *how = arguments;
    how->policy.form = STKI_TIMM_RAND_AUGMENT;
    stki_image image;
    STKI_TRY(stki_image_of_field(*dataset, how->style.field, &image, failure));
    if (!how->style.fills.image.items) {
        how->style.fills.image =
            (stki_list){imagenet_mean, image.format.channels == STKI_RGB ? STKI_RGB : 1};
    }
    return build(dataset, how, "timm_rand_augment", failure);
}

/* clang-format off */
#define COUNT_AND_MAGNITUDE(greatest)                                                              \
    {STKI_PARAM(augment, count, INTEGER), "How many changes are drawn.", .number = 2,              \
     .most = MOST_CHANGES},                                                                        \
    {STKI_PARAM_AT("magnitude", augment, policy.magnitude, NUMBER), "How strong they are.",        \
     .number = 9, .most = (greatest)}
/* clang-format on */

const stki_definition stki_def_rand_augment = {
    "rand_augment",
    "Applies a few changes of one strength, drawn as torchvision's RandAugment does.",
    (const stki_param[]){
        STKI_WARP_FIELD(augment),
        COUNT_AND_MAGNITUDE(STKI_TORCHVISION_MAGNITUDE),
        STKI_WARP_PARAMS(augment, 1, "0"),
        {0},
    },
    STKI_ARGUMENTS(augment),
    .build = build_torchvision,
};

const stki_definition stki_def_trivial_augment = {
    "trivial_augment",
    "Applies one change of any strength, drawn as torchvision's TrivialAugmentWide does.",
    (const stki_param[]){STKI_WARP_FIELD(augment), STKI_WARP_PARAMS(augment, 1, "0"), {0}},
    STKI_ARGUMENTS(augment),
    .build = build_trivial,
};

const stki_definition stki_def_timm_rand_augment = {
    "timm_rand_augment",
    "RandAugment as timm has it. The defaults are its rand-m9-mstd0.5-inc1, which DeiT uses.",
    (const stki_param[]){
        STKI_WARP_FIELD(augment),
        COUNT_AND_MAGNITUDE(STKI_TIMM_MAGNITUDE),
        {STKI_PARAM_AT("magnitude_std", augment, policy.magnitude_std, NUMBER),
         "The deviation of each change's magnitude; \"inf\" makes that uniform from 0.",
         .number = 0.5, .most = INFINITY},
        {STKI_PARAM_AT("probability", augment, policy.probability, NUMBER),
         "The chance that a change that was drawn is applied.", .number = 0.5, .most = 1},
        {STKI_PARAM_AT("increasing", augment, policy.is_increasing, BOOLEAN),
         "Whether every change grows with the magnitude, which is timm's inc1.", .number = 1},
        STKI_WARP_PARAMS(augment, STKI_CUBIC_TAPS, "124, 116 and 104"),
        {0},
    },
    STKI_ARGUMENTS(augment),
    .build = build_timm,
};
