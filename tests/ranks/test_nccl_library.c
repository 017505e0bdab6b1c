/* What the real NCCL can show with no GPU. */
#include <string.h>

#include "lib/train/ranks/nccl_library.h"
#include "tests/support/support.h"

static void the_real_library_has_every_function(void **state)
{
    (void)state;
    stki_nccl nccl;
    stki_failure failure;
    if (stki_nccl_load(&nccl, &failure) != STK_OK) {
        fail_msg("%s", failure.cause);
        return;
    }
    assert_non_null(strstr(nccl.ncclGetErrorString(ncclRemoteError), "remote"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_real_library_has_every_function)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
