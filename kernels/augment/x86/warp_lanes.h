/* Reading pixels along a line, at either width of vector. */
#ifndef STOKER_KERNELS_AUGMENT_X86_WARP_LANES_H
#define STOKER_KERNELS_AUGMENT_X86_WARP_LANES_H

#include "kernels/augment/x86/vector.h"

/* ---- Any line. A lane works on one pixel, and its four integers are the channels. ---- */

enum {
    PIXELS_IN_LANE = 4, /* once they are packed */
    BLOCK_PIXELS = PIXELS_IN_LANE * LANES,
    NO_BYTE = -1
};

/* Shuffles a row of taps into pairs of words: for each channel, taps `first` and `first + 1`. */
HELPER vector pair_order(size_t first, size_t channels)
{
    int8_t order[LANE_BYTES];
    UNROLL
    for (size_t at = 0; at < LANE_BYTES; at++) {
        size_t channel = at / 4;
        bool is_used = at % 2 == 0 && channel < channels;
        order[at] = (int8_t)(is_used ? (int)((first + at / 2 % 2) * channels + channel) : NO_BYTE);
    }
    return in_every_lane(order);
}

/* Shuffles pixels of four bytes into dense ones. */
HELPER vector dense_order(size_t channels)
{
    int8_t order[LANE_BYTES];
    UNROLL
    for (size_t at = 0; at < LANE_BYTES; at++) {
        order[at] = (int8_t)(at / channels * 4 + at % channels);
    }
    return in_every_lane(order);
}

/* Multiplies pair 0 or 1 of each lane's four weights with every pair of words in the lane. */
HELPER vector weigh_pairs(vector pairs, vector weights, int pair)
{
    return V(madd_epi16)(pairs,
                         pair ? V(shuffle_epi32)(weights, 0x55) : V(shuffle_epi32)(weights, 0));
}

HELPER vector weigh_row(vector bytes, vector weights, const vector orders[2], int taps)
{
    vector sum = weigh_pairs(V(shuffle_epi8)(bytes, orders[0]), weights, 0);
    if (taps == STKI_CUBIC_TAPS) {
        sum = V(add_epi32)(sum, weigh_pairs(V(shuffle_epi8)(bytes, orders[1]), weights, 1));
    }
    return sum;
}

/* The first lane has the point of `path`, and each further one is PIXELS_IN_LANE steps on. */
HELPER vector interpolate(const stki_path *path, const vector orders[2], size_t channels, int taps)
{
    const void *corners[LANES];
    const void *across_of[LANES];
    const void *down_of[LANES];
    UNROLL
    for (int64_t lane = 0; lane < LANES; lane++) {
        int64_t x = path->x + lane * PIXELS_IN_LANE * path->step_x;
        int64_t y = path->y + lane * PIXELS_IN_LANE * path->step_y;
        corners[lane] = stki_first_tap(path, x, y, channels);
        across_of[lane] = stki_weights_at(x, taps);
        down_of[lane] = stki_weights_at(y, taps);
    }
    vector across = load_lanes(across_of, 0);
    vector down = load_lanes(down_of, 0);
    vector sum = {0};
    UNROLL
    for (int pair = 0; pair < taps / 2; pair++) {
        ptrdiff_t offset = path->stride * 2 * pair;
        vector upper = weigh_row(load_lanes(corners, offset), across, orders, taps);
        vector lower = weigh_row(load_lanes(corners, offset + path->stride), across, orders, taps);
        vector rows = join_words(V(srli_epi32)(upper, STKI_WARP_ROW_SHIFT),
                                 V(slli_epi32)(lower, 16 - STKI_WARP_ROW_SHIFT));
        sum = V(add_epi32)(sum, weigh_pairs(rows, down, pair));
    }
    return V(srai_epi32)(sum, 2 * STKI_WARP_WEIGHT_BITS - STKI_WARP_ROW_SHIFT);
}

HELPER void sample_any(uint8_t *target, size_t count, stki_path path, size_t channels, int taps)
{
    const vector orders[] = {pair_order(0, channels), pair_order(2, channels)};
    const vector dense = dense_order(channels);
    for (size_t next = 0; next < count; next += BLOCK_PIXELS) {
        size_t at = block_start(next, BLOCK_PIXELS, count);
        stki_path point = path;
        point.x += (int64_t)at * path.step_x;
        point.y += (int64_t)at * path.step_y;
        vector pixels[PIXELS_IN_LANE];
        UNROLL
        for (int pixel = 0; pixel < PIXELS_IN_LANE; pixel++) {
            pixels[pixel] = interpolate(&point, orders, channels, taps);
            point.x += path.step_x;
            point.y += path.step_y;
        }
        uint8_t lanes[LANES][LANE_BYTES];
        store(lanes, V(shuffle_epi8)(pack_quarters(pixels), dense));
        UNROLL
        for (size_t lane = 0; lane < LANES; lane++) {
            memcpy(target + (at + lane * PIXELS_IN_LANE) * channels, lanes[lane],
                   PIXELS_IN_LANE * channels);
        }
    }
}

/* ---- Along a row, with a fraction in only one direction: shifts, and shears across. Every byte
 * then has the same weights, for taps that lie `spacing` bytes apart. ---- */

HELPER void sample_shifted(uint8_t *target, size_t size, const uint8_t *source, ptrdiff_t spacing,
                           const int16_t *weights, int taps)
{
    const vector pair_weights[] = {factors(weights[0], weights[1]),
                                   factors(weights[2], weights[3])};
    for (size_t next = 0; next < size; next += BYTES) {
        size_t at = block_start(next, BYTES, size);
        vector sums[4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            vector sum = {0};
            UNROLL
            for (int pair = 0; pair < taps / 2; pair++) {
                const uint8_t *first = source + at + spacing * 2 * pair;
                vector both = quarter / 2 ? V(unpackhi_epi8)(load(first), load(first + spacing))
                                          : V(unpacklo_epi8)(load(first), load(first + spacing));
                sum = V(add_epi32)(sum,
                                   V(madd_epi16)(words_of(both, quarter % 2), pair_weights[pair]));
            }
            sums[quarter] = V(srai_epi32)(sum, STKI_WARP_WEIGHT_BITS);
        }
        store(target + at, pack_quarters(sums));
    }
}

#include "kernels/augment/line_lanes.h"

KERNEL void sample(uint8_t *target, size_t count, const stki_path *path)
{
    sample_line(target, count, path);
}

#endif
