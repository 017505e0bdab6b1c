#include "lib/storage/outage.h"

#include <errno.h>

static _Thread_local stki_outage *watching;

void stki_outage_watch(stki_outage *outage)
{
    outage->outer = watching;
    outage->failure.status = STK_OK;
    watching = outage;
}

stk_status stki_outage_end(stki_outage *outage, stki_failure *failure)
{
    watching = outage->outer;
    if (outage->failure.status != STK_OK) {
        *failure = outage->failure;
    }
    return outage->failure.status;
}

const stki_failure *stki_outage_seen(void)
{
    return watching && watching->failure.status != STK_OK ? &watching->failure : NULL;
}

/* Without the right to list a bucket, a missing key is refused and not reported as missing. */
bool stki_is_outage(stk_status status, const stki_failure *failure)
{
    return status == STK_E_NOMEM ||
           (status == STK_E_IO && failure->os_error != 0 && failure->os_error != ENOENT &&
            failure->os_error != EACCES && failure->os_error != ENAMETOOLONG);
}

stk_status stki_outage_note(stk_status status, const stki_failure *failure)
{
    if (stki_is_outage(status, failure) && watching && !stki_outage_seen()) {
        watching->failure = *failure;
    }
    return status;
}
