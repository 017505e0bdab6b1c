#include "lib/base/portable_math.h"

#include <math.h>

enum {
    FRACTION_BITS = 32,
    VANISHING_EXPONENT = -1000,
    SERIES_TERMS = 20,
    QUARTER_TURN = 90
};

/* Squaring the mantissa shifts out one more bit each time. */
double stki_log_two(double value)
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

/* Each bit of the fraction multiplies by one more square root of 2. */
double stki_two_to(double power)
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

/* Taylor's series within an eighth of a turn, so that whole quarters are exact. */
stki_direction stki_direction_of(double degrees)
{
    const double quarters = round(degrees / QUARTER_TURN);
    const double radians = (degrees - quarters * QUARTER_TURN) * (M_PI_2 / QUARTER_TURN);
    stki_direction sum = {0};
    stki_direction term = {.cosine = 1};
    for (int power = 1; power <= SERIES_TERMS; power++) {
        sum = (stki_direction){sum.cosine + term.cosine, sum.sine + term.sine};
        term = (stki_direction){-term.sine * radians / power, term.cosine * radians / power};
    }
    for (int64_t turn = (int64_t)quarters & 3; turn > 0; turn--) {
        sum = (stki_direction){-sum.sine, sum.cosine};
    }
    return sum;
}
