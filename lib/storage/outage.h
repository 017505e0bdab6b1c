/* Much of opening and fingerprinting asks questions whose answer to any failure is "no", such as
 * whether a file of labels exists. A server that is down must not pass for such an answer. So a
 * thread can watch for outages, which are the failures of a remote storage that say nothing about
 * the file. After the first, its further reads fail at once. */
#ifndef STOKER_LIB_STORAGE_OUTAGE_H
#define STOKER_LIB_STORAGE_OUTAGE_H

#include <stdbool.h>

#include "lib/base/error.h"

typedef struct stki_outage {
    struct stki_outage *outer;
    /* Its status is STK_OK until there is one. */
    stki_failure failure;
} stki_outage;

void stki_outage_watch(stki_outage *outage);
/* Ends the watch, and gives the first outage. */
stk_status stki_outage_end(stki_outage *outage, stki_failure *failure);

/* What the calling thread's watch has seen, or NULL. */
const stki_failure *stki_outage_seen(void);

/* Whether a remote storage's failure is one. */
bool stki_is_outage(stk_status status, const stki_failure *failure);

/* Tells the watch how a call on a remote storage ended, and gives `status` back. */
stk_status stki_outage_note(stk_status status, const stki_failure *failure);

#endif
