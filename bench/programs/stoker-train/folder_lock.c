#include "bench/programs/stoker-train/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/programs/common/terminal.h"

/* A file, since NFS does not show a lock on a folder to other machines. */
static char path[PATH_MAX];
static int descriptor = -1;

static void remove_file(void)
{
    struct stat about;
    /* One that has content is somebody's own. */
    if (fstat(descriptor, &about) == 0 && about.st_size == 0) {
        unlink(path);
    }
}

/* A run that ends removes the file, perhaps between our opening and locking it. */
static bool is_still_there(void)
{
    struct stat held;
    struct stat named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

/* Returns errno's code. */
static int take_lock(void)
{
    for (;;) {
        descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
            return errno;
        }
        if (is_still_there()) {
            return 0;
        }
        close(descriptor);
    }
}

int folder_lock(const char *folder)
{
    snprintf(path, sizeof path, "%s/.stoker-train.lock", folder);
    int error = take_lock();
    if (error == EWOULDBLOCK) {
        return cli_fail("another run is still using %s; give each run a --checkpoint folder of its "
                        "own, or start them with mpirun to train one model",
                        folder);
    }
    if (error != 0) {
        cli_warn("cannot lock %s (%s), so a second run in that folder would go unnoticed", path,
                 strerror(error));
    }
    atexit(remove_file);
    return 0;
}
