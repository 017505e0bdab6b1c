/* Draws that are not uniform. They are the same with any maths library, and may never change. */
#ifndef STOKER_BASE_DISTRIBUTIONS_H
#define STOKER_BASE_DISTRIBUTIONS_H

#include "lib/base/random.h"

/* Above this, the method rejects too many tries. */
#define STKI_LARGEST_ALPHA 4.0

/* Beta(alpha, alpha). */
double stki_random_beta(stki_random *random, double alpha);

/* N(0, 1). */
double stki_random_normal(stki_random *random);

#endif
