/* Stands in for libFuzzer: runs a target on each file of a folder. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static void replay(int folder, const char *name)
{
    struct stat info;
    int descriptor = openat(folder, name, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &info) != 0) {
        abort();
    }
    uint8_t *data = malloc((size_t)info.st_size);
    if (read(descriptor, data, (size_t)info.st_size) != info.st_size) {
        abort();
    }
    close(descriptor);
    fprintf(stderr, "%s\n", name);
    LLVMFuzzerTestOneInput(data, (size_t)info.st_size);
    free(data);
}

int main(int argument_count, char **arguments)
{
    DIR *folder = argument_count == 2 ? opendir(arguments[1]) : NULL;
    if (!folder) {
        fprintf(stderr, "usage: %s FOLDER\n", arguments[0]);
        return 2;
    }
    int replayed = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.') {
            replay(dirfd(folder), entry->d_name);
            replayed++;
        }
    }
    closedir(folder);
    return replayed > 0 ? 0 : 1;
}
