/* One way to read any source, for the programs in this folder. */
#ifndef STOKER_TESTS_STRESS_READING_H
#define STOKER_TESTS_STRESS_READING_H

#include <stoker/stoker.h>

/* Shuffled batches of one epoch. Bad samples are skipped, so that a failure which is taken for bad
 * data shows as a different digest. A file that ends in ".pipeline" is built as it stands. */
stk_dataset *batches_of(const char *path);

uint64_t add_to_digest(uint64_t digest, const stk_batch *batch);

#endif
