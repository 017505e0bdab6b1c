#include "lib/base/beta.h"

#include <math.h>

enum {
    FRACTION_BITS = 32,
    VANISHING_EXPONENT = -1000
};

/* log2 of a value in (0, 1]. Squaring the mantissa shifts out one more bit each time. */
static double log_two(double value)
{
    int exponent;
    double mantissa = 2 * frexp(value, &exponent);
    double result = exponent - 1;
    for (int bit = 1; bit <= FRACTION_BITS; bit++) {
        mantissa *= mantissa;
        if (mantissa >= 2) {
            mantissa /= 2;
            result += ldexp(1, -bit);
        }
    }
    return result;
}

/* 2 to a power of at most 0. Each bit of the fraction multiplies by one more square root of 2. */
static double two_to(double power)
{
    if (!(power > VANISHING_EXPONENT)) {
        return 0;
    }
    double fraction = power - floor(power);
    double result = ldexp(1, (int)floor(power));
    double root = 2;
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        root = sqrt(root);
        fraction *= 2;
        if (fraction >= 1) {
            fraction -= 1;
            result *= root;
        }
    }
    return result;
}

/* Johnk's method, in logarithms, because a small alpha makes both powers underflow. */
double stki_random_beta(stki_random *random, double alpha)
{
    for (;;) {
        double first = log_two(1 - stki_random_uniform(random));
        double second = log_two(1 - stki_random_uniform(random));
        if (two_to(first / alpha) + two_to(second / alpha) <= 1) {
            double ratio = two_to(-fabs(first - second) / alpha);
            return (first > second ? 1 : ratio) / (1 + ratio);
        }
    }
}
