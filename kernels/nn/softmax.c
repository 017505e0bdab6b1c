/* The parts of a softmax over very many classes, such as a vocabulary. */
#include "kernels/nn/vector.h"

enum {
    /* Sums move to a double after so many terms, before small ones get lost beside a large one. */
    SUM_RUN = 512
};

INLINE float sum_of_lanes(floats vector)
{
#if LANES == 16
    return _mm512_reduce_add_ps(vector);
#else
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) {
        sum += vector[lane];
    }
    return sum;
#endif
}

INLINE float highest_lane(floats vector)
{
#if LANES == 16
    return _mm512_reduce_max_ps(vector);
#else
    float highest = vector[0];
    for (int lane = 1; lane < LANES; lane++) {
        highest = vector[lane] > highest ? vector[lane] : highest;
    }
    return highest;
#endif
}

/* Counts the scores above `own` as better, and raises the part's highest to the greatest. */
INLINE void compare_run(const float *scores, int64_t count, float own, bool or_equal,
                        stki_softmax_part *part)
{
    floats most = splat(part->highest);
    integers above = {0};
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        floats vector = load(scores + index, LANES);
        most = choose(vector > most, vector, most);
        above -= or_equal ? vector >= own : vector > own;
    }
    if (index > 0) {
        part->highest = highest_lane(most);
        part->better += (int32_t)sum_of_lanes(__builtin_convertvector(above, floats));
    }
    for (; index < count; index++) {
        part->highest = scores[index] > part->highest ? scores[index] : part->highest;
        part->better += or_equal ? scores[index] >= own : scores[index] > own;
    }
}

INLINE float exponentiate_run(const float *scores, int64_t count, float highest, float *powers)
{
    floats sums = {0};
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        floats power = exp_of(load(scores + index, LANES) - highest);
        store(powers + index, power, LANES);
        sums += power;
    }
    float total = sum_of_lanes(sums);
    for (; index < count; index++) {
        powers[index] = expf(scores[index] - highest);
        total += powers[index];
    }
    return total;
}

static stki_softmax_part exponentiate(const float *scores, int64_t count, int64_t label, float own,
                                      float *powers)
{
    stki_softmax_part part = {.highest = scores[0]};
    int64_t lower = stki_min(stki_max(label, 0), count);
    compare_run(scores, lower, own, true, &part);
    compare_run(scores + lower, count - lower, own, false, &part);
    for (int64_t first = 0; first < count; first += SUM_RUN) {
        part.total += exponentiate_run(scores + first, stki_min(SUM_RUN, count - first),
                                       part.highest, powers + first);
    }
    return part;
}

static void scale(float *numbers, int64_t count, float factor)
{
    for (int64_t index = 0; index < count; index += LANES) {
        store(numbers + index, load(numbers + index, count - index) * factor, count - index);
    }
}

void STKI_VARIANT(stki_nn_softmax)(stki_nn_kernels *kernels)
{
    kernels->exponentiate = exponentiate;
    kernels->scale = scale;
}
