#include "lib/train/ranks/nccl_library.h"

#include "lib/base/arith.h"

#define ENTRY(name) STKI_LIBRARY_ENTRY(stki_nccl, name)

stk_status stki_nccl_load(stki_nccl *nccl, stki_failure *failure)
{
    static const char *const sonames[] = {"libnccl.so.2", NULL};
    static const stki_library_entry entries[] = {STKI_NCCL_FUNCTIONS(ENTRY)};
    void *library;
    STKI_TRY(stki_library_open(sonames, &library, failure));
    return stki_library_fill(library, entries, STKI_COUNT(entries), nccl, failure);
}
