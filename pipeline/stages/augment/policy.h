/* The draws of RandAugment and TrivialAugment. They decide users' data, so they may never change:
 * docs/augmentation.md specifies them, and the tests pin them. */
#ifndef STOKER_PIPELINE_STAGES_AUGMENT_POLICY_H
#define STOKER_PIPELINE_STAGES_AUGMENT_POLICY_H

#include <stdbool.h>

#include "lib/base/random.h"

/* torchvision draws from the first 14, and timm from all but the first. */
typedef enum stki_change_kind {
    STKI_IDENTITY,
    STKI_SHEAR_X,
    STKI_SHEAR_Y,
    STKI_TRANSLATE_X,
    STKI_TRANSLATE_Y,
    STKI_ROTATE,
    STKI_BRIGHTNESS,
    STKI_SATURATION,
    STKI_CONTRAST,
    STKI_SHARPNESS,
    STKI_POSTERIZE,
    STKI_SOLARIZE,
    STKI_AUTOCONTRAST,
    STKI_EQUALIZE,
    STKI_INVERT,
    STKI_SOLARIZE_ADD,
    STKI_CHANGE_KINDS
} stki_change_kind;

typedef struct stki_change {
    stki_change_kind kind;
    double amount; /* as the stage of that name takes it, but with shifts in pixels */
} stki_change;

typedef enum stki_policy_form {
    STKI_RAND_AUGMENT,
    STKI_TRIVIAL_AUGMENT,
    STKI_TIMM_RAND_AUGMENT
} stki_policy_form;

enum {
    /* The greatest magnitudes. */
    STKI_TORCHVISION_MAGNITUDE = 30,
    STKI_TIMM_MAGNITUDE = 10
};

typedef struct stki_policy {
    stki_policy_form form;
    double magnitude;
    /* Only timm has these. */
    double magnitude_std; /* infinite for a magnitude that is uniform from 0 */
    double probability;
    int32_t is_increasing;
} stki_policy;

/* One change to an image of that size. */
stki_change stki_policy_draw(const stki_policy *policy, stki_random *random, int64_t height,
                             int64_t width);

#endif
