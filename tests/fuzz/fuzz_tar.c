/* Tar files, indexed and as a stream. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

enum {
    BLOCK_SIZE = 512,
    CHECKSUM_AT = 148,
    CHECKSUM_LENGTH = 8
};

/* A checksum field that starts with a zero digit is made right, so that changes to a header count.
 */
static void seal(uint8_t *block)
{
    memset(block + CHECKSUM_AT, ' ', CHECKSUM_LENGTH);
    unsigned sum = 0;
    for (size_t at = 0; at < BLOCK_SIZE; at++) {
        sum += block[at];
    }
    snprintf((char *)block + CHECKSUM_AT, CHECKSUM_LENGTH, "%06o", sum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(size + 1);
    if (!copy) {
        abort();
    }
    memcpy(copy, data, size);
    for (size_t at = 0; at + BLOCK_SIZE <= size; at += BLOCK_SIZE) {
        if (copy[at + CHECKSUM_AT] == '0') {
            seal(copy + at);
        }
    }
    fuzz_format("tar", copy, size);
    fuzz_fields("tar", (const char *const[]){"image=jpg", "label=cls", NULL}, copy, size);
    fuzz_fields("tar",
                (const char *const[]){"text=txt", "a=json.a.b", "c=json.c:multi", "n=npy",
                                      "f=npy:f32", NULL},
                copy, size);
    fuzz_drain(
        stk_from_path(fuzz_file(copy, size), STK_OPTS(stk_files_opts, .format = "tar",
                                                      .class_level = "path", .shuffle_shards = 1)));
    fuzz_format_in_pipe("tar", copy, size);
    free(copy);
    return 0;
}
