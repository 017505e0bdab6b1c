/* The process's one thread for the network. It keeps connections open, runs hundreds of requests at
 * once, and decides when each is tried again. It starts with the first request, also in the child
 * of a fork, and is joined when the process exits or the library is unloaded. */
#ifndef STOKER_LIB_STORAGE_REMOTE_CLIENT_H
#define STOKER_LIB_STORAGE_REMOTE_CLIENT_H

#include "lib/storage/remote/request.h"

/* Unless this fails, the request's `finish` will run on that thread. */
stk_status stki_client_submit(stki_request *request, stki_failure *failure);

#endif
