/* The stages that each apply one effect. */
#include <limits.h>

#include "pipeline/stages/augment/effects.h"
#include "pipeline/stages/augment/interval.h"
#include "pipeline/stages/image/operation.h"

enum {
    /* A factor beyond this turns every level but zero to white. */
    GREATEST_FACTOR = 255
};

/* What tells one of these stages from another. */
typedef struct variety {
    const stki_definition *definition;
    stki_effect *effect;
    double greatest_amount;
    bool is_whole; /* its amount is a whole number */
} variety;

typedef struct adjust {
    const char *field;
    stki_list given;
    stki_interval amount;
    const variety *kind;
} adjust;

static stk_status paint(const void *arguments, stki_random *random, stki_canvas *canvas)
{
    const adjust *how = arguments;
    const stki_interval amount = how->amount;
    return how->kind->effect(
        canvas, how->kind->is_whole
                    ? amount.low +
                          (double)stki_random_below(random, (int64_t)(amount.high - amount.low) + 1)
                    : stki_interval_draw(amount, random));
}

static stk_status build(stk_dataset **dataset, adjust *how, const variety *kind,
                        stki_failure *failure)
{
    const char *name = kind->definition->params[1].name;
    how->kind = kind;
    STKI_TRY(stki_interval_read(&how->amount, name, how->given,
                                (stki_interval){0, kind->greatest_amount}, failure));
    if (kind->is_whole &&
        (how->amount.low != (int)how->amount.low || how->amount.high != (int)how->amount.high)) {
        return stki_fail(failure, STK_E_INVALID, "%s must be a whole number", name);
    }
    const stki_operation operation = {
        .kind = kind->definition->name,
        .flags = STKI_OP_NEEDS_U8 | (stki_interval_is_random(how->amount) ? STKI_OP_RANDOM : 0U),
        .field = how->field,
        .arguments = how,
        .size = sizeof *how,
        .settings = stki_interval_hash(0, how->amount),
        .describe = stki_need_grey_or_rgb,
        .paint = paint,
    };
    return stki_image_add(dataset, &operation, failure);
}

/* Defines the stage `name`, whose effect is stki_`name`. Its list of parameters goes on with the
 * last arguments. */
#define STAGE(name, help, greatest_amount, is_whole, ...)                                          \
    extern const stki_definition stki_def_##name;                                                  \
    static stk_status build_##name(stk_dataset **dataset, void *arguments, stki_failure *failure)  \
    {                                                                                              \
        static const variety kind = {&stki_def_##name, stki_##name, greatest_amount, is_whole};    \
        return build(dataset, arguments, &kind, failure);                                          \
    }                                                                                              \
    const stki_definition stki_def_##name = {                                                      \
        #name, help, (const stki_param[]){STKI_IMAGE_FIELD(adjust), __VA_ARGS__},                  \
        STKI_ARGUMENTS(adjust), .build = build_##name}

/* clang-format off */
#define AMOUNT(label, help)                                                                        \
    {STKI_PARAM_AT(label, adjust, given, NUMBERS), help " A list of two is a range to draw from.", \
     .is_required = true}, {0}

STAGE(adjust_brightness, "Scales each value, as Pillow's ImageEnhance.Brightness does.",
      GREATEST_FACTOR, false, AMOUNT("factor", "0 gives black, and 1 changes nothing."));
STAGE(adjust_contrast, "Scales the distance from the image's mean grey, as Pillow does.",
      GREATEST_FACTOR, false, AMOUNT("factor", "0 gives one grey, and 1 changes nothing."));
STAGE(adjust_saturation, "Scales the distance from each pixel's grey, as Pillow's Color does.",
      GREATEST_FACTOR, false, AMOUNT("factor", "0 gives grey, and 1 changes nothing."));
STAGE(adjust_sharpness, "Scales the distance from the smoothed image, as Pillow does.",
      GREATEST_FACTOR, false, AMOUNT("factor", "0 smooths, and 1 changes nothing."));
STAGE(solarize, "Inverts the values at or above a threshold.",
      STKI_LEVELS, false, AMOUNT("threshold", "From 0 to 256."));
STAGE(solarize_add, "Adds to the values below 128.",
      UINT8_MAX, true, AMOUNT("amount", "From 0 to 255."));
STAGE(posterize, "Keeps only the highest bits of each value.",
      CHAR_BIT, true, AMOUNT("bits", "How many, from 0 to 8."));
STAGE(grayscale, "Sets each channel to the pixel's grey.", 0, false, {0});
STAGE(equalize, "Evens out each channel's histogram.", 0, false, {0});
STAGE(autocontrast, "Stretches each channel to reach from 0 to 255.", 0, false, {0});
/* clang-format on */
