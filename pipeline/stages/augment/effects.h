/* Pillow's changes of value, to its very bytes, for one or three channels. Each is a stage in
 * adjust.c, and a choice of the policies. */
#ifndef STOKER_PIPELINE_STAGES_AUGMENT_EFFECTS_H
#define STOKER_PIPELINE_STAGES_AUGMENT_EFFECTS_H

#include "pipeline/stages/image/canvas.h"

/* Fails only with no scratch memory. */
typedef stk_status stki_effect(stki_canvas *canvas, double amount);

/* `amount` is a factor on each value's distance from black, from the image's mean grey, from its
 * pixel's grey, and from the smoothed image. */
stki_effect stki_adjust_brightness;
stki_effect stki_adjust_contrast;
stki_effect stki_adjust_saturation;
stki_effect stki_adjust_sharpness;

/* Inverts the values from `amount` upwards. */
stki_effect stki_solarize;
/* These two round `amount` down. One adds it to the darker half of the levels, and the other keeps
 * that many bits. */
stki_effect stki_solarize_add;
stki_effect stki_posterize;

/* These have no amount. */
stki_effect stki_grayscale;
stki_effect stki_equalize;
stki_effect stki_autocontrast;

#endif
