/* Reads a caller's struct, which may come from an older or a newer header than ours. */
#ifndef STOKER_BASE_OPTIONS_H
#define STOKER_BASE_OPTIONS_H

#include "lib/base/error.h"

/* Fills `*loaded` from `given`, or with zeros if that is NULL. Members that the caller's version
 * lacks become zero; members that ours lacks must be zero. The known part is loaded even on
 * failure, so that a destroy function in it can still be run. */
#define STKI_LOAD_OPTIONS(loaded, given, failure)                                                  \
    stki_load_options((loaded), sizeof *(loaded), (given), (failure))

stk_status stki_load_options(void *loaded, size_t size, const void *given, stki_failure *failure);

#endif
