/* Draws from the symmetric beta distribution. They use only IEEE arithmetic that is exact or
 * correctly rounded, so they are the same with any maths library, and may never change. */
#ifndef STOKER_BASE_BETA_H
#define STOKER_BASE_BETA_H

#include "lib/base/random.h"

/* Above this, the method rejects too many tries. */
#define STKI_LARGEST_ALPHA 4.0

double stki_random_beta(stki_random *random, double alpha);

#endif
