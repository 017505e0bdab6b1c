/* Hashes that identify data and settings. Saved states hold them, so they may never change. */
#ifndef STOKER_PIPELINE_FINGERPRINT_H
#define STOKER_PIPELINE_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

#include "lib/base/random.h"
#include "lib/storage/file.h"

/* Each adds to `hash`. For integers and names, use stki_combine() and stki_combine_text(). */

uint64_t stki_fingerprint_bytes(uint64_t hash, const void *data, size_t size);

uint64_t stki_fingerprint_number(uint64_t hash, double number);

/* The size, and all of the content up to 64 MiB; beyond that, 1,024 evenly spaced pages of it, so
 * that resuming takes constant time. */
uint64_t stki_fingerprint_sampled(uint64_t hash, const void *data, size_t size);

/* The same for all of a file. One that cannot be read gives another hash, as if it had changed. */
uint64_t stki_fingerprint_file(uint64_t hash, const stki_file *file);

#endif
