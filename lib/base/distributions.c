#include "lib/base/distributions.h"

#include <math.h>

#include "lib/base/portable_math.h"

/* Johnk's method, in logarithms, because a small alpha makes both powers underflow. */
double stki_random_beta(stki_random *random, double alpha)
{
    for (;;) {
        double first = stki_log_two(1 - stki_random_uniform(random));
        double second = stki_log_two(1 - stki_random_uniform(random));
        if (stki_two_to(first / alpha) + stki_two_to(second / alpha) <= 1) {
            double ratio = stki_two_to(-fabs(first - second) / alpha);
            return (first > second ? 1 : ratio) / (1 + ratio);
        }
    }
}

/* Marsaglia's polar method. */
double stki_random_normal(stki_random *random)
{
    for (;;) {
        double x = 2 * stki_random_uniform(random) - 1;
        double y = 2 * stki_random_uniform(random) - 1;
        double square = x * x + y * y;
        if (square > 0 && square < 1) {
            return x * sqrt(-2 * M_LN2 * stki_log_two(square) / square);
        }
    }
}
