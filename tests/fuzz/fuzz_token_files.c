/* Token files: those with a header, and Megatron's index of a .bin of 100 bytes. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static void drain_every_way(const char *path)
{
    stk_dataset *files = stk_from_path(path, STK_OPTS(stk_files_opts, .format = "tokens"));
    fuzz_drain(stk_ds_token_rows(stk_ds_ref(files), 9, NULL));
    fuzz_drain(stk_ds_pack(stk_ds_ref(files), 9, STK_PACK_FIT, 1, NULL));
    fuzz_drain(files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    drain_every_way(path);

    /* A pair is known by its names. */
    char folder[] = "/tmp/stoker-fuzz-XXXXXX";
    char index[PATH_MAX];
    char tokens[PATH_MAX];
    snprintf(index, sizeof index, "%s/a.idx", mkdtemp(folder) ? folder : "");
    snprintf(tokens, sizeof tokens, "%s/a.bin", folder);
    FILE *file = fopen(tokens, "wb");
    if (!file || fprintf(file, "%100d", 0) < 0 || fclose(file) != 0 || symlink(path, index) != 0) {
        abort();
    }
    drain_every_way(index);
    unlink(index);
    unlink(tokens);
    rmdir(folder);
    return 0;
}
