/* Small images, and chains of stages on them. The field is always "image". */
#ifndef STOKER_TESTS_AUGMENT_FIXTURES_H
#define STOKER_TESTS_AUGMENT_FIXTURES_H

#include "tests/images/chains.h"
#include "tests/images/harness.h"

/* Interleaved u8 pixels: slopes with noise on them, and each channel in a range of its own. */
blob picture(int64_t height, int64_t width, int64_t channels);

/* `copies` samples of interleaved pixels, which are borrowed. */
stk_dataset *pictures(blob pixels, int64_t copies);

/* What `stages` make of one sample. */
blob changed(blob pixels, const char *stages);

/* Fails unless `count` of `total` is within five standard deviations of the share `expected`. */
void assert_share(int64_t count, int64_t total, double expected);

#endif
