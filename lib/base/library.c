#include "lib/base/library.h"

#include <dlfcn.h>
#include <string.h>

stk_status stki_library_open(const char *const *sonames, void **handle, stki_failure *failure)
{
    for (const char *const *soname = sonames; *soname; soname++) {
        *handle = dlopen(*soname, RTLD_NOW | RTLD_LOCAL);
        if (*handle) {
            return STK_OK;
        }
        const char *cause = dlerror();
        if (soname == sonames) {
            (void)stki_fail(failure, STK_E_DEVICE,
                            "cannot load %s (%s); install it, or name its folder in "
                            "LD_LIBRARY_PATH",
                            *soname, cause ? cause : "not found");
        }
    }
    return STK_E_DEVICE;
}

stk_status stki_library_fill(void *handle, const stki_library_entry *entries, size_t count,
                             void *table, stki_failure *failure)
{
    for (size_t index = 0; index < count; index++) {
        void *found = dlsym(handle, entries[index].name);
        if (!found) {
            return stki_fail(failure, STK_E_DEVICE, "the library lacks %s", entries[index].name);
        }
        memcpy((char *)table + entries[index].offset, &found, sizeof found);
    }
    return STK_OK;
}
