/* The references for changes of value and colour. */
#include "kernels/augment/kernels.h"

void stki_summarize_c(stki_summary *summary, const uint8_t *values, size_t count)
{
    stki_summary so_far = *summary;
    for (size_t index = 0; index < count; index++) {
        so_far.sum += values[index];
        so_far.least = values[index] < so_far.least ? values[index] : so_far.least;
        so_far.greatest = values[index] > so_far.greatest ? values[index] : so_far.greatest;
    }
    *summary = so_far;
}

void stki_look_up_c(stki_summary *summary, uint8_t *values, size_t count,
                    const uint8_t table[STKI_LEVELS])
{
    for (size_t index = 0; index < count; index++) {
        values[index] = table[values[index]];
    }
    stki_summarize_c(summary, values, count);
}

/* Neighbours are often equal, and one counter would make each wait for the one before. */
void stki_count_levels(int64_t counts[STKI_LEVELS], const uint8_t *values, size_t count)
{
    enum {
        TALLIES = 4
    };
    int64_t tallies[TALLIES][STKI_LEVELS] = {0};
    size_t index = 0;
    for (; index + TALLIES <= count; index += TALLIES) {
        for (size_t tally = 0; tally < TALLIES; tally++) {
            tallies[tally][values[index + tally]]++;
        }
    }
    for (; index < count; index++) {
        tallies[0][values[index]]++;
    }
    for (size_t level = 0; level < STKI_LEVELS; level++) {
        counts[level] =
            tallies[0][level] + tallies[1][level] + tallies[2][level] + tallies[3][level];
    }
}

void stki_grey_c(uint8_t *target, uint8_t *const planes[STKI_RGB], size_t count)
{
    const uint8_t *red = planes[0];
    const uint8_t *green = planes[1];
    const uint8_t *blue = planes[2];
    for (size_t index = 0; index < count; index++) {
        int32_t sum = STKI_RED_WEIGHT * red[index] + STKI_GREEN_WEIGHT * green[index] +
                      STKI_BLUE_WEIGHT * blue[index];
        target[index] = (uint8_t)((sum + (1 << (STKI_GREY_BITS - 1))) >> STKI_GREY_BITS);
    }
}

/* Unlike fminf() and fmaxf(), these compile to one instruction. */
static float lesser(float left, float right)
{
    return left < right ? left : right;
}

static float greater(float left, float right)
{
    return left > right ? left : right;
}

/* For a value that fits an int. Clamping that, and not the float, lets compilers use vectors. */
static uint8_t truncate_to_level(float value)
{
    int whole = (int)value;
    return (uint8_t)(whole < 0 ? 0 : whole > UINT8_MAX ? UINT8_MAX : whole);
}

void stki_enhance_c(uint8_t *values, const uint8_t *bases, size_t count, float factor)
{
    for (size_t index = 0; index < count; index++) {
        float distance = (float)(values[index] - bases[index]);
        values[index] = truncate_to_level((float)bases[index] + factor * distance);
    }
}

static uint8_t round_to_level(float value)
{
    return truncate_to_level(value + 0.5F);
}

static uint8_t move_from(float origin, uint8_t level, float factor)
{
    return round_to_level(origin + factor * ((float)level - origin));
}

void stki_move_levels(uint8_t table[STKI_LEVELS], float origin, float factor)
{
    for (int level = 0; level < STKI_LEVELS; level++) {
        table[level] = move_from(origin, (uint8_t)level, factor);
    }
}

void stki_saturate_c(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    uint8_t *restrict red = planes[0];
    uint8_t *restrict green = planes[1];
    uint8_t *restrict blue = planes[2];
    for (size_t at = 0; at < count; at++) {
        int32_t parts =
            STKI_RED_PART * red[at] + STKI_GREEN_PART * green[at] + STKI_BLUE_PART * blue[at];
        float grey = (float)parts / STKI_ALL_PARTS;
        red[at] = move_from(grey, red[at], amount);
        green[at] = move_from(grey, green[at], amount);
        blue[at] = move_from(grey, blue[at], amount);
    }
}

/* Hues are in sixths of a turn, times the chroma, which saves dividing by it. A channel is at its
 * top within one sixth of its own hue, and falls to its bottom over the next. */
static uint8_t channel_at(float distance, float top, float chroma)
{
    distance = greater(distance, -distance);
    distance = lesser(distance, greater(6 * chroma - distance, distance - 6 * chroma));
    return round_to_level(top - lesser(greater(distance - chroma, 0), chroma));
}

void stki_turn_hue_c(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    uint8_t *restrict reds = planes[0];
    uint8_t *restrict greens = planes[1];
    uint8_t *restrict blues = planes[2];
    for (size_t at = 0; at < count; at++) {
        float red = reds[at];
        float green = greens[at];
        float blue = blues[at];
        float top = greater(red, greater(green, blue));
        float chroma = top - lesser(red, lesser(green, blue));
        float hue = top == red     ? green - blue
                    : top == green ? 2 * chroma + blue - red
                                   : 4 * chroma + red - green;
        hue += 6 * chroma * amount;
        reds[at] = channel_at(hue, top, chroma);
        greens[at] = channel_at(hue - 2 * chroma, top, chroma);
        blues[at] = channel_at(hue - 4 * chroma, top, chroma);
    }
}
