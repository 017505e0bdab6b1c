/* The text reader, and tables, LIBSVM, lists and labelled text. The first byte picks the format, or
 * leaves it to be recognised, in one file or in two that a form feed parts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum {
    FILE_COUNT = 2,
    PATH_SIZE = 64
};

static void fuzz_two_files(const uint8_t *data, size_t size)
{
    const uint8_t *cut = memchr(data, '\f', size);
    const uint8_t *bounds[] = {data, cut ? cut : data + size, data + size};
    int descriptors[FILE_COUNT];
    char paths[FILE_COUNT][PATH_SIZE];
    for (int file = 0; file < FILE_COUNT; file++) {
        const uint8_t *start = bounds[file] + (file > 0 && cut);
        ssize_t length = bounds[file + 1] - start;
        descriptors[file] = memfd_create("fuzz", MFD_CLOEXEC);
        if (descriptors[file] < 0 || write(descriptors[file], start, (size_t)length) != length) {
            abort();
        }
        snprintf(paths[file], PATH_SIZE, "/proc/self/fd/%d", descriptors[file]);
    }
    fuzz_drain(stk_from_files((const char *const[]){paths[0], paths[1]}, FILE_COUNT, NULL));
    for (int file = 0; file < FILE_COUNT; file++) {
        close(descriptors[file]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {NULL, "table", "libsvm", "list", "text"};
    const size_t format_count = sizeof formats / sizeof *formats;
    /* Without slashes, and not compressed, a list cannot name a file outside this process. */
    if (size == 0 || memchr(data, '/', size) || memchr(data, '\\', size) ||
        memmem(data, size, "\x1f\x8b", 2)) {
        return 0;
    }
    size_t choice = data[0] % (format_count + 1);
    if (choice == format_count) {
        fuzz_two_files(data + 1, size - 1);
    } else {
        fuzz_format(formats[choice], data + 1, size - 1);
        fuzz_fitted("table", data + 1, size - 1);
    }
    return 0;
}
