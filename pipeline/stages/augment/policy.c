#include "pipeline/stages/augment/policy.h"

#include <limits.h>
#include <math.h>

#include "lib/base/distributions.h"

/* How far each change goes at the greatest magnitude. */
typedef struct reach {
    double shear;
    double shift_share; /* of the side */
    double shift_pixels;
    double degrees;
    double factor; /* away from 1 */
    double lost_bits;
} reach;

static const reach reaches[] = {
    [STKI_RAND_AUGMENT] = {0.3, 150.0 / 331, 0, 30, 0.9, 4},
    [STKI_TRIVIAL_AUGMENT] = {0.99, 0, 32, 135, 0.99, 6},
    [STKI_TIMM_RAND_AUGMENT] = {0.3, 0.45, 0, 30, 0.9, 4},
};

/* torchvision takes an amount from a table that torch.linspace() makes in single precision. Its
 * rounding is followed, since it can decide whether a level is at a threshold or below it. */
static double table_entry(double first, double last, double magnitude)
{
    const double step = ((float)last - (float)first) / STKI_TORCHVISION_MAGNITUDE;
    return (float)(2 * magnitude < STKI_TORCHVISION_MAGNITUDE
                       ? (float)first + step * magnitude
                       : (float)last - step * (STKI_TORCHVISION_MAGNITUDE - magnitude));
}

/* In both, `sign` is 1 or -1, and `side` is the one that a shift goes along. */
static double torchvision_amount(stki_change_kind kind, const reach *most, double magnitude,
                                 double sign, double side)
{
    switch (kind) {
    case STKI_SHEAR_X:
    case STKI_SHEAR_Y:
        return sign * table_entry(0, most->shear, magnitude);
    case STKI_TRANSLATE_X:
    case STKI_TRANSLATE_Y:
        return sign *
               floor(table_entry(0, most->shift_share * side + most->shift_pixels, magnitude));
    case STKI_ROTATE:
        return sign * table_entry(0, most->degrees, magnitude);
    case STKI_BRIGHTNESS:
    case STKI_SATURATION:
    case STKI_CONTRAST:
    case STKI_SHARPNESS:
        return 1 + sign * table_entry(0, most->factor, magnitude);
    case STKI_POSTERIZE:
        return round(CHAR_BIT - table_entry(0, most->lost_bits, magnitude));
    case STKI_SOLARIZE:
        return UINT8_MAX * table_entry(1, 0, magnitude);
    default:
        return 0;
    }
}

static double timm_amount(stki_change_kind kind, bool is_increasing, double magnitude, double sign,
                          double side)
{
    const reach *most = &reaches[STKI_TIMM_RAND_AUGMENT];
    const double strength = magnitude / STKI_TIMM_MAGNITUDE;
    const double levels = UINT8_MAX + 1;
    const double greatest_addition = 110;
    switch (kind) {
    case STKI_SHEAR_X:
    case STKI_SHEAR_Y:
        return sign * strength * most->shear;
    case STKI_ROTATE:
        return sign * strength * most->degrees;
    case STKI_TRANSLATE_X:
    case STKI_TRANSLATE_Y:
        return sign * strength * most->shift_share * side;
    case STKI_BRIGHTNESS:
    case STKI_SATURATION:
    case STKI_CONTRAST:
    case STKI_SHARPNESS:
        return 1 + (is_increasing ? sign * strength : 2 * strength - 1) * most->factor;
    case STKI_POSTERIZE:
        /* It never keeps more than the four bits that the others lose at most. */
        return is_increasing ? most->lost_bits - floor(strength * most->lost_bits)
                             : floor(strength * most->lost_bits);
    case STKI_SOLARIZE:
        return is_increasing ? levels - floor(strength * levels) : floor(strength * levels);
    case STKI_SOLARIZE_ADD:
        return floor(strength * greatest_addition);
    default:
        return 0;
    }
}

static double draw_magnitude(const stki_policy *policy, stki_random *random)
{
    if (policy->form == STKI_TRIVIAL_AUGMENT) {
        return (double)stki_random_below(random, STKI_TORCHVISION_MAGNITUDE + 1);
    }
    if (policy->form == STKI_RAND_AUGMENT) {
        return policy->magnitude;
    }
    double magnitude = isinf(policy->magnitude_std)
                           ? policy->magnitude * stki_random_uniform(random)
                           : policy->magnitude + policy->magnitude_std * stki_random_normal(random);
    return fmin(fmax(magnitude, 0), STKI_TIMM_MAGNITUDE);
}

stki_change stki_policy_draw(const stki_policy *policy, stki_random *random, int64_t height,
                             int64_t width)
{
    const bool is_timm = policy->form == STKI_TIMM_RAND_AUGMENT;
    const stki_change_kind kind =
        (stki_change_kind)(is_timm ? 1 + stki_random_below(random, STKI_CHANGE_KINDS - 1)
                                   : stki_random_below(random, STKI_INVERT));
    if (is_timm && stki_random_uniform(random) >= policy->probability) {
        return (stki_change){STKI_IDENTITY, 0};
    }
    const double magnitude = draw_magnitude(policy, random);
    const double sign = stki_random_below(random, 2) ? -1 : 1;
    const double side = (double)(kind == STKI_TRANSLATE_X ? width : height);
    return (stki_change){
        kind, is_timm ? timm_amount(kind, policy->is_increasing, magnitude, sign, side)
                      : torchvision_amount(kind, &reaches[policy->form], magnitude, sign, side)};
}
