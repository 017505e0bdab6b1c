/* The reference for reading pixels along a line, and the weights that it uses. */
#include <string.h>

#include "kernels/augment/kernels.h"
#include "lib/base/arith.h"

enum {
    ONE = 1 << STKI_WARP_WEIGHT_BITS,
    CUBE_SHIFT = 3 * STKI_PHASE_BITS - STKI_WARP_WEIGHT_BITS
};

/* Pillow's warps use the cubic with a = -1, where its resizing has -0.5. At a distance t beyond the
 * second tap, its outer weights are -t (1 - t)^2 and -t^2 (1 - t). Each inner one is the linear
 * weight less the outer one beside it, so the four add up to exactly one. */
/* clang-format off */
#define REST(t) (STKI_PHASES - (t))
#define SHARE(t) ((t) * (ONE / STKI_PHASES))
#define DIP(t) (((t) * REST(t) * REST(t) + (1 << (CUBE_SHIFT - 1))) >> CUBE_SHIFT)
#define LINEAR(t) {SHARE(REST(t)), SHARE(t)},
#define CUBIC(t) {-DIP(t), SHARE(REST(t)) + DIP(t), SHARE(t) + DIP(REST(t)), -DIP(REST(t))},

#define ROWS_4(ROW, t) ROW(t) ROW((t) + 1) ROW((t) + 2) ROW((t) + 3)
#define ROWS_16(ROW, t)                                                                            \
    ROWS_4(ROW, t) ROWS_4(ROW, (t) + 4) ROWS_4(ROW, (t) + 8) ROWS_4(ROW, (t) + 12)
#define ROWS_64(ROW, t)                                                                            \
    ROWS_16(ROW, t) ROWS_16(ROW, (t) + 16) ROWS_16(ROW, (t) + 32) ROWS_16(ROW, (t) + 48)
#define ROWS_256(ROW, t)                                                                           \
    ROWS_64(ROW, t) ROWS_64(ROW, (t) + 64) ROWS_64(ROW, (t) + 128) ROWS_64(ROW, (t) + 192)
#define EVERY_PHASE(ROW) ROWS_256(ROW, 0) ROWS_256(ROW, 256) ROWS_256(ROW, 512) ROWS_256(ROW, 768)
/* clang-format on */

const int16_t stki_linear_weights[STKI_PHASES + 1][STKI_CUBIC_TAPS] = {EVERY_PHASE(LINEAR)};
const int16_t stki_cubic_weights[STKI_PHASES + 1][STKI_CUBIC_TAPS] = {EVERY_PHASE(CUBIC)};

/* With a constant `size`, a pixel is one move. All but the last may copy more than they need. */
static inline void pick(uint8_t *target, size_t count, stki_path path, size_t channels, size_t size)
{
    for (; count > 1; count--, target += channels) {
        memcpy(target, stki_first_tap(&path, path.x, path.y, channels), size);
        path.x += path.step_x;
        path.y += path.step_y;
    }
    memcpy(target, stki_first_tap(&path, path.x, path.y, channels), channels);
}

static void sample_nearest(uint8_t *target, size_t count, const stki_path *path)
{
    if (path->step_x == INT64_C(1) << STKI_POSITION_BITS && path->step_y == 0) {
        memcpy(target, stki_first_tap(path, path->x, path->y, path->channels),
               count * path->channels);
    } else if (path->channels == 1) {
        pick(target, count, *path, 1, 1);
    } else if (path->channels == STKI_RGB) {
        pick(target, count, *path, STKI_RGB, sizeof(uint32_t));
    } else {
        pick(target, count, *path, path->channels, path->channels);
    }
}

static uint8_t interpolate(const stki_path *path, size_t channel)
{
    const uint8_t *corner = stki_first_tap(path, path->x, path->y, path->channels) + channel;
    const int16_t *across = stki_weights_at(path->x, path->taps);
    const int16_t *down = stki_weights_at(path->y, path->taps);
    int32_t sum = 0;
    for (int row = 0; row < path->taps; row++) {
        int32_t row_sum = 0;
        for (int column = 0; column < path->taps; column++) {
            row_sum +=
                across[column] * corner[row * path->stride + column * (ptrdiff_t)path->channels];
        }
        sum += down[row] * (row_sum >> STKI_WARP_ROW_SHIFT);
    }
    return (uint8_t)stki_clamp(sum >> (2 * STKI_WARP_WEIGHT_BITS - STKI_WARP_ROW_SHIFT), 0,
                               UINT8_MAX);
}

void stki_sample_c(uint8_t *target, size_t count, const stki_path *path)
{
    if (path->taps == 1) {
        sample_nearest(target, count, path);
        return;
    }
    stki_path point = *path;
    for (size_t index = 0; index < count; index++) {
        for (size_t channel = 0; channel < point.channels; channel++) {
            *target++ = interpolate(&point, channel);
        }
        point.x += point.step_x;
        point.y += point.step_y;
    }
}
