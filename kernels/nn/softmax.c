/* Softmax cross-entropy on one row of very many classes, such as a vocabulary. */
#include "kernels/nn/vector.h"

enum {
    /* Sums move to a double after so many terms, before small ones get lost beside a large one. */
    SUM_RUN = 512
};

/* Counts the scores above `limit`, and raises `*highest` to the greatest. */
INLINE int64_t count_above(const float *scores, int64_t count, float limit, bool or_equal,
                           float *highest)
{
    floats most = splat(*highest);
    integers above = {0};
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        floats vector = load(scores + index, LANES);
        most = choose(vector > most, vector, most);
        above -= or_equal ? vector >= limit : vector > limit;
    }
    int64_t total = 0;
    for (int lane = 0; lane < LANES; lane++) {
        *highest = most[lane] > *highest ? most[lane] : *highest;
        total += above[lane];
    }
    for (; index < count; index++) {
        *highest = scores[index] > *highest ? scores[index] : *highest;
        total += or_equal ? scores[index] >= limit : scores[index] > limit;
    }
    return total;
}

static double exponentiate(const float *scores, int64_t count, float highest, float *powers)
{
    floats sums = {0};
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        floats power = exp_of(load(scores + index, LANES) - highest);
        store(powers + index, power, LANES);
        sums += power;
    }
    double total = 0;
    for (int lane = 0; lane < LANES; lane++) {
        total += sums[lane];
    }
    for (; index < count; index++) {
        powers[index] = expf(scores[index] - highest);
        total += powers[index];
    }
    return total;
}

static stki_row_score cross_entropy(const float *scores, int64_t classes, int64_t label,
                                    float weight, float *gradient)
{
    const float own = scores[label];
    float highest = own;
    /* A tie goes to the lower class. */
    int64_t better = count_above(scores, label, own, true, &highest) +
                     count_above(scores + label, classes - label, own, false, &highest);
    double total = 0;
    for (int64_t first = 0; first < classes; first += SUM_RUN) {
        total += exponentiate(scores + first, stki_min(SUM_RUN, classes - first), highest,
                              gradient + first);
    }
    const float scale = (float)(weight / total);
    for (int64_t index = 0; index < classes; index += LANES) {
        store(gradient + index, load(gradient + index, classes - index) * scale, classes - index);
    }
    gradient[label] -= weight;
    return (stki_row_score){(double)highest - own + log(total), isnan(own) ? INT64_MAX : better};
}

void STKI_VARIANT(stki_nn_softmax)(stki_nn_kernels *kernels)
{
    kernels->cross_entropy = cross_entropy;
}
