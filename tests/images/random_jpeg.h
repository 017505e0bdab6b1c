/* Random JPEG files, for comparing our own decoding with libjpeg's. */
#ifndef STOKER_TESTS_IMAGES_RANDOM_JPEG_H
#define STOKER_TESTS_IMAGES_RANDOM_JPEG_H

#include "tests/images/harness.h"
#include "tests/images/routes.h"

/* All of these draw from it, and each test seeds it. */
extern stki_random draws;

int below(int limit);

/* Of a sequential file. */
jpeg_style random_style(void);

blob random_file(int most_height, int most_width, jpeg_style style);

/* Changes or drops a byte, or cuts the file short. */
void damage(blob *file);

/* Fails if the routes disagree about a random region at a random scale. */
route_report check_some_region(blob file, const char *name);

#endif
