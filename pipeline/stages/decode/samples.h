/* The channels and the range of decoded pixels, and changes between them. */
#ifndef STOKER_PIPELINE_DECODE_SAMPLES_H
#define STOKER_PIPELINE_DECODE_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct stki_samples {
    int32_t channels; /* 1 or 3 */
    /* The value of white. Above 255 a sample is a uint16_t, and otherwise a byte. */
    int32_t largest;
} stki_samples;

static inline bool stki_is_deep(stki_samples samples)
{
    return samples.largest > UINT8_MAX;
}

static inline int64_t stki_bytes_per_pixel(stki_samples samples)
{
    return (int64_t)samples.channels * (stki_is_deep(samples) ? 2 : 1);
}

static inline void stki_store_sample(void *samples, int64_t index, bool is_deep, uint32_t value)
{
    if (is_deep) {
        ((uint16_t *)samples)[index] = (uint16_t)value;
    } else {
        ((uint8_t *)samples)[index] = (uint8_t)value;
    }
}

/* Whether converting would change no byte. */
bool stki_samples_agree(stki_samples from, stki_samples to);

/* Writes `count` dense pixels, from pixels that lie `step` bytes apart. `to.largest` is 255 or
 * 65535. Deep samples that stay deep keep their values; all others are scaled. */
void stki_samples_convert(void *output, stki_samples to, const uint8_t *input, stki_samples from,
                          ptrdiff_t step, int64_t count);

#endif
