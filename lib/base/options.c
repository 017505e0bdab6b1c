#include "lib/base/options.h"

#include <string.h>

/* A larger claim is an uninitialised member, and reading that far could fault. */
enum {
    LARGEST_STRUCT = 4096
};

stk_status stki_load_options(void *loaded, size_t size, const void *given, stki_failure *failure)
{
    memset(loaded, 0, size);
    memcpy(loaded, &size, sizeof size);
    if (!given) {
        return STK_OK;
    }
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof(size_t) || given_size > LARGEST_STRUCT) {
        return stki_fail(failure, STK_E_INVALID,
                         "struct_size is %zu; set it to the size of the struct", given_size);
    }
    memcpy(loaded, given, given_size < size ? given_size : size);
    memcpy(loaded, &size, sizeof size);
    for (size_t offset = size; offset < given_size; offset++) {
        if (((const unsigned char *)given)[offset] != 0) {
            return stki_fail(failure, STK_E_UNSUPPORTED,
                             "an option is set that Stoker %s does not have", stk_version());
        }
    }
    return STK_OK;
}
